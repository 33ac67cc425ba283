"""The test of every signal's past on every other, alone and given the present of some."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.progress import Progress, silent, within
from calo_core.causal.inference.pair_tests import PairTests, linear_tests, refitted_tests
from calo_core.causal.preprocessing.series import Series, bartlett_ratios
from calo_core.causal.regression.basis import LINE, terms_of
from calo_core.causal.regression.penalties import Penalties
from calo_core.causal.regression.refit import Fit, refit
from calo_core.causal.regression.robust_variance import (
    Robust,
    count_returns,
    robust_terms,
    unit_root_ratio,
)
from calo_core.causal.regression.sparse import SparseFits, sparse_regression
from calo_core.causal.regression.stepwise import for_each


@dataclass(frozen=True, eq=False)
class Lagged:
    sparse: SparseFits
    tests: PairTests
    residuals: np.ndarray
    """(D, N): the innovations, which no signal's past predicts. Zero where unknown."""
    returns: np.ndarray
    """(D,), as `count_returns` gives them."""

    @classmethod
    def fit(
        cls, series: Series, allowed: np.ndarray, max_lag: int, nonlinear: bool, progress: Progress
    ) -> "Lagged":
        fixed = Penalties.fixed(series, max_lag, allowed)
        sparse = sparse_regression(series, fixed, nonlinear, within(progress, 0, 0.9))
        returns = count_returns(series.values, series)
        robust = _robust(sparse.series, sparse.fits, returns, within(progress, 0.9, 1))
        linear = linear_tests(sparse, unit_root_ratio(returns[:, None] + returns))
        residuals = np.array([own.residuals for own in robust.values()])
        tests = refitted_tests(linear, sparse, sparse.fits, robust)
        # A memory beyond the lags that were tried is still in the residuals.
        np.maximum(tests.ratio, bartlett_ratios(residuals, residuals), out=tests.ratio)
        return cls(sparse, tests, residuals, returns)

    def with_present(self, present: np.ndarray) -> dict[int, Fit]:
        """New fits for the targets of a (D, D) mask, which take in their sources' present."""
        sparse, (sources, targets) = self.sparse, np.nonzero(present)
        if not len(sources):
            return {}
        nearest = np.arange(1, min(sparse.fixed.max_lag, 2) + 1)
        offered = terms_of(targets[:, None], LINE, sources[:, None], nearest)
        forced = terms_of(targets, LINE, sources, 0)
        old = [sparse.fits[target] for target in np.unique(targets)]
        start = np.vstack([*(fit.terms[np.sort(fit.selection.chosen)] for fit in old), forced])
        offered = np.vstack([offered, *(fit.terms for fit in old)])
        return refit(sparse.series, start, offered, sparse.priors.common)

    def given(self, present: np.ndarray) -> PairTests:
        """The tests with the present of some sources taken in."""
        fits = self.with_present(present)
        robust = _robust(self.sparse.series, fits, self.returns)
        return refitted_tests(self.tests, self.sparse, fits, robust)


def _robust(
    series: Series, fits: dict[int, Fit], returns: np.ndarray, progress: Progress = silent
) -> dict[int, Robust]:
    found = for_each(
        lambda target: robust_terms(series, target, fits[target], returns[target]),
        list(fits),
        20 * len(series.age),
        progress,
        "Allowing for uneven noise",
    )
    return dict(zip(fits, found, strict=True))
