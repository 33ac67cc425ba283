"""Which links differ between two classes, or between two periods."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, members_of, require_count
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.graph import CausalGraph, drawn_alike
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.inference.permutations import Units, difference_p_values
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.methods.registry import method_of
from calo_core.causal.parts import SHORTEST_PART, Parts
from calo_core.causal.preprocessing.gathering import time_text
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load

_BLOCKS = 24


@dataclass(frozen=True, eq=False)
class Contrast:
    names: tuple[str, str]
    graphs: tuple[CausalGraph, CausalGraph]
    q_values: np.ndarray
    """(D, D), for a difference in the link's effect; NaN for pairs that were not compared."""
    alpha: float
    permuted: str
    """"cases", "subjects" or "blocks"."""
    seed: int
    notes: list[str]

    @property
    def differences(self) -> np.ndarray:
        """(D, D): the first graph's strengths minus the second's."""
        return self.graphs[0].as_drawn.scores - self.graphs[1].as_drawn.scores

    def differs(self) -> np.ndarray:
        """(D, D) mask of the pairs whose difference passes the test."""
        return self.q_values <= self.alpha

    def table(self, threshold: float = 0.0) -> pd.DataFrame:
        """The pairs that differ, or that are a link on either side; the surest difference first.

        Columns: source, target, then score, lag and link for each side (score_1, lag_1, link_1,
        score_2 ...), difference, q_value and differs, then delay, effect, kind and confidence for
        each side.
        """
        holds = drawn_alike(self.graphs, threshold)
        pairs, sides = np.nonzero(holds[0] | holds[1] | self.differs()), []
        for graph, held in zip(self.graphs, holds, strict=True):
            kinds = [graph.as_drawn.kind(pair) for pair in zip(*pairs, strict=True)]
            sides.append(graph.as_drawn.table(pairs).assign(link=held[pairs], kind=kinds))

        def by_side(*names: str) -> dict[str, pd.Series]:
            return {f"{name}_{n}": side[name] for n, side in enumerate(sides, 1) for name in names}

        table = sides[0][["source", "target"]].assign(
            **by_side("score", "lag", "link"),
            difference=self.differences[pairs],
            q_value=self.q_values[pairs],
            differs=self.differs()[pairs],
            **by_side("delay", "effect", "kind", "confidence"),
        )
        order = np.lexsort((-table["difference"].abs(), table["q_value"]))
        return table.iloc[order].reset_index(drop=True)


def compare_classes(
    data: Any,
    first: Any,
    second: Any,
    *,
    permutations: int | None = None,
    progress: Progress = silent,
    **keywords: Any,
) -> Contrast:
    """The graphs of two classes. Cases are permuted, or subjects where the data name them.

    Args:
        data: Labelled cases: a `Dataset`, or anything that `load` takes.
        first: One class's label.
        second: The other's.
        permutations: How many to draw; by default as many as the correction needs.
        progress: Called with the share done and a few words. It cancels by raising.
        keywords: Those of `discover`.
    """
    data = load(data)
    names, sides = class_sides(data, first, second)
    cases = np.flatnonzero(sides >= 0)
    data, sides = data.select(cases=cases.tolist()), sides[cases]
    analysis = Parts(data, method_of(keywords))
    units = Units.of_cases(data, analysis.series, sides[analysis.series.case])
    return _contrast(analysis, units, names, permutations, progress)


def class_sides(data: Dataset, first: Any, second: Any) -> tuple[tuple[str, str], np.ndarray]:
    """The two names, and each case's side: 0, 1, or -1 for another class."""
    if data.labels is None:
        raise CaloError(f"{data.name} has no classes to compare. Compare two periods instead.")
    labels, names = data.labels.astype(str), (str(first), str(second))
    for name in names:
        if name not in labels:
            raise CaloError(f"{data.name} has no class named {name!r}.")
    if names[0] == names[1]:
        raise CaloError("Choose two different classes.")
    return names, np.select([labels == name for name in names], [0, 1], -1)


def compare_periods(
    data: Any,
    first: tuple[int, int] | None = None,
    second: tuple[int, int] | None = None,
    *,
    permutations: int | None = None,
    progress: Progress = silent,
    **keywords: Any,
) -> Contrast:
    """The graphs of two periods, each (start, stop) in time points.

    By default they halve the steps that count. Blocks of time are permuted. With many cases, each
    case's two periods are swapped instead.

    Args:
        data: A `Dataset`, or anything that `load` takes.
        first: One period's first time point, from 0, and the one after its last.
        second: The other's. They must not overlap.
        permutations: How many to draw; by default as many as the correction needs.
        progress: Called with the share done and a few words. It cancels by raising.
        keywords: Those of `discover`.
    """
    data = load(data)
    analysis = Parts(data, method_of(keywords))
    span = max(case.shape[1] for case in data.cases)
    marks, takes = period_marks(data, analysis.method.knowledge, 2), "a start and a stop"
    periods = [
        members_of("first", marks[:2] if first is None else first, takes, 2),
        members_of("second", marks[1:] if second is None else second, takes, 2),
    ]
    whole = all(isinstance(end, Integral) for period in periods for end in period)
    if not whole or not all(0 <= start < stop <= span for start, stop in periods):
        raise CaloError(f"A period must end after it starts, on whole steps from 0 to {span:,}.")
    if max(periods)[0] < min(periods)[1]:
        raise CaloError("The two periods overlap. Choose periods that share no time step.")
    sides, persons = np.full((2, len(analysis.series.age)), -1)
    columns = [analysis.between(*period) for period in periods]
    if (fewest := min(map(len, columns))) < SHORTEST_PART:
        raise CaloError(f"A period needs at least {SHORTEST_PART} time steps, not {fewest}.")
    size = max(
        fewest // _BLOCKS, min(2 * analysis.max_lag, fewest // 8), sum(map(len, columns)) // 400
    )
    for side, inside in enumerate(columns):
        sides[inside] = side
        persons[inside] = 2 * (np.arange(len(inside)) * (len(inside) // size) // len(inside)) + side
    many = len(data.cases) >= _BLOCKS // 2
    units = (
        Units.of_cases(data, analysis.series, sides) if many else Units.of(persons, sides, "blocks")
    )
    one, other = (
        f"{time_text(data, start)} to {time_text(data, stop - 1)}" for start, stop in periods
    )
    return _contrast(analysis, units, (one, other), permutations, progress)


def period_marks(data: Dataset, knowledge: Knowledge, count: int) -> list[int]:
    """The edges of `count` periods, in time points, that share the chosen steps equally."""
    points = np.concatenate([np.arange(case.shape[1]) for case in data.cases])
    points = np.sort(points[knowledge.chosen_steps(data, np.concatenate(data.cases, axis=1))])
    return [*points[np.arange(count) * len(points) // count].tolist(), int(points[-1]) + 1]


def _contrast(
    analysis: Parts,
    units: Units,
    names: tuple[str, str],
    permutations: int | None,
    progress: Progress,
) -> Contrast:
    if permutations is not None:
        require_count("permutations", permutations, 19)
    method, channels = analysis.method, analysis.data.channels
    first, second = analysis.graphs([units.columns(0), units.columns(1)], within(progress, 0, 0.5))
    by_signal, drawn = difference_p_values(
        analysis.series, units, analysis.max_lag, method, permutations, within(progress, 0.5, 1)
    )
    # Where channels have several signals, the surest pair speaks for all (Bonferroni).
    numbers = pd.Index(channels).get_indexer(analysis.series.channel_of)
    p_values, signals = first.scores * np.nan, np.bincount(numbers, None, len(channels))
    np.fmin.at(p_values, np.ix_(numbers, numbers), by_signal)
    p_values = np.minimum(p_values * np.outer(signals, signals), 1)
    p_values[np.isnan(first.scores + second.scores)] = np.nan
    p_values = _once_a_link(p_values, first, second)
    notes = [*analysis.series.notes]
    compared = np.count_nonzero(~np.isnan(p_values))
    smallest = max(1 / (drawn + 1), units.smallest_p_value())
    if smallest * compared > method.alpha:
        lacking = units.name if smallest > 1 / (drawn + 1) else "permutations"
        notes.append(
            f"There are too few {lacking} for one link alone to be shown to differ among "
            f"{compared} pairs. Use more {lacking}, or choose fewer channels."
        )
    q = q_values(p_values)
    return Contrast(names, (first, second), q, method.alpha, units.name, method.seed, notes)


def _once_a_link(p_values: np.ndarray, first: CausalGraph, second: CausalGraph) -> np.ndarray:
    """A link within one step shows a change in the equations of both its ends.

    So the surer of the two speaks for it (Bonferroni), in the cell where it is drawn.
    """
    drawn = drawn_alike((first, second)).any(axis=0)
    at_once = [g.undirected | (g.holds() & (g.lags == 0)) for g in (first, second)]
    once = drawn & ~drawn.T & (at_once[0] | at_once[1])
    both = np.minimum(2 * np.fmin(p_values, p_values.T), 1)
    return np.where(once, both, np.where(once.T, np.nan, p_values))
