"""MATLAB's .mat: up to version 7 through scipy, and 7.3, which is HDF5, through h5py."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing.table import Table
from calo_core.data.readers.stored import Variable, as_format, stated_step
from calo_core.data.readers.variables import read_variables

_NEW = b"MATLAB 7.3"


def read_matlab(file: File, options: Options, reading: Reading) -> Table | Dataset:
    with as_format(file.name, "MATLAB"), file.open() as stream:
        content = (_new if file.read(len(_NEW)) == _NEW else _old)(stream)
        variables = list(_variables("", content, 0.0))
        if not variables:
            raise CaloError(
                f"{file.name} holds no plain array. Only MATLAB can open tables and timetables: "
                "save their columns as arrays, or use writetable."
            )
        return read_variables(variables, file.name, options, reading)


def _old(stream: IO[bytes]) -> dict[str, Any]:
    from scipy.io import loadmat

    content = loadmat(stream, simplify_cells=True)
    return {key: value for key, value in content.items() if not key.startswith("__")}


def _new(stream: IO[bytes]) -> dict[str, Any]:
    """The nested values that `loadmat` would give."""
    import h5py

    def value(node: Any) -> Any:
        kind = node.attrs.get("MATLAB_class", b"")
        if isinstance(node, h5py.Group):
            return {key: value(node[key]) for key in node if not key.startswith("#")}
        if {"MATLAB_empty", "MATLAB_object_decode"} & set(node.attrs):
            return None
        values = node[()].T
        if h5py.check_ref_dtype(node.dtype):
            return [value(root[reference]) for reference in values.ravel()]
        if kind == b"char":
            rows = [row.astype("<u2").tobytes().decode("utf-16-le").strip() for row in values]
            return rows[0] if len(rows) == 1 else rows
        return values.squeeze()

    with h5py.File(stream) as root:
        return value(root)


def _variables(path: str, value: Any, step: float) -> Iterator[Variable]:
    """Structs and cells, flattened. A rate such as fs holds for all beside or below it."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    if isinstance(value, list) and value:
        if all(isinstance(one, dict) and not any(map(_is_array, one.values())) for one in value):
            frame = pd.DataFrame(value).select_dtypes(["number", "str"])  # A list of settings.
            value = {
                key: frame[key].to_numpy(None if frame[key].dtype.kind in "iuf" else str)
                for key in frame
            }
        elif all(isinstance(one, str) for one in value) or all(map(_is_number, value)):
            value = np.array(value)
        elif all(_is_array(one) and one.ndim == 2 for one in value):
            yield from _trials(path, value, step)
            return
        else:
            value = {str(place): one for place, one in enumerate(value, 1)}
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _variables(f"{path}/{key}".lstrip("/"), inner, stated_step(value) or step)
    elif isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind in "iufbU":
        yield Variable(
            path, value.shape, partial(np.asarray, value), value.dtype.kind != "U", step=step
        )


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind in "iuf"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.ndarray) and np.size(value) == 1


def _trials(path: str, matrices: list[np.ndarray], step: float) -> Iterator[Variable]:
    """A cell of matrices is cases. Time runs along the axis that varies, or else the longer one."""
    rows, columns = (set(sizes) for sizes in zip(*(one.shape for one in matrices), strict=True))
    if len(rows) > 1 and len(columns) > 1:
        for place, matrix in enumerate(matrices, 1):
            yield from _variables(f"{path}/{place}", matrix, step)
        return
    down = len(rows) > 1 or (len(columns) == 1 and max(rows) > max(columns))
    cases = [one.T if down else one for one in matrices]
    shape = (len(cases), len(cases[0]), max(case.shape[1] for case in cases))

    def padded() -> np.ndarray:
        values = np.full(shape, np.nan)
        for row, case in zip(values, cases, strict=True):
            row[:, : case.shape[1]] = case
        return values

    yield Variable(path, shape, padded, step=step, axes="case channel time")
