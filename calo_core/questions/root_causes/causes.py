"""`root_causes`: where a fault began, and how it spread."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError, require_count
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.discovery import discover
from calo_core.causal.graph import CausalGraph
from calo_core.causal.knowledge import Knowledge
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.pieces import clock_of
from calo_core.data.wording import absent, listed
from calo_core.questions.root_causes import episodes, spans
from calo_core.questions.root_causes.comparison import Comparison, compare
from calo_core.questions.root_causes.findings import (
    FURTHER,
    POSSIBLE,
    Finding,
    findings_of,
)  # fmt: skip
from calo_core.questions.root_causes.ranking import rank
from calo_core.questions.root_causes.record import record_of
from calo_core.questions.root_causes.result import DEAD, Episode, RootCauses, plain_time
from calo_core.questions.root_causes.spans import Span

_MOST_FOR_LINKS = 20_000
"""Steps in which links are sought. One too weak to show in these accounts for no fault."""
_FOR_ALL_OTHERS, _FOR_EACH_OTHER = 60_000, 3_000
"""Steps of normal running that the listed episodes share, and the fewest that each gets."""


def root_causes(
    incident: Any,
    normal: Any = None,
    *,
    symptom: str | None = None,
    knowledge: Any = None,
    period: tuple[Any, Any] | None = None,
    case: int = 0,
    episode: int | None = None,
    progress: Progress = silent,
) -> RootCauses:
    """Rank the channels in which an incident may have begun, against normal running.

    Args:
        incident: Anything that `load` takes. A few rows are enough.
        normal: Likewise, with the same channels. Without it, `incident` is a whole recording:
            the incident is its `period`, or else its most abnormal episode. Normal running is
            what lies outside that and every other episode.
        symptom: The channel in which the trouble was noticed.
        knowledge: As for `discover`. A graph goes in as `possible` or `required` links.
        period: The incident's start and end within the recording. None leaves an end open.
        case: The case that `period` lies in, from 0.
        episode: In place of a period, the row of `episodes()` to look into, from 0.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    if normal is not None and period is not None:
        raise CaloError("Give either a recording of normal running or the incident's period.")
    if episode is not None:
        require_count("episode", episode, 0)
        if period is not None:
            raise CaloError("Give either an episode or the incident's period.")
    given = incident if isinstance(incident, Dataset) else None
    usual = load(incident) if normal is None else _read_like(normal, given)
    if isinstance(knowledge, str | os.PathLike):
        knowledge = Knowledge.read(knowledge, usual.channels)
    knowledge = Knowledge.of(knowledge)
    knowledge.check(usual.channels)
    if symptom is not None and symptom not in usual.channels:
        raise absent(usual.name, "channel", symptom, usual.channels)
    whole = spans.clocked(usual if normal is None else _read_like(incident, usual))
    marked = None if period is None else spans.of_period(whole, period, case)
    found: dict[Span, float] = {}
    with one_blas_thread():
        if normal is None:
            found = episodes.search(whole, marked, within(progress, 0, 0.4))
            if not (found or marked) and episode is None:
                return RootCauses([], None, None, symptom, [])
            usual = episodes.normal_running(whole, found, marked)
        lasting = [span for span, mass in found.items() if mass == np.inf]
        inquiry = _Inquiry(whole, usual, symptom, knowledge, within(progress, 0.4, 1), lasting)
        if normal is None:
            return inquiry.within_recording(found, marked, episode)
        return inquiry.against_normal(episode)


def _read_like(source: Any, other: Dataset | None) -> Dataset:
    """A few rows cannot tell a clock from a counter, or a state from a label: the other can."""
    if isinstance(source, Dataset) or other is None:
        return load(source)
    like = other.reading.precedent(other.channels) if other.reading else None
    steps: dict[str, Any] = {name: other.preparation.get(name) for name in ("step", "resample")}
    return load(source, like=like, **steps)


@dataclass(frozen=True, eq=False)
class _Inquiry:
    """Stretches of one recording against one normal running, whose links are found once."""

    whole: Dataset
    normal: Dataset
    symptom: str | None
    known: Knowledge
    progress: Progress
    lasting: list[Span]
    """A fault that is known from the search, though its normal running is too short to prove it."""

    def within_recording(
        self, found: dict[Span, float], marked: Span | None, episode: int | None
    ) -> RootCauses:
        listed = self._listed(found)
        span = (
            marked or _chosen(listed, episode) or max(listed, key=found.__getitem__, default=None)
        )
        if span is None:
            return RootCauses([], None, None, self.symptom, [])
        result = self._of(span)
        notes = episodes.notes_on(self.whole, found, marked)
        return replace(result, notes=notes + result.notes, listed=_with(listed, result, span))

    def against_normal(self, episode: int | None) -> RootCauses:
        """The whole of the incident's recording, unless one of several episodes is chosen."""
        result = self._causes(self.whole, self.normal)
        found = episodes.shown_by(result._comparison)
        listed = self._listed(found) if len(found) > 1 or episode is not None else {}
        if span := _chosen(listed, episode):
            result = self._of(span)
        elif result.abnormal:
            column = int(episodes.columns(result._comparison)[result.abnormal[0].onset or 0])
            span = Span(column, column + 1)
            listed = listed or {span: result.as_episode(spans.case_at(self.whole, column))}
        return replace(result, listed=_with(listed, result, span) if span else [])

    def _listed(self, found: dict[Span, float]) -> dict[Span, Episode]:
        listed = {}
        for number, span in enumerate(found):
            self.progress(0.5 + number / len(found) / 2, "Tracing each episode")
            most = max(_FOR_ALL_OTHERS // len(found), _FOR_EACH_OTHER)
            if (result := self._of(span, most)).abnormal:
                listed[span] = result.as_episode(result.case)
        return listed

    def _of(self, span: Span, most: int | None = None) -> RootCauses:
        """Of the span's part in its first case, against at most so many normal steps."""
        case = spans.case_at(self.whole, span.start)
        stop = min(span.stop, int(spans.edges(self.whole)[case + 1]))
        during = spans.cut(self.whole, [Span(span.start, stop)])
        first, last = (plain_time(time) for time in clock_of(during, 0)[[0, -1]])
        normal = spans.thinned(self.normal, most) if most else self.normal
        result = self._causes(during, normal, established=span in self.lasting)
        return replace(result, period=(first, last), case=case)

    def _causes(self, incident: Dataset, normal: Dataset, established: bool = False) -> RootCauses:
        record = record_of(incident, normal, self.known)
        graph, notes = self._graph
        comparison = compare(record, graph, self.known, self.symptom)
        findings = findings_of(comparison, rank(comparison), established)
        notes = [*record.notes, *notes, *_cautions(comparison, findings, self.symptom)]
        return RootCauses(findings, comparison, graph, self.symptom, notes)

    @cached_property
    def _graph(self) -> tuple[CausalGraph | None, list[str]]:
        sample, progress = (
            spans.thinned(self.normal, _MOST_FOR_LINKS),
            within(self.progress, 0, 0.5),
        )
        try:
            # A hidden driver cannot be followed through a few rows of incident.
            skip = ["hidden_drivers"]
            return discover(sample, knowledge=self.known, skip=skip, progress=progress), []
        except CaloError as error:
            return None, [f"No links were learnt from normal running. {error}"]


def _chosen(listed: dict[Span, Episode], episode: int | None) -> Span | None:
    if episode is not None and episode >= len(listed):
        raise CaloError(f"There is no such episode: {len(listed):,} were found.")
    return None if episode is None else list(listed)[episode]


def _with(listed: dict[Span, Episode], result: RootCauses, span: Span) -> list[Episode]:
    """Those that the `span` meets are shown, and the very same one is worded as the `result` is."""
    if span in listed and result.abnormal:
        listed = listed | {span: result.as_episode(listed[span].case)}
    return [each._replace(shown=span.meets(other)) for other, each in listed.items()]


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
    for each in findings[1:]:
        if each.change in DEAD and each.verdict != FURTHER:
            notes.append(f"{each.label} {each.change}: check its sensor.")
    if any(each.verdict == POSSIBLE for each in findings):
        notes.append("If you know which of these channels feeds which, stating that may decide it.")
    if not best.onset:
        notes.append("It shows from the first step. An earlier start would give a surer order.")
    return notes
