"""Robust variances, priors and pair tests, against peers and closed forms."""

import numpy as np
import pytest
from scipy.special import logsumexp
from statsmodels.api import OLS, add_constant

from calo_core.base.progress import silent
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.regression import robust_variance
from calo_core.causal.regression.least_squares import design
from calo_core.causal.regression.penalties import lag_weights
from calo_core.causal.regression.priors import OCCAM, _posterior, link_odds
from calo_core.data.systems import Link, as_dataset, drive


def fitted(values, max_lag=5):
    series = gather(as_dataset([values]))
    return Lagged.fit(series, ~series.siblings, max_lag, False, silent)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_the_variance_ratio_is_that_of_hc3(monkeypatch):
    for name, value in (("HEAVY", 1), ("NARROW", 0), ("SLACK", 0), ("UNIT_ROOT", 0)):
        monkeypatch.setattr(robust_variance, name, value)
    monkeypatch.setattr(robust_variance, "MOST_LASTING", 1)
    values = noise(2, 3000)
    values[1, 1:] = values[0, :-1] * (0.5 + values[1, 1:])
    sparse = fitted(values).sparse
    steps, table = design(sparse.series, 1, sparse.fits[1].chosen)
    used = sparse.fits[1].rows[steps]
    steps, table = steps[used], table[:, used]
    peer = OLS(table[-1], add_constant(table[:-1].T)).fit()
    ratios, _, residuals = robust_variance.robust_terms(sparse.series, 1, sparse.fits[1], 1e9)
    np.testing.assert_allclose(ratios, np.maximum(peer.HC3_se / peer.bse, 1)[1:] ** 2, rtol=0.01)
    np.testing.assert_allclose(residuals[steps], peer.resid, atol=1e-9)
    assert ratios.max() > 2


def test_a_first_order_process_returns_n_times_one_less_rho():
    series = gather(as_dataset([drive(noise(2, 6000), np.array([0.999, 0.995]))]))
    returns = robust_variance.count_returns(series.values, series)
    np.testing.assert_allclose(returns, 6000 * (1 - series.autocorrelation), rtol=0.35)


def test_a_pairs_statistic_is_the_likelihood_ratio_of_its_term():
    lagged = fitted(drive(noise(3, 2000), 0.0, [Link(0, 1, 3, 0.3)]))
    terms = lagged.sparse.fits[1].chosen
    _, table = design(lagged.sparse.series, 1, terms)
    whole, without = (
        OLS(table[-1], rows.T).fit() for rows in (table[:-1], table[:-1][terms[:, 2] != 0])
    )
    assert lagged.tests.statistic[0, 1] == pytest.approx(
        whole.compare_lr_test(without)[0], rel=0.01
    )
    assert lagged.tests.lag[0, 1] == 3 and lagged.tests.sign[0, 1] == 1


def test_the_bayes_factor_is_the_prior_mean_over_the_terms():
    lagged = fitted(noise(3, 400))
    linear, priors = lagged.sparse.linear, lagged.sparse.priors
    expected = logsumexp(linear.statistics / 2 + priors.of_grid(linear.grid), axis=0) - OCCAM
    others = ~np.eye(3, dtype=bool)
    np.testing.assert_allclose(lagged.tests.log_factor[others], expected[others], atol=1e-4)


def test_a_pairs_prior_is_the_posterior_without_its_own_vote():
    rng = np.random.default_rng(0)
    habits, factors = rng.dirichlet(np.ones(4), 3), rng.exponential(3, (4, 6))
    common, own = _posterior(
        habits, np.log([0.2, 0.3, 0.5]), factors, np.ones(6), 0.3, np.ones(6, bool)
    )
    likelihoods = 0.3 * habits @ factors + 0.7
    for mean, votes in ((common, likelihoods), (own[:, 0], likelihoods[:, 1:])):
        belief = [0.2, 0.3, 0.5] * votes.prod(axis=1)
        np.testing.assert_allclose(mean, belief @ habits / belief.sum(), rtol=1e-5)


def test_links_that_share_a_lag_teach_the_prior_that_lag():
    links = [Link(source, source + 1, 7, 0.5) for source in range(7)]
    priors = fitted(drive(noise(8, 600), 0.0, links), 12).sparse.priors
    assert np.exp(priors.common.log_lag[7]) > 0.8 > 0.1 > lag_weights(12)[6]


def test_a_source_with_many_links_gets_better_odds():
    factors = np.full((12, 12), -2.0)
    factors[0, 1:9] = 10
    odds = link_odds(factors)
    assert odds[0, 10] > odds[1, 10] + 1
