"""Columns that are neither the clock nor a key, and yet no channel."""

import re

import numpy as np
import pyarrow.compute as pc

from calo_core.data.kinds import is_empty, is_whole, levels
from calo_core.data.parsing import cells, names
from calo_core.data.parsing.cells import Kind, kind
from calo_core.data.parsing.table import Table
from calo_core.data.schema import calendar
from calo_core.data.schema.clock_cues import Timing, follows, is_counter, is_epoch

_DURATION = r"(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>[0-5]\d(?:\.\d+)?)"


def other_role(table: Table, column: str, timing: Timing) -> str:
    """Of a column that is neither the clock nor a key."""
    values = table.numbers.get(column)
    if values is None:
        return "another time" if column in table.dates else "text"
    words = names.bare_words(column)
    if column in table.unnamed and np.isnan(values).mean() > (
        0.9 if len(table.unnamed) < len(table.order) else 0.99
    ):
        return "blank"
    idle = not names.REMARK.isdisjoint(words) or names.may_be_key(column) or words == ("x", "value")
    if (idle or names.suggests_time(column)) and np.isnan(values).all():
        return "blank"
    if is_counter(table, column) and len(table.numbers) > 1:
        return "counter"
    if timing.times is not None:
        if calendar.restates(table, column, timing.times):
            return "part of the time"
        timelike = names.suggests_time(column) or is_epoch(values)
        timelike = timelike or not names.CALENDAR["day of year"].isdisjoint(words)
        if (timelike and follows(values, timing.times)) or _repeats_the_clock(values, timing.times):
            return "another time"
    grades_another = column[:2].upper() == "Q_" and column[2:] in table.numbers
    if (grades_another or not names.DIAGNOSTIC.isdisjoint(words)) and is_whole(values):
        return "diagnostic"
    numbers_it = column.endswith("ID") or words[-2:] == ("station", "number")
    lone_key = (numbers_it or names.suggests(column, names.LIKELY_CASE)) and (
        values == values[0]
    ).all()
    if (words[-1:] == ("id",) or lone_key) and is_whole(values):
        return "id"
    return "channel"


def as_durations(table: Table, column: str, timing: Timing) -> str | None:
    """The role of text such as 5:23 or 0:26:52. Unless it keeps time, it gets its numbers."""
    probe = [cell for cell in cells.probe(table.texts[column]) if kind(cell) is not Kind.MISSING]
    if not probe or not all(re.fullmatch(_DURATION, cell) for cell in probe):
        return None
    parts = pc.extract_regex(table.texts[column], f"^{_DURATION}$").flatten()
    hours, minutes, seconds = (cells.read_numbers(part.fill_null(""), ".").values for part in parts)
    values = np.nan_to_num(hours) * 3600 + minutes * 60 + seconds
    if (times := timing.times) is not None:
        ticks = times.astype("M8[s]").astype(float) if times.dtype.kind == "M" else times
        offsets = (levels((values * factor - ticks) % 86_400) for factor in (1, 60))
        timelike = names.suggests_time(column) and follows(values, times)
        if timelike or min(map(len, offsets)) <= 2 < len(values):
            return "another time"
    # 5:23 may be minutes and seconds, or hours and minutes. Either way it is 5.38 of the first.
    table.numbers[column] = values / 60 if is_empty(hours) else values
    table.units |= {} if is_empty(hours) else {column: "s"}
    return "channel"


def _repeats_the_clock(values: np.ndarray, times: np.ndarray) -> bool:
    """As a code for the year does beside the year, or a decimal year beside the date."""
    own, top = values[:2000], times[:2000]
    if top.dtype.kind != "M":
        return np.array_equal(own, top)
    years = 1970 + top.astype("M8[D]").astype(float) / 365.2425
    return bool(
        np.mean((own < years + 0.15) & (own > years - 1.01)) > 0.95 and follows(values, times)
    )
