import io
import json
import shutil
import subprocess
import sys
import time
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import calo_core as calo
from calo_core.base.devices import Device, OutOfMemory
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test
from calo_core.runs import jobs, saved, saved_weights
from tests.labelled import as_csv, bumps
from tests.released.stored import RUNS, restore

QUICK = Settings(epochs=1, device="cpu", folds=1)


@pytest.fixture(scope="module")
def run():
    return train_and_test(bumps(), QUICK)


def flipped(files):
    weights = bytearray(files[saved.WEIGHTS])
    weights[-1000] ^= 1
    return bytes(weights)


def repacked(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    record = json.loads(files[saved.RECORD])
    change(record, files)
    files[saved.RECORD] = json.dumps(record)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(f"my run/{name}", data)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("preset", "classes"),
    [("default", ["01", "1"]), ("paper", [2, 10]), ("paper", [False, True]), ("paper", [1.0, 2.0])],
)
def test_a_reopened_run_predicts_exactly_as_before(tmp_path, preset, classes):
    data = replace(bumps(12, lengths=(10, 40)), labels=np.array(classes * 6))
    run = train_and_test(data, replace(QUICK, preset=preset))
    id = saved.save_run(run)
    (tmp_path / "run.zip").write_bytes(saved.zipped_run(id))
    for place in (id, saved.run_folder(id), tmp_path / "run.zip"):
        reopened = calo.load_run(place, device="cpu")
        assert reopened.record == run.record
        assert reopened.predict(data).equals(run.predict(data))
        assert np.array_equal(reopened.model.predict(data.cases), run.model.predict(data.cases))


def test_a_downloaded_run_is_imported_once_even_when_zipped_anew(run):
    id = saved.save_run(run)
    content = saved.zipped_run(id)
    saved.delete_run(id)
    assert saved.saved_runs() == {}
    assert saved.import_run("run.zip", repacked(content, lambda *_: None)) == id
    assert saved.import_run("run.zip", content) == id
    assert saved.saved_runs() == {id: run.record}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record, files: record.update(format=99), "later release"),
        (lambda record, files: record.pop("classes"), "classes"),
        (lambda record, files: record["design"].update(width=10**9), "do not match"),
        (lambda record, files: record["design"].update(patch=0), "sizes"),
        (lambda record, files: record["results"]["truth"].pop(), "differ in length"),
        (lambda record, files: files.pop(saved.WEIGHTS), "holds no weights"),
        (lambda record, files: files.update({saved.WEIGHTS: b"cut short"}), "do not match"),
        (lambda record, files: files.update({saved.WEIGHTS: flipped(files)}), "damaged"),
        (lambda record, files: record.pop("weights_sha256"), "damaged"),
        (lambda record, files: record["source"]["preparation"].update(blur=3), "'blur' is no way"),
        (lambda record, files: record["source"]["preparation"].update(window="a"), "window must"),
    ],
)
def test_a_damaged_run_is_refused_with_its_cause(run, change, message):
    id = saved.save_run(run)
    with pytest.raises(calo.CaloError, match=f"broken.zip cannot be opened.*{message}"):
        saved.import_run("broken.zip", repacked(saved.zipped_run(id), change))
    assert list(saved.saved_runs()) == [id]


def test_an_unknown_key_anywhere_is_ignored_or_named(run, tmp_path):
    def mappings(stored):
        if isinstance(stored, dict):
            yield stored
        for part in stored.values() if isinstance(stored, dict) else stored[:1]:
            yield from mappings(part) if isinstance(part, dict | list) else ()

    file = saved.run_folder(id := saved.save_run(run)) / saved.RECORD
    stored, refused = json.loads(file.read_bytes()), 0
    for mapping in list(mappings(stored)):
        mapping["novelty"] = 1
        file.write_text(json.dumps(stored))
        del mapping["novelty"]
        try:
            assert calo.load_run(id).predict(bumps(2)).equals(run.predict(bumps(2)))
        except calo.CaloError as error:
            refused += 1
            assert "novelty" in str(error)
    assert refused == 3  # The preparation, the channels' states and the rivals' predictions


@pytest.mark.parametrize("as_folder", [True, False])
def test_damaged_weights_of_format_1_are_refused_and_an_import_mends_them(calo_home, as_folder):
    restore(calo_home)
    content = saved.zipped_run(id := RUNS["default"]["id"])
    folder = saved.run_folder(id)
    weights = (folder / saved.WEIGHTS).read_bytes()
    start = 8 + int.from_bytes(weights[:8], "little")
    zeroed = weights[:start].ljust(len(weights), b"\0")
    (folder / saved.WEIGHTS).write_bytes(flipped({saved.WEIGHTS: weights}) if as_folder else zeroed)
    with pytest.raises(calo.CaloError, match="weights are damaged"):
        calo.load_run(id if as_folder else shutil.copytree(folder, calo_home / "copy"))
    assert calo.load_run(saved.import_run("run.zip", content)).record.classes == ["down", "up"]


def test_a_training_is_kept_where_every_rename_is_refused(run, monkeypatch):
    def refuse(*paths):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    assert calo.load_run(saved.save_run(run)).record == run.record


def test_other_files_are_no_runs(tmp_path):
    (tmp_path / "table.csv").write_text("a,b")
    for path in (tmp_path, tmp_path / "table.csv", tmp_path / "absent", "20240101-000000-abcdef"):
        with pytest.raises(calo.CaloError, match=r"is no (saved )?run|cannot be opened as a run"):
            calo.load_run(path)


def test_a_damaged_or_half_written_run_hides_no_other(run):
    folder = saved.run_folder(saved.save_run(run))
    shutil.copytree(folder, folder.with_name(".0123.draft"))
    broken = shutil.copytree(folder, folder.with_name("20240101-000000-abcdef"))
    (broken / saved.RECORD).write_text('{"format": 1')
    assert list(saved.saved_runs()) == [folder.name]


def test_a_killed_worker_is_interrupted_and_leaves_the_saved_runs_as_they_were(run):
    import psutil

    from calo_core.runs.training import train_and_save

    id = saved.save_run(run)
    job = jobs.start(train_and_save, bumps(), replace(QUICK, epochs=10_000))
    while job.state == "running" and job.step == "Starting":
        time.sleep(0.02)
    psutil.Process(job.pid).kill()
    job.wait()
    assert job.state == "interrupted"
    assert list(saved.saved_runs()) == [id]
    assert calo.load_run(id).record == run.record


def test_a_full_device_is_not_a_damaged_run(run, monkeypatch):
    def full(*given):
        raise torch.OutOfMemoryError("CUDA out of memory")

    id = saved.save_run(run)
    monkeypatch.setattr(torch.nn.Module, "to", full)
    with pytest.raises(OutOfMemory, match="run is intact"):
        calo.load_run(id)


def test_the_device_chosen_for_training_holds_where_this_machine_has_it(run, monkeypatch):
    def choose(request):
        if request == "mps":
            raise calo.CaloError("absent")
        return Device("meta" if request == "auto" else request, "")

    def device(trained_on, **asked):
        record = replace(run.record, settings=replace(run.settings, device=trained_on))
        weights = saved_weights.weights_of(run)
        restored = saved_weights.restore(record, weights, asked.get("device"))
        return restored.predictor.network_.device.type

    monkeypatch.setattr("calo_core.evaluate.run.choose_device", choose)
    assert [device("cpu"), device("cpu", device="auto"), device("mps")] == ["cpu", "meta", "meta"]


def test_predicting_loads_nothing_that_only_training_needs(run, tmp_path):
    words = ["predict", saved.save_run(run), str(as_csv(bumps(4), tmp_path / "new.csv"))]
    script = f"""if True:
        import sys, calo_core.cli
        calo_core.cli.app({words!r}, standalone_mode=False)
        slow = "aeon sklearn captum matplotlib calo_core.calonet.training".split()
        print([name for name in slow if name in sys.modules])"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (len(lines), lines[-1]) == (6, "[]")


@pytest.mark.parametrize("packing", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize("admits_its_size", [True, False])
def test_a_small_zip_cannot_unpack_to_fill_the_memory(packing, admits_its_size):
    with zipfile.ZipFile(content := io.BytesIO(), "w", packing, compresslevel=1) as archive:
        archive.writestr(saved.WEIGHTS, b"")
        archive.writestr(saved.RECORD, bytes(3 * 10**7))
        if not admits_its_size:
            archive.getinfo(saved.RECORD).file_size = 1000
    tracemalloc.start()
    try:
        with pytest.raises(calo.CaloError, match=r"packed more tightly|Bad CRC"):
            saved.import_run("run.zip", content.getvalue())
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
