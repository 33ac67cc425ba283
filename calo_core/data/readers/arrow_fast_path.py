"""The quick way through delimited text: Arrow's reader, for rows that are all equally long."""

import re
from collections import Counter
from contextlib import suppress
from itertools import filterfalse, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from calo_core.base.parallel import thread_map
from calo_core.data.options import Options
from calo_core.data.parsing.cells import Kind, Row, kind
from calo_core.data.parsing.table import Column, keeps_spelling

_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_SAMPLED_ROWS = 20
_BLOCK_BYTES = 1 << 20
_PIECES, _PIECE_BYTES = 64, 4096
_LINE_END = re.compile(rb"[\r\n]+")


def read_evenly(
    body: memoryview,
    separator: str,
    names: list[str],
    sample: list[Row],
    decimal: str | None,
    options: Options,
) -> tuple[list[Column], dict[str, Counter[str]]] | None:
    """The columns, and by name the words that marked missing cells. None for uneven rows.

    Numbers and dates are converted on the way if all of them are plain, and else come as text.
    """
    width = Counter(map(len, sample)).most_common(1)[0][0]
    if width < len(names) or any(any(row[len(names) :]) for row in sample):
        return None
    keys = [str(index) for index in range(width)]
    as_text = dict.fromkeys(keys, pa.string())
    top = zip(*(row for row in sample[:_SAMPLED_ROWS] if len(row) == width), strict=True)
    typed = as_text | {
        key: _type(cells, decimal or ".")
        for key, name, cells in zip(keys, names, top, strict=False)
        if not keeps_spelling(name, options)
    }
    # Without a sure decimal mark, 1.234 in a file with semicolons may be a thousand and more.
    attempts = [(typed, _missing_word(body, separator))] if decimal or separator != ";" else []
    for types, missing in (*attempts, (as_text, "")):
        conversion = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=keys[: len(names)],
            null_values=[missing],
            decimal_point=decimal or ".",
            check_utf8=False,
        )
        with suppress(pa.ArrowInvalid):
            if (read := _read_blocks(body, separator, keys, conversion)) is None:
                break
            counts = zip(names, read[1], strict=True)
            return read[0], {name: Counter({missing: n}) for name, n in counts if missing and n}
    return None


def _missing_word(body: memoryview, separator: str) -> str:
    """One word for all missing cells is common. Pieces from all over the file show which."""
    pieces = (body[at : at + _PIECE_BYTES] for at in range(0, len(body), len(body) // _PIECES + 1))
    mark = re.escape(separator).encode()
    word = re.compile(rb"%b([^\d\r\n%b]{1,8})(?=[\r\n%b])" % (mark, mark, mark))
    found = Counter(
        cell.decode(errors="replace") for piece in pieces for cell in word.findall(piece)
    )
    return next((cell for cell, _ in found.most_common() if kind(cell) is Kind.MISSING), "")


def _read_blocks(
    body: memoryview, separator: str, keys: list[str], conversion: pyarrow.csv.ConvertOptions
) -> tuple[list[Column], list[int]] | None:
    """The columns and their counts of nulls. None if a cell runs over several lines.

    Each block's numbers go straight to their place in one matrix. Arrow then reuses a few
    megabytes, where reading all at once would spend a third of the time on fresh pages.
    """
    blocks = _blocks(body, max(_BLOCK_BYTES, len(keys) << 13))
    firsts = np.cumsum([0, *thread_map(_lines_at_most, blocks)])
    types = list(map(conversion.column_types.get, conversion.include_columns))
    numeric = [column for column, type_ in enumerate(types) if type_ == pa.float64()]
    rest = sorted(set(range(len(types))) - set(numeric))
    numbers = np.empty((len(numeric), firsts[-1]))
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=_skip_if_idle)

    def read(index: int) -> tuple[int, list[int], dict[int, list[pa.Array]]]:
        size = len(blocks[index]) + 1
        reading = pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=size)
        table = pyarrow.csv.read_csv(pa.py_buffer(blocks[index]), reading, parsing, conversion)
        first, nulls = firsts[index], [column.null_count for column in table.columns]
        # One call for all columns, since a loop over a thousand would hold up the other threads.
        for batch in table.select(numeric).to_batches() if numeric else ():
            values = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            numbers[:, first : first + len(batch)] = values.T
            first += len(batch)
        return len(table), nulls, {column: table.column(column).chunks for column in rest}

    lengths, nulls, others = zip(*thread_map(read, range(len(blocks))), strict=True)
    if sum(lengths) < firsts[-1]:  # Some lines were blank or comments.
        numbers = np.hstack([numbers[:, a : a + n] for a, n in zip(firsts, lengths, strict=False)])
    whole: dict[int, Column] = dict(zip(numeric, numbers, strict=True))
    for column in rest:
        chunks = [chunk for block in others for chunk in block[column]]
        whole[column] = pa.chunked_array(chunks, types[column])
        if _spans_lines(whole[column]):
            return None
    counts = np.sum(nulls, axis=0) * np.isin(range(len(types)), numeric)
    return [whole[column] for column in range(len(types))], counts.tolist()


def _blocks(body: memoryview, size: int) -> list[memoryview]:
    """Pieces that end with a line."""
    cuts = [0]
    while end := _LINE_END.search(body, cuts[-1] + size):
        cuts.append(end.end())
    return [body[start:end] for start, end in pairwise([*cuts, len(body)]) if end > start]


def _lines_at_most(block: memoryview) -> int:
    codes = np.frombuffer(block, np.uint8)
    feeds, returns = codes == ord("\n"), codes == ord("\r")
    alone = np.count_nonzero(returns[:-1] > (feeds | returns)[1:]) if returns.any() else 0
    return int(np.count_nonzero(feeds) + alone + (not feeds[-1]))


def _skip_if_idle(row: pyarrow.csv.InvalidRow) -> str:
    idle = not row.text.strip(" \t\x00\x1a`") or row.text.startswith(("#", "%"))
    return "skip" if idle else "error"


def _type(cells: tuple[str, ...], decimal: str) -> pa.DataType:
    plain = re.compile(rf"-?\d+({re.escape(decimal)}\d*)?([eE][+-]?\d+)?")
    if set(map(kind, filterfalse(plain.fullmatch, cells))) <= {Kind.EMPTY, Kind.MISSING}:
        return pa.float64()
    return pa.timestamp("us") if all(map(_ISO.fullmatch, cells)) else pa.string()


def _spans_lines(column: pa.ChunkedArray) -> bool:
    """Arrow reads on through the next rows if a quotation mark is never closed."""
    texts = (chunk.buffers()[2] for chunk in column.chunks if chunk.type == pa.string())
    return any(b"\n" in text or b"\r" in text for text in map(bytes, filter(None, texts)))
