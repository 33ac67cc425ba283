"""Scores that say how a run will do in use: folds, every window of a stream, and alarms."""

from dataclasses import replace

import numpy as np
import pytest

import calo_core as calo
from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.splits import folds_of
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import minirocket_predictions, train_and_test
from calo_core.evaluate.scores import Scores, independent_share
from tests.labelled import CHANNELS, bumps, engines, stream

QUICK = Settings(epochs=1, device="cpu")


def failing(count, seed):
    frame = engines(count, seed)
    return frame.assign(label=np.where(frame.pop("RUL") < 20, "failing", "sound"))


@pytest.fixture(scope="module")
def fleet_run():
    data = calo.load(failing(24, 0), case="unit", time="cycle", window=16, stride=3)
    return train_and_test(data, replace(QUICK, folds=2))


@pytest.mark.parametrize("seed", range(20))
def test_folds_test_every_labelled_case_once_and_never_part_a_subject(seed):
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(count := rng.integers(6, 30)), rng.integers(1, 6, count))
    labels = np.array(["a", "b"])[subjects % 2]
    labels[rng.integers(len(labels))] = ""
    data = replace(bumps(len(labels), 8, seed), labels=labels, subjects=subjects)
    folds = folds_of(data, seed=seed)
    assert len(folds) == 4
    assert sorted(np.concatenate([f.test for f in folds])) == np.flatnonzero(labels != "").tolist()
    for fold in folds:
        assert not set(subjects[fold.train]) & set(subjects[fold.test])
        assert set(labels[fold.train]) == {"a", "b"}


def test_one_split_is_kept_for_many_cases_for_the_datas_own_and_for_a_clock():
    assert len(folds_of(bumps(200))) == 1 and len(folds_of(bumps(200), folds=3)) == 3
    assert len(folds_of(replace(bumps(), splits=np.repeat(["train", "test"], 20)))) == 1
    assert len(folds_of(replace(bumps(), times=list(np.arange(960.0).reshape(40, 24))))) == 1


def test_few_subjects_are_scored_in_folds_and_the_run_then_learns_from_all():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(12), 8)
    cases = rng.normal(size=(96, 3, 12)) + 10 * rng.normal(size=(12, 3, 1))[subjects]
    data = Dataset(list(cases), CHANNELS, subjects % 2, subjects=subjects)
    run = train_and_test(data, QUICK)
    low, high = run.results.scores.interval
    assert low < 0.5 < high and high - low > 0.4
    assert run.results.train == run.results.test == list(range(96))
    assert not run.record.has_held_out_cases and "all 12 subjects" in run.record.summary()[1]
    assert run.model.score(cases, data.labels) > 0.9
    assert np.mean(np.array(minirocket_predictions(data, run.record)) == run.results.truth) < 0.8


@pytest.mark.parametrize("alike", [0, 0.5, 1])
def test_the_interval_covers_chance_however_alike_a_subjects_cases_fare(alike):
    rng, subjects, covered = np.random.default_rng(0), np.repeat(np.arange(12), 30), []
    for _ in range(200):
        shared = rng.random(len(subjects)) < alike
        wrong = np.where(shared, rng.integers(2, size=12)[subjects], rng.integers(2, size=360))
        share = independent_share(wrong.astype(float), subjects, in_folds=False)
        low, high = Scores.of(["0"] * 360, wrong.astype(str), share).interval
        covered.append(low < 0.5 < high)
    assert np.mean(covered) >= 0.93
    assert share > 0.3 if alike == 0 else share < 0.3


def test_a_streams_score_foretells_how_its_alarm_does_on_new_engines(fleet_run):
    results = fleet_run.results
    table = fleet_run.predict(failing(24, 1)).query("reason == ''")
    found = (table.query("true == 'failing'")["predicted"] == "failing").mean()
    recall = results.scores.per_class().set_index("class")["recall"]["failing"]
    assert recall == pytest.approx(found, abs=0.1) and recall < 0.98
    assert min(np.array(results.alarms.delays)[np.array(results.truth) == "failing"]) == 0
    assert "of 24 episodes, after a median of" in fleet_run.record.summary()[1]


def test_a_lower_threshold_misses_less_and_alarms_more(fleet_run):
    curve = fleet_run.results.alarms.table(fleet_run.results.truth)
    assert curve["missed"].is_monotonic_increasing and curve["false_alarms"].is_monotonic_decreasing
    new = failing(2, 1)
    plain, eager = fleet_run.predict(new), fleet_run.predict(new, alarm_above=0.05)
    assert (eager["predicted"] == "failing").equals(plain["p(failing)"] >= 0.05)
    assert (eager["predicted"] == "failing").sum() > (plain["predicted"] == "failing").sum()
    with pytest.raises(CaloError, match="between 0 and 1"):
        fleet_run.predict(new, alarm_above=5)


@pytest.mark.parametrize("length", [16, 17, 18, 19, 53])
def test_a_window_ends_on_the_newest_row(fleet_run, length):
    table = fleet_run.predict(failing(1, 1)[:length])
    assert table["last_row"].iloc[-1] == length and table["last_row"].is_unique


def test_shuffled_rows_get_no_first_and_last_row():
    run = train_and_test(calo.load(stream(4)), QUICK)
    ordered, shuffled = (
        run.predict(stream(1)),
        run.predict(stream(1).sample(frac=1, random_state=0)),
    )
    assert ordered["first_row"].notna().all() and shuffled["first_row"].isna().all()
    assert shuffled["predicted"].equals(ordered["predicted"])
    assert run.predict(stream(1)[::-1])["first_row"].notna().all()
