"""From typed tables to cases, channels and labels."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.clock import Clock, Step, even_times, natural_step, read_clock
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.options import Options
from calo_core.data.origins import Origins
from calo_core.data.parsing.names import unit_in
from calo_core.data.parsing.table import Table
from calo_core.data.schema.accounting import ask_if_many, count_numbers
from calo_core.data.schema.change_log import held, is_change_log
from calo_core.data.schema.clock_cues import Timing
from calo_core.data.schema.codes import combined, filled_down, is_constant_within
from calo_core.data.schema.label_column import label_fields, read_labels
from calo_core.data.schema.long_form import value_columns, widen
from calo_core.data.schema.roles import SPLITS, Roles, find_roles
from calo_core.data.schema.rows import Rows, put_in_order, time_all
from calo_core.data.schema.sentinels import blank_sentinels
from calo_core.data.schema.stated_clock import stamped
from calo_core.data.schema.states import as_states
from calo_core.data.schema.subjects import with_subjects
from calo_core.data.wording import counted, listed, loosely


def lay_out(tables: list[Table], origins: Origins, options: Options, reading: Reading) -> Dataset:
    """`tables` is emptied on the way, to free their memory."""
    files = np.repeat(np.arange(len(tables), dtype=np.int32), [table.length for table in tables])
    numbers = np.concatenate([np.arange(1, table.length + 1, dtype=np.int32) for table in tables])
    begins = [table.start for table in tables]
    table = _stacked(tables, origins.name, reading)
    tables.clear()
    roles = find_roles(table, files, options, reading)
    keys = {
        column: filled_down(table.codes(column))
        for role in ("case", "subject", "split")
        for column in roles.keys.get(role, [])
    }
    unlabelled, markers = {}, {}
    for column in roles.keys.get("label", []):
        read = read_labels(table, column, roles.groups, options)
        keys[column], unlabelled[column], markers[column] = read
    tag = _one_tag(table, roles.keys.get("tag", []))
    if "label" in roles.keys or origins.labels:
        others = [column for column, role in reading.roles.items() if role in ("text", "id")]
        keys |= {column: filled_down(table.codes(column)) for column in others}
    series = roles.groups if tag is None else combined(roles.groups, table.codes(tag).rows)
    rows = Rows(table, roles.timing.times, roles.groups, keys, files, numbers, series)
    time_all(rows, roles.timing.columns, options, reading)
    columns, states = roles.channels, {}
    if tag is not None:
        columns = value_columns(table, columns, rows.series)
        if left := [column for column in roles.channels if column not in columns]:
            reading.note(f"Left out, as they only describe the readings: {listed(left)}.")
    for column in (c for c in columns if c not in table.numbers and tag is None):
        table.numbers[column], states[column] = as_states(table.codes(column))
    table.texts = {c: texts for c, texts in table.texts.items() if tag and c in (tag, *columns)}
    table.numbers, table.dates = {c: table.numbers[c] for c in columns if c in table.numbers}, {}
    length, before = table.length, list(table.numbers.values())
    put_in_order(rows, roles.timing.counts_rows, tag, options, reading)
    # Counting costs a pass, and a table that has kept all its rows has lost nothing.
    total = count_numbers(before) if tag or table.length < length else 0
    del before

    words = {column: table.words.get(column, Counter()) for column in columns}
    spans = np.broadcast_to(rows.numbers, (2, table.length))
    if tag is None:
        channels = {column: table.numbers.pop(column) for column in columns}
    else:
        channels, states, spans = widen(rows, tag, columns, options, reading)
        known = {loosely(word) for own in states.values() for word in own}
        for lost in words.values():
            lost -= Counter({word: n for word, n in lost.items() if loosely(word) in known})
    if total:
        kept = count_numbers(v for name, v in channels.items() if not (tag and name in states))
        ask_if_many(total - kept - rows.excused, total, table.name, options)
    limits.check_shape(len(channels), table.length, table.name)
    measured = {name: values for name, values in channels.items() if name not in states}
    _note_missing(words | unlabelled, blank_sentinels(measured, options, table) | markers, reading)
    del measured
    for column, counts in words.items():
        if odd := Counter({word: n for word, n in counts.items() if re.search(r"\d", word)}):
            reading.lost[column] = odd.total() / len(numbers), odd.most_common(1)[0][0]
    if states:
        reading.decide(f"Words stand for the states of {listed(states)}.")

    starts = np.flatnonzero(np.r_[True, rows.groups[1:] != rows.groups[:-1]])
    units = {name: table.units.get(name) or unit_in(name) for name in channels}
    keyed = _keyed(rows, roles, starts, origins, reading)
    clock = None if roles.timing.counts_rows else rows.times
    logged = (
        clock is not None
        and "row_labels" not in keyed
        and is_change_log(channels.values(), clock, starts)
    )
    timed = _timed(rows, roles.timing, starts, begins, Reading() if logged else reading)
    data = Dataset(
        channels=list(channels),
        name=origins.name,
        units={name: unit for name, unit in units.items() if unit},
        states=states,
        **keyed,
        **timed,
        cases=_cases(channels, starts, table.length),
        rows=np.split(spans, starts[1:], axis=1),
    )
    if logged:
        data = held(replace(data, breaks=None, skipped=None), roles.timing.unit, reading)
    if options.subject is not None or options.like:
        return data
    traits = {
        column: codes.texts[codes.rows[starts]]
        for column, codes in rows.keys.items()
        if reading.roles[column] != "label" and is_constant_within(codes, rows.groups)
    }
    paths = [origins.paths[file] for file in rows.files[starts]] if origins.paths else []
    return with_subjects(data, traits, paths, reading)


def _one_tag(table: Table, columns: list[str]) -> str | None:
    """Where several columns name a channel between them, a new one with the whole name."""
    if len(columns) > 1:
        columns = [c for c in columns if len(table.codes(c).texts) > 1] or columns[:1]
    for column in columns:
        table.texts[column] = table.text(column)
    if len(columns) > 1:
        parts = (table.texts[column] for column in columns)
        table.texts[" with ".join(columns)] = pc.binary_join_element_wise(*parts, " ")
    return " with ".join(columns) or None


def _stacked(tables: list[Table], name: str, reading: Reading) -> Table:
    """Several files' tables, one below the other, matched by column name."""
    first = tables[0]
    if len(tables) == 1:
        return first
    shared = list(first.order)
    for table in tables:
        shared = [column for column in shared if column in table.order]
        if not any(column in table.numbers for column in shared):
            raise CaloError(
                f"{table.name} has the columns {listed(table.order)}, but {first.name} has "
                f"{listed(first.order)}. Files that are read together need the same channels."
            )
    for table in tables:
        for column in set(table.order) - set(shared) - table.unnamed:
            lacking = next(other.name for other in tables if column not in other.order)
            reading.note(f"{column} was left out, because {lacking} doesn't have it.")
    length = sum(table.length for table in tables)
    limits.check_shape(1, len(shared) * length, name)
    whole = Table(name, shared, length, unnamed=first.unnamed, units=first.units)
    whole.roles, whole.step, whole.gapless = first.roles, first.step, first.gapless
    if len({table.step for table in tables} - {None}) > 1:
        raise CaloError(
            f"The files of {name} state different rates, so they are no cases of a set."
        )
    for column in shared:
        if all(column in table.numbers for table in tables):
            whole.numbers[column] = np.concatenate([table.numbers[column] for table in tables])
            whole.words[column] = sum((t.words.get(column, Counter()) for t in tables), Counter())
        if all(column in table.dates for table in tables):
            whole.dates[column] = np.concatenate([table.dates[column] for table in tables])
        elif column not in whole.numbers or any(column in table.texts for table in tables):
            whole.texts[column] = pa.concat_arrays([table.text(column) for table in tables])
    return whole


def _note_missing(
    words: dict[str, Counter[str]], sentinels: dict[str, Counter[str]], reading: Reading
) -> None:
    marks: Counter[str] = Counter()
    for counts in (*words.values(), *sentinels.values()):
        marks.update(counts)
    numbers = {word for counts in sentinels.values() for word in counts}
    reading.decide(missing=sorted(numbers))
    reading.markers |= {name: sorted(counts) for name, counts in sentinels.items() if counts}
    if marks:
        where = dict.fromkeys(name for name, n in (*words.items(), *sentinels.items()) if n)
        kinds = [f"{word[:20]} ({count:,})" for word, count in marks.most_common()]
        reading.note(
            f"Read as missing: {counted(marks.total(), 'cell')} of {listed(where, 4)}, "
            f"marked {listed(kinds, 8)}."
        )


def _cases(channels: dict[str, np.ndarray], starts: np.ndarray, length: int) -> list[np.ndarray]:
    """Where the reader has left just these rows in one matrix, that is taken over."""
    values, shape = next(iter(channels.values())).base, (len(channels), length)
    whole = isinstance(values, np.ndarray) and values.shape == shape
    if values is None or not (whole and all(map(np.may_share_memory, channels.values(), values))):
        values = np.empty(shape)
        for row, name in enumerate(list(channels)):
            values[row] = channels.pop(name)
    return [np.ascontiguousarray(case) for case in np.split(values, starts[1:], axis=1)]


def _timed(
    rows: Rows, timing: Timing, starts: np.ndarray, begins: list, reading: Reading
) -> dict[str, Any]:
    """`begins` has each file's stated start."""
    times, table, column = rows.times, rows.table, listed(timing.columns)
    if table.step and (times is None or timing.counts_rows or table.gapless):
        reading.clock = step = natural_step(table.step)
        reading.decide(f"The file states that its rows are {step} apart.")
        if times is not None and table.gapless:
            return Clock(step).fields(np.split(times, starts[1:]))
        # A counter that never repeats shows the rows that were lost.
        if times is None or (np.diff(times) == 0).any() or np.median(np.diff(times[:999])) != 1:
            times, clock = np.arange(table.length, dtype=float), Clock()
        else:
            clock = read_clock(*np.split(times, starts[1:]))
        begins = begins if len(set(map(type, begins))) == 1 else [None] * len(begins)
        clocks = [
            even_times(own - own[0], table.step, begins[file])
            for own, file in zip(np.split(times, starts[1:]), rows.files[starts], strict=True)
        ]
        return replace(clock, step=step).fields(clocks)
    if times is None:
        reading.decide("There is no time column, so the rows are taken as evenly spaced.")
        return {}
    if timing.counts_rows and (np.diff(times) == 0).any():
        reading.decide(f"{column} counts the rows. It repeats, so all keep their order.")
        return {}
    clocks, clock = stamped(np.split(times, starts[1:]), timing.unit, table.step, column, reading)
    if not timing.counts_rows:
        reading.clock = clock.step or Step(1, "time unit")
    pace = f", {'typically ' if clock.uneven else ''}{clock.step} apart" if clock.step else ""
    reading.decide(f"Time comes from {column}{pace}.")
    if len(clock.breaks):
        reading.note(f"The clock has {counted(len(clock.breaks), 'gap')}. None is closed up.")
    if clock.remark:
        reading.note(clock.remark)
    return clock.fields(clocks)


def _keyed(
    rows: Rows, roles: Roles, starts: np.ndarray, origins: Origins, reading: Reading
) -> dict[str, Any]:
    """Each case's id, subject, split and label, from the columns or else the files' names."""

    def at_starts(role: str) -> list[np.ndarray]:
        return [rows.keys[c].texts[rows.keys[c].rows[starts]] for c in roles.keys.get(role, [])]

    fields = origins.per_case(rows.files[starts])
    for role in ("case", "subject"):
        if columns := roles.keys.get(role):
            reading.decide(f"The {role}s are told apart by {listed(columns)}.")
    parts = [*at_starts("subject"), *at_starts("case")]
    if at_starts("case") and len(set(parts[-1].tolist())) == len(starts):
        parts = parts[-1:]
    elif "case_ids" in fields:
        parts.insert(0, fields["case_ids"])
    if parts:
        fields["case_ids"] = np.array([" / ".join(ids) for ids in zip(*parts, strict=True)])
    for subjects in at_starts("subject"):
        fields["subjects"] = subjects
    for typed in at_starts("split"):
        fields["splits"] = _splits(typed, roles.keys["split"][0], rows.table.name, reading)

    for column in roles.keys.get("label", []):
        fields |= label_fields(rows.keys[column], column, rows.groups, starts, reading)
        fields["label_name"] = column
    return fields


def _splits(typed: np.ndarray, column: str, name: str, reading: Reading) -> np.ndarray:
    words = [text.lower() for text in typed.tolist()]
    if odd := [word for word in words if word not in SPLITS]:
        raise CaloError(f"The split column {column} of {name} holds {odd[0]!r}. Use train or test.")
    reading.decide(f"{column} says which cases are for training and which for testing.")
    if any(not word.startswith(SPLITS[word]) for word in words):
        reading.note("Validation cases count as training cases.")
    return np.array([SPLITS[word] for word in words])
