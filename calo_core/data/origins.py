"""What the names of several files say: the data set's name, its split, its cases and classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from calo_core.data.decisions import Reading
from calo_core.data.parsing.names import distinct, words
from calo_core.data.wording import listed

_SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "testing": "test"}


@dataclass(frozen=True)
class Origins:
    """Per file, where the names give it."""

    name: str
    ids: list[str] | None = None
    splits: list[str] | None = None
    labels: list[str] | None = None
    paths: list[str] = field(default_factory=list)

    def per_case(self, files: np.ndarray) -> dict[str, Any]:
        """Fields of a Dataset, for cases that came from the files with these numbers."""
        known = {"case_ids": self.ids, "splits": self.splits, "labels": self.labels}
        return {name: np.array(values)[files] for name, values in known.items() if values}


def split_of(path: PurePosixPath) -> str | None:
    """The last word on it counts, so that tests/TRAIN.ts is for training."""
    said = [_SPLIT_WORDS[word] for word in words(str(path)) if word in _SPLIT_WORDS]
    return said[-1] if said else None


def are_halves(first: PurePosixPath, second: PurePosixPath) -> bool:
    """Whether two names differ only in that one says train where the other says test."""
    rests = [[w for w in words(path.name) if w not in _SPLIT_WORDS] for path in (first, second)]
    splits = {split_of(PurePosixPath(path.name)) for path in (first, second)}
    return rests[0] == rests[1] and splits == {"train", "test"}


def read_origins(paths: Sequence[PurePosixPath], given: str, reading: Reading) -> Origins:
    """`given` names the folder, zip or first file."""
    stems = [path.stem for path in paths]
    if len(paths) == 1:
        return Origins(stems[0])
    splits = [split_of(path) or "" for path in paths]
    paired = set(splits) == {"train", "test"}
    if paired:
        reading.decide("The files' names say which are for training and which for testing.")
    shared = re.sub(r"(?i)[\W_]*(\d*|(?<![a-z])t)$", "", commonprefix(stems))  # noqa: RUF071
    name = given or (
        shared if len(shared) > (0 if paired else 2) else f"{stems[0]} and {len(paths) - 1} more"
    )

    # A folder for each class, with several recordings in it.
    folders = [
        next((part for part in path.parts[-2::-1] if part.lower() not in _SPLIT_WORDS), "")
        for path in paths
    ]
    by_subject = any(
        re.match(r"(?i)(s|p|sub|subject|user|participant)[-_ ]?\d", f) for f in folders
    )
    classed = all(folders) and 1 < len(set(folders)) <= len(paths) / 2 and not by_subject
    if classed:
        reading.decide(f"The folders give the classes: {listed(dict.fromkeys(folders))}.")
    if len(set(stems)) < len(stems):
        stems = [f"{path.parent.name}/{path.stem}".lstrip("/") for path in paths]
    if not (paired and len(paths) == 2):
        reading.decide(f"The {len(paths):,} files are read as separate cases.")
    return Origins(
        name,
        ids=None if paired and len(paths) == 2 else distinct(stems),
        splits=splits if paired else None,
        labels=folders if classed else None,
        paths=[str(path.with_suffix("")) for path in paths],
    )
