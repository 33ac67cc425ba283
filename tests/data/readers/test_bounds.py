"""A small file cannot exhaust the machine, and a large one that packs well is still read."""

import lzma
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import psutil
import pytest

from calo_core.base import bounded
from calo_core.base.errors import CaloError
from calo_core.data.loading import load
from calo_core.data.spreadsheets import read_cells
from tests.oversized import OVERSIZED

TEXT, CASES = "a,b\n1,2\n3,5\n", [[[1, 3], [2, 5]]]
REFUSAL = "to read, which is the limit for a file of its size"


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_oversized_file_is_refused_while_others_are_read(tmp_path, read, name):
    OVERSIZED[name](tmp_path / name)
    with ThreadPoolExecutor() as pool:
        refused = pool.submit(load, tmp_path / name)
        np.testing.assert_array_equal(read(TEXT).cases, CASES)
        with pytest.raises(CaloError, match=f"{name} is damaged, or takes more .* {REFUSAL}"):
            refused.result()
    np.testing.assert_array_equal(read(TEXT).cases, CASES)


def test_a_list_of_links_is_bounded_too(saved, monkeypatch):
    monkeypatch.setattr(bounded, "MEMORY", 1e8)
    with pytest.raises(CaloError, match=REFUSAL):
        read_cells(saved(["a," * 20_000, *["a,b"] * 20_000]), "")


def test_numbers_packed_to_a_thousandth_are_read(tmp_path):
    valves = np.arange(4_000_000) // (50_000 * np.c_[[2, 3, 5, 7, 11, 13]]) % 2 + 0.5
    with h5py.File(path := tmp_path / "valves.h5", "w") as file:
        file.create_dataset("valves", data=valves, compression="gzip", chunks=(1, 10**6))
    assert path.stat().st_size < valves.nbytes / 500
    assert np.array_equal(load(path).cases[0], valves)


def test_text_packed_to_a_thousandth_is_read(read):
    day = "".join(f"{n % 7}.25,{n % 11}.5\n" for n in range(77))
    packed = lzma.compress(f"a,b\n{day * 50_000}".encode())
    assert len(packed) < 50 * len(day)
    assert read(packed, "t.csv.xz").cases[0].shape == (2, 77 * 50_000)


def test_a_larger_file_may_take_more(monkeypatch):
    def hold(progress):
        held = np.ones(10**7)
        time.sleep(0.3)
        return held.sum()

    monkeypatch.setattr(bounded, "MEMORY", 1e7)
    with pytest.raises(CaloError, match=f"of memory {REFUSAL}"):
        bounded.bounded(hold, "small", 1_000)
    assert bounded.bounded(hold, "large", 1_000_000) == 10**7


def test_waiting_is_free_and_each_file_brings_time_of_its_own(monkeypatch):
    def work(progress):
        for done in range(200):
            progress(done / 200, "Reading")
            until = time.process_time() + 0.002
            while time.process_time() < until:
                pass
        time.sleep(2)
        return "read"

    monkeypatch.setattr(bounded, "SECONDS", 0.1)
    assert bounded.bounded(work, "folder", 0) == "read"


def test_a_crash_is_a_message_and_a_fault_keeps_its_trace():
    with pytest.raises(CaloError, match="x is damaged"):
        bounded.bounded(lambda progress: os._exit(1), "x", 0)
    with pytest.raises(ZeroDivisionError) as raised:
        bounded.bounded(lambda progress: 1 / 0, "x", 0)
    assert "in <lambda>" in raised.value.__notes__[0]


def test_a_cancel_ends_the_reading():
    def cancel(done, pid):
        raise InterruptedError(pid)

    def forever(progress):
        progress(0, os.getpid())
        time.sleep(600)

    with pytest.raises(InterruptedError) as raised:
        bounded.bounded(forever, "x", 0, cancel)
    assert not psutil.pid_exists(raised.value.args[0])


def test_a_script_runs_once_and_may_change_its_folder(saved, tmp_path):
    saved(TEXT, "inner/t.csv")
    lines = ["import os, calo_core as calo", "print('begun')", "load = calo.load"]
    script = saved([*lines, "os.chdir('inner')", "print(*load('t.csv').channels)"], "script.py")
    ran = subprocess.run(
        [sys.executable, "-W", "error", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        capture_output=True,
        text=True,
    )
    assert (ran.stdout.split(), ran.stderr) == (["begun", "a", "b"], "")


@pytest.mark.skipif(sys.platform != "linux", reason="Only there do pools fork.")
def test_forked_processes_each_get_their_own_file(saved):
    paths = [saved(f"a,b\n1,2\n3,{n}\n", f"{n}.csv") for n in range(8)]
    load(paths[0])
    with multiprocessing.get_context("fork").Pool(2) as pool:
        found = pool.map_async(load, paths).get(60)
    assert [data.cases[0][1, 1] for data in found] == list(range(8))


@pytest.mark.parametrize("shared_memory", [True, False])
def test_arrays_of_any_size_and_layout_arrive_as_they_were(monkeypatch, shared_memory):
    def arrays(progress=None):
        numbers = np.arange(2_800_001.0)
        dates, rows = numbers.astype("M8[us]"), np.broadcast_to(numbers, (2, len(numbers)))
        return [numbers, numbers[:9], dates, dates[::2], rows, numbers[1:].reshape(-1, 7).T + 1]

    if not shared_memory:
        monkeypatch.setattr(bounded, "new_window", list)
    bounded._stop_idle()
    for _ in range(2):
        for arrived, sent in zip(bounded.bounded(arrays, "x", 0), arrays(), strict=True):
            assert np.array_equal(arrived, sent) and arrived.dtype == sent.dtype
    bounded._stop_idle()
