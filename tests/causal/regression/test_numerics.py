"""The numerical pieces, against direct computations."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control
from statsmodels.tsa.api import VAR
from statsmodels.tsa.stattools import grangercausalitytests

import calo_core as calo
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.regression.gram import lagged_gram
from calo_core.causal.regression.stepwise import Candidates, select
from calo_core.data.systems import as_dataset, simulate


@given(st.lists(st.integers(1, 30), max_size=5), st.integers(1, 8), st.integers(0, 99))
def test_the_gram_matrix_is_that_of_the_lagged_table(lengths, max_lag, seed):
    rng = np.random.default_rng(seed)
    series = gather(as_dataset([rng.normal(size=(3, n)).cumsum(axis=1) for n in [*lengths, 40]]))
    steps = np.flatnonzero(series.rows(max_lag))
    table = np.vstack([series.values[:, steps - lag] for lag in range(max_lag + 1)])
    table -= table.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(lagged_gram(series, max_lag), table @ table.T, atol=1e-9)


@given(st.integers(0, 999), st.integers(0, 12))
def test_a_selection_is_a_least_squares_fit_that_no_single_change_improves(seed, start):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(12, 200)) + rng.normal(size=200)
    target = rng.normal(size=200) + (rng.normal(size=12) * (rng.random(12) < 0.4)) @ terms
    table, owners = np.vstack([terms, target]), np.c_[np.arange(12), np.full(12, -1)]
    found = select(
        Candidates.plain(table @ table.T, 12), 12, np.full(12, 8.0), owners, 12, 200, start=start
    )

    def loss(chosen):
        rows = terms[list(chosen)]
        left = target - np.linalg.lstsq(rows.T, target)[0] @ rows
        return 197 * np.log(left @ left) + 8 * len(rows)

    rows = terms[found.chosen]
    np.testing.assert_allclose(found.coefficients, np.linalg.lstsq(rows.T, target)[0], atol=1e-8)
    np.testing.assert_allclose(found.inverse, np.linalg.inv(rows @ rows.T), atol=1e-10)
    assert all(loss({*found.chosen} ^ {term}) > loss(found.chosen) - 1e-6 for term in range(12))


@given(st.lists(st.floats(1e-200, 1), min_size=1, max_size=30))
def test_q_values_are_those_of_benjamini_and_hochberg(p_values):
    found = q_values(np.array([np.nan, *p_values]))
    assert np.isnan(found[0])
    np.testing.assert_allclose(found[1:], false_discovery_control(p_values))


def test_a_missing_cell_is_filled_from_the_past_of_its_own_stretch():
    values = np.random.default_rng(0).normal(size=(2, 2000)).cumsum(axis=1)
    values[0, [500, 1000]] = np.nan
    values[0, 501] += 20
    filled = gather(replace(as_dataset([values]), breaks=[np.array([1000])])).values[0]
    assert filled[500] == pytest.approx(filled[499], rel=0.02)
    assert filled[1000] == 0


@pytest.mark.parametrize("order", [1, 4])
def test_var_agrees_with_statsmodels(order):
    data = simulate("chain", 1)
    graph = calo.discover(data, method="var", max_lag=order)
    fit = VAR(data.cases[0].T).fit(order)
    for source, target in np.argwhere(~np.eye(len(data.channels), dtype=bool)).tolist():
        statistic = fit.test_causality(target, source).test_statistic
        expected = np.log2(1 + statistic * order / fit.df_resid) / 2
        assert graph.scores[source, target] == pytest.approx(expected, rel=1e-6)

    pair = data.select(channels=["a", "b"])
    p_value = grangercausalitytests(pair.cases[0].T, [order])[order][0]["ssr_ftest"][1]
    found = calo.discover(pair, method="var", max_lag=order).p_values[1, 0]
    assert found == pytest.approx(p_value, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_var_chooses_the_order_that_statsmodels_does(seed):
    data = simulate("feedback", seed)
    expected = VAR(data.cases[0].T).select_order(25).aic
    assert calo.discover(data, method="var").max_lag == expected


def test_var_with_more_unknowns_than_steps_ranks_but_does_not_test():
    values = np.random.default_rng(0).normal(size=(10, 100))
    graph = calo.discover(values, method="var", max_lag=15)
    assert graph.edges().empty and "no link could be tested" in graph.notes[0]
    assert np.isfinite(graph.scores[0, 1:]).all()


@pytest.mark.parametrize("cases", [1, 3])
def test_net_te_is_the_difference_of_the_two_directions(cases):
    values = np.random.default_rng(0).normal(size=(cases, 4, 200))
    raw = calo.transfer_entropy(values, pooled=True)
    graph = calo.discover(values, method="net-te")
    np.testing.assert_allclose(np.nan_to_num(graph.scores), np.maximum(raw - raw.T, 0), atol=1e-12)
    assert np.isnan(graph.q_values).all() and len(graph.edges()) == 6
