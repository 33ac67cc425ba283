import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.causal.contrast import compare_classes, compare_periods
from calo_core.causal.periods import graphs_over_time
from calo_core.data.systems import Link, as_dataset, drive
from tests.planted import flipping_table


def early_coupling(seed=0):
    """a drives b in the first half only, and c throughout."""
    values = np.random.default_rng(seed).standard_normal((3, 2000))
    values[1, 2:1000] += 0.7 * values[0, :998]
    values[2, 1:] += 0.5 * values[0, :-1]
    return values


def classes(weights, seed=0, steps=60):
    """A case for each weight of a → b; b drives c in all. The first half is class x."""
    rng = np.random.default_rng(seed)
    cases = [
        drive(rng.standard_normal((3, steps)), 0.3, [Link(0, 1, 2, weight), Link(1, 2, 1, 0.5)])
        for weight in weights
    ]
    return replace(as_dataset(cases), labels=np.repeat(["x", "y"], len(cases) // 2))


def differing(contrast):
    table = contrast.table()
    return table[table.differs][["source", "target"]].to_numpy().tolist()


def test_a_coupling_that_ends_is_in_the_early_periods_only():
    over_time = pickle.loads(pickle.dumps(graphs_over_time(as_dataset([early_coupling()]))))
    holds, periods = over_time.holds(), over_time.periods
    assert holds[periods.stop <= 1000, 0, 1].all()
    assert not holds[periods.start >= 1000, 0, 1].any()
    assert holds[:, 0, 2].all()


def test_a_flat_period_is_not_estimable_and_the_rest_compute():
    values = early_coupling() + np.linspace(0, 9, 2000)
    values[2, :600] = 1.0
    over_time = graphs_over_time(as_dataset([values]), periods=5)
    table = over_time.table().set_index(["source", "target", "period"]).state
    assert table["a", "c", 0] == "not estimable" and table["a", "c", 4] == "link"
    assert table["a", "b", 0] == "link"
    assert "Not estimable" in over_time.graphs[0].notes[0]


def test_periods_are_placed_by_the_rows_and_the_clock_of_the_file():
    frame = pd.DataFrame(early_coupling().T, columns=list("abc"))
    frame.insert(0, "time", pd.date_range("2024-01-01", periods=2000, freq="h"))
    frame = frame[frame.index % 10 != 5]
    over_time = graphs_over_time(frame, periods=2, length=900)
    assert over_time.periods["last"].tolist() == frame.time.iloc[[899, -1]].tolist()
    assert over_time.holds()[:, 0, 1].tolist() == [True, False]


def test_trials_are_lined_up_and_pooled():
    trials = np.random.default_rng(0).standard_normal((60, 2, 60))
    trials[:, 1, 40:] += 0.6 * trials[:, 0, 39:-1]
    holds = graphs_over_time(trials, periods=3, length=20).holds()
    assert holds[:, 0, 1].tolist() == [False, False, True]


def test_two_periods_differ_in_the_link_that_ends():
    contrast = compare_periods(as_dataset([early_coupling()]))
    assert differing(contrast) == [["a", "b"]] and contrast.permuted == "blocks"
    assert contrast.differences[0, 1] > 0.2


@pytest.mark.parametrize("other", [0.0, -0.6])
def test_two_classes_differ_in_a_link_that_is_absent_or_reversed(other):
    contrast = compare_classes(classes([0.6] * 15 + [other] * 15, seed=1), "x", "y")
    assert differing(pickle.loads(pickle.dumps(contrast))) == [["a", "b"]]
    assert np.nanmin(contrast.q_values) > 0


def test_equal_classes_seldom_differ():
    runs = [compare_classes(classes([0.6] * 20, seed, 40), "x", "y") for seed in range(30)]
    assert sum(contrast.differs().any() for contrast in runs) <= 4


def test_subjects_are_permuted_whole():
    data = classes(np.repeat([0.9, 0.5, 0.1, 0.0], 10))
    assert differing(compare_classes(data, "x", "y")) == [["a", "b"]]
    by_subject = compare_classes(replace(data, subjects=np.repeat(list("pqrs"), 10)), "x", "y")
    assert not differing(by_subject) and by_subject.permuted == "subjects"
    assert "too few subjects" in by_subject.notes[-1]


def test_subjects_in_both_classes_are_compared_with_themselves():
    own = np.linspace(-0.8, 0.8, 14)
    data = classes([*(own + 0.3), *own], steps=200)
    assert not differing(compare_classes(data, "x", "y"))
    paired = replace(data, subjects=np.tile(np.arange(14), 2))
    assert differing(compare_classes(paired, "x", "y")) == [["a", "b"]]


def test_too_few_permutations_are_said_to_be():
    contrast = compare_classes(classes([0.6] * 10 + [0] * 10), "x", "y", permutations=19)
    assert "too few permutations" in contrast.notes[-1]


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda data: compare_classes(data, "x", "y"), "no classes"),
        (lambda data: compare_classes(classes([0, 0]), "x", "z"), "no class named 'z'"),
        (lambda data: compare_periods(data, (0, 900), (800, 2000)), "overlap"),
        (lambda data: compare_periods(data, (0, 10), (800, 2000)), "at least 40"),
        (lambda data: compare_periods(data, (0, 900), (900, 3000)), "end after it starts"),
        (lambda data: graphs_over_time(data, length=2000), "no room to slide"),
        (lambda data: graphs_over_time(data, length=5), "at least 40"),
    ],
)
def test_a_problem_says_what_is_needed(run, words):
    with pytest.raises(calo.CaloError, match=words):
        run(as_dataset([early_coupling()]))


def test_each_period_and_each_side_has_its_own_delay_and_effect():
    data = calo.load(flipping_table())
    rows = graphs_over_time(data, periods=2, length=900).table().query("source == 'ads'")
    assert rows[["delay", "effect"]].to_numpy().tolist() == [
        ["30 min", "raises"],
        ["75 min", "lowers"],
    ]
    sides = compare_periods(data).table().iloc[0][["delay_1", "effect_1", "delay_2", "effect_2"]]
    assert sides.tolist() == ["30 min", "raises", "75 min", "lowers"]


def test_a_same_step_link_that_stops_is_one_difference():
    values = np.random.default_rng(0).standard_normal((3, 2000))
    values[1, :1000] += values[0, :1000]
    contrast = calo.compare_periods(calo.Dataset([values], list("abc")))
    [row] = contrast.table().query("differs").itertuples()
    assert ({row.source, row.target}, row.link_1, row.link_2) == ({"a", "b"}, True, False)
