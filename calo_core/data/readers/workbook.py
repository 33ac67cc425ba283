"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from datetime import datetime, timedelta

from python_calamine import CalamineSheet, SheetTypeEnum, SheetVisibleEnum, load_workbook

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing.cells import Kind, Row, kind
from calo_core.data.parsing.table import Table
from calo_core.data.readers.grid import grid_table
from calo_core.data.wording import absent, listed


def read_workbook(file: File, options: Options, reading: Reading) -> Table:
    """The sheet asked for, or else the first visible one that is rich in numbers."""
    content = file.read()
    _check_corners(io.BytesIO(content), file.name)
    book = load_workbook(io.BytesIO(content))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    reading.sheets = [sheet.name for sheet in sheets]
    if options.sheet is not None and options.sheet not in reading.sheets:
        raise absent(file.name, "sheet", options.sheet, reading.sheets)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    merges = b"opendocument" not in content[:100]  # calamine refuses to look for them there.
    wanted = [options.sheet] if options.sheet else visible or reading.sheets
    opened = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted}
    worth = {name: _numbers_in(sheet) for name, sheet in opened.items()}
    chosen = next(name for name in worth if worth[name] >= max(worth.values()) / 3)
    cells = opened[chosen].to_python(skip_empty_area=False)
    _fill_merged(cells, opened[chosen].merged_cell_ranges or [])
    reading.decide(f"The data is on the sheet {chosen}.", sheet=chosen)
    if others := [name for name in worth if name != chosen and worth[name] > worth[chosen] / 10]:
        reading.note(f"Other sheets hold numbers too, and were not read: {listed(others)}.")
    return grid_table(file.name, [_texts(row) for row in cells], options, reading)


def _fill_merged(rows: list[list], ranges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """A merged cell's value holds for all that it covers, unless it is a title alone on its row."""
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        if left < right and sum(cell != "" for cell in rows[top]) == 1 and left == 0:
            continue
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [value] * len(row[left : right + 1])


def _check_corners(content: io.BytesIO, name: str) -> None:
    """Names the stray cell that would have memory set aside for all the range before it."""
    if not zipfile.is_zipfile(content):
        return
    archive = zipfile.ZipFile(content)
    for entry in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry):
            with archive.open(entry) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            letters, rows = corner.groups() if corner else (b"", b"0")
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
            if columns * int(rows) > limits.MAX_SHEET_CELLS:
                raise CaloError(
                    f"A sheet of {name} reaches to the cell {(letters + rows).decode()}, past the "
                    f"limit of {limits.MAX_SHEET_CELLS:,} cells. Clear stray cells, or use CSV."
                )


def _numbers_in(sheet: CalamineSheet) -> float:
    """Estimated from its top."""
    top = [_texts(row[:50]) for row in sheet.to_python(nrows=100)]
    return sum(kind(cell) is Kind.NUMBER for row in top for cell in row) * max(
        sheet.height / 100, 1
    )


def _texts(row: list) -> Row:
    return [_number(cell) if type(cell) is float else _text(cell) for cell in row]


def _number(value: float) -> str:
    text = repr(value).removesuffix(".0")
    # A fourth decimal keeps 1.234 from passing for a thousand beside numbers typed with commas.
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, datetime):  # Times that were filled down drift by milliseconds.
        nearest = (cell + timedelta(milliseconds=500)).replace(microsecond=0)
        return str(nearest if abs(nearest - cell) < timedelta(milliseconds=1) else cell)
    return str(cell).strip()
