"""`RootCauses`: what an inquiry found, as a sentence and as tables."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from calo_core.causal.graph import SURE, CausalGraph
from calo_core.data.dataset import lag_text
from calo_core.data.wording import absent, counted, moment
from calo_core.questions.root_causes.charts import BLANK, FROZEN
from calo_core.questions.root_causes.comparison import Comparison
from calo_core.questions.root_causes.findings import (
    CAUSE,
    CHANGES,
    FURTHER,
    POSSIBLE,
    UNMOVED,
    Finding,
)  # fmt: skip
from calo_core.questions.root_causes.mechanisms import Change, changed_gains

_LIKELY = 0.5
_MOST_NAMED = 3
DEAD = CHANGES[BLANK], CHANGES[FROZEN]
_WORDS = ("channel", "verdict", "confidence", "change", "onset", "delay", "follows")
_NUMBERS = ("severity", "unexplained", "score")


class Episode(NamedTuple):
    """Its times are on the data's clock."""

    start: Any
    end: Any
    case: int
    cause: str
    change: str
    confidence: float
    texts: tuple[str, str]
    """Its start and its end, for a reader."""
    summary: str
    """As in "began in Valve at 14:05"."""
    shown: bool = False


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
    listed: list[Episode] = field(default_factory=list, repr=False)
    """All the episodes of the recording, in order of time."""

    @property
    def others(self) -> list[Episode]:
        return [each for each in self.listed if not each.shown]

    @cached_property
    def abnormal(self) -> list[Finding]:
        return [each for each in self.findings if each.onset is not None]

    @property
    def cause(self) -> str | None:
        """The likeliest; None if nothing is abnormal."""
        return self.abnormal[0].channel if self.abnormal else None

    @property
    def confidence(self) -> float:
        """The chance that a fault began in `cause`; 0 without one."""
        return self.abnormal[0].confidence if self.abnormal else 0.0

    @property
    def sentence(self) -> str:
        if self.abnormal:
            sentence = f"It {self._beginning}{self._sequel}"
        else:
            where = "in the incident" if self.comparison else "in this recording"
            sentence = f"Nothing {where} stands out from normal running"
        if len(self.others) == 1:
            return f"{sentence}. Another episode {self.others[0].summary}"
        return sentence + f". There are {len(self.others):,} other episodes" * bool(self.others)

    @cached_property
    def _suspects(self) -> list[Finding]:
        """The likeliest cause and, unless it is likelier than not by some way, its rivals."""
        best, *others = self.abnormal
        rivals = [each for each in others if each.verdict == POSSIBLE]
        close = best.confidence < _LIKELY or any(2 * e.confidence > best.confidence for e in rivals)
        return [best, *rivals] if close else [best]

    @property
    def _beginning(self) -> str:
        named = self._suspects[:_MOST_NAMED]
        chance = sum(each.confidence for each in named)
        verb = "most likely began" if chance >= _LIKELY else "may have begun"
        *firsts, last = (self._label(each) for each in named)
        where = f"{', '.join(firsts)} or {last}" if firsts else last
        when = self._when(min(each.onset or 0 for each in named))
        return f"{'began' if chance >= SURE else verb} in {where} {when}"

    @property
    def _sequel(self) -> str:
        best, *others = self.abnormal
        if further := [each for each in others if each.verdict == FURTHER][: _MOST_NAMED - 1]:
            return "".join(
                f", and {'perhaps ' * (each.confidence < SURE)}separately in {self._label(each)} "
                f"{self._when(each.onset or 0)}"
                for each in further
            )
        if not others:
            return ", and no other channel shows it"
        if len(self._suspects) > 1:
            return ""
        if not (others := [each for each in others if each.verdict != UNMOVED]):
            return ", and what it drives did not follow, so check its sensor"
        named = (each for each in others if each.channel == self.symptom)
        reached = next(named, max(others, key=lambda each: each.severity))
        steps = (reached.onset or 0) - (best.onset or 0)
        delay = lag_text(abs(steps), self._comparison.record.incident.step)
        if not (best.onset or steps):
            return f", and had already reached {reached.label}"
        if steps < 0:
            return f", though {reached.label} showed it {delay} earlier"
        return f" and reached {reached.label} {f'{delay} later' if steps else 'at once'}"

    def _label(self, finding: Finding) -> str:
        return finding.label + f" (which {finding.change})" * (finding.change in DEAD)

    def _when(self, onset: int) -> str:
        at = "on" if self._in_days else "at"
        return f"{at}{' or before' * (not onset)} {self.time_text(onset)}"

    @property
    def basis(self) -> str:
        """What the sentence rests on."""
        if self.comparison is None:
            return "Each channel was judged by itself. Mark an incident to judge it by its drivers."
        record = self.comparison.record
        steps = counted(record.length, "step"), counted(record.split, "step")
        basis = (
            f"{len(self.abnormal):,} of {counted(len(self.findings), 'channel')} abnormal in "
            f"{steps[0]} of incident, against {steps[1]} of normal running."
        )
        if not self.abnormal:
            return basis
        chance = f"{min(self.confidence, 0.99):.0%}"
        return f"The chance that it began in {self.abnormal[0].label} is about {chance}. {basis}"

    def episodes(self) -> pd.DataFrame:
        """Every episode of the recording, in order of time. None counts as normal running.

        Columns: start and end, of its likeliest cause's departure, on the data's clock; case, from
        0; and that cause, with its change and confidence. `episode=` looks into one of them.
        """
        return pd.DataFrame(self.listed, columns=Episode._fields).loc[:, :"confidence"]

    def table(self, everything: bool = False) -> pd.DataFrame:
        """Every channel, the likeliest cause first. Empty if none is abnormal, unless `everything`.

        Columns: channel; verdict and change, in words; confidence, the chance that a fault began
        in it, also as score; onset, on the data's clock; delay, after that of the likeliest cause;
        follows, the driver that accounts for it; severity, its departure in multiples of its alarm
        limit; and unexplained, that of what its drivers did not predict.
        """
        first = (self.abnormal[0].onset or 0) if self.abnormal else 0
        rows = []
        for each in self.findings if self.abnormal or everything else ():
            timing = {"onset": None, "delay": ""}
            if each.onset is not None:
                delay = lag_text(each.onset - first, self._comparison.record.incident.step)
                timing = {"onset": self.time(each.onset), "delay": delay}
            rows.append(vars(each) | timing | {"score": each.confidence})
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

    def as_episode(self, case: int) -> Episode:
        best = self.abnormal[0]
        steps = best.onset or 0, self._comparison.departures[best.row].end(best.onset or 0)
        start, end = map(self.time, steps)
        texts = self.time_text(steps[0]), self.time_text(steps[1])
        facts = best.channel, best.change, best.confidence
        return Episode(start, end, case, *facts, texts, self._beginning)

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
            if each.verdict in (CAUSE, FURTHER, POSSIBLE):
                sources = np.flatnonzero(self._comparison.broken[:, each.row]).tolist()
                changes += [Change(source, each.row, np.nan) for source in sources]
        return changes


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
