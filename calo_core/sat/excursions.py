"""Whether a link leaves its lag for a while: a test of every stretch of time at every other lag."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calo_core.causal.regression.priors import OCCAM
from calo_core.sat.temporal_attention import Design, solved

PARTS = 24
"""A stretch begins and ends at one of this many even parts of the time."""
_CLIPPED = 3.0
"""In standard deviations, so that a single step is worth 4.5 nats at most."""


def stretches(least: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first and the last edge of each stretch of `least` parts or more, and its prior.

    A stretch that reaches an end needs one change of delay, and any other two.
    """
    first, last = np.triu_indices(PARTS + 1, least)
    ends = (first == 0) | (last == PARTS)
    return first, last, np.where(ends, 1 / ends.sum(), 1 / (~ends).sum()) / 2


def excursion(
    design: Design, values: np.ndarray, lag: int, others: np.ndarray
) -> tuple[float, int]:
    """The log odds that the source's `values` act at another lag than `lag`, and the likeliest.

    For a stretch S and a lag l, the regressor z = (values[t - l] - values[t - lag]) for t in S
    gains (z'We)^2 / 2 z'Mz, where M projects off the design. The projection matters: the target's
    own past takes up much of a smooth source's misfit. The gains are averaged as likelihoods
    (Andrews and Ploberger 1994), and set against those of a change of strength at `lag` itself.
    """
    if not len(others):
        return -np.inf, 0
    weights, reach = design.precision, max(others.max(), lag)
    errors = design.target - solved(*design.normal_equations) @ design.columns
    scores = np.clip(errors * np.sqrt(weights), -_CLIPPED, _CLIPPED) * np.sqrt(weights)
    sizes, directions = np.linalg.eigh(design.normal_equations[0])
    kept = sizes > 1e-10 * sizes[-1]
    orthonormal = (directions[:, kept] / np.sqrt(sizes[kept])).T @ design.columns
    weighted = np.vstack([weights, scores, orthonormal * weights]).astype(np.float32)
    past = sliding_window_view(np.pad(values.astype(np.float32), (reach, 0))[:-1], reach)
    # Up to each edge and by lag: z'Wz, z'We, and z'W times each column.
    sums, own = np.zeros((PARTS + 1, len(weighted), reach)), reach - lag
    for part, (begin, end) in enumerate(
        pairwise(np.linspace(0, len(values), PARTS + 1, dtype=int))
    ):
        z = past[begin:end] - past[begin:end, own, None]
        z[:, own] = past[begin:end, own]
        sums[part + 1] = weighted[:, begin:end] @ z
        sums[part + 1, 0] = weighted[0, begin:end] @ np.square(z, out=z)
    sums = sums.cumsum(axis=0).T[reach - np.r_[others, lag]]
    first, last, prior = stretches(1)
    power, pull = (sums[:, row, last] - sums[:, row, first] for row in (0, 1))
    inner = sums[:, 2:].mT @ sums[:, 2:]
    taken = inner[:, last, last] - 2 * inner[:, first, last] + inner[:, first, first]
    gains = pull**2 / np.maximum(power - taken, power / 20 + 1e-9) / 2 - OCCAM
    best = gains.max()
    odds = np.log(np.exp(gains - best) @ prior + 1e-300) + best
    moved = np.logaddexp.reduce(odds[:-1]) - np.log(len(others))
    return float(moved - np.logaddexp(0, odds[-1])), int(others[odds[:-1].argmax()])
