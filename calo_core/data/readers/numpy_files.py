""".npy files, alone or as the members of an .npz."""

import io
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
from calo_core.data.parsing.names import distinct, words
from calo_core.data.parsing.preamble import step_among
from calo_core.data.wording import listed

_LABELS = {"y", "label", "labels", "target", "targets", "classes"}
_CHANNELS = {"channels", "channel", "names", "columns", "ch"}


def read_npy(file: File) -> np.ndarray:
    content = io.BytesIO(file.read())
    try:
        first_version = np.lib.format.read_magic(content) == (1, 0)
        read_header = getattr(np.lib.format, f"read_array_header_{1 if first_version else 2}_0")
        _, _, dtype = read_header(content)
        if dtype.hasobject:
            raise CaloError(
                f"{file.name} holds pickled objects, which could run code when opened. Save plain "
                "arrays, with NaN at the end of shorter cases and labels as str."
            )
        content.seek(0)
        return np.load(content, allow_pickle=False)
    except CaloError:
        raise
    except (ValueError, EOFError) as error:
        raise CaloError(f"{file.name} is damaged or is no NumPy file ({error}).") from None


def as_frame(arrays: list[np.ndarray], files: list[File]) -> pd.DataFrame | None:
    """A table, where the arrays are its named columns or one array has named fields."""
    if len(arrays) == 1 and arrays[0].dtype.names and arrays[0].ndim == 1:
        return pd.DataFrame(arrays[0])
    columns = {file.path.stem: a for file, a in zip(files, arrays, strict=True) if a.ndim}
    if len(columns) > 1 and len({array.shape for array in columns.values()}) == 1:
        return pd.DataFrame(columns) if next(iter(columns.values())).ndim == 1 else None
    return None


def read_arrays(
    arrays: list[np.ndarray], files: list[File], options: Options, reading: Reading
) -> dict[File, Dataset]:
    """Each array of series, with the labels and channel names that others hold for it."""
    named = dict(zip(files, arrays, strict=True))
    lists = {
        file: array.reshape(-1)
        for file, array in named.items()
        if array.ndim < 2 or (array.shape[1:] == (1,) and _LABELS & set(words(file.path.stem)))
    }
    series = {file: array for file, array in named.items() if file not in lists} or named
    step = step_among({file.path.stem: array for file, array in lists.items()})
    used = {*series, *(file for file in lists if step_among({file.path.stem: lists[file]}))}
    parts = {}
    for file, array in series.items():
        data = from_array(_time_last(array, file.name, options, reading), file.name)
        for other, values in lists.items():
            said, texts = set(words(other.path.stem)), values.astype(str)
            same_split = split_of(other.path) == split_of(file.path)
            if said & _CHANNELS and len(values) == len(data.channels):
                data = replace(data, channels=distinct(texts.tolist()))
            elif (
                (said & _LABELS or len(named) == 2)
                and same_split
                and len(values) == len(data.cases)
            ):
                data = replace(data, labels=texts)
            elif said & _LABELS and len(data.cases) == 1 and len(values) == data.cases[0].shape[1]:
                data = replace(data, row_labels=[texts])
            elif said & {"subject", "subjects", "groups"} and len(values) == len(data.cases):
                data = replace(data, subjects=texts) if same_split else data
            else:
                continue
            used.add(other)
        parts[file] = data
        if step:
            reading.clock = natural_step(step)
            times = [even_times(case.shape[1], step, None) for case in data.cases]
            parts[file] = replace(data, times=times, step=reading.clock)
    if unused := [file.path.stem for file in files if file not in used]:
        reading.note(f"Arrays that fit neither the cases nor the channels: {listed(unused)}.")
    return parts


def _time_last(array: np.ndarray, name: str, options: Options, reading: Reading) -> np.ndarray:
    """People save a single recording either way round. Several cases follow aeon's layout."""
    if array.ndim not in (2, 3):
        return array
    return array.swapaxes(-1, -2) if runs_down(array.shape, name, options, reading) else array
