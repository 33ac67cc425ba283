import numpy as np
import pytest
import statsmodels.api as sm
import torch
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from calo_core.sat.masking import HeldOut, granger_index
from calo_core.sat.temporal_attention import Design, Source, first_guess, persistence
from calo_core.sat.training import train
from calo_core.sat.verdicts import followed, robust_regression

STEPS = 1500
TIME = np.arange(STEPS)
SWITCH = np.where(TIME < 700, 2, 6)


def design_of(target, *columns):
    """Column k belongs to source k."""
    owners = np.array([*((k, -1) for k in range(len(columns))), (-1, -1)])
    table = np.array([*columns, np.ones(STEPS)])
    return Design(target, table, owners, owners[:, 0] >= 0, TIME >= 0, TIME, 8)


def head_of(design, *features):
    source = Source(0, np.array(features))
    return train(design, source, *first_guess(design, source)[:2], torch.device("cpu"))


def test_training_finds_the_curve_the_noise_and_the_rate():
    x, other, noise = np.random.default_rng(0).standard_normal((3, STEPS))
    bend = (np.abs(x) - np.abs(x).mean()) / np.abs(x).std()
    target = (-0.9 * x + 0.5 * bend)[TIME - SWITCH] + 2 * other + 0.5 * noise
    head = head_of(design_of(target, np.roll(x, 6), other), x, bend)
    assert head.moves
    np.testing.assert_allclose(head.weights, [-0.9, 0.5], atol=0.04)
    assert head.chain.precision.mean() == pytest.approx(4, rel=0.15)
    assert head.chain.jump * STEPS == pytest.approx(1, abs=0.3)
    assert (head.chain.posterior().smoothed().argmax(axis=1) + 1 == SWITCH).mean() > 0.99


@pytest.mark.parametrize("gain", [1, TIME // 300 % 2, 0], ids=["steady", "on and off", "no link"])
def test_a_fixed_delay_does_not_move_whatever_its_strength(gain):
    x, noise = np.random.default_rng(1).standard_normal((2, STEPS))
    assert not head_of(design_of(gain * np.roll(x, 3) + noise, np.roll(x, 3)), x).moves


def test_persistence_is_standard_normal_without_a_link():
    sources, residuals = np.random.default_rng(2).standard_normal((2, 30, STEPS))
    residuals[4] += 0.6 * sources[7, TIME - 1 - TIME // 200]
    scores = persistence(sources, residuals, 8)
    assert scores[7, 4] == scores.max() > 5
    assert np.delete(scores, 4, axis=1).std() == pytest.approx(1, abs=0.1)


def test_held_out_errors_are_scikit_learns_and_give_the_closed_form_index():
    x, z, noise = np.random.default_rng(3).standard_normal((3, STEPS))
    columns, target = np.array([x, 0.6 * x + 0.8 * z]), 2 * x + 1.2 * z + noise + 5
    held_out = HeldOut(design_of(target, *columns))
    for masked, kept in ((None, columns), (0, columns[1:])):
        folds = PredefinedSplit(held_out.folds)
        expected = target - cross_val_predict(LinearRegression(), kept.T, target, cv=folds)
        np.testing.assert_allclose(held_out.errors(masked), expected, atol=1e-8)
    # The first column's weight is 1.1, and the second leaves 0.64 of its variance.
    index = granger_index(held_out.errors(0), held_out.errors())
    assert index == pytest.approx(np.log(1 + 1.1**2 * 0.64), abs=0.06)


def test_robust_errors_are_statsmodels():
    rng = np.random.default_rng(4)
    rows, weights = rng.standard_normal((3, 200)), rng.uniform(1, 3, 200)
    target = rows[0] + rows[1] * rng.standard_normal(200)
    peer = sm.WLS(target, rows.T, weights).fit(cov_type="HC0")
    coefficients, errors, *_ = robust_regression(target, rows[:2], rows[2:], weights)
    np.testing.assert_allclose([coefficients, errors], [peer.params[:2], peer.bse[:2]])


def test_slow_series_do_not_follow_each_other_by_chance():
    rng = np.random.default_rng(5)
    walks = rng.standard_normal((100, 6, STEPS)).cumsum(axis=2)
    assert sum(followed(rows[0], rows[1:]) is not None for rows in walks) <= 4
    levels = lfilter([1], [1, -0.97], rng.standard_normal((5, STEPS)))
    row, correlation = followed(np.round(-levels[3] / 3), levels)
    assert row == 3 and correlation < -0.9
