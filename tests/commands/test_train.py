import io
import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from calo_core.base.errors import CaloError
from calo_core.cli import app
from calo_core.runs.saved import saved_runs
from tests.labelled import as_csv, bumps


def calo(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_train_then_predict_a_file_with_its_columns_reordered(tmp_path):
    file, run = as_csv(bumps(lengths=(20, 30)), tmp_path / "bumps.csv"), tmp_path / "run.zip"
    result = calo("train", file, "--epochs", 1, "-o", run, "--ablations", "--json")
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
    assert "c2,up,,,,," in result.stdout and "1 gets no class, “c2”: x reaches" in result.stderr
    with pytest.raises(CaloError, match=r"“c2” gets no class.*x reaches"):
        calo("explain", run, file, "--case", "c2")
    with pytest.raises(CaloError, match="lacks the channel 'y'"):
        calo("predict", run, as_csv(new, tmp_path / "short.csv", ["case", "x", "z"]))


def test_the_report_for_people_names_the_score_and_the_split(tmp_path):
    file = as_csv(bumps(), tmp_path / "bumps.csv")
    text = calo("train", file, "--epochs", 1, "--no-baseline").stdout
    assert text.startswith("CaLoNet gets 10 of 10 test cases right")
    assert "a random 25% of each class" in text


def test_an_unwritable_output_is_refused_before_training(tmp_path):
    with pytest.raises(CaloError, match="folder that exists"):
        calo("train", "BasicMotions", "-o", tmp_path / "absent" / "run.zip")
    assert saved_runs() == {}


def test_a_training_outlasts_an_output_that_cannot_be_written(tmp_path):
    file, taken = as_csv(bumps(), tmp_path / "bumps.csv"), tmp_path / "run.zip"
    (taken / "folder").mkdir(parents=True)
    with pytest.raises(CaloError, match="not lost") as refusal:
        calo("train", file, "--epochs", 1, "--no-baseline", "-o", taken)
    assert next(iter(saved_runs())) in str(refusal.value)
