"""Algorithm 1 of Kraskov, Stögbauer and Grassberger, in its conditional form.

The points are sorted by one coordinate of the target's past. Every space in which neighbours are
counted includes that coordinate, so a point's search and all three counts stay within one slice of
the order, which is compared a block at a time.
"""

from typing import Any

import numpy as np
from numba import njit

from calo_core.base.parallel import spread
from calo_core.base.progress import Progress, silent
from calo_core.entropy.bit_planes import popcount
from calo_core.entropy.samples import STEP, Samples

BLOCK = 32
"""Points whose distances are compared at once. The rows of points are padded to whole blocks."""
_JITTER = 1e-10
_CELLS = 16  # a side, each half a standard deviation wide
_MET_AT_ONCE = 12
"""Candidates. Meeting each as it is found costs a mispredicted branch a block."""
_ALL = (1 << BLOCK) - 1


def break_ties(standardised: np.ndarray, seed: int) -> np.ndarray:
    """Add noise far below any measurement's precision: the estimator assumes distinct values.

    Cases (the first axis) get the same noise, so a result does not depend on its batch.
    """
    noise = np.random.default_rng(seed).standard_normal(standardised.shape[1:])
    varies = np.fmax.reduce(standardised, axis=-1, keepdims=True) > 0
    return standardised + varies * (_JITTER * noise)


def ksg_information(
    samples: Samples, neighbors: int, progress: Progress = silent, *, diagonal: bool = True
) -> np.ndarray:
    """For standardised samples without ties. Estimates can be negative, and are kept so."""
    source, future, past = samples
    if past.shape[2] == 0:
        past = np.zeros((*past.shape[:2], 1, past.shape[3]))
    n_cases, n_sources, _, n_samples = source.shape
    order = np.argsort(past[:, :, 0], axis=-1)
    # digamma(n) for whole n, up to a constant that cancels
    digamma = np.concatenate([(0, 0), np.cumsum(1 / np.arange(1, n_samples + neighbors))])
    out = np.zeros((n_cases, n_sources, future.shape[1]))

    def fill(first: int, last: int) -> None:
        _fill(out, source, future, past, order, neighbors, digamma, diagonal, first, last)

    spread(fill, out.size, out.size * seconds_per_pair(n_samples), progress, STEP)
    return out


def seconds_per_pair(n_samples: int) -> float:
    return n_samples * (1.5e-7 + 6e-10 * n_samples ** (2 / 3))


@njit(nogil=True, cache=True, inline="always")
def _near(points: np.ndarray, first: int, last: int, start: int, i: int, radius: float) -> int:
    """Bits for the block at `start`: closer than `radius` to point i in rows `first` to `last`."""
    bits = _ALL
    # Gathering the bits costs about as much as comparing, and is done once for two rows.
    for row in range(first, last, 2):
        other, found = min(row + 1, last - 1), 0
        for place in range(BLOCK):
            j = np.uint64(start) + np.uint64(place)
            near = abs(points[row, j] - points[row, i]) < radius
            near &= abs(points[other, j] - points[other, i]) < radius
            found |= int(near) << place
        bits &= found
    return bits


@njit(nogil=True, cache=True, inline="always")
def _cell(value: float) -> int:
    return int(min(max(2 * value + _CELLS / 2, 0.0), _CELLS - 1.0))


@njit(nogil=True, cache=True, inline="always")
def _enlist(bits: int, start: int, candidates: np.ndarray, count: int) -> int:
    """Append the points that `bits` marks in the block at `start`, and return the new count."""
    end = count + popcount(bits)
    while True:
        # Few blocks hold more than three. Writing that many regardless spares a branch.
        for _ in range(3):
            candidates[np.uint64(count)] = start + popcount((bits & -bits) - 1)
            bits &= bits - 1
            count += 1
        if not bits:
            return end


@njit(nogil=True, cache=True, inline="always")
def _meet(
    points: np.ndarray, n_rows: int, i: int, j: int, nearest: np.ndarray, neighbors: int
) -> None:
    """Sort point j into point i's `nearest` distances."""
    distance = 0.0
    for row in range(n_rows):
        gap = abs(points[row, j] - points[row, i])
        distance = gap if gap > distance else distance
    for rank in range(neighbors + 1):
        kept = nearest[rank]
        nearest[rank] = kept if kept < distance else distance
        distance = kept if kept > distance else distance


@njit(nogil=True, cache=True, inline="always")
def _search(
    points: np.ndarray,
    n: int,
    n_rows: int,
    i: int,
    radius: float,
    nearest: np.ndarray,
    neighbors: int,
    candidates: np.ndarray,
) -> tuple[float, int, int]:
    """The k-th neighbour's distance, if below `radius`, and the columns that were searched."""
    for rank in range(neighbors + 1):
        nearest[rank] = radius
    centre, count = points[0, i], 0
    low: Any = np.int64(i) // BLOCK * BLOCK
    high = low
    while True:
        upward = high < n and points[0, np.uint64(high)] - centre < radius
        if upward:
            count = _enlist(_near(points, 1, n_rows, high, i, radius), high, candidates, count)
            high += BLOCK
        downward = low > 0 and centre - points[0, np.uint64(low - 1)] < radius
        if downward:
            low -= BLOCK
            count = _enlist(_near(points, 1, n_rows, low, i, radius), low, candidates, count)
        if count >= _MET_AT_ONCE or not (upward or downward):
            for place in range(count):
                j: Any = np.uint64(candidates[np.uint64(place)])
                _meet(points, n_rows, i, j, nearest, neighbors)
            radius, count = nearest[neighbors], 0
            if not (upward or downward):
                return radius, int(low), int(high)


@njit(nogil=True, cache=True, inline="always")
def _counts(
    points: np.ndarray, history: int, n_rows: int, i: int, radius: float, low: int, high: int
) -> tuple[int, int, int]:
    """The points within `radius` in the past alone, with the future, and with the source.

    Each count includes point i, which is the formula's "+ 1".
    """
    while points[0, i] - points[0, np.uint64(low + BLOCK - 1)] >= radius:
        low += BLOCK
    while points[0, np.uint64(high - BLOCK)] - points[0, i] >= radius:
        high -= BLOCK
    n_p = n_fp = n_ps = 0
    step = BLOCK
    if n_rows == 3 and high - low > 2 * BLOCK:
        # The past is the sorted row alone, so all between the first block and the last is near.
        step, n_p = high - low - BLOCK, high - low - 2 * BLOCK
        for j in range(np.uint64(low + BLOCK), np.uint64(high - BLOCK)):
            n_fp += abs(points[1, j] - points[1, i]) < radius
            n_ps += abs(points[2, j] - points[2, i]) < radius
    while low < high:
        in_past = _near(points, 0, history, low, i, radius)
        n_p += popcount(in_past)
        n_fp += popcount(in_past & _near(points, history, history + 1, low, i, radius))
        n_ps += popcount(in_past & _near(points, history + 1, n_rows, low, i, radius))
        low += step
    return n_p, n_fp, n_ps


@njit(nogil=True, cache=True, inline="always")
def _mean_local_information(
    points: np.ndarray, n: int, history: int, n_rows: int, neighbors: int, digamma: np.ndarray
) -> float:
    """`points` has rows for the past, the future and the source, and NaN after column n."""
    nearest = np.empty(neighbors + 1)  # the point itself comes first
    candidates = np.empty(_MET_AT_ONCE + 3 * BLOCK, np.int64)
    recent = np.full((_CELLS, _CELLS), np.inf)
    total, radius = 0.0, np.inf
    for point in range(n):
        i: Any = np.uint64(point)
        # The distances last found nearby spare the search most of its candidates. These factors
        # change only its speed, and were the quickest tried at 1,300 and 10,000 steps.
        cell = _cell(points[history, i]), _cell(points[history + 1, i])
        usual = recent[cell] if recent[cell] < np.inf else 2 * radius
        guess = 1.25 * usual + _JITTER
        while True:
            radius, low, high = _search(points, n, n_rows, i, guess, nearest, neighbors, candidates)
            if radius < guess:
                break
            guess = 1.6 * guess if guess < 3 * usual else np.inf
        recent[cell] = radius if recent[cell] > 2 * radius else usual + 0.4 * (radius - usual)

        if radius == 0:  # constant channels
            continue
        n_p, n_fp, n_ps = _counts(points, history, n_rows, i, radius, low, high)
        total += digamma[neighbors] + digamma[n_p] - digamma[n_fp] - digamma[n_ps]
    return total / n / np.log(2.0)


@njit(nogil=True, cache=True)
def _fill(
    out: np.ndarray,
    source: np.ndarray,
    future: np.ndarray,
    past: np.ndarray,
    order: np.ndarray,
    neighbors: int,
    digamma: np.ndarray,
    diagonal: bool,
    first: int,
    last: int,
) -> None:
    n_sources, n_targets = out.shape[1:]
    history, source_history = past.shape[2], source.shape[2]
    points = np.empty((history + 1 + source_history, (source.shape[3] // BLOCK + 1) * BLOCK))
    for job in range(first, last):
        case, pair = divmod(job, n_sources * n_targets)
        t, s = divmod(pair, n_sources)
        if s == t and not diagonal:
            continue
        n = 0
        for sample in order[case, t]:
            for row in range(history):
                points[row, n] = past[case, t, row, sample]
            points[history, n] = future[case, t, sample]
            for row in range(source_history):
                points[history + 1 + row, n] = source[case, s, row, sample]
            present = True
            for row in range(len(points)):
                present &= not np.isnan(points[row, n])
            n += present
        for row in range(len(points)):
            for column in range(n, points.shape[1]):
                points[row, column] = np.nan
        if n > neighbors and len(points) == 3 and neighbors == 4:
            # With the usual sizes as constants, the compiler unrolls the inner loops.
            out[case, s, t] = _mean_local_information(points, n, 1, 3, 4, digamma)
        elif n > neighbors:
            out[case, s, t] = _mean_local_information(
                points, n, history, len(points), neighbors, digamma
            )
        else:
            out[case, s, t] = np.nan
