"""`load`: one way in for files, frames, arrays and the catalogue."""

import os
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.bounded import bounded
from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.data import catalogue
from calo_core.data.arrays import from_array
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.examples import EXAMPLES
from calo_core.data.files import gather, size_on_disk
from calo_core.data.joining import joined
from calo_core.data.options import Options
from calo_core.data.origins import Origins, read_origins, split_of
from calo_core.data.parsing.table import Table
from calo_core.data.plausibility import checked
from calo_core.data.precedent import Precedent
from calo_core.data.preparation import prepare
from calo_core.data.readers import numpy_files
from calo_core.data.readers.frames import frame_table
from calo_core.data.readers.registry import FAMILIES, read_file
from calo_core.data.readers.sensors import is_one_recording, side_by_side
from calo_core.data.schema.case_rows import cases_in_rows
from calo_core.data.schema.folded import unfolded
from calo_core.data.schema.layout import lay_out
from calo_core.data.schema.subjects import with_subjects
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

    `calo_core.data.options.Options` has the keywords for reading and for preparing. `like` repeats
    an earlier file's reading, as `run.read` does.

    Raises `Ambiguous`, a CaloError, where only the user can tell how to read a file.
    """
    known = [field.name for field in fields(Options)]
    if unknown := [keyword for keyword in keywords if keyword not in known]:
        raise absent("load", "keyword", unknown[0], known)
    if (like := keywords.get("like")) and keywords.get("events") is None:
        keywords = keywords | like.trials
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
    try:
        return _read(source, options, progress)
    except Ambiguous as doubt:
        answer: Any = like.dialect.get(doubt.keyword)
        if answer not in doubt.choices.values() or getattr(options, doubt.keyword) is not None:
            raise
        return _answered(source, replace(options, **{doubt.keyword: answer}), like, progress)


def _read(source: Any, options: Options, progress: Progress) -> tuple[Dataset, Reading]:
    reading = Reading()
    if isinstance(source, Dataset):
        return source, reading
    several = list(source) if isinstance(source, list | tuple) else [source]
    if isinstance(source, str) and source in EXAMPLES:
        data = EXAMPLES[source]()
    elif several and all(isinstance(one, str | os.PathLike) for one in several):
        paths = [Path(one).expanduser().absolute() for one in several]
        name = listed(path.name for path in paths)
        return bounded(partial(_read_files, paths, options), name, size_on_disk(paths), progress)
    else:
        data = _from_memory(source, several, options, reading)
    return checked(data, options, reading, False), reading


def _read_files(paths: list[Path], options: Options, progress: Progress) -> tuple[Dataset, Reading]:
    reading = Reading(paths=paths)
    return checked(_from_paths(paths, options, reading, progress), options, reading, True), reading


def _from_memory(source: Any, several: list, options: Options, reading: Reading) -> Dataset:
    if several and all(isinstance(one, pd.DataFrame | pd.Series) for one in several):
        tables = [frame_table(pd.DataFrame(one), "The table", options, reading) for one in several]
        tables = [
            unfolded(table, options, reading) if options.unfold else table for table in tables
        ]
        return lay_out(tables, Origins("data"), options, reading)
    if not hasattr(source, "__array__") and not isinstance(source, list | tuple):
        raise CaloError(
            f"A {type(source).__name__} cannot be loaded. Give a path, a DataFrame or an array."
        )
    return replace(from_array(source, "The array", bool(options.transpose)), name="data")


def _from_paths(
    paths: list[Path], options: Options, reading: Reading, progress: Progress
) -> Dataset:
    if len(paths) == 1 and not paths[0].suffix and not paths[0].exists():
        raise absent(
            "This folder, like the catalogue,",
            "entry",
            paths[0].name,
            [*EXAMPLES, *catalogue.ARCHIVE],
        )
    files = gather(paths, FAMILIES, reading)
    if {split_of(file.path) for file in files} >= {"train", "test"}:
        files.sort(key=lambda file: split_of(file.path) == "test")
    given = ""
    if len(paths) == 1:
        given = paths[0].resolve().name if paths[0].is_dir() else paths[0].stem
    if all(file.suffix == ".npy" for file in files):
        arrays = [numpy_files.read_npy(file) for file in files]
        if (frame := numpy_files.as_frame(arrays, files)) is not None:
            table = frame_table(frame, paths[0].name, options, reading)
            return lay_out([table], Origins(paths[0].stem), options, reading)
        read = numpy_files.read_arrays(arrays, files, options, reading)
        return _of_cases(list(read.values()), [file.path for file in read], given, options, reading)

    parts = []
    for done, file in enumerate(files):
        progress(done / len(files), f"Reading {file.name}")
        parts.append(None if file.suffix == ".npy" else read_file(file, options, reading))
    if len(kinds := {type(part): file.name for part, file in zip(parts, files, strict=True)}) > 1:
        raise CaloError(
            f"{listed(kinds.values())} are of different kinds. Load one kind at a time."
        )
    places = [file.path for file in files]
    tables = [part for part in parts if isinstance(part, Table)]
    sets = [part for part in parts if isinstance(part, Dataset)]
    del files, file, parts  # Their memory is freed as the tables are laid out.
    if tables and options.label is None and options.time is None:
        in_rows = [cases_in_rows(table, options.like, reading) for table in tables]
        sets = list(filter(None, in_rows)) if all(in_rows) else []
    if sets:
        return _of_cases(sets, places, given, options, reading)
    tables[:] = [unfolded(table, options, reading) for table in tables]
    origins = read_origins(places, given, said := Reading())
    if is_one_recording(tables, origins, options):
        name = given or listed(place.stem for place in places)
        return side_by_side(tables, replace(origins, name=name), options, reading)
    reading.sentences += said.sentences
    return lay_out(tables, origins, options, reading)


def _of_cases(
    parts: list[Dataset], paths: list[PurePosixPath], given: str, options: Options, reading: Reading
) -> Dataset:
    origins = read_origins(paths, given, reading)
    data = joined(parts, replace(origins, name=given or origins.name), reading)
    if options.subject is not None or options.like or len(parts) < len(data.cases):
        return data
    return with_subjects(data, {}, origins.paths, reading)


def _labelled(data: Dataset, labels: np.ndarray) -> Dataset:
    if labels.shape == (len(data.cases),):
        return replace(data, labels=labels, row_labels=None)
    if len(data.cases) == 1 and labels.shape == data.cases[0].shape[1:] and data.times is None:
        return replace(data, row_labels=[labels.astype(str)])
    raise CaloError(
        f"{data.name} has {len(data.cases):,} cases and {labels.size:,} labels. Give one a case."
    )
