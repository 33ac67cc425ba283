"""Variance ratios: how much more an estimate varies than the textbook formula has it."""

import numpy as np
from numba import njit

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.least_squares import blocks
from calo_core.causal.regression.refit import Fit
from calo_core.causal.regression.stepwise import EXACT

BATCHES, SHORTEST_BATCH, _LONGEST_BATCH = 50, 10, 512
MOST_LASTING = 4
"""Beyond this, a batch's sum shows a link that comes and goes, not a chance one."""
HEAVY = 1.3
"""A ratio rests on few steps and is itself uncertain, so it is raised to this power. At 1,
channels that share their volatility show a link in about 20% of runs, and at 1.3 in under 10%."""
NARROW = 0.3
"""Without it, independent showers of rain show a link in 18% of runs; with it in 5%."""
UNIT_ROOT = 6
"""Set so that independent random walks, which return about 4 times each, keep the error rate."""
SLACK = 1
"""Over the root of n: the standard error of a ratio under even noise, which is forgiven."""
_MEANS = 60


def robust_statistic(
    statistic: np.ndarray, samples: np.ndarray | float, ratio: np.ndarray | float
) -> np.ndarray:
    """n log(1 + t^2 / (n ratio)), for the statistic n log(1 + t^2 / n)."""
    return samples * np.log1p(np.expm1(np.clip(statistic / samples, 0, 50)) / ratio)


def sandwich_ratios(
    series: Series, target: int, fit: Fit, returns: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each chosen term's variance ratio, and the (N,) residuals. `returns` are the target's.

    With a = (X'X)^-1 x the influence of a step, e its residual and h its leverage, the variance
    is the larger of sum (a e / (1 - h))^2, which is HC3 (MacKinnon and White), and the same sum
    over batches of steps, which allows for misfit that lasts. A term that rests on a few steps
    fits them exactly, and their residuals then say nothing: 0.3 t^2 sum a^8 / (sum a^2)^4 is
    added, by which k such steps can give a statistic of about 3 k^3 at most.
    """
    found, residuals = fit.selection, np.zeros(len(fit.rows))
    sums, serial = np.zeros((3, len(found.chosen))), np.ones(len(found.chosen))
    batch = min(len(fit.rows) // BATCHES, _LONGEST_BATCH)
    for number, (steps, weights, table) in enumerate(blocks(series, target, fit.chosen, fit.rows)):
        errors = residuals[steps]
        influence = _add_up(
            table,
            weights,
            fit.means,
            found.coefficients,
            found.inverse,
            max(batch, 1),
            errors,
            sums,
        )
        if number == 0:
            own = count_returns(influence, series) * len(fit.rows) / len(errors)
            serial = unit_root_ratio(own + returns)
    used, scale = int(np.count_nonzero(fit.rows)), np.maximum(found.inverse.diagonal(), 1e-60)
    variance = (residuals @ residuals + EXACT * used + 1e-300) / max(used - len(scale), 1)
    hc3, batched, eighths = sums / (scale * variance * max(used, 1) / max(used - len(scale), 1))
    ratios = np.maximum(hc3 / (1 + SLACK / np.sqrt(max(used, 1))), 1) ** HEAVY * serial
    if batch >= SHORTEST_BATCH:
        ratios = np.maximum(ratios, np.minimum(batched, MOST_LASTING) ** HEAVY)
    return ratios + NARROW * found.coefficients**2 * eighths / scale**4, residuals


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _add_up(
    table: np.ndarray, weights: np.ndarray, means: np.ndarray, coefficients: np.ndarray,
    inverse: np.ndarray, batch: int, errors: np.ndarray, sums: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Write a block's residuals, add to the three sums, and return the steps' influence."""
    terms, steps = len(coefficients), len(weights)
    influence, leverage = np.zeros((terms, steps)), np.zeros(steps)
    for k in range(terms + 1):
        row, weight = table[k], -coefficients[k] if k < terms else 1.0
        for t in range(steps):
            row[t] -= means[k] * weights[t]
            errors[t] += weight * row[t]
    for k in range(terms):
        own = influence[k]
        for other in range(terms):
            row, weight = table[other], inverse[k, other]
            for t in range(steps):
                own[t] += weight * row[t]
        for t in range(steps):
            leverage[t] += own[t] * table[k, t]
    for t in range(steps):
        leverage[t] = (errors[t] / max(1 - leverage[t], 1e-3)) ** 2
    for k in range(terms):
        own, hc3, eighths = influence[k], 0.0, 0.0
        for t in range(steps):
            square = own[t] * own[t]
            hc3 += square * leverage[t]
            eighths += (square * square) ** 2
        sums[0, k] += hc3
        sums[2, k] += eighths
        for first in range(0, steps, batch):
            sums[1, k] += _dot(own[first : first + batch], errors[first : first + batch]) ** 2
    return influence


@njit(nogil=True, cache=True, fastmath=True)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for t in range(len(first)):
        total += first[t] * second[t]
    return total


def count_returns(rows: np.ndarray, series: Series) -> np.ndarray:
    """How often each centred row returns to its level: n (1 - rho), rho its autocorrelation."""
    returns = _returns(rows, max(1, min(series.typical_length(), rows.shape[1]) // _MEANS))
    if {"offsets", "trends", "seasons"} & {*series.adjustments}:
        # Each level and each degree of a trend that was removed adds returns of its own.
        returns /= len(series.stretches()[0]) * (1 + (series.curves.degree if series.curves else 0))
    return returns


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _returns(rows: np.ndarray, size: int) -> np.ndarray:
    """Means over blocks of `size` show the wandering that noise hides from single steps."""
    returns, steps = np.empty(len(rows)), rows.shape[1]
    for index in range(len(rows)):
        row, slow, moves, last = rows[index], 0.0, 0.0, 0.0
        squares = _dot(row, row) + 1e-300
        for first in range(0, steps - size + 1, size):
            mean = row[first : first + size].sum() / size
            slow, moves, last = slow + mean**2, moves + (first > 0) * (mean - last) ** 2, mean
        share = slow * size / squares + 1e-9
        changes = 2 * (squares - _dot(row[1:], row[:-1])) - row[0] ** 2 - row[-1] ** 2
        by_means = moves * steps / squares / share**2 + 1 / share
        returns[index] = max(min(changes * steps / squares, by_means) / 2, 0.0)
    return returns


def unit_root_ratio(returns: np.ndarray) -> np.ndarray:
    """From 1 to 2, given how often a regressor and its target return to their levels in all.

    Between random walks a t-statistic is wider than Student's (Phillips 1986).
    """
    return 1 + np.minimum(UNIT_ROOT / (returns + 1e-9), 1)
