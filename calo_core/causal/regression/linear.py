"""Each target's linear model, chosen on one Gram matrix that all targets share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calo_core.base.progress import Progress
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import FORM, KERNELS, LAG, SOURCE, TARGET, WIDTHS, terms_of
from calo_core.causal.regression.penalties import Prices
from calo_core.causal.regression.stepwise import Menu, Selection, for_each, select

_TIED = 0.03
"""The squared correlation of two channels' errors from which they count as moving together."""
_LEAST_DIRECT = 1 / 16
_FAINT = 100


@dataclass(frozen=True, eq=False)
class Draft:
    grid: np.ndarray
    """The linear forms at every lag, as terms of channel 0. The single lags come first."""
    gains: np.ndarray
    """(grid, source, target): what each term adds to the best model without its source."""
    raises: np.ndarray
    """Likewise: whether the term's effect is positive."""
    totals: np.ndarray
    """(source, target): what the source adds, by all its chosen terms or by its best one."""
    chosen: np.ndarray
    """The terms in the models, by target and then the most valuable first."""
    coefficients: np.ndarray
    stand_ins: np.ndarray
    """The terms that would take over if a source were left out."""
    left: np.ndarray
    """(D,): each model's sum of squared errors."""
    samples: np.ndarray
    together: np.ndarray
    """(D, D): the correlations of the models' errors."""


class Drafter:
    """Every linear term of every channel. `gram` is the `lagged_gram` to `prices.depth`."""

    def __init__(self, series: Series, gram: np.ndarray, prices: Prices) -> None:
        self.gram, self.count = gram, len(series.channels)
        lasts = np.array([prices.depth, *(prices.max_lag + 1 - WIDTHS[1 : len(KERNELS)])])
        forms, lags = np.nonzero(np.arange(prices.depth) < lasts[:, None])
        self.grid = terms_of(0, forms, 0, lags + 1)
        # The channels at lag 0 come last, and are on offer only in `directness`.
        forms, lags = np.append(forms, 0), np.append(lags + 1, 0)
        self.table = terms_of(0, forms[:, None], np.arange(self.count), lags[:, None])
        weights = np.ascontiguousarray(KERNELS[self.table[:, FORM], : min(prices.max_lag, 3)].T)
        lags = self.table[:, LAG] + np.arange(len(weights))[:, None] * (weights != 0)
        self.menu = Menu.of(gram, lags * self.count + self.table[:, SOURCE], weights)
        self.samples = series.samples(prices.depth) * series.freedom

    def draft(self, prices: Prices, progress: Progress) -> Draft:
        count = self.count
        found = self._choose(range(count), prices, np.inf, progress)
        gains = np.stack([own.gains for own in found], axis=2)
        orders = [np.argsort(-own.worth) for own in found]

        def gathered(picks: list[np.ndarray]) -> np.ndarray:
            terms = self.table[np.concatenate(picks)]
            terms[:, TARGET] = np.repeat(np.arange(count), [len(own) for own in picks])
            return terms

        sizes = np.abs(gains)
        chosen = gathered([own.chosen[order] for own, order in zip(found, orders, strict=True)])
        slopes = np.concatenate([own.coefficients[o] for own, o in zip(found, orders, strict=True)])
        return Draft(
            self.grid,
            sizes,
            gains > 0,
            np.maximum(sizes.max(axis=0), np.column_stack([own.joint for own in found])),
            chosen,
            slopes,
            gathered([own.stand_ins.nonzero()[0] for own in found]),
            np.array([own.left for own in found]),
            np.maximum(self.samples, 1),
            self._together(chosen, slopes),
        )

    def directness(self, draft: Draft, prices: Prices, progress: Progress) -> np.ndarray:
        """(D, D) factors on the pairs' strengths, from knowing the other channels' present.

        What reaches a neighbour, and from there the target within one step, looks like a direct
        link until the neighbour's present is known: it gets the geometric mean of its two gains.
        A faint link under noise that the channels share shows better then, and gains by it.
        """
        count, shares = self.count, np.ones((self.count, self.count))
        tied = draft.together**2 > np.maximum(_TIED, 25 / draft.samples)
        targets = np.flatnonzero(tied.sum(axis=0) > 1).tolist()
        found = self._choose(targets, prices, 2 * np.log(count) + 8, progress)
        for index, own in zip(targets, found, strict=True):
            totals = np.maximum(np.abs(own.gains).max(axis=0), own.joint)
            shares[:, index] = (totals + 10) / (draft.totals[:, index] + 10)
        # Close neighbours explain each other's links away. The one that keeps most is the direct.
        clearer = np.clip(shares, 1, np.maximum(_FAINT / (draft.totals + 10), 1))
        shares = shares.clip(max=1)
        kept = np.where(draft.totals > 20, shares, 0)
        for index in targets:
            others = kept[:, tied[index]].max(axis=1)
            shares[:, index] /= np.maximum(others, shares[:, index])
        return np.sqrt(shares.clip(_LEAST_DIRECT)) * clearer

    def _together(self, chosen: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        filters = np.eye(len(self.gram), self.count)
        target, form, source, lag = chosen.T[:4]
        for extra, weights in enumerate(KERNELS[form].T):
            columns = (lag + extra * (weights != 0)) * self.count + source
            np.subtract.at(filters, (columns, target), weights * coefficients)
        shared = filters.T @ self.gram @ filters
        spread = np.sqrt(np.maximum(shared.diagonal(), 1e-9 * self.samples.max() + 1e-300))
        return shared / np.outer(spread, spread)

    def _choose(
        self, targets: Sequence[int], prices: Prices, same_step_cost: float, progress: Progress
    ) -> list[Selection]:
        """The selections' gains are (grid, source), in single precision."""
        count = self.count
        shared_costs = np.repeat(np.append(prices.costs(self.grid), same_step_cost), count)
        own_costs = np.append(prices.own_costs(self.grid), np.inf)
        shared_owners = np.column_stack([self.table[:, SOURCE], np.full(len(self.table), -1)])
        shared_owners[-count:] = -1

        def choose(target: int) -> Selection:
            costs, owners = shared_costs.copy(), shared_owners.copy()
            costs[target::count], owners[target::count] = own_costs, -1
            found = select(self.menu, target, costs, owners, count, self.samples[target])
            return found._replace(
                gains=found.gains[:-count, 0].astype(np.float32).reshape(-1, count)
            )

        step = "Choosing each channel's drivers"
        return for_each(choose, targets, 20 * len(self.table), progress, step)
