"""Joint counts for many states, in memory that follows the samples.

The samples are sorted by the target's past, then its future, so each state of the target is a run
and only the source's symbols need tallying within it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from calo_core.entropy.samples import Codes


def seconds_per_pair(n_samples: int, n_cells: int) -> float:
    return n_samples * 3e-9


def counter(out: np.ndarray, codes: Codes) -> Callable[[int, int], None]:
    return partial(_fill, out, codes, np.diff(codes.n_log_n))


@njit(nogil=True, cache=True)
def _sorted_by(codes: np.ndarray, size: int, order: np.ndarray) -> np.ndarray:
    """A stable counting sort of `order` by `codes`, which drops the samples that are missing."""
    starts = np.zeros(size + 1, np.int64)
    for sample in order:
        if codes[sample] >= 0:
            starts[codes[sample] + 1] += 1
    for code in range(size):
        starts[code + 1] += starts[code]
    result = np.empty(starts[size], np.int64)
    for sample in order:
        code = codes[sample]
        if code >= 0:
            result[starts[code]] = sample
            starts[code] += 1
    return result


@njit(nogil=True, cache=True)
def _fill(out: np.ndarray, codes: Codes, growth: np.ndarray, first: int, last: int) -> None:
    """A sample that finds n in a tally adds growth[n] = h(n + 1) - h(n) to that tally's sum.

    A tally is stored on top of its run's start. Earlier runs' tallies cannot pass that start, so
    they read as zero and nothing has to be cleared between runs.
    """
    n_ps, n_fps = np.empty(codes.source_size, np.uint32), np.empty(codes.source_size, np.uint32)
    for job in range(first, last):
        case, target = divmod(job, out.shape[2])
        future, past = codes.future[case, target], codes.past[case, target]
        order = _sorted_by(future, codes.future_size, np.arange(len(past)))
        order = _sorted_by(past, codes.past_size, order)
        starts = np.zeros((len(order), 2), np.uint32)
        for at in range(1, len(order)):
            same_past = past[order[at]] == past[order[at - 1]]
            same_both = same_past and future[order[at]] == future[order[at - 1]]
            starts[at, 0] = starts[at - 1, 0] if same_past else at
            starts[at, 1] = starts[at - 1, 1] if same_both else at
        u = np.uint64
        for index in range(out.shape[1]):
            symbols = codes.source[case, index]
            n_ps[:] = 0
            n_fps[:] = 0
            total, n, n_p, n_fp = 0.0, 0, u(0), u(0)
            for at in range(len(order)):
                symbol = symbols[u(order[at])]
                if symbol >= 0:
                    s, p, fp = u(symbol), u(starts[at, 0]), u(starts[at, 1])
                    n_p, n_fp = max(n_p, p), max(n_fp, fp)
                    a, b = max(n_ps[s], p), max(n_fps[s], fp)
                    total += growth[b - fp] - growth[a - p] + growth[n_p - p] - growth[n_fp - fp]
                    n_ps[s], n_fps[s] = a + u(1), b + u(1)
                    n_p, n_fp, n = n_p + u(1), n_fp + u(1), n + 1
            out[case, index, target] = max(total, 0.0) / n if n else np.nan
