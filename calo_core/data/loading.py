"""`load`: one way in for files, frames, arrays and the catalogue."""

import os
from contextlib import suppress
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.data import catalogue, limits
from calo_core.data.arrays import from_array
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.examples import RIVER, river_catchment
from calo_core.data.files import PARQUET, WORKBOOKS, File, gather
from calo_core.data.options import Options
from calo_core.data.origins import Origins, read_origins, split_of
from calo_core.data.parsing.table import Table
from calo_core.data.precedent import Precedent
from calo_core.data.preparation import prepare
from calo_core.data.readers import numpy_files
from calo_core.data.readers.delimited import read_delimited
from calo_core.data.readers.frames import frame_table, read_parquet
from calo_core.data.readers.ts_format import read_ts
from calo_core.data.readers.workbook import read_workbook
from calo_core.data.schema.case_rows import cases_in_rows
from calo_core.data.schema.layout import lay_out
from calo_core.data.schema.sensors import is_one_recording, side_by_side
from calo_core.data.simulator import SIMULATION, simulate_system
from calo_core.data.wording import absent, listed


def load(
    source: Any,
    *,
    labels: Any = None,
    name: str | None = None,
    download: bool = False,
    simulation: dict[str, Any] | None = None,
    progress: Progress = silent,
    **keywords: Any,
) -> Dataset:
    """Read a data set. Its `notes` say what was decided, and keywords override each decision.

    `source` is a path (a file, a zip or a folder), a list of paths, a DataFrame with a row per
    time step or a list of them, an array (n_cases, n_channels, n_timepoints), a Dataset, or a
    name from the catalogue. A set of the UEA archive is fetched only with `download=True`.
    `labels` gives a class for each case. The name "Simulation" runs the recipe in `simulation`.

    Reading: sheet, encoding, separator, decimal, header, transpose, missing, time, date_order,
    case, label, subject, split, tag. Preparing: step, channels, period, resample, window, stride.
    `calo_core.data.options.Options` describes them. `like` repeats an earlier file's reading, as
    `run.read` does.

    Raises `Ambiguous`, a CaloError, where only the user can tell how to read a file.
    """
    known = [field.name for field in fields(Options)]
    if unknown := [keyword for keyword in keywords if keyword not in known]:
        raise absent("load", "keyword", unknown[0], known)
    options = Options(**keywords)
    if isinstance(source, str) and source == SIMULATION:
        source = simulate_system(**simulation or {})
    if isinstance(source, str) and source in catalogue.ARCHIVE and not os.path.exists(source):
        files = (
            catalogue.download(source, progress) if download else catalogue.offline_files(source)
        )
        if files is None:
            raise CaloError(
                f"{source} is not on this machine yet. Download it on the Data page, with "
                "--download, or with download=True."
            )
        source = files
    data, reading = _read_as_before(source, options, progress)
    if options.like and data.states:
        data = data.with_states(options.like.states)
    reading.states = {channel: list(words) for channel, words in data.states.items()}
    if reading.sentences or reading.notes:
        given = keywords | {"labels": labels, "name": name}
        reading.given = {keyword: value for keyword, value in given.items() if value is not None}
        notes = [*reading.sentences, *reading.notes, *data.notes]
        data = replace(data, notes=notes, reading=reading)
    if labels is not None:
        data = _labelled(data, np.asarray(labels))
    return prepare(data if name is None else replace(data, name=name), options)


def _read_as_before(source: Any, options: Options, progress: Progress) -> tuple[Dataset, Reading]:
    """A precedent's corrections hold for a file that is written as its own was.

    In any other file, its dialect only answers the questions that the file leaves open.
    """
    like = options.like or Precedent([])
    open_ = {name: v for name, v in like.corrections.items() if getattr(options, name) is None}
    if "missing" in open_:
        options = replace(options, missing=open_.pop("missing"))
    if open_:
        with suppress(CaloError):
            data, reading = _answered(source, replace(options, **open_), like, progress)
            same_marks = reading.settings.get("separator") == like.dialect.get("separator")
            # Names are what a wrong sheet, encoding or row of names would lose.
            if same_marks and set(like.channels) <= set(data.channels):
                return data, reading
    return _answered(source, options, like, progress)


def _answered(
    source: Any, options: Options, like: Precedent, progress: Progress
) -> tuple[Dataset, Reading]:
    reading = Reading()
    try:
        return _read(source, options, reading, progress), reading
    except Ambiguous as doubt:
        answer: Any = like.dialect.get(doubt.keyword)
        if answer not in doubt.choices.values() or getattr(options, doubt.keyword) is not None:
            raise
        return _answered(source, replace(options, **{doubt.keyword: answer}), like, progress)


def _read(source: Any, options: Options, reading: Reading, progress: Progress) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and source == RIVER:
        return river_catchment()
    several = list(source) if isinstance(source, list | tuple) else [source]
    if several and all(isinstance(one, str | os.PathLike) for one in several):
        return _read_paths([Path(one).expanduser() for one in several], options, reading, progress)
    if several and all(isinstance(one, pd.DataFrame | pd.Series) for one in several):
        tables = [frame_table(pd.DataFrame(one), "The table", options, reading) for one in several]
        return lay_out(tables, Origins("data"), options, reading)
    if not hasattr(source, "__array__") and not isinstance(source, list | tuple):
        raise CaloError(
            f"A {type(source).__name__} cannot be loaded. Give a path, a DataFrame or an array."
        )
    return replace(from_array(source, "The array", bool(options.transpose)), name="data")


def _read_paths(
    paths: list[Path], options: Options, reading: Reading, progress: Progress
) -> Dataset:
    if len(paths) == 1 and not paths[0].suffix and not paths[0].exists():
        raise absent(
            "This folder, like the catalogue,", "entry", paths[0].name, [RIVER, *catalogue.ARCHIVE]
        )
    reading.paths = [path.absolute() for path in paths]
    files = gather(paths, reading)
    if {split_of(file.path) for file in files} >= {"train", "test"}:
        files.sort(key=lambda file: split_of(file.path) == "test")
    given = ""
    if len(paths) == 1:
        given = paths[0].resolve().name if paths[0].is_dir() else paths[0].stem

    formats = {file.suffix if file.suffix in (".ts", ".npy") else "table": file for file in files}
    if len(formats) > 1:
        first, second, *_ = (file.name for file in formats.values())
        raise CaloError(f"{first} and {second} are of different kinds. Load one kind at a time.")
    if "table" in formats:
        tables = []
        for done, file in enumerate(files):
            progress(done / len(files), f"Reading {file.name}")
            tables.append(_read_table(file, options, reading))
        if options.label is None and options.time is None:
            sets = [cases_in_rows(table, options.like, reading) for table in tables]
            if all(sets):
                origins = read_origins([file.path for file in files], given, reading)
                return _joined(list(filter(None, sets)), origins)
        if is_one_recording(tables):
            name = given or listed(file.path.stem for file in files)
            return side_by_side(tables, name, options, reading)
        origins = read_origins([file.path for file in files], given, reading)
        del files, formats, file
        return lay_out(tables, origins, options, reading)

    if ".ts" in formats:
        parts = {}
        for done, file in enumerate(files):
            progress(done / len(files), f"Reading {file.name}")
            parts[file] = read_ts(file.text(options.encoding, reading), file.name)
    else:
        arrays = [numpy_files.read_npy(file) for file in files]
        if (frame := numpy_files.as_frame(arrays, files)) is not None:
            table = frame_table(frame, paths[0].name, options, reading)
            return lay_out([table], Origins(paths[0].stem), options, reading)
        parts = numpy_files.read_arrays(arrays, files, options, reading)
    origins = read_origins([file.path for file in parts], given, reading)
    return _joined(list(parts.values()), replace(origins, name=given or origins.name))


def _read_table(file: File, options: Options, reading: Reading) -> Table:
    """A file's first bytes count for more than its name: exports are often misnamed."""
    start = file.read(8)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(file, options, reading)
    if start.startswith(b"PAR1") or file.suffix in PARQUET:
        return read_parquet(file, options, reading)
    if file.suffix in WORKBOOKS and b"\x00" in start[2:] and not start.startswith(b"\xff\xfe"):
        return read_workbook(file, options, reading)
    return read_delimited(file, options, reading)


def _joined(parts: list[Dataset], origins: Origins) -> Dataset:
    """The cases of several files, which are named after those files."""
    first = parts[0]
    for part in parts:
        if len(part.channels) != len(first.channels):
            raise CaloError(
                f"{part.name} has {len(part.channels)} channels, but {first.name} has "
                f"{len(first.channels)}. Files that are read together need the same channels."
            )
    cases = [case for part in parts for case in part.cases]
    limits.check_shape(len(first.channels), sum(case.shape[1] for case in cases), origins.name)
    sizes = [len(part.cases) for part in parts]
    known = origins.per_case(np.repeat(np.arange(len(parts)), sizes))
    if max(sizes) > 1:
        known.pop("case_ids", None)
    for name in ("labels", "subjects", "row_labels"):
        values = [getattr(part, name) for part in parts]
        if all(value is not None for value in values):
            known[name] = list(chain(*values)) if name == "row_labels" else np.concatenate(values)
        elif name == "labels" and any(value is not None for value in values):
            bare = next(part.name for part in parts if part.labels is None)
            raise CaloError(f"{bare} has no labels, but other files do. Load it on its own.")
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return Dataset(cases, first.channels, name=origins.name, notes=notes, **known)


def _labelled(data: Dataset, labels: np.ndarray) -> Dataset:
    if labels.shape == (len(data.cases),):
        return replace(data, labels=labels, row_labels=None)
    if len(data.cases) == 1 and labels.shape == data.cases[0].shape[1:] and data.times is None:
        return replace(data, row_labels=[labels.astype(str)])
    raise CaloError(
        f"{data.name} has {len(data.cases):,} cases and {labels.size:,} labels. Give one a case."
    )
