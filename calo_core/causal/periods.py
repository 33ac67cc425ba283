"""Graphs over time: the same analysis in a period that slides along the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_count
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.graph import HIDDEN, LINE, CausalGraph, drawn_alike
from calo_core.causal.methods.registry import method_of
from calo_core.causal.parts import Parts
from calo_core.data.loading import load

_FEWEST_SAMPLES = 40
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
        graphs, holds = [graph.as_drawn for graph in self.graphs], self.drawn(threshold)
        scores = np.array([graph.scores for graph in graphs])
        sources, targets = np.nonzero(holds.any(axis=0))
        order = np.argsort(-np.where(holds, scores, 0).sum(axis=0)[sources, targets], kind="stable")
        periods = np.tile(np.arange(len(scores)), len(order))
        cells = periods, *np.repeat([sources[order], targets[order]], len(scores), axis=1)
        names = np.array(self.graphs[0].channels, dtype=object)
        states = np.where(np.array([g.share_driver for g in graphs])[cells], HIDDEN, "no link")
        states = np.where(holds[cells], "link", states)
        states = np.where(np.array([g.lines(threshold) for g in graphs])[cells], LINE, states)
        words = [graph.in_words((sources[order], targets[order])) for graph in graphs]
        return pd.DataFrame(
            {
                "source": names[cells[1]],
                "target": names[cells[2]],
                "period": periods,
                "time": self.periods["middle"].to_numpy()[periods],
                "lag": np.array([graph.lags for graph in graphs])[cells],
                "score": scores[cells],
                "q_value": np.array([graph.q_values for graph in graphs])[cells],
                "state": np.where(np.isnan(scores[cells]), "not estimable", states),
                **{name: np.ravel([each[name] for each in words], order="F") for name in words[0]},
                "confidence": np.array([graph.drawn_confidence for graph in graphs])[cells],
            }
        )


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
    shortest = max(_SHORTEST, -(-_FEWEST_SAMPLES // cases))
    if length is None:
        length = max(span // 5, min(_USUAL_SAMPLES // cases, span // 2), shortest)
    require_count("The number of steps in a period", length, shortest)
    if length >= span:
        raise CaloError(
            f"A period of {length:,} time steps leaves no room to slide in {span:,}. "
            "Use shorter periods or a longer recording."
        )
    starts = np.unique(np.linspace(0, span - length, periods).round().astype(int))
    graphs = []
    for index, start in enumerate(starts):
        share = within(progress, index / len(starts), (index + 1) / len(starts))
        graph = analysis.graph(analysis.between(start, start + length), share)
        graphs.append(replace(graph, model=None, attention=None))

    clock = data.times[0] if data.times is not None and cases == 1 else np.arange(span)
    table = pd.DataFrame({"start": starts, "stop": starts + length})
    for name, offset in (("first", 0), ("middle", length // 2), ("last", length - 1)):
        table[name] = clock[starts + offset]
    notes = list(analysis.series.notes)
    if cases > 1:
        notes.append(f"The {cases} cases were lined up at their starts and pooled.")
    notes.append("Each period is tested by itself, on fewer steps: a weak link may come and go.")
    return PeriodGraphs(graphs, table, notes)
