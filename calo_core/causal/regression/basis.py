"""Basis functions: the ways in which a signal can enter a target's model.

A term is a row of six whole numbers: its target, its form, a source and its lag, and for a
product a second source and its lag (else -1 and 0). Tables of terms are (n, 6) arrays.
"""

import numpy as np
from numba import njit

TARGET, FORM, SOURCE, LAG, PARTNER, PARTNER_LAG = range(6)

NO_TERMS = np.empty((0, 6), np.int64)

KERNELS = np.array([[1.0, 0, 0], [1, 1, 0], [1, 1, 1], [1, -2, 1], [1, -1, 0]])
"""The linear forms, as weights on neighbouring lags: one lag, spread delays and changes."""

LINE = 0
SQUARE, FOLD, STEP, CUBE, BUMP, WAVE, HIGH, LOW, PRODUCT = range(len(KERNELS), len(KERNELS) + 9)
CURVES = (SQUARE, FOLD, STEP, CUBE, BUMP, WAVE, HIGH, LOW)
"""Maps of a standardised source x: x^2, |x|, x / (0.5 + |x|), x^3, 1 / (1 + 2 x^2)^2, x times
that, and soft steps at x = 2.2 and -2.2. With the straight line they follow most curves."""

WIDTHS = np.array([*np.count_nonzero(KERNELS, axis=1), *[1] * 9])
"""How many neighbouring lags each form reads."""


def terms_of(
    target: np.ndarray | int,
    form: np.ndarray | int,
    source: np.ndarray | int,
    lag: np.ndarray | int,
    partner: np.ndarray | int = -1,
    partner_lag: np.ndarray | int = 0,
) -> np.ndarray:
    """A table of terms from columns that broadcast against each other."""
    fields = (target, form, source, lag, partner, partner_lag)
    table = np.empty((*np.broadcast(*fields).shape, len(fields)), np.int64)
    for index, field in enumerate(fields):
        table[..., index] = field
    return table.reshape(-1, len(fields))


def distinct(terms: np.ndarray) -> np.ndarray:
    """Each term once, by target and then in the order given."""
    sizes = terms.max(axis=0, initial=0) + 2
    _, first = np.unique(np.ravel_multi_index(tuple(terms.T + 1), sizes), return_index=True)
    return terms[first[np.lexsort((first, terms[first, TARGET]))]]


def owners(terms: np.ndarray) -> np.ndarray:
    """(n, 2): the signals other than its target that each term reads, or -1."""
    channels = terms[:, [SOURCE, PARTNER]]
    return np.ascontiguousarray(np.where(channels == terms[:, :1], -1, channels))


def middle_lags(terms: np.ndarray) -> np.ndarray:
    """Each term's lag or, for a spread delay, its middle one."""
    return terms[:, LAG] + (WIDTHS[terms[:, FORM]] - 1) // 2


def reach(terms: np.ndarray) -> int:
    """The longest lag that any of the terms reads."""
    last = terms[:, LAG] + WIDTHS.take(terms[:, FORM]) - 1
    return max([1, *last.tolist(), *terms[:, PARTNER_LAG].tolist()])


def spans(terms: np.ndarray, count: int) -> list[slice]:
    """Where each of `count` targets lies in a table that is sorted by target."""
    edges = np.searchsorted(terms[:, TARGET], np.arange(count + 1)).tolist()
    return list(map(slice, edges, edges[1:]))


def columns(values: np.ndarray, terms: np.ndarray, used: np.ndarray, start: int) -> np.ndarray:
    """(terms, steps): the terms from step `start` on, times the weights `used` of those steps."""
    table = np.empty((len(terms), len(used)))
    _fill(values, terms, used, start, table)
    return table


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _fill(
    values: np.ndarray, terms: np.ndarray, used: np.ndarray, start: int, table: np.ndarray
) -> None:
    for row in range(len(terms)):
        form, first, out = terms[row, FORM], start - terms[row, LAG], table[row]
        x = values[terms[row, SOURCE], first:]
        if form < SQUARE:
            near, far = KERNELS[form, 1], KERNELS[form, 2]
            y = values[terms[row, SOURCE], first - (near != 0) :]
            z = values[terms[row, SOURCE], first - 2 * (far != 0) :]
            for t in range(len(used)):
                out[t] = used[t] * (x[t] + near * y[t] + far * z[t])
        elif form == PRODUCT:
            y = values[terms[row, PARTNER], start - terms[row, PARTNER_LAG] :]
            for t in range(len(used)):
                out[t] = used[t] * x[t] * y[t]
        else:
            for t in range(len(used)):
                out[t] = used[t] * curve(form, x[t])


@njit(inline="always", fastmath=True, error_model="numpy")
def curve(form: int, x: float) -> float:
    if form == SQUARE:
        return x * x
    if form == FOLD:
        return abs(x)
    if form == STEP:
        return x / (0.5 + abs(x))
    if form == CUBE:
        return x * x * x
    if form >= HIGH:
        past = (x if form == HIGH else -x) - 2.2
        return past / np.sqrt(0.05 + past * past)
    return (x if form == WAVE else 1.0) / (1 + 2 * x * x) ** 2
