"""The fitted dynamics, which every question after discovery is put to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression import basis
from calo_core.causal.regression.basis import FORM, KERNELS, LAG, LINE, SOURCE, TARGET
from calo_core.causal.regression.least_squares import (
    Estimate,
    blocks,
    centred_gram,
    solve,
    usable_rows,
)
from calo_core.causal.regression.robust_variance import Sandwich, sandwich
from calo_core.causal.simulation import predicted, propagate


class Equation(NamedTuple):
    """One target's least-squares fit, in the units of `Series.values`."""

    terms: np.ndarray
    coefficients: np.ndarray
    means: np.ndarray
    """Of the terms, and lastly of the target."""
    inverse: np.ndarray
    """Of the centred terms' Gram matrix. Times the residual variance, it is their covariance."""
    rows: np.ndarray
    """(N,) mask of the steps that were used."""
    residuals: np.ndarray
    """(N,), zero outside `rows`."""

    @property
    def intercept(self) -> float:
        return float(self.means[-1] - self.coefficients @ self.means[:-1])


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
    _others: dict[Callable, Series] = field(default_factory=dict, repr=False)
    _equations: dict[int, Equation] = field(default_factory=dict, init=False, repr=False)
    _uncertainties: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def with_terms(self, terms: np.ndarray) -> "Model":
        """Other terms, in any order. The equations that stay as they are aren't fitted again."""
        other = Model(self.series, basis.distinct(terms), self.within, self._others)
        for target, equation in list(self._equations.items()):
            if np.array_equal(other.of(target), equation.terms):
                other._equations[target] = equation
        return other

    def on(self, change: Callable[[Series], Series]) -> "Model":
        """The same terms on `change(series)`, which is worked out once for all questions."""
        if change not in self._others:
            self._others[change] = change(self.series)
        return Model(self._others[change], self.terms, self.within)

    def of(self, target: int, without: int | None = None) -> np.ndarray:
        """One target's terms, less those that read the signal `without`."""
        terms = self.terms[self.terms[:, TARGET] == target]
        return terms if without is None else terms[(basis.owners(terms) != without).all(axis=1)]

    def signals_of(self, channel: str) -> list[int]:
        """One for most channels, several for states in words, and none if it was set aside."""
        return [row for row, each in enumerate(self.series.signals) if each.channel == channel]

    def equation(self, target: int) -> Equation:
        if target not in self._equations:
            targets = self._rows if self.is_full else [target]
            fitted = fit_equations(self.series, targets, self.of(target), self.within)
            self._equations.update(zip(targets, fitted, strict=True))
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
        terms, coefficients, means, inverse, rows, _ = self.equation(target)
        fit = Estimate(coefficients, inverse, means, rows)
        return sandwich(self.series, target, terms, fit, edges)

    def draws(self, target: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, terms) coefficients of one equation that the data allow, in mirrored pairs."""
        sizes, axes = np.linalg.eigh(self.uncertainty(target))
        # The symmetric root, as rounding decides the axes' signs and would change the draws.
        root = axes * np.sqrt(sizes.clip(0)) @ axes.T
        errors = rng.normal(size=(count // 2, len(sizes))) @ root
        return self.equation(target).coefficients + np.vstack([errors, -errors])

    @cached_property
    def coefficients(self) -> np.ndarray:
        """One for each of `terms`."""
        return np.concatenate([[], *(self.equation(row).coefficients for row in self._rows)])

    @cached_property
    def residuals(self) -> np.ndarray:
        """(D, N); zero where an equation could not be used."""
        rows = [self.equation(row).residuals for row in self._rows]
        return np.reshape(rows, (len(rows), len(self.series.age)))

    @cached_property
    def covariance(self) -> np.ndarray:
        """(D, D), of the residuals, with each equation's degrees of freedom."""
        equations = [self.equation(row) for row in self._rows]
        freedom = np.maximum([each.rows.sum() - len(each.terms) - 1 for each in equations], 1)
        return self.residuals @ self.residuals.T / np.sqrt(np.outer(freedom, freedom))

    def lag_weights(self, target: int) -> np.ndarray:
        """(lags + 1, source): an equation's weights at lags 0, 1, ..., less curves and products."""
        terms, coefficients, *_ = self.equation(target)
        weights = np.zeros((basis.reach(terms) + 1, len(self.series.signals)))
        for (form, source, lag), value in zip(terms[:, 1:4].tolist(), coefficients, strict=True):
            if form < len(KERNELS):
                taps = np.trim_zeros(KERNELS[form])
                weights[lag : lag + len(taps), source] += value * taps
        return weights

    def lag_matrices(self) -> np.ndarray:
        """(lags + 1, source, target): every equation's `lag_weights`."""
        matrices = np.zeros((basis.reach(self.terms) + 1, len(self._rows), len(self._rows)))
        for target in self._rows:
            weights = self.lag_weights(target)
            matrices[: len(weights), :, target] = weights
        return matrices

    def predict(
        self,
        target: int,
        series: Series | None = None,
        *,
        sources: Sequence[int] | np.ndarray | None = None,
        steps: np.ndarray | None = None,
        age: np.ndarray | None = None,
    ) -> np.ndarray:
        """One signal from its terms, one step ahead, in the units of `Series.values`.

        Args:
            target: The signal.
            series: Other steps of the same signals than those that were fitted.
            sources: Gives only what these signals add, without the intercept.
            steps: Its columns; all by default.
            age: For each of them, the furthest that a lag reads back. By default a lag that would
                cross a break reads the first step after it.
        """
        series, equation = series or self.series, self.equation(target)
        steps = np.arange(len(series.age)) if steps is None else steps
        terms, weights = equation.terms, equation.coefficients
        if sources is not None:
            read = np.equal.outer(terms[:, SOURCE], sources).any(axis=1)
            terms, weights = terms[read], weights[read]
        age = series.age[steps] if age is None else age
        total = predicted(series.values, terms, weights, steps, age)
        if sources is None:
            bias = series.detrending_bias
            total += equation.intercept + (0 if bias is None else bias[target, steps])
        return total

    def simulate(
        self,
        shocks: np.ndarray,
        coefficients: np.ndarray | None = None,
        *,
        signals: Sequence[int] | None = None,
        beside: np.ndarray | None = None,
        past: np.ndarray | None = None,
        held: Sequence[int] = (),
    ) -> np.ndarray:
        """Run many paths at once: (signals, steps, paths), in the units of `Series.values`.

        Beside the data x, a path is the change d[j, t] = shock + sum over j's terms of
        c (basis(x + d) - basis(x)). The noise and all that preprocessing removed cancel. This is
        the generalised impulse response of Koop, Pesaran and Potter (1996).

        Args:
            shocks: (signals, steps, paths). From a `past`, they must hold the intercepts too.
            coefficients: (terms of those signals, paths or 1); the fitted ones by default.
            signals: Those that move, in rising order; all by default.
            beside: (steps, paths) columns of the series. The paths are then changes from these.
            past: (signals, at least `reach(terms)`, paths or 1) values to go on from, or zeros.
            held: Signals that follow their shocks alone.
        """
        series, signals = self.series, self._rows if signals is None else signals
        local = np.full(len(self._rows) + 1, -1)
        local[signals] = np.arange(len(signals))
        moves = local[self.terms[:, TARGET]] >= 0
        terms = self.terms[moves]
        weights = self.coefficients[moves, None] if coefficients is None else coefficients
        weights = np.array(np.broadcast_to(weights, (len(terms), shocks.shape[2])), order="C")
        depth = basis.reach(terms)
        paths = np.zeros((len(signals) + 1, depth + shocks.shape[1], shocks.shape[2]))
        paths[:-1, :depth], paths[:-1, depth:] = 0 if past is None else past[:, -depth:], shocks
        order = np.array([row for row in self._order if local[row] >= 0 and row not in held], int)
        states = np.zeros(shocks.shape[1:], int) if beside is None else np.array(beside, order="C")
        propagate(
            paths, order, local, terms, weights, states, beside is not None, series.values,
            self._ranges, series.observed, series.periods > 1,
        )  # fmt: skip
        return paths[:-1, depth:]

    @property
    def _rows(self) -> range:
        return range(len(self.series.signals))

    @cached_property
    def _ranges(self) -> np.ndarray:
        """(2, D): each signal's least and greatest value, where curves need them."""
        curved = (self.terms[:, FORM] >= len(KERNELS)).any()
        values = self.series.values[:, : None if curved else 1]
        return np.array([values.min(axis=1), values.max(axis=1)])

    @cached_property
    def _order(self) -> list[int]:
        """Of the signals, so that one is complete before another reads its present."""
        sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(self._rows, ()))
        for target, source in self.terms[self.terms[:, LAG] == 0][:, [TARGET, SOURCE]].tolist():
            sorter.add(target, source)
        return list(sorter.static_order())


def fit_equations(
    series: Series, targets: Sequence[int], terms: np.ndarray, within: np.ndarray | None = None
) -> list[Equation]:
    """Least squares of each target on the same terms, from one Gram matrix.

    It uses the last target's usable steps, or those of them `within` an (N,) mask.
    """
    size, last = len(terms), targets[-1]
    rows = usable_rows(series, last, terms) & (True if within is None else within)
    both = np.vstack([terms, basis.terms_of(last, LINE, np.array(targets[:-1], int), 0)])
    gram, means = centred_gram(series, last, both, rows)
    slopes, inverse = solve(gram, size)
    intercepts = means[size:] - slopes @ means[:size]
    residuals = np.zeros((len(targets), len(rows)))
    for steps, used, table in blocks(series, last, both, rows):
        residuals[:, steps] = table[size:] - slopes @ table[:size] - intercepts[:, None] * used
    own = (np.column_stack([np.full(size, target), terms[:, FORM:]]) for target in targets)
    return [
        Equation(each, slopes[at], means[[*range(size), size + at]], inverse, rows, residuals[at])
        for at, each in enumerate(own)
    ]
