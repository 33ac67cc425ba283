"""Variance ratios: how much more an estimate varies than the textbook formula has it."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.least_squares import blocks
from calo_core.causal.regression.refit import Fit
from calo_core.causal.regression.stepwise import EXACT

BATCHES, SHORTEST_BATCH, _LONGEST_BATCH = 50, 10, 512
MOST_LASTING = 4
HEAVY = 1.15
"""A ratio rests on few steps and is itself uncertain, so it is raised to this power."""
NARROW = 1
LEAST = 1
BARTLETT = 10
_GLANCE = 4096
UNIT_ROOT = 6
"""Set so that independent random walks, which return about 4 times each, keep the error rate."""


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
    fits them exactly, and their residuals then say nothing: t^2 sum a^8 / (sum a^2)^4 is added,
    by which k such steps can give a statistic of at most k^3.
    """
    found, residuals = fit.selection, np.zeros(len(fit.rows))
    hc3, eighths, batched = np.zeros((3, len(found.chosen)))
    batch, serial = min(len(fit.rows) // BATCHES, _LONGEST_BATCH), None
    for steps, weights, table in blocks(series, target, fit.chosen, fit.rows):
        table -= fit.means[:, None]
        errors = residuals[steps] = (table[-1] - found.coefficients @ table[:-1]) * weights
        influence = found.inverse @ table[:-1]
        if serial is None:
            own = count_returns(influence * weights, series) * len(fit.rows) / len(errors)
            serial = bartlett_ratios(influence * weights, errors) * unit_root_ratio(own + returns)
        leverage = np.einsum("kt,kt->t", influence, table[:-1])
        if batch >= SHORTEST_BATCH:
            sums = np.add.reduceat(influence * errors, np.arange(0, len(errors), batch), axis=1)
            batched += np.vecdot(sums, sums)
        squares = np.square(influence, out=influence)
        hc3 += squares @ (errors / np.maximum(1 - leverage, 1e-3)) ** 2
        eighths += np.square(np.square(squares, out=squares), out=squares) @ weights
    used, scale = int(np.count_nonzero(fit.rows)), np.maximum(found.inverse.diagonal(), 1e-60)
    textbook = scale * (residuals @ residuals + EXACT * used + 1e-300)
    textbook *= max(used, 1) / max(used - len(found.chosen), 1) ** 2
    ratios = np.maximum(hc3 / textbook, LEAST) ** HEAVY * (1 if serial is None else serial)
    ratios = np.maximum(ratios, np.minimum(batched / textbook, MOST_LASTING) ** HEAVY)
    return ratios + NARROW * found.coefficients**2 * eighths / scale**4 / textbook, residuals


def bartlett_ratios(rows: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """1 + 2 sum_k r_x(k) r_e(k) for each row x, over the lags at which r_e is clear (Bartlett)."""
    rows, errors = rows[:, :_GLANCE], errors[:_GLANCE]
    size = next_fast_len(4 * len(errors) // 3, real=True)

    def autocorrelations(values: np.ndarray) -> np.ndarray:
        sums = irfft(np.abs(rfft(values, size)) ** 2, size)
        return sums[..., 1 : len(errors) // 3] / (sums[..., :1] + 1e-300)

    own = autocorrelations(errors)
    clear = own**2 > BARTLETT / max(np.count_nonzero(errors), 1)
    if not clear.any():
        return np.ones(len(rows))
    return np.maximum(1 + 2 * autocorrelations(rows)[:, clear] @ own[clear], 1)


def count_returns(rows: np.ndarray, series: Series) -> np.ndarray:
    """How often each centred row returns to its level: n (1 - rho), rho its autocorrelation."""
    # Means over blocks show the wandering that noise hides from single steps.
    count, steps = rows.shape
    size = max(1, min(series.typical_length(), steps) // 60)
    blocks = rows[:, : steps // size * size].reshape(count, steps // size, size)
    means = blocks @ np.full(size, 1 / size)
    whole, slow = np.vecdot(rows, rows) / steps + 1e-300, np.vecdot(means, means) / means.shape[1]
    share, changes = slow / whole + 1e-9, np.diff(means)
    returns = (np.vecdot(changes, changes) / whole / share**2 + 1 / share) / 2
    changes = np.diff(rows)
    returns = np.minimum(np.vecdot(changes, changes) / whole / 2, returns)
    if {"offsets", "trends", "seasons"} & {*series.adjustments}:
        # Each level and each degree of a trend that was removed adds returns of its own.
        returns /= len(series.stretches()[0]) * (1 + (series.curves.degree if series.curves else 0))
    return returns


def unit_root_ratio(returns: np.ndarray) -> np.ndarray:
    """From 1 to 2, given how often a regressor and its target return to their levels in all.

    Between random walks a t-statistic is wider than Student's (Phillips 1986).
    """
    return 1 + np.minimum(UNIT_ROOT / (returns + 1e-9), 1)
