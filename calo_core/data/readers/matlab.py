"""MATLAB's .mat: up to version 7 through scipy, and 7.3, which is HDF5, through h5py."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing.names import suggests_time
from calo_core.data.parsing.preamble import step_among
from calo_core.data.parsing.table import Table
from calo_core.data.readers.stored import Variable
from calo_core.data.readers.variables import read_variables

_NEW = b"MATLAB 7.3"


def read_matlab(file: File, options: Options, reading: Reading) -> Table | Dataset:
    with file.open() as stream:
        content = (_new if file.read(len(_NEW)) == _NEW else _old)(stream)
    if not (variables := list(_variables("", content, 0.0))):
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
        if {"MATLAB_empty", "MATLAB_object_decode", "MATLAB_sparse"} & set(node.attrs):
            return None
        if isinstance(node, h5py.Group):
            return {key: value(node[key]) for key in node if not key.startswith("#")}
        values = node[()].T
        if h5py.check_ref_dtype(node.dtype):
            return [value(root[reference]) for reference in values.ravel()]
        if kind == b"char":
            rows = [row.astype("<u2").tobytes().decode("utf-16-le").strip() for row in values]
            return rows[0] if len(rows) == 1 else rows
        return (values["real"] + 1j * values["imag"] if values.dtype.names else values).squeeze()

    with h5py.File(stream) as root:
        return value(root)


def _variables(path: str, value: Any, step: float) -> Iterator[Variable]:
    """Structs and cells, flattened. A rate such as fs holds for all beside or below it."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    if isinstance(value, list) and value:
        if all(isinstance(one, dict) and not any(map(_is_array, one.values())) for one in value):
            frame = pd.DataFrame(value).select_dtypes(["number", "str"])  # A list of settings.
            value = {key: frame[key].tolist() for key in frame}
        elif all(isinstance(one, str) for one in value) or all(map(_is_number, value)):
            value = np.array(value)
        elif all(map(_is_array, value)) and (trials := _trials(path, value)):
            yield replace(trials, step=step)
            return
        else:
            value = {str(place): one for place, one in enumerate(value, 1)}
    if isinstance(value, dict):
        texts = {key.lower(): text for key, text in value.items() if isinstance(text, str)}
        for key, inner in value.items():
            for one in _variables(f"{path}/{key}".lstrip("/"), inner, step_among(value) or step):
                if key.lower() in ("values", "data") and _is_array(inner):  # A struct a signal.
                    title = texts.get("label", texts.get("title", texts.get("name", "")))
                    one.name, one.unit = title, texts.get("units", texts.get("unit", ""))
                if key == "tout" or (key == "time" and "signals" in value):  # Simulink's seconds.
                    one.unit = "s"
                yield one
    elif isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind in "iufbcU":
        numeric = value.dtype.kind != "U"
        yield Variable(path, value.shape, partial(np.asarray, value), numeric, step=step)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind in "iuf"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.ndarray) and np.size(value) == 1


def _trials(path: str, arrays: list[np.ndarray]) -> Variable | None:
    """A cell of matrices is cases, and a cell of times their clocks."""
    shapes = np.array([one.shape for one in arrays if one.ndim == arrays[0].ndim])
    varies, longest = np.ptp(shapes, axis=0) > 0, shapes.max(axis=0).tolist()
    timed = len(longest) == 1 and suggests_time(path.rpartition("/")[2])
    if len(shapes) < len(arrays) or varies.sum() > 1 or not (timed or len(longest) == 2):
        return None
    # Time runs along the axis that varies. Without a clock or names, it is else the longer one.
    if varies[0] or (not varies.any() and longest[0] > longest[-1]):
        arrays, longest = [one.T for one in arrays], longest[::-1]

    def padded() -> np.ndarray:
        values = np.full((len(arrays), *longest), np.nan)
        for row, case in zip(values, arrays, strict=True):
            row[..., : case.shape[-1]] = case
        return values

    axes = "" if timed else "case channel" if varies.any() else "case"
    return Variable(path, (len(arrays), *longest), padded, axes=axes)
