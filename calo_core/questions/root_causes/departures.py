"""How far each signal is from normal running at each step, and when that began."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from calo_core.base.parallel import thread_map
from calo_core.questions.root_causes.charts import (
    BLANK,
    FROZEN,
    HIGH,
    LOW,
    MOVED,
    NEVER,
    SWINGS,
    Chart,
    change_point,
    chart_of,
    quiet,
    run_chart,
    worse,
)  # fmt: skip
from calo_core.questions.root_causes.expectation import Expectation
from calo_core.questions.root_causes.record import Record

RISK = 0.03
"""Of naming a cause for a stretch of normal running, by each test."""
_WORTH_THREADS = 20_000
"""Steps. With fewer, a signal's charts mostly hold the interpreter's lock."""
_SLACK = 0.3
"""The share of a driver's effect beyond its normal range that the model may get wrong."""
CLEAR = 2.0
"""A severity that chance does not reach."""
_FLOOR, _MARGIN = 0.7, 1.25
"""The least that counts as a signal's worst, and the least by which an incident must pass it. A
peak of normal running is understated, as it has widened the limit that it is measured by."""
_FEWEST_BLOCKS = 10
_FEWEST_CHANGES = 10


@dataclass(frozen=True, eq=False)
class Departure:
    """One signal's. Arrays cover the incident, and severities are in alarm limits."""

    chart: Chart
    """The worst of all its charts."""
    alone: np.ndarray
    """The worst of those that read no driver's values."""
    own: np.ndarray
    """The worst of those that allow for its drivers."""
    scores: np.ndarray
    """(2, steps): its standardised values, and prediction errors."""
    peaks: np.ndarray
    """Its highest severity in each block of normal running."""

    @cached_property
    def _habit(self) -> float:
        """A signal that also passes its limit in normal running gets one half-way to its worst."""
        return max(float(self.peaks.max()), 1.0) ** 0.5

    @cached_property
    def severity(self) -> np.ndarray:
        return self.chart.severity / self._habit

    @cached_property
    def unexplained(self) -> np.ndarray:
        return self.own / self._habit

    @property
    def by_itself(self) -> np.ndarray:
        return self.alone / self._habit

    @property
    def clear(self) -> bool:
        """Whether it is well past its alarm limit, whatever normal running does."""
        return bool(self.chart.severity.max() > CLEAR)

    def onset(self, first: int) -> float:
        """When the change that raised its first alarm from that step on most likely began.

        Infinite if there is no alarm.
        """
        severity = self.severity[first:]
        if severity.max() <= 1:
            return np.inf
        calm = np.flatnonzero(severity[: np.argmax(severity >= clear_level(severity))] <= 1)
        alarm = first + int(calm.max(initial=-1)) + 1
        back = int(self.chart.back[alarm])
        if self.chart.kind[alarm] > SWINGS:
            return max(alarm - back, 0)
        # Errors show a change sooner than values, which carry their own past.
        scores, start = self.scores[int(self.unexplained[alarm] > 0.7)], max(alarm - 3 * back, 0)
        return start + change_point(scores[start : alarm + 1])

    def end(self, onset: int) -> int:
        """Its last abnormal step. A moving chart's alarm lingers for as long as its window."""
        last = int(np.flatnonzero(self.severity > 1)[-1])
        if self.chart.kind[last] > SWINGS:
            return last
        start = max(last - 3 * int(self.chart.back[last]), onset)
        return last - change_point(self.scores[0, start : last + 1][::-1])

    def kind(self, first: int) -> int:
        """What is wrong with it. A level that has moved also raises the chart of its spread."""
        peak = first + int(self.severity[first:].argmax())
        kind = int(self.chart.kind[peak])
        if kind > SWINGS:
            return kind
        alarms = self.scores[0, first:][self.severity[first:] >= clear_level(self.severity[first:])]
        early = alarms[: len(alarms) // 2 + 1].astype(float)  # Recovery may overshoot.
        lean = early @ np.abs(early)
        return SWINGS if abs(lean) <= 0.7 * (early @ early) else HIGH if lean > 0 else LOW


def clear_level(severity: np.ndarray) -> np.floating:
    """Above chance where the peak allows, and never above the peak."""
    peak = severity.max()
    return np.minimum(peak, np.minimum(CLEAR, (1 + peak) / 2))


def departures_of(expectation: Expectation, switching: dict[int, Chart]) -> list[Departure]:
    constant = expectation.record.constant
    risk = RISK / 2 / max(int((~constant).sum()), 1)
    steps = len(expectation.record.series.age)
    return thread_map(
        lambda row: _departure(expectation, row, switching.get(row), risk),
        range(len(constant)),
        threads=None if steps > _WORTH_THREADS else 1,
    )


def novelty(record: Record, departures: list[Departure], symptom: np.ndarray) -> np.ndarray:
    """By step of the incident: above 1 where it is beyond what a normal stretch would show.

    Real recordings have glitches that no distribution foresees. So each block of normal running is
    tried as an incident against the others, its neighbours left out, to see how far past its own
    worst some signal gets (a jackknife). A named symptom is one test, not one of many, and need
    only be rare in its own normal running.
    """
    peaks = np.array([each.peaks for each in departures])
    severity = np.array([each.chart.severity for each in departures])
    padded = np.pad(peaks, ((0, 0), (2, 2)), constant_values=_FLOOR)
    before = np.maximum.accumulate(padded, axis=1)[:, :-4]
    after = np.maximum.accumulate(padded[:, ::-1], axis=1)[:, ::-1][:, 4:]
    share = (1 - RISK) ** min(_block(record) / record.length, 1)
    level = max(np.quantile((peaks / np.maximum(before, after)).max(axis=0), share), _MARGIN)
    limits = np.maximum(level * np.maximum(peaks.max(axis=1), _FLOOR), 1)
    rare = np.maximum(_MARGIN * np.quantile(peaks, share, axis=1), 1)
    limits = np.where(symptom, np.minimum(rare, limits), limits)
    # Slow signals show only part of their range in normal running, and more the longer they run.
    limits *= np.sqrt(1 + 2 * min(record.length / record.split, 1.5))
    return (severity / limits[:, None]).max(axis=0)


def _block(record: Record) -> int:
    return min(record.length, record.split // _FEWEST_BLOCKS)


def _departure(
    expectation: Expectation, row: int, switching: Chart | None, risk: float
) -> Departure:
    record = expectation.record
    series, split = record.series, record.split
    values, observed = series.values[row], series.observed[row]
    errors, charted = values, partial(chart_of, observed=observed, age=series.age, split=split)
    if record.constant[row]:
        chart = own = quiet(len(values))
        # Any move is new. The larger of two ranks first, but only just.
        own.severity[:] = (values != 0) * observed * NEVER * (1 + np.abs(values).clip(max=1)) / 2
        own.kind[:] = MOVED
    else:
        chart = own = charted(values, risk=risk)
        if expectation.weights[:, :, row].any():
            own = charted(errors := _errors(expectation, row), risk=risk)
        elif series.on_off[row]:
            marks = record.switches(row)  # Their chart shows chatter.
            rate = (marks[:split].sum() + 1) / (split + 2)
            own = charted(errors := (marks - rate) / np.sqrt(rate * (1 - rate)), risk=risk)
    alone = chart.severity if switching is None else np.maximum(chart.severity, switching.severity)
    own = own if switching is None else worse(own, switching)
    chart = worse(chart, own)
    for dead in _dead(record, row):
        # A sensor at a rail is stuck, which says more than that it is too high.
        named = (dead.severity > 1) & (switching is None)
        chart, own = worse(chart, dead, named), worse(own, dead)
        alone = np.maximum(alone, dead.severity)
    peaks = np.maximum.reduceat(chart.severity[:split], np.arange(0, split, _block(record)))
    scores = (np.array([values[split:], errors[split:]]) * observed[split:]).astype(np.float32)
    during = Chart(*(each[split:].copy() for each in chart))
    return Departure(during, alone[split:].copy(), own.severity[split:].copy(), scores, peaks)


def _errors(expectation: Expectation, row: int) -> np.ndarray:
    """Standardised, and less what a driver beyond its normal range may account for.

    Such a driver may act a little more than the model says, or not at all, as when only its sensor
    has failed. One without a reading adds its usual effect to the doubt.
    """
    record, errors = expectation.record, expectation.errors(row)
    variance, low, high = expectation.spreads(row, errors) ** 2, 0, 0
    for source in expectation.drivers(row):
        driven = expectation.part(row, source)
        usual = driven[: record.split]
        widest = max(np.abs(usual).max(), 1e-9)
        excess = driven - driven.clip(-widest, widest)
        ends = _SLACK * excess, -driven * np.minimum(np.abs(excess) / widest, 1)
        low, high = low + np.minimum(*ends), high + np.maximum(*ends)
        variance += record.blanks[source] * usual.var()
    return (errors - errors.clip(low, high)) / np.sqrt(variance)


def _dead(record: Record, row: int) -> Iterator[Chart]:
    """The charts of a reading that stays the same, and of one that stays away."""
    series, split = record.series, record.split
    steps, stretch = np.flatnonzero(series.observed[row]), record.stretch
    moves = np.diff(series.values[row, steps], prepend=np.nan) != 0
    begins = np.diff(stretch[steps], prepend=0) != 0
    if np.count_nonzero(moves & ~begins & (steps < split)) >= _FEWEST_CHANGES:
        yield run_chart(steps, moves | begins, len(stretch), split, FROZEN)
    if len(steps := np.flatnonzero(record.blanks[row])):
        runs = (np.cumsum(series.observed[row]) + stretch)[steps]
        yield run_chart(steps, np.diff(runs, prepend=0) != 0, len(stretch), split, BLANK)
