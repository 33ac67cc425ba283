"""Which columns are the clock, and what time each row has."""

import re
from functools import partial

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import SECONDS, duration, time_unit
from calo_core.data.decisions import Reading
from calo_core.data.kinds import is_empty, is_whole
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.schema import calendar
from calo_core.data.schema.accounting import is_many
from calo_core.data.schema.clock_cues import (
    EPOCH_UNITS,
    Timing,
    advances,
    holes,
    is_counter,
    is_epoch,
    is_steady,
    merit,
)
from calo_core.data.schema.stamps import from_stamps
from calo_core.data.wording import listed

_MATLAB_1970 = 719_529
_LOGGED_SECONDS = (1, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600)
_EXCEL_EPOCH = np.datetime64("1899-12-30", "us")


def find_timing(table: Table, free: list[str], options: Options, reading: Reading) -> Timing:
    """`free` are the columns that the user has given no other role."""
    given = options.columns("time")
    columns = free if given is None else given
    finders = (
        partial(_from_weeks, table, columns),
        partial(from_stamps, table, columns, options, reading),
        partial(_from_calendar, table, columns, reading),
        partial(_from_numbers, table, columns, forced=given is not None),
    )
    found = filter(None, (find() for find in finders))
    timing = next(found, None)
    if timing and is_many(holes(timing.times), table.length):
        others = (other for other in found if not other.counts_rows)
        timing = max([timing, *others], key=lambda one: merit(one.times))
    if given and timing is None:
        sample = table.codes(given[0]).texts[0]
        raise CaloError(
            f"{listed(given)} in {table.name} cannot be read as a time: it starts with "
            f"{str(sample)!r}. Choose another column, or none."
        )
    return timing or Timing()


def _from_weeks(table: Table, columns: list[str]) -> Timing | None:
    """Under a name like week, 2018-01 and 201801 are no months."""
    for column in columns:
        if re.search(r"(?i)week|woche|semaine|semana|^kw$", column):
            codes = table.codes(column)
            found = [re.fullmatch(r"([12]\d{3})\D{0,6}(\d\d?)", text) for text in codes.texts]
            years, weeks = np.array([f.groups() if f else ("nan",) * 2 for f in found], float).T
            if np.isnan(weeks).mean() < 0.1 and 12 < np.nanmax(weeks) <= 53:
                return Timing([column], calendar.from_weeks(years, weeks)[codes.rows])
    return None


def _from_calendar(table: Table, columns: list[str], reading: Reading) -> Timing | None:
    dated = calendar.from_parts(table, columns)
    if (parts := dated or calendar.without_year(table, columns)) is None:
        return None
    used, times = parts
    if rest := calendar.time_of_day(table, [c for c in columns if c not in used], times):
        used, times = used + rest[0], times + duration(rest[1])
    if len(used) < 2:
        return None
    reading.decide("" if dated else f"No year is given, so {str(times[0])[:4]} stands in for it.")
    return Timing(used, times)


def _from_numbers(table: Table, columns: list[str], forced: bool) -> Timing | None:
    numeric = [c for c in columns if c in table.numbers and not is_empty(table.numbers[c])]
    worded = [c for c in table.texts if c not in table.numbers and names.suggests(c, names.VALUE)]
    if not forced and len({*numeric, *worded} | (set(table.numbers) - set(columns))) < 2:
        return None
    found = [c for c in numeric if _is_named_clock(table, c)]
    found = found or [column for column in numeric if is_epoch(table.numbers[column])]
    for column in () if found else table.order[:3]:
        if column in numeric and column in table.unnamed and not is_counter(table, column):
            steps = np.diff(table.numbers[column])
            if len(steps) >= 9 and (steps > 0).all() and is_steady(steps):
                found.append(column)
    if not found and (counters := [c for c in numeric if is_counter(table, c)]):
        if calendar.is_year(table, counters[0]) and not names.suggests(counters[0], names.COUNTER):
            return Timing(counters[:1], table.numbers[counters[0]], "year")
        return Timing(counters[:1], table.numbers[counters[0]], counts_rows=True)
    if not (found := found or (numeric if forced else [])):
        return None
    if len(found) > 1:  # Of a frame's number and its time, the time.
        found.sort(key=lambda column: names.suggests(column, names.FRAME))
        found = [max(found, key=lambda column: merit(table.numbers[column]))]
    column, values = found[0], table.numbers[found[0]]
    if table.step and names.suggests(column, names.FRAME) and is_whole(values):
        frames = [other for other in numeric if names.suggests(other, names.FRAME)]
        return Timing(frames, values, counts_rows=True)
    return _with_unit(column, values, table.units.get(column, ""))


def _is_named_clock(table: Table, column: str) -> bool:
    values = table.numbers[column]
    if names.suggests_time(column) or table.units.get(column) == "elapsed s":
        return advances(values, steadily=False)
    words = names.bare_words(column)
    if words[-1:] == ("at",):  # As in created_at.
        return advances(values, steadily=False) and bool(np.nanmin(values) > 6e8)
    paced = table.step and len(values) > 1 and np.isclose(values[1] - values[0], table.step)
    in_seconds = column == table.order[0] and (
        paced or table.units.get(column) in ("s", "ms", "µs", "min")
    )
    if in_seconds or words == ("x", "value"):  # As LabVIEW calls it.
        return advances(values, steadily=True)
    if not words or words[0] not in names.STEADY_TIME:
        return False
    if not all(time_unit(word) or word in names.COUNTER or word == "in" for word in words[1:]):
        return False
    if words[0] == "sample" and (is_counter(table, column) or np.mean(np.diff(values) == 0) > 0.5):
        return False  # It numbers the rows or the cases.
    if column.startswith("T") and words[0] == "t":  # More often a temperature.
        return advances(values, steadily=True) and len(np.unique(np.diff(values).round(6))) < 4
    leading_t = column.startswith("t") and column in table.order[:2]
    return advances(values, steadily=not leading_t)


def _with_unit(column: str, values: np.ndarray, stated: str) -> Timing:
    """Large numbers count from 1970 or, in days, from a spreadsheet's 1900 or MATLAB's year 0."""
    words = (*names.words(stated), *reversed(names.words(column)))
    unit = next(filter(None, map(time_unit, words)), None)
    low, high = np.nanmin(values), np.nanmax(values)
    for since_1970 in EPOCH_UNITS:
        scale = SECONDS[since_1970]
        if 3e8 < low * scale <= high * scale < 4e9 and unit in (None, since_1970):
            return Timing([column], np.datetime64(0, "us") + duration(values, scale))
    dated = not {"date", "datetime", "datum"}.isdisjoint(words)
    if unit is None and (10_000 if dated else 30_000) < low <= high < 60_000:
        steps = np.abs(np.diff(values))
        if names.suggests_time(column) and (dated or np.nanmedian(steps) <= 31):
            seconds = np.round(
                values * SECONDS["day"], 0 if np.nanmedian(steps) * SECONDS["day"] >= 1 else 3
            )
            return Timing([column], _EXCEL_EPOCH + duration(seconds))
    if unit is None and 657_000 < low < high < 767_000:
        seconds = np.round((values - _MATLAB_1970) * SECONDS["day"], 3)
        if "datenum" in words or np.median(np.diff(seconds[:99])).round(1) in _LOGGED_SECONDS:
            return Timing([column], np.datetime64(0, "us") + duration(seconds))
    if unit is None and 1700 <= low <= high <= 2100 and is_whole(values):
        unit = "year"
    return Timing([column], values, unit)
