from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from calo_core.sat.lag_posterior import FREEDOM, LagChain, density

STEPS, LAGS = 7, 3


def chain_of(seed):
    rng = np.random.default_rng(seed)
    response, values = rng.standard_normal((2, STEPS))
    precision = rng.uniform(0.5, 3, STEPS) * (np.arange(STEPS) != 2)
    return LagChain(response, values, precision, np.array([0, 1, 2, 3, 4, 0, 1]), LAGS, 0.2, 0.1)


def courses(chain):
    """Every course of the delay, with its prior probability and each step's density."""
    steps = np.arange(STEPS)
    paths = np.array(list(product(range(LAGS), repeat=STEPS)))
    near = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]]) / 2
    moves = (1 - chain.drift - chain.jump) * np.eye(LAGS) + chain.drift * near + chain.jump / LAGS
    errors = chain.response - chain.values[steps - paths - 1] * (paths < chain.age)
    prior = moves[paths[:, :-1], paths[:, 1:]].prod(axis=1) / LAGS
    return paths, prior, density(errors, chain.precision)


def test_the_noise_is_students_t_with_the_given_variance():
    errors, t = np.linspace(-4, 4, 9), stats.t(FREEDOM, scale=np.sqrt((FREEDOM - 2) / FREEDOM / 3))
    assert t.var() == pytest.approx(1 / 3)
    np.testing.assert_allclose(density(errors, 3), t.pdf(errors) / t.pdf(0))


@pytest.mark.parametrize("seed", range(3))
def test_each_attention_is_the_sum_over_all_courses(seed):
    chain = chain_of(seed)
    posterior, (paths, prior, densities) = chain.posterior(), courses(chain)
    assert posterior.log_likelihood == pytest.approx(np.log(prior @ densities.prod(axis=1)))
    steps = np.arange(STEPS)
    for t in steps:
        for attention, seen in (
            (posterior.forward, steps < t),
            (posterior.leave_one_out(), steps != t),
            (posterior.smoothed(), steps >= 0),
        ):
            weights = np.bincount(paths[:, t], prior * densities[:, seen].prod(axis=1))
            np.testing.assert_allclose(attention[t], weights / weights.sum())


def test_the_moments_are_the_likelihoods_derivatives():
    chain, small = chain_of(5), 1e-6
    moments = chain.moments(chain.posterior())

    def slope(name, change):
        moved = replace(chain, **{name: getattr(chain, name) + small * change})
        return (moved.posterior().log_likelihood - chain.posterior().log_likelihood) / small

    for name, expected in (("response", moments.by_response), ("values", moments.by_values)):
        np.testing.assert_allclose([slope(name, e) for e in np.eye(STEPS)], expected, atol=1e-4)
    stays = (STEPS - 1 - moments.drifts - moments.jumps) / (1 - chain.drift - chain.jump)
    assert slope("drift", 1) == pytest.approx(moments.drifts / chain.drift - stays, abs=1e-4)
    assert slope("jump", 1) == pytest.approx(moments.jumps / chain.jump - stays, abs=1e-4)


def test_a_long_recording_does_not_underflow():
    noise = np.random.default_rng(0).standard_normal(5000)
    chain = LagChain(30 * noise, 0 * noise, np.ones(5000), np.arange(5000), 4, 0.01, 0.01)
    expected = np.log(density(chain.response, 1)).sum()
    assert chain.posterior().log_likelihood == pytest.approx(expected)
