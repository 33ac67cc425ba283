"""Turning a data set into the cases that a run learns from or predicts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.dataset import LONGEST_FILLED_GAP, Dataset
from calo_core.data.labels import unified
from calo_core.data.options import Options
from calo_core.data.preparation import cut_windows, prepare
from calo_core.data.splits import has_label
from calo_core.data.wording import counted, listed
from calo_core.evaluate.new_data import as_read_in_training, at_pace, in_own_codes
from calo_core.evaluate.ranges import Ranges
from calo_core.evaluate.record import REPEATED, Record, Source


def for_training(data: Dataset) -> Dataset:
    """Gaps become missing cells, and a stream labelled row by row is cut into windows."""
    data = _with_classes(data)
    if data.labels is None and data.row_labels is not None:
        window = _window_for(data.row_labels)
        return prepare(data, Options(window=window, stride=window // 2))
    return _gaps_as_missing(data)


def _with_classes(data: Dataset, classes: Sequence[object] = ()) -> Dataset:
    if data.labels is not None:
        return replace(data, labels=unified(data.labels, classes))
    if data.row_labels is not None:
        ends = np.cumsum([len(labels) for labels in data.row_labels])[:-1]
        spelled = unified(np.concatenate(data.row_labels), classes)
        return replace(data, row_labels=np.split(spelled, ends))
    return data


def _gaps_as_missing(data: Dataset) -> Dataset:
    """Long gaps too get empty rows, if fewer, so that no lag of a case's graph crosses one."""
    if data.breaks is None:
        return data
    absent = data.skipped or [np.ones_like(breaks) for breaks in data.breaks]
    skipped = [np.clip(steps, 1, LONGEST_FILLED_GAP) for steps in absent]
    return replace(data, skipped=skipped).with_gaps_filled()


def _window_for(row_labels: list[np.ndarray]) -> int:
    """Half of a typical run of one label in the class with the shortest runs, at most 128 steps."""
    names, lengths = [], []
    for labels in row_labels:
        starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
        names.append(labels[starts])
        lengths.append(np.diff(starts, append=len(labels)))
    name, length = np.concatenate(names), np.concatenate(lengths)
    typical = [np.median(length[name == one]) for one in np.unique(name) if one]
    return int(np.clip(min(typical, default=0) // 2, 8, 128))


def describe(given: Dataset, cases: Dataset, train: Dataset) -> Source:
    """`cases` is `for_training(given)`, and `train` its training side."""
    repeated = {
        keyword: value if isinstance(value, str) else int(value)
        for keyword, value in cases.preparation.items()
        if keyword in REPEATED
    }
    lengths = [case.shape[1] for case in cases.cases]
    return Source(
        name=given.name,
        digest=given.digest,
        channels=list(cases.channels),
        step=cases.step,
        preparation=repeated,
        lengths=(min(lengths), max(lengths)),
        reading=given.reading.precedent(list(cases.channels)) if given.reading else None,
        stated_step=given.preparation.get("step"),
        ranges=Ranges.of(train.cases),
        states={name: cases.states[name] for name in cases.channels if name in cases.states},
    )


def for_run(data: Dataset, record: Record) -> Dataset:
    """The run's own data as the cases that its results refer to; other data as it is predicted."""
    if record.source.is_of(data):
        return _prepared(data, record, data.preparation, everywhere=False)
    return for_prediction(data, record)


def for_prediction(data: Dataset, record: Record) -> Dataset:
    """The run's channels, read, resampled and cut as in training, with or without a label."""
    again = as_read_in_training(data, record.source)
    return _prepared(again, record, data.preparation, everywhere=True)


def _prepared(data: Dataset, record: Record, asked: dict[str, Any], everywhere: bool) -> Dataset:
    """Windows that the user `asked` for go before the run's."""
    source = record.source
    if absent := [name for name in source.channels if name not in data.channels]:
        raise CaloError(
            f"{data.name} lacks the channel{'s' * (len(absent) > 1)} {listed(map(repr, absent))}, "
            f"which this run was trained on. It has {listed(map(repr, data.channels), 12)}. "
            "Add or rename columns to match."
        )
    if unused := [name for name in data.channels if name not in source.channels]:
        data = replace(data, notes=[*data.notes, f"Not used by this run: {listed(unused)}."])
    data = _with_classes(data.select(channels=source.channels), record.classes)
    data = in_own_codes(data, source)
    if data.rows is None and data.origins is None and not {"period", "resample"} & set(asked):
        steps = [np.arange(1, case.shape[1] + 1) for case in data.cases]
        data = replace(data, rows=[np.broadcast_to(rows, (2, len(rows))) for rows in steps])
    data = at_pace(data, source)
    cutting: dict[str, Any] = asked if "window" in asked else source.preparation
    if data.origins is None and "window" in cutting:
        data = cut_windows(data, cutting["window"], cutting.get("stride"), everywhere=everywhere)
        sizes = {name: cutting[name] for name in ("window", "stride") if name in cutting}
        data = replace(data, preparation=data.preparation | sizes)
    return _gaps_as_missing(data)


def doubts_about(cases: Dataset, record: Record) -> list[str]:
    """Signs that prepared cases are not of the kind that the run learned, however sure it seems."""
    doubts = []
    if record.source.lengths is not None:
        shortest, longest = record.source.lengths
        lengths = np.array([case.shape[1] for case in cases.cases])
        lengths = lengths[lengths >= cases.preparation.get("window", 0)]
        if len(odd := lengths[(lengths < shortest / 1.5) | (lengths > longest * 1.5)]):
            trained = f"{shortest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
            doubts.append(
                f"This run learned from cases of {trained} steps, but here are "
                f"{counted(len(odd), 'case')} of about {np.median(odd):,.0f}. Don't trust their "
                "predictions or confidences. Cut them to that length, or train on such cases."
            )
    if cases.labels is not None:
        labels = set(cases.labels[has_label(cases.labels)].astype(str).tolist())
        if unknown := sorted(labels - set(map(str, record.classes))):
            doubts.append(
                f"The file has labels that this run never learned, and cannot predict: "
                f"{listed(unknown)}. It knows {listed(record.classes)}."
            )
    return doubts
