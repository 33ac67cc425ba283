from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import calo_core as calo
from calo_core.base import devices
from calo_core.evaluate.record import Settings
from calo_core.runs import jobs, saved
from calo_core.runs.training import ablate_and_save, train_and_save
from calo_core.runs.workspace import Workspace
from calo_core.ui import state
from tests.labelled import heights

PAGE = Path(__file__).parents[2] / "pages" / "train.py"


@pytest.fixture(autouse=True)
def no_spare_worker(monkeypatch):
    monkeypatch.setattr(jobs, "prepare", lambda *modules: None)


def opened(**fields):
    page = AppTest.from_file(PAGE, default_timeout=60)
    page.session_state.workspace = Workspace(**fields)
    return page.run()


def words(page):
    assert not page.exception
    return " ".join(element.proto.body for element in page.get("html"))


def click(page, label):
    return next(button for button in page.button if button.label.startswith(label)).click().run()


def test_unlabelled_data_leads_to_an_example_in_one_click():
    page = opened()
    assert "needs something to predict" in words(page)
    assert "learns from 40 cases and is scored on 40" in words(click(page, "Use BasicMotions"))


def test_a_channel_can_be_chosen_as_the_number_to_predict():
    page = opened()
    page.selectbox("train.target").select("Town flow").run()
    assert "Train CaLoNet to predict Town flow" in words(page)


def test_labels_that_could_be_either_kind_are_asked_about_before_training(monkeypatch):
    rated = replace(heights(30), labels=np.arange(30) % 5, label_name="Grade")
    monkeypatch.setattr(state, "current_data", lambda: rated)
    page = opened()
    assert "Is Grade a class or an amount?" in words(page)
    assert page.button("start-training").disabled
    for task, aim in (("number", "predict Grade"), ("classes", "tell 5 classes apart")):
        page.segmented_control[0].set_value(task).run()
        assert aim in words(page) and not page.button("start-training").disabled


def test_an_idle_card_gets_the_install_command(monkeypatch):
    idle = devices.Device("cpu", "torch was built for the CPU only.", devices.CUDA_INSTALL)
    monkeypatch.setattr(devices, "find_device", lambda request: idle)
    assert opened(source="BasicMotions").code[0].value == devices.CUDA_INSTALL


def test_an_absent_device_cannot_train_and_its_command_can_be_copied(monkeypatch):
    absent = devices.Device("cuda", "CUDA cannot be used.", devices.CUDA_INSTALL, usable=False)
    monkeypatch.setattr(devices, "find_device", lambda request: absent)
    page = opened(source="BasicMotions", choices={"train.device": "cuda"})
    assert page.button(key="start-training").disabled and not page.error
    assert page.code[0].value == devices.CUDA_INSTALL


def test_a_training_of_an_earlier_server_shows_as_interrupted():
    page = opened(source="BasicMotions", jobs={"train": "0123456789abcdef"})
    assert "interrupted" in page.warning[0].value
    assert not page.button("start-training").disabled
    assert not click(page, "Dismiss").warning


def test_a_baseline_that_is_still_scored_does_not_hold_up_the_next_training(monkeypatch):
    scoring = SimpleNamespace(id="a", state="running", saved="a run")
    monkeypatch.setattr(jobs, "_jobs", {"a": scoring})
    page = opened(source="BasicMotions", jobs={"train": "a"})
    learning = SimpleNamespace(id="b", about={})
    monkeypatch.setattr(jobs, "start", lambda *args, **keywords: learning)
    page.button("start-training").click().run()
    assert page.session_state.workspace.jobs == {"train": "b"} and scoring.state == "running"


def test_a_training_that_ended_before_a_restart_says_how(monkeypatch):
    data = calo.load("BasicMotions")
    settings = Settings(epochs=1), Settings(seed=-1)
    started = [jobs.start(train_and_save, data, one, baseline=False) for one in settings]
    for job in started:
        job.wait()
    monkeypatch.setattr(jobs, "_jobs", {})
    finished, failed = (opened(source="BasicMotions", jobs={"train": job.id}) for job in started)
    assert "test cases right" in words(finished) and not finished.warning
    assert "seed must be" in failed.error[0].value and not click(failed, "Dismiss").error


def test_every_tab_shows_a_saved_run_until_it_is_deleted():
    data = calo.load("BasicMotions")
    id = train_and_save(data, Settings(epochs=1), baseline=False)
    ablate_and_save(data, id)
    for tab, expected in {
        "Classes and mistakes": "Scores by class",
        "Learning curves": "1 epoch in",
        "Ablations": "The graph makes no clear difference",
        "Predict": "Predict new cases",
        "Saved runs": "common to all tabs",
    }.items():
        page = opened(source="BasicMotions", choices={"train.tab": tab})
        assert "of 40 test cases right" in words(page) and expected in words(page)
    assert page.dataframe[0].value["Data"].tolist() == ["BasicMotions"]
    assert "Train CaLoNet to tell 4 classes apart" in words(click(page, "Delete for good"))
    assert saved.saved_runs() == {}


def trained_once(page):
    click(page, "Train")
    jobs.find(page.session_state.workspace.jobs["train"]).wait()
    return page.run()


def test_an_unwritable_data_folder_is_named_before_any_training(calo_home):
    calo_home.mkdir()
    (calo_home / "runs").touch()
    page = trained_once(opened(source="BasicMotions"))
    assert "Could not write" in page.error[0].value
    assert jobs.find(page.session_state.workspace.jobs["train"]).published == []


def test_a_run_that_cannot_be_saved_is_offered_and_saved_later(calo_home, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (lock := calo_home / "runs" / ".lock").mkdir(parents=True)
    page = trained_once(opened(source="BasicMotions", choices={"train.epochs": 1}))
    assert "not lost" in page.error[0].value
    assert page.download_button[0].label == "Download the run"
    lock.rmdir()
    assert "test cases right" in words(click(page, "Save it again"))
    assert len(saved.saved_runs()) == 1
