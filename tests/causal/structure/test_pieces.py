"""The statistical pieces of the structure, against closed forms and direct computations."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from statsmodels.api import OLS, add_constant

from calo_core.causal.inference.bivariate import bivariate, correlation_of
from calo_core.causal.inference.skeleton import find_skeleton
from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.structure.orientation import dependence
from calo_core.causal.structure.switches import _likelihood_ratio
from calo_core.data.systems import Link, as_dataset, drive


def test_the_skeleton_has_the_partial_correlations_of_a_chain():
    values = np.random.default_rng(0).standard_normal((3, 40_000))
    values[1] += 0.5 * values[0]
    values[2] += 0.5 * values[1]
    skeleton = find_skeleton(values, ~np.eye(3, dtype=bool), 1)
    precision = np.linalg.inv(np.cov(values))
    expected = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    np.testing.assert_allclose(skeleton.partial, expected - np.eye(3), atol=0.015)
    assert np.argwhere(np.triu(skeleton.adjacent)).tolist() == [[0, 1], [1, 2]]


def test_dependence_is_at_most_chi_where_the_residual_is_independent_and_large_the_other_way():
    pairs = np.random.default_rng(0).exponential(size=(200, 2, 1000)) - 1
    forward, backward = np.array([(dependence(x, x + e), dependence(x + e, x)) for x, e in pairs]).T
    assert 2.5 < np.mean(forward**2) < 5.5 and backward.min() > 10


def test_a_triggers_statistic_is_the_g_test_of_its_table():
    expected = chi2_contingency([[9, 11], [21, 4959]], False, "log-likelihood").statistic
    assert _likelihood_ratio(9, 20, 30, 5000) == pytest.approx(expected)


def test_information_and_correlation_are_those_of_the_normal_distribution():
    assert correlation_of(np.array(-np.log(0.8))) == pytest.approx(0.6)


def test_bivariate_transfer_is_grangers_log_ratio_less_chance():
    values = drive(np.random.default_rng(0).standard_normal((2, 900)), 0.5, [Link(0, 1, 2, 0.4)])
    past = np.lib.stride_tricks.sliding_window_view(values[:, :-1], 4, axis=1)
    alone, both = (
        OLS(values[1, 4:], add_constant(x)).fit().ssr for x in (past[1], np.hstack(past))
    )
    found = bivariate(gather(as_dataset([values])), ~np.eye(2, dtype=bool))
    assert found.transfer[0, 1] + found.chance == pytest.approx(np.log(alone / both) / 2, rel=1e-4)
