"""A table's rows, put in order and with their clock mended."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Reading
from calo_core.data.parsing.table import Codes, Table
from calo_core.data.schema import ordering
from calo_core.data.schema.codes import combined
from calo_core.data.schema.roles import Roles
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

    def keep(self, rows: np.ndarray) -> None:
        self.table.keep(rows)
        self.times = None if self.times is None else self.times[rows]
        self.groups, self.files = self.groups[rows], self.files[rows]
        self.numbers = self.numbers[rows]
        self.keys = {
            name: Codes(codes.rows[rows], codes.texts) for name, codes in self.keys.items()
        }


def put_in_order(rows: Rows, roles: Roles, tag: str | None, reading: Reading) -> None:
    if rows.times is not None and (untimed := np.isnan(rows.times)).any():
        if untimed.mean() > 0.5:
            raise CaloError(
                f"Most rows of {rows.table.name} have no readable time in "
                f"{listed(roles.timing.columns)}. Choose another time column, or none."
            )
        reading.note(f"Left out for lack of a readable time: {counted(int(untimed.sum()), 'row')}.")
        rows.keep(np.flatnonzero(~untimed))
    if rows.times is not None and tag is None:
        _drop_logged_events(rows, rows.times, reading)
    times = rows.times
    if times is not None and tag is not None:
        series = combined(rows.groups, rows.table.codes(tag).rows)
        rows.times = ordering.without_summer_time(times, series, rows.groups, reading)
    elif times is not None:
        same_case = rows.groups[1:] == rows.groups[:-1]
        if (same_case & (times[1:] <= times[:-1])).any() or not same_case.all():
            _mend_clock(rows, times, roles.timing.counts_rows, reading)
    order = ordering.sorted_rows(rows.times, rows.groups, Reading() if tag else reading)
    if order is not None:
        rows.keep(order)


def _drop_logged_events(rows: Rows, times: np.ndarray, reading: Reading) -> None:
    """A row without readings between two ticks, as for a pressed button, is no step."""
    empty = np.arange(len(times))
    for values in rows.table.numbers.values():
        empty = empty[np.isnan(values if len(empty) == len(values) else values[empty])]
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
        rows.keep(np.delete(np.arange(len(times)), events))


def _mend_clock(rows: Rows, times: np.ndarray, counts_rows: bool, reading: Reading) -> None:
    """Tell apart the reasons why a clock repeats itself or runs backwards."""
    if not counts_rows:
        _merge_repeats(rows, times, reading, agreeing=True)
    assert rows.times is not None
    rows.times = times = ordering.without_summer_time(rows.times, rows.groups, rows.groups, reading)
    runs = ordering.restarts(times, rows.groups)
    if runs is not None and counts_rows and _wraps_round(times):
        rows.times = None
    elif runs is not None and (finest := ordering.finest_run(times, runs)) is not None:
        reading.doubt(
            f"The same period is given at several rates. Only the finest was kept, and "
            f"{counted(len(times) - len(finest), 'row')} left out."
        )
        rows.keep(finest)
    elif runs is not None:
        rows.groups = runs
        reading.note("A new case begins wherever the clock starts again.")
    elif not counts_rows:
        _merge_repeats(rows, times, reading, agreeing=False)


def _merge_repeats(rows: Rows, times: np.ndarray, reading: Reading, agreeing: bool) -> None:
    """One row for each time that was exported twice. The later value holds, as a revision would."""
    columns = rows.table.numbers
    later, earlier = ordering.repeated_rows(times, rows.groups, list(columns.values()), agreeing)
    if not len(later):
        return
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
    rows.keep(np.delete(np.arange(len(times)), later))


def _wraps_round(counter: np.ndarray) -> bool:
    """A device's packet counter overflows at a power of two, within one recording."""
    return counter.min() == 0 and counter.max() in (255, 65_535)
