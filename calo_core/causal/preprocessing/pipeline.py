"""Taking out of the data what would pass for a link. Every tested method starts here."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from calo_core.base.progress import Progress, silent
from calo_core.causal.preprocessing.deterministic import NO_LEVEL, fit_baseline, trend_degree
from calo_core.causal.preprocessing.level_shifts import find_jumps
from calo_core.causal.preprocessing.seasons import find_cycles, periods
from calo_core.causal.preprocessing.series import (
    MOST_NAMED,
    Baseline,
    Series,
    gather,
    innovations,
    time_text,
)
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import listed

_HEAVY_KURTOSIS = 8
_LASTING = 0.5
"""Extremes last if their squares correlate this much from one step to the next."""
_TAME_KURTOSIS = 6
_SHORTEST_WITH_TREND = 36
_HIGHEST_DEGREE = 12


def prepare(data: Dataset, skip: Collection[str] = (), progress: Progress = silent) -> Series:
    """The usable channels after each of the `ADJUSTMENTS` that they need and `skip` allows.

    Its notes say what was done. Channels that the clock alone explains are set aside, so fewer
    than two may be left.
    """
    series = gather(data)
    if "heavy_tails" not in skip:
        series = _tame_tails(series)
    if "shared_response" not in skip:
        series = _remove_shared_response(series, data.labels)
    progress(0.3, "Looking for trends and cycles")
    return _remove_baseline(series, data, skip)


def _tame_tails(series: Series) -> Series:
    """Compress what lies far out, and leave the bulk of the values on their own scale."""
    heavy = np.flatnonzero(_is_heavy(series.values, series.samples()))
    if len(heavy):
        # The tail of a trial's opening transient is no surprise, and is left as it is.
        surprises = innovations(series.without(~np.isin(np.arange(len(series.values)), heavy)), 1)
        heavy = heavy[_is_heavy(surprises, series.samples(1)[heavy], _TAME_KURTOSIS)]
    if not len(heavy):
        return series
    values = series.values.copy()
    for index in heavy:
        values[index] = _compressed(values[index], series.observed[index])
    names = listed([series.channels[index] for index in heavy], MOST_NAMED)
    return series.with_values(values, f"Extreme values in {names} were given less weight.")


def _is_heavy(
    values: np.ndarray, samples: np.ndarray | int, kurtosis: float = _HEAVY_KURTOSIS
) -> np.ndarray:
    squares = values**2
    return samples * np.vecdot(squares, squares) > kurtosis * squares.sum(axis=-1) ** 2


def _compressed(values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    sample = values[observed][:: len(values) // 2000 + 1]
    centre = np.partition(sample, len(sample) // 2)[len(sample) // 2]
    # Rain is mostly zero: its scale is that of the hours in which it rains.
    distances = np.abs(sample - centre)
    distances = distances[distances > 1e-12]
    scale = (
        np.partition(distances, len(distances) // 2)[len(distances) // 2] if len(distances) else 1
    )
    extremes = values**2 - 1
    if extremes[1:] @ extremes[:-1] > _LASTING * (extremes @ extremes):
        # A flood is no glitch, and what it does downstream is in proportion.
        return np.arcsinh((values - centre) / min(3, 12 * scale))
    values = (values - centre) / (3 * scale)
    for _ in range(4):
        values = np.arcsinh(values)
        if not _is_heavy(values - values.mean(), len(values), _TAME_KURTOSIS):
            break
    return values


def _remove_shared_response(series: Series, labels: np.ndarray | None) -> Series:
    """Subtract the average trial, class by class, where it is more than chance would give."""
    if series.case[-1] < 2:
        return series
    classes = np.zeros(series.case[-1] + 1, int)
    if labels is not None:
        _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        classes = np.where(sizes[classes] >= 3, classes + 1, 0)
    slots = classes[series.case] * (series.position.max() + 1) + series.position

    def totals(rows: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(slots, row) for row in rows])

    order = min(4, max(1, series.typical_length() // 10))
    surprises = innovations(series, order)
    # Products between different trials, scaled by their own spread: about standard normal.
    energies = surprises**2
    squares = totals(energies)
    agreement = (totals(surprises) ** 2 - squares).sum(axis=1)
    chance = np.sqrt(2 * np.maximum((squares**2 - totals(energies**2)).sum(axis=1), 1e-300))
    if (agreement / chance).max() < 2.5 + np.sqrt(np.log(len(surprises))):
        return series
    counts = totals(series.observed)
    trials = counts[:, slots]
    means = totals(series.values * series.observed)[:, slots] / np.maximum(trials, 1)
    observed = series.observed & (trials > 1)
    values = (series.values - means) * np.sqrt(trials / np.maximum(trials - 1, 1))
    freedom = series.freedom * (1 - np.count_nonzero(counts > 1) / np.count_nonzero(observed))
    whom = "the cases of each class" if len(np.unique(classes)) > 1 else "all cases"
    exact = np.vecdot(values, values) < 1e-12 * len(slots)
    series = replace(series, observed=observed, freedom=freedom).with_values(
        values, f"The course that {whom} share was removed."
    )
    return _set_aside(series, exact, "the same in every case")


def _remove_baseline(series: Series, data: Dataset, skip: Collection[str]) -> Series:
    if len(series.channels) < 2:
        return series
    length = series.typical_length()
    long = length >= _SHORTEST_WITH_TREND
    cycles = find_cycles(series) if long and "seasons" not in skip else []
    highest = min(_HIGHEST_DEGREE, length // 25) if long and "trends" not in skip else 0
    steady = series.with_values(fit_baseline(series, 0, cycles)[0]) if cycles else series
    jumps = find_jumps(steady) if highest and series.case[-1] == 0 else {}
    if jumps:
        series, steady = series.broken_at([*jumps]), steady.broken_at([*jumps])
        highest = min(highest, series.typical_length() // 25)
    degree, trending = trend_degree(steady, highest)
    if cycles or jumps:
        degree = max(degree, 0)
    elif degree == NO_LEVEL or (degree == 0 and "offsets" in skip):
        return series

    starts, stops = series.stretches()
    # Given the room, a cycle may also grow, fade or drift, as it does when it scales a trend.
    drift = len(cycles) * 24 <= length
    fitted = degree + 1 + (4 if drift else 2) * len(cycles)
    series = replace(
        series, observed=series.observed & np.repeat(stops - starts > fitted, stops - starts)
    )
    left, _ = fit_baseline(series, degree, cycles, drift)
    notes = []
    if trending.any():
        names = listed([series.channels[index] for index in np.flatnonzero(trending)], MOST_NAMED)
        notes.append(f"A trend in {names} was removed.")
    elif not (cycles or jumps):
        notes.append("Each stretch of the data has its own level, which was removed.")
    if jumps:
        where = [
            f"{series.channels[channel]} at {time_text(data, series.position[jump])}"
            for jump, channel in jumps.items()
        ]
        notes.append(f"A lasting jump in level was removed: {listed(where, MOST_NAMED)}.")
    remaining = np.vecdot(left, left)
    exact = remaining < 1e-13 * len(series.age)
    if cycles:
        named = [lag_text(period, data.step) for period in periods(cycles, length)]
        notes.append(
            f"A regular cycle with a period of {named[0]} was removed."
            if len(named) == 1
            else f"Regular cycles with periods of {listed(named, MOST_NAMED)} were removed."
        )
    if cycles and remaining.min() < 1e-4 * len(series.age):
        wavy, _ = fit_baseline(series, degree)
        exact |= remaining < 1e-4 * np.vecdot(wavy, wavy)
    spent = np.minimum(stops - starts, fitted).sum() / len(series.age)
    series = replace(
        series,
        freedom=series.freedom * (1 - spent),
        baseline=Baseline(degree, cycles, drift),
        leak=spent,
    )
    return _set_aside(series.with_values(left, *notes), exact, "fixed by the clock alone")


def _set_aside(series: Series, exact: np.ndarray, reason: str) -> Series:
    if not exact.any():
        return series
    names = listed([series.channels[index] for index in np.flatnonzero(exact)], MOST_NAMED)
    verb, whose = ("is", "its") if exact.sum() == 1 else ("are", "their")
    return series.without(
        exact, f"{names} {verb} {reason}, so {whose} direction cannot be told: set aside."
    )
