"""A grid's rows: finding, simulating and reading its data sets."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.base.progress import Progress
from calo_core.data.catalogue import ARCHIVE
from calo_core.data.dataset import Dataset
from calo_core.data.examples import RIVER
from calo_core.data.loading import load
from calo_core.data.parsing.names import words
from calo_core.data.readers.registry import SUFFIXES
from calo_core.data.simulator import System, simulate_system
from calo_core.data.systems import SYSTEMS, simulate
from calo_core.data.wording import absent
from calo_core.evaluate.bench.recipes import split_recipe
from calo_core.evaluate.truth import read_truth

CLASSIFICATION, DISCOVERY = TASKS = ("classification", "discovery")
REGRESSION = "regression"
"""The task of a grid whose methods are regressors. It takes the data sets of classification."""
_TRUTH = ".truth.csv"
_SIDE = re.compile(r"(.+)[_-](train|test)", re.IGNORECASE)
_USUAL_SIMULATIONS, _MOST_SIMULATIONS = 10, 10_000


@dataclass(frozen=True, eq=False)
class Lead:
    """A data set that has been found, but not yet read."""

    suite: str
    name: str
    task: str | None
    """None where only its content can tell."""
    read: Callable[[], Dataset]


@dataclass(frozen=True, eq=False)
class Entry:
    suite: str
    name: str
    data: Dataset | None
    problem: str = ""
    """Why there is no data."""


def find_leads(sources: Any, reading: Mapping[str, Any]) -> list[Lead]:
    """`sources` is one source, a list of them, or a dict of them by the name of their suite."""
    if isinstance(sources, Mapping):
        return [
            replace(lead, suite=str(suite))
            for suite, inner in sources.items()
            for lead in find_leads(inner, reading)
        ]
    if isinstance(sources, Dataset):
        return [Lead("", sources.name, None, partial(load, sources, **reading))]
    if isinstance(sources, str | os.PathLike):
        return list(_named(sources, reading))
    if isinstance(sources, list | tuple | Iterator):
        return [lead for source in sources for lead in find_leads(source, reading)]
    raise CaloError(
        f"A {type(sources).__name__} cannot be benchmarked as it is. Give paths, names, or "
        "Datasets made by load(..., labels=..., name=...)."
    )


def read_entries(leads: Sequence[Lead], progress: Progress) -> list[Entry]:
    """A set that cannot be read is kept, with its problem. One given twice is kept once."""
    entries: dict[tuple[str, str], Entry] = {}
    seen = set()
    for done, lead in enumerate(leads):
        progress(done / len(leads), f"Reading {lead.name}")
        try:
            data, problem = lead.read(), ""
        except CaloError as error:
            data, problem = None, str(error)
        content = lead.suite, lead.name, problem if data is None else data.digest
        if content not in seen:
            seen.add(content)
            name, copy = lead.name, 1
            while (lead.suite, name) in entries:
                copy += 1
                name = f"{lead.name} ({copy})"
            entries[lead.suite, name] = Entry(lead.suite, name, data, problem)
    return list(entries.values())


def tasks_of(data: Dataset) -> set[str]:
    """What the data set has the answers for."""
    labelled = data.labels is not None or data.row_labels is not None
    return {
        task for task, fits in zip(TASKS, (labelled, data.truth is not None), strict=True) if fits
    }


def files_of(sources: Iterable[str]) -> Iterator[Path]:
    """The paths among the sources, each with the partners that would be found beside it."""

    def owner(path: Path) -> str:
        side = _SIDE.fullmatch(path.stem)
        return side[1] if side else Path(path.name.replace(_TRUTH, ".csv")).stem

    for path in (Path(source).expanduser().resolve() for source in sources):
        yield path
        if path.is_file() and _paired(path, {}):
            beside = (file for file in path.parent.iterdir() if file.suffix.lower() in SUFFIXES)
            yield from (file for file in beside if owner(file) == owner(path))


def _named(source: str | os.PathLike, reading: Mapping[str, Any]) -> Iterator[Lead]:
    text, path = str(source), Path(source).expanduser()
    if path.is_dir():
        found = list(_within(path.resolve(), reading))
        yield from found or [Lead("", path.resolve().name, None, partial(load, path, **reading))]
    elif path.is_file():
        # A file's partner is found beside it, so that a shell's * gives each set once.
        yield from _paired(path.resolve(), reading) or [
            Lead("", path.stem, None, partial(load, path, **reading))
        ]
    elif text.partition(":")[0] in ("simulated", *SYSTEMS):
        yield from _simulated(*split_recipe(text))
    elif text in (RIVER, *ARCHIVE):
        task = DISCOVERY if text == RIVER else CLASSIFICATION
        yield Lead("", text, task, partial(load, text, **reading))
    elif len(path.parts) > 1 or path.suffix:
        raise CaloError(f"There is no file or folder {path}. Check its name.")
    else:
        known = ["simulated", *ARCHIVE, RIVER, *SYSTEMS]
        raise absent("This folder, like the catalogue,", "entry", text, known)


def _within(folder: Path, reading: Mapping[str, Any]) -> Iterator[Lead]:
    def order(path: Path) -> list[str]:
        return [word.zfill(20) for word in words(str(path.relative_to(folder)))]

    found = {}
    for path in sorted(folder.rglob("*"), key=order):
        hidden = any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
        if not hidden and (path.name.endswith(_TRUTH) or _SIDE.fullmatch(path.stem)):
            for lead in _paired(path, reading):
                found[path.parent, lead.name, lead.task] = lead
    for (parent, name, task), lead in found.items():
        # The archive ships some sets again, with equal lengths or with missing values filled in.
        original = re.sub(r"(_eq|_nmv)+$", "", name)
        if original == name or (parent, original, task) not in found:
            yield lead


def _paired(path: Path, reading: Mapping[str, Any]) -> list[Lead]:
    """The set that the file is half of: data and truth, or TRAIN and TEST."""
    name = path.name.removesuffix(_TRUTH) if path.name.endswith(_TRUTH) else path.stem
    if (truth := path.with_name(name + _TRUTH)).is_file():
        files = [path.with_name(name + suffix) for suffix in SUFFIXES]
        file = next(filter(Path.is_file, files), files[0])
        return [Lead(path.parent.name, name, DISCOVERY, partial(_with_truth, file, truth, reading))]
    if (side := _SIDE.fullmatch(path.stem)) and path.suffix.lower() in SUFFIXES:
        halves = [
            file
            for file in path.parent.iterdir()
            if (other := _SIDE.fullmatch(file.stem)) and other[1] == side[1]
        ]
        suffix = ".ts" if any(file.suffix == ".ts" for file in halves) else path.suffix
        pair = [file for file in halves if file.suffix == suffix]
        return [Lead("", side[1], CLASSIFICATION, partial(_with_split, pair, side[1], reading))]
    return []


def _with_truth(file: Path, truth: Path, reading: Mapping[str, Any]) -> Dataset:
    data = load(file, **reading)
    return replace(data, truth=read_truth(truth, data.channels))


def _with_split(pair: list[Path], name: str, reading: Mapping[str, Any]) -> Dataset:
    if len(pair) != 2:
        raise CaloError(f"{pair[0].name} lacks its other half. Keep TRAIN and TEST side by side.")
    return load(pair, name=name, **reading)


def _simulated(system: str, recipe: dict[str, Any]) -> Iterator[Lead]:
    count, first = recipe.pop("count", _USUAL_SIMULATIONS), recipe.pop("seed", 0)
    require_count("count", count)
    require_count("seed", first, 0)
    if count > _MOST_SIMULATIONS:
        raise CaloError(f"count may be at most {_MOST_SIMULATIONS:,}, not {count:,}.")
    fields = list(System.__dataclass_fields__) if system == "simulated" else ["seed"]
    for keyword in recipe:
        require_choice(f"Each setting of {system!r}", keyword, [*fields, "count"])
    System(**recipe)
    name = ",".join(f"{key}={value}" for key, value in recipe.items()) or system
    make = (
        partial(simulate_system, **recipe) if system == "simulated" else partial(simulate, system)
    )
    for seed in range(first, first + count):
        yield Lead("", f"{name}_{seed}", DISCOVERY, partial(make, seed=seed))
