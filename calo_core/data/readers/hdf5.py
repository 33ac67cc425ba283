"""HDF5, also as pandas writes it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.readers.stored import Variable, as_format, dates_since, stated_step, text_of
from calo_core.data.readers.variables import read_variables


def read_hdf5(file: File, options: Options, reading: Reading) -> Table | Dataset:
    import h5py

    with as_format(file.name, "HDF5"), file.open() as stream, h5py.File(stream) as root:
        arrays = _arrays(root)
        scalars: dict[str, dict[str, Any]] = {}
        for path, array in arrays.items():
            if array.size == 1 and array.dtype.kind in "iuf":
                group, _, title = path.rpartition("/")
                scalars.setdefault(group, {})[title] = array[()]
        variables: list[Variable] = []
        for path, array in arrays.items():
            near = (array.attrs, scalars.get(path.rpartition("/")[0], {}), array.parent.attrs)
            step = next(filter(None, map(stated_step, (*near, root.attrs))), 0.0)
            variables += (replace(one, step=step) for one in _variables(path, array))
        return read_variables(variables, file.name, options, reading)


def _arrays(root: Any) -> dict[str, Any]:
    """By path."""
    import h5py

    found: dict[str, Any] = {}

    def note(path: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.size:
            found[path] = node

    root.visititems(note)
    return found


def _variables(path: str, array: Any) -> Iterator[Variable]:
    import h5py

    shape = tuple(size for size in array.shape if size > 1)
    said = {key.lower(): value for key, value in array.attrs.items()}
    unit = text_of(said.get("units", said.get("unit", "")))
    group, _, title = path.rpartition("/")

    def read(source: Any = array) -> np.ndarray:
        values = source[()].squeeze()
        if " since " in unit:
            return dates_since(values, unit, text_of(said.get("calendar", "standard")))
        if (kind := text_of(said.get("kind", ""))).startswith("datetime64"):
            return values.astype(kind if "[" in kind else "M8[ns]")
        if values.dtype.kind in "iuf" and "_fillvalue" in said:
            values = np.where(values == said["_fillvalue"], np.nan, values)
        scaled = values.dtype.kind in "iuf" and ("scale_factor" in said or "add_offset" in said)
        return (
            values * said.get("scale_factor", 1.0) + said.get("add_offset", 0.0)
            if scaled
            else values
        )

    if "pandas_type" in array.parent.attrs and not array.dtype.names:
        if title.endswith("_values") and array.dtype.kind in "iufb" and len(array.shape) == 2:
            items = array.parent[title.replace("_values", "_items")]
            for place, item in enumerate(items[()]):
                column = partial(array.__getitem__, np.s_[:, place])
                yield Variable(f"{group}/{text_of(item)}", array.shape[:1], column)
        elif title in ("axis1", "index") and text_of(said.get("kind")).startswith("datetime64"):
            yield Variable(f"{group}/time", shape, read)
    elif array.dtype.names:
        for field in array.dtype.names:
            kind = array.dtype[field]
            own = (*shape, *(size for size in kind.shape if size > 1))
            yield Variable(
                f"{path}/{field}", own, partial(read, array.fields(field)), kind.base.kind in "iufb"
            )
    elif shape and (array.dtype.kind in "iufb" or h5py.check_string_dtype(array.dtype)):
        lists = (said[key] for key in said if names.suggests(key, names.ARRAY_NAMES))
        titles = next((list(map(text_of, one)) for one in lists if np.shape(one) in zip(shape)), [])
        axes = (
            ""
            if len(shape) != 2 or not titles
            else "time channel"
            if len(titles) == shape[1]
            else "channel time"
        )
        yield Variable(
            path,
            shape,
            read,
            array.dtype.kind in "iufb",
            "" if " since " in unit else unit,
            names=titles,
            axes=axes,
        )
