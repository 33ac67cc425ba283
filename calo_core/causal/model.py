"""The fitted dynamics, which every question after discovery is put to."""

from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from calo_core.causal.inference.robust_variance import Sandwich, sandwich
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    FORM,
    KERNELS,
    LAG,
    LINE,
    SOURCE,
    TARGET,
    distinct,
    owners,
    reach,
    run_forward,
    spans,
    terms_of,
)  # fmt: skip
from calo_core.causal.regression.least_squares import (
    Estimate,
    blocks,
    centred_gram,
    residuals_of,
    usable_rows,
)


class Equation(NamedTuple):
    """One target's least-squares fit, in the units of `Series.values`."""

    terms: np.ndarray
    coefficients: np.ndarray
    intercept: float
    inverse: np.ndarray
    """Of the centred terms' Gram matrix. Times the residual variance, it is their covariance."""
    rows: np.ndarray
    """(N,) mask of the steps that were used."""
    residuals: np.ndarray
    """(N,), zero outside `rows`."""


@dataclass(frozen=True, eq=False)
class Model:
    """x[j, t] = intercept[j] + sum over j's terms of coefficient * basis(x, t) + e[j, t].

    x is `series.values`, and signals are numbered as there. The terms are each signal's own past
    and the links that were drawn. Those at lag 0 form no cycle; what an undirected link carries
    is in the residuals' covariance. A hidden driver is a signal that runs one step early, so its
    lag 1 is the present. Equations are fitted when first asked for.
    """

    series: Series
    terms: np.ndarray
    """As in `regression.basis`, sorted by target."""
    within: np.ndarray | None = None
    """(N,) mask of the steps to fit on, if not all."""
    _equations: dict[int, Equation] = field(default_factory=dict, init=False, repr=False)
    _uncertainties: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def with_terms(self, terms: np.ndarray) -> "Model":
        """Other terms, in any order. The equations that stay as they are aren't fitted again."""
        other = Model(self.series, distinct(terms), self.within)
        for target, equation in list(self._equations.items()):
            if np.array_equal(other.of(target), equation.terms):
                other._equations[target] = equation
        return other

    def of(self, target: int, without: int | None = None) -> np.ndarray:
        """One target's terms, less those that read the signal `without`."""
        terms = self.terms[self.terms[:, TARGET] == target]
        return terms if without is None else terms[(owners(terms) != without).all(axis=1)]

    def signals_of(self, channel: str) -> list[int]:
        """One for most channels, several for states in words, and none if it was set aside."""
        return [row for row, each in enumerate(self.series.signals) if each.channel == channel]

    def equation(self, target: int) -> Equation:
        if target not in self._equations and self.is_full:
            self._equations.update(enumerate(_fit_together(self.series, self.of(0), self.within)))
        elif target not in self._equations:
            terms = self.of(target)
            self._equations[target] = fit_equation(self.series, target, terms, self.within)
        return self._equations[target]

    @cached_property
    def is_full(self) -> bool:
        """Whether every equation has the same regressors on the same steps, as in a plain VAR."""
        first, series = self.of(0)[:, FORM:], self.series
        return (
            not series.any_missing
            and series.detrending_bias is None
            and np.array_equal(self.terms[:, FORM:], np.tile(first, (len(self._rows), 1)))
        )

    def uncertainty(self, target: int) -> np.ndarray:
        """The covariance of one equation's coefficients, whether or not its noise is even."""
        if target not in self._uncertainties:
            self._uncertainties[target] = self.sandwich(target).covariance
        return self._uncertainties[target] / self.series.independent_share

    def sandwich(self, target: int, edges: np.ndarray | None = None) -> Sandwich:
        terms, coefficients, _, inverse, rows, _ = self.equation(target)
        sums = sum(table.sum(axis=1) for *_, table in blocks(self.series, target, terms, rows))
        fit = Estimate(
            coefficients, inverse, np.zeros(len(terms) + 1) + sums / max(rows.sum(), 1), rows
        )
        return sandwich(self.series, target, terms, fit, edges)

    def draws(self, target: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, terms) coefficients of one equation that the data allow, in mirrored pairs."""
        sizes, axes = np.linalg.eigh(self.uncertainty(target))
        errors = rng.normal(size=(count // 2, len(sizes))) * np.sqrt(sizes.clip(0)) @ axes.T
        return self.equation(target).coefficients + np.vstack([errors, -errors])

    @cached_property
    def coefficients(self) -> np.ndarray:
        """One for each of `terms`."""
        return np.concatenate([[], *(self.equation(row).coefficients for row in self._rows)])

    @cached_property
    def residuals(self) -> np.ndarray:
        """(D, N); zero where an equation could not be used."""
        rows = [self.equation(row).residuals for row in self._rows]
        return np.reshape(rows, self.series.values.shape)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(D, D), of the residuals, with each equation's degrees of freedom."""
        equations = [self.equation(row) for row in self._rows]
        freedom = np.maximum([each.rows.sum() - len(each.terms) - 1 for each in equations], 1)
        return self.residuals @ self.residuals.T / np.sqrt(np.outer(freedom, freedom))

    def lag_matrices(self, coefficients: np.ndarray | None = None) -> np.ndarray:
        """(..., lags + 1, source, target): the linear terms' weights at lags 0, 1, ...

        Curves and products are left out. Other (..., terms) `coefficients` may be given.
        """
        coefficients = self.coefficients if coefficients is None else coefficients
        count = len(self.series.signals)
        matrices = np.zeros((*coefficients.shape[:-1], reach(self.terms) + 1, count, count))
        for place, (target, form, source, lag) in enumerate(self.terms[:, :4].tolist()):
            if form < len(KERNELS):
                taps = np.trim_zeros(KERNELS[form])
                weights = coefficients[..., place, None] * taps
                matrices[..., lag : lag + len(taps), source, target] += weights
        return matrices

    @property
    def is_linear(self) -> bool:
        """Whether `lag_matrices` hold all of it."""
        return bool(np.all(self.terms[:, FORM] < len(KERNELS)))

    def predict(self) -> np.ndarray:
        """(D, N): each step from its terms, in the user's units; NaN where those are unknown."""
        used = np.array([self.equation(row).rows for row in self._rows])
        fitted = self.series.in_user_units(self.series.values - self.residuals, slice(None))
        return np.where(used, fitted, np.nan)

    def simulate(
        self, starts: np.ndarray, shocks: np.ndarray, coefficients: np.ndarray | None = None
    ) -> np.ndarray:
        """(starts, D, steps) in the user's units: the model run on from the data's own states.

        `starts` are columns of the series with `reach(terms)` steps before them and `steps` after.
        `shocks` are (starts, D, steps), in the residuals' units. Zeros give a forecast, and the
        residuals of those steps give the data again.
        """
        coefficients = self.coefficients if coefficients is None else coefficients
        depth, steps = reach(self.terms), shocks.shape[2]
        past = self.series.values[:, starts[:, None] + np.arange(-depth, 0)].transpose(1, 0, 2)
        intercepts = np.array([self.equation(row).intercept for row in self._rows])
        columns, shocks = starts[:, None] + np.arange(steps), shocks + intercepts[:, None]
        if self.series.detrending_bias is not None:
            shocks += np.nan_to_num(self.series.detrending_bias[:, columns]).transpose(1, 0, 2)
        paths = np.ascontiguousarray(np.concatenate([past, shocks], axis=2))
        run_forward(paths, depth, self.terms[self._causal_order], coefficients[self._causal_order])
        restored = self.series.in_user_units(np.hstack(list(paths[..., depth:])), columns.ravel())
        return restored.reshape(-1, len(starts), steps).transpose(1, 0, 2)

    @property
    def _rows(self) -> range:
        return range(len(self.series.signals))

    @cached_property
    def _causal_order(self) -> np.ndarray:
        """Of the terms, so that a signal is complete before another reads its present."""
        places, numbers = spans(self.terms, len(self._rows)), np.arange(len(self.terms))
        parents = {
            target: self.terms[at][self.terms[at, LAG] == 0, SOURCE].tolist()
            for target, at in enumerate(places)
        }
        order = TopologicalSorter(parents).static_order()
        return np.concatenate([numbers[places[target]] for target in order])


def fit_equation(
    series: Series, target: int, terms: np.ndarray, within: np.ndarray | None = None
) -> Equation:
    """Ordinary least squares on the usable steps, or on those of them `within` an (N,) mask."""
    rows = usable_rows(series, target, terms) & (True if within is None else within)
    gram, means = centred_gram(series, target, terms, rows)
    inverse = np.linalg.pinv(gram[:-1, :-1], rcond=1e-13, hermitian=True)
    coefficients = inverse @ gram[:-1, -1]
    intercept = float(means[-1] - coefficients @ means[:-1])
    residuals = residuals_of(series, target, terms, coefficients, rows)
    return Equation(terms, coefficients, intercept, inverse, rows, residuals)


def _fit_together(series: Series, terms: np.ndarray, within: np.ndarray | None) -> list[Equation]:
    """Every signal on the same terms, from one Gram matrix."""
    size, targets = len(terms), np.arange(len(series.signals))
    rows = usable_rows(series, 0, terms) & (True if within is None else within)
    both = np.vstack([terms, terms_of(0, LINE, targets, 0)])
    gram, means = centred_gram(series, 0, both, rows)
    inverse = np.linalg.pinv(gram[:size, :size], rcond=1e-13, hermitian=True)
    slopes = gram[size:-1, :size] @ inverse
    intercepts, residuals = means[size:-1] - slopes @ means[:size], np.zeros(series.values.shape)
    for steps, used, table in blocks(series, 0, both, rows):
        residuals[:, steps] = table[size:-1] - slopes @ table[:size] - np.outer(intercepts, used)
    own = (np.column_stack([np.full(size, target), terms[:, FORM:]]) for target in targets)
    return [
        Equation(each, slopes[row], float(intercepts[row]), inverse, rows, residuals[row])
        for row, each in enumerate(own)
    ]
