"""Which columns are the clock, and what time each row has."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calo_core.base.errors import CaloError
from calo_core.data.clock import SECONDS, duration, read_clock, time_unit, usual_interval
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.kinds import is_empty, is_whole
from calo_core.data.options import DATE_ORDERS, Options
from calo_core.data.parsing import cells, dates, names
from calo_core.data.parsing.cells import Kind, kind
from calo_core.data.parsing.table import Table
from calo_core.data.schema import calendar
from calo_core.data.schema.accounting import is_many
from calo_core.data.wording import listed, moment

_DAY = 86_400
_EPOCH_UNITS = ("s", "ms", "µs", "ns")
_MATLAB_1970 = 719_529
_LOGGED_SECONDS = (1, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600)
_EXCEL_EPOCH = np.datetime64("1899-12-30", "us")


@dataclass(frozen=True)
class Timing:
    columns: list[str] = field(default_factory=list)
    times: np.ndarray | None = None
    """datetime64 or float."""
    unit: str | None = None
    counts_rows: bool = False
    """A counter gives the order and shows lost rows, but a repeat in it means nothing."""


def find_timing(table: Table, free: list[str], options: Options, reading: Reading) -> Timing:
    """`free` are the columns that the user has given no other role."""
    given = options.columns("time")
    columns = free if given is None else given
    finders = (
        partial(_from_weeks, table, columns),
        partial(_from_stamps, table, columns, options, reading),
        partial(_from_calendar, table, columns),
        partial(_from_numbers, table, columns, forced=given is not None),
    )
    found = filter(None, (find() for find in finders))
    timing = next(found, None)
    if timing and is_many(_holes(timing.times), table.length):
        others = (other for other in found if not other.counts_rows)
        timing = max([timing, *others], key=lambda one: _merit(one.times))
    if given and timing is None:
        sample = table.codes(given[0]).texts[0]
        raise CaloError(
            f"{listed(given)} in {table.name} cannot be read as a time: it starts with "
            f"{str(sample)!r}. Choose another column, or none."
        )
    return timing or Timing()


def is_counter(table: Table, column: str) -> bool:
    """Whole numbers that go up by one. Under a name like "No", they may also skip or repeat."""
    values = table.numbers.get(column)
    if values is None or len(values) < 3 or not is_whole(values[:1000]):
        return False
    words = names.bare_words(column)
    named = names.COUNTER.issuperset(word for word in words if not word.isdigit())
    named = named and not "".join(words).isdigit()
    headed = len(table.unnamed) < len(table.order)
    leading = column in table.unnamed and (headed or column in table.order[:2])
    if not (named or leading or (column == table.order[0] and (len(column) > 1 or table.step))):
        return False
    steps = np.diff(values)
    either_way = named or calendar.is_year(table, column)
    if either_way and max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.75:
        return True
    # pandas' index, after rows were filtered or sorted.
    if column == table.order[0] and ((leading and headed) or words[:1] == ("unnamed",)):
        dense = 0 <= values.min() <= values.max() < 3 * len(values)
        if dense and len(np.unique(values)) == len(values):
            return True
    restarts = values[1:] == values[0]
    return len(values) >= 10 and np.mean(steps == 1) > 0.7 and bool(((steps == 1) | restarts).all())


def advances(values: np.ndarray, steadily: bool) -> bool:
    """Whether numbers behave as a clock: they run one way, or are a shuffled even grid."""
    values = values[~np.isnan(values)]
    steps = np.diff(values[:200_000])
    steps = steps[steps != 0]
    if not len(steps):
        return False
    forward = steps[steps > 0] if np.mean(steps > 0) >= 0.5 else -steps[steps < 0]
    if len(forward) >= 0.85 * len(steps) and (not steadily or _is_steady(forward)):
        return True
    distinct, counts = np.unique(values, return_counts=True)
    balanced = np.mean(counts == np.median(counts)) >= 0.8
    shuffled = 2 * len(steps) > len(values[:200_000])  # As opposed to levels that are held.
    return bool(len(distinct) > 2 and balanced and shuffled and _is_steady(np.diff(distinct)))


def follows(values: np.ndarray, times: np.ndarray) -> bool:
    """Whether numbers move with the clock, as a second one does, if more or less finely."""
    own, clock = np.diff(values[:20_000]), np.diff(times[:20_000]).astype(float)
    moved = np.abs(own * clock) > 0
    return bool(moved.any() and np.mean(np.sign(own[moved]) == np.sign(clock[moved])) >= 0.9)


def is_epoch(values: np.ndarray) -> bool:
    """Whether numbers tick steadily on from a count of seconds or less since 1970."""
    top = values[:2000]
    if len(top) < 10 or not any(6e8 < top[0] * SECONDS[unit] < 2.5e9 for unit in _EPOCH_UNITS):
        return False
    steps = np.diff(top) * np.sign(top[-1] - top[0])
    if not (steps >= 0).mean() > 0.95 or not (steps > 0).any():
        return False
    return _is_steady(steps[steps > 0]) and bool(np.median(steps[steps > 0]) < 3e-3 * top[0])


def _is_steady(intervals: np.ndarray) -> bool:
    usual, even = usual_interval(intervals)
    return even and bool(np.mean(intervals < 1.5 * usual) >= 0.5)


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


def _from_stamps(
    table: Table, columns: list[str], options: Options, reading: Reading
) -> Timing | None:
    """Dates, with the time of day from the same column, from another one, or from numbers."""
    probes = {
        column: cells.probe(table.texts[column])[::8] for column in columns if table.is_text(column)
    }
    dated: dict[str, dates.Stamps] = {}
    of_day: dict[str, np.ndarray] = {}
    for column in columns:
        probe = probes.get(column, [])
        if column in table.dates:
            stamps = dates.Stamps({"ymd": table.dates[column]})
        elif 2 * sum(kind(cell) is Kind.STAMP for cell in probe) > len(probe):
            texts = table.texts[column]
            if all(re.match(dates.DOTTED_TIME[0], cell) for cell in probe) and (
                dated or not all(map(dates.date_readings, probe))
            ):
                texts = pc.replace_substring_regex(texts, *dates.DOTTED_TIME)
            stamps = dates.read_stamps(texts)
        elif (spelled := _spelled_dates(table, column, options)) is not None:
            stamps = dates.read_stamps(spelled)
        else:
            continue
        if stamps.days:
            dated[column] = stamps
        elif stamps.seconds is not None:
            of_day[column] = stamps.seconds

    clock = max(of_day, key=lambda column: _merit(of_day[column]), default=None)
    if not dated:
        if clock is None:
            return None
        if parts := calendar.from_parts(table, columns):
            return Timing([*parts[0], clock], parts[1] + duration(of_day[clock]))
        known = of_day[clock][~np.isnan(of_day[clock])]
        # Rows may be a little out of order, as when several sensors write to one log.
        timed = (
            options.time
            or advances(known, False)
            or (len(known) > 160 and advances(known[::8], False))
        )
        return Timing([clock], _past_midnight(of_day[clock]), "s") if timed else None

    first = (
        max(dated, key=lambda column: _stamp_merit(dated[column]))
        if len(dated) > 1
        else next(iter(dated))
    )
    stamps, used = dated[first], [first]
    days, seconds = stamps.days, stamps.seconds
    sample = next(iter(days.values()))
    if not np.nan_to_num(seconds if seconds is not None else 0).any() and calendar.is_daily(sample):
        # With a row a day, a time under another name is a reading, such as the sunrise.
        daily = len(np.unique(sample)) == len(sample) and options.time is None
        if clock and (not daily or clock in table.unnamed or names.suggests_time(clock)):
            seconds, used = of_day[clock], [first, clock]
        elif parts := calendar.time_of_day(table, columns, sample):
            seconds, used = parts[1], [first, *parts[0]]
        if len(used) > 1:  # People write the date once, on the first row of each day.
            days = {order: calendar.filled_down(values) for order, values in days.items()}
    if seconds is not None:
        since_midnight = duration(seconds if len(used) > 1 else np.nan_to_num(seconds))
        days = {order: values + since_midnight for order, values in days.items()}
    times = _one_order(days, table, first, options, reading)
    if not _merit(times[:20_000])[0] and options.time is None and table.length > 1:
        return None  # The date of the recording, on every row.
    zones = stamps.zones
    for column, probe in probes.items():
        if zones is None and probe and probe[0].lower() in dates.ZONES:
            codes = table.codes(column)
            hours = np.array([dates.ZONES.get(text.lower(), np.nan) for text in codes.texts])
            if np.ptp(hours) > 0 or (options.time and np.ptp(hours) == 0):
                zones, used = 3600 * hours[codes.rows], [*used, column]
    return Timing(used, _one_zone(times, zones, reading))


def _holes(times: Any) -> int:
    return int(np.count_nonzero(np.isnan(times)))


def _merit(times: Any) -> tuple[float, int]:
    """How well a clock tells rows apart, and how few it would lose. Near ties go to the first."""
    top = times[:20_000]
    variety = np.ceil(np.log2(max(len(np.unique(top[~np.isnan(top)])), 1)))
    return float(variety), -_holes(times) * is_many(_holes(times), len(times))


def _stamp_merit(stamps: dates.Stamps) -> tuple[float, int]:
    days = next(iter(stamps.days.values()))
    return _merit(
        days if stamps.seconds is None else days + duration(np.nan_to_num(stamps.seconds))
    )


def _spelled_dates(table: Table, column: str, options: Options) -> pa.Array | None:
    """Numbers such as 20240131 or 202401311200 as text, if that is what they are."""
    values = table.numbers.get(column)
    if values is None or not (
        options.time or names.suggests_time(column) or column == table.order[0]
    ):
        return None
    top = values[:: max(1, len(values) // 50)]
    spelled = [f"{value:.0f}" for value in top[~np.isnan(top)]]
    if not spelled or not is_whole(top):
        return None
    # A shorter table, of years for instance, may follow in the same columns.
    spelled = [text for text in spelled if len(text) == len(spelled[0])]
    new_year = (np.abs(np.diff(values[:13])) == 89).any()  # 202312 to 202401
    monthly = len(spelled[0]) == 6 and (names.suggests_time(column) or new_year)
    if len(spelled) < 0.8 * np.sum(~np.isnan(top)):
        return None
    days = [text + "01" if monthly else text for text in spelled]
    if not all(re.match("1[6-9]|20", text) and dates.is_stamp(text) for text in days):
        return None
    if not all(re.fullmatch(r"\d{8}(([01]\d|2[0-4])([0-5]\d){0,2})?", text) for text in days):
        return None
    digits = pa.array(values * 100 + 1 if monthly else values, from_pandas=True)
    return digits.cast(pa.int64(), safe=False).cast(pa.string()).fill_null("")


def _one_order(
    orders: dict[str, np.ndarray], table: Table, column: str, options: Options, reading: Reading
) -> np.ndarray:
    """Of the orders of day, month and year in which all dates are valid, the regular one."""
    if len(orders) == 1:
        order = next(iter(orders))
        example = cells.probe(table.texts[column][:50])[:1] if column in table.texts else []
        if any(len(dates.date_readings(cell.split()[0])) in (1, 2) for cell in example) or (
            example and re.match(r"\d\d?[-/.]\d\d?[-/.]", example[0])
        ):
            if options.date_order not in (None, order):
                raise CaloError(
                    f"Not all dates in the column {column} of {table.name} can be read "
                    f"{DATE_ORDERS[options.date_order]}. They can be read {DATE_ORDERS[order]}."
                )
            reading.decide(f"Dates are written {DATE_ORDERS[order]}.", date_order=order)
        return orders[order]
    known = options.date_order or (options.like and options.like.dialect.get("date_order"))
    if known in orders:
        chosen, why = known, ""
    else:
        distinct = {order: np.unique(times[~np.isnat(times)]) for order, times in orders.items()}
        clocks = {order: read_clock(t) for order, t in distinct.items()}
        flaws = {
            order: (-len(distinct[order]), clock.uneven, len(clock.breaks) > 0, clock.skipped.sum())
            for order, clock in clocks.items()
        }
        best = [order for order in orders if flaws[order] == min(flaws.values())]
        typed = table.texts[column][0].as_py() if column in table.texts else ""
        if len(best) > 1 and "/" in typed:
            best = [order for order in best if order != "ymd"]
        if re.search(r"(?i)^\d/\d/|[ap]m$", typed):  # As America writes them.
            best.sort(key=lambda order: order != "mdy")
        chosen, why = best[0], ", which gives the most regular clock"
        if len({clocks[order].step for order in best}) > 1 or clocks[chosen].uneven:
            spans = {
                f"{DATE_ORDERS[order]}: {moment(times[0])} to {moment(times[-1])}": order
                for order, times in distinct.items()
            }
            question = f"In which order does {table.name} write its dates, such as {typed}?"
            raise Ambiguous(question, "date_order", spans)
        if len(best) > 1:
            why = ""
            reading.note(
                f"The dates in {column} could also be read {DATE_ORDERS[best[1]]}. "
                "That gives the same steps and lags. The order of dates can be corrected."
            )
    reading.decide(f"Dates are read {DATE_ORDERS[chosen]}{why}.", date_order=chosen)
    return orders[chosen]


def _one_zone(times: np.ndarray, zones: np.ndarray | None, reading: Reading) -> np.ndarray:
    """Daily readings keep their dates. Faster ones must not jump when summer time begins."""
    known = ~np.isnat(times)
    if zones is None or np.ptp(zones[known]) == 0:
        return times
    if (np.diff(np.unique(times[known])) >= np.timedelta64(1, "D")).all():
        return times
    zone = zones[known][np.argmin(times[known])]
    reading.note(f"The time zone changes, so all times are given in UTC{zone / 3600:+g}.")
    return reading.steadied(times, times + duration(zone - zones))


def _past_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day as one running clock. A stopwatch wraps round after an hour instead."""
    steps = np.diff(calendar.filled_down(seconds), prepend=np.nan)
    lap = 3600 if np.nanmax(seconds) < 3600 else _DAY
    if not advances(seconds, steadily=False):
        return seconds
    way = 1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1
    back, wraps = way * steps < 0, way * steps < -0.6 * lap
    if np.sum(back & ~wraps) > np.sum(way * steps > 0) / 2:
        return seconds  # Shuffled rows jump back at random, and not at midnight.
    return seconds + way * lap * np.cumsum(wraps)


def _from_calendar(table: Table, columns: list[str]) -> Timing | None:
    parts = calendar.from_parts(table, columns)
    if parts is None:
        return None
    used, times = parts
    if len(used) >= 2 and (
        rest := calendar.time_of_day(table, [c for c in columns if c not in used], times)
    ):
        return Timing(used + rest[0], times + duration(rest[1]))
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
            if len(steps) >= 9 and (steps > 0).all() and _is_steady(steps):
                found.append(column)
    if not found and (counters := [c for c in numeric if is_counter(table, c)]):
        if calendar.is_year(table, counters[0]) and not names.suggests(counters[0], names.COUNTER):
            return Timing(counters[:1], table.numbers[counters[0]], "year")
        return Timing(counters[:1], table.numbers[counters[0]], counts_rows=True)
    if not (found := found or (numeric if forced else [])):
        return None
    if len(found) > 1:  # Of a frame's number and its time, the time.
        found.sort(key=lambda column: names.suggests(column, names.FRAME))
        found = [max(found, key=lambda column: _merit(table.numbers[column]))]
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
    for since_1970 in _EPOCH_UNITS:
        scale = SECONDS[since_1970]
        if 3e8 < low * scale <= high * scale < 4e9 and unit in (None, since_1970):
            return Timing([column], np.datetime64(0, "us") + duration(values, scale))
    dated = not {"date", "datetime", "datum"}.isdisjoint(words)
    if unit is None and (10_000 if dated else 30_000) < low <= high < 60_000:
        steps = np.abs(np.diff(values))
        if names.suggests_time(column) and (dated or np.nanmedian(steps) <= 31):
            seconds = np.round(values * _DAY, 0 if np.nanmedian(steps) * _DAY >= 1 else 3)
            return Timing([column], _EXCEL_EPOCH + duration(seconds))
    if unit is None and 657_000 < low < high < 767_000:
        seconds = np.round((values - _MATLAB_1970) * _DAY, 3)
        if "datenum" in words or np.median(np.diff(seconds[:99])).round(1) in _LOGGED_SECONDS:
            return Timing([column], np.datetime64(0, "us") + duration(seconds))
    if unit is None and 1700 <= low <= high <= 2100 and is_whole(values):
        unit = "year"
    return Timing([column], values, unit)
