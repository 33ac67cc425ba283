"""Normal running and an incident as one series, measured by the yardstick of normal running."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.preprocessing.series import Series, ages
from calo_core.data.dataset import Dataset
from calo_core.data.pieces import clock_of
from calo_core.data.wording import listed

FEWEST_NORMAL = 40
"""Steps. With fewer, the range of normal running is a guess."""
_FEWEST_READINGS = 3
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Record:
    """Nothing is detrended or compressed: a shift in level is what is being looked for."""

    series: Series
    """Normal running, then the incident. Values are in standard deviations from the normal mean.
    For a constant signal they are its change, as a share of its largest size."""
    split: int
    """The incident's first column."""
    centres: np.ndarray
    constant: np.ndarray
    """(D,) mask of the signals that never move in normal running."""
    incident: Dataset
    """With its short gaps filled, and its states in the codes of normal running."""
    normal_cases: int
    notes: list[str]

    @property
    def length(self) -> int:
        """Of the incident."""
        return len(self.series.age) - self.split

    @cached_property
    def owners(self) -> list[str]:
        """Each signal's channel."""
        return [signal.channel or "" for signal in self.series.signals]

    @cached_property
    def normal(self) -> Series:
        whole, upto = self.series, np.s_[..., : self.split]
        names = ("values", "raw", "observed", "age", "case", "position")
        cut: dict[str, Any] = {n: np.ascontiguousarray(getattr(whole, n)[upto]) for n in names}
        return replace(whole, **cut)

    @cached_property
    def times(self) -> np.ndarray:
        """Of the incident's steps: on its clock, or numbered from 0."""
        cases = range(len(self.incident.cases))
        clocks = [clock_of(self.incident, case) for case in cases]
        firsts = np.cumsum([0, *map(len, clocks)])
        steps = np.arange(self.length)
        return np.concatenate(clocks)[
            firsts[self.case_at(steps)] + self.series.position[self.split :]
        ]

    @cached_property
    def stretch(self) -> np.ndarray:
        """(N,): the unbroken run that each step lies in, from 1."""
        return np.cumsum(self.series.age == 0)

    @cached_property
    def blanks(self) -> np.ndarray:
        """(D, N) mask of the missing cells, but for the rows that the logger missed altogether."""
        missing = np.isnan(self.series.raw)
        return missing & ~missing.all(axis=0)

    def switches(self, row: int) -> np.ndarray:
        """(N,) mask of the steps at which an on/off signal switches."""
        return (np.diff(self.series.values[row], prepend=0) != 0) & (self.series.age > 0)

    def case_at(self, steps: Any) -> Any:
        """The case of `incident` at some of its steps."""
        return self.series.case[self.split + steps] - self.normal_cases

    def in_user_units(self, row: int, values: np.ndarray) -> np.ndarray:
        return self.series.signals[row].warp.undo(
            values * self.series.scales[row] + self.centres[row]
        )


def record_of(incident: Dataset, normal: Dataset, knowledge: Knowledge) -> Record:
    if (steps := sum(case.shape[1] for case in normal.cases)) < FEWEST_NORMAL:
        raise too_little_normal(steps)
    if incident.step and normal.step and incident.step != normal.step:
        raise CaloError(
            f"The incident has a row every {incident.step}, and normal running every "
            f"{normal.step}. Resample one of them to the other's step."
        )
    channels, notes = _comparable(incident, normal)
    normal = normal.select(channels=channels).with_gaps_filled()
    incident = incident.select(channels=channels).with_states(normal.states).with_gaps_filled()
    series = gather(_joined(normal, incident), knowledge.among(channels), every=True)
    split = int(np.searchsorted(series.case, len(normal.cases)))
    if split < FEWEST_NORMAL or split == len(series.case):
        raise CaloError("Too few steps meet the conditions that were set. Widen them.")

    values = np.array(
        [s.warp.apply(raw) for s, raw in zip(series.signals, series.raw, strict=True)]
    )
    observed = series.observed & ~np.isnan(values)
    observed[~observed[:, :split].any(axis=1)] = False
    values[~observed] = 0
    # Dividing by the size first keeps the squares of very large or small units finite.
    sizes = np.maximum(np.abs(values).max(axis=1), 1e-300)[:, None]
    values /= sizes
    counts = np.maximum(observed[:, :split].sum(axis=1, keepdims=True), 1)
    centres = values[:, :split].sum(axis=1, keepdims=True) / counts
    values = (values - centres) * observed
    spreads = np.sqrt(np.vecdot(values[:, :split], values[:, :split])[:, None] / counts)
    constant = spreads <= _ROUNDING * np.abs(centres)
    values[constant & (np.abs(values) < 10 * _ROUNDING)] = 0
    spreads[constant] = 1
    values /= spreads
    _fill(values, observed, series)
    series = replace(series, values=values, observed=observed, scales=(sizes * spreads)[:, 0])
    return Record(
        series, split, (centres * sizes)[:, 0], constant[:, 0], incident, len(normal.cases), notes
    )


def too_little_normal(steps: int) -> CaloError:
    return CaloError(
        f"At least {FEWEST_NORMAL} steps of normal running are needed, and there are {steps}. "
        "Give a longer recording, or mark a shorter incident."
    )


def _comparable(incident: Dataset, normal: Dataset) -> tuple[list[str], list[str]]:
    """The channels that can be compared, and notes on the others."""
    before, during = _readings(normal), _readings(incident)
    reasons: dict[str, list[str]] = {}
    for name in dict.fromkeys([*normal.channels, *incident.channels]):
        if name not in before or name not in during:
            reason = "in only one of the two recordings"
        elif before[name] < _FEWEST_READINGS:
            reason = "almost no readings in normal running"
        elif during[name] and (name in normal.states) != (name in incident.states):
            reason = "words in one recording and numbers in the other"
        else:
            reason = ""
        reasons.setdefault(reason, []).append(name)
    channels = reasons.pop("", [])
    notes = [
        f"Not judged ({reason}): {listed(map(channel_label, names))}."
        for reason, names in reasons.items()
    ]
    if not any(during[name] for name in channels):
        raise CaloError(
            "The incident and normal running have no channel that can be compared. "
            f"{' '.join(notes)} Both need the same columns, by name."
        )
    return channels, notes


def _readings(data: Dataset) -> dict[str, int]:
    counts = sum(np.isfinite(case).sum(axis=1) for case in data.cases)
    return dict(zip(data.channels, np.asarray(counts).tolist(), strict=True))


def _joined(normal: Dataset, incident: Dataset) -> Dataset:
    parts, none = (normal, incident), np.empty(0, int)
    dated = all(clock_of(part, 0).dtype.kind == "M" for part in parts)
    return Dataset(
        cases=[*normal.cases, *incident.cases],
        channels=normal.channels,
        name=normal.name,
        times=[times for part in parts for times in part.times or ()] if dated else None,
        step=normal.step,
        breaks=[cuts for part in parts for cuts in part.breaks or [none] * len(part.cases)],
        states={**normal.states, **incident.states},
    )


def _fill(values: np.ndarray, observed: np.ndarray, series: Series) -> None:
    """A missing cell fades from the last reading to the normal mean. A slower signal is held."""
    for row in np.flatnonzero(~observed.all(axis=1)):
        since = ages(observed[row] | (series.age == 0))
        held = series.periods[row] > 1 or series.on_off[row]
        memory = 1.0 if held else max(series.autocorrelation[row], 0.0)
        values[row] = values[row, np.arange(len(since)) - since] * memory**since
