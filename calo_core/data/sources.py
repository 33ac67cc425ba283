"""From files, frames or arrays to one data set."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.data.arrays import from_array
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.examples import EXAMPLES
from calo_core.data.files import gather
from calo_core.data.joining import joined
from calo_core.data.options import Options
from calo_core.data.origins import Origins, read_origins, split_of
from calo_core.data.parsing.preamble import step_among
from calo_core.data.parsing.table import Table
from calo_core.data.plausibility import checked
from calo_core.data.readers import numpy_files
from calo_core.data.readers.frames import frame_table
from calo_core.data.readers.registry import FAMILIES, read_file
from calo_core.data.readers.sensors import is_one_recording, side_by_side
from calo_core.data.schema.case_rows import cases_in_rows
from calo_core.data.schema.folded import unfolded
from calo_core.data.schema.layout import lay_out
from calo_core.data.schema.subjects import with_subjects
from calo_core.data.wording import listed


def read_files(paths: list[Path], options: Options, progress: Progress) -> tuple[Dataset, Reading]:
    reading = Reading(paths=paths)
    return checked(_from_paths(paths, options, reading, progress), options, reading, True), reading


def read_object(source: Any, options: Options) -> tuple[Dataset, Reading]:
    reading = Reading()
    return checked(_from_memory(source, options, reading), options, reading, False), reading


def _from_memory(source: Any, options: Options, reading: Reading) -> Dataset:
    if isinstance(source, str):
        return EXAMPLES[source]()
    several = list(source) if isinstance(source, list | tuple) else [source]
    if several and all(isinstance(one, pd.DataFrame | pd.Series) for one in several):
        tables = [frame_table(pd.DataFrame(one), "The table", options, reading) for one in several]
        tables = [unfolded(one, options, reading) if options.unfold else one for one in tables]
        return lay_out(tables, Origins("data"), options, reading)
    if not hasattr(source, "__array__") and not isinstance(source, list | tuple):
        raise CaloError(
            f"A {type(source).__name__} cannot be loaded. Give a path, a DataFrame or an array."
        )
    return replace(from_array(source, "The array", bool(options.transpose)), name="data")


def _from_paths(
    paths: list[Path], options: Options, reading: Reading, progress: Progress
) -> Dataset:
    files = gather(paths, FAMILIES, reading)
    if {split_of(file.path) for file in files} >= {"train", "test"}:
        files.sort(key=lambda file: split_of(file.path) == "test")
    given = ""
    if len(paths) == 1:
        given = paths[0].resolve().name if paths[0].is_dir() else paths[0].stem
    if all(file.suffix == ".npy" for file in files):
        arrays = {file: numpy_files.read_npy(file) for file in files}
        named = {file.path.stem: array for file, array in arrays.items()}
        if (frame := numpy_files.as_frame(named)) is not None:
            table = frame_table(frame, paths[0].name, options, reading)
            table.step = step_among(named)
            return lay_out([table], Origins(paths[0].stem), options, reading)
        read = numpy_files.read_arrays(arrays, options, reading)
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
    reading.clock = data.step
    if options.subject is not None or options.like or len(parts) < len(data.cases):
        return data
    return with_subjects(data, {}, origins.paths, reading)
