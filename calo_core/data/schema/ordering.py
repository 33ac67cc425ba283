"""Putting rows in order: by case, then by time."""

import numpy as np
import pandas as pd

from calo_core.data.decisions import Reading
from calo_core.data.wording import counted

_HOUR = np.timedelta64(1, "h")


def rise(times: np.ndarray, series: np.ndarray) -> bool:
    """Whether each series' rows come in order of time, with no time twice."""
    if (series[1:] < series[:-1]).any():
        order = np.argsort(series.astype(np.min_scalar_type(series.max())), kind="stable")
        times, series = times[order], series[order]
    return bool(((times[1:] > times[:-1]) | (series[1:] != series[:-1])).all())


def restarts(times: np.ndarray, groups: np.ndarray) -> np.ndarray | None:
    """Per row, a number for its run, if the clock starts afresh within a case."""
    order = np.argsort(groups, kind="stable")
    ticks = times[order].astype(float)
    new_case = np.diff(groups[order], prepend=-1) != 0
    steps = np.where(new_case, 0, np.diff(ticks, prepend=ticks[0]))
    if np.sum(steps < 0) > np.sum(steps > 0):
        ticks, steps = -ticks, -steps
    back = steps < 0
    if not back.any():
        return None
    firsts = np.flatnonzero(new_case)
    case = np.cumsum(new_case) - 1
    low, high = np.minimum.reduceat(ticks, firsts)[case], np.maximum.reduceat(ticks, firsts)[case]
    starts = np.flatnonzero(back | new_case)
    early = (ticks - low <= 0.1 * (high - low))[starts]
    lengths = np.diff(starts, append=len(ticks))
    if early.mean() < 0.9 or np.median(lengths) < 4 or lengths.min() < 2:
        return None
    runs = np.empty(len(ticks), np.int64)
    runs[order] = np.cumsum(back | new_case) - 1
    return runs


def finest_run(times: np.ndarray, runs: np.ndarray) -> np.ndarray | None:
    """Its rows, where tables of years, quarters and months of one period stand below each other."""
    if times.dtype.kind != "M" or runs.max() > 3:
        return None
    steps = np.array([np.median(np.abs(np.diff(times[runs == run]))) for run in np.unique(runs)])
    shortest, second = np.sort(steps)[:2]
    return np.flatnonzero(runs == steps.argmin()) if second > 2.5 * shortest else None


def timed_by_place(times: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """With stamps for the rows between two others that lie just as many steps apart."""
    known = np.flatnonzero(~np.isnan(times))
    if len(known) < 3:
        return times
    apart, spans = np.diff(known), np.diff(times[known])
    paces = spans.astype(float) / apart
    usual = np.median(paces)
    fitting = (np.abs(paces - usual) < 0.1 * abs(usual)) & (np.diff(groups[known]) == 0)
    holes = np.setdiff1d(np.arange(known[0], known[-1]), known)
    before = known.searchsorted(holes) - 1
    holes, before, filled = holes[fitting[before]], before[fitting[before]], times.copy()
    filled[holes] = times[known[before]] + spans[before] * (holes - known[before]) / apart[before]
    return filled


def is_night_of_change(times: np.ndarray) -> np.ndarray:
    """Clocks change in the small hours of a Sunday in spring or autumn."""
    days = times.astype("M8[D]")
    month = days.astype("M8[M]").astype(int) % 12 + 1
    sunday_night = ((days.astype(int) + 3) % 7 == 6) & (times - days <= 4 * _HOUR)
    return sunday_night & np.isin(month, (3, 4, 9, 10, 11))


def without_summer_time(
    times: np.ndarray, series: np.ndarray, groups: np.ndarray, reading: Reading
) -> np.ndarray:
    """Local times on one steady clock, if an hour of a Sunday night in autumn comes twice.

    Sorting would otherwise shuffle the two hours together. The rows of each of `series` are in
    order, either way round, and those of one of `groups` end up on the same clock.
    """
    if times.dtype.kind != "M" or len(times) < 3:
        return times
    order = np.argsort(series, kind="stable")
    within = np.diff(series[order]) == 0
    usual = np.median(np.diff(times[order])[within][:1001]) if within.any() else 0 * _HOUR
    if usual < np.timedelta64(0):
        order, within, usual = order[::-1], within[::-1], -usual
    if not np.timedelta64(0) < usual <= _HOUR:
        return times
    local = times[order]
    steps = np.diff(local)
    rows = np.flatnonzero((np.abs(np.abs(steps - usual) - _HOUR) <= usual / 10) & within) + 1
    days, changing = local[rows].astype("M8[D]"), is_night_of_change(local[rows])
    # Where hours come twice on other days too, exports overlap.
    back = steps[rows - 1] < usual
    if np.sum(back & changing) < max(np.sum(back) / 4, 1):
        return times
    rows, days = rows[changing], days[changing]
    # Each night's change holds for every series, also for one that has no row at that hour.
    steady, nights = local.copy(), np.unique(days)
    for night in nights:
        own = rows[days == night]
        late = pd.Series(local >= local[own].max() + _HOUR)
        late[own] = True
        late = late.groupby(series[order]).cummax()
        begun = (~late).groupby(groups[order]).transform("any")
        steady[(late & begun).to_numpy()] += _HOUR if (steps[own - 1] < usual).any() else -_HOUR
    reading.note(
        f"The clock changes for summer time {counted(len(nights), 'time')}. "
        "All times are given as on the earliest row's clock."
    )
    return reading.steadied(times, steady[np.argsort(order)])


def sorted_rows(
    times: np.ndarray | None, groups: np.ndarray, reading: Reading
) -> np.ndarray | None:
    """The order of the rows, or None if they are in order. Equal times keep the file's order."""
    by_case = None if (groups[1:] >= groups[:-1]).all() else np.argsort(groups, kind="stable")
    if times is None:
        return by_case
    if by_case is not None:
        times, groups = times[by_case], groups[by_case]
    same_case = groups[1:] == groups[:-1]
    back = np.count_nonzero(same_case & (times[1:] < times[:-1]))
    if not back:
        return by_case
    rows = np.arange(len(times)) if by_case is None else by_case
    newest_first = back > 9 * np.count_nonzero(same_case & (times[1:] > times[:-1]))
    state = "newest first" if newest_first else "out of order"
    reading.note(f"The rows were {state}, and are now sorted by time.")
    return rows[np.lexsort((-rows if newest_first else rows, times, groups))]


def repeated_rows(
    times: np.ndarray, groups: np.ndarray, columns: list[np.ndarray], agreeing: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that give a time once more, as overlapping exports do, and that time's first row.

    With `agreeing`, only where their values bear that out; without, where the file's order does.
    Rows that merely share a stamp because the clock is coarse are not among them.
    """
    order = np.lexsort((times, groups))
    again = np.r_[False, (np.diff(times[order]) == 0) & (np.diff(groups[order]) == 0)]
    firsts = np.maximum.accumulate(np.where(again, 0, np.arange(len(order))))
    later, earlier, places = order[again], order[firsts[again]], np.flatnonzero(again)
    if not len(later):
        return later, earlier
    if agreeing:
        differing = sum(np.abs(values[later] - values[earlier]) > 0 for values in columns)
        coarse = np.count_nonzero(differing) > 0.1 * len(times)
        repeated = (differing == 0) & (not coarse)
    else:
        in_group = np.argsort(np.argsort(groups, kind="stable"))
        apart = np.abs(in_group[later] - in_group[order[places - 1]]) > 1
        intervals = np.diff(times[order]).astype(float)
        # A row that was stamped a little early leaves a gap beside it, and is a reading of its own.
        long = np.r_[0, np.cumsum(intervals > 1.5 * np.median(intervals))]
        beside_gap = long[np.minimum(places + 2, len(order) - 1)] > long[np.maximum(places - 3, 0)]
        rare = len(later) < 0.02 * len(times) and np.mean(beside_gap) < 0.5
        twice = (places - firsts[again]).max() <= 2 and 2 * len(later) <= len(times)
        revised = twice and (apart.mean() > 0.9 or _in_one_block(places, intervals))
        repeated = np.full(len(later), rare or revised)
    return later[repeated], earlier[repeated]


def _in_one_block(places: np.ndarray, intervals: np.ndarray) -> bool:
    """Whether every time of one period comes twice and no other does, as in merged exports."""
    return np.sum(np.diff(places) == 2) > 0.9 * len(places) and 2.2 * len(places) < len(intervals)
