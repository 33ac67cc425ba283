"""Graphs over time: the same analysis in a period that slides along the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_count
from calo_core.base.progress import Progress, silent
from calo_core.causal.graph import HIDDEN, LINE, CausalGraph, drawn_alike
from calo_core.causal.methods.registry import method_of
from calo_core.causal.parts import SHORTEST_PART, Parts
from calo_core.data.loading import load

_USUAL_SAMPLES = 150
_SHORTEST = 4
_MOST_PERIODS = 200


@dataclass(frozen=True, eq=False)
class PeriodGraphs:
    graphs: list[CausalGraph]
    """One a period. NaN scores are pairs that are not estimable there; its notes say why."""
    periods: pd.DataFrame
    """start and stop, as time points; first, middle and last, by the clock if there is one."""
    notes: list[str]

    @property
    def scores(self) -> np.ndarray:
        """(periods, D, D)"""
        return np.array([graph.scores for graph in self.graphs])

    def holds(self, threshold: float = 0.0) -> np.ndarray:
        """(periods, D, D)"""
        return np.array([graph.holds(threshold) for graph in self.graphs])

    def drawn(self, threshold: float = 0.0) -> np.ndarray:
        """(periods, D, D): the arrows, and each line in one of its two cells."""
        return drawn_alike(self.graphs, threshold)

    def table(self, threshold: float = 0.0) -> pd.DataFrame:
        """Every period's row for each pair that is a link at some time, the strongest pair first.

        Columns: source, target, period, time, lag, score, q_value; state, which is "link",
        "undirected", "hidden driver" (of both, with no link), "no link" or "not estimable"; and
        that period's delay and effect, in words, and its confidence.
        """
        holds, middles = self.drawn(threshold), self.periods["middle"]
        totals = np.where(holds, [graph.as_drawn.scores for graph in self.graphs], 0).sum(axis=0)
        ever = np.argwhere(holds.any(axis=0))
        pairs, tables = tuple(ever[np.argsort(-totals[*ever.T], kind="stable")].T), []
        for period, (graph, held) in enumerate(zip(self.graphs, holds, strict=True)):
            unknown = np.isnan(graph.as_drawn.scores)
            masks = unknown, graph.lines(threshold), held, graph.share_driver
            states = np.select(masks, ["not estimable", LINE, "link", HIDDEN], "no link")[pairs]
            rows = graph.as_drawn.table(pairs)
            rows.insert(2, "period", period)
            rows.insert(3, "time", middles[period])
            rows.insert(7, "state", states)
            tables.append(rows)
        return pd.concat(tables).sort_index(kind="stable", ignore_index=True)


def graphs_over_time(
    data: Any,
    *,
    periods: int = 25,
    length: int | None = None,
    progress: Progress = silent,
    **keywords: Any,
) -> PeriodGraphs:
    """Graphs of up to `periods` evenly spaced periods, each `length` time points long.

    Args:
        data: Anything that `load` takes. Several cases are lined up at their starts and pooled.
        periods: How many, at most.
        length: Of each; by default a fifth of the data, or more if that is short.
        progress: Called with the share done and a few words. It cancels by raising.
        keywords: Those of `discover`.
    """
    require_count("periods", periods, 2)
    if periods > _MOST_PERIODS:
        raise CaloError(f"periods can be at most {_MOST_PERIODS}, not {periods:,}.")
    data = load(data)
    analysis = Parts(data, method_of(keywords))
    lengths = np.array([case.shape[1] for case in data.cases])
    span, cases = int(np.sort(lengths)[len(lengths) // 2]), len(lengths)
    shortest = max(_SHORTEST, -(-SHORTEST_PART // cases))
    if length is None:
        length = max(span // 5, min(_USUAL_SAMPLES // cases, span // 2), shortest)
    require_count("The number of steps in a period", length, shortest)
    if length >= span:
        raise CaloError(
            f"A period of {length:,} time steps leaves no room to slide in {span:,}. "
            "Use shorter periods or a longer recording."
        )
    starts = np.unique(np.linspace(0, span - length, periods).round().astype(int))
    graphs = analysis.graphs([analysis.between(at, at + length) for at in starts], progress)
    clock = data.times[0] if data.times is not None and cases == 1 else np.arange(span)
    table = pd.DataFrame({"start": starts, "stop": starts + length})
    for name, offset in (("first", 0), ("middle", length // 2), ("last", length - 1)):
        table[name] = clock[starts + offset]
    notes = list(analysis.series.notes)
    if cases > 1:
        notes.append(f"The {cases} cases were lined up at their starts and pooled.")
    notes.append("Each period is tested by itself, on fewer steps: a weak link may come and go.")
    return PeriodGraphs(graphs, table, notes)
