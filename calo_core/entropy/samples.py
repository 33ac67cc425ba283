"""Transfer entropy as a conditional mutual information, I(source; future | past)."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

STEP = "Estimating transfer entropy"


class Samples(NamedTuple):
    """What every estimator takes. Each returns (n_cases, n_sources, n_targets), in bits."""

    source: np.ndarray
    """(n_cases, n_sources, source_history, n_samples)"""
    future: np.ndarray
    """(n_cases, n_targets, n_samples)"""
    past: np.ndarray
    """(n_cases, n_targets, history, n_samples)"""


class Codes(NamedTuple):
    """Discrete samples, each (n_cases, n_rows, n_samples): codes below its size, -1 if missing."""

    source: np.ndarray
    future: np.ndarray
    past: np.ndarray
    source_size: int
    future_size: int
    past_size: int
    n_log_n: np.ndarray
    """n log2 n for every possible count."""


class Embedding(NamedTuple):
    """The target at t, against its own last `history` steps and the source up to t - `lag`."""

    history: int
    source_history: int
    lag: int

    @property
    def span(self) -> int:
        """The steps at the start of a stretch that have no full past."""
        return max(self.history, self.lag + self.source_history - 1)

    def samples(self, series: np.ndarray, lengths: list[int]) -> Samples:
        """Embed (n_cases, n_channels, n_timepoints), joined from stretches of `lengths`."""
        # Position i of the third axis looks i steps back. These are views, not copies.
        lagged = sliding_window_view(series, series.shape[-1] - self.span, axis=-1)[:, :, ::-1]
        parts = (
            lagged[:, :, self.lag : self.lag + self.source_history],
            lagged[:, :, 0],
            lagged[:, :, 1 : self.history + 1],
        )
        if len(lengths) == 1:
            return Samples(*parts)
        starts = np.cumsum(lengths) - lengths
        age = np.arange(series.shape[-1]) - np.repeat(starts, lengths)
        whole = np.flatnonzero(age[self.span :] >= self.span)
        return Samples(*(part.take(whole, axis=-1) for part in parts))


def standardised(series: np.ndarray) -> np.ndarray:
    """Each row (the last axis) with mean 0 and variance 1. A constant row becomes zeros."""
    present = ~np.isnan(series)
    n = np.maximum(present.sum(axis=-1, keepdims=True), 1)
    # Starting from the minimum makes a constant row exactly zero, whatever its level.
    centred = series - np.fmin.reduce(series, axis=-1, keepdims=True)
    where = True if present.all() else present
    centred -= centred.sum(axis=-1, keepdims=True, where=where) / n
    deviation = np.sqrt(np.square(centred).sum(axis=-1, keepdims=True, where=where) / n)
    centred /= np.where(deviation > 0, deviation, 1.0)
    return centred
