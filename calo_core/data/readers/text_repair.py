"""Text that is nearly a delimited table, turned into one."""

import re
from itertools import pairwise

from calo_core.data.parsing.cells import Row
from calo_core.data.parsing.header import find_body
from calo_core.data.parsing.names import is_unit


def unwrapped(text: bytes) -> bytes:
    """Undo odd quoting, as by a spreadsheet that expects semicolons and gets commas."""
    if re.match(rb"'[^'\r\n]*'[,;\t]'", text):  # Single quotes, from the first name on.
        text = text.replace(b"'", b'"')
    last = [line for line in text[:20_000].splitlines()[-11:-1] if line]
    if last and all(re.fullmatch(rb"[^;,]*,[^;,]*,[^;]*;+", line) for line in last):
        text = re.sub(rb";+(?=[\r\n]|\Z)", b"", text)
    whole = rb'(?m)^"([^"\r\n,;\t]*+(?:""|[,;\t])(?:[^"\r\n]|"")*+)";*(?=\r?$)'
    if last and all(re.fullmatch(whole, line) for line in last):
        text = re.sub(whole, lambda row: row[1].replace(b'""', b'"'), text)
    return text


def flags_bracketed(text: bytes) -> bytes:
    """+0065,5 is a code of fixed width and its flag, in a file whose decimal mark is no comma."""
    top = text[:20_000]
    pointed = re.search(rb"(?<![\d.])\d+\.\d+(?![\d.])", top)
    if not re.search(rb'"[+-]0\d{3,},\w"' + rb"|[;\t][+-]0\d{3,},\w\b" * bool(pointed), top):
        return text
    return re.sub(rb'(?<=[";\t])([+-]?\d{4,}),(\w)(?=[";\t\r\n])', rb"\1[\2]", text)


def mend_names(rows: list[Row], lines: list[str]) -> None:
    """Where spaces separate the cells, they may also stand within the names."""
    body = find_body(rows)
    for index in range(body.first_row if body else 0):
        for between in (r"\s{2,}|\t", r"\s+(?![(\[\s])"):
            names = re.split(between, lines[index].strip().lstrip("#% "))
            if body and len(rows[index]) > body.width == len(names):
                rows[index] = names
        short = body and index and len(rows[index]) < body.width == len(rows[index - 1])
        if short and any(map(is_unit, rows[index])):
            # Units belong to the names that they stand under. Latin-1 keeps a byte a character.
            above, own = (
                line.encode("latin-1", "replace") for line in lines[index - 1 : index + 1]
            )
            if placed := _in_columns(own, _spans(above)):
                units = iter(rows[index])
                rows[index] = [next(units, "") if cell else "" for cell in placed]


def spaces_as_tabs(body: bytes, width: int) -> bytes:
    """Runs of spaces as one tab. In a row that lacks cells, the layout shows which are blank."""
    lines = body.splitlines()
    full = [_spans(line) for line in lines[:200] if len(line.split()) == width]
    columns = [(min(a for a, _ in c), max(b for _, b in c)) for c in zip(*full, strict=True)]
    aligned = all(left[1] <= right[0] for left, right in pairwise(columns))

    def blanks_kept(line: bytes) -> list[bytes]:
        if len(line.split(b" ")) == width:
            return line.split(b" ")
        return (_in_columns(line, columns) if aligned else None) or line.split()

    rows = (cells if len(cells := line.split()) >= width else blanks_kept(line) for line in lines)
    return b"\n".join(map(b"\t".join, rows))


def _in_columns(line: bytes, columns: list[tuple[int, int]]) -> list[bytes] | None:
    """A cell for each column, if each word of the line lies in a column of its own."""
    cells = [b""] * len(columns)
    for start, end in _spans(line):
        places = [n for n, (left, right) in enumerate(columns) if start < right and left < end]
        if len(places) != 1 or cells[places[0]]:
            return None
        cells[places[0]] = line[start:end]
    return cells if any(cells) else None


def _spans(line: bytes) -> list[tuple[int, int]]:
    return [cell.span() for cell in re.finditer(rb"\S+", line)]
