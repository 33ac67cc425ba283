"""Joint counts for many states, in memory that follows the samples.

The samples are sorted by the target's past, then its future, so each state of the target is a run
and only the source's symbols need tallying within it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from calo_core.entropy.samples import Codes

_SOURCES_AT_ONCE = 32


def seconds_per_pair(n_samples: int, n_cells: int) -> float:
    return n_samples * 3e-9


def counter(out: np.ndarray, codes: Codes) -> Callable[[int, int], None]:
    # Codes move up by one, so that a missing cell is symbol 0.
    source = np.ascontiguousarray(codes.source.transpose(0, 2, 1), dtype=np.int32) + 1
    future, past = (np.ascontiguousarray(each, dtype=np.int32) for each in codes[1:3])
    codes = codes._replace(source=source, future=future, past=past)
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
def _run_ends(codes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each position of `order`, where its run of equal codes ends."""
    ends = np.empty(len(order), np.int64)
    end = len(order)
    for position in range(len(order) - 1, -1, -1):
        ends[position] = end
        if position and codes[order[position]] != codes[order[position - 1]]:
            end = position
    return ends


@njit(nogil=True, cache=True, inline="always")
def _tally(
    total: np.ndarray,
    sign: float,
    tallies: np.ndarray,
    symbols: np.ndarray,
    order: np.ndarray,
    start: int,
    stop: int,
    first_source: int,
    n_lanes: int,
    n_log_n: np.ndarray,
    growth: np.ndarray,
) -> None:
    """Add sign * (sum h(n_s) - h(n)) over one run, for each source, leaving out missing cells.

    A tally is stored on top of its run's start. Earlier runs' tallies cannot pass that start, so
    they read as zero and nothing has to be cleared between runs.
    """
    for position in range(start, stop):
        sample = np.uint64(order[position])
        for lane in range(n_lanes):
            cell = np.uint64(symbols[sample, np.uint64(first_source + lane)])
            seen = max(tallies[cell, lane], start)
            tallies[cell, lane] = seen + 1
            total[lane] += sign * growth[np.uint64(seen - start)]
    for lane in range(n_lanes):
        missing = max(tallies[0, lane] - start, 0)
        present = stop - start - missing
        total[lane] -= sign * (n_log_n[np.uint64(missing)] + n_log_n[np.uint64(present)])


@njit(nogil=True, cache=True)
def _fill(out: np.ndarray, codes: Codes, growth: np.ndarray, first: int, last: int) -> None:
    source, future, past, source_size, future_size, past_size, n_log_n = codes
    n_sources, n_targets = out.shape[1:]
    width = min(_SOURCES_AT_ONCE, n_sources)
    n_ps = np.empty((source_size + 1, width), np.int32)
    n_fps = np.empty((source_size + 1, width), np.int32)
    total = np.empty(width)
    n_used = np.empty(n_sources, np.int32)
    every_sample = np.arange(source.shape[1])

    for job in range(first, last):
        case, target = divmod(job, n_targets)
        symbols = source[case]
        order = _sorted_by(future[case, target], future_size, every_sample)
        order = _sorted_by(past[case, target], past_size, order)
        past_ends = _run_ends(past[case, target], order)
        future_ends = _run_ends(future[case, target], order)
        n_used.fill(0)
        for sample in order:
            for index in range(n_sources):
                n_used[index] += symbols[sample, index] > 0

        for lead in range(0, n_sources, width):
            lanes = min(width, n_sources - lead)
            n_ps.fill(0)
            n_fps.fill(0)
            total.fill(0.0)
            start = 0
            while start < len(order):
                stop = past_ends[start]
                # A past that is always followed by the same future leaves nothing to explain.
                if future_ends[start] < stop:
                    _tally(
                        total, -1.0, n_ps, symbols, order, start, stop, lead, lanes, n_log_n, growth
                    )
                    while start < stop:
                        end = min(future_ends[start], stop)
                        if end - start > 1:
                            _tally(
                                total, 1.0, n_fps, symbols, order, start, end, lead, lanes,
                                n_log_n, growth,
                            )  # fmt: skip
                        start = end
                start = stop
            for lane in range(lanes):
                n = n_used[lead + lane]
                out[case, lead + lane, target] = max(total[lane], 0.0) / n if n else np.nan
