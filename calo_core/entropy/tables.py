"""Joint counts for a middling number of states: one table a pair, one increment a sample."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from calo_core.entropy.samples import Codes


def seconds_per_pair(n_samples: int, n_cells: int) -> float:
    return (0.5 * n_samples + n_cells) * 1e-9


def counter(out: np.ndarray, codes: Codes) -> Callable[[int, int], None]:
    return partial(_fill, out, codes)


@njit(nogil=True, cache=True)
def _fill(out: np.ndarray, codes: Codes, first: int, last: int) -> None:
    source, future, past, source_size, future_size, past_size, n_log_n = codes
    n_sources, n_targets = out.shape[1:]
    # Samples with a missing cell land in a first column or a last row, which are never read.
    width, n_states = source_size + 1, past_size * future_size
    n_fps = np.empty((n_states + 1) * width, np.uint32)
    n_ps = np.zeros(width, np.uint64)
    row_starts = np.empty(source.shape[2], np.uint32)

    for job in range(first, last):
        case, target = divmod(job, n_targets)
        for t in range(len(row_starts)):
            p, f = past[case, target, t], future[case, target, t]
            row_starts[t] = (p * future_size + f if min(p, f) >= 0 else n_states) * width + 1
        for index in range(n_sources):
            symbols = source[case, index]
            n_fps.fill(0)
            for t in range(len(row_starts)):
                n_fps[np.uint64(row_starts[t] + symbols[t])] += 1
            total, n_used = 0.0, 0
            for p in range(past_size):
                n_p = 0
                for state in range(p * future_size, (p + 1) * future_size):
                    n_fp, terms = 0, 0.0
                    for symbol in range(1, width):
                        n = n_fps[np.uint64(state * width + symbol)]
                        n_ps[symbol] += n
                        n_fp += n
                        terms += n_log_n[n]
                    n_p += n_fp
                    total += terms - n_log_n[n_fp]
                for symbol in range(1, width):
                    total -= n_log_n[n_ps[symbol]]
                    n_ps[symbol] = 0
                total += n_log_n[n_p]
                n_used += n_p
            out[case, index, target] = max(total, 0.0) / n_used if n_used else np.nan
