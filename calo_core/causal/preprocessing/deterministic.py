"""Levels, trends and cycles: what the clock alone predicts, fitted to each unbroken stretch.

Every channel loses the same curves. Those curves look alike at any lag, so a linear link
between the channels is the same link afterwards.
"""

from collections.abc import Iterator, Sequence
from math import isqrt

import numpy as np
from numpy.polynomial.legendre import legvander

from calo_core.causal.preprocessing.series import Series

NO_LEVEL = -1
"""The degree of fitting nothing; 0 fits a level and 1 a straight trend."""
_BLOCKS = 150


def equal_stretches(series: Series) -> Iterator[np.ndarray]:
    """For each length that occurs, the (stretches, length) columns of the stretches that long."""
    starts, stops = series.stretches()
    for length in np.unique(stops - starts):
        yield starts[stops - starts == length, None] + np.arange(length)


def cut(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(D, stretches, length); a view where the stretches follow each other."""
    if columns[-1, -1] - columns[0, 0] + 1 == columns.size:
        return values[:, columns[0, 0] : columns[-1, -1] + 1].reshape(len(values), *columns.shape)
    return values.take(columns, axis=1)


def curves(length: int, degree: int, frequencies: Sequence[float], drift: bool) -> np.ndarray:
    """Polynomials, cosines and sines; with `drift`, also those waves times the time."""
    time = np.arange(length) - (length - 1) / 2
    # A wave is the product of a slow and a fast one, which spares nearly all the sines.
    side, turn = isqrt(length) + 1, 2j * np.pi * np.array(frequencies, float)[:, None]
    slow, fast = np.exp(turn * (time[0] + side * np.arange(side))), np.exp(turn * np.arange(side))
    whole = (slow[:, :, None] * fast[:, None]).reshape(len(turn), side * side)[:, :length]
    waves = [whole.real, whole.imag]
    drifting = [wave * (time / length) for wave in waves] if drift else []
    polynomials = legvander(2 * time / length, degree).T
    return np.concatenate([polynomials, *waves, *drifting])


def fit_baseline(
    series: Series, degree: int, frequencies: Sequence[float] = (), drift: bool = False
) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
    """What is left, zero at missing cells; and per length, (D, stretches, curves) coefficients."""
    left = series.values * series.observed
    fits = []
    for columns in equal_stretches(series):
        basis = curves(columns.shape[1], degree, frequencies, drift)
        block, seen = cut(left, columns), cut(series.observed, columns)
        gram = basis @ basis.T + 1e-10 * columns.shape[1] * np.eye(len(basis))
        products = block @ basis.T
        coefficients = products @ np.linalg.inv(gram)
        for place in zip(*np.nonzero(~seen.all(axis=2)), strict=True):
            unseen = basis[:, ~seen[place]]
            coefficients[place] = np.linalg.solve(gram - unseen @ unseen.T, products[place])
        block -= coefficients @ basis
        block *= seen
        if not np.may_share_memory(block, left):
            left[:, columns] = block
        fits.append((columns.shape[1], coefficients))
    return left, fits


def surprise(series: Series, values: np.ndarray) -> float:
    """Minus twice the log likelihood of an autoregression of order 6, for one channel's values."""
    steps = np.flatnonzero(series.age >= 6)
    table = values.take(steps[:: len(steps) // 100_000 + 1] - np.arange(7)[:, None])
    table -= table.mean(axis=1, keepdims=True)
    return float(-len(steps) * np.log(np.linalg.inv(table @ table.T + 1e-9 * np.eye(7))[0, 0]))


def trend_degree(series: Series, highest: int) -> tuple[int, np.ndarray]:
    """The degree that the channels need, and the (D,) mask of those that need more than a level.

    A curve must improve on a first-order autoregression, as in the Dickey-Fuller test, so that
    slow wandering is not taken for a trend. Means over blocks keep noise from hiding the wander.
    """
    count, size = len(series.channels), max(1, series.typical_length() // _BLOCKS)
    spread, steps = np.zeros((2, count, highest + 2))
    points = stretches = 0
    for columns in equal_stretches(series):
        length = columns.shape[1] // size
        if length < 2:
            continue
        points, stretches = points + length * len(columns), stretches + len(columns)
        basis = np.zeros((highest + 1, length))
        fitted = curves(length, min(highest, length - 1), (), False)
        basis[: len(fitted)] = np.linalg.inv(np.linalg.cholesky(fitted @ fitted.T)) @ fitted
        block = cut(series.values, columns[:, : length * size])
        block = block.reshape(count, len(columns), length, size) @ np.full(size, 1 / size)
        changes, slopes = np.diff(block), np.diff(basis)
        parts = block @ basis.T
        overlaps = slopes @ slopes.T
        added = parts * (
            parts @ (2 * np.triu(overlaps) - np.diag(overlaps.diagonal())) - 2 * changes @ slopes.T
        )
        spread += np.vecdot(block, block).sum(axis=1)[:, None]
        steps += np.vecdot(changes, changes).sum(axis=1)[:, None]
        spread[:, 1:] -= np.cumsum((parts**2).sum(axis=1), axis=1)
        steps[:, 1:] += np.cumsum(added.sum(axis=1), axis=1)

    pairs = points - stretches
    spread = np.maximum(spread * pairs / max(points, 1), 1e-12)
    memory = np.clip(1 - steps / (2 * spread), -0.999, 1)
    unexplained = np.maximum(spread * (1 - memory**2), 1e-12)
    gains = pairs * np.log(unexplained[:, :1] / unexplained)
    fitted_curves = np.maximum(np.arange(highest + 2) * stretches - 1, 0)
    costs = fitted_curves * (2 + 3 * np.maximum(memory, 0) ** 2) + 4 * np.sqrt(fitted_curves)
    costs[:, 1:] += 2 * np.log(count) + 4
    needed = np.argmax(gains - costs, axis=1) - 1
    # A smooth channel fools that test, and is the worse for losing a trend that it never had.
    if (trending := needed > 0).any():
        suspects = series.without(~trending)
        degrees = np.unique(np.minimum([0, 1, 3, highest], needed.max()))
        losses = [
            [surprise(series, row) for row in fit_baseline(suspects, degree)[0]]
            for degree in degrees
        ]
        prices = (4 * degrees * stretches + 3 * (degrees > 0))[:, None]
        confirmed = np.minimum(degrees[np.argmin(losses + prices, axis=0)], needed[trending])
        needed[trending] = np.where(confirmed > 0, confirmed, 0 if stretches > 1 else NO_LEVEL)
    # Short stretches lose much with their levels, so one channel in a hundred does not decide.
    degree = needed.max() if highest else np.quantile(needed, 0.85, method="higher")
    return int(degree), needed > 0
