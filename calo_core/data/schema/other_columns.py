"""Columns that are neither the clock nor a key, and yet no channel."""

import numpy as np

from calo_core.data.kinds import is_whole
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.schema import calendar
from calo_core.data.schema.timing import Timing, follows, is_counter, is_epoch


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
        if (timelike or _is_decimal_year(values, timing.times)) and follows(values, timing.times):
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


def _is_decimal_year(values: np.ndarray, times: np.ndarray) -> bool:
    if times.dtype.kind != "M" or not 1500 < values[0] < 2200:
        return False
    years = 1970 + times[:2000].astype("M8[D]").astype(float) / 365.2425
    return bool(np.mean(np.abs(values[:2000] - years) < 0.15) > 0.95)
