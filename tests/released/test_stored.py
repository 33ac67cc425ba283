import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.runs import saved
from calo_core.runs.uploads import upload_path
from calo_core.runs.workspace import Workspace
from tests.released.stored import FILES, FOLDER, RUNS, WORKSPACE, restore


@pytest.fixture(autouse=True)
def released_home(calo_home):
    restore(calo_home)


@pytest.mark.parametrize("then", RUNS.values(), ids=RUNS)
def test_a_run_predicts_and_explains_as_it_did(then):
    run, new = calo.load_run(then["id"], device="cpu"), calo.load(FILES / then["new"])
    expected = pd.DataFrame(then["predictions"])
    pd.testing.assert_frame_equal(run.predict(new)[expected.columns], expected, atol=1e-4)
    assert np.abs(calo.grad_cam(run.model, run.prepare(new).cases[:1])).max() > 0


@pytest.mark.parametrize("then", RUNS.values(), ids=RUNS)
def test_a_run_knows_its_data_and_its_test_cases(then):
    run, data = calo.load_run(then["id"], device="cpu"), calo.load(FILES / then["trained_on"])
    assert run.record.source.digest == data.digest
    assert run.results.scores.accuracy == then["accuracy"]
    test = run.prepare(data).select(cases=run.results.test)
    assert test.labels.tolist() == run.results.truth
    assert run.model.predict(test.cases).tolist() == run.results.predicted


def test_runs_are_listed_added_to_downloaded_and_imported():
    assert set(saved.saved_runs()) == {then["id"] for then in RUNS.values()}
    id = RUNS["default"]["id"]
    saved.add_rivals(id, {"MiniRocket": saved.read_record(id).results.truth})
    content = saved.zipped_run(id)
    saved.delete_run(id)
    assert saved.import_run("run.zip", content) == id
    assert calo.load_run(id).results.scores_of("MiniRocket").accuracy == 1


def test_a_workspace_keeps_its_data_corrections_and_choices():
    opened = Workspace.open(WORKSPACE)
    data = calo.load(upload_path(opened.source[0]), **opened.options)
    assert (data.name, data.channels, str(data.step)) == ("gauge", ["rain", "soil"], "2 h")
    assert opened.options["missing"] == ["-1.11"]
    assert opened.choices == {
        "graph.method": "var",
        "graph.max_lag": 4,
        "run": RUNS["default"]["id"],
    }


def test_a_benchmark_resumes_from_its_stored_cells(monkeypatch):
    # A cell speaks for its own release: a later one runs it again, and leaves the old file alone.
    assert calo.bench(FILES / "chain.csv", ["te"], jobs=1).resumed == 0
    monkeypatch.setattr("calo_core.evaluate.bench.store.version", lambda name: "0.1.0")
    grid = calo.bench(FILES / "chain.csv", ["te", "var", "te:max_lag=3"], jobs=1)
    expected = pd.read_csv(FOLDER / "bench.csv").drop(columns="error")
    assert grid.resumed == 3
    pd.testing.assert_frame_equal(grid.cells[expected.columns], expected)
