import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from calo_core.base import devices
from calo_core.base.devices import CUDA_INSTALL, OutOfMemory, choose_device, find_device, holding
from calo_core.base.errors import CaloError


@pytest.fixture
def machine(monkeypatch):
    def describe(cuda=False, mps=False, card=None, build=None, error=None):
        def ones(*shape, device):
            if error:
                raise RuntimeError(error)
            return torch.full(shape, 1.0)

        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda name: card)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(torch.version, "cuda", build)
        monkeypatch.setattr(devices, "_nvidia_card", lambda: card)

    return describe


def test_auto_takes_cuda_then_mps_then_the_cpu(machine):
    machine(cuda=True, mps=True, card="NVIDIA RTX 4060")
    assert choose_device().name == "cuda" and "RTX 4060" in choose_device().reason
    assert [choose_device(name).name for name in ("cpu", "cuda:0")] == ["cpu", "cuda:0"]
    machine(mps=True)
    assert choose_device().name == "mps"
    machine()
    assert (choose_device().name, choose_device().fix) == ("cpu", None)


@pytest.mark.parametrize(("build", "cause"), [(None, "CPU only"), ("13.0", "driver")])
def test_an_idle_nvidia_card_is_noticed(machine, build, cause):
    machine(card="NVIDIA RTX 4060", build=build)
    device = choose_device()
    assert (device.name, device.fix) == ("cpu", CUDA_INSTALL)
    assert "RTX 4060" in device.reason and cause in device.reason
    with pytest.raises(CaloError, match="torch-backend"):
        choose_device("cuda")


@pytest.mark.parametrize("name", ["cuda", "cuda:1", "mps", "gpu"])
def test_a_named_device_never_falls_back_silently(machine, name):
    machine()
    with pytest.raises(CaloError, match="auto"):
        choose_device(name)


def test_a_card_that_cannot_compute_gives_way_to_the_cpu_with_the_reason(machine):
    refusal = "CUDA error: no kernel image is available for execution on the device\nCompile with"
    machine(cuda=True, card="NVIDIA GTX 1080", error=refusal)
    device = choose_device()
    assert device.name == "cpu"
    assert "no kernel image" in device.reason and "Compile" not in device.reason
    assert not find_device("cuda").usable
    machine(mps=True, error="MPS backend out of memory")
    assert choose_device().name == "cpu" and "out of memory" in choose_device().reason


def test_running_out_of_memory_is_named_with_the_next_step():
    with (
        pytest.raises(OutOfMemory, match=r"machine ran out.*Use less"),
        holding("cpu", "Use less."),
    ):
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(OutOfMemory, match=r"GPU ran out.*the CPU"), holding("cuda", "Use less."):
        raise torch.OutOfMemoryError
    with pytest.raises(RuntimeError, match="shapes"), holding("cpu", "Use less."):
        raise RuntimeError("shapes differ")


@pytest.mark.parametrize(("name", "shared"), [("mps", False), ("cuda", True), ("cpu", True)])
def test_one_thread_at_a_time_holds_mps(name, shared):
    entered = threading.Event()

    def enter():
        with holding(name, ""):
            entered.set()

    with ThreadPoolExecutor(1) as pool, holding(name, ""), holding(name, ""):
        pool.submit(enter)
        assert entered.wait(30 if shared else 0.2) == shared
    assert entered.is_set()


def test_small_work_gets_one_thread_and_half_of_the_cores_stay_free(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    for cores, expected in ((2, 1), (8, 4), (64, 6)):
        monkeypatch.setattr(devices, "core_count", lambda cores=cores: cores)
        assert (devices.threads_for(10**4), devices.threads_for(10**7)) == (1, expected)
