"""`load`: one way in for files, frames, arrays and the catalogue."""

import os
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from calo_core.base.bounded import bounded, size_on_disk
from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.options import Options
from calo_core.data.precedent import Precedent
from calo_core.data.preparation import prepare
from calo_core.data.wording import absent, listed

READERS = "calo_core.data.sources"
"""Imported where it is used: while the worker reads a file, this process needs only NumPy."""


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

    Args:
        source: A path (a file, a zip or a folder), a list of paths, a DataFrame with a row per
            time step or a list of them, an array (n_cases, n_channels, n_timepoints), a Dataset,
            or a name from the catalogue.
        labels: A class or a number for each case.
        name: In place of the file's.
        download: Whether a set of the UEA archive may be fetched.
        simulation: The keywords of `simulate_system`, for the source "Simulation".
        progress: Called with the share done and the current step.
        keywords: For reading and preparing: the fields of `calo_core.data.options.Options`.

    Raises:
        Ambiguous: A CaloError, where only the user can tell how to read a file.
    """
    known = [field.name for field in fields(Options)]
    if unknown := [keyword for keyword in keywords if keyword not in known]:
        raise absent("load", "keyword", unknown[0], known)
    if (like := keywords.get("like")) and keywords.get("events") is None:
        keywords = keywords | like.trials
    options = Options(**keywords)
    if isinstance(source, str):
        named = not Path(source).suffix
        source = _by_name(source, download, simulation or {}, progress) if named else [source]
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


def _by_name(name: str, download: bool, recipe: dict[str, Any], progress: Progress) -> Any:
    """A simulation, files, or still the name of an example."""
    from calo_core.data import catalogue, examples, simulator

    if name == simulator.SIMULATION:
        return simulator.simulate_system(**recipe)
    if name in examples.EXAMPLES:
        return name
    if Path(name).expanduser().exists():
        return [name]
    if name not in catalogue.ARCHIVE:
        known = [*examples.EXAMPLES, *catalogue.ARCHIVE]
        raise absent("This folder, like the catalogue,", "entry", Path(name).name, known)
    if files := catalogue.download(name, progress) if download else catalogue.offline_files(name):
        return files
    raise CaloError(
        f"{name} is not on this machine yet. Download it on the Data page, with --download, or "
        "with download=True."
    )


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
    if isinstance(source, Dataset):
        return source, Reading()
    several = list(source) if isinstance(source, list | tuple) else [source]
    if (
        several
        and not isinstance(source, str)
        and all(isinstance(one, str | os.PathLike) for one in several)
    ):
        paths = [Path(one).expanduser().absolute() for one in several]
        name = listed(path.name for path in paths)
        return bounded(partial(_read_files, paths, options), name, size_on_disk(paths), progress)
    return import_module(READERS).read_object(source, options)


def _read_files(paths: list[Path], options: Options, progress: Progress) -> tuple[Dataset, Reading]:
    return import_module(READERS).read_files(paths, options, progress)


def _labelled(data: Dataset, labels: np.ndarray) -> Dataset:
    data = replace(data, label_name="", label_kind="", stream=None)
    if labels.shape == (len(data.cases),):
        return replace(data, labels=labels, row_labels=None)
    if len(data.cases) == 1 and labels.shape == data.cases[0].shape[1:] and data.times is None:
        return replace(data, row_labels=[labels.astype(str)])
    raise CaloError(
        f"{data.name} has {len(data.cases):,} cases and {labels.size:,} labels. Give one a case."
    )
