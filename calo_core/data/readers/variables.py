"""From a file's named arrays to a table or cases: which are meant, and what goes with them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.arrays import from_array
from calo_core.data.clock import even_times, natural_step, read_clock, time_unit
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.kinds import is_whole
from calo_core.data.options import AXES, Options
from calo_core.data.parsing import names
from calo_core.data.parsing.header import Header
from calo_core.data.parsing.table import Column, Table, typed_table
from calo_core.data.readers.numpy_files import runs_down
from calo_core.data.readers.signals import one_recording
from calo_core.data.readers.stored import Variable, text_of
from calo_core.data.wording import absent, listed

_FEWEST_STEPS = 4
_MINOR = 0.02
"""An array with less than this share of the largest one's cells is taken for its settings."""
_MOST_CHOICES = 12
_CLOCKS = names.TIME - {"data"} | {"t"}


def read_variables(
    variables: list[Variable], name: str, options: Options, reading: Reading
) -> Table | Dataset:
    offers = _offers(variables)
    if not offers:
        raise CaloError(f"{name} holds no array of readings, or is cut short. Save it again.")
    sizes = {title: sum(math.prod(one.shape) for one in own) for title, own in offers.items()}
    shapes = {t: f"{t} ({' × '.join(f'{n:,}' for n in own[0].shape)})" for t, own in offers.items()}
    known = [one.path for one in variables]
    titles = chosen(sizes, shapes, known, name, options, reading, _go_together(offers))
    by_path = {one.path: [one] for one in variables} | offers
    taken = [one for title in titles for one in by_path[title]]
    limits.check_shape(1, sum(math.prod(one.shape) for one in taken), name)
    others = [one for one in variables if one.group in (taken[0].group, "") and one not in taken]
    if any(len(one.shape) > 2 for one in taken):
        if len(taken) > 1 or len(taken[0].shape) > 3:
            raise CaloError(f"Of {name}, choose one variable of cases, channels and steps.")
        return _cases(taken[0], others, name, options, reading)
    rated = all(one.step and len(one.shape) == 1 and one.numeric for one in taken)
    if rated and (len({(one.step, one.shape) for one in taken}) > 1 or taken[0].start is not None):
        return one_recording(_titled(taken), name, reading)
    return _table(_titled(taken), others, name, options, reading)


def chosen(
    sizes: Mapping[str, int],
    words: Mapping[str, str],
    further: Sequence[str],
    name: str,
    options: Options,
    reading: Reading,
    together: bool = False,
) -> list[str]:
    """The offers, or `further` variables, that were asked for; else the one that stands out."""
    reading.variables = list(sizes)
    major = [title for title, size in sizes.items() if size >= _MINOR * max(sizes.values())]
    titles = list(options.variable or major)
    if unknown := [title for title in titles if title not in (*sizes, *further)]:
        raise absent(name, "variable", unknown[0], dict.fromkeys([*sizes, *further]))
    if options.variable is None and len(major) > 1:
        choices = {"All of them": major} if together else {}
        choices |= {words[title]: [title] for title in major[:_MOST_CHOICES]}
        question = f"{name} holds {listed(major, 3)}. Which is to be read?"
        raise Ambiguous(question, "variable", choices)
    reading.decide(variable=titles)
    if left := [title for title in sizes if title not in titles]:
        reading.decide(f"The data is {listed(titles)}. The file also holds {listed(left)}.")
    return titles


def _offers(variables: list[Variable]) -> dict[str, list[Variable]]:
    """Each matrix alone, and a group's vectors together if they share a length or have rates."""
    offers, vectors = {}, dict[tuple[str, int], list[Variable]]()
    for one in variables:
        if len(one.shape) > 1 and one.numeric and not _is_clock(one):
            offers[one.path] = [one]
        elif len(one.shape) == 1 and one.shape[0] >= _FEWEST_STEPS:
            own_rate = one.step and (one.start is not None or one.unit)
            vectors.setdefault((one.group, 0 if own_rate else one.shape[0]), []).append(one)
    for (group, _), members in vectors.items():
        measured = [one for one in members if one.numeric and not _accompanies(one)]
        if measured:
            alone = group and group not in offers
            offers[group if alone else listed((one.path for one in measured), 4)] = members
    return offers


def _is_clock(variable: Variable) -> bool:
    return names.suggests(variable.title, _CLOCKS) and variable.title != "T"


def _accompanies(variable: Variable) -> bool:
    return _is_clock(variable) or names.suggests(variable.title, names.ARRAY_KEYS)


def _go_together(offers: dict[str, list[Variable]]) -> bool:
    firsts = [own[0] for own in offers.values()]
    rated = all(one.step and len(one.shape) == 1 for one in firsts)
    flat = all(len(one.shape) < 3 for one in firsts)
    return flat and (
        rated or len({one.shape[0] if one.axes else max(one.shape) for one in firsts}) == 1
    )


def _titled(variables: list[Variable]) -> list[Variable]:
    """Variables of one name in several groups are told apart by the group."""
    titles = [one.title for one in variables]
    return [
        replace(one, name=f"{one.group} {one.title}")
        if titles.count(one.title) > 1 and not _is_clock(one)
        else one
        for one in variables
    ]


def _beside(
    others: list[Variable], lengths: Sequence[int], known: frozenset[str]
) -> Variable | None:
    fitting = (one for one in others if len(one.shape) == 1 and one.shape[0] in lengths)
    return next((one for one in fitting if names.suggests(one.title, known)), None)


def _channel_texts(others: list[Variable], count: int, known: frozenset[str]) -> list[str]:
    found = _beside([one for one in others if not one.numeric], [count], known)
    return [] if found is None else list(map(text_of, found.read()))


def _table(
    taken: list[Variable], others: list[Variable], name: str, options: Options, reading: Reading
) -> Table:
    clock = _beside(list(filter(_is_clock, [*taken, *others])), taken[0].shape, _CLOCKS)
    titles: list[str] = []
    columns: list[Column] = []
    units: list[str] = []
    for one in (one for one in taken if one is clock or not _is_clock(one)):
        values = one.read()
        if values.ndim == 1:
            titles, units = [*titles, one.title], [*units, one.unit]
            columns.append(_column(values))
            continue
        if _time_runs_down(one, clock, others, options, reading):
            values = values.T
        own = one.names or _channel_texts(others, len(values), names.ARRAY_NAMES)
        prefix = f"{one.title} " if len(taken) > 1 and own != [one.title] else ""
        titles += [f"{prefix}{part}" for part in own or range(len(values))]
        units += _channel_texts(others, len(values), frozenset({"unit", "units"})) or [
            one.unit
        ] * len(values)
        columns += list(np.require(values, float, ["C", "W"]))
    if len(lengths := set(map(len, columns))) > 1:
        raise CaloError(f"The chosen variables of {name} differ in length, and state no rates.")
    for one in others:
        fits = one.shape == (*lengths,) and one.title not in titles
        if fits and (one is clock or names.suggests(one.title, names.ARRAY_KEYS)):
            titles, units = [*titles, one.title], [*units, one.unit]
            columns.append(_column(one.read()))
    titles = names.distinct(titles)
    numbered = {title for title in titles if title.isdigit() and not taken[0].names}
    known = {title: unit for title, unit in zip(titles, units, strict=True) if unit}
    header = Header(0, titles, numbered, known, taken[0].step or None, taken[0].start)
    table = typed_table(name, header, columns, options, reading)
    label = _beside(others, [*lengths], names.ARRAY_LABELS)
    if label and is_whole(table.numbers.get(label.title, np.zeros(0))):
        table.roles["label"] = label.title
    return table


def _column(values: np.ndarray) -> Column:
    if values.dtype.kind in "OSUT":
        return pa.chunked_array([pa.array(map(text_of, values), pa.string())])
    return np.require(values, "M8[us]" if values.dtype.kind == "M" else float, ["C", "W"])


def _time_runs_down(
    matrix: Variable,
    clock: Variable | None,
    others: list[Variable],
    options: Options,
    reading: Reading,
) -> bool:
    rows, columns = matrix.shape
    if matrix.axes:
        return matrix.axes.startswith("time")
    if options.transpose is None and rows != columns and clock is not None:
        return clock.shape[0] == rows
    if options.transpose is None and _channel_texts(others, min(rows, columns), names.ARRAY_NAMES):
        return rows > columns
    return runs_down(matrix.shape, matrix.path, options, reading)


def _cases(
    cube: Variable, others: list[Variable], name: str, options: Options, reading: Reading
) -> Dataset:
    """The lengths of the times, names and labels beside it tell its axes, or else the user does."""
    texts = [one for one in others if not one.numeric]
    clock = _beside(list(filter(_is_clock, others)), cube.shape, _CLOCKS)
    channels = _beside(texts, cube.shape, names.ARRAY_NAMES)
    labels = _beside([o for o in others if o is not channels], cube.shape, names.ARRAY_LABELS)
    orders = []
    for order in permutations(AXES):
        size = dict(zip(order, cube.shape, strict=True))
        hints = {"time": clock, "channel": channels, "case": labels}
        if all(one is None or one.shape[0] == size[axis] for axis, one in hints.items()):
            orders.append((" ".join(order), size))
    axes = options.axes or cube.axes or (orders[0][0] if len(orders) == 1 else "")
    if not axes:
        orders.sort(key=lambda order: -order[1]["time"])
        words = "{case:,} cases, each with {channel:,} channels of {time:,} steps"
        choices = {words.format(**size): order for order, size in reversed(orders)}
        question = f"In {name}, what do the three axes of {cube.path} stand for?"
        raise Ambiguous(question, "axes", dict(reversed(choices.items())))
    reading.decide(f"The axes of {cube.path} are {listed(axes.split())}.", axes=axes)
    places = [axes.split().index(axis) for axis in AXES]
    data = from_array(cube.read().transpose(places), name)
    count, width, length = (cube.shape[place] for place in places)
    titles = names.distinct(_channel_texts(others, width, names.ARRAY_NAMES)) or data.channels

    def per_case(known: frozenset[str]) -> np.ndarray | None:
        found = _beside([one for one in others if one is not channels], [count], known)
        if found is None:
            return None
        return np.array([text_of(value).removesuffix(".0") for value in found.read()])

    data = replace(
        data,
        channels=titles,
        units=dict.fromkeys(titles if cube.unit else (), cube.unit),
        labels=per_case(names.ARRAY_LABELS),
        subjects=per_case(names.SUBJECT | {"subjects"}),
    )
    if cube.step:
        times, reading.clock = even_times(length, cube.step, None), natural_step(cube.step)
    elif clock is not None and clock.numeric and clock.shape == (length,):
        times = clock.read().astype(float)
        reading.clock = read_clock(times, np.zeros(1, int), time_unit(clock.unit)).step
    else:
        return data
    return replace(data, step=reading.clock, times=[times[: c.shape[1]] for c in data.cases])
