"""One analysis, repeated on parts of the data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.progress import Progress, silent
from calo_core.causal.discovery import graph_of, max_lag_for, series_for, settings_of
from calo_core.causal.graph import CausalGraph
from calo_core.causal.preprocessing.series import FEWEST_STEPS, MOST_NAMED
from calo_core.data.dataset import Dataset
from calo_core.data.wording import listed


class Parts:
    """Trends, seasons and the maximum lag are settled once, so the parts can be compared."""

    def __init__(self, data: Dataset, keywords: dict[str, Any]) -> None:
        self.data, self.settings = data, settings_of(keywords)
        self.series = series_for(data, self.settings)
        self.max_lag = max_lag_for(self.series, self.settings)
        filled = data.select(channels=self.series.channels).with_gaps_filled()
        self._raw = np.concatenate(filled.cases, axis=1)
        numbered = replace(
            data, cases=[np.arange(case.shape[1])[None] * 1.0 for case in data.cases]
        )
        rows = np.concatenate(numbered.with_gaps_filled().cases, axis=1)[0]
        self._time_points = pd.Series(rows).ffill().to_numpy(int)

    def between(self, start: int, stop: int) -> np.ndarray:
        """The columns for those time points of every case. `data` has no rows for a gap's steps."""
        return np.flatnonzero((start <= self._time_points) & (self._time_points < stop))

    def graph(self, columns: np.ndarray, progress: Progress = silent) -> CausalGraph:
        """The graph of those columns of the series. A channel that is flat there is left out."""
        part = self.series.part(columns)
        # A short part keeps at least two thirds of its steps, at the price of the longest lags.
        max_lag = min(self.max_lag, max(1, part.typical_length() // 3))
        raw = self._raw[:, columns]
        flat = ~(np.fmax.reduce(raw, axis=1) > np.fmin.reduce(raw, axis=1))
        unknown = flat | (part.samples(max_lag) < FEWEST_STEPS)
        if unknown.any():
            names = listed([part.channels[index] for index in np.flatnonzero(unknown)], MOST_NAMED)
            part = part.without(unknown, f"Not estimable here, being flat or missing: {names}.")
        return graph_of(part, self.data, replace(self.settings, max_lag=max_lag), progress)
