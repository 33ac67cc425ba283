""".npy files, alone or as the members of an .npz."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.arrays import from_array, runs_down
from calo_core.data.clock import even_times, natural_step
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.origins import split_of
from calo_core.data.parsing import names
from calo_core.data.parsing.preamble import step_among
from calo_core.data.readers.stored import as_format
from calo_core.data.wording import listed

_CHANNELS = {"channels", "channel", "names", "columns", "ch"}


def read_npy(file: File) -> np.ndarray:
    if re.search(rb"'\|O'", file.read(1 << 14).partition(b"\n")[0]):
        raise CaloError(
            f"{file.name} holds pickled objects, which could run code when opened. Save plain "
            "arrays, with NaN at the end of shorter cases and labels as str."
        )
    with as_format(file.name, "NumPy"):
        return np.lib.format.read_array(io.BytesIO(file.read()), allow_pickle=False)


def as_frame(arrays: dict[str, np.ndarray]) -> pd.DataFrame | None:
    """A table, where the arrays are its named columns or one array has named fields."""
    columns = {name: array for name, array in arrays.items() if array.ndim}
    if len(shapes := {array.shape for array in columns.values()}) != 1 or len(*shapes) > 1:
        return None
    if len(columns) > 1:
        return pd.DataFrame(columns)
    return next((pd.DataFrame(array) for array in columns.values() if array.dtype.names), None)


def read_arrays(
    arrays: dict[File, np.ndarray], options: Options, reading: Reading
) -> dict[File, Dataset]:
    """Each array of series, with the labels and channel names that others hold for it."""
    rates = {file: step_among({file.path.stem: array}) for file, array in arrays.items()}
    named = {file: array for file, array in arrays.items() if len(arrays) < 2 or not rates[file]}
    lists = {
        file: array.reshape(-1)
        for file, array in named.items()
        if array.ndim < 2
        or (array.shape[1:] == (1,) and names.ARRAY_LABELS & set(names.words(file.path.stem)))
    }
    series = {file: array for file, array in named.items() if file not in lists} or named
    step, used, parts = max(rates.values()), set(series), {}
    for file, array in series.items():
        # People save a single recording either way round. Several cases follow aeon's layout.
        down = array.ndim in (2, 3) and runs_down(array.shape, file.name, options, reading)
        data = from_array(array.swapaxes(-1, -2) if down else array, file.name)
        for other, values in lists.items():
            said, texts = set(names.words(other.path.stem)), values.astype(str)
            paired = split_of(other.path) == split_of(file.path)
            per_case = paired and len(values) == len(data.cases)
            per_row = len(data.cases) == 1 and len(values) == data.cases[0].shape[1]
            if said & _CHANNELS and len(values) == len(data.channels):
                data = replace(data, channels=names.distinct(texts.tolist()))
            elif (said & names.ARRAY_LABELS or len(named) == 2) and per_case:
                data = replace(data, labels=texts)
            elif said & names.ARRAY_LABELS and per_row:
                data = replace(data, row_labels=[texts])
            elif said & {"subject", "subjects", "groups"} and per_case:
                data = replace(data, subjects=texts)
            else:
                continue
            used.add(other)
        parts[file] = data
        if step:
            times = [even_times(case.shape[1], step, None) for case in data.cases]
            parts[file] = replace(data, times=times, step=natural_step(step))
    if unused := [file.path.stem for file in named if file not in used]:
        reading.note(f"Arrays that fit neither the cases nor the channels: {listed(unused)}.")
    return parts
