"""The cases of several files as one data set."""

from itertools import chain
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.dataset import Dataset, events_at
from calo_core.data.decisions import Reading
from calo_core.data.origins import Origins
from calo_core.data.wording import listed


def joined(parts: list[Dataset], origins: Origins, reading: Reading) -> Dataset:
    """Channels are matched by name, and cases are named after their files."""
    first = parts[0]
    shared = [name for name in first.channels if all(name in part.channels for part in parts)]
    for part in parts:
        if not shared or (len(part.channels) != len(first.channels) and shared[0].isdigit()):
            raise CaloError(
                f"{part.name} has {len(part.channels)} channels, but {first.name} has "
                f"{len(first.channels)}. Files that are read together need the same channels."
            )
        if part.step != first.step:
            raise CaloError(
                f"{part.name} has a row every {part.step or 'step'}, but {first.name} every "
                f"{first.step or 'step'}. Files that are read together need the same rate."
            )
    if left := sorted({name for part in parts for name in part.channels} - set(shared)):
        reading.note(f"Left out, because not every file has them: {listed(left)}.")
    parts = [part if part.channels == shared else part.select(channels=shared) for part in parts]
    cases = [case for part in parts for case in part.cases]
    limits.check_shape(len(shared), sum(case.shape[1] for case in cases), origins.name)
    sizes = [len(part.cases) for part in parts]
    known = origins.per_case(np.repeat(np.arange(len(parts)), sizes))
    if max(sizes) > 1:
        known.pop("case_ids", None)
    for name in ("labels", "subjects"):
        values = [getattr(part, name) for part in parts]
        if all(value is not None for value in values):
            known[name] = np.concatenate(values)
        elif name == "labels" and any(value is not None for value in values):
            bare = next(part.name for part in parts if part.labels is None)
            raise CaloError(f"{bare} has no labels, but other files do. Load it on its own.")
    if len({None if part.times is None else part.times[0].dtype for part in parts}) > 1:
        raise CaloError(
            f"Some files of {origins.name} have dates and some have not. Load one kind."
        )
    for name in ("times", "breaks", "skipped", "row_labels", "events"):
        if any(getattr(part, name) is not None for part in parts):
            known[name] = list(chain(*(getattr(part, name) or _none(part, name) for part in parts)))
    if "labels" in known:
        known.pop("row_labels", None)
    known |= {"label_name": first.label_name, "label_kind": first.label_kind}
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return Dataset(
        cases, shared, name=origins.name, notes=notes, step=first.step, units=first.units, **known
    )


def _none(part: Dataset, field: str) -> list[Any]:
    """What stands for a file that has no gaps, no labels or no events, among files that have."""
    if field == "row_labels":
        return [np.zeros(case.shape[1], "U1") for case in part.cases]
    if field == "events":
        return [events_at(times[:0], np.zeros(0, str)) for times in part.times or ()]
    return [np.zeros(0, np.int64) for _ in part.cases]
