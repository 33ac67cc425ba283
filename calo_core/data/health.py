"""What is wrong with a data set, if anything: its channels, its clock and its classes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from calo_core.data.clock import read_clock
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import counted, listed, loosely, moment

MOSTLY_EMPTY = 0.5
"""A channel that lacks more than this share of its cells is set aside."""
ENOUGH_READINGS = 100
"""With so many, a channel can be tested however empty the rest of it is."""

_PROBES = 256
_BLOCK = 256


@dataclass(frozen=True)
class Health:
    findings: list[str]
    """What deserves a look, in sentences. Empty if all is well."""
    channels: pd.DataFrame
    """channel, unit, missing (a share), min, mean, max, problem."""
    gaps: pd.DataFrame
    """case, before, after, absent (steps; 0 where the clock can't tell)."""
    classes: dict[str, int]
    """Cases per class, or rows per class of a labelled stream."""


def check_health(data: Dataset) -> Health:
    values = _pooled(data)
    slower = {name: kind.readings.period for name, kind in data.kinds.items() if kind.readings}
    problems = {name: why for name, why in unusable_channels(data).items() if name not in slower}
    missing = np.isnan(values).mean(axis=1)
    channels = pd.DataFrame(
        {
            "channel": data.channels,
            "unit": [data.units.get(name, "") for name in data.channels],
            "missing": missing,
            "min": np.fmin.reduce(values, axis=1),
            "mean": [
                np.nanmean(row) if m < 1 else np.nan for row, m in zip(values, missing, strict=True)
            ],
            "max": np.fmax.reduce(values, axis=1),
            "problem": [problems.get(name, "") for name in data.channels],
        }
    )
    gaps, classes = _gaps(data), class_counts(data)
    doubts = data.reading.doubts if data.reading else []
    findings = [*doubts, *_lost_class_findings(data), *_clock_findings(data, gaps)]
    if problems:
        reasons = [f"{name} {reason}" for name, reason in problems.items()]
        findings.append(f"Set aside in a causal graph: {listed(reasons)}.")
    if slower:
        paces = [f"{name} (every {lag_text(steps, data.step)})" for name, steps in slower.items()]
        findings.append(f"Read less often than the others: {listed(paces)}.")
    holed = channels[(channels["missing"] > 0) & ~channels["channel"].isin([*problems, *slower])]
    if len(holed):
        worst = holed.loc[holed["missing"].idxmax()]
        share = f"{worst['missing']:.1%}" if worst["missing"] >= 0.001 else "under 0.1%"
        many = f"{len(holed):,} channels, most of all in " if len(holed) > 1 else ""
        findings.append(f"Cells are missing in {many}{worst['channel']} ({share}).")
    return Health([*findings, *_class_findings(data, classes)], channels, gaps, classes)


def summary(data: Dataset) -> str:
    """The size of a data set, in one sentence."""
    lengths = [case.shape[1] for case in data.cases]
    steps = counted(max(lengths), "step")
    if min(lengths) < max(lengths):
        steps = f"{min(lengths):,} to {steps}"
    parts = [f"{counted(len(data.channels), 'channel')} over {steps}"]
    if data.step is not None:
        parts[0] += f" of {data.step}"
    if len(lengths) > 1:
        cut = "trial" if "events" in data.preparation else "window"
        cases = counted(len(lengths), "case" if data.origins is None else cut)
        parts[0] = f"{cases}, each with {parts[0]}"
    elif data.times is not None and data.times[0].dtype.kind == "M":
        parts.append(f"from {moment(data.times[0][0])} to {moment(data.times[0][-1])}")
    if classes := class_counts(data):
        parts.append(f"in {counted(len(classes), 'class')}")
    elif data.has_numbers:
        parts.append(f"with {data.label_name or 'a number'} to predict")
    if data.splits is not None:
        parts.append(f"{np.sum(data.splits == 'test'):,} of the cases kept for testing")
    return f"{', '.join(parts)}."


def class_counts(data: Dataset) -> dict[str, int]:
    """Sorted by label, with numbers in their order. An empty label is no class."""
    if data.has_numbers:
        return {}
    if data.labels is not None:
        counts = Counter(map(str, data.labels.tolist()))
    elif data.row_labels is not None:
        counts = Counter()
        for labels in data.row_labels:
            firsts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
            runs = pd.Series(np.diff(firsts, append=len(labels))).groupby(labels[firsts]).sum()
            counts.update(runs.to_dict())
    else:
        return {}
    order = sorted(counts, key=lambda label: label.zfill(20) if label.isdigit() else label)
    return {label: counts[label] for label in order if label}


def _pooled(data: Dataset) -> np.ndarray:
    return data.cases[0] if len(data.cases) == 1 else np.concatenate(data.cases, axis=1)


def _gaps(data: Dataset) -> pd.DataFrame:
    found = [
        pd.DataFrame(
            {
                "case": data.case_name(case),
                "before": rows - 1 if data.times is None else data.times[case][rows - 1],
                "after": rows if data.times is None else data.times[case][rows],
                "absent": 0 if data.skipped is None else data.skipped[case],
            }
        )
        for case, rows in enumerate(data.breaks or ())
        if len(rows)
    ]
    empty = pd.DataFrame(columns=["case", "before", "after", "absent"])
    return pd.concat(found, ignore_index=True) if found else empty


def _clock_findings(data: Dataset, gaps: pd.DataFrame) -> list[str]:
    findings = []
    if data.times is not None and read_clock(*data.times).uneven:
        findings.append(
            "The rows are unevenly spaced, so a lag in steps is only roughly a time. "
            "Resample to make it exact."
        )
    if len(gaps):
        longest = (gaps["after"] - gaps["before"]).idxmax()
        ends = [moment(gaps[end].to_numpy()[longest]) for end in ("before", "after")]
        absent = int(gaps["absent"].sum())
        findings.append(
            f"The clock has {counted(len(gaps), 'gap')}"
            + (f", with {counted(absent, 'step')} absent" if absent else "")
            + f". The longest lies between {ends[0]} and {ends[1]}."
        )
    return findings


def _lost_class_findings(data: Dataset) -> list[str]:
    if not (lost := data.lost_classes):
        return []
    who, them = ("Classes {} are", "them") if len(lost) > 1 else ("Class {} is", "it")
    return [
        f"{who.format(listed(lost))} left out, for never lasting as long as a window. "
        f"Windows of at most {counted(min(lost.values()), 'step')} would keep {them}."
    ]


def _class_findings(data: Dataset, classes: dict[str, int]) -> list[str]:
    if not classes:
        return []
    findings = []
    noun = "row" if data.labels is None else "case"
    rare, common = min(classes, key=classes.__getitem__), max(classes, key=classes.__getitem__)
    if len(classes) == 1:
        findings.append(f"Every {noun} is of the class {rare}. Training needs at least two.")
    elif classes[common] >= 3 * classes[rare]:
        findings.append(
            f"The classes are unbalanced: class {common} has {counted(classes[common], noun)}, "
            f"class {rare} has {classes[rare]:,}."
        )
    if data.labels is not None and (bare := len(data.cases) - sum(classes.values())):
        findings.append(f"There is no label for {counted(bare, 'case')}.")
    plain = Counter(loosely(label) for label in classes)
    if alike := [label for label in classes if plain[loosely(label)] > 1]:
        findings.append(f"These labels look alike, but count as separate classes: {listed(alike)}.")
    return findings


def unusable_channels(data: Dataset) -> dict[str, str]:
    """By name, the channels that no analysis can use, each with a reason such as "is constant".

    Of channels that copy each other, also in other units, the first is kept.
    """
    values = _pooled(data)
    missing = np.isnan(values).mean(axis=1)
    flat = np.fmin.reduce(values, axis=1) == np.fmax.reduce(values, axis=1)
    # Rows that no channel fills say nothing about any one of them.
    blank = np.isnan(values).all(axis=0).mean() if missing.min() > 0 else 0.0
    few = (1 - missing) * values.shape[1] < ENOUGH_READINGS
    reasons = {}
    for index in range(len(values)):
        if missing[index] == 1:
            reasons[index] = "is empty"
        elif missing[index] - blank > MOSTLY_EMPTY * (1 - blank) and few[index]:
            reasons[index] = f"is mostly empty ({missing[index]:.0%} missing)"
        elif flat[index]:
            reasons[index] = "is constant"
    rest = [index for index in range(len(values)) if index not in reasons]
    for copy, original in _copies(values, rest).items():
        reasons[copy] = f"duplicates {data.channels[original]}"
    return {data.channels[index]: reasons[index] for index in sorted(reasons)}


def _copies(values: np.ndarray, rows: list[int]) -> dict[int, int]:
    """Each row that is a linear function of an earlier one. A few time points shortlist them."""
    probe = values[:, :: max(1, values.shape[1] // _PROBES)][rows]
    level = np.fmax.reduce(probe, axis=1, keepdims=True)
    present, probe = (~np.isnan(probe)).astype(float), _within_one(np.nan_to_num(probe - level))
    # Rare events escape the probe, so those channels are matched by when their first one occurs.
    firsts = np.array(
        [
            -1 if probe[n].any() else np.argmax(np.abs(values[row] - level[n]) > 0)
            for n, row in enumerate(rows)
        ]
    )
    copies: dict[int, int] = {}
    for start in range(0, len(rows), _BLOCK):
        own, upto = slice(start, start + _BLOCK), slice(start + _BLOCK)
        counts = present[own] @ present[upto].T
        sums, other_sums = probe[own] @ present[upto].T, present[own] @ probe[upto].T
        spread = counts * (probe[own] ** 2 @ present[upto].T) - sums**2
        other_spread = counts * (present[own] @ probe[upto].T ** 2) - other_sums**2
        shared = counts * (probe[own] @ probe[upto].T) - sums * other_sums
        alike = (shared**2 >= 0.9999 * spread * other_spread) & (firsts[own, None] == firsts[upto])
        for later, earlier in np.argwhere(np.tril(alike, start - 1)).tolist():
            copy, original = rows[start + later], rows[earlier]
            if {copy, original}.isdisjoint(copies) and _same(values[copy], values[original]):
                copies[copy] = original
    return copies


def _within_one(rows: np.ndarray) -> np.ndarray:
    """Fourth powers of the values as they are may overflow, or vanish."""
    sizes = np.abs(rows).max(axis=-1, keepdims=True)
    return rows / np.where(sizes > 0, sizes, 1)


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    both = ~(np.isnan(first) | np.isnan(second))
    if both.sum() < 8:
        return np.array_equal(first, second, equal_nan=True)
    first, second = (_within_one(one[both] - one[both].mean()) for one in (first, second))
    # Steps are compared too: two trending channels can correlate almost perfectly.
    return all(
        (a @ b) ** 2 > (1 - 1e-9) * (a @ a) * (b @ b)
        for a, b in ((first, second), (np.diff(first), np.diff(second)))
    )


def shared_period(data: Dataset) -> tuple[int, int, int] | None:
    """If most channels are mostly empty for starting late or ending early: the first and the last
    step of the period in which most have readings, and how many have."""
    values = data.cases[0]
    if len(data.cases) > 1 or np.isnan(values[:, [0, -1]]).any(axis=1).mean() <= 0.5:
        return None
    present = ~np.isnan(values)
    present = present[present.any(axis=1)]
    firsts, lasts = present.argmax(axis=1), values.shape[1] - 1 - present[:, ::-1].argmax(axis=1)
    if not len(present) or np.mean(lasts - firsts < MOSTLY_EMPTY * np.ptp([firsts, lasts])) <= 0.5:
        return None
    # Of all periods that begin and end with some channel, the one that the most cells fill.
    best = (0, 0, 0, 0)
    for first in np.unique(firsts):
        ends = np.sort(lasts[firsts <= first])[::-1]
        counts = np.arange(1, len(ends) + 1)
        cells = (ends - first) * counts * (2 * counts > len(present))
        best = max(best, (cells.max(), first, ends[cells.argmax()], counts[cells.argmax()]))
    return (int(best[1]), int(best[2]), int(best[3])) if best[2] - best[1] >= 20 else None
