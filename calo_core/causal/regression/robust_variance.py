"""The sandwich variance of a least-squares fit, from which tests and intervals are both made."""

from typing import NamedTuple

import numpy as np
from numba import njit

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.least_squares import Estimate, blocks
from calo_core.causal.regression.refit import Fit
from calo_core.causal.regression.stepwise import EXACT

PARTS = 5
"""The record is cut into this many, to see whether a link shows throughout."""
SHOWN = 1.645
"""The z-score from which a link counts as seen in a part: a one-sided test at 5%."""
BATCHES, SHORTEST_BATCH, _LONGEST_BATCH = 50, 10, 512
"""Enough batches for their variance to be steady, each long enough to hold a misfit."""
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


class Sandwich(NamedTuple):
    """With a = (X'X)^-1 x the influence of a step, e its residual and h its leverage."""

    hc3: np.ndarray
    """(terms, terms): sum a a' (e / (1 - h))^2 (MacKinnon and White 1985)."""
    batched: np.ndarray
    """(terms,): sum (a e)^2 over batches of steps, which allows for a misfit that lasts. Zero
    where the record is too short for batches."""
    eighths: np.ndarray
    """(terms,): sum a^8, which is large for a term that rests on a few steps."""
    parts: np.ndarray
    """(terms, parts): each term's score test in a part, positive where it has the whole's sign."""
    returns: np.ndarray
    """(terms,), as `count_returns` gives them for a."""
    residuals: np.ndarray
    """(N,), zero at the steps that were not used."""

    @property
    def covariance(self) -> np.ndarray:
        """Of the coefficients: HC3, scaled up where batches vary more than it allows."""
        lasting = (self.batched / (self.hc3.diagonal() + 1e-300)).sum() / max(len(self.hc3), 1)
        return self.hc3 * max(lasting, 1)


class Robust(NamedTuple):
    """What the tests need of a target's chosen terms."""

    ratios: np.ndarray
    """Each one's variance over the textbook one."""
    parts: np.ndarray
    residuals: np.ndarray


def part_edges(steps: int) -> np.ndarray:
    return np.arange(PARTS + 1) * steps // PARTS


def sandwich(
    series: Series, target: int, terms: np.ndarray, fit: Estimate, edges: np.ndarray | None = None
) -> Sandwich:
    """`edges` are the columns at which parts begin, and the end; PARTS equal ones by default."""
    count, length = len(terms), len(fit.rows)
    edges = part_edges(length) if edges is None else edges
    hc3, sums = np.zeros((count, count)), np.zeros((2, count))
    scores = np.zeros((2, count, len(edges) - 1))
    residuals, returns = np.zeros(length), np.zeros(count)
    batch = min(length // BATCHES, _LONGEST_BATCH)
    for number, (steps, weights, table) in enumerate(blocks(series, target, terms, fit.rows)):
        errors, places = residuals[steps], np.maximum(edges - steps.start, 0)
        influence = _add_up(
            table, weights, fit.means, fit.coefficients, fit.inverse, max(batch, 1), places,
            errors, hc3, sums, scores,
        )  # fmt: skip
        if number == 0:
            returns = count_returns(influence, series) * length / len(errors)
    parts = np.sign(fit.coefficients)[:, None] * scores[0] / np.sqrt(scores[1] + 1e-300)
    return Sandwich(hc3, sums[0] * (batch >= SHORTEST_BATCH), sums[1], parts, returns, residuals)


def robust_terms(series: Series, target: int, fit: Fit, returns: float) -> Robust:
    """The larger of the sandwich's two variances counts. `returns` are the target's.

    A term that rests on a few steps fits them exactly, and their residuals then say nothing:
    0.3 t^2 sum a^8 / (sum a^2)^4 is added, by which k such steps can give a statistic of about
    3 k^3 at most.
    """
    own = fit.estimate
    found = sandwich(series, target, fit.chosen, own)
    used, scale = max(int(np.count_nonzero(own.rows)), 1), np.maximum(own.inverse.diagonal(), 1e-60)
    rss = found.residuals @ found.residuals + EXACT * used
    textbook = scale * rss * used / max(used - len(scale), 1) ** 2
    uneven = np.maximum(found.hc3.diagonal() / textbook / (1 + SLACK / np.sqrt(used)), 1) ** HEAVY
    ratios = np.maximum(
        uneven * unit_root_ratio(found.returns + returns),
        np.minimum(found.batched / textbook, MOST_LASTING) ** HEAVY,
    )
    narrow = NARROW * own.coefficients**2 * found.eighths / (textbook * scale**4)
    return Robust(ratios + narrow, found.parts, found.residuals)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _add_up(
    table: np.ndarray, weights: np.ndarray, means: np.ndarray, coefficients: np.ndarray,
    inverse: np.ndarray, batch: int, edges: np.ndarray, errors: np.ndarray, hc3: np.ndarray,
    sums: np.ndarray, scores: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Write a block's residuals, add to the sums, and return the steps' influence."""
    terms, steps = len(coefficients), len(weights)
    influence, leverage, scratch = np.zeros((terms, steps)), np.zeros(steps), np.empty(steps)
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
        leverage[t] = (errors[t] / max(1 - leverage[t], 0.01)) ** 2
    for k in range(terms):
        own, eighths = influence[k], 0.0
        for t in range(steps):
            scratch[t] = own[t] * leverage[t]
            eighths += ((own[t] * own[t]) ** 2) ** 2
        sums[1, k] += eighths
        for other in range(k + 1):
            hc3[k, other] += _dot(scratch, influence[other])
            hc3[other, k] = hc3[k, other]
        for first in range(0, steps, batch):
            sums[0, k] += _dot(own[first : first + batch], errors[first : first + batch]) ** 2
        # Without term k, a residual is e + b a / (X'X)^-1[k, k].
        slope = coefficients[k] / max(inverse[k, k], 1e-60)
        for t in range(steps):
            scratch[t] = own[t] * (errors[t] + slope * own[t])
        for part in range(len(edges) - 1):
            run = scratch[edges[part] : edges[part + 1]]
            scores[0, k, part] += run.sum()
            scores[1, k, part] += _dot(run, run)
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
