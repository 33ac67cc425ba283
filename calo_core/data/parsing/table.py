"""A table whose columns have a type: numbers, dates or text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, zip_longest
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from calo_core.base.errors import CaloError
from calo_core.base.parallel import thread_map
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.kinds import ends
from calo_core.data.options import KEY_ROLES, Options
from calo_core.data.parsing import cells, names
from calo_core.data.parsing.cells import Kind, Row, kind
from calo_core.data.wording import counted, listed

Column: TypeAlias = np.ndarray | pa.ChunkedArray

_SUMMARY = re.compile(
    r"(?i)(grand |sub)?(totals?|totale?|sum(me|mary)?|gesamt|mean|average|avg|mittelwert|median|"
    r"min(imum)?|max(imum)?|std|st\.? ?dev|count)\b.{0,12}|"
    r"(source|notes?|copyright|exported|quelle)\b.*|©.*"
)
_LAST_ROWS = 12
_MOST_HEADERS = 10_000
_CELLS_A_BATCH = 1 << 18


@dataclass(frozen=True)
class Codes:
    """A column as a number per row, in order of first appearance, and each number's text."""

    rows: np.ndarray
    texts: np.ndarray

    @property
    def runs(self) -> int:
        return int(np.count_nonzero(np.diff(self.rows))) + 1


@dataclass
class Table:
    name: str
    order: list[str]
    length: int = 0
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    dates: dict[str, np.ndarray] = field(default_factory=dict)
    texts: dict[str, pa.Array] = field(default_factory=dict)
    """Also of columns of numbers whose spelling may matter."""
    unnamed: set[str] = field(default_factory=set)
    units: dict[str, str] = field(default_factory=dict)
    words: dict[str, Counter[str]] = field(default_factory=dict)
    """By column of numbers, what stood in the cells that are now missing."""
    ends: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By column, the least and the greatest number, where a pass has already found them."""
    roles: dict[str, str] = field(default_factory=dict)
    """By role, the column that the file itself declares."""
    step: float | None = None
    """The seconds from row to row, where the file states them."""
    start: np.datetime64 | float | None = None
    gapless: bool = False
    """Whether every row is one `step` after the last, whatever their dates."""

    def codes(self, column: str) -> Codes:
        if column in self.texts:
            coded = self.texts[column].dictionary_encode()
            typed = [names.tidy(text) for text in coded.dictionary.to_pylist()]
            merged, texts = pd.factorize(np.array(typed, object))
            return Codes(merged[coded.indices], texts.astype(str))
        values = self.numbers[column] if column in self.numbers else self.dates[column]
        rows, distinct = pd.factorize(values, use_na_sentinel=False)
        spelled = ["" if pd.isna(value) else str(value).removesuffix(".0") for value in distinct]
        return Codes(rows, np.array(spelled))

    def text(self, column: str) -> pa.Array:
        if column in self.texts:
            return self.texts[column]
        return pa.array((codes := self.codes(column)).texts).take(codes.rows)

    def is_text(self, column: str) -> bool:
        return column in self.texts and column not in self.numbers

    def keep(self, rows: np.ndarray) -> None:
        """Keep the rows with these numbers, in this order."""
        self.length, self.ends = len(rows), {}
        for columns in (self.numbers, self.dates):
            for column, values in columns.items():
                columns[column] = values[rows]
        self.texts = {column: texts.take(rows) for column, texts in self.texts.items()}


def keeps_spelling(column: str, options: Options) -> bool:
    given = (name for role in KEY_ROLES for name in options.columns(role) or ())
    was_key = options.like is not None and options.like.roles.get(column) in KEY_ROLES
    return names.may_be_key(column) or was_key or column in given


def text_columns(rows: Iterable[Row], width: int) -> list[Column]:
    """Rows of any length as columns, a batch at a time to keep few Python strings alive."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    rows = iter(rows)
    while batch := list(islice(rows, max(1, _CELLS_A_BATCH // width))):
        turned = zip_longest(*batch, [""] * width, fillvalue="")
        for column, texts in zip(chunks, turned, strict=False):
            column.append(pa.array(texts[:-1], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def typed_table(
    table: Table,
    columns: list[Column],
    options: Options,
    reading: Reading,
    decimal: str | None = None,
    separator: str | None = None,
) -> Table:
    """Fill `table`, and type its text. `columns` is emptied, so that memory is freed as we go.

    `decimal` is the mark where it is known, and `separator` a hint for where it isn't.
    """
    table.length = len(columns[0])
    while columns:
        # A few at a time, so that Arrow's copy is freed while ours is made.
        size = max(2, _CELLS_A_BATCH * 16 // max(table.length, 1))
        batch, columns[:] = columns[:size], columns[size:]
        done = len(table.order) - len(columns) - len(batch)
        whole = map(_in_one_piece, batch)
        for column, values in zip(table.order[done:], whole, strict=False):
            if isinstance(values, pa.Array):
                table.texts[column] = values
            else:
                (table.dates if values.dtype.kind == "M" else table.numbers)[column] = values
        del batch, whole
        pa.default_memory_pool().release_unused()

    _match_later_headers(table, reading)
    marked = {str(word) for word in options.missing or ()}
    probes = {column: cells.probe(texts) for column, texts in table.texts.items()}
    numeric = {
        column: probe
        for column, probe in probes.items()
        if cells.holds_numbers([cell for cell in probe if cell not in marked])
    }
    votes = {column: cells.decimal_votes(probe) for column, probe in numeric.items()}
    decimal = options.decimal or decimal or _decimal(table.name, numeric, votes, separator)
    reading.decide("Decimals follow a comma." if decimal == "," else "", decimal=decimal)

    def read(column: str) -> cells.Numbers:
        own = None if options.decimal else max(votes[column], key=votes[column].get, default=None)  # type: ignore[arg-type]
        return cells.read_numbers(table.texts[column], own or decimal)

    columns_read = dict(zip(numeric, thread_map(read, list(numeric)), strict=True))
    _note_spellings(columns_read, reading)
    for column, numbers in columns_read.items():
        table.numbers[column], table.words[column] = numbers.values, numbers.words
        if numbers.unit:
            table.units.setdefault(column, numbers.unit)
    for column, values in table.numbers.items():
        if np.isinf(table.ends.setdefault(column, ends(values))).any():
            values[infinite := np.isinf(values)] = np.nan
            del table.ends[column]
            table.words.setdefault(column, Counter())["inf"] += int(infinite.sum())
    if reading.settings.get("header") is not None:
        _drop_other_rows(table, reading)
    for column in numeric:
        # In long form, the words among the values may be the states of some channels.
        worded = table.words[column] and names.suggests(column, names.VALUE)
        if not (worded or keeps_spelling(column, options)):
            del table.texts[column]
    return table


def _note_spellings(columns: dict[str, cells.Numbers], reading: Reading) -> None:
    if converted := [
        f"{column} from {listed(read.converted)} to {read.unit}"
        for column, read in columns.items()
        if read.converted
    ]:
        reading.note(f"Cells were converted to one unit: {listed(converted, 4)}.")
    if marked := {column: read.marked for column, read in columns.items() if read.marked}:
        total = sum(counts.total() for counts in marked.values())
        example = next(iter(next(iter(marked.values()))))
        reading.note(
            f"Read without their marks, as in {example}: {counted(total, 'cell')} of "
            f"{listed(marked, 4)}."
        )


def _match_later_headers(table: Table, reading: Reading) -> None:
    """Where the names come again in another order, the rows below follow that order."""
    named = [column for column in table.order if column not in table.unnamed]
    if len(named) < 2 or not set(named) <= set(table.texts):
        return
    among = (pc.is_in(table.texts[column], pa.array(named)) for column in named[:2])
    rows = np.flatnonzero(np.asarray(pc.or_(*among)))[:_MOST_HEADERS]
    headers = {0: tuple(table.texts)}
    for row, typed in zip(rows.tolist(), _typed_rows(table, rows), strict=True):
        typed = tuple(names.distinct(list(typed))) if all(typed) else typed
        if 2 * len(set(typed) & set(named)) > len(named) and Kind.NUMBER not in map(kind, typed):
            pairs = zip(typed, table.texts, strict=True)
            headers[row] = tuple(
                cell or (own if own in table.unnamed else "") for cell, own in pairs
            )
    if len(set(headers.values())) == 1:
        return
    sections = list(zip(pairwise([*headers, table.length]), headers.values(), strict=True))
    old, texts = list(table.texts), list(dict.fromkeys(filter(None, chain(*headers.values()))))
    table.order = list(dict.fromkeys([*table.order, *texts]))
    table.texts = {
        column: pa.concat_arrays(
            [
                table.texts[old[typed.index(column)]][first:end]
                if column in typed
                else pa.repeat("", end - first)
                for (first, end), typed in sections
            ]
        )
        for column in texts
    }
    reading.note("The names of the columns change further down. Cells were matched by name.")


def _in_one_piece(column: Column) -> np.ndarray | pa.Array:
    if isinstance(column, np.ndarray):
        return column
    if column.type == pa.string():
        return pc.utf8_trim_whitespace(column.fill_null("")).combine_chunks()
    return np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks])


def _decimal(
    name: str, probes: dict[str, list[str]], votes: dict[str, Counter[str]], separator: str | None
) -> str:
    if overall := sum(votes.values(), Counter()):
        return overall.most_common(1)[0][0]
    # Every mark has three digits after it, so it may as well group thousands.
    for column, probe in probes.items():
        for mark, other in (",.", ".,"):
            marked = [cell for cell in probe if mark in cell and kind(cell) is Kind.NUMBER]
            if not marked or (mark == "." and separator != ";"):
                continue
            if len(marked) >= 20 and any(re.fullmatch(r"-?[1-9]\d\d", cell) for cell in probe):
                return other
            if separator == ";" and not any(re.fullmatch(r"-?[1-9]\d*", cell) for cell in probe):
                return mark
            readings = {way: cells.number(marked[0], way) for way in (mark, other)}
            raise Ambiguous(
                f"In {name}, what does {marked[0]} in the column {column} mean?",
                "decimal",
                {f"{read[0]:g}": way for way, read in readings.items() if read},
            )
    return "."


def _drop_other_rows(table: Table, reading: Reading) -> None:
    """Empty rows, remarks, repeated headers, and totals below the data."""
    numberless = np.ones(table.length, bool)
    for values in (*table.numbers.values(), *table.dates.values()):
        numberless &= np.isnan(values)
        if not numberless.any():
            break
    rows = np.flatnonzero(numberless)
    remarks, empty = [], []
    for row, typed in zip(rows, _typed_rows(table, rows), strict=True):
        kinds = set(map(kind, typed))
        if kinds <= {Kind.EMPTY}:
            empty.append(row)
        elif Kind.STAMP not in kinds and Kind.MISSING not in kinds and not _is_keyed(table, typed):
            remarks.append(row)

    filled = np.setdiff1d(
        np.arange(max(0, table.length - len(rows) - _LAST_ROWS), table.length), empty
    )
    last = filled[-_LAST_ROWS:]
    for row, typed in zip(last, _typed_rows(table, last), strict=True):
        column, word = next(
            ((c, t) for c, t in zip(table.texts, typed, strict=True) if t), ("", "")
        )
        if _SUMMARY.fullmatch(word) and pc.sum(pc.equal(table.texts[column], word)).as_py() == 1:
            remarks += [later for later in last if later >= row and later not in remarks]
            break

    if remarks:
        left = _typed_rows(table, np.array(remarks))
        for typed in left:
            for column, text in zip(table.texts, typed, strict=True):
                if text in table.words.get(column, ()):
                    table.words[column] -= Counter([text])
        firsts = dict.fromkeys(repr(next(filter(None, typed), "")[:30]) for typed in left)
        reading.note(f"Left out as not data: {counted(len(remarks), 'row')} ({listed(firsts, 3)}).")
    inner = [row for row in empty if row < filled[-1]] if len(filled) else []
    only_numbers = len(table.numbers) == len(table.order)
    if only_numbers and 2 < len(inner) < 0.3 * table.length:
        # Steps at which every reading is missing. Closing them up would shorten the lags.
        empty = empty[len(inner) :]
    elif inner:
        reading.note(f"Skipped between the data: {counted(len(inner), 'empty row')}.")
    if remarks or empty:
        table.keep(np.delete(np.arange(table.length), remarks + empty))
    if not table.length:
        raise CaloError(
            f"{table.name} has no rows of numbers below its column names. Add a row per time step."
        )


def _is_keyed(table: Table, typed: Sequence[str]) -> bool:
    """Whether a row without numbers still belongs to a case, or to a class."""
    return any(
        text
        and text != column
        and column not in table.numbers
        and names.may_be_key(column)
        and pc.sum(pc.equal(table.texts[column][: 1 << 16], text)).as_py() > 1
        for column, text in zip(table.texts, typed, strict=True)
    )


def _typed_rows(table: Table, rows: np.ndarray) -> list[tuple[str, ...]]:
    columns = [texts.take(rows).to_pylist() for texts in table.texts.values()]
    return list(zip(*columns, strict=True)) if columns else [()] * len(rows)
