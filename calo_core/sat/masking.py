"""Held-out forecasts, with a source or one of its lags masked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calo_core.sat.temporal_attention import Design

FOLDS, _BLOCKS = 5, 20


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each step is forecast with coefficients from the other folds, which are made of blocks."""

    design: Design

    @cached_property
    def folds(self) -> np.ndarray:
        """(N,)"""
        steps = len(self.design.rows)
        return np.arange(steps) * _BLOCKS // steps % FOLDS

    @cached_property
    def _grams(self) -> np.ndarray:
        """Per fold, that of the other folds' columns and, lastly, target."""
        table = np.vstack([self.design.columns, self.design.target])
        own = [table[:, self.folds == fold] for fold in range(FOLDS)]
        grams = np.array([part @ part.T for part in own])
        return grams.sum(axis=0) - grams

    def coefficients(self, masked: int | None = None) -> np.ndarray:
        """(K, N): those that each step is forecast with. They are solved anew without `masked`."""
        kept = np.ones(len(self.design.columns)) if masked is None else ~self.design.of(masked)
        inverses = np.linalg.pinv(self._grams[:, :-1, :-1] * np.outer(kept, kept), 1e-12, True)
        return (inverses @ self._grams[:, :-1, -1:])[self.folds, :, 0].T

    def errors(self, masked: int | None = None) -> np.ndarray:
        """(N,): the target less its forecast; zero at the steps that cannot be used."""
        return self.design.target - (self.coefficients(masked) * self.design.columns).sum(axis=0)


def steady_share(masked: np.ndarray, whole: np.ndarray) -> float:
    """1 - 1 / z^2 of the mean gain (James and Stein): a gain on a few steps is mostly luck."""
    gains = masked**2 - whole**2
    return max(1 - len(gains) * gains.var() / (gains.sum() ** 2 + 1e-300), 0)


def granger_index(masked: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """ln(sum of squared errors with the mask / without), along the last axis (Geweke 1984)."""
    return np.log((np.vecdot(masked, masked) + 1e-12) / (whole @ whole + 1e-12))
