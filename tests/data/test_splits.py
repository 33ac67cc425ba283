from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import zscore

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.overlaps import placements
from calo_core.data.splits import split_cases, stratified_sample
from calo_core.data.windows import cut_windows
from tests.labelled import bumps


def test_the_given_split_is_kept():
    data = replace(bumps(4), splits=np.array(["test", "train", "train", "test"]))
    split = split_cases(data)
    assert (split.train.tolist(), split.test.tolist()) == ([1, 2], [0, 3])


@given(st.lists(st.integers(1, 30), min_size=2, max_size=12), st.floats(0.05, 0.5))
def test_a_stratified_sample_takes_its_share_and_leaves_every_class_a_case(sizes, share):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    chosen = stratified_sample(labels, share, np.random.default_rng(0))
    taken = np.bincount(labels[chosen], minlength=len(sizes))
    assert (taken < sizes).all()
    assert np.abs(taken - share * np.array(sizes)).max() <= 1 + 1e-9


@given(st.integers(4, 20), st.integers(1, 20), st.integers(1, 6), st.integers(0, 9))
def test_no_time_step_is_on_both_sides(window, stride, n_recordings, seed):
    """Each value is unique to its time step, so the values themselves show any leak."""
    values = np.arange(n_recordings * 600.0).reshape(n_recordings, 1, 600)
    row_labels = [np.repeat(list("abcabc"), 100)] * n_recordings
    data = cut_windows(Dataset(list(values), ["x"], row_labels=row_labels), window, stride)
    split = split_cases(data, seed=seed)
    train, test = ({*np.ravel([data.cases[i] for i in side])} for side in (split.train, split.test))
    assert not train & test
    assert set(data.labels[split.train]) == set(data.labels[split.test]) == set("abc")


@given(st.integers(0, 50))
def test_subjects_stay_whole_and_every_class_is_on_both_sides(seed):
    subjects = np.repeat(np.arange(8), 5)
    data = replace(bumps(40), subjects=subjects, labels=subjects % 2)
    split = split_cases(data, seed=seed)
    assert not set(subjects[split.train]) & set(subjects[split.test])
    assert np.bincount(data.labels[split.test]).tolist() == [5, 5]


def test_dated_cases_are_tested_on_the_latest():
    days = np.arange(40)[::-1]
    times = [np.datetime64("2024-01-01T00") + 24 * day + np.arange(24) for day in days]
    assert split_cases(replace(bumps(40), times=times)).test.tolist() == list(range(10))


def test_too_few_cases_and_no_labels_are_explained():
    with pytest.raises(CaloError, match="too few"):
        split_cases(bumps(2))
    with pytest.raises(CaloError, match="no labels"):
        split_cases(replace(bumps(), labels=None))


def nearest_neighbour_accuracy(make):
    """Over ten seeds, of the classifier that a leak helps most."""
    scores = []
    for seed in range(10):
        data = make(np.random.default_rng(seed))
        split = split_cases(data, seed=seed)
        values = np.sort(data.cases, axis=2).reshape(len(data.cases), -1)
        nearest = cdist(values[split.test], values[split.train]).argmin(axis=1)
        scores.append(np.mean(data.labels[split.train][nearest] == data.labels[split.test]))
    return np.mean(scores)


def windows_cut_beforehand(rng, rescaled=False):
    stream, order = rng.normal(size=(3, 4000)), rng.permutation(np.arange(0, 3936, 8))
    labels = rng.permutation(np.arange(40) % 2).repeat(100)[order]
    cases = np.array([stream[:, first : first + 64] for first in order])
    if rescaled:
        cases = zscore(cases, axis=2).astype(np.float32).astype(float)
    return Dataset(list(cases), list("xyz"), labels)


def every_case_twice(rng):
    cases = list(rng.normal(size=(100, 2, 30)))
    return Dataset(cases * 2, ["x", "y"], np.tile(np.arange(100) % 2, 2))


@pytest.mark.parametrize(
    "make",
    [windows_cut_beforehand, partial(windows_cut_beforehand, rescaled=True), every_case_twice],
)
def test_shared_readings_stay_on_one_side(make):
    assert nearest_neighbour_accuracy(make) == pytest.approx(0.5, abs=0.1)
    assert "copy or overlap" in split_cases(make(np.random.default_rng(0))).how


@given(st.integers(0, 99), st.integers(1, 22), st.integers(1, 5), st.booleans())
def test_windows_are_traced_to_their_recordings(seed, stride, n_recordings, whole_numbers):
    rng = np.random.default_rng(seed)
    streams = rng.normal(0, 30, size=(n_recordings, 2, 120)).round(0 if whole_numbers else 9)
    cuts = rng.permutation([(n, at) for n in range(n_recordings) for at in range(0, 90, stride)])
    places = placements(Dataset([streams[n, :, at : at + 30] for n, at in cuts], ["x", "y"]))
    shifts = np.column_stack([cuts[:, 0], places[:, 0], places[:, 1] - cuts[:, 1]])
    assert len(np.unique(shifts, axis=0)) == len(set(places[:, 0])) == n_recordings


def test_padding_and_switches_tie_nothing_together():
    rng = np.random.default_rng(0)
    padded = np.pad(rng.normal(size=(200, 1, 20)), [(0, 0), (0, 0), (20, 20)])
    pulses = np.eye(200)[:, None]
    for cases in (padded, pulses):
        assert len(set(placements(Dataset(list(cases), ["x"]))[:, 0])) == 200


def test_a_split_that_cannot_avoid_a_leak_says_so():
    same = replace(bumps(8), cases=bumps(2).cases * 4)
    assert "share readings with training" in split_cases(same).how
    data = bumps(8)
    assert "none is new" in split_cases(replace(data, subjects=data.labels)).how
