"""Stretches of a recording whose cases are laid end to end."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from calo_core.base.errors import CaloError, members_of, require_count
from calo_core.data.dataset import Dataset
from calo_core.data.pieces import clock_of, pieces
from calo_core.data.preparation import choose_period
from calo_core.data.wording import counted


class Span(NamedTuple):
    """Columns; `stop` is the one after the last."""

    start: int
    stop: int

    def meets(self, other: "Span") -> bool:
        return self.start < other.stop and other.start < self.stop


def clocked(data: Dataset) -> Dataset:
    """With short gaps filled and steps numbered, so that a piece keeps its place in time."""
    data = on_own_clock(data.with_gaps_filled())
    names = np.array([data.case_name(case) for case in range(len(data.cases))])
    data = replace(data, case_ids=names if len(names) > 1 else None)
    if data.times is not None:
        return data
    return replace(data, times=[clock_of(data, c).astype(float) for c in range(len(data.cases))])


def on_own_clock(data: Dataset) -> Dataset:
    """With the times as the file has them, also after a change to summer time: people look an
    incident up in their logs."""
    if data.times is None or not (data.reading and data.reading.shifts):
        return data
    starts, ahead = map(np.array, zip(*data.reading.shifts, strict=True))
    ahead = np.append(0 * ahead[0], ahead)
    times = [own + ahead[np.searchsorted(starts, own, "right")] for own in data.times]
    return replace(data, times=times, reading=replace(data.reading, shifts=[]))


def of_period(data: Dataset, period: Any, case: int) -> Span:
    """`period` is (start, end), as `load` takes it."""
    require_count("case", case, 0)
    if case >= len(data.cases):
        raise CaloError(f"{data.name} has {counted(len(data.cases), 'case')}, numbered from 0.")
    period = members_of("period", period, "a start and an end", 2)
    times = clock_of(choose_period(data.select(cases=[case]), *period), 0)
    start = int(edges(data)[case] + np.searchsorted(clock_of(data, case), times[0]))
    return Span(start, start + len(times))


def runs(columns: np.ndarray, gap: int = 1) -> list[Span]:
    """The stretches that some rising columns form, joined where they lie at most `gap` apart."""
    groups = np.split(columns, 1 + np.flatnonzero(np.diff(columns) > gap))
    return [Span(int(run[0]), int(run[-1]) + 1) for run in groups if len(run)]


def outside(data: Dataset, spans: Iterable[Span | None]) -> np.ndarray:
    """The columns in none of them."""
    free = np.ones(edges(data)[-1], bool)
    for span in filter(None, spans):
        free[slice(*span)] = False
    return np.flatnonzero(free)


def edges(data: Dataset) -> np.ndarray:
    return np.cumsum([0, *(case.shape[1] for case in data.cases)])


def case_at(data: Dataset, column: int) -> int:
    return int(np.searchsorted(edges(data), column, "right")) - 1


def cut(data: Dataset, spans: Iterable[Span]) -> Dataset:
    cases = list(enumerate(pairwise(edges(data).tolist())))
    parts = [
        (case, max(span.start, first) - first, min(span.stop, end) - first)
        for span in spans
        for case, (first, end) in cases
    ]
    return pieces(data, [(case, low, high) for case, low, high in parts if high > low])


def thinned(data: Dataset, most: int, parts: int = 4) -> Dataset:
    """At most that many steps, in stretches that are spread evenly over the data."""
    total, size = int(edges(data)[-1]), most // parts
    if total <= most:
        return data
    starts = np.linspace(0, total - size, parts).astype(int).tolist()
    return cut(data, (Span(start, start + size) for start in starts))
