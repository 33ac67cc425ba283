"""Which signals are linked within one step: their innovations' partial correlations."""

from typing import NamedTuple

import numpy as np
from numba import njit

from calo_core.causal.inference.multiple_testing import log_p_value
from calo_core.causal.preprocessing.series import bartlett_ratios
from calo_core.causal.regression.penalties import BARRED
from calo_core.causal.regression.robust_variance import PARTS, part_edges
from calo_core.causal.regression.stepwise import Candidates, select

SHARE = 0.1
"""The share of an ordered pair's error rate that goes to lag 0: that of one short lag."""
BOUND = 3.0
"""Of a score, in mean absolute innovations. It keeps 99% of the efficiency for normal data."""


class Skeleton(NamedTuple):
    """All are (D, D) and symmetric."""

    correlation: np.ndarray
    partial: np.ndarray
    """Its size given the other neighbours, or as it is if that is smaller."""
    samples: np.ndarray
    """Over the robust variance ratio."""
    adjacent: np.ndarray
    parts: np.ndarray
    """(D, D, PARTS): an adjacent pair's z-score in each part of the record."""

    @property
    def information(self) -> np.ndarray:
        """In nats."""
        return -np.log1p(-(self.partial**2)) / 2

    def log_p(self) -> np.ndarray:
        """Of the hypothesis that a partial correlation is 0, by Fisher's z."""
        return log_p_value(self.samples * np.arctanh(self.partial) ** 2)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def bounded_scores(residuals: np.ndarray, bound: float) -> np.ndarray:
    """u / sqrt(1 + (u / c)^2) of each row, centred and of unit length. Zeros stay zero."""
    scores = np.empty(residuals.shape, np.float32)
    for index in range(len(residuals)):
        row, out = residuals[index], scores[index]
        count, size, total, squares = 0, 1e-300, 0.0, 0.0
        for t in range(len(row)):
            count, size = count + (row[t] != 0), size + abs(row[t])
        for t in range(len(row)):
            u = np.float32(row[t] * (count / size / bound))
            out[t] = u / np.sqrt(np.float32(1) + u * u)
            total, squares = total + out[t], squares + out[t] ** 2
        mean = total / max(count, 1)
        scale = 1 / np.sqrt(max(squares - mean * total, 1e-30))
        for t in range(len(row)):
            out[t] = (out[t] - mean) * scale * (row[t] != 0)
    return scores


def find_skeleton(residuals: np.ndarray, allowed: np.ndarray, share: float) -> Skeleton:
    """Each signal's neighbours are chosen stepwise, and a pair must choose each other.

    That is Meinshausen and Bühlmann's neighbourhood selection. A pair must also correlate as it
    is, or two causes of one effect would be joined. `allowed` is symmetric, and `share` of the
    steps are independent.
    """
    known, count = residuals != 0, len(residuals)
    scores = bounded_scores(residuals, BOUND)
    products, squares = (scores @ scores.T).astype(float), scores * scores
    steps = max(int(np.count_nonzero(known.any(axis=0))), 1)
    known = known.astype(np.float32)
    overlap = (squares @ known.T).astype(float)
    correlation = (products / np.sqrt(overlap * overlap.T + 1e-30)).clip(-0.9999, 0.9999)
    # A product of normal scores varies by 1 + 2 r^2; the rest is noise that swells in both.
    varies = (squares @ squares.T).astype(float) / (overlap * overlap.T + 1e-30)
    both = np.maximum((known @ known.T).astype(float), 1)
    samples = share * np.minimum(both - 3, (1 + 2 * correlation**2) / (varies + 1e-30))
    samples = (samples / bartlett_ratios(scores, scores)).clip(1)

    penalty = 2 * np.log(max(count - 1, 1) / SHARE)
    plausible = allowed & (samples * np.arctanh(correlation) ** 2 > penalty)
    kept = np.ones((count, count))
    candidates = Candidates.plain(products * steps, count)
    sources = np.column_stack([np.arange(count), np.full(count, -1)])
    for target in np.flatnonzero(plausible.sum(axis=0) > 1).tolist():
        penalties = np.where(plausible[:, target], penalty, BARRED)
        found = select(candidates, target, penalties, sources, count, steps * share)
        statistics = np.maximum(found.joint, np.abs(found.statistics[:, 0]))
        given = -np.expm1(-statistics / (steps * share))
        kept[:, target] = np.sqrt(given / (products[:, target] ** 2 + 1e-30))
    partial = np.abs(correlation) * np.minimum(np.minimum(kept, kept.T), 1) * allowed
    adjacent = plausible & (samples * partial**2 > penalty)
    parts, firsts = np.zeros((count, count, PARTS), np.float32), part_edges(scores.shape[1])[:-1]
    for i, j in np.argwhere(np.triu(adjacent)).tolist():
        parts[i, j] = parts[j, i] = by_part(scores[i], scores[j], firsts)
    return Skeleton(correlation, partial, samples, adjacent, parts)


def by_part(first: np.ndarray, second: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The z-score of two rows' product in each part, positive where it has the whole's sign."""
    sums, squares = (np.add.reduceat((first * second) ** power, starts) for power in (1, 2))
    return np.sign(sums.sum()) * sums / np.sqrt(squares + 1e-30)
