"""Where a table begins, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise, takewhile

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Reading
from calo_core.data.parsing import names, preamble
from calo_core.data.parsing.cells import Kind, Row, kind
from calo_core.data.parsing.table import Table
from calo_core.data.wording import counted

COMMENT = re.compile(r"(#+|%+|//|!|;)\s*")
VALUES = (Kind.NUMBER, Kind.STAMP)
_PROFILED_ROWS = 30
_PROFILED_COLUMNS = 60
_SHOWN_ROWS = 12


@dataclass(frozen=True)
class Body:
    """What the rows of data look like."""

    width: int
    kinds: dict[int, Kind]
    """Of the columns that hold numbers or times."""
    first_row: int


def find_body(rows: list[Row]) -> Body | None:
    """Learn the columns from the last rows given, then find the first row that fits them."""
    valued = (row for row in reversed(rows) if _has_value(row))
    last = list(islice(valued, _PROFILED_ROWS))
    if not last:
        return None
    width = Counter(map(len, last)).most_common(1)[0][0]
    kinds, mixed = {}, []
    for column in range(min(width, _PROFILED_COLUMNS)):
        seen = Counter(kind(row[column]) for row in last if column < len(row))
        commonest = max(VALUES, key=seen.__getitem__)
        if seen[commonest] > seen[Kind.TEXT]:
            kinds[column] = commonest
            mixed += [column] * (seen[Kind.TEXT] >= 0.15 * _PROFILED_ROWS)
    # The values of long form may be words in some rows, and so tell no row from a header.
    kinds = {column: own for column, own in kinds.items() if column not in mixed} or kinds

    filled = [index for index, row in enumerate(rows) if any(row)]
    for place, index in enumerate(filled):
        if _fits(rows[index], kinds, width):
            # Details above a table can hold numbers too, but the header still follows them.
            after = [rows[later] for later in filled[place + 1 : place + 5]]
            named_before = any(_could_name(rows[row], kinds, width) for row in filled[:place])
            same_shape = sum(map(bool, rows[index])) >= len(kinds) and len(rows[index]) == width
            # So can a small table of another width, such as a list of markers.
            further = filled[place + 1 : place + (5 if len(rows[index]) == width else 30)]
            rivals = (rows[later] for later in further if rows[later] not in rows[:index])
            rival = any(_could_name(row, kinds, width) for row in rivals)
            followed = len(after) < 4 or all(_fits(row, kinds, width) for row in after)
            if not rival and (named_before or same_shape or followed or not place):
                # Readings may begin before their clock does. One such row may as well be names.
                above = takewhile(lambda row: _is_untimed(row, kinds), reversed(rows[:index]))
                early = len(list(above))
                return Body(width, kinds, index - early * (early > 1))
    return None


def find_header(
    rows: list[Row], name: str, given: int | None, reading: Reading
) -> tuple[Table, int]:
    """The table without its cells, and the first row of those, counted from 0.

    `rows` is the top of the file. `given` is the row of names from 1, or 0 for none.
    """
    if given and given > len(rows):
        raise CaloError(f"{name} has no row {given} near its top. Give the row of column names.")
    if not given and (stated := preamble.start_and_rate(rows)):
        reading.first_rows = reading.first_rows or rows[:_SHOWN_ROWS]
        reading.decide("The first two rows give the start and the rate.", header=0)
        columns = list(map(str, range(len(rows[0]))))
        return Table(name, columns, unnamed=set(columns), start=stated[0], step=stated[1]), 2
    body = find_body(rows[given or 0 :])
    if body is None:
        raise CaloError(
            f"{name} has no rows of numbers. It needs a row per time step and a column per channel."
        )
    start = body.first_row + (given or 0)
    width = max(body.width, _used(rows[start]))
    read = max(map(_used, rows[start:]))
    block = _rows_above(rows, start, body)
    if given is not None:
        block = {row: cells for row, cells in block.items() if given and row >= given}
        block = {given - 1: _uncommented(rows[given - 1]), **block} if given else {}
        chosen = given - 1 if given else None
    else:
        candidates = [row for row, cells in block.items() if _could_name(cells, body.kinds, width)]
        # Names for quite another number of columns count only just above the data.
        near = [*block][-3:]
        candidates = [
            row
            for row in candidates
            if row in near or abs(_used(block[row]) - read) < 4 or len(block[row]) == width
        ]
        # Above two columns, a line like "Site, Berlin" has the shape of a header.
        ranked = candidates if width > 2 else candidates[::-1]
        chosen = max(ranked, key=lambda row: _merit(block[row], read), default=None)
        if _is_numeric_header(rows[start:], body, chosen is not None):
            block, chosen, start = {start: rows[start]}, start, start + 1

    if chosen is not None and (first := _first_header(rows[:start], rows[chosen])) is not None:
        start = next(row for row in range(first + 1, start) if _has_value(rows[row]))
        block, chosen = dict(enumerate(rows[first:start], first)), first
    named = 0 if chosen is None else max(read, _used(block[chosen]))
    typed = [] if chosen is None else _full_names({n: block[n][:named] for n in block}, chosen)
    # Names with a number under them and no readings are settings, such as a scope's increment.
    below = [cells for row, cells in block.items() if chosen is not None and row > chosen]
    if {kind(cell) for cells in below for cell in cells[read:] if cell} == {Kind.NUMBER}:
        typed = typed[:read]
    width = max(width, _used(typed))
    typed = [names.tidy(cell) for cell in [*typed, *[""] * width][:width]]
    numbered = "column " if any(map(str.isdigit, typed)) else ""
    columns = names.distinct([cell or f"{numbered}{index}" for index, cell in enumerate(typed)])
    units = next((cells for cells in below if _unit_share(cells) >= 0.4), [])

    reading.first_rows = reading.first_rows or rows[: max(_SHOWN_ROWS, start + 4)]
    others = sum(map(any, rows[:start])) - (chosen is not None)
    reading.decide(
        ("There are no column names" if chosen is None else f"Row {chosen + 1} names the columns")
        + (f"; {counted(others, 'other row')} above the data held no readings." if others else "."),
        header=0 if chosen is None else chosen + 1,
    )
    passed = sum(len(row) == width and _fits(row, body.kinds, width) for row in rows[:start])
    if passed >= _SHOWN_ROWS and given is None:
        reading.doubt(
            f"Left out above the table: {counted(passed, 'row')} that look like readings."
        )
    table = Table(name, columns)
    table.unnamed = {column for column, cell in zip(columns, typed, strict=True) if not cell}
    table.units = {c: u.strip("[]()") for c, u in zip(columns, units, strict=False) if u.strip("-")}
    preamble.take_stated(table, rows[:start])
    return table, start


def _has_value(row: Row) -> bool:
    return any(kind(cell) in VALUES for cell in row[:_PROFILED_COLUMNS]) and not (
        COMMENT.match(row[0]) and kind(row[0]) is Kind.TEXT
    )


def _used(row: Row) -> int:
    return next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)


def _fits(row: Row, kinds: dict[int, Kind], width: int) -> bool:
    """Whether a row is data. Its time decides, since its readings may all be missing."""
    seen = {column: kind(row[column]) for column in kinds if column < len(row)}
    clock = [seen.get(column) for column, wanted in kinds.items() if wanted is Kind.STAMP]
    counts = Counter(seen.values())
    if re.match(r"#|%|//|.*=$", row[0]) and kind(row[0]) is not Kind.MISSING:
        return False
    # A row of another length may be of another table, and so must fit in every cell.
    if len(row) != width and any(
        own in (*VALUES, Kind.TEXT) and own is not kinds[c] for c, own in seen.items()
    ):
        return False
    if clock:
        return Kind.STAMP in clock and (len(row) > 1 or width == 1)
    if 2 * len(row) <= width or counts[Kind.STAMP]:
        return False
    if not counts[Kind.NUMBER]:
        return counts[Kind.MISSING] == len(kinds) > 0 and not _unit_share(row)
    # A number in front is a time, beside which a channel of long form may well hold a word.
    return counts[Kind.NUMBER] + 0.5 * (seen.get(0) is Kind.NUMBER) > counts[Kind.TEXT]


def _is_untimed(row: Row, kinds: dict[int, Kind]) -> bool:
    seen = {(kinds[column], kind(row[column])) for column in kinds if column < len(row)}
    filled = {pair for pair in seen if pair[1] not in (Kind.EMPTY, Kind.MISSING)}
    return filled == {(Kind.NUMBER, Kind.NUMBER)} and Kind.STAMP in kinds.values()


def _first_header(rows: list[Row], header: Row) -> int | None:
    """Where these names stand twice, in two orders and with readings between them, the first."""
    same = [index for index, row in enumerate(rows) if sorted(row) == sorted(header)]
    reordered = len({tuple(rows[index]) for index in same}) > 1
    return same[0] if reordered and any(map(_has_value, rows[same[0] + 1 : same[-1]])) else None


def _uncommented(row: Row) -> Row:
    """A lone # is the name of a counter, and so is %RH of a channel."""
    mark = COMMENT.match(row[0]) if row else None
    if mark is None or mark[0] == "%" or mark[0] == row[0]:
        return row
    return [row[0][mark.end() :], *row[1:]]


def _rows_above(rows: list[Row], start: int, body: Body) -> dict[int, Row]:
    """By number, the rows just above the data that are about as wide as the data."""
    block, prose = dict[int, Row](), False
    used = max(_used(row) for row in rows[start : start + _PROFILED_ROWS])
    for index in range(start - 1, -1, -1):
        cells = _uncommented(rows[index])
        if re.fullmatch(r"[-=_+:|*#% ]*|(\*{3}|-{3}|={3}).*\1", "".join(cells)):
            if any(_could_name(row, body.kinds, body.width) for row in block.values()):
                break
            continue
        below = (row for row in block.values() if _unit_share(row) < 0.4)
        named = any(_could_name(row, body.kinds, body.width) for row in below)
        if named and _fits(cells, body.kinds, body.width):  # A small table of details.
            break
        commented = cells != rows[index]
        if len(cells) == used - 1 and not commented and _starts_with_row_names(rows[start:], cells):
            cells = ["", *cells]
        if commented and _used(cells) != used:
            if block:
                break
            prose = prose or len(cells) > 1
            continue
        # Above sentences, a line may have as many words as there are columns by chance.
        if prose and not (
            _used(cells) == used and (not commented or names.suggests_time(cells[0]))
        ):
            continue
        block[index] = cells
    return dict(reversed(block.items()))


def _starts_with_row_names(rows: list[Row], header: Row) -> bool:
    """Whether the name that a header lacks is the first, and not that of a remark at the end."""
    first = [row[0] for row in rows[:_PROFILED_ROWS] if any(row)]
    if kind(first[0]) is Kind.STAMP:
        spilled = Kind.STAMP in map(kind, rows[0][1:2])
        return spilled or not names.suggests_time(header[0])
    return len(set(first)) == len(first) and (first[0].isdigit() or kind(first[0]) is Kind.TEXT)


def _could_name(row: Row, kinds: dict[int, Kind], width: int) -> bool:
    named = [kind(row[column]) for column in kinds if column < len(row) and row[column]]
    texts = named.count(Kind.TEXT)
    wide_enough = len(named) >= max(0.6 * len(kinds), 1) or len(named) == len(kinds) - 1 > 0
    if not wide_enough or (len(row) == 1 and width > 1):
        return False
    return texts > 0 and not _fits(row, kinds, width) if kinds else False


def _unit_share(row: Row) -> float:
    filled = [cell for cell in row if cell]
    return sum(map(names.is_unit, filled)) / max(len(filled), 1)


def _merit(row: Row, read: int) -> float:
    """Names are distinct, short, neither units nor numbers, and call a clock a clock.

    `read` is the number of columns up to the last one with a reading.
    """
    width = max(read, _used(row))
    filled = [cell for cell in row if cell]
    numbers = sum(kind(cell) in VALUES for cell in filled) / len(filled)
    wordy = sum(len(cell) > 40 or cell.endswith(":") for cell in filled) / len(filled)
    clock = any(names.suggests_time(cell) and not names.is_unit(cell) for cell in row[:2])
    surplus = min(max(_used(row) - read, 0), 3)
    flaws = 0.7 * _unit_share(row) + 0.5 * numbers + 0.3 * wordy + 0.3 * surplus
    flaws += 0.3 * bool(re.fullmatch(r"[a-z]{4,}\.", filled[-1]))  # A sentence, cut at its spaces.
    return (len(set(filled)) + len(filled)) / (2 * width) - flaws + 0.15 * clock


def _is_numeric_header(rows: list[Row], body: Body, named_above: bool) -> bool:
    """Whether the first row that looks like data is a header such as "t, 1, 2" or "0, 1, 2"."""
    first, below = rows[0], [row for row in rows[1:_PROFILED_ROWS] if any(row)]
    cells = [first[column] for column in body.kinds if column < len(first)]
    if not below or Kind.STAMP in body.kinds.values():
        return False
    if named_above:
        return names.suggests_time(first[0]) or names.suggests(first[0], names.STEADY_TIME)
    if any(kind(cell) is Kind.TEXT for cell in cells):
        return True
    if any(names.may_be_key(cell) and cell not in below[0] for cell in first[:_PROFILED_COLUMNS]):
        return True
    whole = [cell for cell in cells if cell]
    if not first[0] and whole == list(map(str, range(len(first) - 1))):
        return all(row[0] for row in below)  # As pandas writes a frame without names.
    if len(whole) < 2 or not all(cell.isdecimal() for cell in whole):
        return False
    steps = [int(later) - int(earlier) for earlier, later in pairwise(whole)]
    decimals = all(not cell.isdecimal() for row in below for cell in row[1:])
    if set(steps) == {1} and int(whole[0]) <= 1:
        return decimals or (len(whole) > 3 and first not in below)
    padded = any(len(cell) > 1 and cell[0] == "0" for cell in whole)
    return decimals and len(set(whole)) == len(whole) and (padded or min(map(int, whole)) > 99)


def _filled_from_left(left: str, cell: str) -> str:
    """A group's name stands above its first column only."""
    return cell or left


def _full_names(block: dict[int, Row], chosen: int) -> Row:
    """The chosen row, completed from its neighbours where names are blank or repeated."""
    pairs = list(zip(block[chosen], below := block.get(chosen + 1, []), strict=False))
    under = [bool(upper) for upper, lower in pairs if kind(lower) is Kind.TEXT]
    if under[:2] == [True, False] and _unit_share(below) < 0.4:
        chosen += 1  # The chosen row only names groups of columns.
    typed = list(block[chosen])
    above = block.get(chosen - 1, [])
    firsts = [place for place, cell in enumerate(typed) if cell and any(above[place : place + 1])]
    stems = [cell.rstrip("0123456789") for cell in typed]
    heads = [place for place, stem in enumerate(stems) if firsts and stem == stems[firsts[-1]]]
    if len(heads) > 1 and heads[1] > heads[0] + 1 and firsts[-len(heads) :] == heads:
        typed = stems  # X1, Y1, X2, Y2 under a name for each pair, whose numbers then add nothing.
    for index, row in block.items():
        if index > chosen and _used(row) == 1 and not (typed[0] and names.is_unit(row[0])):
            typed[:1] = row[:1]  # pandas puts the name of its index on a row of its own.
    for index in sorted(block, key=lambda index: abs(index - chosen))[1:]:
        row = [*block[index], *[""] * len(typed)][: len(typed)]
        counts = Counter(filter(None, typed))
        repeated = max(counts.values(), default=0) > 1
        title = index < chosen and _used(row) == 1 and repeated
        if title or (abs(index - chosen) > 1 and not repeated) or _unit_share(row) > 0.6:
            continue
        parts = list(accumulate(row, _filled_from_left)) if index < chosen else row
        tells_apart = len(set(zip(typed, parts, strict=True))) > len(set(typed))
        for column, cell in enumerate(typed if repeated and tells_apart else ()):
            if (counts[cell] > 1 or (column and row[column])) and parts[column] != cell:
                pair = (parts[column], cell) if index < chosen else (cell, parts[column])
                typed[column] = " ".join(pair).strip()
        typed = [cell or other for cell, other in zip(typed, row, strict=True)]
    return typed
