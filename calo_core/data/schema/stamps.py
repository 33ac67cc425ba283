"""A clock from columns of dates and times of day."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calo_core.base.errors import CaloError
from calo_core.data.clock import SECONDS, duration, read_clock
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.kinds import is_whole
from calo_core.data.options import DATE_ORDERS, Options
from calo_core.data.parsing import cells, dates, names
from calo_core.data.parsing.cells import Kind, kind
from calo_core.data.parsing.table import Table
from calo_core.data.schema import calendar
from calo_core.data.schema.clock_cues import (
    Timing,
    advances,
    merit,
)
from calo_core.data.wording import moment


def from_stamps(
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

    clock = max(of_day, key=lambda column: merit(of_day[column]), default=None)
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
    if not merit(times[:20_000])[0] and options.time is None and table.length > 1:
        return None  # The date of the recording, on every row.
    zones = stamps.zones
    for column, probe in probes.items():
        if zones is None and probe and probe[0].lower() in dates.ZONES:
            codes = table.codes(column)
            hours = np.array([dates.ZONES.get(text.lower(), np.nan) for text in codes.texts])
            if np.ptp(hours) > 0 or (options.time and np.ptp(hours) == 0):
                zones, used = 3600 * hours[codes.rows], [*used, column]
    return Timing(used, _one_zone(times, zones, reading))


def _stamp_merit(stamps: dates.Stamps) -> tuple[float, int]:
    days = next(iter(stamps.days.values()))
    return merit(days if stamps.seconds is None else days + duration(np.nan_to_num(stamps.seconds)))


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
    lap = 3600 if np.nanmax(seconds) < 3600 else SECONDS["day"]
    if not advances(seconds, steadily=False):
        return seconds
    way = 1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1
    back, wraps = way * steps < 0, way * steps < -0.6 * lap
    if np.sum(back & ~wraps) > np.sum(way * steps > 0) / 2:
        return seconds  # Shuffled rows jump back at random, and not at midnight.
    return seconds + way * lap * np.cumsum(wraps)
