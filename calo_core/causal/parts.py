"""One analysis, repeated on parts of the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.progress import Progress, silent, within
from calo_core.causal.discovery import graph_of, max_lag_for, origin_of, series_for
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import Method
from calo_core.causal.methods.registry import method_of
from calo_core.causal.preprocessing.series import FEWEST_STEPS
from calo_core.data.dataset import Dataset

SHORTEST_PART = 40
"""The steps below which a part's graph is not worth comparing."""


class Parts:
    """Trends, seasons and the maximum lag are settled once, so the parts can be compared."""

    def __init__(self, data: Dataset, method: Method, graph: CausalGraph | None = None) -> None:
        """With a `graph`, they are those that it was drawn with."""
        self.data, self.method = data, method
        series = graph.model.series if graph and graph.model else series_for(data, method)
        self.series = series.without(series.hidden)
        self.max_lag = graph.max_lag if graph else max_lag_for(self.series, method)

    @classmethod
    def of(cls, data: Any, graph: CausalGraph) -> "Parts":
        return cls(origin_of(graph, data), method_of(graph.settings), graph)

    @cached_property
    def _time_points(self) -> np.ndarray:
        """Each column's time point in `data`, which has no rows for the steps of a gap."""
        numbers = [np.arange(case.shape[1])[None] * 1.0 for case in self.data.cases]
        filled = replace(self.data, cases=numbers).with_gaps_filled().cases
        firsts = np.cumsum([0, *(case.shape[1] for case in filled)])
        points = pd.Series(np.hstack(filled)[0]).ffill().to_numpy(int)
        return points[firsts[self.series.case] + self.series.position]

    def between(self, start: int, stop: int) -> np.ndarray:
        """The columns for those time points of every case."""
        return np.flatnonzero((start <= self._time_points) & (self._time_points < stop))

    def graphs(self, parts: Sequence[np.ndarray], progress: Progress = silent) -> list[CausalGraph]:
        """One for each set of columns, without its model. A channel flat there is left out."""
        graphs = []
        for done, columns in enumerate(parts):
            share = within(progress, done / len(parts), (done + 1) / len(parts))
            graphs.append(replace(self._graph(columns, share), model=None, attention=None))
        return graphs

    def _graph(self, columns: np.ndarray, progress: Progress) -> CausalGraph:
        if len(columns) < FEWEST_STEPS:
            part = self.series.without(~self.series.hidden, "Too few steps were chosen here.")
            return graph_of(part, self.data, self.method, progress)
        part = self.series.part(columns)
        # A short part keeps at least two thirds of its steps, at the price of the longest lags.
        max_lag = min(self.max_lag, max(1, part.typical_length() // 3))
        flat = ~(np.fmax.reduce(part.raw, axis=1) > np.fmin.reduce(part.raw, axis=1))
        unknown = flat | (part.samples(max_lag) < FEWEST_STEPS)
        note = f"Not estimable here, being flat or missing: {part.named(unknown)}."
        method = replace(self.method, max_lag=max_lag)
        return graph_of(part.without(unknown, note), self.data, method, progress)
