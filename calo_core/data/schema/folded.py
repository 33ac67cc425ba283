"""Tables in which time runs along the rows too: a column for each month, day, hour or step."""

import re
from dataclasses import replace
from itertools import groupby
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from calo_core.data.clock import duration, month_starts
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.kinds import is_whole, roughness
from calo_core.data.options import Options
from calo_core.data.origins import split_of
from calo_core.data.parsing import names
from calo_core.data.parsing.dates import month_number
from calo_core.data.parsing.table import Table
from calo_core.data.schema import calendar
from calo_core.data.schema.timing import find_timing
from calo_core.data.wording import listed

VALUE = "value"
_FEWEST_COLUMNS = 12
_STEP_NAMES = {"t", "time", "step", "timestep", "frame", "hour", "day", "week", "month", "year"}
_CALENDAR_NAMES = {
    4: {"q"},
    12: {"month", "m", "value", ""},
    31: {"day", "d", "value", ""},
    24: {"hour", "hr", "h", "he"},
}
"""By the columns' count, their names that make them parts of a year, a month or a day."""
_PROBED_ROWS = 500


def unfolded(table: Table, options: Options, reading: Reading) -> Table:
    """The table with a row for each reading of such columns, or else as it is."""
    if options.unfold is False or options.transpose is not None or options.columns("time"):
        return table
    prefix, block, numbers = _numbered_run(table)
    if len(block) < _FEWEST_COLUMNS and (prefix, len(block)) != ("q", 4):
        return table
    if (found := _calendar_times(table, prefix, block, numbers, options)) is not None:
        used, block, times = found
        others = [column for column in table.order if column not in (*used, *block)]
        keys = [column for column in others if column in table.texts or names.may_be_key(column)]
        if left := [column for column in others if column not in keys]:
            reading.note(f"Left out, as no part of the series: {listed(left)}.")
        reading.decide(f"The columns {block[0]} to {block[-1]} follow each other in time.")
        reading.decide(unfold=True)
        return _melted(table, block, keys, times)
    if len(block) < _FEWEST_COLUMNS:
        return table
    return _steps_unfolded(table, prefix, block, numbers, options, reading)


def _numbered_run(table: Table) -> tuple[str, list[str], np.ndarray]:
    """The longest run of columns that are named alike and numbered evenly.

    Months count from 1 under the prefix "month", and times of day are minutes under ":".
    """

    def parsed(column: str) -> tuple[str, int] | None:
        if column not in table.numbers:
            return None
        if column[:3].isalpha() and (month := month_number(column)):
            return "month", month
        if clock := re.match(r"(\d\d?):(\d\d)\b", column):
            return ":", int(clock[1]) * 60 + int(clock[2])
        parts = re.fullmatch(r"(\D*?)[ _.-]?(\d{1,6})h?", column)
        return (parts[1].lower(), int(parts[2])) if parts else None

    named = [(column, found) for column in table.order if (found := parsed(column))]
    runs = [(prefix, list(run)) for prefix, run in groupby(named, lambda one: one[1][0])]
    prefix, run = max(runs, key=lambda run: len(run[1]), default=("", []))
    numbers = np.array([number for _, (_, number) in run])
    if prefix == ":" and len(numbers) > 1 and numbers[-1] == 0:
        numbers[-1] = 24 * 60
    if prefix == "month" and sorted(numbers) == [*range(1, 13)]:
        if (np.diff(numbers) % 12 == 1).all():  # A water year begins in the October before.
            numbers = np.where(numbers > numbers[-1], numbers - 12, numbers)
        run, numbers = [run[place] for place in numbers.argsort()], np.sort(numbers)
    steps = set(np.diff(numbers))
    even = steps == {1} or (len(steps) == 1 and min(steps) > 0 and prefix in (":", *_STEP_NAMES))
    return prefix, [column for column, _ in run] if even else [], numbers


def _calendar_times(
    table: Table, prefix: str, block: list[str], numbers: np.ndarray, options: Options
) -> tuple[list[str], list[str], np.ndarray] | None:
    """The columns that date a row, those of its readings, and the times as (row, column)."""
    if block[0] == table.order[0] and block[0] in table.unnamed and len(block) in (13, 14):
        # A year, then the months. A day may stand before them, or else a total after.
        daily = len(np.unique(table.numbers[block[0]])) < table.length / 20
        block = block[-12:] if daily else block[1:13]
    # Bare numbers may as well name channels, which would hardly share one scale.
    telling = prefix in (":", *_CALENDAR_NAMES.get(len(block), ()))
    if not (options.unfold or (telling and (prefix or _share_a_scale(table, block)))):
        return None
    others = [column for column in table.order if column not in block]
    dated = (c for c in others if c == table.order[0] or c.lower() in names.CALENDAR["year"])
    year = next((column for column in dated if calendar.is_year(table, column)), None)
    if year and len(block) in (4, 12):
        within = numbers - 1 if prefix == "month" else np.arange(0, 12, 12 // len(block))
        starts = month_starts((table.numbers[year][:, None] - 1970) * 12 + within)
        days = (c for c in others[:3] if c in table.unnamed or c.lower() in names.CALENDAR["day"])
        if (day := next((c for c in days if c != year and _is_day(table, c)), None)) is None:
            return None if calendar.from_parts(table, others) else ([year], block, starts)
        return [year, day], block, _in_month(starts, table.numbers[day][:, None] - 1)
    timing = find_timing(table, others, options, Reading())
    if timing.times is None or timing.times.dtype.kind != "M":
        return None
    starts = timing.times[:, None]
    if len(block) == 31 and (starts == starts.astype("M8[M]")).mean() > 0.9:
        return timing.columns, block, _in_month(starts, np.arange(31))
    if calendar.is_daily(timing.times) and (prefix == ":" or len(block) in (24, 48, 96)):
        minutes = numbers if prefix == ":" else np.arange(len(block)) * 24 * 60 / len(block)
        return timing.columns, block, starts + duration(minutes, 60)
    return None


def _in_month(starts: np.ndarray, days: np.ndarray) -> np.ndarray:
    """NaT for the likes of 30 February."""
    times = starts + duration(days, 86_400)
    return np.where(times.astype("M8[M]") == starts.astype("M8[M]"), times, np.datetime64("NaT"))


def _is_day(table: Table, column: str) -> bool:
    return set(np.unique(table.numbers.get(column, [])[:2000])) == set(range(1, 32))


def _share_a_scale(table: Table, block: list[str]) -> bool:
    """Whether each column's bulk comes near that of the next, as the months of one series do."""
    top = np.ma.masked_invalid([table.numbers[column][:_PROBED_ROWS] for column in block])
    middle = np.ma.median(top, axis=1)
    spread = np.ma.median(np.abs(top - middle[:, None]), axis=1)
    typical = np.ma.median(spread)
    return bool(np.abs(np.diff(middle)).max() <= 15 * typical and spread.max() <= 6 * typical)


def _steps_unfolded(
    table: Table,
    prefix: str,
    block: list[str],
    numbers: np.ndarray,
    options: Options,
    reading: Reading,
) -> Table:
    """Columns such as t0, t1, ...: each row is a channel or, among labels, a case."""
    label = options.label or table.roles.get("label")
    for end in (-1, 0):
        own, middle = (table.numbers[block[at]][:_PROBED_ROWS] for at in (end, len(block) // 2))
        numbered = is_whole(own) and not is_whole(middle)
        if block[end] == label or (numbered and 1 < len(np.unique(own)) <= len(own) / 2):
            label, numbers = block.pop(end), np.delete(numbers, end)
    top = np.array([table.numbers[column][:_PROBED_ROWS] for column in block])
    across, down = roughness(top)
    long = len(block) > 2 * table.length
    named = prefix in _STEP_NAMES and (long or not block[0].startswith("T"))
    archived = split_of(PurePosixPath(table.name)) is not None and label is not None
    sure = options.unfold or ((named or archived) and across < 0.7 * down) or (named and long)
    if not sure and (options.like or not (named or across < 0.5 * down)):
        return table
    others = [column for column in table.order if column not in block]
    timing = find_timing(table, others, options, Reading())
    if timing.times is not None and not timing.counts_rows:
        return table
    if not sure:
        raise Ambiguous(
            f"In {table.name}, the columns {block[0]} to {block[-1]} seem to continue each "
            "other. What are they?",
            "unfold",
            {"Steps in time": True, "Channels": False},
        )

    tags = [c for c in others if names.suggests(c, names.TAG)]
    ids = [c for c in others if c != label and len(table.codes(c).texts) == table.length]
    labelled = label or any(names.suggests(c, names.LABEL | names.LIKELY_LABEL) for c in others)
    were_cases = options.like is not None and bool(options.like.columns("case"))
    role = "case" if labelled or were_cases or table.length > len(block) else "tag"
    roles = {"label": label} if label else {}
    if role == "tag" and ids:
        roles["tag"] = ids[0]
    elif not set(tags) - set(ids):
        texts = [column for column in ids if column not in table.numbers or column in table.texts]
        roles[role] = (texts or ["row"])[0]
        if not texts:
            table.texts["row"] = pa.array(np.arange(1, table.length + 1)).cast(pa.string())
            others = [*(column for column in others if column not in ids), "row"]
    reading.decide(f"The columns {block[0]} to {block[-1]} are the steps of each row.", unfold=True)
    times = np.broadcast_to(numbers.astype(float), (table.length, len(block)))
    return replace(_melted(table, block, others, times), roles=roles, units={"time": prefix})


def _melted(table: Table, block: list[str], keys: list[str], times: np.ndarray) -> Table:
    values = np.column_stack([table.numbers[column] for column in block])
    # Cells after a row's last reading only fill it up. Within it, they are missing.
    ended = np.logical_and.accumulate(np.isnan(values[:, ::-1]), axis=1)[:, ::-1]
    cells = np.flatnonzero(~np.isnan(times) & ~(ended & (times.dtype.kind != "M")))
    if times.dtype.kind == "M":
        cells = cells[np.argsort(times.reshape(-1)[cells], kind="stable")]
    keys = [key for key in keys if key not in ("time", VALUE)]
    long = replace(
        table,
        order=["time", VALUE, *keys],
        numbers={key: table.numbers[key] for key in keys if key in table.numbers},
        texts={key: table.texts[key] for key in keys if key in table.texts},
        dates={key: table.dates[key] for key in keys if key in table.dates},
        words={},
        unnamed=set(),
        units={VALUE: table.units[block[0]]} if block[0] in table.units else {},
    )
    long.keep(cells // len(block))
    (long.dates if times.dtype.kind == "M" else long.numbers)["time"] = times.reshape(-1)[cells]
    long.numbers[VALUE] = values.reshape(-1)[cells]
    return long
