"""Dividing cases so that a score says how a model will do on data that it has not met."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.labels import NUMBER
from calo_core.data.overlaps import placements
from calo_core.data.wording import counted

OWN_SPLIT = "those of the data's own split"
_FEWEST_RECORDINGS = 4
_DRAWN_GROUPS = 500
_ENOUGH_TESTED = 30
"""Independent cases or subjects. With fewer, a score's interval is over 18 points either way."""


@dataclass(frozen=True)
class Split:
    """Indices of cases. Those without a label, or that overlap a test case, are in neither."""

    train: np.ndarray
    test: np.ndarray
    how: str
    """Completes "The test cases are ..."."""
    groups: np.ndarray | None = None
    """Per case, the subject or recording that it had to stay with. None where time decided."""
    noun: str = "case"
    """What a group is."""


def split_cases(data: Dataset, share: float = 0.25, seed: int = 0) -> Split:
    """The source's own split, else `hold_out`'s. Both sides have cases, and all have a label."""
    known = np.flatnonzero(has_label(_labels(data)))
    whole, data = data, data.select(cases=known.tolist())
    if data.splits is not None:
        train, test = (known[data.splits == side] for side in ("train", "test"))
        if len(train) and len(test):
            return Split(train, test, OWN_SPLIT, *_own_groups(whole))
    if not 0 < share < 1:
        raise CaloError(f"The test share must lie between 0 and 1, not {share}.")
    if len(known):
        split = hold_out(data, share, seed)
        if len(split.train) and len(split.test):
            groups = None
            if split.groups is not None:
                groups = np.full(len(whole.cases), -1)
                groups[known] = split.groups
            return replace(split, train=known[split.train], test=known[split.test], groups=groups)
    raise CaloError(
        f"{data.name} has {counted(len(known), 'labelled case')}"
        + f" in {counted(len(set(_labels(data))), 'class')}" * (not whole.has_numbers)
        + ", too few to set any aside for a test. Add cases, or cut long recordings into shorter "
        "windows."
    )


def _own_groups(data: Dataset) -> tuple[np.ndarray, str]:
    if data.subjects is not None:
        return pd.factorize(data.subjects)[0], "subject"
    if data.origins is not None:
        return data.origins[:, 0], "recording"
    return np.arange(len(data.cases)), "case"


def folds_of(
    data: Dataset, share: float = 0.25, seed: int = 0, folds: int | None = None
) -> list[Split]:
    """`split_cases`; or where that would test few subjects, recordings or cases, each in turn.

    Data with a split of its own, or divided by time, has that one split whatever `folds` says.
    """
    split = split_cases(data, share, seed)
    if split.groups is None or split.how == OWN_SPLIT:
        return [split]
    known = np.flatnonzero(split.groups >= 0)
    labels, groups = pd.factorize(_strata(data)[known])[0], split.groups[known]
    count = len(np.unique(groups))
    if folds is None:
        folds = max(2, round(1 / share)) if count * share < _ENOUGH_TESTED else 1
    if (folds := min(folds, count)) < 2:
        return [split]
    fold = _dealt(labels, groups, folds, np.random.default_rng(seed))
    least = 1 if data.has_numbers else 2
    if any(len(set(labels[fold != one])) < least for one in set(fold)):
        return [split]
    how = f"all {counted(count, split.noun)}, each unseen in one of {len(set(fold))} folds"
    if split.noun != "case":
        how = f"those of {how}"
    return [
        replace(split, train=known[fold != one], test=known[fold == one], how=how)
        for one in np.unique(fold)
    ]


def _dealt(
    labels: np.ndarray, groups: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each case's fold. The largest groups go first, to the fold with least of their classes."""
    group, shares = _shares(labels, groups)
    held, fold = np.zeros((folds, shares.shape[1])), np.zeros(len(shares), int)
    shuffled = rng.permutation(len(shares))
    for one in shuffled[np.argsort(-shares[shuffled].sum(1), kind="stable")]:
        fold[one] = np.lexsort((held.sum(1), held @ shares[one]))[0]
        held[fold[one]] += shares[one]
    return fold[group]


def _shares(labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each case's group from 0, and by group and class the share of that class's cases."""
    group, label = (np.unique(values, return_inverse=True)[1] for values in (groups, labels))
    counts = np.zeros((group.max() + 1, label.max() + 1))
    np.add.at(counts, (group, label), 1)
    return group, counts / counts.sum(axis=0)


def has_label(labels: np.ndarray) -> np.ndarray:
    """An empty cell is no class."""
    return ~pd.isna(labels) & (labels.astype(str) != "")


def hold_out(data: Dataset, share: float, seed: int) -> Split:
    """About `share` of each class: whole subjects, the latest, whole recordings, or any.

    Cases that share readings, as copies and overlapping windows do, are never on both sides.
    """
    labels, rng = _strata(data), np.random.default_rng(seed)
    places = placements(data)
    caveat = ""
    if data.subjects is not None and len(names := np.unique(data.subjects)) > 1:
        groups = linked(data.subjects, places[:, 0])
        train, test = _whole_groups(labels, groups, share, rng)
        if len(test):
            count = len(np.unique(data.subjects[test]))
            how = f"those of {count} of the {len(names)} subjects, unseen in training"
            return Split(train, test, how, groups, "subject")
        caveat = "; no subject can be set aside without losing a class, so none is new"
    split = _without_subjects(data, places, share, rng)
    return replace(split, how=split.how + caveat, groups=None if caveat else split.groups)


def linked(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Numbers for the groups in which cases are tied by either grouping, also through others."""
    from scipy.sparse import coo_array  # Slow to import, and predicting splits nothing.
    from scipy.sparse.csgraph import connected_components

    rows, columns = pd.factorize(first)[0], pd.factorize(second)[0] + len(first)
    ties = coo_array((np.ones(len(rows)), (rows, columns)), shape=(2 * len(rows),) * 2)
    return connected_components(ties, directed=False)[1][rows]


def _without_subjects(
    data: Dataset, places: np.ndarray, share: float, rng: np.random.Generator
) -> Split:
    labels, (recording, start, length) = _strata(data), places.T
    each = "" if data.has_numbers else " of each class"
    latest = f"the latest{each}, sharing no time with training"
    first = recording * (start + length).max() + start
    last = first + length - 1
    sizes = np.unique(recording, return_counts=True)[1]
    tied, cut = int(sizes[sizes > 1].sum()), data.origins is not None
    found = "" if cut or not tied else f" ({tied:,} cases copy or overlap another)"

    if not cut and (spans := _dated_spans(data)) is not None:
        test = _last_of_each_class(labels, np.argsort(spans[0], kind="stable"), share)
        train = np.flatnonzero(~_overlaps(*spans, test) & ~_overlaps(first, last, test))
        # Cases recorded side by side all overlap in time, yet share no values.
        if len(train) >= (len(labels) - len(test)) / 2:
            return Split(train, test, latest + found)
    if cut or tied:
        train, test = _whole_groups(labels, recording, share, rng)
        enough = len(sizes) >= _FEWEST_RECORDINGS and len(test) >= share / 3 * len(labels)
        if enough and set(labels[train]) == set(labels[test]):
            how = f"about {share:.0%}{each}, sharing no readings with training{found}"
            if cut:
                how = f"the windows of {len(set(recording[test]))} of the {len(sizes)} recordings"
            return Split(train, test, how, recording, "recording")
        test = _last_of_each_class(labels, np.argsort(first, kind="stable"), share)
        train = np.flatnonzero(~_overlaps(first, last, test))
        if cut or set(labels[train]) == set(labels):
            return Split(train, test, latest + found)
        found = ", although they share readings with training: too few cases differ to avoid it"
    test = stratified_sample(labels, share, rng)
    train = np.setdiff1d(np.arange(len(labels)), test)
    groups = None if tied else np.arange(len(labels))
    return Split(train, test, f"a random {share:.0%}{each}{found}", groups)


def stratified_sample(labels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return _last_of_each_class(labels, rng.permutation(len(labels)), share)


def _labels(data: Dataset) -> np.ndarray:
    if data.labels is None:
        raise CaloError(
            f"{data.name} has no labels. Name the label column when you load it, "
            "or pick a labelled set such as BasicMotions."
        )
    return data.labels


def _strata(data: Dataset) -> np.ndarray:
    """What each side should have its share of."""
    return np.zeros(len(data.cases)) if data.label_kind == NUMBER else _labels(data)


def _last_of_each_class(labels: np.ndarray, order: np.ndarray, share: float) -> np.ndarray:
    """Every class keeps a case. Fractions carry over, so that small classes add up to the share."""
    chosen, owed = [], 0.0
    for name in np.unique(labels):
        members = order[labels[order] == name]
        owed += share * len(members)
        count = min(max(round(owed), 0), len(members) - 1)
        owed = min(owed - count, 0.5)
        chosen.append(members[len(members) - count :])
    return np.sort(np.concatenate(chosen))


def _whole_groups(
    labels: np.ndarray, groups: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Training and test cases. Groups join the test, in random order, if that brings every class
    closer to `share`; the best of several orders counts. Every class stays in training."""
    group, shares = _shares(labels, groups)

    def cost(taken: np.ndarray) -> float:
        return np.inf if taken.max() > 1 - 1e-9 else (np.abs(taken - share) + (taken == 0)).sum()

    draws = []
    for _ in range(1 + _DRAWN_GROUPS // len(shares)):
        taken, chosen = np.zeros(shares.shape[1]), []
        for one in rng.permutation(len(shares)):
            if cost(taken + shares[one]) < cost(taken):
                taken += shares[one]
                chosen.append(one)
        # Coarsely, so that the seed and not a case more or less picks among even draws.
        draws.append((round(5 * cost(taken) / len(taken)), chosen))
    tested = np.isin(group, min(draws, key=lambda draw: draw[0])[1])
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def _dated_spans(data: Dataset) -> tuple[np.ndarray, np.ndarray] | None:
    """Each case's first and last moment on one clock, where the cases have one in common."""
    if data.times is None:
        return None
    first, last = (np.array([times[end] for times in data.times]) for end in (0, -1))
    # Trials timed from their own start say nothing about which came first.
    return (first, last) if len(np.unique(first)) > len(first) / 2 else None


def _overlaps(first: np.ndarray, last: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each span shares a moment with any of the spans numbered in `others`."""
    begun = np.searchsorted(np.sort(first[others]), last, side="right")
    ended = np.searchsorted(np.sort(last[others]), first, side="left")
    return begun > ended
