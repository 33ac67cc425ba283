"""NetCDF with a time axis. A variable on a grid is read at one point, at all, or as their mean."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.clock import SECONDS, time_unit
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.readers.stored import REAL_CALENDARS, Variable, dates_since, text_of
from calo_core.data.readers.variables import read_variables
from calo_core.data.schema.clock_cues import advances
from calo_core.data.wording import counted, listed

_MOST_STATIONS = 100
"""Up to this many places along one axis are read as channels without asking."""


def read_netcdf(file: File, options: Options, reading: Reading) -> Table | Dataset:
    import netCDF4

    # Given a path or a URL, the library would itself decide what to open.
    with netCDF4.Dataset("in memory", memory=file.mapped()) as root:
        variables = list(_variables(root, {}, file.name, options, reading))
        if not variables:
            raise CaloError(f"{file.name} has no variable with a time axis.")
        return read_variables(variables, file.name, options, reading)


def _variables(
    group: Any, inherited: dict[str, Variable], name: str, options: Options, reading: Reading
) -> Iterator[Variable]:
    """`inherited` has the clocks of the groups above, by axis."""
    axes = _time_axes(group)
    clocks = {axis: one for axis, one in inherited.items() if axis not in group.dimensions}
    clocks |= {
        axis: _clock(own[0], reading) if own else _counter(group, axis)
        for axis, own in axes.items()
    }
    for inner in group.groups.values():
        yield from _variables(inner, clocks, name, options, reading)
    beside = {word for one in group.variables.values() for word in _said(one, "bounds").split()}
    beside |= {*clocks, *(one.name for own in axes.values() for one in own)}
    for one in group.variables.values():
        time = next((axis for axis in clocks if axis in one.dimensions), None)
        if time is None or one.name in beside or " since " in _said(one, "units"):
            continue
        clock, numeric = clocks[time], getattr(one.dtype, "kind", "U") in "iuf"
        path = f"{group.path}/{one.name}".lstrip("/")
        found = Variable(path, clock.shape, partial(_vector, one, reading), numeric, clock=clock)
        found.unit = _said(one, "units")
        if numeric and one.size > clock.shape[0]:
            grid = _Grid(one, time, name, options, reading)
            yield replace(found, shape=grid.shape, read=grid.read, names=grid.names, axes="time")
        elif numeric or one.ndim == 1 + (one.dtype is not str):
            yield found


def _said(variable: Any, attribute: str) -> str:
    return str(getattr(variable, attribute, ""))


def _time_axes(group: Any) -> dict[str, list]:
    """By axis of time, its clocks with the best first. CF marks them by their attributes."""
    vectors = [one for one in group.variables.values() if one.ndim == 1 + (one.dtype == "S1")]
    vectors = [one for one in vectors if len(one) > 1]
    clocks = [v for v in vectors if " since " in _said(v, "units") or _said(v, "axis") == "T"]
    found: dict[str, list] = {}
    for one in clocks or filter(_may_be_clock, vectors):
        found.setdefault(one.dimensions[0], []).append(one)
    for own in (own for own in found.values() if len(own) > 1):
        # A forecast's start is the same in every row, and only one of its axes is called time.
        own.sort(key=lambda one: (-len(np.unique(one[:9999])), one.dimensions != (one.name,)))
    named = (title for title in group.dimensions if names.suggests(title, names.TIME | {"t"}))
    found = found or {title: [] for title in named}
    return dict(sorted(found.items(), key=lambda item: not names.suggests(item[0], names.TIME)))


def _may_be_clock(variable: Any) -> bool:
    """Without CF's marks, it needs a clock's name, and text or numbers that advance."""
    own = variable.dimensions == (variable.name,)
    if not names.suggests(variable.name, names.TIME | names.STEADY_TIME if own else names.TIME):
        return False
    values = _vector(variable, Reading())
    return values.dtype.kind != "f" or advances(values, steadily=False)


def _clock(variable: Any, reading: Reading) -> Variable:
    unit, calendar = _said(variable, "units"), _said(variable, "calendar") or "standard"
    values = _vector(variable, reading)
    clock = Variable("time", values.shape, lambda: values, unit=unit, axes="time")
    if " since " not in unit:
        return clock
    # A model's days follow each other without a gap, whatever dates its calendar skips.
    modelled = calendar.lower() not in REAL_CALENDARS
    if modelled and np.ptp(steps := np.diff(values)) < 1e-3 * steps[0]:
        reading.decide(f"Dates are those of the file's calendar, {calendar}.")
        seconds = steps.mean() * SECONDS.get(time_unit(unit.split()[0]) or "", 0)
        clock.step = seconds if seconds < 28 * SECONDS["day"] else 0
    return replace(clock, read=partial(dates_since, values, unit, calendar), unit="")


def _counter(group: Any, axis: str) -> Variable:
    """Stands for an axis without values, which still says what goes together."""
    return Variable(axis, (len(group.dimensions[axis]),), list, numeric=False, axes="none")


def _vector(variable: Any, reading: Reading) -> np.ndarray:
    import netCDF4

    if (values := variable[:]).dtype.kind in "iuf":
        return _floats(variable, values, reading).reshape(-1)
    return netCDF4.chartostring(values) if values.ndim > 1 else values


def _floats(variable: Any, values: np.ndarray, reading: Reading) -> np.ndarray:
    """The library masks what lies outside a stated range, just as it does the fill value."""
    if np.ma.is_masked(values) and any(key.startswith("valid_") for key in variable.ncattrs()):
        hidden = np.ma.getdata(values)[np.ma.getmaskarray(values)]
        marks = np.r_[variable.get_fill_value() or np.nan, getattr(variable, "missing_value", [])]
        if count := int(np.sum(~np.isin(hidden, marks) & ~np.isnan(hidden))):
            cells = f"{counted(count, 'cell')} of {variable.name}"
            reading.note(f"Read as missing, for lying outside the file's valid range: {cells}.")
    return np.ma.filled(values.astype(float, copy=False), np.nan)


class _Grid:
    """A variable with further axes, as (time, channel). The question waits until it is read."""

    def __init__(
        self, variable: Any, time: str, name: str, options: Options, reading: Reading
    ) -> None:
        self.variable, self.time, self.name, self.reading = variable, time, name, reading
        self.sizes = dict(zip(variable.dimensions, variable.shape, strict=True))
        length = self.sizes.pop(time)
        self.wide = [axis for axis, size in self.sizes.items() if size > 1]
        self.points = math.prod(self.sizes.values())
        stations = len(self.wide) == 1 and self.points <= _MOST_STATIONS
        self.choice = options.grid or ("all" if stations else "")
        self.names: list[str] = []
        self.shape = (length, self.points if self.choice == "all" else 1)

    def read(self) -> np.ndarray:
        if not self.choice:
            raise self._question()
        self.reading.decide(grid=self.choice)
        picked = {} if self.choice in ("all", "mean") else self._nearest()
        left = [axis for axis in self.wide if axis not in picked]
        axes = self.variable.dimensions
        cut = tuple(slice(picked[a], picked[a] + 1) if a in picked else slice(None) for a in axes)
        values = _floats(self.variable, self.variable[cut], self.reading)
        values = np.moveaxis(values, axes.index(self.time), 0)
        if self.choice == "mean":
            return self._mean(values)
        places = product(*(self._labels(axis) for axis in left))
        self.names[:] = [" ".join(place) or self.variable.name for place in places]
        return values.reshape(len(values), -1)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """Cells count by their area, which shrinks with the cosine of the latitude."""
        weights = np.ones(values.shape[1:])
        for place, axis in enumerate(self.sizes):
            if axis.lower() in ("lat", "latitude"):
                np.moveaxis(weights, place, -1)[:] *= np.cos(np.radians(self._coordinates(axis)))
        self.names[:] = [self.variable.name]
        self.reading.decide(f"{self.variable.name} is the mean over its grid, weighted by area.")
        cells = np.ma.masked_invalid(values.reshape(len(values), -1))
        return np.ma.filled(np.ma.average(cells, axis=1, weights=weights.ravel()), np.nan)[:, None]

    def _coordinates(self, axis: str) -> np.ndarray:
        group = self.variable.group()
        while axis not in group.dimensions:
            group = group.parent
        along = (one for one in group.variables.values() if one.dimensions[:1] == (axis,))
        texts = (one for one in along if getattr(one.dtype, "kind", "U") in "SU")
        own = next(texts, group.variables.get(axis))
        return np.arange(self.sizes[axis]) if own is None else _vector(own, Reading())

    def _labels(self, axis: str) -> list[str]:
        values = self._coordinates(axis)
        return [f"{axis}={v:g}" if values.dtype.kind in "if" else text_of(v) for v in values]

    def _nearest(self) -> dict[str, int]:
        asked = dict(re.findall(r"(\w+)\s*=\s*(-?\d+\.?\d*)", self.choice))
        if not asked or not set(asked) <= set(self.sizes):
            raise CaloError(
                f"The grid of {self.variable.name} has the axes {listed(self.wide)}. Choose mean, "
                f"all, or a point such as {self._middle()!r}."
            )
        picked = {}
        for axis, typed in asked.items():
            away = self._coordinates(axis).astype(float) - float(typed)
            away = (away + 180) % 360 - 180 if axis.lower().startswith("lon") else away
            picked[axis] = int(np.abs(away).argmin())
        found = ", ".join(self._labels(axis)[place] for axis, place in picked.items())
        self.reading.note(f"The grid was read at its nearest point, {found}.")
        return picked

    def _middle(self) -> str:
        return ", ".join(self._labels(axis)[self.sizes[axis] // 2] for axis in self.wide)

    def _question(self) -> Ambiguous:
        choices = {"Their mean": "mean"}
        if "=" in self._middle():
            choices[f"The point {self._middle()}, which can be changed"] = self._middle()
        if self.points <= limits.MAX_CHANNELS:
            choices["Each as a channel"] = "all"
        question = f"In {self.name}, {self.variable.name} lies on a grid of {self.points:,} points."
        return Ambiguous(f"{question} What is to be read?", "grid", choices)
