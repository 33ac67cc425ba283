import infomeasure
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

import calo_core as calo
from calo_core.entropy.conditional import conditional_information
from calo_core.entropy.ksg import break_ties, ksg_information
from calo_core.entropy.samples import Samples, standardised


def driven(n, gain=0.8, lag=1, seed=0):
    """Channel 1 follows channel 0; channel 2 is apart."""
    X = np.random.default_rng(seed).normal(size=(3, n))
    X[1, lag:] += gain * X[0, :-lag]
    return X


@pytest.mark.parametrize(
    ("n", "history", "source_history", "neighbors"),
    [(1000, 1, 1, 4), (33, 1, 1, 4), (400, 3, 2, 2), (300, 1, 2, 40)],
)
def test_ksg_matches_infomeasure(n, history, source_history, neighbors):
    X = driven(n) * [[1], [100], [0.01]]
    Z = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    found = calo.transfer_entropy(
        X, estimator="ksg", history=history, source_history=source_history, neighbors=neighbors
    )
    for source, target in [(0, 1), (1, 0), (2, 1)]:
        expected = infomeasure.transfer_entropy(
            Z[source],
            Z[target],
            approach="ksg",
            k=neighbors,
            dest_hist_len=history,
            src_hist_len=source_history,
            noise_level=0,
            base=2,
        )
        assert found[source, target] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("estimator", "n"), [("gaussian", 200_000), ("ksg", 10_000)])
def test_closed_form_at_the_right_lag_only(estimator, n):
    X = driven(n, gain=0.8, lag=3)
    expected = np.zeros((3, 3))
    tolerance = 3 / np.sqrt(n)
    found = calo.transfer_entropy(X, estimator=estimator, lag=2)
    np.testing.assert_allclose(found, expected, atol=tolerance)
    expected[0, 1] = 0.5 * np.log2(1 + 0.8**2)
    found = calo.transfer_entropy(X, estimator=estimator, lag=3)
    np.testing.assert_allclose(found, expected, atol=tolerance)


@given(
    seed=st.integers(0, 10_000),
    history=st.integers(1, 3),
    source_history=st.integers(1, 3),
    lag=st.integers(1, 4),
    missing=st.sampled_from([0, 0.05]),
)
def test_gaussian_is_the_ratio_of_two_regressions(seed, history, source_history, lag, missing):
    X = driven(200, seed=seed).cumsum(axis=1) + 1000
    X[np.random.default_rng(seed).random(X.shape) < missing] = np.nan
    t = np.arange(max(history, lag + source_history - 1), 200)
    own = [X[1, t - back] for back in range(1, history + 1)]
    other = [X[0, t - lag - back] for back in range(source_history)]
    table = np.column_stack([X[1, t], np.ones(len(t)), *own, *other])
    table = table[~np.isnan(table).any(axis=1)]
    without, full = (
        np.linalg.lstsq(table[:, 1:stop], table[:, 0])[1][0] for stop in (2 + history, None)
    )
    found = calo.transfer_entropy(
        X, estimator="gaussian", history=history, source_history=source_history, lag=lag
    )
    assert found[0, 1] == pytest.approx(0.5 * np.log2(without / full), abs=1e-8)


def test_ksg_on_rounded_noise_is_near_zero_and_repeatable():
    X = np.random.default_rng(0).integers(5, size=(4, 2000)).astype(float)
    found = calo.transfer_entropy(X, estimator="ksg")
    assert np.abs(found).max() < 0.06
    assert (found < 0).any(), "negative estimates are kept"
    np.testing.assert_array_equal(found, calo.transfer_entropy(X, estimator="ksg"))


def test_ksg_leaves_out_the_samples_with_a_missing_cell():
    X = driven(600)
    holed = np.hstack([X, np.full((3, 5), np.nan)])
    np.testing.assert_allclose(
        calo.transfer_entropy(holed, estimator="ksg"),
        calo.transfer_entropy(X, estimator="ksg"),
        atol=1e-9,
    )


@pytest.mark.parametrize("estimator", ["binned", "ksg"])
def test_conditioning_on_a_common_cause_removes_most_of_the_dependence(estimator):
    cause, a, b = np.random.default_rng(0).normal(size=(3, 4000))
    arguments = (cause + a)[None], cause + b
    alone = conditional_information(*arguments, np.empty((0, 4000)), estimator=estimator)
    given_cause = conditional_information(*arguments, cause[None], estimator=estimator)
    assert alone[0] > 0.12
    assert abs(given_cause[0]) < 0.03


@given(st.integers(6, 400), st.integers(1, 3), st.integers(1, 2), st.integers(1, 5), st.booleans())
def test_ksg_counts_as_a_comparison_of_all_pairs_does(n, history, source_history, k, tied):
    values = np.exp(np.random.default_rng(n).normal(size=(1, history + 1 + source_history, n)))
    rows = break_ties(standardised(values.round() if tied else values), 0)[0]
    past, future, source = np.split(rows, [history, history + 1])
    gaps = [np.abs(part[:, :, None] - part[:, None]).max(axis=0) for part in (past, future, source)]
    radius = np.sort(np.max(gaps, axis=0))[:, [k]]
    p, f, s = (gap < radius for gap in gaps)
    counts = digamma(p.sum(1)) - digamma((p & f).sum(1)) - digamma((p & s).sum(1))
    found = ksg_information(Samples(source[None, None], future[None], past[None, None]), k)
    assert found.item() == pytest.approx((digamma(k) + counts.mean()) / np.log(2), abs=1e-12)
