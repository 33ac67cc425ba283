"""The test of every signal's past on every other, alone and given the present of some."""

from dataclasses import dataclass, replace

import numpy as np

from calo_core.base.progress import Progress, silent, within
from calo_core.causal.inference.pair_tests import PairTests, linear_tests, refitted_tests
from calo_core.causal.inference.robust_variance import (
    count_returns,
    sandwich_ratios,
    unit_root_ratio,
)  # fmt: skip
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import LINE, terms_of
from calo_core.causal.regression.penalties import Penalties
from calo_core.causal.regression.refit import Fit
from calo_core.causal.regression.sparse import SparseFits, extended, sparse_regression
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
        ratios, residuals = _robust(sparse.series, sparse.fits, returns, within(progress, 0.9, 1))
        linear = linear_tests(sparse, unit_root_ratio(returns[:, None] + returns))
        return cls(sparse, refitted_tests(linear, sparse, sparse.fits, ratios), residuals, returns)

    def given(self, present: np.ndarray, required: np.ndarray) -> tuple[PairTests, dict[int, Fit]]:
        """The tests and fits with the present of some sources, and the required links, taken in.

        Both masks are (D, D). A pair keeps the weaker of its two tests: conditioning on a wrong
        parent can then hide a link, but cannot make one up.
        """
        sparse, lags = self.sparse, self.tests.lag * required
        if not (present.any() or required.any()):
            return self.tests, sparse.fits
        sources, targets = np.nonzero(present)
        forced = np.vstack(
            [
                terms_of(targets, LINE, sources, 0),
                terms_of(required.nonzero()[1], LINE, required.nonzero()[0], lags[required]),
            ]
        )
        nearest = np.arange(1, min(sparse.fixed.max_lag, 2) + 1)
        offered = terms_of(targets[:, None], LINE, sources[:, None], nearest)
        penalties = replace(sparse.priors.common, required_lags=lags)
        fits = extended(sparse.series, sparse.fits, forced, offered, penalties)
        ratios, _ = _robust(sparse.series, fits, self.returns)
        tests = refitted_tests(self.tests, sparse, fits, ratios)
        return self.tests.where(tests.log_p() > self.tests.log_p(), tests), sparse.fits | fits


def _robust(
    series: Series, fits: dict[int, Fit], returns: np.ndarray, progress: Progress = silent
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    found = for_each(
        lambda target: sandwich_ratios(series, target, fits[target], returns[target]),
        list(fits),
        20 * len(series.age),
        progress,
        "Allowing for uneven noise",
    )
    ratios, residuals = zip(*found, strict=True)
    return dict(zip(fits, ratios, strict=True)), np.array(residuals)
