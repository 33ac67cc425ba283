"""Putting rows in order: by case, then by time."""

import numpy as np

from calo_core.data.decisions import Reading
from calo_core.data.wording import counted

_HOUR = np.timedelta64(1, "h")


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


def without_summer_time(times: np.ndarray, groups: np.ndarray, reading: Reading) -> np.ndarray:
    """Local times on one steady clock, if an hour of a Sunday night in autumn comes twice.

    Sorting would otherwise shuffle the two hours together.
    """
    if times.dtype.kind != "M" or len(times) < 3:
        return times
    steps = np.diff(times)
    usual = np.median(steps[:1001])
    if not np.timedelta64(0) < usual <= _HOUR:
        return times
    rows = np.flatnonzero((np.abs(steps - usual) == _HOUR) & (groups[1:] == groups[:-1])) + 1
    days = times[rows].astype("M8[D]")
    month = days.astype("M8[M]").astype(int) % 12 + 1
    sunday_night = ((days.astype(int) + 3) % 7 == 6) & (times[rows] - days <= 4 * _HOUR)
    rows = rows[sunday_night & np.isin(month, (3, 4, 9, 10, 11))]
    if not (steps[rows - 1] < usual).any():
        return times
    shifts = np.zeros(len(times), steps.dtype)
    shifts[rows] = usual - steps[rows - 1]
    shifts = np.cumsum(shifts)
    firsts = np.maximum.accumulate(np.where(np.diff(groups, prepend=-1), np.arange(len(times)), 0))
    reading.note(
        f"The clock changes for summer time {counted(len(rows), 'time')}. "
        "All times are given as on the first row's clock."
    )
    return times + shifts - shifts[firsts]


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


def copied_rows(times: np.ndarray, groups: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """The rows that repeat an earlier one in time and values, as overlapping exports leave.

    None count where most rows with a shared time differ: that is a coarse clock.
    """
    order = np.lexsort((times, groups))
    later, earlier = order[1:], order[:-1]
    shared = (times[later] == times[earlier]) & (groups[later] == groups[earlier])
    later, earlier = later[shared], earlier[shared]
    same = np.ones(len(later), bool)
    for values in columns:
        same &= (values[later] == values[earlier]) | (
            np.isnan(values[later]) & np.isnan(values[earlier])
        )
    coarse = np.count_nonzero(~same) > 0.1 * len(times)
    return later[:0] if coarse else later[same]
