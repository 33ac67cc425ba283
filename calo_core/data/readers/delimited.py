"""Text with a separator between its cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import SEPARATORS, Options
from calo_core.data.parsing import cells
from calo_core.data.parsing.cells import Kind, Row, kind
from calo_core.data.parsing.header import COMMENT, VALUES, find_body, find_header
from calo_core.data.parsing.table import Table, text_columns, typed_table
from calo_core.data.readers.arrow_fast_path import read_evenly
from calo_core.data.readers.grid import grid_table, is_sideways
from calo_core.data.readers.text_repair import (
    flags_bracketed,
    mend_names,
    spaces_as_tabs,
    unwrapped,
)

_TOP_LINES = 300
_TOP_BYTES = 1 << 19
_LONGEST_PREAMBLE = 10_000
_LINE = re.compile(rb"[^\r\n]*(?:\r*\n|\r|\Z)")


def read_delimited(file: File, options: Options, reading: Reading) -> Table:
    return text_table(file.text(options.encoding, reading), file.name, options, reading)


def text_table(text: bytes, name: str, options: Options, reading: Reading) -> Table:
    text = unwrapped(text if options.decimal == "," else flags_bracketed(text))
    lines = _top_lines(text)
    separator = options.separator or _separator(lines)
    word = next((word for word, mark in SEPARATORS.items() if mark == separator), None)
    reading.decide(
        f"Cells are separated by {f'{word}s' if word else repr(separator)}.", separator=separator
    )
    try:
        numbered = list(_split(lines, separator))
        rows = [row for _, row in numbered]
        if separator == " ":
            mend_names(rows, [lines[line - 1] for line, _ in numbered])
        if is_sideways(rows, name, options):
            every = [row for _, row in _split(_lines(text), separator)]
            return grid_table(name, every, options, reading)
        limits.check_shape(max(map(len, rows)) - 10, 1, name)
        table, first = find_header(rows, name, options.header, reading)
        skipped = numbered[first - 1][0] if first else 0
        body = memoryview(text)[sum(len(line.encode()) for line in lines[:skipped]) :]
        sample = rows[first:]
        width = Counter(len(row) for row in sample if row).most_common(1)[0][0]
        if separator == "," and options.header is None:
            _check_commas(sample, table, rows[:first])
        body = _without_cut_line(body, separator, width, reading)
        if separator == " " and b'"' not in bytes(body):
            body, separator = memoryview(spaces_as_tabs(bytes(body), width)), "\t"

        votes = cells.decimal_votes(cell for row in sample[:40] for cell in row[:50])
        decimal = options.decimal or (votes.most_common(1)[0][0] if votes else None)
        even = read_evenly(body, separator, table.order, sample, decimal, options)
        columns, words = even or (None, {})
        if columns is None:
            fitted = _fitted(body, separator, len(table.order), skipped, name)
            columns = text_columns(fitted, len(table.order))
    except csv.Error as error:
        raise CaloError(
            f"{name} has a quotation mark that is never closed, or is no table ({error})."
        ) from None
    del text, body
    typed_table(table, columns, options, reading, decimal, separator)
    for column, counts in words.items():
        table.words[column] = table.words.get(column, Counter()) + counts
    return table


def _check_commas(sample: list[Row], table: Table, above: list[Row]) -> None:
    """With commas as both separator and decimal mark, each number falls into two cells."""
    named = max(map(len, above), default=0)
    surplus = [row[named:] for row in sample if row]
    pointed = any("." in cell and kind(cell) is Kind.NUMBER for row in sample[:20] for cell in row)
    split = sum(any(map(str.isdigit, cells)) for cells in surplus) > len(surplus) / 2
    if split and not pointed and table.order[0] not in table.unnamed:
        raise CaloError(
            f"{table.name} names {named} columns, but its rows have more cells. If commas are also "
            "its decimal mark, save it with semicolons; otherwise give the row of names."
        )


def _without_cut_line(body: memoryview, separator: str, width: int, reading: Reading) -> memoryview:
    """A logger that loses power leaves a last line without its end, perhaps within a number."""
    tail = bytes(body[-(width << 6) :])
    last = tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :]
    if last == tail or not last[:1].isdigit():
        return body
    if len(next(_split([last.decode()], separator))[1]) >= width:
        return body
    reading.note("The last line is incomplete, and was left out.")
    return body[: -len(last)]


def _top_lines(text: bytes) -> list[str]:
    """Enough lines to get well past any preamble."""
    lines: list[str] = []
    wanted, size = _TOP_LINES, 0
    for line in _LINE.finditer(text):
        lines.append(line[0].decode())
        size += len(line[0])
        if len(lines) == wanted or (size > _TOP_BYTES and len(lines) > 20):
            digits = [
                sum(map(str.isdigit, last[:200])) / len(last[:200] or " ") for last in lines[-20:]
            ]
            remarks = sum(last.startswith(("#", "%")) for last in lines[-20:])
            if (min(digits) > 0 and not remarks) or wanted > _LONGEST_PREAMBLE or size > _TOP_BYTES:
                break
            wanted *= 2
    return lines


def _lines(text: bytes | memoryview) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="")


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of the line on which it ends."""
    # A quotation mark in a comment opens nothing.
    lines = (line.replace('"', "") if line.startswith(("# ", "% ")) else line for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        if separator == " " and len(row) > 1 and COMMENT.fullmatch(row[0]):
            row[:2] = [f"{row[0]} {row[1]}"]
        yield reader.line_num, [cell.strip(" \t\r\n\xa0\x00\x1a\ufeff") for cell in row]


def _separator(lines: list[str]) -> str:
    """The one that leaves the least that is neither a number nor a time.

    `csv.Sniffer` takes decimal commas for the separator, and gives up on aligned columns.
    """
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0]):
        return declared[1]
    filled = [line[:2000] for line in lines if re.search(r"\d", line)]
    # Remarks stand at both ends of a short file.
    last = filled[len(filled) // 2 :][:-1][-16:] or filled

    def flaws(separator: str) -> tuple[float, bool, bool]:
        rows = [row for line in last for _, row in _split([line], separator)]
        sizes: Counter[bool] = Counter()
        for cell in (cell for row in rows for cell in row):
            # Cut at its space, a flagged number such as "6.1 p" would shift the rest of its row.
            flagged = len(rows[0]) > 1 and separator not in ", " and cells.number(cell, ".")
            sizes[kind(cell) is Kind.TEXT and not flagged] += len(cell)
        width = max(map(len, rows), default=1)
        # Spaces also split labels and dates, so they have to do much better.
        text = sizes[True] * (2 if separator == " " else 1) / max(sum(map(len, last)), 1)
        return round(text, 2), width == 2 and _has_one_name(lines, separator), width == 1

    present = [mark for mark in "\t;|, " if any(mark in line for line in last)]
    return min([*present, ";" if "," in present else ","], key=flaws)


def _has_one_name(lines: list[str], separator: str) -> bool:
    """Whether two columns are really one, of numbers with a decimal comma or of dates."""
    rows = [row for line in lines[:40] for _, row in _split([line[:2000]], separator)]
    body = find_body(rows)
    return bool(body and body.first_row and len(rows[body.first_row - 1]) == 1 and separator == ",")


def _fitted(body: memoryview, separator: str, width: int, skipped: int, name: str) -> Iterator[Row]:
    """Short rows lack their last cells. A long one may have a remark, but no further values."""
    previous = 0
    for line, row in _split(_lines(body), separator):
        if line - previous > 1 and any(_holds_rows(cell, separator, width) for cell in row):
            raise CaloError(
                f"Line {skipped + previous + 1:,} of {name} opens a quotation mark that is not "
                "closed. Remove it or close it."
            )
        previous = line
        if not row or (row[0].startswith(("#", "%")) and kind(row[0]) is Kind.TEXT):
            continue
        if len(row) > width and any(kind(cell) in VALUES for cell in row[width:]):
            if sum(kind(cell) in VALUES for cell in row) > len(row) / 2:
                raise CaloError(
                    f"Line {skipped + line:,} of {name} has {len(row)} cells, but the table has "
                    f"{width} columns. Mend that line, or put quotes around cells that hold the "
                    "separator."
                )
            row = [" ".join(row)]
        yield row[:width]


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    rows = (line.split(separator) for line in cell.splitlines()[1:])
    return any(len(row) >= width and any(kind(part) in VALUES for part in row) for row in rows)
