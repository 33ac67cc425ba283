"""Each target's linear model, chosen on one Gram matrix that all targets share."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.progress import Progress, silent
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    FORM,
    KERNELS,
    LAG,
    SOURCE,
    TARGET,
    WIDTHS,
    spans,
    terms_of,
)
from calo_core.causal.regression.detrending_bias import biasing_curves, detrend_gram
from calo_core.causal.regression.gram import lagged_gram
from calo_core.causal.regression.penalties import BARRED, Penalties
from calo_core.causal.regression.stepwise import Candidates, Selection, for_each, select

WORTH_BACKCASTING = 0.03
"""The share of the steps that the longest lag would cost."""


@dataclass(frozen=True, eq=False)
class LinearFits:
    grid: np.ndarray
    """The linear forms at every lag, as terms of signal 0. The single lags come first."""
    statistics: np.ndarray
    """(grid, source, target): each term's over the best model without its source."""
    raises: np.ndarray
    """Likewise: whether the term's coefficient is positive."""
    chosen: np.ndarray
    """The terms in the models, by target and then the most valuable first."""
    coefficients: np.ndarray
    substitutes: np.ndarray
    """The terms that would take over if a source were left out."""
    rss: np.ndarray
    """(D,)"""
    samples: float

    def equations(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By target, its terms and coefficients."""
        places = enumerate(spans(self.chosen, len(self.rss)))
        return {target: (self.chosen[at], self.coefficients[at]) for target, at in places}


class LinearSearch:
    """Every linear term of every signal, up to `penalties.depth`."""

    def __init__(self, series: Series, penalties: Penalties, progress: Progress = silent) -> None:
        depth, self.count = penalties.depth, len(series.signals)
        curves = biasing_curves(series)
        short = depth > WORTH_BACKCASTING * series.typical_length() and not curves
        backcast = max(depth - 2, 0) * short
        self.gram = lagged_gram(series, depth, progress, backcast)
        if curves:
            detrend_gram(self.gram, series, curves, depth)
        # A filled cell dilutes a correlation just as much as it adds to the count.
        rows = np.count_nonzero(series.rows(depth - backcast) & series.observed.any(axis=0))
        self.samples = max(rows * series.independent_share, 1)
        lasts = np.array([depth, *(penalties.max_lag + 1 - WIDTHS[1 : len(KERNELS)])])
        forms, lags = np.nonzero(np.arange(depth) < lasts[:, None])
        self.grid = terms_of(0, forms, 0, lags + 1)
        self.table = terms_of(0, forms[:, None], np.arange(self.count), lags[:, None] + 1)
        weights = KERNELS[self.table[:, FORM], : min(penalties.max_lag, KERNELS.shape[1])].T.copy()
        lags = self.table[:, LAG] + np.arange(len(weights))[:, None] * (weights != 0)
        taps = lags * self.count + self.table[:, SOURCE]
        variances = (weights * weights[:, None] * self.gram[taps, taps[:, None]]).sum(axis=(0, 1))
        self.candidates = Candidates(self.gram, taps, weights, variances)

    def fit(self, penalties: Penalties, progress: Progress = silent) -> LinearFits:
        count, size = self.count, 20 * len(self.table)
        of_others, of_own = penalties.of_others(self.grid)[:, None], penalties.of_own(self.grid)
        sources = np.column_stack([self.table[:, SOURCE], np.full(len(self.table), -1)])

        def choose(target: int) -> Selection:
            each, owners = np.where(penalties.allowed[:, target], of_others, BARRED), sources.copy()
            each[:, target], owners[target::count] = of_own, -1
            found = select(self.candidates, target, each.ravel(), owners, count, self.samples)
            signed = found.statistics[:, 0].astype(np.float32).reshape(-1, count)
            return found._replace(statistics=signed)

        found = for_each(choose, range(count), size, progress, "Choosing each channel's drivers")
        signed = np.stack([own.statistics for own in found], axis=2)
        orders = [np.argsort(-own.drop_one) for own in found]

        def gathered(picks: list[np.ndarray]) -> np.ndarray:
            terms = self.table[np.concatenate(picks)]
            terms[:, TARGET] = np.repeat(np.arange(count), [len(own) for own in picks])
            return terms

        return LinearFits(
            self.grid,
            np.abs(signed),
            signed > 0,
            gathered([own.chosen[order] for own, order in zip(found, orders, strict=True)]),
            np.concatenate([own.coefficients[o] for own, o in zip(found, orders, strict=True)]),
            gathered([own.substitutes.nonzero()[0] for own in found]),
            np.array([own.rss for own in found]),
            self.samples,
        )
