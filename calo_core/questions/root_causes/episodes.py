"""An incident within one recording: proposing it, and parting it from normal running."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from calo_core.base.errors import CaloError, members_of, require_count
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.knowledge import Knowledge
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.preparation import choose_period, clock_of, pieces
from calo_core.data.wording import counted
from calo_core.questions.root_causes.comparison import compare
from calo_core.questions.root_causes.record import FEWEST_NORMAL, record_of, too_little_normal

_REFERENCES = ((0, 1 / 6), (0, 1 / 2), (1 / 2, 1))
"""The parts of a recording that are tried as normal running, until one shows an incident. The
first is short, as a fault may last for most of the recording."""
_LINGERS = 0.5
"""An episode lasts while its novelty stays above this."""
_LEAD_IN = 15


class Span(NamedTuple):
    """Columns of the cases laid end to end; `stop` is the one after the last."""

    start: int
    stop: int


def clocked(data: Dataset) -> Dataset:
    """With short gaps filled and steps numbered, so that a piece keeps its place in time."""
    data = data.with_gaps_filled()
    names = np.array([data.case_name(case) for case in range(len(data.cases))])
    data = replace(data, case_ids=names if len(names) > 1 else None)
    if data.times is not None:
        return data
    return replace(data, times=[clock_of(data, c).astype(float) for c in range(len(data.cases))])


def span_of(data: Dataset, period: Any, case: int) -> Span:
    """`period` is (start, end), as `load` takes it."""
    require_count("case", case, 0)
    if case >= len(data.cases):
        raise CaloError(f"{data.name} has {counted(len(data.cases), 'case')}, numbered from 0.")
    period = members_of("period", period, "a start and an end", 2)
    times = clock_of(choose_period(data.select(cases=[case]), *period), 0)
    start = int(_edges(data)[case] + np.searchsorted(clock_of(data, case), times[0]))
    return Span(start, start + len(times))


def case_at(data: Dataset, column: int) -> int:
    return int(np.searchsorted(_edges(data), column, "right")) - 1


def propose(data: Dataset, progress: Progress = silent) -> Span | None:
    """The most abnormal episode, with a few steps before it. It lies within one case."""
    edges = _edges(data)
    total = int(edges[-1])
    if total < 2 * FEWEST_NORMAL:
        raise CaloError(
            f"{data.name} has {counted(total, 'step')}, too few to find an incident in. Mark the "
            "incident, or give a recording of normal running."
        )
    for number, (low, high) in enumerate(_REFERENCES):
        normal = Span(round(low * total), max(round(high * total), FEWEST_NORMAL))
        rest = Span(0, normal.start) if low else Span(normal.stop, total)
        part = within(progress, number / len(_REFERENCES), (number + 1) / len(_REFERENCES))
        if episodes := _episodes(data, rest, normal, part):
            found = max(episodes, key=episodes.__getitem__)
            case = case_at(data, found.start)
            lead_in = max(_LEAD_IN, min(found.stop - found.start, found.start) // 8)
            start = max(found.start - lead_in, int(edges[case]), min(found.start, FEWEST_NORMAL))
            return Span(start, min(_recovery(data, Span(start, found.stop)), int(edges[case + 1])))
    return None


def part(data: Dataset, span: Span) -> tuple[Dataset, Dataset, list[str]]:
    """The incident, normal running, and notes. Steps still abnormal after it are neither."""
    total = int(_edges(data)[-1])
    if (left := total - span.stop + span.start) < FEWEST_NORMAL:
        raise too_little_normal(left)
    resumes, notes = _recovery(data, span), []
    if resumes > span.stop:
        notes.append(
            f"The {lag_text(resumes - span.stop, data.step)} after the incident were still "
            "abnormal, and do not count as normal running."
        )
    return _cut(data, span), _cut(data, Span(0, span.start), Span(resumes, total)), notes


def thinned(data: Dataset, most: int, parts: int = 4) -> Dataset:
    """At most that many steps, in stretches that are spread evenly over the data."""
    total, size = int(_edges(data)[-1]), most // parts
    if total <= most:
        return data
    starts = np.linspace(0, total - size, parts).astype(int).tolist()
    return _cut(data, *(Span(start, start + size) for start in starts))


def _recovery(data: Dataset, span: Span) -> int:
    """The column from which the recording is again like what came before the span."""
    total = int(_edges(data)[-1])
    if span.start < FEWEST_NORMAL or span.stop == total:
        return span.stop
    found = _episodes(data, Span(span.start, total), Span(0, span.start))
    return max([span.stop, *(each.stop for each in found if each.start <= span.stop + _LEAD_IN)])


def _episodes(
    data: Dataset, tried: Span, normal: Span, progress: Progress = silent
) -> dict[Span, float]:
    """In order, each with its total log novelty. Each channel is judged by its own past alone."""
    nothing = Knowledge()
    record = record_of(_cut(data, tried), _cut(data, normal), nothing)
    novelty = compare(record, None, nothing, None, progress).novelty
    raised = np.flatnonzero(novelty > _LINGERS)
    runs = np.split(raised, 1 + np.flatnonzero(np.diff(raised) > _LEAD_IN))
    return {
        Span(tried.start + int(run[0]), tried.start + int(run[-1]) + 1): mass
        for run in runs
        if (mass := float(np.log(np.maximum(novelty[run], 1)).sum()))
    }


def _edges(data: Dataset) -> np.ndarray:
    return np.cumsum([0, *(case.shape[1] for case in data.cases)])


def _cut(data: Dataset, *spans: Span) -> Dataset:
    edges = _edges(data).tolist()
    parts = [
        (case, max(span.start, first) - first, min(span.stop, end) - first)
        for span in spans
        for case, (first, end) in enumerate(pairwise(edges))
    ]
    return pieces(data, [(case, low, high) for case, low, high in parts if high > low])
