"""Small tables of text, such as a list of links, as spreadsheets open and save them."""

import csv
import io
import re
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from calo_core.base.bounded import bounded, size_on_disk
from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.data.decisions import Reading
from calo_core.data.files import on_disk

_LARGEST_FILE = 50_000_000
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def read_cells(path: str | PathLike[str], advice: str) -> pd.DataFrame:
    """Every row that is not blank, the headings too, as text. `advice` ends each refusal."""
    path = Path(path).expanduser().absolute()
    if (size := size_on_disk([path])) > _LARGEST_FILE:
        raise CaloError(f"{path.name} is too large for a list of links. {advice}")
    return bounded(partial(_cells, path, advice), path.name, size)


def _cells(path: Path, advice: str, progress: Progress) -> pd.DataFrame:
    file = on_disk(path, path.parent)
    text = file.text(None, Reading()).decode()
    top = text.lstrip().partition("\n")[0]
    separator = max("\t;,", key=top.count) if {*"\t;,"} & {*top} else " "
    try:
        lines = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        rows = [[_restored(cell.strip()) for cell in row] for row in lines]
    except csv.Error:
        raise CaloError(f"{file.name} is no table. {advice}") from None
    table = pd.DataFrame(dict(enumerate(row)) for row in rows if any(row)).fillna("")
    if table.shape[1] < 2:
        raise CaloError(f"{file.name} has only one column. {advice}")
    return table


def numbers_in(cells: pd.Series, name: str, advice: str) -> pd.Series:
    """With a decimal point or comma; NaN for a blank. `name` is the file's."""
    pointed = cells.str.replace(",", ".")
    numbers = pd.to_numeric(pointed, errors="coerce")
    if len(wrong := cells[numbers.isna() & ~cells.str.lower().isin(["", "na", "nan", "?"])]):
        raise CaloError(f"{name} has {wrong.iloc[0]!r} where a number should be. {advice}")
    # to_numeric may miss the last digit.
    return pointed.where(numbers.notna()).astype(numbers.dtype)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A CSV in which no text turns into a spreadsheet formula."""
    safe = table.rename(columns=_defused)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            column = safe.iloc[:, position].astype(object)
            safe.isetitem(position, column.map({text: _defused(text) for text in column.unique()}))
    text = safe.to_csv(index=False, lineterminator="\n")
    # Excel needs the byte-order mark to read names such as µ; other readers are spared it.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _defused(value: Any) -> Any:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def _restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
