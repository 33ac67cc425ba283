"""Granger causality between two signals alone, whatever the others do.

It takes in an effect that is spread thinly over many lags, and is not misled by a wrong choice of
other terms. It cannot tell a direct link from a path.
"""

from typing import NamedTuple

import numpy as np

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.gram import lagged_gram

ORDER = 4
_PAIRS_AT_ONCE = 10_000


class Bivariate(NamedTuple):
    """All are (D, D) in nats, less what chance gives; 0 for the pairs that were not asked for."""

    transfer: np.ndarray
    """What the source's past adds to the target's own."""
    memory: np.ndarray
    """What the target's own past tells of it."""
    dynamics: np.ndarray
    """What both pasts add to the source's present."""
    least: np.ndarray
    """What both pasts tell of the least predictable blend of the two. It is 0 where they are one
    quantity under white noises: a common feature (Engle and Kozicki 1993)."""
    chance: float
    """What chance gives."""


def correlation_of(information: np.ndarray) -> np.ndarray:
    """The partial correlation that carries so many nats."""
    return np.sqrt(-np.expm1(-2 * information))


def bivariate(series: Series, pairs: np.ndarray) -> Bivariate:
    """For the pairs of a (D, D) mask. A Cholesky factor holds what each regressor adds in turn."""
    order = min(ORDER, max(1, series.typical_length() // 8))
    found, used = np.zeros((4, *pairs.shape)), np.count_nonzero(pairs | pairs.T, axis=0) > 0
    rows, signals = max(int(series.rows(order).sum()), 1), np.flatnonzero(used)
    if not len(signals):
        return Bivariate(found[0], found[1], found[2], found[3], order / 2 / rows)
    gram, past = lagged_gram(series.without(~used), order), len(signals) * np.arange(1, order + 1)
    every = np.argwhere(pairs[np.ix_(used, used)])
    for first in range(0, len(every), _PAIRS_AT_ONCE):
        source, target = every[first : first + _PAIRS_AT_ONCE].T[..., None]
        columns = np.hstack([target + past, source + past, source, target])
        blocks = gram[columns[..., None], columns[:, None]] + 1e-6 * rows * np.eye(2 * order + 2)
        factors = np.linalg.cholesky(blocks)
        rss = np.cumsum(factors[:, -1, ::-1] ** 2, axis=1)[:, ::-1]
        level = blocks[:, -1, -1] - blocks[:, -1, -2] ** 2 / blocks[:, -2, -2]
        whitened = np.linalg.solve(factors[:, -2:, -2:], factors[:, -2:, :-2])
        least = 1 + np.linalg.eigvalsh(whitened @ whitened.mT)[:, 0]
        ratios = rss[:, order] / rss[:, -2], rss[:, 0] / rss[:, order], level / rss[:, -1], least
        gains = (np.log(ratios) - np.c_[[1, 1, 2, 2]] * order / rows) / 2
        found[:, signals[source[:, 0]], signals[target[:, 0]]] = np.maximum(gains, 0)
    return Bivariate(found[0], found[1], found[2], found[3], order / 2 / rows)
