"""Where a channel holds new information: at its readings, at its switches, above a noise floor."""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calo_core.causal.preprocessing.series import FEWEST_STEPS, Series, innovations

_GLANCE = 2_000
"""Steps that are enough to rule out a kind of signal."""
_REGULAR = 0.9
"""The share of a slower channel's readings that must be on time."""
_ROUNDING = 0.03
"""Of the root mean square difference. Below it lies the rounding of a straight line's digits."""
_MOST_SWITCHES = 0.15
"""As a share of the steps. With more, sums over the switches are near enough to normal."""
NOISE_FLOOR = 0.05
"""As a share of the variance. At 0.003, band-passed noise shows a link in a quarter of runs."""
_PREDICTABLE = 0.003


class Readings(NamedTuple):
    steps: np.ndarray
    """(N,) mask"""
    period: int


def readings(values: np.ndarray) -> Readings | None:
    """Those of a channel that is empty, held or drawn as a straight line between its readings.

    The three have a zero difference of order 0, 1 and 2 in between. A quantised channel has such
    zeros too, but not at regular times.
    """
    known = ~np.isnan(values)
    if len(values) < 2 * FEWEST_STEPS:
        return None
    if not known.all() and (found := _regular(known)):
        return found
    glance = values[len(values) // 2 :][: _GLANCE // 4]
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
    moves[1 : len(sizes) + 1] = sizes > (order - 1) * _ROUNDING * np.sqrt(
        sizes @ sizes / len(sizes)
    )
    return moves


def _regular(moves: np.ndarray) -> Readings | None:
    """A reading that repeats the last one shows no move, so a gap may be several periods."""
    places = np.flatnonzero(moves)
    if len(places) < FEWEST_STEPS:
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


def is_on_off(values: np.ndarray) -> bool:
    """Whether it has two values, or is a rare count; and seldom switches."""
    glance = values[:: len(values) // 50 + 1]
    if len(set(glance[~np.isnan(glance)].tolist())) > 4:
        return False
    known = values[~np.isnan(values)]
    on = known > known.min()
    counted = known.min() == 0 and known.max() < 10 and not np.any(known % 1)
    rare = counted and np.mean(known > 1) < on.mean() / 4
    two = np.all(known[on] == known.max())
    return bool((two or rare) and np.mean(on[1:] != on[:-1]) <= _MOST_SWITCHES)


def mark_filtered(series: Series) -> Series:
    """Mark the signals that their own past predicts almost exactly."""
    smooth = np.flatnonzero((series.autocorrelation > 0.7) & ~series.on_off)
    if not len(smooth):
        return series
    start = max(len(series.age) - _GLANCE, 0) // 2
    window = slice(start, start + _GLANCE)
    glance = replace(
        series,
        values=series.values[smooth, window],
        observed=series.observed[smooth, window],
        age=np.minimum(series.age[window], np.arange(len(series.age[window]))),
    )
    # An autoregression of order 4 is all that a chain of slow processes needs; a filter is not.
    short, long = (innovations(glance, order).var(axis=1) for order in (4, 10))
    filtered = (long < _PREDICTABLE) & (glance.values.var(axis=1) > 0.1) & (long < short / 4)
    signals = list(series.signals)
    for row in smooth[filtered]:
        signals[row] = signals[row]._replace(filtered=True)
    return replace(series, signals=signals) if filtered.any() else series


def with_noise_floor(series: Series, seed: int) -> Series:
    """Add white noise to the filtered signals.

    A filtered or upsampled channel has nothing new outside its band. Whitening would blow up the
    artefacts there, which channels share because they went through one filter.
    """
    if not series.filtered.any():
        return series
    values = series.values.copy()
    for row in np.flatnonzero(series.filtered):
        rng = np.random.default_rng([seed, zlib.crc32(series.channels[row].encode())])
        values[row] += np.sqrt(NOISE_FLOOR) * rng.standard_normal(len(series.age))
    note = f"The finest detail of {series.named(series.filtered)} was ignored: a filter made it."
    return series.with_values(values, note)
