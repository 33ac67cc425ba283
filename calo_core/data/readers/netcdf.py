"""NetCDF with a time axis. A variable on a grid is read at one point, at all, or as their mean."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.readers.stored import Variable, as_format, dates_since, text_of
from calo_core.data.readers.variables import read_variables
from calo_core.data.wording import listed

_MOST_STATIONS = 100
"""Up to this many places along one axis are read as channels without asking."""


def read_netcdf(file: File, options: Options, reading: Reading) -> Table | Dataset:
    import netCDF4

    content = file.read()
    # Given a path or a URL, the library would itself decide what to open.
    with as_format(file.name, "NetCDF"), netCDF4.Dataset("in memory", memory=content) as root:
        variables = list(_variables(root, file.name, options, reading))
        if not variables:
            raise CaloError(f"{file.name} has no variable with a time axis.")
        return read_variables(variables, file.name, options, reading)


def _variables(group: Any, name: str, options: Options, reading: Reading) -> Iterator[Variable]:
    for inner in group.groups.values():
        yield from _variables(inner, name, options, reading)
    vectors = [one for one in group.variables.values() if one.ndim == 1 and one.size > 1]
    clocks = [one for one in vectors if " since " in str(getattr(one, "units", ""))]
    clock = next(iter(clocks or (v for v in vectors if names.suggests(v.name, names.TIME))), None)
    axes = [title for title in group.dimensions if names.suggests(title, names.TIME)]
    if (time := clock.dimensions[0] if clock is not None else next(iter(axes), None)) is None:
        return
    folder = f"{group.path}/".lstrip("/")
    if clock is not None:
        unit = "" if clocks else str(getattr(clock, "units", ""))
        yield Variable(f"{folder}time", clock.shape, partial(_times, clock), unit=unit)
    bounds = {getattr(one, "bounds", None) for one in vectors}
    for one in group.variables.values():
        numeric = getattr(one.dtype, "kind", "U") in "iuf"
        if time not in one.dimensions or one is clock or one.name in bounds or one in clocks:
            continue
        unit, length = str(getattr(one, "units", "")), len(group.dimensions.get(time, clock))
        if one.size == length and (numeric or one.dtype is str):
            yield Variable(folder + one.name, (length,), partial(_vector, one), numeric, unit)
        elif numeric:
            grid = _Grid(one, time, name, options, reading)
            yield Variable(
                folder + one.name,
                grid.shape,
                grid.read,
                unit=unit,
                names=grid.names,
                axes="time channel",
            )


def _vector(variable: Any) -> np.ndarray:
    values = variable[:].reshape(-1)
    return values if variable.dtype is str else _floats(values)


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(values.astype(float, copy=False), np.nan)


def _times(clock: Any) -> np.ndarray:
    unit, values = str(getattr(clock, "units", "")), _vector(clock)
    calendar = getattr(clock, "calendar", "standard")
    return dates_since(values, unit, calendar) if " since " in unit else values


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
        values = np.moveaxis(_floats(self.variable[cut]), axes.index(self.time), 0)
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
        return _floats(np.ma.average(cells, axis=1, weights=weights.ravel()))[:, None]

    def _coordinates(self, axis: str) -> np.ndarray:
        import netCDF4

        for one in self.variable.group().variables.values():
            if one.dimensions[:1] == (axis,) and getattr(one.dtype, "kind", "U") in "SU":
                texts = one[:]
                return netCDF4.chartostring(texts) if texts.ndim > 1 else texts
        own = self.variable.group().variables.get(axis)
        return np.arange(self.sizes[axis]) if own is None else _floats(own[:])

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
