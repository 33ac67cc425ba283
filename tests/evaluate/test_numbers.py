"""Runs that predict a number."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

import calo_core as calo
from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.health import class_counts
from calo_core.evaluate.predictions import predictions_summary
from calo_core.evaluate.preparing import for_training
from calo_core.evaluate.record import MEAN, Settings
from calo_core.evaluate.run import minirocket_predictions, train_and_test
from calo_core.evaluate.scores import Errors
from calo_core.runs.saved import zip_of
from tests.labelled import CHANNELS, engines, heights

QUICK = Settings(epochs=2, device="cpu", folds=1)
OF_ENGINES = {"case": "unit", "time": "cycle"}


@pytest.fixture(scope="module")
def run():
    return train_and_test(heights(160), QUICK)


def test_the_error_is_told_in_the_targets_unit_beside_the_mean(run):
    results = run.results
    assert results.scores.error == pytest.approx(
        root_mean_squared_error(results.truth, results.predicted)
    )
    assert results.scores.error < 0.4 * results.scores_of(MEAN).error
    finding, detail = run.record.summary()
    assert finding.endswith(f"Height (mm) with a typical error of {results.scores.error:.3g} mm")
    assert "less than with the training mean" in detail
    assert calo.plot(run).layout.xaxis.title.text == "True (mm)"


def test_a_saved_run_predicts_the_same_numbers_and_intervals(run, tmp_path):
    (path := tmp_path / "run.zip").write_bytes(zip_of(run))
    opened, new = calo.load_run(path), heights(300, seed=1)
    table = opened.predict(new)
    assert table.equals(run.predict(new)) and opened.record == run.record
    known = table.dropna()
    assert 0.8 < known["true"].between(known["low"], known["high"]).mean() < 0.99
    assert isinstance(opened.model, calo.CaLoNetRegressor)
    interval = opened.model.predict_interval(new.cases)[known.index]
    assert interval == pytest.approx(known[["low", "high"]].to_numpy(), abs=1e-4)
    assert "the typical error is" in predictions_summary(table, opened.record.number)


def test_minirocket_predicts_the_number_on_the_same_split(run):
    theirs = minirocket_predictions(heights(160), run.record)
    assert root_mean_squared_error(run.results.truth, theirs) < run.results.scores_of(MEAN).error


def test_a_target_that_means_nothing_is_not_called_predictable():
    data = heights(120)
    data = replace(data, labels=np.random.default_rng(0).permutation(data.labels))
    assert "not clearly better" in train_and_test(data, QUICK).record.summary()[1]


@pytest.mark.parametrize("window", [None, 12])
def test_a_column_of_remaining_life_trains_a_regressor_on_whole_engines(window):
    data = calo.load(engines(), label="RUL", window=window, **OF_ENGINES)
    assert class_counts(data) == {}
    run = train_and_test(data, QUICK)
    cases, results = run.prepare(data), run.results
    assert results.truth == cases.labels[results.test].tolist() and min(results.truth) == 0
    assert not set(cases.origins[results.train, 0]) & set(cases.origins[results.test, 0])
    assert results.scores.error < 0.6 * results.scores_of(MEAN).error


def test_a_channel_can_be_the_target_and_new_data_need_not_have_it():
    data = calo.load(engines(), label=False, **OF_ENGINES)
    run = train_and_test(data, replace(QUICK, target="RUL"))
    assert run.record.source.channels == CHANNELS and run.record.number.name == "RUL"
    new = engines(1, seed=1)
    known, blind = run.predict(new), run.predict(new.drop(columns="RUL"))
    assert known["true"].iloc[-1] == 0 and known.drop(columns="true").equals(blind)


@pytest.mark.parametrize("name", ["label", "Target", "outcome"])
@pytest.mark.parametrize("whole", [False, True])
def test_a_column_with_a_number_for_each_case_is_the_label(name, whole):
    random = np.random.default_rng(0)
    amounts = random.permutation(900)[:300] / (1 if whole else 8)
    frame = pd.DataFrame({"case": np.arange(300).repeat(12), name: amounts.repeat(12)})
    data = calo.load(frame.assign(a=random.normal(size=3600), b=random.normal(size=3600)))
    assert data.channels == ["a", "b"] and data.has_numbers
    assert for_training(data).labels.tolist() == amounts.tolist()


def test_a_set_point_and_a_place_are_no_labels():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(240, 2)), columns=["target", "activity"])
    data = calo.load(frame.assign(case=np.arange(6).repeat(40), y=random.random(6).repeat(40)))
    assert data.channels == ["target", "activity", "y"] and data.label_kinds == ()
    assert repr(data).endswith("6 cases, 240 steps in all, of target, activity and y>")


def test_a_regression_ts_file_keeps_its_targets(tmp_path):
    from aeon.datasets import save_to_ts_file

    targets = np.array([1.0, 2, 1, 2])
    about = {"label_type": "regression", "path": str(tmp_path), "problem_name": "few"}
    save_to_ts_file(np.ones((4, 2, 9)), targets, **about)
    assert for_training(calo.load(tmp_path / "few.ts")).labels.tolist() == targets.tolist()


@pytest.mark.parametrize(
    ("labels", "name", "kinds"),
    [
        (["up", "down", "7"] * 20, "", ("classes",)),
        ([0.5, 1.5] * 30, "dose", ("classes",)),
        (list(range(26)) * 3, "label", ("classes",)),
        (list(range(60)) * 3, "", ("classes", "number")),
        ([1, 2, 3, 4, 5] * 12, "rating", ("classes", "number")),
        (list(range(60)) * 3, "RUL", ("number", "classes")),
        (list(range(60)), "label", ("number",)),
        ([f"{n},5" for n in range(20)] * 3 + ["", "NA"], "Fett", ("number",)),
    ],
)
def test_labels_are_classes_or_a_number_or_may_be_either(labels, name, kinds):
    data = Dataset([np.ones((3, 9))] * len(labels), CHANNELS, np.array(labels), label_name=name)
    assert data.label_kinds == kinds


def test_the_user_settles_the_kind():
    data = replace(heights(12), labels=np.arange(12) % 4)
    assert not for_training(data).has_numbers
    assert for_training(data, Settings(task="number")).labels.dtype == float
    with pytest.raises(CaloError, match="task"):
        for_training(data, Settings(task="regression"))


def test_the_interval_of_an_error_covers_the_true_one():
    draws = np.random.default_rng(0).normal(0, 3, (400, 50))
    low, high = np.array([Errors(errors**2).interval for errors in draws]).T
    assert 0.9 < np.mean((low < 3) & (high > 3)) < 0.99
