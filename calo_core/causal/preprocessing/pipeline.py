"""Taking out of the data what would pass for a link. Every tested method starts here."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from calo_core.causal.preprocessing.deterministic import NO_LEVEL, Curves, remove_curves
from calo_core.causal.preprocessing.evoked import remove_evoked_response
from calo_core.causal.preprocessing.gathering import time_text
from calo_core.causal.preprocessing.level_shifts import find_level_shifts
from calo_core.causal.preprocessing.sampling import mark_filtered, with_noise_floor
from calo_core.causal.preprocessing.schedules import remove_schedule
from calo_core.causal.preprocessing.seasons import find_seasons, periods
from calo_core.causal.preprocessing.series import MOST_NAMED, Series
from calo_core.causal.preprocessing.tails import compress_tails
from calo_core.causal.preprocessing.trends import trend_degree
from calo_core.data.clock import MONTHS, SECONDS
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import listed

_SHORTEST_WITH_TREND = 36
_HIGHEST_DEGREE = 12
_STEPS_A_DEGREE = 25
HELD = 0.85
"""The share of steps that repeat the one before, from which a channel counts as set by hand."""
_DAYS = {unit: seconds / SECONDS["day"] for unit, seconds in SECONDS.items()}
_DAYS |= {unit: months * 365.25 / 12 for unit, months in MONTHS.items()}
_BY_THE_CLOCK = "fixed by the clock alone"


def adjust(series: Series, data: Dataset, skip: Collection[str] = (), seed: int = 0) -> Series:
    """The series after each of the adjustments that it needs and `skip` allows.

    Its notes say what was done. Signals that the clock alone explains are set aside, so fewer
    than two may be left.
    """
    series = mark_filtered(_without_runaways(series))
    if "heavy_tails" not in skip:
        series = compress_tails(series)
    if "shared_response" not in skip and not series.on_off.all():
        series = _set_aside(remove_evoked_response(series, data.labels), "the same in every case")
    period = 0
    waves: list[float] = []
    if _votes(series) and series.typical_length() >= _SHORTEST_WITH_TREND and "seasons" not in skip:
        # Without its noise floor, a filtered rhythm would be as steady as a wave.
        voting = with_noise_floor(series, seed).without(series.on_off)
        period, waves = find_seasons(voting, [*_calendar(series, data)])
    if period:
        series = _set_aside(remove_schedule(series, period), _BY_THE_CLOCK)
    if _votes(series):
        series = _set_aside(_remove_curves(series, waves, data, skip), _BY_THE_CLOCK)
    if period or waves:
        series = _noting_cycles(series, [1 / period, *waves] if period else waves, data)
    return with_noise_floor(series, seed)


def _without_runaways(series: Series) -> Series:
    """Set aside a signal whose every change is a fixed multiple of the one before.

    Once it has grown fiftyfold so, its noise is lost beside its path, and any signal with the
    same rate predicts it.
    """
    away, notes = np.zeros(len(series.signals), bool), []
    for row in np.flatnonzero(series.autocorrelation > 0.9).tolist():
        changes = np.diff(series.values[row])
        before, after = changes[:-1] * series.rows(2)[2:], changes[1:] * series.rows(2)[2:]
        rate = before @ after / (before @ before + 1e-300)
        exact = rate * (before @ after) > 0.9 * (after @ after)
        if exact and rate > 50 ** (1 / series.typical_length()):
            away[row] = True
            notes.append(
                f"{series.named([row])} grows by about {100 * (rate - 1):.2g}% a step, which "
                "drowns all that moves it: set aside. Choose earlier steps, or its logarithm."
            )
    return series.without(away, *notes)


def _votes(series: Series) -> bool:
    """On/off signals have no say: their switches look like shifts, and their cycles are tested."""
    return len(series.signals) > 1 and not series.on_off.all()


def _calendar(series: Series, data: Dataset) -> dict[float, str]:
    """The calendar's cycles that a stretch holds twice, by their length in steps."""
    if data.step is None or data.step.unit not in _DAYS:
        return {}
    days = data.step.size * _DAYS[data.step.unit]
    lengths = {round(_DAYS[unit] / days, 6): f"a {unit}" for unit in ("day", "week", "year")}
    return {
        steps: word for steps, word in lengths.items() if 2 <= steps <= series.typical_length() / 2
    }


def _noting_cycles(series: Series, frequencies: list[float], data: Dataset) -> Series:
    calendar = _calendar(series, data)
    named = [
        calendar.get(each) or lag_text(each, data.step)
        for each in periods(frequencies, series.typical_length(), [*calendar])
    ]
    note = (
        f"A regular cycle with a period of {named[0]} was removed."
        if len(named) == 1
        else f"Regular cycles with periods of {listed(named, MOST_NAMED)} were removed."
    )
    notes, adjustments = [*series.notes, note], (*series.adjustments, "seasons")
    return replace(series, notes=notes, adjustments=adjustments, cycles=tuple(frequencies))


def _remove_curves(
    series: Series, seasons: list[float], data: Dataset, skip: Collection[str]
) -> Series:
    length, voting = series.typical_length(), series.without(series.on_off)
    long = length >= _SHORTEST_WITH_TREND
    highest = min(_HIGHEST_DEGREE, length // _STEPS_A_DEGREE) * (long and "trends" not in skip)
    if seasons:
        voting = voting.with_values(Curves(0, seasons).residuals(voting))
    if experiment := _is_experiment(series):
        highest = min(highest, 1)
    jumps = highest and series.case[-1] == 0 and not experiment
    shifts = find_level_shifts(voting) if jumps else {}
    if shifts:
        series, voting = series.broken_at([*shifts]), voting.broken_at([*shifts])
        highest = min(highest, series.typical_length() // _STEPS_A_DEGREE)
    degree, trending = trend_degree(voting, highest)
    if seasons or shifts:
        degree = max(degree, 0)
    elif degree == NO_LEVEL or (degree == 0 and "offsets" in skip):
        return series

    made = {}
    if trending.any():
        made["trends"] = f"A trend in {voting.named(trending)} was removed."
    elif not (seasons or shifts):
        made["offsets"] = "Each stretch of the data has its own level, which was removed."
    if shifts:
        where = [
            f"{voting.named([row])} at {time_text(data, series.position[column])}"
            for column, row in shifts.items()
        ]
        note = f"A lasting jump in level was removed: {listed(where, MOST_NAMED)}."
        made["trends"] = f"{made.get('trends', '')} {note}".strip()
    # Given the room, a cycle may also grow, fade or drift, as it does when it scales a trend.
    series = remove_curves(series, Curves(degree, seasons, drift=len(seasons) <= length // 24))
    return replace(
        series, notes=[*series.notes, *made.values()], adjustments=(*series.adjustments, *made)
    )


def _is_experiment(series: Series) -> bool:
    """Whether a channel is set and then held, and a free one follows it: no trend, but the link."""
    held = series.held > HELD
    shared = series.values[held] @ series.values[~held].T / len(series.age)
    return bool(np.abs(shared).max(initial=0) > 0.3)


def _set_aside(series: Series, reason: str) -> Series:
    """The signals of which an adjustment has left nothing."""
    empty = np.vecdot(series.values, series.values) == 0
    verb, whose = ("is", "its") if empty.sum() == 1 else ("are", "their")
    note = f"{series.named(empty)} {verb} {reason}, so {whose} direction cannot be told: set aside."
    return series.without(empty, note)
