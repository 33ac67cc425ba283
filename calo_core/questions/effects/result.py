"""The responses to one push, as tables: by step, at their peaks and by path."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

import networkx as nx
import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import TARGET, owners
from calo_core.data.clock import Step
from calo_core.data.kinds import OFF_AND_ON, two_levels
from calo_core.data.wording import absent, listed
from calo_core.questions.effects.push import Push

DIRECT, REST = "direct", "loops and other paths"
FADED = 0.03
"""The share of its peak under which a response has run its course."""
_MOST_PATHS = 6


@dataclass(frozen=True, eq=False)
class Effects:
    """Arrays are (targets, horizon + 1), each row in its target's own unit."""

    source: str
    size: float
    lasting: bool
    targets: list[str]
    """The channels, the source among them. One with states in words has a target for each."""
    effect: np.ndarray
    low: np.ndarray
    high: np.ndarray
    extremes: np.ndarray
    """(2, ...): the least and the most effect, by which way the undirected links point."""
    units: dict[str, str]
    step: Step | None
    notes: list[str]
    pushes: list[Push] = field(repr=False)
    """The push on each variant of the model that `effect` is the mean of."""
    moved: np.ndarray = field(repr=False)
    """(targets,) mask of those that a drawn path leads to, or whose response stands out."""
    drawn: list[nx.DiGraph] = field(repr=False)
    """For each push, the signals' links that the graph shows."""
    lost_at: int | None = None
    """The step from which the model is unstable or says nothing, if there is one."""

    @property
    def horizon(self) -> int:
        return self.effect.shape[1] - 1

    @property
    def owners(self) -> dict[str, str | None]:
        """The channel that each target belongs to."""
        return {signal.name: signal.channel for signal in self.pushes[0].series.signals}

    def is_switch(self, target: str) -> bool:
        """Whether it is a channel of zeros and ones, whose response is a chance."""
        raw = self.pushes[0].series.raw[self.targets.index(target)]
        return self.owners[target] == target and two_levels(raw) == OFF_AND_ON

    def table(self) -> pd.DataFrame:
        """Columns: target, step (from 0), effect, and low and high, its 95% interval."""
        steps = np.arange(self.horizon + 1)
        return pd.DataFrame(
            {
                "target": np.repeat(np.array(self.targets, object), len(steps)),
                "step": np.tile(steps, len(self.targets)),
                **{name: getattr(self, name).ravel() for name in ("effect", "low", "high")},
            }
        )

    def peaks(self) -> pd.DataFrame:
        """A row for each other channel that is `moved`, the most clearly moved first.

        It is the row of `table` at which the effect is largest among the steps whose interval
        leaves out zero (`clear`), or else among all. For a lasting push it is the last step.
        `open` marks an effect that depends on which way an undirected link points.
        """
        clear, rows = (self.low > 0) | (self.high < 0), np.arange(len(self.targets))
        spread = np.ptp(self.extremes, axis=0)
        is_open = spread > (self.high - self.low) / 3
        telling = clear | is_open
        steps = (np.abs(self.effect) * (telling | ~telling.any(axis=1, keepdims=True))).argmax(1)
        at = rows, np.full(len(rows), self.horizon) if self.lasting else steps
        peaks = self.table().iloc[rows * (self.horizon + 1) + at[1]]
        peaks = peaks.assign(clear=clear[at], open=is_open[at])
        moved = np.abs(self.effect[at]) / spreads_of(self.pushes[0].series)[rows]
        order = np.lexsort((-moved, ~telling[at], ~clear[at]))
        wanted = self.moved & self.effect.any(axis=1) & (np.array(self.targets) != self.source)
        return peaks.iloc[order[wanted[order]]].reset_index(drop=True)

    def paths(self, target: str) -> pd.DataFrame:
        """The effect on one target, split by the way that it takes. Columns: path, step, effect.

        A path's part is the response with all other links cut. The parts add up to the effect.
        Only drawn links make a named path.
        """
        row = signal_named(self.pushes[0].series, target)
        parts: dict[str, np.ndarray] = {}
        for push, drawn in zip(self.pushes, self.drawn, strict=True):
            for path, part in _by_path(push, row, drawn, self._strengths()).items():
                name = "through " + " → ".join(self.targets[signal] for signal in path[1:-1])
                name = name if len(path) > 2 else DIRECT
                parts[name] = parts.get(name, 0) + part[: self.horizon + 1] / len(self.pushes)
        least = FADED * np.abs(self.effect[row]).max()
        parts = {name: part for name, part in parts.items() if np.abs(part).max() > least}
        order = sorted(parts, key=lambda name: (name != DIRECT, -np.abs(parts[name]).sum()))
        parts = {name: parts[name] for name in order[:_MOST_PATHS]}
        rest = self.effect[row] - sum(parts.values())
        if np.abs(rest).max() > 1e-9 * np.abs(self.effect[row]).max():
            parts[REST] = rest
        table = pd.DataFrame(parts, dtype=float).rename_axis("step").reset_index()
        return table.melt("step", var_name="path", value_name="effect")[["path", "step", "effect"]]

    def _strengths(self) -> np.ndarray:
        """(D, D): each link's largest weight, between standardised signals."""
        strengths = np.zeros((len(self.pushes[0].series.signals),) * 2)
        for push in self.pushes:
            for side in owners(push.terms).T:
                cells = side[side >= 0], push.terms[side >= 0, TARGET]
                np.maximum.at(strengths, cells, np.abs(push.coefficients[side >= 0]))
        return strengths


def signal_named(series: Series, name: str, channels: Sequence[str] = ()) -> int:
    names = [signal.name for signal in series.signals if signal.channel]
    if name in names:
        return names.index(name)
    if states := [repr(signal.name) for signal in series.signals if signal.channel == name]:
        raise CaloError(f"{name} has states in words. Choose one: {listed(states, 8)}.")
    if name in channels:
        raise CaloError(f"{name} was set aside, so the model cannot say what it does.")
    raise absent("The model", "channel", name, names)


def spreads_of(series: Series) -> np.ndarray:
    return np.array([spread_of(series, row) for row in range(len(series.signals))])


def spread_of(series: Series, row: int) -> float:
    """A signal's deviation in the user's units, without its trends where that is known."""
    warp = series.signals[row].warp
    return float(np.nanstd(series.raw[row]) if warp.log or warp.rounds else series.scales[row])


def _by_path(
    push: Push, target: int, drawn: nx.DiGraph, strengths: np.ndarray
) -> dict[tuple[int, ...], np.ndarray]:
    terms = push.terms
    if target not in nx.descendants(drawn, push.source):
        return {}
    strongest = nx.shortest_simple_paths(
        drawn,
        push.source,
        target,
        weight=lambda start, end, _: np.log1p(1 / (strengths[start, end] + 1e-12)),
    )
    paths, read = list(islice(strongest, _MOST_PATHS)), owners(terms)
    kept = np.tile((read < 0).all(axis=1), (len(paths), 1))
    for mask, path in zip(kept, paths, strict=True):
        for start, end in pairwise(path):
            mask |= (terms[:, TARGET] == end) & (read == start).any(axis=1)
    parts = push.response((kept * push.coefficients).T)[target]
    return dict(zip(map(tuple, paths), parts.T, strict=True))
