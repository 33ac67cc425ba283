"""Each check passes a real map, and fails one that only follows loudness."""

from dataclasses import replace

import numpy as np
import pytest

from calo_core.explain import trust
from calo_core.explain.maps import explain
from tests.explain.planted import planted
from tests.explain.trained import SHAPE, trained


@pytest.fixture(scope="module")
def given():
    model, cases = trained().model, planted(18, 3, **SHAPE).cases
    return model, cases, explain(model, cases)


def decoy_maps(cases):
    return [np.abs(case) * (np.arange(4) == 0)[:, None] for case in cases]


def test_deleting_the_map_hurts_more_than_chance(given):
    deletion = trust.deletion_curve(*given, shares=[0.05])
    assert deletion.passed and deletion.verdict.startswith("The map marks what the model relies on")
    assert deletion.table()["deleted"].tolist() == [0, 0.05, 0.2]


def test_a_map_of_the_decoy_fails_deletion(given):
    model, cases, maps = given
    deletion = trust.deletion_curve(
        model, cases, replace(maps, values=decoy_maps(cases)), shares=[]
    )
    assert deletion.passed is False and "does not clearly beat chance" in deletion.verdict


def test_a_probability_that_stays_put_gives_no_verdict():
    deletion = trust.Deletion(np.array([0, 0.2]), np.array([1, 0.99]), np.array([[1, 1.0]]))
    assert deletion.passed is None and "cannot judge" in deletion.verdict


def test_the_control_deletes_as_many_cells_as_the_map(given, monkeypatch):
    model, cases, maps = given
    counts = []

    def outputs(kept):
        counts.append([int((case == -99).sum()) for case in kept])
        return maps.outputs

    monkeypatch.setattr(model, "outputs", outputs)
    trust.deletion_curve(model, cases, maps, fill=np.full(4, -99), shares=[])
    assert counts == [[round(0.2 * 4 * 64)] * len(cases)] * (1 + trust.DRAWS)


def test_randomised_weights_change_the_map_and_spare_the_model(given):
    model, cases, maps = given
    check = trust.randomisation_check(*given)
    assert check.passed and "what the model learned" in check.verdict
    np.testing.assert_array_equal(explain(model, cases).values, maps.values)


def test_a_method_that_ignores_the_weights_fails_whatever_its_sign(given, monkeypatch):
    model, cases, maps = given
    signs = iter([1, -1, 1, -1])

    def loudness(*args, **keywords):
        sign = next(signs)
        return replace(maps, values=[sign * one for one in decoy_maps(cases)])

    monkeypatch.setattr(trust, "explain", loudness)
    check = trust.randomisation_check(
        model, cases, replace(maps, values=decoy_maps(cases)), draws=4
    )
    assert not check.passed and "where the signal is loud" in check.verdict
