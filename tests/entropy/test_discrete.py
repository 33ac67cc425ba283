from collections import Counter
from math import log2

import numpy as np
import pyinform
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calo_core as calo
from calo_core.entropy import discrete
from calo_core.entropy.symbols import to_bins


def by_definition(stretches, source, target, history, source_history, lag):
    """Equation 1, a sample at a time."""
    span = max(history, lag + source_history - 1)
    states = [
        (
            (x[target, t],),
            tuple(x[target, t - history : t]),
            tuple(x[source, t - lag - source_history + 1 : t - lag + 1]),
        )
        for x in stretches
        for t in range(span, x.shape[1])
    ]
    states = [state for state in states if not np.isnan(sum(state, ())).any()]
    if not states:
        return np.nan
    fps = Counter(states)
    fp, ps = Counter(s[:2] for s in states), Counter(s[1:] for s in states)
    p = Counter(s[1] for s in states)
    terms = (n * log2(n * p[s[1]] / (fp[s[:2]] * ps[s[1:]])) for s, n in fps.items())
    return sum(terms) / len(states)


@pytest.mark.parametrize(
    ("n_channels", "n_steps", "n_symbols", "history"),
    [(19, 144, 4, 1), (3, 20_000, 2, 1), (4, 3000, 3, 2), (35, 500, 4, 5), (3, 400, 40, 1)],
)
def test_matches_pyinform(n_channels, n_steps, n_symbols, history):
    X = np.random.default_rng(0).integers(n_symbols, size=(n_channels, n_steps))
    X[1, 1::2] = X[0, :-1:2]
    expected = [
        [0 if i == j else pyinform.transfer_entropy(a, b, history) for j, b in enumerate(X)]
        for i, a in enumerate(X)
    ]
    found = calo.transfer_entropy(X, estimator="discrete", history=history)
    np.testing.assert_allclose(found, expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("way", discrete.WAYS)
@given(
    seed=st.integers(0, 10_000),
    lengths=st.lists(st.integers(1, 140) | st.just(2100), max_size=3),
    n_symbols=st.integers(1, 4),
    history=st.integers(1, 3),
    source_history=st.integers(1, 2),
    lag=st.integers(1, 5),
    missing=st.sampled_from([0, 0.1, 0.7]),
)
def test_every_way_of_counting_follows_the_definition(
    way, seed, lengths, n_symbols, history, source_history, lag, missing
):
    rng = np.random.default_rng(seed)
    stretches = [rng.integers(n_symbols, size=(3, n)).astype(float) for n in [30, *lengths]]
    for x in stretches:
        x[rng.random(x.shape) < missing] = np.nan
    options = {"history": history, "source_history": source_history, "lag": lag}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(discrete, "WAYS", [way])
        found = calo.transfer_entropy(stretches, estimator="discrete", pooled=True, **options)
    expected = [
        [0 if i == j else by_definition(stretches, i, j, **options) for j in range(3)]
        for i in range(3)
    ]
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(("n_symbols", "history"), [(2, 70), (200, 9), (5000, 1)])
def test_more_states_than_memory_could_hold(n_symbols, history):
    rng = np.random.default_rng(1)
    X = np.tile(rng.integers(n_symbols, size=(2, 1500)), 3).astype(float)
    X[:, rng.integers(4500, size=30)] = rng.integers(n_symbols, size=(2, 30))
    X[1, 77] = np.nan
    found = calo.transfer_entropy(X, estimator="discrete", history=history, source_history=history)
    assert found[0, 1] == pytest.approx(by_definition([X], 0, 1, history, history, 1), abs=1e-10)


def test_symbols_can_be_anything():
    codes = np.random.default_rng(2).integers(3, size=(3, 200))
    expected = calo.transfer_entropy(codes, estimator="discrete")
    for alphabet in (["a", "B", "b"], [-1, 0, 1], [0.5, 0.25, 1e9], [0, 256, 512], [125, 126, 127]):
        found = calo.transfer_entropy(np.array(alphabet)[codes], estimator="discrete")
        np.testing.assert_allclose(found, expected, atol=1e-12)


@given(seed=st.integers(0, 10_000), n=st.integers(2, 300), bins=st.integers(2, 200))
def test_equal_frequency_bins_follow_the_ranks(seed, n, bins):
    x = np.random.default_rng(seed).normal(size=(1, n))
    np.testing.assert_array_equal(to_bins(x, bins), x.argsort().argsort() * bins // n)


def test_equal_width_bins_span_the_range():
    x = np.array([[0, 0.9, 1, 2.5, np.nan, 4]])
    assert to_bins(x, 4, "width").tolist() == [[0, 0, 1, 2, -1, 3]]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_mostly_constant_channel_keeps_its_events(sign):
    rain = sign * np.r_[np.zeros(95), np.arange(1, 6)][None]
    codes = to_bins(rain, 4)[0]
    assert len(set(codes[:95])) == 1
    assert codes[0] not in codes[95:]
