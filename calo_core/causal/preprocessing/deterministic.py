"""Deterministic terms: the levels, trends and waves that the clock alone predicts.

Every signal loses the same curves in each stretch. Their span is unchanged by a delay, so a
linear link between two signals is the same link afterwards (Frisch and Waugh).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from calo_core.causal.preprocessing.series import Series

NO_LEVEL = -1
"""The degree of fitting nothing; 0 fits a level and 1 a straight trend."""


def equal_stretches(series: Series) -> Iterator[np.ndarray]:
    """For each length that occurs, the (stretches, length) columns of the stretches that long."""
    starts, stops = series.stretches()
    for length in np.unique(stops - starts):
        yield starts[stops - starts == length, None] + np.arange(length)


def cut(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(D, stretches, length); a view where the stretches follow each other."""
    if columns[-1, -1] - columns[0, 0] + 1 == columns.size:
        return values[:, columns[0, 0] : columns[-1, -1] + 1].reshape(len(values), *columns.shape)
    return values.take(columns, axis=1)


class Curves(NamedTuple):
    """Legendre polynomials, cosines and sines; with `drift`, also those waves times the time."""

    degree: int
    frequencies: Sequence[float] = ()
    """In cycles a step."""
    drift: bool = False

    @property
    def size(self) -> int:
        return self.degree + 1 + (4 if self.drift else 2) * len(self.frequencies)

    def basis(self, length: int) -> np.ndarray:
        """(size, length)"""
        time = np.arange(length) - (length - 1) / 2
        polynomials = legvander(2 * time / length, self.degree).T
        if not len(self.frequencies):
            return np.ascontiguousarray(polynomials)
        # A wave is the product of a slow and a fast one, which spares nearly all the sines.
        side, turn = isqrt(length) + 1, 2j * np.pi * np.array(self.frequencies, float)[:, None]
        slow = np.exp(turn * (time[0] + side * np.arange(side)))
        fast = np.exp(turn * np.arange(side))
        whole = (slow[:, :, None] * fast[:, None]).reshape(len(turn), -1)[:, :length]
        waves = [whole.real, whole.imag]
        drifting = [wave * (time / length) for wave in waves] if self.drift else []
        return np.concatenate([polynomials, *waves, *drifting])

    def residuals(self, series: Series) -> np.ndarray:
        return self.fit(series)[0]

    def fit(self, series: Series) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
        """The residuals, zero at missing cells; per length, (D, stretches, size) coefficients."""
        residuals, fits = series.values * series.observed, []
        for columns in equal_stretches(series):
            basis = self.basis(columns.shape[1])
            block, seen = cut(residuals, columns), cut(series.observed, columns)
            coefficients = _least_squares(block, seen, basis)
            block -= np.tensordot(coefficients, basis, 1)
            block *= seen
            if not np.may_share_memory(block, residuals):
                residuals[:, columns] = block
            fits.append((columns.shape[1], coefficients))
        return residuals, fits


def remove_curves(series: Series, curves: Curves) -> Series:
    """The series less its curves. A signal that they explain entirely comes back as zeros."""
    starts, stops = series.stretches()
    lengths = stops - starts
    series = replace(series, observed=series.observed & np.repeat(lengths > curves.size, lengths))
    residuals = curves.residuals(series)
    remaining = np.vecdot(residuals, residuals)
    exact = remaining < 1e-13 * len(series.age)
    if len(curves.frequencies) and remaining.min() < 1e-4 * len(series.age):
        # A wave's frequency is only estimated, so a clean one leaves a little.
        waves = Curves(curves.degree).residuals(series)
        exact |= remaining < 1e-4 * np.vecdot(waves, waves)
    residuals[exact] = 0
    share = 1 - np.minimum(lengths, curves.size).sum() / len(series.age)
    series = replace(series, independent_share=series.independent_share * share, curves=curves)
    return series.with_values(residuals)


def with_trends_back(series: Series) -> Series:
    """Less its levels and waves alone."""
    assert series.curves is not None
    plain = replace(series, scales=np.ones(len(series.signals))).unadjusted()
    return remove_curves(plain, series.curves._replace(degree=0))


def _least_squares(block: np.ndarray, seen: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """For each row of the (..., length) block, which is zero where not seen."""
    gram = basis @ basis.T
    gram += (1e-11 * gram.diagonal().max() + 1e-300) * np.eye(len(basis))
    products = block @ basis.T
    coefficients = products @ np.linalg.inv(gram)
    for place in zip(*np.nonzero(~seen.all(axis=-1)), strict=True):
        unseen = basis[:, ~seen[place]]
        coefficients[place] = np.linalg.solve(gram - unseen @ unseen.T, products[place])
    return coefficients


def autocorrelation(rows: np.ndarray) -> np.ndarray:
    """Each centred row's autocorrelation at lag 1."""
    return np.vecdot(rows[:, 1:], rows[:, :-1]) / np.maximum(np.vecdot(rows, rows), 1e-300)


def ar_deviance(series: Series, values: np.ndarray, order: int = 6, period: int = 0) -> float:
    """Minus twice the log likelihood of an autoregression, for one signal's centred values.

    A `period` adds that lag, which counts as zero before its stretch began.
    """
    steps = np.flatnonzero(series.age >= order)
    sample, lags = steps[:: len(steps) // 100_000 + 1], np.arange(order + 1 + (period > order))
    lags[order + 1 :] = period
    table = values.take(sample - lags[:, None], mode="clip")
    table[-1] *= series.age[sample] >= lags[-1]
    table -= table.mean(axis=1, keepdims=True)
    precision = np.linalg.inv(table @ table.T + 1e-9 * np.eye(len(lags)))
    return float(-len(steps) * np.log(precision[0, 0]))
