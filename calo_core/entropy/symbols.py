"""Series as small whole numbers, with -1 for a missing cell."""

import numpy as np
import pandas as pd
from numba import njit

from calo_core.base.parallel import spread

BINNINGS = ("frequency", "width")
_BYTE = np.iinfo(np.int8).max


def code_type(size: int) -> type[np.signedinteger]:
    """The narrowest type for codes below `size`: the work is mostly memory traffic."""
    return np.int8 if size <= _BYTE else np.int32 if size < 2**31 else np.int64


def relabel(series: np.ndarray) -> tuple[np.ndarray, int]:
    """Codes for (n_cases, n_channels, n_timepoints) symbols of any kind, and how many there are."""
    if series.dtype.kind in "biu":
        # One pass finds both a negative and a large symbol.
        if 0 <= np.bitwise_or.reduce(series, axis=None) < _BYTE:
            codes = series.astype(np.int8)
            return codes, int(codes.max()) + 1
    elif series.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            codes = series.astype(np.int8)
        if 0 <= codes.min() <= codes.max() < _BYTE and np.array_equal(codes, series):
            return codes, int(codes.max()) + 1
    wide = np.empty(series.shape, np.int32)
    for channel in range(series.shape[1]):
        symbols = series[:, channel]
        wide[:, channel] = pd.factorize(symbols.ravel())[0].reshape(symbols.shape)
    size = max(int(wide.max()) + 1, 1)
    return wide.astype(code_type(size), copy=False), size


def to_bins(series: np.ndarray, bins: int, binning: str = "frequency") -> np.ndarray:
    """Each value's bin within its own row (the last axis). Equal values share a bin."""
    rows = np.ascontiguousarray(series, dtype=np.float64).reshape(-1, series.shape[-1])
    codes = np.empty(rows.shape, code_type(bins))

    def fill(first: int, last: int) -> None:
        part = rows[first:last]
        if binning == "frequency":
            edges = _frequency_edges(np.sort(part, axis=1), bins)
        else:
            low = np.fmin.reduce(part, axis=1, keepdims=True)
            high = np.fmax.reduce(part, axis=1, keepdims=True)
            edges = low + np.arange(1, bins) * ((high - low) / bins)
        _count_edges_below(part, edges, codes[first:last])

    spread(fill, len(rows), seconds=rows.size * 5e-9)
    return codes.reshape(series.shape)


@njit(nogil=True, cache=True)
def _frequency_edges(ordered: np.ndarray, bins: int) -> np.ndarray:
    """Lower edges that put rank r of n in bin `r * bins // n`, and ties at their middle rank.

    Sending ties up or down as a rule would leave a mostly dry rain gauge, or a mostly saturated
    sensor, in a single bin.
    """
    edges = np.empty((len(ordered), bins - 1))
    for row in range(len(ordered)):
        values = ordered[row]
        n = len(values)
        while n > 0 and np.isnan(values[n - 1]):
            n -= 1
        start = stop = 0
        for edge in range(1, bins):
            # Advance to the first run of equal values whose middle rank reaches this bin.
            while start < n and (stop == start or (start + stop - 1) * bins < 2 * edge * n):
                start = stop
                while stop < n and values[stop] == values[start]:
                    stop += 1
            edges[row, edge - 1] = values[start] if start < n else np.inf
    return edges


@njit(nogil=True, cache=True)
def _count_edges_below(rows: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(rows)):
        values, out = rows[row], codes[row]
        for t in range(len(values)):
            out[t] = -1 if np.isnan(values[t]) else 0
        # A pass per edge is vectorised, which beats a binary search up to about a hundred bins.
        for edge in edges[row]:
            for t in range(len(values)):
                out[t] += values[t] >= edge


def joint_codes(parts: np.ndarray, size: int) -> tuple[np.ndarray, int]:
    """One code for the symbols along axis 2 of (n_cases, n_rows, n_parts, n_samples).

    Returns the codes and a bound on them that never passes the number of samples by much, so
    tables indexed by them follow the data and not the number of possible states.
    """
    n_samples = parts.shape[-1]
    if parts.shape[2] == 0:
        return np.zeros((*parts.shape[:2], n_samples), np.int8), 1
    codes, bound = parts[:, :, 0], size
    missing = parts.min(axis=2) < 0 if parts.shape[2] > 1 and parts.min() < 0 else None
    for index in range(1, parts.shape[2]):
        if bound * size >= 2**62:
            codes, bound = _numbered(codes), n_samples
        bound *= size
        codes = codes.astype(code_type(bound))
        codes *= size
        codes += parts[:, :, index]
    if bound > max(4 * n_samples, 1024):
        missing = codes < 0 if missing is None else missing
        codes, bound = _numbered(codes), n_samples
    if missing is not None:
        codes[missing] = -1
    return codes, bound


def _numbered(codes: np.ndarray) -> np.ndarray:
    """Each row's codes as 0, 1, 2, ..."""
    return np.apply_along_axis(lambda row: pd.factorize(row)[0].astype(np.int32), -1, codes)
