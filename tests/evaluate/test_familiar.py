"""Another unit, noise or a fragment gets no answer. Cases like the training ones keep theirs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import calo_core as calo
from calo_core.evaluate.familiar import Familiar
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test
from calo_core.runs.saved import save_run
from tests.labelled import bumps


@pytest.fixture(scope="module")
def motions():
    data = calo.load("BasicMotions")
    run = calo.load_run(save_run(train_and_test(data, Settings(epochs=1, device="cpu"))))
    return run, np.array(data.cases)[data.splits == "test"], data.channels


def reasons(motions, cases):
    run, _, channels = motions
    return run.predict(calo.Dataset(list(cases), channels))["reason"]


def test_the_test_cases_keep_their_class_also_with_gaps_or_a_little_more_gain(motions):
    cases = motions[1]
    gappy = np.where(np.random.default_rng(0).random(cases.shape) < 0.1, np.nan, cases)
    for each in (cases, gappy, 1.3 * cases, cases[..., :70]):
        assert reasons(motions, each).eq("").mean() >= 0.92


def test_another_unit_is_named(motions):
    # In g, some walks are just like a training case that stands.
    assert reasons(motions, motions[1] / 9.81).str.contains("Check the units").mean() >= 0.75
    assert reasons(motions, motions[1] * 1000).str.contains("Check the units").all()


@pytest.mark.parametrize("scale", [1, "the training cases'"])
def test_white_noise_gets_no_class(motions, scale):
    noise = np.random.default_rng(0).normal(size=motions[1].shape)
    noise *= 1 if scale == 1 else motions[1].std(axis=(0, 2))[:, None]
    assert reasons(motions, noise).ne("").mean() >= 0.95


def test_a_fragment_gets_no_class(motions):
    assert reasons(motions, motions[1][..., :3]).str.contains("far shorter").all()


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(-6, 6), st.floats(-1e3, 1e3))
def test_the_verdict_does_not_hang_on_the_unit_of_the_training_cases(seed, power, zero):
    def in_unit(data):
        return replace(data, cases=[(case + zero) * 10.0**power for case in data.cases])

    train, new = bumps(60, seed=seed), bumps(40, seed=seed + 1)
    new.cases[0][2] += 40
    found = Familiar.of(in_unit(train)).objections(in_unit(new).cases, new.channels)
    assert "most of all in z" in found[0] and found[1:].count("") >= 37


def test_a_rare_class_is_known_among_very_many_cases():
    data = bumps(5000, length=12)
    labels = np.where(np.arange(5000) < 4, "rare", data.labels)
    for case in data.cases[:4]:
        case[0] += 30
    familiar = Familiar.of(replace(data, labels=labels))
    assert familiar.objections(data.cases[:4], data.channels) == [""] * 4
