"""A quick look at what the targets' errors still hold: curved links and products.

Gains here are rough, and only decide which terms are offered a proper fit.
"""

import numpy as np

from calo_core.base.progress import Progress
from calo_core.causal.preprocessing.series import Series, rarity
from calo_core.causal.regression.basis import (
    BUMP,
    CURVES,
    FOLD,
    LAG,
    LINE,
    PARTNER,
    PRODUCT,
    SOURCE,
    STEP,
    TARGET,
    WAVE,
    columns,
    terms_of,
)
from calo_core.causal.regression.gram import lagged_products
from calo_core.causal.regression.penalties import Prices
from calo_core.causal.regression.refit import Model, errors

_CURVES_OFFERED, _PRODUCTS_OFFERED = 3, 2
_ERRORS_AT_ONCE = 2**21
_FEW_CELLS = 30_000
"""Data this small afford finer curves, and products of factors at different lags."""
_FEWEST_MEETINGS = 8
_MOST_APART = 6
_MOST_PAIR_CELLS = 2_000_000
_PAIR_BUDGET = 3e8


class Screen:
    """Every channel as a line and a few curves; and, for few channels, each pair's product."""

    def __init__(self, series: Series, prices: Prices, factors: np.ndarray) -> None:
        """`factors` is (D, few, 2): per target, the channels and lags likeliest in a product."""
        self.series, self.factors, self.max_lag = series, factors, prices.max_lag
        self.crowd = float(2 * np.log(len(series.channels)))
        # What the best of all channels' useless terms gains at each lag, give or take.
        self.chance = (self.crowd - 2 * prices.log_lag[1 : self.max_lag + 1, None]).astype("f")
        self.probes = _probes(series)
        self.rarity = rarity(self.probes[0])
        self.pairs, self.products = _products(self.probes[0], self.max_lag)
        squares = np.vecdot(self.products, self.products) / len(series.age)
        self.variances = np.maximum(squares - (self.products @ _averaging(series)) ** 2, 1e-3)

    def offers(self, models: dict[int, Model], progress: Progress) -> np.ndarray:
        """The terms worth a proper fit, for the targets of `models`, which are in order."""
        found, every = [np.empty((0, 6), np.int64)], list(models)
        at_once = max(1, _ERRORS_AT_ONCE // len(self.series.age))
        for start in range(0, len(every), at_once):
            progress(start / len(every), "Looking for nonlinear links")
            batch = every[start : start + at_once]
            left = _tamed(np.array([errors(self.series, t, models[t]) for t in batch], np.float32))
            targets, chosen = np.array(batch), np.vstack([models[t].terms for t in batch])
            found += [self._curves(targets, left, chosen), self._with_factors(targets, left)]
            if len(self.pairs):
                found.append(self._pairs(targets, left))
        offers = np.vstack(found)
        # A product of rare events is nonzero at a step or two, and would only memorise those.
        rarities = self.rarity[offers[:, SOURCE]] * self.rarity[offers[:, PARTNER]]
        return offers[
            (offers[:, PARTNER] < 0) | (rarities * _FEWEST_MEETINGS < len(self.series.age))
        ]

    def _curves(self, targets: np.ndarray, left: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        gains = _sums(left, self.probes.reshape(-1, left.shape[1]), self.max_lag) ** 2
        gains = gains.reshape(len(targets), self.max_lag, len(self.probes), -1)
        bent = gains[:, :, 1:].sum(axis=2) - 2 * (len(self.probes) - 2)
        gains = np.maximum(gains[:, :, 0] - 2, bent)
        margins = gains - (self.chance + 5)
        # A term that is in the model has been paid for, so a smaller bend in it will do.
        chosen = chosen[chosen[:, LAG] <= self.max_lag]
        paid = np.searchsorted(targets, chosen[:, TARGET]), chosen[:, LAG] - 1, chosen[:, SOURCE]
        margins[paid] = np.maximum(margins[paid], gains[paid] - 8)
        rows, sources, lags = _leading(margins, _CURVES_OFFERED)
        forms = np.array([LINE, *CURVES])
        return terms_of(targets[rows, None], forms, sources[:, None], lags[:, None])

    def _with_factors(self, targets: np.ndarray, left: np.ndarray) -> np.ndarray:
        """Products of a likely factor with any channel at any lag."""
        lines, factors = self.probes[0], self.factors[targets]
        weighted = np.zeros((*factors.shape[:2], lines.shape[1]), np.float32)
        for rows, error, own in zip(weighted, left, factors.tolist(), strict=True):
            for row, (partner, lag) in zip(rows, own, strict=True):
                np.multiply(error[lag:], lines[partner, :-lag], out=row[lag:])
        weighted = weighted.reshape(-1, lines.shape[1])
        sizes = np.vecdot(weighted, weighted) + np.float32(1e-20)
        gains = _sums(weighted, lines, self.max_lag) ** 2 / sizes[:, None, None]
        rows, sources, lags = _leading(gains - (self.chance + 8), _PRODUCTS_OFFERED)
        first, second = np.array([sources, lags]), factors.reshape(-1, 2)[rows].T
        return _product_terms(targets[rows // factors.shape[1]], first, second)

    def _pairs(self, targets: np.ndarray, left: np.ndarray) -> np.ndarray:
        """Products of two channels that show nothing by themselves."""
        reach = int(np.clip(_PAIR_BUDGET / (self.products.size * len(left)), 1, self.max_lag))
        gains = _sums(left, self.products, reach) ** 2 / self.variances
        margins = gains - (self.chance[:reach] + self.crowd + 6)
        rows, pairs, lags = _leading(margins, 2 * _PRODUCTS_OFFERED)
        factors = self.pairs[pairs].T[SOURCE:] + np.outer([0, 1, 0, 1], lags)
        inside = factors[1::2].max(axis=0) <= self.max_lag
        return _product_terms(targets[rows[inside]], factors[:2, inside], factors[2:, inside])


def _averaging(series: Series) -> np.ndarray:
    return np.full(len(series.age), 1 / len(series.age), np.float32)


def _probes(series: Series) -> np.ndarray:
    """(forms, D, N): each form of each channel, standardised and free of the forms before it."""
    count, steps = series.values.shape
    forms = (LINE, FOLD, STEP, BUMP, WAVE)[: 5 if count * steps <= _FEW_CELLS else 3]
    probes = np.empty((len(forms), count, steps), np.float32)
    seen = np.maximum(series.samples(), 1) / np.float32(steps)
    for index, (probe, form) in enumerate(zip(probes, forms, strict=True)):
        probe[:] = columns(series.values, terms_of(0, form, np.arange(count), 0), np.ones(steps), 0)
        if series.any_holes:
            probe *= series.observed
        means = (probe @ _averaging(series) / seen).astype(np.float32)[:, None]
        probe -= means * series.observed if series.any_holes else means
        for earlier in probes[:index]:
            probe -= (np.vecdot(probe, earlier) / steps)[:, None] * earlier
        spread = np.sqrt(np.vecdot(probe, probe) / steps)
        probe *= ((spread > 1e-3) / np.maximum(spread, 1e-3))[:, None]
    return probes


def _products(lines: np.ndarray, max_lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pair as terms whose later factor is at lag 0, and their values; if affordable."""
    count, steps = lines.shape
    cells = count * (count - 1) // 2 * steps
    first, second = np.triu_indices(count if cells <= _MOST_PAIR_CELLS else 0, 1)
    apart = min(_FEW_CELLS // cells, _MOST_APART, max_lag - 1)
    delays = [(max(gap, 0), max(-gap, 0)) for gap in range(-apart, apart + 1)]
    values = np.zeros((len(delays), len(first), steps), np.float32)
    for products, (a, b) in zip(values, delays, strict=True):
        late = max(a, b)
        for row, one, other in zip(products, first.tolist(), second.tolist(), strict=True):
            ours, theirs = lines[one, late - a : steps - a], lines[other, late - b : steps - b]
            np.multiply(ours, theirs, out=row[late:])
    terms = np.vstack([terms_of(0, PRODUCT, first, a, second, b) for a, b in delays])
    return terms, values.reshape(-1, steps)


def _tamed(left: np.ndarray) -> np.ndarray:
    """Errors of unit length, clipped: spikes that happen to line up would fill the offers."""
    limit = 3 * np.sqrt(np.vecdot(left, left) / left.shape[1])[:, None]
    np.minimum(np.maximum(left, -limit, out=left), limit, out=left)
    left -= left.mean(axis=1, keepdims=True)
    left /= np.sqrt(np.vecdot(left, left))[:, None] + np.float32(1e-20)
    return left


def _sums(left: np.ndarray, probes: np.ndarray, max_lag: int) -> np.ndarray:
    """(errors, lags, probes)"""
    return lagged_products(left, probes, range(1, max_lag + 1)).transpose(2, 0, 1)


def _product_terms(targets: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The products of two (channel, lag) factors, and each factor alone."""
    if not len(targets):
        return np.empty((0, 6), np.int64)
    swap = (first[0] > second[0]) | ((first[0] == second[0]) & (first[1] > second[1]))
    first, second = np.where(swap, second, first), np.where(swap, first, second)
    products = terms_of(targets, PRODUCT, *first, *second)[(first != second).any(axis=0)]
    return np.vstack([products, terms_of(targets, LINE, *first), terms_of(targets, LINE, *second)])


def _leading(margins: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per row of (rows, lags, probes), the best probes above zero: rows, probes and lags."""
    best = margins.max(axis=1)
    rows, probes = np.nonzero(best > 0)
    order = np.lexsort((-best[rows, probes], rows))
    early = order[np.arange(len(rows)) - np.searchsorted(rows, rows) < most]
    rows, probes = rows[early], probes[early]
    return rows, probes, margins[rows, :, probes].argmax(axis=1) + 1
