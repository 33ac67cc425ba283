"""What an explanation claims is there: the link with its delay, the stretch, or nothing."""

from dataclasses import astuple, replace
from functools import partial

import numpy as np
import pytest

import calo_core as calo
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test
from calo_core.explain.casebook import open_casebook
from calo_core.explain.grounds import grounds
from calo_core.explain.maps import explain
from calo_core.figures.explain.explained import AT_CHANCE
from calo_core.figures.explain.explanations import explained_view
from calo_core.figures.explain.request import Request
from tests.coupled import coupled, led
from tests.explain.planted import measured, planted
from tests.labelled import bumps, heights

LINKED = {
    "shifted sines": partial(led, period=50, lag=10, length=200),
    "smooth": led,
    "12 steps of 60": partial(
        coupled, links=[(0, 1, 12), (1, 0, 12)], length=60, form=lambda x: 2 * x
    ),
}


def explained(kind, train, test):
    model = kind(random_state=0).fit(train.cases, train.labels)
    maps = explain(model, test.cases)
    return model, maps, grounds(model, test.cases, maps)


@pytest.mark.parametrize("name", LINKED)
def test_a_named_link_has_its_direction_and_delay(name):
    test = LINKED[name](60, 8)
    found = explained(calo.CaLoNetClassifier, LINKED[name](80, 7), test)[2]
    named = np.array([astuple(one.link)[:3] if one.link else (0, 0, 0) for one in found])
    assert (named == test.links).all(axis=1).mean() >= 0.95


def test_noise_is_not_credited_for_a_class_without_a_pattern():
    train, test = (planted(60, seed, shapes=("bump", "none"), channels=3) for seed in (7, 8))
    found = np.array(explained(calo.CaLoNetClassifier, train, test)[2])
    assert np.mean([one.absent for one in found[test.labels == "none"]]) >= 0.9
    assert all(one.stretch.row == 1 for one in found[test.labels == "bump"])


def test_chance_ties_of_short_channels_are_named_in_under_one_case_of_100():
    found = explained(calo.CaLoNetRegressor, heights(100), heights(300, seed=9))[2]
    assert np.mean([one.link is not None for one in found]) < 0.01


def test_a_run_at_chance_explains_nothing_and_a_good_one_does():
    data = bumps(60)
    shuffled = replace(data, labels=np.random.default_rng(0).permutation(data.labels))
    for each, at_chance in ((shuffled, True), (data, False)):
        book = open_casebook(train_and_test(each, Settings(epochs=2, folds=1)), each)
        request = Request(book, book.pick("per-class"))
        for view in ("maps", "averages", "channels", "class-links"):
            assert (AT_CHANCE in explained_view(view, request).sentences[0]) == at_chance


def test_a_numbers_map_peaks_on_its_evidence_and_adds_up_in_its_unit():
    train, test = measured(120, 7), measured(60, 8)
    model, maps, found = explained(calo.CaLoNetRegressor, train, test)
    assert test.hits(np.abs(one) for one in maps.values).mean() >= 0.9
    pushes = np.array([one.sum() for one in maps.values])
    assert np.polyfit(model.predict(test.cases), pushes, 1)[0] == pytest.approx(1, abs=0.3)
    assert np.mean([one.stretch.row == 1 for one in found if one.stretch]) >= 0.9
