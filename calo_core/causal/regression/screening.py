"""A quick look at what the targets' residuals still hold: curved links and products.

Statistics here are rough, and only decide which terms are offered a proper fit.
"""

import numpy as np

from calo_core.base.progress import Progress
from calo_core.causal.preprocessing.series import Series, kurtosis
from calo_core.causal.regression.basis import (
    BUMP,
    CURVES,
    FOLD,
    HIGH,
    LAG,
    LINE,
    LOW,
    NO_TERMS,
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
from calo_core.causal.regression.least_squares import residuals_of
from calo_core.causal.regression.penalties import Penalties

_CURVES_OFFERED, _PRODUCTS_OFFERED = 3, 2
_ERRORS_AT_ONCE = 2**21
_MOST_STEPS = 5_000
"""A curve that these do not show explains under half a percent of the residuals."""
_FEW_CELLS = 30_000
"""Data this small afford finer curves, and products of factors at different lags."""
_FEWEST_MEETINGS = 8
_MOST_APART = 6
_MOST_PAIR_CELLS = 2_000_000
_PAIR_BUDGET = 3e8


class Screen:
    """Every channel as a line and a few curves; and, for few channels, each pair's product."""

    def __init__(self, series: Series, penalties: Penalties, factors: np.ndarray) -> None:
        """`factors` is (D, few, 2): per target, the channels and lags likeliest in a product."""
        series = series.sample(_MOST_STEPS)
        self.series, self.factors, self.max_lag = series, factors, penalties.max_lag
        self.crowd = float(2 * np.log(len(series.channels)))
        # What the best of all channels' useless terms statistics at each lag, give or take.
        self.chance = (self.crowd - 2 * penalties.log_lag[1 : self.max_lag + 1, None]).astype("f")
        self.probes = _probes(series)
        self.rarity = np.maximum(kurtosis(self.probes[0]) - 2, 1)
        self.pairs, self.products = _pair_products(self.probes[0], self.max_lag)
        squares = np.vecdot(self.products, self.products) / len(series.age)
        self.variances = np.maximum(squares - (self.products @ _averaging(series)) ** 2, 1e-3)

    def offers(
        self, models: dict[int, tuple[np.ndarray, np.ndarray]], progress: Progress
    ) -> np.ndarray:
        """The terms worth a proper fit, given some targets' terms and coefficients, in order."""
        found, every = [NO_TERMS], list(models)
        at_once = max(1, _ERRORS_AT_ONCE // len(self.series.age))
        for start in range(0, len(every), at_once):
            progress(start / len(every), "Looking for nonlinear links")
            batch = every[start : start + at_once]
            rows = [residuals_of(self.series, target, *models[target]) for target in batch]
            residuals = _winsorised(np.array(rows, np.float32))
            targets, chosen = np.array(batch), np.vstack([models[t][0] for t in batch])
            found += self._curves(targets, residuals, chosen), self._products(targets, residuals)
            if len(self.pairs):
                found.append(self._pairs(targets, residuals))
        offers = np.vstack(found)
        # A product of rare events is nonzero at a step or two, and would only memorise those.
        rarities = self.rarity[offers[:, SOURCE]] * self.rarity[offers[:, PARTNER]]
        common = rarities * _FEWEST_MEETINGS < len(self.series.age)
        return offers[(offers[:, PARTNER] < 0) | common]

    def _curves(self, targets: np.ndarray, residuals: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        probes = self.probes.reshape(-1, residuals.shape[1])
        statistics = _sums(residuals, probes, self.max_lag) ** 2
        statistics = statistics.reshape(len(targets), self.max_lag, len(self.probes), -1)
        bent = statistics[:, :, 1:].sum(axis=2) - 2 * (len(self.probes) - 2)
        statistics = np.maximum(statistics[:, :, 0] - 2, bent)
        margins = statistics - (self.chance + 5)
        # A term that is in the model has been paid for, so a smaller bend in it will do.
        chosen = chosen[chosen[:, LAG] <= self.max_lag]
        paid = np.searchsorted(targets, chosen[:, TARGET]), chosen[:, LAG] - 1, chosen[:, SOURCE]
        margins[paid] = np.maximum(margins[paid], statistics[paid] - 8)
        rows, sources, lags = _leading(margins, _CURVES_OFFERED)
        forms = np.array([LINE, *CURVES])
        return terms_of(targets[rows, None], forms, sources[:, None], lags[:, None])

    def _products(self, targets: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Products of a likely factor with any channel at any lag."""
        lines, factors = self.probes[0], self.factors[targets]
        weighted = np.zeros((*factors.shape[:2], lines.shape[1]), np.float32)
        for rows, error, own in zip(weighted, residuals, factors.tolist(), strict=True):
            for row, (partner, lag) in zip(rows, own, strict=True):
                np.multiply(error[lag:], lines[partner, :-lag], out=row[lag:])
        weighted = weighted.reshape(-1, lines.shape[1])
        sizes = np.vecdot(weighted, weighted) + np.float32(1e-20)
        statistics = _sums(weighted, lines, self.max_lag) ** 2 / sizes[:, None, None]
        rows, sources, lags = _leading(statistics - (self.chance + 8), _PRODUCTS_OFFERED)
        first, second = np.array([sources, lags]), factors.reshape(-1, 2)[rows].T
        return _product_terms(targets[rows // factors.shape[1]], first, second)

    def _pairs(self, targets: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Products of two channels that show nothing by themselves."""
        reach = int(np.clip(_PAIR_BUDGET / (self.products.size * len(residuals)), 1, self.max_lag))
        statistics = _sums(residuals, self.products, reach) ** 2 / self.variances
        margins = statistics - (self.chance[:reach] + self.crowd + 6)
        rows, pairs, lags = _leading(margins, 2 * _PRODUCTS_OFFERED)
        factors = self.pairs[pairs].T[SOURCE:] + np.outer([0, 1, 0, 1], lags)
        inside = factors[1::2].max(axis=0) <= self.max_lag
        return _product_terms(targets[rows[inside]], factors[:2, inside], factors[2:, inside])


def _averaging(series: Series) -> np.ndarray:
    return np.full(len(series.age), 1 / len(series.age), np.float32)


def _probes(series: Series) -> np.ndarray:
    """(forms, D, N): each form of each channel, standardised and free of the forms before it."""
    count, steps = series.values.shape
    forms = (LINE, FOLD, STEP, BUMP, WAVE, HIGH, LOW)[: 7 if count * steps <= _FEW_CELLS else 3]
    probes = np.empty((len(forms), count, steps), np.float32)
    seen = np.maximum(series.samples(), 1) / np.float32(steps)
    for index, (probe, form) in enumerate(zip(probes, forms, strict=True)):
        probe[:] = columns(series.values, terms_of(0, form, np.arange(count), 0), np.ones(steps), 0)
        if series.any_missing:
            probe *= series.observed
        means = (probe @ _averaging(series) / seen).astype(np.float32)[:, None]
        probe -= means * series.observed if series.any_missing else means
        for earlier in probes[:index]:
            probe -= (np.vecdot(probe, earlier) / steps)[:, None] * earlier
        spread = np.sqrt(np.vecdot(probe, probe) / steps)
        probe *= ((spread > 1e-3) / np.maximum(spread, 1e-3))[:, None]
    return probes


def _pair_products(lines: np.ndarray, max_lag: int) -> tuple[np.ndarray, np.ndarray]:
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


def _winsorised(residuals: np.ndarray) -> np.ndarray:
    """Errors of unit length, clipped: spikes that happen to line up would fill the offers."""
    limit = 3 * np.sqrt(np.vecdot(residuals, residuals) / residuals.shape[1])[:, None]
    np.minimum(np.maximum(residuals, -limit, out=residuals), limit, out=residuals)
    residuals -= residuals.mean(axis=1, keepdims=True)
    residuals /= np.sqrt(np.vecdot(residuals, residuals))[:, None] + np.float32(1e-20)
    return residuals


def _sums(residuals: np.ndarray, probes: np.ndarray, max_lag: int) -> np.ndarray:
    """(errors, lags, probes)"""
    return lagged_products(residuals, probes, range(1, max_lag + 1)).transpose(2, 0, 1)


def _product_terms(targets: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The products of two (channel, lag) factors, and each factor alone."""
    if not len(targets):
        return NO_TERMS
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
