"""`root_causes`: where a fault began, and how it spread."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.discovery import discover
from calo_core.causal.graph import CausalGraph
from calo_core.causal.knowledge import Knowledge
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.loading import load
from calo_core.data.preparation import clock_of
from calo_core.data.wording import absent, counted, listed, moment
from calo_core.questions.root_causes import episodes
from calo_core.questions.root_causes.comparison import Comparison, compare
from calo_core.questions.root_causes.findings import CAUSE, POSSIBLE, Finding, findings_of
from calo_core.questions.root_causes.mechanisms import Change, changed_gains
from calo_core.questions.root_causes.ranking import rank
from calo_core.questions.root_causes.record import record_of

_TIE = 0.93
"""Channels whose scores are this close cannot be told apart. Nor can a rival of the same onset."""
_MOST_TIED = 3
_MOST_FOR_LINKS = 20_000
"""Steps in which links are sought. One too weak to show in these accounts for no fault."""
_WORDS = ("channel", "verdict", "change", "onset", "delay", "follows")
_NUMBERS = ("severity", "unexplained", "score")


@dataclass(frozen=True, eq=False)
class RootCauses:
    """The channels of an incident, the likeliest cause first."""

    findings: list[Finding]
    """Empty if a recording was searched and holds no incident."""
    comparison: Comparison | None = field(repr=False)
    graph: CausalGraph | None = field(repr=False)
    """Of normal running; None where fewer than two channels vary there."""
    symptom: str | None
    notes: list[str]
    period: tuple[Any, Any] | None = None
    """Of an incident within one recording: its first and last time, as `root_causes` takes them."""
    case: int = 0

    @cached_property
    def abnormal(self) -> list[Finding]:
        return [each for each in self.findings if each.onset is not None]

    @property
    def cause(self) -> str | None:
        """The likeliest; None if nothing is abnormal."""
        return self.abnormal[0].channel if self.abnormal else None

    @property
    def sentence(self) -> str:
        if not self.abnormal:
            where = "in the incident" if self.comparison else "in this recording"
            return f"Nothing {where} stands out from normal running"
        best, *others = self.abnormal
        rivals, tied = [each for each in others if each.verdict == POSSIBLE], _tied(self.abnormal)
        onset = min(each.onset or 0 for each in tied)
        at = "on" if self._in_days else "at"
        when = f"{at}{' or before' * (not onset)} {self.time_text(onset)}"
        names = [each.label for each in tied]
        if len(tied) > _MOST_TIED:
            return f"It began {when} in one of {len(tied)} channels that the data cannot tell apart"
        if len(tied) > 1:
            return f"It began in {', '.join(names[:-1])} or {names[-1]} {when}"
        doubt = " most likely" * bool(rivals)
        began = f"It{doubt} began in {best.label} {when}"
        if not others:
            return f"{began}, and no other channel shows it"
        named = (each for each in others if each.channel == self.symptom)
        reached = next(named, max(others, key=lambda each: each.severity))
        steps = (reached.onset or 0) - onset
        delay = lag_text(abs(steps), self._comparison.record.incident.step)
        if not (onset or steps):
            return f"{began}, and had already reached {reached.label}"
        if steps < 0:
            return f"{began}, though {reached.label} showed it {delay} earlier"
        return f"{began} and reached {reached.label} {f'{delay} later' if steps else 'at once'}"

    @property
    def basis(self) -> str:
        """What the sentence rests on."""
        if self.comparison is None:
            return "Each part of it was compared with another. You can still mark an incident."
        record = self.comparison.record
        steps = counted(record.length, "step"), counted(record.split, "step")
        return (
            f"{len(self.abnormal):,} of {counted(len(self.findings), 'channel')} abnormal in "
            f"{steps[0]} of incident, against {steps[1]} of normal running."
        )

    def table(self, everything: bool = False) -> pd.DataFrame:
        """Every channel, the likeliest cause first. Empty if none is abnormal, unless `everything`.

        Columns: channel; verdict and change, in words; onset, on the data's clock; delay, after
        that of the likeliest cause; follows, the driver that accounts for it; severity, its
        departure in multiples of its alarm limit; unexplained, that of what its drivers did not
        predict; and score, which gives the order and has no unit.
        """
        first = (self.abnormal[0].onset or 0) if self.abnormal else 0
        rows = []
        for each in self.findings if self.abnormal or everything else ():
            timing = {"onset": None, "delay": ""}
            if each.onset is not None:
                delay = lag_text(each.onset - first, self._comparison.record.incident.step)
                timing = {"onset": self.time(each.onset), "delay": delay}
            rows.append(vars(each) | timing)
        return pd.DataFrame(rows, columns=[*_WORDS, *_NUMBERS])

    def links(self) -> pd.DataFrame:
        """The links of normal running, and the user's, along which the fault could have spread.

        Columns: source, target, and delay, in steps from the onset of one to that of the other.
        """
        rows = [
            (source.channel, target.channel, (target.onset or 0) - (source.onset or 0))
            for source in self.abnormal
            for target in self.abnormal
            if self._comparison.linked[source.row, target.row]
        ]
        return pd.DataFrame(rows, columns=["source", "target", "delay"])

    def changed_links(self) -> pd.DataFrame:
        """The links that act differently in the incident.

        Columns: source, target, change, in words, and gain, as a multiple of the normal effect.
        """
        rows = {
            (owners[each.source], owners[each.target]): (_gain_text(each.gain), each.gain)
            for each in self._changes
            for owners in [self._comparison.record.owners]
        }
        columns = ["source", "target", "change", "gain"]
        return pd.DataFrame([(*pair, *rest) for pair, rest in rows.items()], columns=columns)

    def trace(self, channel: str) -> pd.DataFrame:
        """A channel through the incident, in its own units.

        Columns: time; reading; expected, from its drivers alone, and NaN for a switch; low and
        high, which hold 99% of normal running.
        """
        rows = {each.channel: each.row for each in self.findings}
        if channel not in rows:
            raise absent("The incident", "channel", channel, rows)
        record, row = self._comparison.record, rows[channel]
        series, split = record.series, record.split
        usual = record.normal.raw[row][record.normal.observed[row]]
        low, high = np.quantile(usual, [0.005, 0.995]) if len(usual) else (np.nan, np.nan)
        expected = record.in_user_units(row, self._comparison.expectation.free_run(row))
        reading = series.raw[row, split:]
        return pd.DataFrame(
            {"time": record.times, "reading": reading, "expected": expected}
        ).assign(low=low, high=high)

    def time(self, step: int) -> Any:
        """One of the incident's steps on the data's clock, or its number from 0."""
        return self._comparison.record.times[step]

    def time_text(self, step: int) -> str:
        record, time = self._comparison.record, self.time(step)
        text = moment(time)
        if not isinstance(time, np.datetime64):
            text = f"{'time' if record.incident.step else 'step'} {text}"
        elif " " not in text and not self._in_days:
            text += " 00:00"
        if len(record.incident.cases) > 1 or record.incident.case_ids is not None:
            text += f" of case {record.incident.case_name(record.case_at(step))}"
        return text

    @cached_property
    def _in_days(self) -> bool:
        times = self._comparison.record.times
        return times.dtype.kind == "M" and bool(np.all(times == times.astype("M8[D]")))

    @property
    def _comparison(self) -> Comparison:
        assert self.comparison is not None
        return self.comparison

    @cached_property
    def _changes(self) -> list[Change]:
        changes = []
        for each in self.abnormal:
            if each.unexplained > 1:
                changes += changed_gains(self._comparison.expectation, each.row, each.onset or 0)
            if each.verdict in (CAUSE, POSSIBLE):
                sources = np.flatnonzero(self._comparison.broken[:, each.row]).tolist()
                changes += [Change(source, each.row, np.nan) for source in sources]
        return changes


def root_causes(
    incident: Any,
    normal: Any = None,
    *,
    symptom: str | None = None,
    knowledge: Any = None,
    period: tuple[Any, Any] | None = None,
    case: int = 0,
    progress: Progress = silent,
) -> RootCauses:
    """Rank the channels in which an incident may have begun, against normal running.

    Args:
        incident: Anything that `load` takes. A few rows are enough.
        normal: Likewise, with the same channels. Without it, `incident` is a whole recording:
            the incident is its `period`, or else its most abnormal episode, and the rest is normal.
        symptom: The channel in which the trouble was noticed.
        knowledge: As for `discover`. A graph goes in as `possible` or `required` links.
        period: The incident's start and end within the recording. None leaves an end open.
        case: The case that `period` lies in, from 0.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    if normal is not None and period is not None:
        raise CaloError("Give either a recording of normal running or the incident's period.")
    given = incident if isinstance(incident, Dataset) else None
    usual = load(incident) if normal is None else _read_like(normal, given)
    if isinstance(knowledge, str | os.PathLike):
        knowledge = Knowledge.read(knowledge, usual.channels)
    knowledge = Knowledge.of(knowledge)
    knowledge.check(usual.channels)
    if symptom is not None and symptom not in usual.channels:
        raise absent(usual.name, "channel", symptom, usual.channels)
    with one_blas_thread():
        if normal is not None:
            return _causes(_read_like(incident, usual), usual, symptom, knowledge, progress)
        whole, nothing = episodes.clocked(usual), RootCauses([], None, None, symptom, [])
        if period is not None:
            span = episodes.span_of(whole, period, case)
        elif proposed := episodes.propose(whole, within(progress, 0, 0.3)):
            span = proposed
        else:
            return nothing
        during, usual, notes = episodes.part(whole, span)
        found = _causes(during, usual, symptom, knowledge, within(progress, 0.3, 1))
    if period is None and not found.abnormal:
        return nothing
    first, last = (plain_time(time) for time in clock_of(during, 0)[[0, -1]])
    place: dict[str, Any] = {"period": (first, last), "case": episodes.case_at(whole, span.start)}
    return replace(found, notes=[*notes, *found.notes], **place)


def _read_like(source: Any, other: Dataset | None) -> Dataset:
    """A few rows cannot tell a clock from a counter, or a state from a label: the other can."""
    if isinstance(source, Dataset) or other is None:
        return load(source)
    like = other.reading.precedent(other.channels) if other.reading else None
    steps: dict[str, Any] = {name: other.preparation.get(name) for name in ("step", "resample")}
    return load(source, like=like, **steps)


def _causes(
    incident: Dataset, normal: Dataset, symptom: str | None, known: Knowledge, progress: Progress
) -> RootCauses:
    record = record_of(incident, normal, known)
    notes = list(record.notes)
    try:
        # A hidden driver cannot be followed through a few rows of incident.
        skip = ["hidden_drivers"]
        sample = episodes.thinned(normal, _MOST_FOR_LINKS)
        graph = discover(sample, knowledge=known, skip=skip, progress=within(progress, 0, 0.7))
    except CaloError as error:
        graph = None
        notes.append(f"No links were learnt from normal running. {error}")
    comparison = compare(record, graph, known, symptom, within(progress, 0.7, 1))
    findings = findings_of(comparison, rank(comparison))
    notes += _cautions(comparison, findings, symptom)
    return RootCauses(findings, comparison, graph, symptom, notes)


def _tied(findings: list[Finding]) -> list[Finding]:
    best = findings[0]
    return [best] + [
        each
        for each in findings
        if each.verdict == POSSIBLE
        and (each.score >= _TIE * best.score or (each.onset == best.onset and not each.follows))
    ]


def _cautions(comparison: Comparison, findings: list[Finding], symptom: str | None) -> list[str]:
    best, notes = findings[0], []
    if best.onset is None:
        far = [each for each in findings if comparison.departures[each.row].clear]
        note = (
            f"{listed(each.label for each in far)} went far, but normal running has stretches "
            "that are about as extreme. If those were faults too, leave them out of it."
        )
        return [note] * bool(far)
    linked = comparison.linked
    loop = [
        each.label
        for each in findings[1:]
        if each.onset is not None and linked[each.row, best.row] and linked[best.row, each.row]
    ]
    if loop and not comparison.record.series.on_off[best.row]:
        notes.append(
            f"{listed([best.label, *loop])} drive each other, as in a control loop. The fault "
            "may lie anywhere in that loop."
        )
    if any(each.channel == symptom and each.onset is None for each in findings):
        notes.append(f"The symptom, {symptom}, stays within its normal running.")
    if len(_tied(findings)) > 1:
        notes.append("If you know which of these channels feeds which, stating that may decide it.")
    if not best.onset:
        notes.append("It shows from the first step. An earlier start would give a surer order.")
    return notes


def _gain_text(gain: float) -> str:
    if np.isnan(gain):
        return "the usual sequence broke"
    if abs(gain) < 0.25:
        return "all but gone"
    return "reversed" if gain < 0 else f"{gain:.2g} times its normal effect"


def plain_time(time: np.generic) -> str | float:
    """To the microsecond, as a shorter date would take in the whole of its day or minute."""
    if not isinstance(time, np.datetime64):
        return float(time.item())
    return str(np.datetime_as_string(time, "us")).removesuffix(".000000").replace("T", " ")
