"""Trials: a stretch before and after each event."""

import re
from dataclasses import replace
from numbers import Integral

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.clock import parse_step, seconds_of
from calo_core.data.dataset import Dataset, events_at
from calo_core.data.kinds import is_whole
from calo_core.data.options import Options
from calo_core.data.pieces import noted, pieces
from calo_core.data.wording import absent, counted, listed

ANNOTATIONS = "annotations"
_MOST_KINDS = 200


def marker_columns(data: Dataset) -> list[str]:
    """What `events` could name: the annotations, and the columns with few values or with words."""
    roles = data.reading.roles if data.reading else {}
    probe = data.cases[0][:, :: data.cases[0].shape[1] // 2000 + 1]
    few = [
        name
        for name, values in zip(data.channels, probe, strict=True)
        if is_whole(values) and len(np.unique(values)) <= 20 and len(data.channels) > 1
    ]
    worded = [name for name, role in roles.items() if role in ("text", "label", "diagnostic")]
    return [*([ANNOTATIONS] if data.events is not None else []), *worded, *few]


def with_events(data: Dataset, marker: str) -> Dataset:
    """The data with the events of a marker channel in place of it, or with its own annotations."""
    if marker not in data.channels:
        if marker == ANNOTATIONS and data.events is not None:
            return data
        known = [*([ANNOTATIONS] if data.events is not None else []), *data.channels]
        raise absent(data.name, "marker column", marker, known)
    row, words = data.channels.index(marker), data.states.get(marker)
    values = np.concatenate([case[row] for case in data.cases])
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) > _MOST_KINDS or len(data.channels) == 1:
        raise CaloError(
            f"{marker} is a measurement. Choose a column that marks a few kinds of event."
        )
    # Between events a marker is blank or 0, or else rests at the value that fills most rows.
    rests = counts > max(len(values) / 2, np.isnan(values).sum())
    idle = levels[rests & (len(levels) > 1)].tolist() or ([] if words else [0])
    times = data.times or [np.arange(case.shape[1], dtype=float) for case in data.cases]
    events = []
    for case, clock in zip(data.cases, times, strict=True):
        marks = case[row] if words else _settled(case[row])
        changed = np.r_[True, marks[1:] != marks[:-1]]
        firsts = np.flatnonzero(changed & ~np.isnan(marks) & ~np.isin(marks, idle))
        kinds = [words[int(mark)] if words else f"{mark:.10g}" for mark in marks[firsts]]
        events.append(events_at(clock[firsts], np.array(kinds, str)))
    others = [name for name in data.channels if name != marker]
    return replace(data.select(channels=others), events=events, times=times)


def _settled(marks: np.ndarray) -> np.ndarray:
    """The lines of a trigger don't switch at quite one moment, so a held code may begin or end
    with a step that has only some of its bits."""
    if not is_whole(marks):
        return marks
    codes = np.pad(np.nan_to_num(marks).astype(np.int64), 2, "edge")
    earlier, before, own, after, later = (codes[at : at + len(marks)] for at in range(5))
    lone = (own > 0) & (own != before) & (own != after)
    begins = lone & (after == later) & (own & after == own)
    ends = lone & (before == earlier) & (own & before == own)
    return np.where(begins, after, np.where(ends, before, marks))


def event_step(data: Dataset) -> int | None:
    """Of trials that were cut around events, the step of each that has its event."""
    return (
        _steps(data, data.preparation.get("before"), "before")
        if "events" in data.preparation
        else None
    )


def _trial_spans(
    data: Dataset, options: Options
) -> tuple[list[tuple[int, int, int]], list[str], int]:
    """Each trial's (case, first time point, end) and kind, and how many events had no room."""
    assert data.events is not None and data.times is not None
    too_long = max(map(len, data.times)) + 1
    before, after = (
        min(_steps(data, getattr(options, side), side), too_long) for side in ("before", "after")
    )
    if before + after < 2:
        raise CaloError("A trial needs at least two steps. Choose a longer time after the event.")
    kinds = sorted({kind for events in data.events for kind in events["kind"].tolist()})
    wanted = [str(kind) for kind in options.event_names or kinds]
    if unknown := [kind for kind in wanted if kind not in kinds]:
        raise absent(data.name, "event", unknown[0], kinds)
    spans, labels, cramped = [], [], 0
    for case, start, values in data.stretches():
        times, events = data.times[case][start : start + values.shape[1]], data.events[case]
        inside = (events["time"] >= times[0]) & (events["time"] <= times[-1])
        events = events[inside & np.isin(events["kind"], wanted)]
        rows = np.searchsorted(times, events["time"], "right") - 1
        fits = (rows >= before) & (rows + after <= len(times))
        spans += [(case, start + row - before, start + row + after) for row in rows[fits].tolist()]
        labels += events["kind"][fits].tolist()
        cramped += int(np.sum(~fits))
    if not spans:
        raise CaloError(
            f"No event of {data.name} has room for its trial ({listed(wanted) or 'none'}). "
            "Choose shorter times before and after, or another marker."
        )
    return spans, labels, cramped


def _steps(data: Dataset, reach: str | int | None, side: str) -> int:
    reach = reach or 0
    if isinstance(reach, Integral) or str(reach).isdigit():
        if int(reach) < 0:
            raise CaloError(f"{side} counts away from the event, so it cannot be negative.")
        return int(reach)
    if re.fullmatch(r"0\s*\w+", str(reach)):
        return 0
    wanted, own = seconds_of(parse_step(str(reach), side)), seconds_of(data.step)
    if own is None or wanted is None:
        raise CaloError(f"{data.name} has no clock with a unit. Give {side} as a number of steps.")
    return round(wanted / own)


def cut_trials(data: Dataset, options: Options) -> Dataset:
    """A case around each event, with the event's kind as its class. None reaches across a break."""
    if data.origins is not None:
        raise CaloError(f"{data.name} is already cut. Cut trials from the whole recording.")
    data = data.with_gaps_filled()
    spans, kinds, cramped = _trial_spans(data, options)
    length = spans[0][2] - spans[0][1]
    limits.check_shape(len(data.channels), length * len(spans), f"{data.name} in trials")
    trials = pieces(replace(data, row_labels=None, events=None), spans)
    sources = [""] * len(spans) if trials.case_ids is None else trials.case_ids
    ids = [f"{source} trial {number}".strip() for number, source in enumerate(sources, 1)]
    # Recordings that have a class of their own, such as a patient's, keep it.
    labels = np.array(kinds) if trials.labels is None else trials.labels
    origins = np.array([(case, first, length) for case, first, _ in spans])
    left = f" Left out for lack of room: {counted(cramped, 'event')}." if cramped else ""
    return noted(
        replace(trials, labels=labels, origins=origins, case_ids=np.array(ids)),
        f"Cut into {counted(len(spans), 'trial')} of {length:,} steps, around the events "
        f"{listed(sorted(set(kinds)))}.{left}",
    )
