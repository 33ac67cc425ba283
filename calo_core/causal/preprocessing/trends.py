"""Which polynomial trend the signals have, if any."""

import numpy as np

from calo_core.causal.preprocessing.deterministic import (
    NO_LEVEL,
    Curves,
    ar_deviance,
    cut,
    equal_stretches,
)
from calo_core.causal.preprocessing.series import Series

_BLOCKS = 150


def trend_degree(series: Series, highest: int) -> tuple[int, np.ndarray]:
    """The degree that the channels need, and the (D,) mask of those that need more than a level.

    A curve must improve on a first-order autoregression, as in the Dickey-Fuller test, so that
    slow wandering is not taken for a trend. Means over blocks keep noise from hiding the wander.
    With rho their autocorrelation, the statistic is n log of the fall in var (1 - rho^2). A curve
    costs 2, as in Akaike's criterion, and 3 rho^2 more, which is what it gains on a random walk.
    """
    count, size = len(series.signals), max(1, series.typical_length() // _BLOCKS)
    spread, steps = np.zeros((2, count, highest + 2))
    points = stretches = 0
    for columns in equal_stretches(series):
        length = columns.shape[1] // size
        if length < 2:
            continue
        points, stretches = points + length * len(columns), stretches + len(columns)
        basis = np.zeros((highest + 1, length))
        fitted = Curves(min(highest, length - 1)).basis(length)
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
    statistics = pairs * np.log(unexplained[:, :1] / unexplained)
    fitted_curves = np.maximum(np.arange(highest + 2) * stretches - 1, 0)
    penalties = fitted_curves * (2 + 3 * np.maximum(memory, 0) ** 2) + 4 * np.sqrt(fitted_curves)
    penalties[:, 1:] += 2 * np.log(count) + 4
    needed = np.argmax(statistics - penalties, axis=1) - 1
    # A smooth channel fools that test, and is the worse for losing a trend that it never had.
    if (trending := needed > 0).any():
        suspects = series.without(~trending)
        degrees = np.unique(np.minimum([0, 1, 3, highest], needed.max()))
        deviances = [
            [ar_deviance(series, row) for row in Curves(degree).residuals(suspects)]
            for degree in degrees
        ]
        penalties = (4 * degrees * stretches + 3 * (degrees > 0))[:, None]
        confirmed = np.minimum(degrees[np.argmin(deviances + penalties, axis=0)], needed[trending])
        needed[trending] = np.where(confirmed > 0, confirmed, 0 if stretches > 1 else NO_LEVEL)
    # Short stretches lose much with their levels, so one channel in a hundred does not decide.
    degree = needed.max() if highest else np.quantile(needed, 0.85, method="higher")
    return int(degree), needed > 0
