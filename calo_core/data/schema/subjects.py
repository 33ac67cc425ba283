"""What ties labelled cases together: a column or a part of their names, whatever it is called."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.kinds import is_whole
from calo_core.data.parsing import names

_PART = re.compile(r"(?:[^\W\d_]+-?)?\d+|[^\W\d_]+")
_DESCRIBED_CHANNELS = 16
_PERMUTATIONS = 30
_ALIKE = 6.0
"""Standard deviations above shuffled groups. A largest correlation ratio has a long right tail."""


def with_subjects(
    data: Dataset, columns: dict[str, np.ndarray], paths: Sequence[str], reading: Reading
) -> Dataset:
    """`columns` and `paths` have an entry per case. A channel that only numbers subjects goes.

    A grouping counts if its name says so, if each group has one class, or if its cases are alike.
    """
    unlabelled = data.labels is None and data.row_labels is None
    if unlabelled or data.subjects is not None or data.splits is not None or len(data.cases) < 4:
        return data
    constant = _constant_channels(data)
    groupings = columns | {name: v.astype(int) for name, v in constant.items() if is_whole(v)}
    named = {name for name in groupings if names.suggests_subject(name)}
    classes = set(
        _PART.findall(" ".join(set(map(str, () if data.labels is None else data.labels))))
    )
    for texts in (paths, [] if data.case_ids is None else data.case_ids.tolist()):
        for parts in _name_parts(texts, classes):
            name = names.distinct([*groupings, f"The part of the names like {parts[-1]}"])[-1]
            groupings[name] = parts
            if names.suggests(re.sub(r"\d+", "", parts[0]), names.SUBJECT | {"s", "p"}):
                named.add(name)

    labels = pd.factorize(np.zeros(len(data.cases)) if data.labels is None else data.labels)[0] + 1
    features, merits = None, {}
    for name, values in groupings.items():
        groups = pd.factorize(values)[0]
        count, cells = groups.max() + 1, np.unique(np.c_[labels, groups], axis=0)
        # Every class must be able to spare a group, and groups must hold several cases.
        if not 2 < count <= 0.75 * len(groups) or 1 in np.bincount(cells[:, 0]):
            continue
        features = _features(data, list(constant)) if features is None else features
        likeness = _likeness(features, labels, groups)
        nested = data.labels is not None and len(cells) == count
        if name in named or nested or likeness > _ALIKE:
            merits[name] = (name in named, likeness > _ALIKE, nested, -count * nested, likeness)
    if not merits:
        return data
    best = max(merits, key=merits.__getitem__)
    subjects = groupings[best].astype(str)
    reading.note(
        f"{best.removesuffix(' (2)')} ties the cases together in {len(set(subjects)):,} groups, "
        "which count as subjects: training keeps each on one side of the split."
    )
    if best in reading.roles:
        reading.roles[best] = "case" if reading.roles[best] == "case" else "subject"
    if best in constant:
        data = data.select(channels=[name for name in data.channels if name != best])
    return replace(data, subjects=subjects)


def _constant_channels(data: Dataset) -> dict[str, np.ndarray]:
    """By channel that never changes within a case, its value in each."""
    rows = np.arange(len(data.channels))
    for case in data.cases:
        if not len(rows := rows[(case[rows] == case[rows, :1]).all(axis=1)]):
            break
    rows = rows[: len(data.channels) - 1]
    return {data.channels[row]: np.array([case[row, 0] for case in data.cases]) for row in rows}


def _name_parts(texts: Sequence[str], classes: set[str]) -> list[np.ndarray]:
    """Of ill/bern_s03_t2, each word but the class, from either end, and starts like bern s03."""
    split = [
        [part for part in _PART.findall(str(text)) if part.isdigit() or part not in classes]
        for text in texts
    ]
    fewest = min(map(len, split), default=0)
    words = [np.array([parts[place] for parts in split]) for place in range(-fewest, fewest)]
    starts = [np.array([" ".join(parts[:-end]) for parts in split]) for end in range(1, fewest)]
    return [*words, *starts]


def _features(data: Dataset, without: list[str]) -> np.ndarray:
    """(case, feature): the ranks of each channel's level, spread and roughness."""
    rows = [row for row, name in enumerate(data.channels) if name not in without]
    rows = rows[:: len(rows) // _DESCRIBED_CHANNELS + 1]
    found = []
    for case in data.cases:
        values = np.nan_to_num(case[rows, :2000])
        roughness = np.abs(np.diff(values)).sum(axis=1) / values.shape[1]
        found.append(np.r_[values.mean(axis=1), values.std(axis=1), roughness])
    return pd.DataFrame(found).rank().to_numpy()


def _likeness(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    """The largest correlation ratio of a feature with the groups, given the class, as a z-score
    against groups that are shuffled within each class."""
    order = np.argsort(labels, kind="stable")
    labels, groups, table = labels[order], groups[order], pd.DataFrame(features[order])
    residuals = (table - table.groupby(labels).transform("mean")).to_numpy()
    residuals = residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-9)

    def ratio(groups: np.ndarray) -> float:
        sums = (np.bincount(groups, feature) for feature in residuals.T)
        return max(float(total**2 @ (1 / np.bincount(groups))) for total in sums)

    rng = np.random.default_rng(0)
    shuffles = (np.lexsort((rng.random(len(labels)), labels)) for _ in range(_PERMUTATIONS))
    null = [ratio(groups[shuffle]) for shuffle in shuffles]
    return float((ratio(groups) - np.mean(null)) / (np.std(null) + 1e-9))
