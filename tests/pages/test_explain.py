import json
import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import calo_core as calo
from calo_core.data.dataset import Step
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test
from calo_core.runs import jobs
from calo_core.runs.saved import save_run
from calo_core.runs.workspace import Workspace
from calo_core.ui import state
from tests.coupled import coupled
from tests.explain.planted import planted
from tests.explain.trained import SHAPE, WRONG, as_csv, study, trained

PAGE = Path(__file__).parents[2] / "pages" / "explain.py"
TABS = {
    "Local correlations": ["local", "attention", "cbam"],
    "Causal links": ["case-links"],
    "Second opinions": ["opinions"],
    "Can I trust this map?": ["deletion", "randomised"],
    "Channels": ["channels"],
}


@pytest.fixture(autouse=True)
def no_spare_worker(monkeypatch):
    monkeypatch.setattr(jobs, "prepare", lambda *modules: None)


@pytest.fixture
def own_run(monkeypatch):
    """The current data set is the one that the run was trained on."""
    monkeypatch.setattr(state, "current_data", lambda: study()[1])
    return save_run(trained())


def opened(workspace=None, **choices):
    page = AppTest.from_file(PAGE, default_timeout=60)
    named = {f"explain.{name}": value for name, value in choices.items()}
    page.session_state.workspace = workspace or Workspace(choices=named)
    return page.run()


def words(page):
    assert not page.exception and not page.error
    return " ".join(element.proto.body for element in page.get("html"))


def figure(page, key="comparison"):
    assert not page.exception and not page.error
    return page.session_state.figures[key][1]


def compared(page, *columns):
    return figure(page).data()[list(columns)].drop_duplicates().to_numpy().tolist()


def test_without_a_run_the_page_leads_to_training():
    save_run(trained())
    page = opened()
    assert "need cases with class labels" in words(page)
    assert "load planted on the Data page" in page.caption[0].value
    page.button[0].click().run()
    assert "No saved run was trained on BasicMotions" in words(page)
    assert page.button(key="start-training").label == "Train"


def test_it_opens_on_one_case_of_each_class_and_picks_in_one_click(own_run):
    page = opened()
    assert "looks like bump, most of all in &lt;b&gt;signal&lt;/b&gt;" in words(page)
    assert compared(page, "true") == [["bump"], ["ramp"], ["wave"]]
    assert [str(WRONG + 1)] in compared(page.button(key="pick-mistakes").click().run(), "case")
    assert "wrong" in json.dumps(figure(page).plot().layout.annotations[0].text)
    (first,), (second,) = compared(page.button(key="pick-nearest").click().run(), "true")
    assert first != second
    assert "Choose what to compare" in words(
        page.multiselect(key="explain.cases").set_value([]).run()
    )


@pytest.mark.parametrize(("mode", "presses", "seen"), [("cases", 2, 9), ("classes", 4, 5)])
def test_pressing_a_pick_again_goes_on_to_new_cases(own_run, mode, presses, seen):
    page = opened(mode=mode)
    cases = compared(page, "case")
    for _ in range(presses):
        cases += compared(page.button(key="pick-per-class").click().run(), "case")
    assert len({case for (case,) in cases}) == seen


def test_one_case_under_two_classes_and_two_runs(own_run):
    (first, one), (second, other) = compared(opened(mode="classes"), "case", "explained")
    assert first == second and one != other
    save_run(trained("paper"))
    page = opened(mode="runs", method="original")
    assert len(compared(page, "case")) == 1 and len(compared(page, "run")) == 2
    assert "a map over time only" in words(page)


def test_by_class_only_the_mistaken_class_is_marked_wrong(own_run):
    page = opened(mode="classes", cases=[WRONG])
    (true, mistaken), second = compared(page, "true", "explained")
    assert true != mistaken and second == [true, true]
    assert ["wrong" in note.text for note in figure(page).plot().layout.annotations] == [
        True,
        False,
    ]


def test_long_case_names_stay_apart_in_titles_and_in_the_list(monkeypatch):
    names = [f"plant-north/line-2/recording-{n:03}/accelerometer-raw-export.csv" for n in range(4)]
    data = replace(study()[1].select(cases=range(60, 64)), splits=None, case_ids=np.array(names))
    monkeypatch.setattr(state, "current_data", lambda: data)
    run = save_run(trained())
    choices = {"run": run, "explain.applied": run, "explain.cases": [0, 1, 2, 3]}
    page = opened(Workspace(choices=choices))
    titles = [note.text.partition("<br>")[0] for note in figure(page).plot().layout.annotations]
    for labels in (titles, page.multiselect(key="explain.cases").options):
        assert all(f"{n:03}" in label and len(label) < 40 for n, label in enumerate(labels))
    assert "000" in words(page)


@pytest.mark.parametrize("tab", TABS)
def test_every_tab_draws_and_exports(own_run, tab):
    page = opened(tab=tab, inner=True)
    for key in TABS[tab]:
        assert figure(page, key).writers["csv"]().count(b"\n") > (key != "case-links")
    assert ("No link plays a part" in words(page)) == (tab == "Causal links")
    assert len(page.success) == (2 if tab == "Can I trust this map?" else 0)


def test_class_averages_come_with_the_ranking_of_channels(own_run):
    page = opened(mode="averages")
    assert figure(page, "averages").data()["class"].unique().tolist() == ["bump", "ramp", "wave"]
    assert figure(page, "channels").data()["channel"].iloc[0] == "<b>signal</b>"


def test_a_run_from_other_data_is_applied_only_on_request(tmp_path):
    run, workspace = save_run(trained()), Workspace()
    file = as_csv(tmp_path / "new.csv", labelled=False)
    workspace.source = [workspace.store(file.name, file.read_bytes())]
    page = opened(workspace)
    assert "Choose a run" in words(page)
    page.selectbox(key="explain.run").set_value(run).run()
    assert "trained on other data (planted)" in words(page)
    assert compared(page, "true", "predicted") == [["", "bump"], ["", "ramp"], ["", "wave"]]
    assert page.button(key="pick-mistakes").disabled


def test_a_run_that_finished_or_was_ticked_elsewhere_is_not_applied_to_other_data(tmp_path):
    workspace = Workspace(choices={"run": save_run(trained())})
    file = as_csv(tmp_path / "new.csv")
    workspace.source = [workspace.store(file.name, file.read_bytes())]
    assert "No saved run was trained on new" in words(opened(workspace))


def save_changed(run, **results):
    """Under another id, so that no cache takes it for the original."""
    created, results = run.record.created - timedelta(days=1), replace(run.results, **results)
    save_run(replace(run, record=replace(run.record, created=created, results=results)))


def marked(page):
    headings = [note.text for note in figure(page).plot().layout.annotations if "Case" in note.text]
    return ["seen in training" in heading for heading in headings]


def test_a_renamed_file_is_still_the_runs_own_even_without_fingerprints(monkeypatch):
    monkeypatch.setattr(state, "current_data", lambda: replace(study()[1], name="copy"))
    save_changed(trained(), learned=[])
    assert "on 30 test cases of copy" in words(opened())
    assert marked(opened(every_case=True, cases=[3, 65])) == [True, False]


def test_training_cases_are_marked_in_any_file(monkeypatch):
    some = replace(study()[1].select(cases=[65, 3, 80]), name="some", splits=None)
    monkeypatch.setattr(state, "current_data", lambda: some)
    run = save_run(trained())
    page = opened(Workspace(choices={"run": run, "explain.applied": run, "explain.cases": [0, 1]}))
    assert marked(page) == [False, True] and "flattering" in words(page)


def test_a_second_run_marks_a_case_that_only_it_was_trained_on(own_run):
    save_changed(trained("paper"), train=list(range(30, 90)), test=list(range(30)), learned=[])
    page = opened(Workspace(choices={"run": own_run, "explain.mode": "runs"}))
    assert marked(page) == [False, True]


def use(monkeypatch, cases, labels):
    data = replace(calo.load(np.array(cases), labels=labels), step=Step(4, "ms"))
    monkeypatch.setattr(state, "current_data", lambda: data)
    save_run(train_and_test(data, Settings(epochs=3, folds=1)))


def test_a_decision_that_rests_on_a_link_says_so_on_the_first_screen(monkeypatch):
    data = coupled(48, 0, [(2, 1, 3), (1, 2, 3)], channels=3)
    use(monkeypatch, data.cases, data.labels)
    assert "looks like A, because Channel 2 drives Channel 1 after 12 ms" in words(opened())
    page = opened(mode="averages")
    assert "In B, Channel 1 drives Channel 2 after 12 ms" in words(page)
    assert figure(page, "class-links").data()["delay"].iloc[0] == "12 ms"


def test_a_class_without_a_pattern_is_shown_what_was_looked_for(monkeypatch):
    data = planted(48, 0, **SHAPE, shapes=("none", "wave"))
    use(monkeypatch, data.cases, data.labels)
    page = opened(every_case=True, cases=[0])
    assert "counts as none, because too little in it speaks for another class" in words(page)
    assert re.search(r"looked for the mark of wave \(as in case \d+: Channel 1,", words(page))
    assert figure(page, "sought").data()["predicted"].unique().tolist() == ["wave"]
