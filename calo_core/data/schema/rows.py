"""A table's rows, put in order and with their clock mended."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.options import Options
from calo_core.data.parsing.table import Codes, Table
from calo_core.data.schema import ordering
from calo_core.data.schema.accounting import count_numbers, is_many
from calo_core.data.wording import counted, listed, moment


@dataclass
class Rows:
    """Everything that has an entry per row, so that it is reordered together."""

    table: Table
    times: np.ndarray | None
    groups: np.ndarray
    keys: dict[str, Codes]
    files: np.ndarray
    numbers: np.ndarray
    """Each row's place among its file's rows of readings, counted from 1."""
    series: np.ndarray
    """A number for each row's case and, in long form, its channel."""
    excused: int = 0
    """Numbers that were left out for a known reason, and so are not lost."""

    def keep(self, rows: np.ndarray) -> None:
        self.table.keep(rows)
        self.times = None if self.times is None else self.times[rows]
        self.groups, self.files = self.groups[rows], self.files[rows]
        self.numbers, self.series = self.numbers[rows], self.series[rows]
        self.keys = {name: Codes(own.rows[rows], own.texts) for name, own in self.keys.items()}

    def drop(self, rows: np.ndarray) -> None:
        self.keep(np.delete(np.arange(self.table.length), rows))


def time_all(rows: Rows, columns: list[str], options: Options, reading: Reading) -> None:
    """A row without a stamp is timed by its place, where that is plain, or else left out."""
    if rows.times is None or not (untimed := np.isnan(rows.times)).any():
        return
    times, name = ordering.timed_by_place(rows.times, rows.groups), rows.table.name
    if placed := int(untimed.sum() - np.isnan(times).sum()):
        reading.note(f"Timed by their place between two stamps: {counted(placed, 'row')}.")
    rows.times, untimed = times, np.isnan(times)
    if untimed.mean() > 0.5:
        raise CaloError(
            f"Most rows of {name} have no readable time in {listed(columns)}. Choose another time "
            "column, or none."
        )
    # A row that is dated by its year alone sums up the finer ones.
    typed = rows.table.codes(columns[0])
    lost = untimed & (np.strings.str_len(typed.texts) != 4)[typed.rows]
    measured = [values[lost] for c, values in rows.table.numbers.items() if c not in columns]
    count = int((~np.isnan(measured)).any(axis=0).sum())
    if is_many(count, len(times)) and options.time is None and options.like is None:
        raise Ambiguous(
            f"In {name}, {count:,} of the {len(times):,} rows have readings, but no readable time "
            f"in {listed(columns)}. What is to be done?",
            "time",
            {"Leave those rows out": columns, "Keep all rows, without a clock": False},
        )
    if untimed.any():
        reading.note(f"Left out for lack of a readable time: {counted(int(untimed.sum()), 'row')}.")
        rows.drop(np.flatnonzero(untimed))


def put_in_order(
    rows: Rows, counts_rows: bool, tag: str | None, options: Options, reading: Reading
) -> None:
    if rows.times is not None and tag is None:
        _drop_logged_events(rows, rows.times, reading)
    if rows.times is not None and not ordering.rise(rows.times, rows.series):
        _mend_clock(rows, counts_rows, tag, options, reading)
    order = ordering.sorted_rows(rows.times, rows.groups, Reading() if tag else reading)
    if order is not None:
        rows.keep(order)


def _empty_rows(rows: Rows) -> np.ndarray:
    empty = np.arange(rows.table.length if rows.table.numbers else 0)
    for values in rows.table.numbers.values():
        empty = empty[np.isnan(values if len(empty) == len(values) else values[empty])]
    return empty


def _drop_logged_events(rows: Rows, times: np.ndarray, reading: Reading) -> None:
    """A row without readings between two ticks, as for a pressed button, is no step."""
    empty = _empty_rows(rows)
    if times.dtype.kind != "M" or not 0 < len(empty) < len(times) / 2:
        return
    filled = np.delete(np.arange(len(times)), empty)
    usual = abs(np.median(np.diff(times[filled[:1001]])))
    if not np.timedelta64(0) < usual <= np.timedelta64(1, "D"):
        return
    ticks = (times[empty] - times[filled[(filled.searchsorted(empty) - 1).clip(0)]]) / usual
    # Whole ticks are missing readings, and keep their place.
    if len(events := empty[np.abs(abs(ticks) - abs(ticks).round().clip(min=1)) > 0.05]):
        reading.note(
            f"Left out, without readings and between ticks: {counted(len(events), 'row')}."
        )
        rows.drop(events)


def _mend_clock(
    rows: Rows, counts_rows: bool, tag: str | None, options: Options, reading: Reading
) -> None:
    """Tell apart the reasons why a clock repeats itself or runs backwards."""
    if not counts_rows:
        _merge_repeats(rows, reading, agreeing=True)
    assert rows.times is not None
    steady = ordering.without_summer_time(rows.times, rows.series, rows.groups, Reading())
    if steady is not rows.times:
        # Some exports keep an empty row for the hour that spring skips.
        empty = _empty_rows(rows)
        rows.drop(empty[ordering.is_night_of_change(rows.times[empty])])
        steady = ordering.without_summer_time(rows.times, rows.series, rows.groups, reading)
    rows.times = times = steady
    runs = None if tag else ordering.restarts(times, rows.groups)
    if counts_rows and (runs is not None or not rows.groups.any()) and _wraps_round(rows, times):
        rows.times = None
    elif runs is not None and (finest := ordering.finest_run(times, runs)) is not None:
        reading.doubt(
            f"The same period is given at several rates. Only the finest was kept, and "
            f"{counted(len(times) - len(finest), 'row')} left out."
        )
        rows.excused += count_numbers(np.delete(v, finest) for v in rows.table.numbers.values())
        rows.keep(finest)
    elif runs is not None:
        rows.groups = rows.series = runs
        reading.note("A new case begins wherever the clock starts again.")
    elif not counts_rows and options.repeats != "all":
        _merge_repeats(rows, reading, agreeing=False)


def _merge_repeats(rows: Rows, reading: Reading, agreeing: bool) -> None:
    """One row for each time that was exported twice. The later value holds, as a revision would."""
    columns, times = rows.table.numbers, rows.times
    if times is None or not columns:
        return
    later, earlier = ordering.repeated_rows(times, rows.series, [*columns.values()], agreeing)
    if not len(later):
        return
    # Rows that agree in some channel are one reading, revised. Others may well be two.
    same = np.any([values[later] == values[earlier] for values in columns.values()], axis=0)
    rows.excused += count_numbers(values[later[same]] for values in columns.values())
    conflicts = {}
    for column, values in columns.items():
        if (differ := np.abs(values[later] - values[earlier]) > 0).any():
            first = moment(times[earlier[differ][0]])
            conflicts[column] = f"{column} ({counted(int(differ.sum()), 'time')}, first at {first})"
        filled = ~np.isnan(values[later])
        columns[column] = values = values.copy()
        values[earlier[filled]] = values[later[filled]]
    if conflicts:
        reading.doubt(
            f"The time of an earlier row comes again in {counted(len(later), 'row')}. The later "
            f"value was kept where they differ: in {listed(conflicts.values(), 4)}."
        )
    else:
        reading.note(f"Left out as copies of earlier ones: {counted(len(later), 'row')}.")
    rows.drop(later)


def _wraps_round(rows: Rows, counter: np.ndarray) -> bool:
    """A device's packet counter overflows at a power of two, within one recording."""
    ends = (255, 65_535, *(15,) * bool(rows.table.step))
    return counter.min() == 0 and counter.max() in ends
