"""Each case's own links, at many lags and of several forms, cheaply enough for every case.

Every channel is reduced to its innovations, the residuals of its own autoregression. The
correlation r of a source's innovation at t - lag with a target's at t then measures a link without
the echoes of either one's memory (Haugh 1976), and -log2(1 - r²) / 2 is the Gaussian transfer
entropy of that one term (Barnett, Barrett and Seth 2009).
"""

import numpy as np
from scipy import fft

FORMS = ("linear", "curved", "spread")
"""The target follows the source; it follows the source's size; its own size follows that size."""
_ORDER = 4
"""Of the autoregressions: two resonances. A short case gets fewer, and keeps 8 steps for each."""
_LOUDEST = 4
"""Standard deviations. Beyond this, two spikes that happen to be a lag apart would be a link."""
_NOISE_FLOOR = 1e-4
"""Of a channel's variance. Without it, the innovations of a smooth channel would be rounding."""


def link_terms(cases: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the sources send and the targets receive: each (..., form, channel, time).

    `cases` is (..., n_channels, n_timepoints), with the cells that are not `known` filled in.
    Those cells get zero. Rows have unit length, or are zero where a channel is flat, so the dot
    product of two is their correlation.
    """
    level = unit_rows(cases.astype(np.float32), known, fill=True)
    own = _innovations(level, known)
    size = _innovations(unit_rows(np.abs(level), known, fill=True), known)
    surprise = _innovations(unit_rows(np.abs(own), own != 0), own != 0)
    return np.stack([own, size, size], -3), np.stack([own, own, surprise], -3)


def lagged_links(cases: np.ndarray, known: np.ndarray, max_lag: int) -> np.ndarray:
    """(n_cases, source, target, form, lag from 0): the root of each term's bits, with r's sign.

    Chance alone gives r² about 1 / n on n samples, so r is shrunk by the non-negative garrote,
    r · max(0, 1 - 1 / (n r²)) (Breiman 1995). Lag 0 has no direction: it holds the linear form
    alone, once for each pair, with the earlier channel as the source.
    """
    n_cases, n_channels, length = cases.shape
    sent, received = link_terms(cases, known)
    found = np.zeros((max_lag + 1, n_cases, len(FORMS), n_channels, n_channels), np.float32)
    for lag in range(min(max_lag + 1, length)):
        np.matmul(sent[..., : length - lag], received[..., lag:].mT, out=found[lag])
    found[0, :, 1:] = 0
    found[0] = np.triu(found[0])
    found *= ~np.eye(n_channels, dtype=bool)

    present = known.astype(np.float32)
    chance = 1 / np.maximum(present @ present.mT, 1)[:, None]
    squares = np.maximum(np.square(found), chance)
    shrunk = np.minimum(np.square(squares - chance) / squares, 0.999)
    return np.copysign(np.sqrt(np.log2(1 - shrunk) / -2), found).transpose(1, 3, 4, 2, 0)


def lagged_products(first: np.ndarray, second: np.ndarray, reach: int) -> np.ndarray:
    """Σ first[t - lag] · second[t] along the last axis, for lags from -`reach` to `reach`."""
    size = fft.next_fast_len(first.shape[-1] + reach, real=True)
    sums = fft.irfft(fft.rfft(first, size).conj() * fft.rfft(second, size), size)
    return sums[..., np.arange(-reach, reach + 1)]


def unit_rows(rows: np.ndarray, known: np.ndarray, *, fill: bool = False) -> np.ndarray:
    """Centred, clipped and of unit length over the `known` cells. The rest is 0 unless `fill`."""
    weights = known.astype(np.float32)
    count = np.maximum(weights.sum(-1, keepdims=True), 1)

    def centred(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = rows - np.vecdot(rows, weights)[..., None] / count
        seen = rows * weights
        return rows if fill else seen, np.sqrt(np.vecdot(seen, seen))[..., None]

    rounding = 1e-5 * np.sqrt(np.vecdot(rows, rows))[..., None]
    rows, norm = centred(rows)
    limit = _LOUDEST * norm / np.sqrt(count)
    rows, norm = centred(np.minimum(np.maximum(rows, -limit), limit))
    return rows / np.where(norm > rounding, norm, np.inf)


def _innovations(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Residuals of each unit row's least-squares autoregression, as unit rows."""
    length = rows.shape[-1]
    order = min(_ORDER, length // 8)
    terms = np.lib.stride_tricks.sliding_window_view(rows, length - order, axis=-1)
    moments = np.vecdot(terms[..., :order, None, :], terms[..., None, :, :]).astype(float)
    past = moments[..., :order] + _NOISE_FLOOR * np.eye(order)
    weights = np.linalg.solve(past, moments[..., order:]).astype(np.float32)
    residuals = rows.copy()
    for term in range(order):
        residuals[..., order:] -= weights[..., term, :] * terms[..., term, :]
    return unit_rows(residuals, known & (np.arange(length) >= order))
