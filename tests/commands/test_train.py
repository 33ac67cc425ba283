import errno
import io
import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from calo_core.base.errors import CaloError
from calo_core.cli import app
from calo_core.evaluate.run import train_and_test
from calo_core.runs.saved import load_run, saved_runs
from tests.labelled import as_csv, bumps, engines


def calo(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def block(path):
    """A folder where a file belongs, or the reverse: permissions would not stop the root user."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.mkdir() if path.name == ".lock" else path.touch()


@pytest.fixture
def after_training(monkeypatch):
    def arrange(mishap):
        def train(*given, **keywords):
            run = train_and_test(*given, **keywords)
            mishap()
            return run

        monkeypatch.setattr("calo_core.evaluate.run.train_and_test", train)

    return arrange


def test_train_then_predict_a_file_with_its_columns_reordered(tmp_path):
    file, run = as_csv(bumps(lengths=(20, 30)), tmp_path / "bumps.csv"), tmp_path / "run.zip"
    result = calo("train", file, "--epochs", 1, "--folds", 1, "-o", run, "--ablations", "--json")
    summary = json.loads(result.stdout)
    accuracies = {row["method"]: row["accuracy"] for row in summary["comparison"]}
    assert accuracies == {"This run": 1, "Majority class": 0.5, "MiniRocket": 1}
    assert len(summary["ablations"]) == 5
    assert list(saved_runs()) == [summary["run"]]
    assert result.stderr.startswith("Using the")

    new = bumps(6, seed=1)
    file = as_csv(new, tmp_path / "new.csv", ["z", "y", "case", "x"])
    table = pd.read_csv(io.StringIO(calo("predict", run, file).stdout))
    assert table["case"].tolist() == [f"c{number}" for number in range(6)]
    assert table["predicted"].tolist() == new.labels.tolist()
    calo("predict", summary["run"], file, "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").equals(table)
    new.cases[2][0] *= 1000
    result = calo("predict", run, as_csv(new, file))
    assert "c2,up,,,,," in result.stdout and "1 gets no class, “c2”: It is unlike" in result.stderr
    with pytest.raises(CaloError, match=r"“c2” gets no answer.*most of all in x"):
        calo("explain", run, file, "--case", "c2")
    with pytest.raises(CaloError, match="lacks the channel 'y'"):
        calo("predict", run, as_csv(new, tmp_path / "short.csv", ["case", "x", "z"]))


def test_the_report_for_people_names_the_score_and_the_split(tmp_path):
    file = as_csv(bumps(), tmp_path / "bumps.csv")
    text = calo("train", file, "--epochs", 1, "--no-baseline").stdout
    assert text.startswith("CaLoNet gets 40 of 40 test cases right")
    assert "all 40 cases, each unseen in one of 4 folds" in text


def test_a_numeric_label_column_trains_and_predicts_a_number(tmp_path):
    engines().to_csv(file := tmp_path / "engines.csv", index=False)
    quick = "--epochs", 1, "--folds", 1, "--no-baseline", "--json"
    summary = json.loads(calo("train", file, "--label-column", "RUL", *quick).stdout)
    ours, mean = (row["error"] for row in summary["comparison"])
    assert summary["error"] == ours < 0.6 * mean
    engines(1, seed=1).drop(columns="RUL").to_csv(file, index=False)
    newest = pd.read_csv(io.StringIO(calo("predict", summary["run"], file).stdout)).iloc[-1]
    assert newest["low"] < newest["predicted"] < min(newest["high"], 15)


def test_an_unwritable_output_is_refused_before_training(tmp_path):
    with pytest.raises(CaloError, match="folder that exists"):
        calo("train", "BasicMotions", "-o", tmp_path / "absent" / "run.zip")
    assert saved_runs() == {}


def test_a_training_outlasts_an_output_that_cannot_be_written(tmp_path, after_training):
    file, taken = as_csv(bumps(), tmp_path / "bumps.csv"), tmp_path / "run.zip"
    after_training(lambda: (taken / "folder").mkdir(parents=True))
    with pytest.raises(CaloError, match="not lost") as refusal:
        calo("train", file, "--epochs", 1, "--no-baseline", "-o", taken)
    assert next(iter(saved_runs())) in str(refusal.value)


@pytest.mark.parametrize("blocked", ["", "runs", "runs/.lock"])
def test_a_run_goes_to_its_output_where_the_data_folder_takes_nothing(blocked, tmp_path, calo_home):
    block(calo_home / blocked)
    result = calo("train", "BasicMotions", "--epochs", 1, "-o", tmp_path / "run.zip", "--json")
    assert json.loads(result.stdout)["run"] is None
    assert "MiniRocket" in load_run(tmp_path / "run.zip").results.rivals


@pytest.mark.parametrize("command", ["train", "graph"])
def test_a_full_disk_is_found_before_the_work(command, tmp_path, monkeypatch):
    def no_space(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", no_space)
    monkeypatch.setattr("calo_core.evaluate.run.train_and_test", pytest.fail)
    monkeypatch.setattr("calo_core.causal.discovery.discover", pytest.fail)
    with pytest.raises(CaloError, match="disk is full"):
        calo(command, "BasicMotions", *["-o", tmp_path / "links.csv"] * (command == "graph"))


def test_a_run_is_rescued_where_the_disk_fails_during_its_training(
    tmp_path, calo_home, after_training, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    after_training(lambda: block(calo_home / "runs" / ".lock"))
    with pytest.raises(CaloError, match="not lost") as refusal:
        calo("train", as_csv(bumps(), tmp_path / "bumps.csv"), "--epochs", 1)
    (rescued,) = tmp_path.glob("*/run.zip")
    assert str(rescued) in str(refusal.value)
    assert load_run(rescued).record.source.name == "bumps"
