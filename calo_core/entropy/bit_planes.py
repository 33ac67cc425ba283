"""Joint counts for few states: one bit a sample and symbol, so a count is AND plus popcount."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numba import njit

from calo_core.entropy.samples import Codes


def seconds_per_pair(n_samples: int, n_cells: int) -> float:
    return n_cells * (n_samples / 64 * 0.1 + 0.6) * 1e-9


def counter(out: np.ndarray, codes: Codes) -> Callable[[int, int], None]:
    # Where no source cell is missing, the last symbol's counts follow from the others.
    complete = bool(codes.source.min() >= 0)
    source = _planes(codes.source, codes.source_size - complete)
    # The innermost loop runs in vector instructions, so it takes the longer axis: words or sources.
    long = source.shape[3] > max(source.shape[1], 32)
    source = source.transpose((0, 2, 1, 3) if long else (0, 2, 3, 1)).copy()
    future, past = _planes(codes.future, codes.future_size), _planes(codes.past, codes.past_size)
    return partial(_fill, out, source, future, past, complete, long, codes.n_log_n)


@njit(nogil=True, cache=True)
def popcount(word: int) -> int:
    """The number of set bits. The compiler knows this idiom, and makes one instruction of it."""
    u = np.uint64
    x = u(word) - ((u(word) >> u(1)) & u(0x5555555555555555))
    x = (x & u(0x3333333333333333)) + ((x >> u(2)) & u(0x3333333333333333))
    x = (x + (x >> u(4))) & u(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((x * u(0x0101010101010101)) >> u(56)))


def _planes(codes: np.ndarray, size: int) -> np.ndarray:
    """(n_cases, n_rows, size, n_words): which samples show each symbol. Words come in fours."""
    planes = np.zeros((*codes.shape[:2], size, -(-codes.shape[2] // 256) * 4), np.int64)
    for symbol in range(size):
        packed = np.packbits(codes == symbol, axis=-1, bitorder="little")
        planes.view(np.uint8)[:, :, symbol, : packed.shape[-1]] = packed
    return planes


@njit(inline="always")
def _overlaps_along_words(counts: np.ndarray, mask: np.ndarray, plane: np.ndarray) -> None:
    """Add the bits that each source shares with `mask`. `plane` is (n_sources, n_words)."""
    for s in range(len(counts)):
        n = 0
        for w in range(len(mask)):
            n += popcount(mask[w] & plane[s, w])
        counts[s] += n


@njit(inline="always")
def _overlaps_along_sources(counts: np.ndarray, mask: np.ndarray, plane: np.ndarray) -> None:
    """The same for a `plane` of (n_words, n_sources)."""
    for four in range(len(mask) // 4):
        w = 4 * four
        a, b, c, d = mask[w], mask[w + 1], mask[w + 2], mask[w + 3]
        for s in range(len(counts)):
            n = popcount(a & plane[w, s]) + popcount(b & plane[w + 1, s])
            n += popcount(c & plane[w + 2, s]) + popcount(d & plane[w + 3, s])
            counts[s] += n


@njit(nogil=True, cache=True)
def _fill(
    out: np.ndarray,
    source: np.ndarray,
    future: np.ndarray,
    past: np.ndarray,
    complete: bool,
    long: bool,
    n_log_n: np.ndarray,
    first: int,
    last: int,
) -> None:
    n_counted, n_words, n_sources = source.shape[1], past.shape[3], out.shape[1]
    mask, total = np.empty(n_words, np.int64), np.zeros(n_sources)
    n_ps = np.zeros((n_counted + 1, n_sources), np.int64)
    n_fps, seen, n_all = np.zeros_like(n_ps[0]), np.zeros_like(n_ps[0]), np.zeros_like(n_ps[0])

    for job in range(first, last):
        case, target = divmod(job, out.shape[2])
        total[:], n_all[:] = 0, 0
        for p in range(past.shape[2]):
            n_ps[:] = 0
            for f in range(future.shape[2]):
                n_fp, seen[:] = 0, 0
                for word in range(n_words):
                    mask[word] = past[case, target, p, word] & future[case, target, f, word]
                    n_fp += popcount(mask[word])
                for symbol in range(n_counted if n_fp else 0):
                    if long:
                        _overlaps_along_words(n_fps, mask, source[case, symbol])
                    else:
                        _overlaps_along_sources(n_fps, mask, source[case, symbol])
                    for s in range(n_sources):
                        n, n_fps[s] = n_fps[s], 0
                        n_ps[symbol, s] += n
                        seen[s] += n
                        total[s] += n_log_n[np.uint64(n)]
                for s in range(n_sources):
                    rest = n_fp - seen[s] if complete else 0
                    n_ps[n_counted, s] += rest
                    total[s] += n_log_n[np.uint64(rest)] - n_log_n[np.uint64(seen[s] + rest)]
            for s in range(n_sources):
                n_p = 0
                for symbol in range(n_counted + 1):
                    n_p += n_ps[symbol, s]
                    total[s] -= n_log_n[np.uint64(n_ps[symbol, s])]
                total[s] += n_log_n[np.uint64(n_p)]
                n_all[s] += n_p
        for s in range(n_sources):
            out[case, s, target] = max(total[s], 0.0) / n_all[s] if n_all[s] else np.nan
