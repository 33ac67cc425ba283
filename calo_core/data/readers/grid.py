"""Tables that are already split into rows of cells, and those that lie on their side."""

import re
from itertools import zip_longest
from pathlib import PurePosixPath

import numpy as np

from calo_core.data import limits
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.options import Options
from calo_core.data.origins import split_of
from calo_core.data.parsing import names
from calo_core.data.parsing.cells import Kind, Row, kind, number
from calo_core.data.parsing.header import find_header
from calo_core.data.parsing.table import Table, text_columns, typed_table

TOP_ROWS = 300
_TOO_FEW_STEPS = 16


def grid_table(name: str, rows: list[Row], options: Options, reading: Reading) -> Table:
    if is_sideways(rows[:TOP_ROWS], name, options):
        widest = max(map(len, rows))
        kept = [row for row in rows if sum(map(bool, row)) > min(2, widest / 2)]
        limits.check_shape(len(kept), widest, name)
        kept[:1] = [list(map(_period, row)) for row in kept[:1]]
        rows = [list(column) for column in zip_longest(*kept, fillvalue="")]
        reading.decide("Time runs from left to right, so each row is a channel.", transpose=True)
    table, first = find_header(rows[:TOP_ROWS], name, options.header, reading)
    columns = text_columns(rows[first:], len(table.order))
    return typed_table(table, columns, options, reading)


def is_sideways(rows: list[Row], name: str, options: Options) -> bool:
    """Whether each row is a channel: times run along the top, or few rows are very long."""
    if options.transpose is not None:
        return options.transpose
    rows = [row for row in rows if len(row) > 8 and any(row[4:])]
    if len(rows) < 2 or any(kind(row[0]) is Kind.STAMP for row in rows[1:]):
        return False
    top = [_period(cell) for cell in rows[0][4:] if cell][:50]
    if all(kind(cell) is Kind.STAMP for cell in top):
        return True
    named = all(kind(row[0]) is Kind.TEXT for row in rows[1:])
    if named and all(re.fullmatch(r"(1[89]|20)\d\d", cell) for cell in top):
        return sorted(set(top)) in (top, top[::-1])
    numbers = all(kind(cell) is not Kind.TEXT for cell in top)
    if named and numbers and names.suggests_time(rows[0][0]):
        return True
    if named and numbers and len({row[0] for row in rows}) == len(rows) < len(rows[0]) / 4:
        return kind(rows[0][0]) is Kind.TEXT or not rows[0][0]
    if split_of(PurePosixPath(name)) or (options.like and options.like.case_row):
        return False  # A TRAIN or TEST file has a case in each row.
    if numbers and not named and len(rows[0]) > 2 * len(rows) and _rows_differ_in_scale(rows):
        return True
    long = numbers and len(rows) < 100 and len(rows[0]) > max(10 * len(rows), 100)
    if long and len(rows) > _TOO_FEW_STEPS:
        raise Ambiguous(
            f"{name} has far more columns than rows, and no names. Which way does time run?",
            "transpose",
            {"From left to right": True, "From top to bottom": False},
        )
    return long


def _period(cell: str) -> str:
    """Without the code that repeats it, as in "1990 [YR1990]"."""
    return re.sub(r"^((\d{4})\w*) \[\w*\2\w*\]$", r"\1", cell)


def _rows_differ_in_scale(rows: list[Row]) -> bool:
    """Whether cells are far more like those beside them than like those above."""
    width = min(200, *map(len, rows))
    read = [[number(cell, ".") or (np.nan, "") for cell in row[:width]] for row in rows[:40]]
    sizes = np.array([[value for value, _ in row] for row in read])
    across, down = (np.nansum(np.abs(np.diff(sizes[:, 1:], axis=axis))) for axis in (1, 0))
    return bool(across < 0.25 * down)
