"""Turning a data set into the cases that a run learns from or predicts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError, require_choice
from calo_core.data.dataset import LONGEST_FILLED_GAP, Dataset
from calo_core.data.labels import CLASSES, NUMBER, as_numbers, unified
from calo_core.data.splits import has_label
from calo_core.data.windows import cut_windows
from calo_core.data.wording import counted, listed
from calo_core.evaluate.new_data import as_read_in_training, at_pace, in_own_codes
from calo_core.evaluate.record import REPEATED, Record, Settings, Source

_CUTTING = ("window", "stride")


def for_training(data: Dataset, settings: Settings | None = None) -> Dataset:
    """Gaps become missing cells, and a stream labelled row by row is cut into windows.

    Every window counts, with the label of its last row, as it will when the run is used.
    """
    stream = labelled(uncut(data), settings or Settings())
    if stream.labels is None and stream.row_labels is not None:
        sizes = {name: data.preparation[name] for name in _CUTTING if name in data.preparation}
        return _in_windows(stream, sizes or _cutting_for(stream), newest=True, whole=True)
    return _typed(_gaps_as_missing(stream))


def uncut(data: Dataset) -> Dataset:
    if data.stream is None:
        return data
    return replace(data.stream, name=data.name, preparation=data.preparation)


def labelled(data: Dataset, settings: Settings, classes: Sequence[object] = ()) -> Dataset:
    """With the labels that `settings` ask for, their kind settled and each class spelled once."""
    if settings.target is not None:
        data = with_target(data, settings.target)
    if settings.task is not None:
        require_choice("task", settings.task, (CLASSES, NUMBER))
    kind = settings.task or next(iter(data.label_kinds), "")
    data = replace(data, label_kind=kind, stream=None)
    if data.label_kind == NUMBER:
        return data
    if data.labels is not None:
        return replace(data, labels=unified(data.labels, classes))
    if data.row_labels is not None:
        ends = np.cumsum([len(labels) for labels in data.row_labels])[:-1]
        spelled = unified(np.concatenate(data.row_labels), classes)
        return replace(data, row_labels=np.split(spelled, ends))
    return data


def with_target(data: Dataset, channel: str) -> Dataset:
    """A channel as the label of each row. Windows that are cut already take their last row's."""
    values = [case[0] for case in data.select(channels=[channel]).cases]
    if len(data.channels) == 1:
        raise CaloError(f"{data.name} has no other channel to predict {channel} from.")
    if words := data.states.get(channel):
        rows = [np.array([*words, ""])[np.nan_to_num(own, nan=-1).astype(int)] for own in values]
    else:
        rows = [np.where(np.isnan(own), "", np.char.mod("%.10g", own)) for own in values]
    others = data.select(channels=[name for name in data.channels if name != channel])
    others = replace(others, label_name=channel, label_kind="", labels=None, row_labels=rows)
    if data.origins is None:
        return others
    return replace(others, labels=np.array([own[-1] for own in rows]), row_labels=None)


def _typed(data: Dataset) -> Dataset:
    if data.label_kind != NUMBER or data.labels is None:
        return data
    return replace(data, labels=as_numbers(data.labels))


def _in_windows(data: Dataset, sizes: dict[str, Any], *, newest: bool, whole: bool) -> Dataset:
    """With `whole`, a stretch that is too short for a window has no label to learn from."""
    length = sizes["window"]
    data = cut_windows(data, length, sizes.get("stride"), everywhere=True, newest=newest)
    if whole and data.labels is not None and data.origins is not None:
        labels = np.where(data.origins[:, 2] < length, "", data.labels.astype(str))
        data = replace(data, labels=labels)
    return _typed(replace(data, preparation=data.preparation | sizes))


def _gaps_as_missing(data: Dataset) -> Dataset:
    """Long gaps too get empty rows, if fewer, so that no lag of a case's graph crosses one."""
    if data.breaks is None:
        return data
    absent = data.skipped or [np.ones_like(breaks) for breaks in data.breaks]
    skipped = [np.clip(steps, 1, LONGEST_FILLED_GAP) for steps in absent]
    return replace(data, skipped=skipped).with_gaps_filled()


def _cutting_for(stream: Dataset) -> dict[str, Any]:
    """For classes, half of a typical run of the one with the shortest runs, at most 128 steps.

    For a number, a sixth of a typical recording up to 32 steps, and some 1,500 windows if it has
    rows for them: more would mostly repeat each other.
    """
    if stream.label_kind == NUMBER:
        lengths = [values.shape[1] for *_, values in stream.with_gaps_filled().stretches()]
        window = int(np.clip(np.median(lengths) // 6, 8, 32))
        return {"window": window, "stride": int(np.clip(sum(lengths) // 1500, 1, window // 2))}
    names, runs = [], []
    for labels in stream.row_labels or []:
        starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
        names.append(labels[starts])
        runs.append(np.diff(starts, append=len(labels)))
    name, length = np.concatenate(names), np.concatenate(runs)
    typical = [np.median(length[name == one]) for one in np.unique(name) if one]
    window = int(np.clip(min(typical, default=0) // 2, 8, 128))
    return {"window": window, "stride": window // 2}


def new_notes(cases: Dataset, given: Dataset, settings: Settings) -> list[str]:
    """What `for_training` did, and what it took labels for that could be either kind."""
    notes = [note for note in cases.notes if note not in given.notes]
    if len(given.label_kinds) > 1 and settings.task is None and settings.target is None:
        taken, other = ("a number", "classes") if cases.has_numbers else ("classes", "a number")
        notes.append(f"The labels are taken for {taken}, though they could be {other}.")
    return notes


def describe(given: Dataset, cases: Dataset) -> Source:
    """`cases` is `for_training(given)`."""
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
        states={name: cases.states[name] for name in cases.channels if name in cases.states},
        by_last_row=True,
    )


def for_run(data: Dataset, record: Record) -> Dataset:
    """The run's own data as the cases that its results refer to; other data as it is predicted."""
    if record.source.is_of(data):
        if record.source.by_last_row:
            return for_training(data, replace(record.settings, task=_kind(record)))
        return _prepared(data, record, data.preparation, everywhere=False)
    return for_prediction(data, record)


def for_prediction(data: Dataset, record: Record) -> Dataset:
    """The run's channels, read, resampled and cut as in training, with or without a label."""
    again = as_read_in_training(data, record.source)
    return _prepared(again, record, data.preparation, everywhere=True)


def _prepared(data: Dataset, record: Record, asked: dict[str, Any], everywhere: bool) -> Dataset:
    """Windows that the user `asked` for go before the run's."""
    source, target = record.source, record.settings.target
    chosen = Settings(task=_kind(record), target=target if target in data.channels else None)
    if absent := [name for name in source.channels if name not in data.channels]:
        raise CaloError(
            f"{data.name} lacks the channel{'s' * (len(absent) > 1)} {listed(map(repr, absent))}, "
            f"which this run was trained on. It has {listed(map(repr, data.channels), 12)}. "
            "Add or rename columns to match."
        )
    if unused := [name for name in data.channels if name not in (*source.channels, target)]:
        data = replace(data, notes=[*data.notes, f"Not used by this run: {listed(unused)}."])
    data = data.select(channels=[*source.channels, *filter(None, [chosen.target])])
    data = in_own_codes(data, source)
    if data.rows is None and data.origins is None and not {"period", "resample"} & set(asked):
        steps = [np.arange(1, case.shape[1] + 1) for case in data.cases]
        data = replace(data, rows=[np.broadcast_to(rows, (2, len(rows))) for rows in steps])
    data = labelled(at_pace(data, source), chosen, record.classes)
    cutting: dict[str, Any] = asked if "window" in asked else source.preparation
    if data.origins is None and "window" in cutting:
        sizes = {name: cutting[name] for name in _CUTTING if name in cutting}
        if everywhere:
            return _in_windows(data, sizes, newest=source.by_last_row, whole=False)
        data = cut_windows(data, sizes["window"], sizes.get("stride"))
        data = replace(data, preparation=data.preparation | sizes)
    return _typed(_gaps_as_missing(data))


def _kind(record: Record) -> str:
    return NUMBER if record.number else CLASSES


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
    if cases.labels is not None and record.number is None:
        labels = set(cases.labels[has_label(cases.labels)].astype(str).tolist())
        if unknown := sorted(labels - set(map(str, record.classes))):
            doubts.append(
                f"The file has labels that this run never learned, and cannot predict: "
                f"{listed(unknown)}. It knows {listed(record.classes)}."
            )
    return doubts
