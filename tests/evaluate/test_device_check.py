import json

import pytest
import torch
from typer.testing import CliRunner

from calo_core.base import devices
from calo_core.base.errors import CaloError
from calo_core.cli import app
from calo_core.evaluate import device_check
from calo_core.evaluate.device_check import Check, check_device


def check_gpu(*words):
    return CliRunner().invoke(app, ["check-gpu", *words], catch_exceptions=False).stdout


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_gpu_gives_the_cpus_results(device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"this machine has no {device} device")
    assert json.loads(check_gpu("--device", device, "--json"))["device"] == device


def test_only_the_task_that_goes_wrong_fails(monkeypatch):
    grad_cam, signs = device_check.grad_cam, iter([1, 1, 1, -1])
    monkeypatch.setattr(device_check, "grad_cam", lambda *given: next(signs) * grad_cam(*given))
    verdicts = {check.task: check.passed for check in check_device("cpu", size=3, epochs=1)}
    assert verdicts == {
        "Train": True,
        "Predict": True,
        "Explain": False,
        "Number": True,
        "SAT": True,
    }


def test_the_command_gives_the_speed_up_and_fails_with_the_gpu(monkeypatch):
    with pytest.raises(CaloError, match="no GPU to check"):
        check_gpu("--device", "cpu")
    checks = [Check("Train", True, "alike", 9, 2)]
    monkeypatch.setattr(devices, "choose_device", lambda name: devices.Device("cuda", "A card."))
    monkeypatch.setattr(device_check, "check_device", lambda name, progress: checks)
    assert "4.5 × the CPU's speed" in check_gpu()
    checks.append(Check("SAT", False, "unlike", 1, 1))
    with pytest.raises(CaloError, match="does not give"):
        check_gpu()
