"""The one shape that data takes inside the engine."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from calo_core.data.clock import Step
from calo_core.data.decisions import Reading
from calo_core.data.kinds import ChannelKind, kind_of
from calo_core.data.labels import NUMBER, possible_kinds
from calo_core.data.parsing.names import suggests_label, unit_in
from calo_core.data.wording import absent, counted, listed, loosely

if TYPE_CHECKING:
    import pandas as pd

LONGEST_FILLED_GAP = 24
"""In steps. Beyond this, a break costs fewer samples than empty rows would take up."""

_PER_CASE = (
    *("cases", "labels", "case_ids", "subjects", "splits"),
    *("times", "breaks", "skipped", "row_labels", "origins"),
)


def lag_text(steps: float, step: Step | None) -> str:
    """So many `steps` in the data's own time unit where it has a `step`: "3 h", else "3 steps"."""
    return str(Step(steps, "step") if step is None else Step(steps * step.size, step.unit))


def events_at(times: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """One case's entry in `Dataset.events`."""
    return np.asarray(
        np.rec.fromarrays([times, kinds], [("time", times.dtype), ("kind", kinds.dtype)])
    )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Cases that share their channels. Every per-case field is None or as long as `cases`."""

    cases: list[np.ndarray]
    """(n_channels, n_timepoints) floats in the file's units; NaN is a missing cell."""
    channels: list[str]
    labels: np.ndarray | None = None
    name: str = "data"
    case_ids: np.ndarray | None = None
    subjects: np.ndarray | None = None
    splits: np.ndarray | None = None
    """"train" or "test" per case, where the source gives a split."""
    times: list[np.ndarray] | None = None
    """Per case, the clock reading of each time point: datetime64 or float."""
    step: Step | None = None
    breaks: list[np.ndarray] | None = None
    """Per case, the time points that follow a gap in the clock. No lag reaches across one."""
    notes: list[str] = field(default_factory=list)
    skipped: list[np.ndarray] | None = None
    """Per case and break, how many steps are absent there; 0 where the clock can't tell."""
    row_labels: list[np.ndarray] | None = None
    """Per case, the label of each time point of a labelled stream; "" where there is none."""
    origins: np.ndarray | None = None
    """Per window that was cut from a longer case: (that case, first time point, length)."""
    units: dict[str, str] = field(default_factory=dict)
    """By channel, where the source gives one."""
    truth: "pd.DataFrame | None" = None
    """The true links of a simulated system: source, target and lag (steps)."""
    reading: Reading | None = None
    """How a table was read, decision by decision."""
    preparation: dict[str, Any] = field(default_factory=dict)
    """The keywords of `load` that chose channels or a period, resampled or cut windows."""
    lost_classes: dict[str, int] = field(default_factory=dict)
    """The classes that no window fitted into, each with the steps of its longest stretch."""
    rows: list[np.ndarray] | None = None
    """Per case, (2, n_timepoints): the first and the last row of its table behind each time point,
    counted from 1; 0 in a gap. They say where the content stood, and are no part of `digest`."""
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By channel that was written as text, the words of its codes 0, 1, ..."""
    events: list[np.ndarray] | None = None
    """Per case, its annotations: records with a "time" on its clock and a "kind"."""
    label_name: str = ""
    label_kind: str = ""
    """"classes" or "number", where the source or the user has said which."""
    stream: "Dataset | None" = None
    """What these windows were cut from, if they left out those that span a change of label."""

    def __repr__(self) -> str:
        cases = counted(len(self.cases), "case")
        steps = counted(sum(case.shape[1] for case in self.cases), "step")
        return f"<Dataset {self.name}: {cases}, {steps} in all, of {listed(self.channels)}>"

    @cached_property
    def label_kinds(self) -> tuple[str, ...]:
        """What the labels could be, the likelier first; nothing if there are none."""
        if self.labels is None and self.row_labels is None:
            return ()
        if self.stream is not None:
            return self.stream.label_kinds
        if self.label_kind:
            return (self.label_kind,)
        labels = np.concatenate(self.row_labels or []) if self.labels is None else self.labels
        named = suggests_label(self.label_name) if self.label_name else None
        return possible_kinds(labels, of_rows=self.labels is None, named=named)

    @property
    def has_numbers(self) -> bool:
        """Whether the labels are amounts, not classes."""
        return self.label_kinds[:1] == (NUMBER,)

    @property
    def changes(self) -> list[str]:
        """The notes on what was left out, mended or prepared, without those on the file's form."""
        plain = self.reading.sentences if self.reading else []
        return [note for note in self.notes if note not in plain]

    @cached_property
    def kinds(self) -> dict[str, ChannelKind]:
        """By channel, whether it is continuous, on/off, states or slower."""
        values = np.concatenate(self.cases, axis=1, dtype=float)
        values[np.isinf(values)] = np.nan
        pairs = zip(self.channels, values, strict=True)
        return {name: kind_of(row, self.states.get(name, ())) for name, row in pairs}

    def case_name(self, case: int) -> str:
        """Of `case`, counted from 0: its id as typed in the file, else its number from 1."""
        return str(case + 1 if self.case_ids is None else self.case_ids[case])

    def stretches(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each unbroken run of time points: its case, its first time point and its values."""
        for index, case in enumerate(self.cases):
            cuts = [] if self.breaks is None else self.breaks[index].tolist()
            for start, stop in zip([0, *cuts], [*cuts, case.shape[1]], strict=True):
                yield index, start, case[:, start:stop]

    def select(
        self, *, channels: Sequence[str] | None = None, cases: Sequence[int] | None = None
    ) -> "Dataset":
        """A part of the data, in the order given.

        Args:
            channels: Their names; all if None.
            cases: Their places, counted from 0; all if None.
        """
        chosen = self
        if cases is not None:
            per_case = {}
            for name in (*_PER_CASE, "rows", "events"):
                values = getattr(self, name)
                if isinstance(values, list):
                    per_case[name] = [values[index] for index in cases]
                elif values is not None:
                    per_case[name] = values[list(cases)]
            chosen = replace(chosen, **per_case, stream=None)  # type: ignore[arg-type]
        if channels is not None:
            unknown = [name for name in channels if name not in self.channels]
            if unknown:
                raise absent(self.name, "channel", unknown[0], self.channels)
            rows = [self.channels.index(name) for name in channels]
            chosen = replace(
                chosen,
                cases=[case[rows] for case in chosen.cases],
                channels=list(channels),
                states={name: self.states[name] for name in channels if name in self.states},
                stream=chosen.stream and chosen.stream.select(channels=channels),
            )
            if self.truth is not None:
                inside = self.truth[["source", "target"]].isin(list(channels)).all(axis=1)
                chosen = replace(chosen, truth=self.truth[inside].reset_index(drop=True))
        return chosen

    def with_states(self, states: Mapping[str, Sequence[str]]) -> "Dataset":
        """The same data in the codes of another one's `states`. New words get the next codes."""
        cases, merged = [case.copy() for case in self.cases], dict(self.states)
        for name in set(states) & set(self.states):
            known = [loosely(word) for word in states[name]]
            new = [word for word in self.states[name] if loosely(word) not in known]
            merged[name], known = (*states[name], *new), [*known, *map(loosely, new)]
            codes = np.array([*(known.index(loosely(word)) for word in self.states[name]), np.nan])
            for channel in (case[self.channels.index(name)] for case in cases):
                channel[:] = codes[np.nan_to_num(channel, nan=-1).astype(int)]
        return replace(self, cases=cases, states=merged)

    def with_gaps_filled(self) -> "Dataset":
        """The same data with a row of NaN for each step of a short gap, which then is no break.

        Call it before forming lags: a break costs as many samples as the longest lag, an empty
        row only itself. `cases` otherwise holds exactly the rows of the file.
        """
        if self.breaks is None or self.skipped is None:
            return self
        filled: dict[str, list] = {"cases": [], "breaks": [], "skipped": []}
        for index, case in enumerate(self.cases):
            breaks, skipped = self.breaks[index], self.skipped[index]
            short = (skipped > 0) & (skipped <= LONGEST_FILLED_GAP)
            added = np.zeros(case.shape[1], np.int64)
            added[breaks[short]] = skipped[short]
            places = np.arange(case.shape[1]) + added.cumsum()
            holes = np.repeat(breaks[short], skipped[short])
            filled["cases"].append(np.insert(case, holes, np.nan, axis=1))
            filled["breaks"].append(places[breaks[~short]])
            filled["skipped"].append(skipped[~short])
            if self.times is not None:
                before, after = self.times[index][holes - 1], self.times[index][holes]
                place = holes + np.arange(len(holes))
                share = (place - places[holes - 1]) / (places[holes] - places[holes - 1])
                times = np.insert(self.times[index], holes, before + (after - before) * share)
                filled.setdefault("times", []).append(times)
            if self.row_labels is not None:
                labels = np.insert(self.row_labels[index], holes, "")
                filled.setdefault("row_labels", []).append(labels)
            if self.rows is not None:
                filled.setdefault("rows", []).append(np.insert(self.rows[index], holes, 0, axis=1))
        return replace(self, **filled)  # type: ignore[arg-type]

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the whole content, for cache keys."""
        truth = None if self.truth is None else self.truth.to_numpy().tolist()
        # A unit that a channel's name gives adds nothing to the name.
        units = {name: unit for name, unit in self.units.items() if unit != unit_in(name)}
        described: tuple = (self.name, self.channels, self.step, units, self.preparation, truth)
        described += (NUMBER,) * (self.label_kind == NUMBER)
        hasher = hashlib.sha256(
            repr((*described, *self.lost_classes.items(), *self.states.items())).encode()
        )
        for name in (*_PER_CASE, *(["events"] if self.events else [])):
            values = getattr(self, name)
            hasher.update(name.encode())
            for array in values if isinstance(values, list) else [values]:
                if array is None or array.dtype == object:
                    hasher.update(repr(None if array is None else array.tolist()).encode())
                else:
                    hasher.update(f"{array.shape}{array.dtype.str}".encode())
                    hasher.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return hasher.hexdigest()[:32]
