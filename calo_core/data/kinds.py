"""A channel's kind: continuous, on/off, states or slower. Ask `Dataset.kinds` for it."""

from typing import Literal, NamedTuple

import numpy as np

OFF_AND_ON: dict[float, str] = {0: "off", 1: "on"}
_GLANCE = 500
"""Steps that are enough to rule out a kind."""
_FEWEST_READINGS = 20
_REGULAR = 0.9
"""The share of a slower channel's readings that must be on time."""
_ROUNDING = 0.03
"""Of the root mean square difference. Below it lies the rounding of a straight line's digits."""


class Readings(NamedTuple):
    steps: np.ndarray
    """(N,) mask"""
    period: int


class ChannelKind(NamedTuple):
    name: Literal["continuous", "on/off", "states", "slower"]
    words: dict[float, str]
    """By value, for a channel of states or of just two values."""
    readings: Readings | None = None


def kind_of(values: np.ndarray, states: tuple[str, ...] = ()) -> ChannelKind:
    """`values` are one channel's, of all cases. `states` are the words of its codes, if any."""
    if states:
        return ChannelKind("states", dict(enumerate(states)))
    words = two_levels(values) if (on_off := is_on_off(values)) else {}
    if found := readings(values):
        return ChannelKind("slower", words, found)
    return ChannelKind("on/off" if on_off else "continuous", words)


def is_on_off(values: np.ndarray) -> bool:
    """Whether it has two values, or is a count that seldom passes 1."""
    if len(levels(values[:: len(values) // 50 + 1])) > 4 or is_empty(values):
        return False
    known = values[~np.isnan(values)]
    counted = known.min() == 0 and known.max() < 10 and is_whole(known)
    return bool(two_levels(known) or (counted and np.mean(known > 1) < np.mean(known > 0) / 4))


def two_levels(values: np.ndarray) -> dict[float, str]:
    """The word for each of just two values; else nothing."""
    low, high = ends(values)
    if not low < high or np.any((low < values) & (values < high)):
        return {}
    return OFF_AND_ON if (low, high) == (0, 1) else {low: "low", high: "high"}


def ends(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest number; NaN if there is none."""
    return float(np.fmin.reduce(values, initial=np.nan)), float(
        np.fmax.reduce(values, initial=np.nan)
    )


def levels(values: np.ndarray) -> np.ndarray:
    return np.unique(values[~np.isnan(values)])


def is_empty(values: np.ndarray) -> bool:
    return bool(np.isnan(values[0]) and np.isnan(values).all())


def is_whole(values: np.ndarray) -> bool:
    return bool(((values == np.rint(values)) | np.isnan(values)).all())


def readings(values: np.ndarray) -> Readings | None:
    """Those of a channel that is empty, held or drawn as a straight line between its readings.

    The three have a zero difference of order 0, 1 and 2 in between. A quantised channel has such
    zeros too, but not at regular times.
    """
    known = ~np.isnan(values)
    if len(values) < 2 * _FEWEST_READINGS:
        return None
    if not known.all() and (found := _regular(known)):
        return found
    glance = values[len(values) // 2 :][:_GLANCE]
    for order in (1, 2):
        if np.count_nonzero(_moves(glance, order)) > 0.55 * len(glance):
            continue
        moves = _moves(values, order)
        if len(np.unique(values[moves])) > 2 and (found := _regular(moves)):
            return found._replace(steps=found.steps & known)
    return None


def _moves(values: np.ndarray, order: int) -> np.ndarray:
    """Mask of the steps at which the first or the second difference is not zero."""
    sizes = np.abs(np.diff(values, order))
    sizes[np.isnan(sizes)] = 0
    moves = np.zeros(len(values), bool)
    rounding = (order - 1) * _ROUNDING * np.sqrt(sizes @ sizes / len(sizes))
    moves[1 : len(sizes) + 1] = sizes > rounding
    return moves


def _regular(moves: np.ndarray) -> Readings | None:
    """A reading that repeats the last one shows no move, so a gap may be several periods."""
    places = np.flatnonzero(moves)
    if len(places) < _FEWEST_READINGS:
        return None
    gaps = np.diff(places)
    period = int(np.bincount(gaps).argmax())
    # Months differ in length, and two clocks drift, by up to a tenth.
    multiples = np.maximum(np.round(gaps / period), 1).astype(int)
    on_time = np.abs(gaps - multiples * period) <= period // 10
    if period < 2 or on_time.mean() < _REGULAR or np.mean(multiples == 1) < 0.5:
        return None
    steps = moves.copy()
    for place, multiple in zip(places[:-1][on_time], multiples[on_time], strict=True):
        if multiple > 1:
            steps[place : place + multiple * period : period] = True
    return Readings(steps, period)


def roughness(values: np.ndarray) -> tuple[float, float]:
    """Of (column, row), the mean difference between cells side by side, and above each other."""
    steps = (np.abs(np.diff(values, axis=axis)) for axis in (0, 1))
    across, down = (np.nansum(step) / max(np.sum(step >= 0), 1) for step in steps)
    return across, down
