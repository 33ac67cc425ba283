"""Taking out of the data what would pass for a link. Every tested method starts here."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from calo_core.causal.preprocessing.deterministic import NO_LEVEL, Curves, remove_curves
from calo_core.causal.preprocessing.evoked import remove_evoked_response
from calo_core.causal.preprocessing.gathering import time_text
from calo_core.causal.preprocessing.level_shifts import find_level_shifts
from calo_core.causal.preprocessing.sampling import mark_filtered, with_noise_floor
from calo_core.causal.preprocessing.seasons import MOST_WAVES, find_seasons, periods
from calo_core.causal.preprocessing.series import MOST_NAMED, Series
from calo_core.causal.preprocessing.tails import compress_tails
from calo_core.causal.preprocessing.trends import trend_degree
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import listed

_SHORTEST_WITH_TREND = 36
_HIGHEST_DEGREE = 12
_STEPS_A_DEGREE = 25


def adjust(series: Series, data: Dataset, skip: Collection[str] = (), seed: int = 0) -> Series:
    """The series after each of the adjustments that it needs and `skip` allows.

    Its notes say what was done. Signals that the clock alone explains are set aside, so fewer
    than two may be left.
    """
    series = mark_filtered(series)
    if "heavy_tails" not in skip:
        series = compress_tails(series)
    if "shared_response" not in skip and not series.on_off.all():
        series = _set_aside(remove_evoked_response(series, data.labels), "the same in every case")
    if len(series.signals) > 1 and not series.on_off.all():
        series = _set_aside(_remove_deterministic(series, data, skip), "fixed by the clock alone")
    return with_noise_floor(series, seed)


def _remove_deterministic(series: Series, data: Dataset, skip: Collection[str]) -> Series:
    """On/off signals have no say: their switches look like shifts, and their cycles are tested."""
    length, voting = series.typical_length(), series.without(series.on_off)
    long = length >= _SHORTEST_WITH_TREND
    seasons = find_seasons(voting) if long and "seasons" not in skip else []
    highest = min(_HIGHEST_DEGREE, length // _STEPS_A_DEGREE) * (long and "trends" not in skip)
    if seasons:
        voting = voting.with_values(Curves(0, seasons).residuals(voting))
    shifts = find_level_shifts(voting) if highest and series.case[-1] == 0 else {}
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
            f"{voting.channels[row]} at {time_text(data, series.position[column])}"
            for column, row in shifts.items()
        ]
        note = f"A lasting jump in level was removed: {listed(where, MOST_NAMED)}."
        made["trends"] = f"{made.get('trends', '')} {note}".strip()
    if seasons:
        named = [lag_text(period, data.step) for period in periods(seasons, length)]
        made["seasons"] = (
            f"A regular cycle with a period of {named[0]} was removed."
            if len(named) == 1
            else f"Regular cycles with periods of {listed(named, MOST_NAMED)} were removed."
        )
    # Given the room, a cycle may also grow, fade or drift, as it does when it scales a trend.
    series = remove_curves(
        series, Curves(degree, seasons, drift=len(seasons) <= min(length // 24, MOST_WAVES))
    )
    return replace(
        series, notes=[*series.notes, *made.values()], adjustments=(*series.adjustments, *made)
    )


def _set_aside(series: Series, reason: str) -> Series:
    """The signals of which an adjustment has left nothing."""
    empty = np.vecdot(series.values, series.values) == 0
    if not empty.any():
        return series
    verb, whose = ("is", "its") if empty.sum() == 1 else ("are", "their")
    note = f"{series.named(empty)} {verb} {reason}, so {whose} direction cannot be told: set aside."
    return series.without(empty, note)
