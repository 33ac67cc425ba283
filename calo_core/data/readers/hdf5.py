"""HDF5: its arrays, with what their attributes and neighbours say of them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.preamble import step_among
from calo_core.data.parsing.table import Table
from calo_core.data.readers.pandas_store import attributes, stored_frame
from calo_core.data.readers.stored import Variable, dates_since, text_of
from calo_core.data.readers.variables import read_variables


def read_hdf5(file: File, options: Options, reading: Reading) -> Table | Dataset:
    import h5py

    with file.open() as stream, h5py.File(stream) as root:
        try:
            variables = list(_within(root, 0.0, set(), reading))
            return read_variables(variables, file.name, options, reading)
        except OSError as error:
            if "plugin" not in str(error) and "filter" not in str(error):
                raise
            raise CaloError(
                f"{file.name} is compressed in a way that needs a plug-in, such as Blosc. Save it "
                "with zlib, or uncompressed."
            ) from None


def _within(group: Any, step: float, seen: set, reading: Reading) -> Iterator[Variable]:
    """A rate holds for all beside or below it."""
    import h5py

    seen.add(group.id)
    path = group.name.strip("/")
    nodes = {title: node for title, node in group.items() if node is not None}
    arrays = {t: node for t, node in nodes.items() if isinstance(node, h5py.Dataset) and node.size}
    if "pandas_type" in group.attrs:
        blocks = [one for title, one in arrays.items() if title.endswith(("values", "table"))]
        rows = max((len(block) for block in blocks), default=1)
        shape = rows, sum(max(block.size // rows, 1) for block in blocks)
        yield Variable(path, shape, partial(stored_frame, group, reading), axes="frame")
        return
    scalars = {title: array for title, array in arrays.items() if array.size == 1}
    values = {title: array[()] for title, array in scalars.items()}
    said = (values, *map(attributes, (group, *scalars.values())))
    step = next(filter(None, map(step_among, said)), step)
    for title, node in nodes.items():
        if isinstance(node, h5py.Group) and node.id not in seen:
            yield from _within(node, step, seen, reading)
        elif title in arrays:
            own = attributes(node)
            found = _variables(f"{path}/{title}".lstrip("/"), node, own)
            yield from (replace(one, step=step_among(own) or step) for one in found)


def _variables(path: str, array: Any, stated: dict[str, Any]) -> Iterator[Variable]:
    import h5py

    shape = tuple(size for size in array.shape if size > 1)
    said = {key.lower(): value for key, value in stated.items()}
    unit = text_of(said.get("units", said.get("unit", "")))
    dated = " since " in unit

    def read(source: Any = array) -> np.ndarray:
        values = source[()].squeeze()
        if dated:
            return dates_since(values, unit, text_of(said.get("calendar", "standard")))
        if values.dtype.kind in "iuf" and "_fillvalue" in said:
            values = np.where(values == said["_fillvalue"], np.nan, values)
        if values.dtype.kind in "iuf" and ("scale_factor" in said or "add_offset" in said):
            values = values * said.get("scale_factor", 1.0) + said.get("add_offset", 0.0)
        return values

    for field in array.dtype.names or ():
        kind, column = array.dtype[field], partial(read, array.fields(field))
        if own := (*shape, *(size for size in kind.shape if size > 1)):
            yield Variable(f"{path}/{field}", own, column, kind.base.kind in "iufb")
    if shape and ((numeric := array.dtype.kind in "iufbc") or h5py.check_string_dtype(array.dtype)):
        lists = (said[key] for key in said if names.suggests(key, names.ARRAY_NAMES))
        titles = next((list(map(text_of, one)) for one in lists if np.shape(one) in zip(shape)), [])
        found = Variable(path, shape, read, numeric, "" if dated else unit, names=titles)
        coded = dated or {"_fillvalue", "scale_factor", "add_offset"} & set(said)
        if array.ndim == 1 and array.dtype.kind in "iuf" and not coded:
            found.read_into = array.read_direct
        if len(shape) == 2 and titles:
            found.axes = "time" if len(titles) == shape[1] else "channel"
        yield found
