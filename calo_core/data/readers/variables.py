"""From a file's named arrays to a table or cases: which are meant, and what goes with them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.arrays import from_array, runs_down
from calo_core.data.clock import even_times, natural_step, time_unit
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.kinds import is_whole
from calo_core.data.options import AXES, Options
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Column, Table, typed_table
from calo_core.data.readers.frames import frame_table
from calo_core.data.readers.signals import one_recording
from calo_core.data.readers.stored import Variable, text_of
from calo_core.data.schema.clock_cues import advances
from calo_core.data.schema.stated_clock import stamped
from calo_core.data.wording import absent, listed

_FEWEST_STEPS = 4
_MINOR = 0.02
"""An array with less than this share of the largest one's cells is taken for its settings."""
_MOST_CHOICES = 12
_MOST_FELLOWS = 500
"""Beyond this many channels, few would want all that share a clock, so the user is asked."""
_CLOCKS = names.TIME - {"data"} | {"t", "tout"}


def read_variables(
    variables: list[Variable], name: str, options: Options, reading: Reading
) -> Table | Dataset:
    clocks = list(filter(_is_clock, variables))
    measured = [one for one in variables if one not in clocks]
    for one in measured:
        one.clock = one.clock or next(_beside(one, clocks, one.shape), None)
    if not (offers := _offers(measured)):
        raise CaloError(f"{name} holds no array of readings, or is cut short. Save it again.")
    sizes = {title: sum(math.prod(one.shape) for one in own) for title, own in offers.items()}
    shapes = {t: f"{t} ({' × '.join(f'{n:,}' for n in own[0].shape)})" for t, own in offers.items()}
    largest = offers[max(sizes, key=sizes.__getitem__)][0]
    if largest.clock:  # Beside it, an array without a time axis is a setting, such as positions.
        sizes = {title: size * bool(offers[title][0].clock) for title, size in sizes.items()}
    fellows = [title for title, own in offers.items() if _are_simultaneous(own[0], largest)]
    most = min(_MOST_FELLOWS * _steps(largest), limits.MAX_CELLS)
    if sum(sizes[title] for title in fellows) > most:
        fellows = []
    firsts = [own[0] for own in offers.values()]
    rated = all(one.step and len(one.shape) == 1 for one in firsts)
    lengths = {_steps(one) for one in firsts}
    together = rated or (len(lengths) == 1 and all(len(one.shape) < 3 for one in firsts))
    known = [one.path for one in variables]
    titles = chosen(sizes, shapes, name, options, reading, known, fellows, together)
    by_path = {one.path: [one] for one in variables} | offers
    taken = _titled([one for title in titles for one in by_path[title]])
    limits.check_shape(1, sum(math.prod(one.shape) for one in taken), name)
    others = [one for one in measured if one.path not in {own.path for own in taken}]
    if frames := [one.read() for one in taken if one.axes == "frame"]:
        return frame_table(pd.concat(frames), name, options, reading)
    if any(len(one.shape) > 2 for one in taken):
        if len(taken) > 1 or len(taken[0].shape) > 3:
            raise CaloError(f"Of {name}, choose one variable of cases, channels and steps.")
        return _cases(taken[0], others, name, options, reading)
    rated = all(one.step and len(one.shape) == 1 and one.numeric for one in taken)
    if rated and (len({(one.step, one.shape) for one in taken}) > 1 or taken[0].start is not None):
        return one_recording(taken, name, reading)
    return _table(taken, others, name, options, reading)


def chosen(
    sizes: Mapping[str, int],
    words: Mapping[str, str],
    name: str,
    options: Options,
    reading: Reading,
    further: Sequence[str] = (),
    fellows: Sequence[str] = (),
    together: bool = False,
) -> list[str]:
    """The offers, or `further` variables, that were asked for; else the one that stands out.

    It brings the `fellows` that share its clock. `together` says that all could be read as one.
    """
    reading.variables = list(sizes)
    major = [title for title, size in sizes.items() if size >= _MINOR * max(sizes.values())]
    titles = list(options.variable or fellows or major)
    if unknown := [title for title in titles if title not in (*sizes, *further)]:
        raise absent(name, "variable", unknown[0], dict.fromkeys([*sizes, *further]))
    if options.variable is None and len(major) > 1 and not set(major) <= set(fellows):
        choices = {"All of them": major} if together else {}
        choices |= {listed(fellows): list(fellows)} if len(fellows) > 1 else {}
        choices |= {words[title]: [title] for title in major[:_MOST_CHOICES]}
        question = f"{name} holds {listed(major, 3)}. Which is to be read?"
        raise Ambiguous(question, "variable", choices)
    reading.decide(variable=titles)
    if left := [title for title in sizes if title not in titles]:
        reading.decide(f"The data is {listed(titles)}. The file also holds {listed(left)}.")
    elif len(titles) > 1:
        reading.decide(f"The data is {listed(titles)}, side by side.")
    return titles


def _is_clock(one: Variable) -> bool:
    """Its name says so, and its values bear that out. It may have a row for each trial."""
    if one.clock or one.title == "T" or not names.suggests(one.title, _CLOCKS):
        return False
    if len(one.shape) == 1 and not one.numeric:
        return True
    timed = len(one.shape) < 3 and one.numeric and not one.axes and one.values.dtype.kind != "c"
    return timed and (one.values.dtype.kind == "M" or advances(one.values.ravel() * 1.0, False))


def _is_key(one: Variable) -> bool:
    return names.suggests(one.title, names.ARRAY_KEYS) and (not one.numeric or is_whole(one.values))


def _steps(one: Variable) -> int:
    return one.clock.shape[-1] if one.clock else one.shape[0] if one.axes else max(one.shape)


def _are_simultaneous(one: Variable, other: Variable) -> bool:
    """Whether the file puts both on one time axis, or gives them one rate, start and length."""
    if len(one.shape) > 2 or len(other.shape) > 2 or _steps(one) != _steps(other):
        return one is other
    if one.clock or other.clock:
        return one.clock is other.clock
    return one is other or bool(one.step and (one.step, one.start) == (other.step, other.start))


def _offers(variables: list[Variable]) -> dict[str, list[Variable]]:
    """Each matrix alone, and a group's vectors together if they share a length or have rates."""
    offers, vectors = {}, dict[tuple[str, int], list[Variable]]()
    for one in variables:
        if len(one.shape) > 1 and one.numeric:
            offers[one.path] = [one]
        elif len(one.shape) == 1 and one.shape[0] >= _FEWEST_STEPS:
            own_rate = one.step and (one.start is not None or one.unit)
            vectors.setdefault((one.group, 0 if own_rate else one.shape[0]), []).append(one)
    for (group, _), members in vectors.items():
        if measured := [one.path for one in members if one.numeric and not _is_key(one)]:
            offers[group if group and group not in offers else listed(measured, 4)] = members
    return offers


def _titled(variables: list[Variable]) -> list[Variable]:
    """Variables of one name in several groups are told apart by the group."""
    titles = [one.title for one in variables]
    return [
        replace(one, name=f"{one.group} {one.title}") if titles.count(one.title) > 1 else one
        for one in variables
    ]


def _beside(
    one: Variable, others: list[Variable], lengths: Sequence[int], known: frozenset | None = None
) -> Iterator[Variable]:
    """Those of such a length and name in its own group, and then in groups above or below it."""
    for other in sorted(others, key=lambda other: abs(len(other.group) - len(one.group))):
        upper, lower = sorted((one.group, other.group), key=len)
        fits = other.shape[-1] in lengths and (not upper or f"{lower}/".startswith(f"{upper}/"))
        if fits and (not known or (len(other.shape) == 1 and names.suggests(other.title, known))):
            yield other


def _texts(one: Variable, others: list[Variable], count: int, known: frozenset[str]) -> list[str]:
    found = (other for other in _beside(one, others, [count], known) if not other.numeric)
    return next((list(map(text_of, other.values)) for other in found), [])


def _table(
    taken: list[Variable], others: list[Variable], name: str, options: Options, reading: Reading
) -> Table:
    first, length = taken[0], _steps(taken[0])
    keys = filter(_is_key, _beside(first, others, [length], names.ARRAY_KEYS))
    keyed = {key.title: key for key in keys if key.title not in (one.title for one in taken)}
    clock = [first.clock] if first.clock and len(first.clock.shape) == 1 else []
    clock = [one for one in clock if one.axes != "none"]
    found: list[tuple[str, str, Column]] = []
    # Read into one matrix, which the data set can then take over without a copy.
    vectors = [one for one in taken if one.numeric and one.shape == (length,)]
    rows = dict(zip(vectors, np.empty((len(vectors), length)), strict=True))
    for one in dict.fromkeys([*clock, *taken, *keyed.values()]):
        if one in rows and one.read_into:
            one.read_into(rows[one])
            found.append((one.title, one.unit, rows[one]))
            continue
        if (values := _column(one, name)).ndim == 1:
            if one in rows and values.dtype == float:
                rows[one][:], values = values, rows[one]
            texts = values.dtype.kind in "OSUT"
            cells = pa.chunked_array([list(map(text_of, values))], pa.string()) if texts else values
            found.append((one.title, one.unit, cells))
            continue
        values = values.T if _time_runs_down(one, others, options, reading) else values
        own = one.names or _texts(one, others, len(values), names.ARRAY_NAMES)
        prefix = f"{one.title} " if (len(taken) > 1 or one.name) and own != [one.title] else ""
        if own and not one.names and sum(len(other.shape) > 1 for other in taken) == 1:
            prefix = ""
        titles = [f"{prefix}{part}" for part in own or range(len(values))]
        units = _texts(one, others, len(values), names.ARRAY_UNITS) or [one.unit] * len(values)
        found += zip(titles, units, np.ascontiguousarray(values), strict=True)
    if len({len(cells) for _, _, cells in found}) > 1:
        raise CaloError(f"The chosen variables of {name} differ in length, and state no rates.")
    table = Table(name, names.distinct([title for title, _, _ in found]))
    table.unnamed = {title for title in table.order if title.isdigit() and not first.names}
    table.units = {title: one[1] for title, one in zip(table.order, found, strict=True) if one[1]}
    table.step, table.start = first.step or None, first.start
    if clock and clock[0].axes == "time":
        table.roles["time"], table.gapless = table.order[0], bool(clock[0].step)
        table.step = clock[0].step or table.step
    if label := next((t for t in keyed if names.suggests(t, names.ARRAY_LABELS)), None):
        table.roles |= {"label": label} if keyed[label].numeric else {}
    columns = [cells for _, _, cells in found]
    found.clear()
    return typed_table(table, columns, options, reading)


def _column(one: Variable, name: str) -> np.ndarray:
    values = vars(one).pop("values") if "values" in vars(one) else one.read()
    if values.dtype.kind == "c":
        raise CaloError(
            f"{one.path} in {name} holds complex numbers. Save their magnitude, or their real and "
            "imaginary parts as channels."
        )
    kind = "M8[us]" if values.dtype.kind == "M" else None if values.dtype.kind in "OSUT" else float
    return np.require(values, kind, "W")


def _time_runs_down(
    matrix: Variable, others: list[Variable], options: Options, reading: Reading
) -> bool:
    rows, columns = matrix.shape
    if matrix.axes:
        return matrix.axes.startswith("time")
    if options.transpose is None and rows != columns:
        if matrix.clock:
            return _steps(matrix) == rows
        for count in matrix.shape:
            if len(set(_texts(matrix, others, count, names.ARRAY_NAMES))) == count:
                return count == columns
    return runs_down(matrix.shape, matrix.path, options, reading)


def _cases(
    cube: Variable, others: list[Variable], name: str, options: Options, reading: Reading
) -> Dataset:
    """The lengths of the times, names and labels beside it tell its axes, or else the user does."""
    texts = [one for one in others if not one.numeric]
    named = _beside(cube, texts, cube.shape, names.ARRAY_NAMES)
    channels = next((one for one in named if len(set(one.values)) == len(one.values)), None)
    others = [one for one in others if one is not channels]
    labels = next(_beside(cube, others, cube.shape, names.ARRAY_LABELS), None)
    hints = {"time": cube.clock, "channel": channels, "case": labels}
    sizes = {" ".join(o): dict(zip(o, cube.shape, strict=True)) for o in permutations(AXES)}
    allowed = [order for order in sizes if order.startswith(cube.axes)]
    orders = [
        order
        for order in allowed
        if all(one is None or one.shape[-1] == sizes[order][axis] for axis, one in hints.items())
    ] or allowed
    if not (axes := options.axes or (orders[0] if len(orders) == 1 or cube.axes else "")):
        orders.sort(key=lambda order: -sizes[order]["time"])
        words = "{case:,} cases, each with {channel:,} channels of {time:,} steps"
        choices = {words.format(**sizes[order]): order for order in reversed(orders)}
        question = f"In {name}, what do the three axes of {cube.path} stand for?"
        raise Ambiguous(question, "axes", dict(reversed(choices.items())))
    said = f"The axes of {cube.path} are {listed(axes.split())}."
    reading.decide(f"Each cell of {cube.path} is a case." if cube.axes else said, axes=axes)
    data = from_array(_column(cube, name).transpose([axes.split().index(a) for a in AXES]), name)
    count, width, length = (sizes[" ".join(axes.split())][axis] for axis in AXES)
    if channels and channels.shape == (width,):
        data = replace(data, channels=names.distinct(list(map(text_of, channels.values))))

    def per_case(known: frozenset[str]) -> np.ndarray | None:
        for found in _beside(cube, others, [count], known):
            return np.array([text_of(value).removesuffix(".0") for value in found.values])
        return None

    units = _texts(cube, others, width, names.ARRAY_UNITS) or [cube.unit] * width
    data = replace(
        data,
        units={title: unit for title, unit in zip(data.channels, units, strict=True) if unit},
        labels=per_case(names.ARRAY_LABELS),
        subjects=per_case(names.SUBJECT | {"subjects"}),
    )
    clock = cube.clock
    if clock and clock.numeric and clock.shape in ((length,), (count, length)):
        times = np.broadcast_to(_column(clock, name), (count, length))
        own = [times[0, : data.cases[0].shape[1]]]
        step = stamped(own, time_unit(clock.unit), cube.step, clock.title, reading)[1].step
    elif cube.step:
        times = np.broadcast_to(even_times(length, cube.step, None), (count, length))
        step = natural_step(cube.step)
    else:
        return data
    clocks = [own[: case.shape[1]] for own, case in zip(times, data.cases, strict=True)]
    return replace(data, step=step, times=clocks)
