"""Shrunken vector autoregressions, run forward by the model's simulator.

Each has a Minnesota prior: a signal is expected to stay where it is, and a weight to be the smaller
the longer its lag, and smaller again if it reads another signal. Half of them model levels, on the
recent steps above all. The others model changes, on all steps, and nothing returns to a level.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from calo_core.base.parallel import thread_map
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import Series, innovations
from calo_core.causal.regression import basis
from calo_core.causal.regression.basis import FORM, LAG, LINE, SOURCE, WIDTHS

_SPREADS = ((0.1, 0.003), (0.2, 0.03), (3, 0.15), (30, 30))
"""The prior deviation of a weight at lag 1, on the signal itself and on another, each in units of
its own errors: from a random walk to plain least squares. See docs/benchmarks/forecast.md."""
PARTS, _HALF_LIFE = 20, 3
"""The steps are cut into parts. For levels, a part counts half as much that many parts later."""
_FIRM = 1e4
"""The precision, for each step, with which a model of changes holds its weights' sums."""
_DRIFT = 10
"""It expects no drift, as firmly as that many steps without one would show."""
_ROOM = 3
"""A path may move by this many of its signal's ranges, and as many again over the data's length."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    series: Series
    """Its signals are the targets, and then waves."""
    columns: np.ndarray
    """The terms that any equation may have. Their target means nothing."""
    reads: np.ndarray
    """(targets, columns): 0 for a term that is left out, 1 for one that is shrunk, and 2 for one
    that there is a reason to expect, which is hardly shrunk."""
    given: list[int]
    """The signals whose future is known, the waves among them."""

    @cached_property
    def edges(self) -> np.ndarray:
        """Of the parts."""
        return np.linspace(0, len(self.series.age), PARTS + 1).astype(int).clip(self._depth)

    def run(self, parts: int, starts: np.ndarray, known: np.ndarray) -> np.ndarray:
        """(members, targets, steps, starts): fitted on the first `parts`, and run from `starts` on.

        `known` is (given, steps, starts).
        """
        back = np.minimum(np.arange(self._depth)[::-1, None], self.series.age[starts - 1])
        past, paths = self.series.values[:, starts - 1 - back], []
        recent = np.tensordot(0.5 ** (np.arange(parts)[::-1] / _HALF_LIFE), self._grams[:parts], 1)
        whole = self._grams[:parts].sum(axis=0)
        members = [
            (whole if changes else recent, changes, *spreads)
            for changes, spreads in product((False, True), _SPREADS)
        ]
        for coefficients, intercepts in thread_map(lambda member: self._fit(*member), members):
            shocks = np.tile(intercepts[:, None, None], (1, *known.shape[1:]))
            shocks[self.given] = known
            path = self._model.simulate(shocks, coefficients[:, None], past=past, held=self.given)
            paths.append(path[: len(self.reads)])
        # A member may explode. Only a scenario far beyond the data may take it far beyond them.
        ranges, count = np.ptp(self.series.values, axis=1)[:, None, None] + 1e-9, len(self.reads)
        pushed = (np.abs(known - past[self.given, -1:]) / ranges[self.given]).max(initial=1)
        ahead = np.arange(known.shape[1])[:, None] / len(self.series.age)
        room, last = (_ROOM * pushed * ranges * (1 + ahead))[:count], past[:count, -1:]
        return np.clip(paths, last - room, last + room)

    def _fit(
        self, gram: np.ndarray, changes: bool, own: float, others: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean of the model's coefficients, and of each signal's intercept."""
        size, (sources, lags) = len(self.columns), self.columns[:, [SOURCE, LAG]].T
        noise, widths, steps = self._noise, WIDTHS[self.columns[:, FORM]], gram[size, size]
        wave = sources >= len(self.reads)
        # In changes, the weights sum to 1 on the signal's own past, and to 0 on each other's.
        summed = np.nonzero((sources[:, None] == sources) * ~wave)
        sums = widths[summed[0]] * widths[summed[1]]
        coefficients, intercepts = [], np.zeros(len(noise))
        for target in np.flatnonzero(self.reads.any(axis=1)):
            reads, itself = self.reads[target], sources == target
            spread = np.where(itself, own, others) / lags.clip(1)
            spread = np.where(reads == 2, spread.clip(1 / lags.clip(1, 3)), spread) / noise[sources]
            precision = np.append(np.where(wave, 1, spread**-2), _DRIFT * changes) + 1e-10 * steps
            at = np.flatnonzero(np.append(reads, 1))
            walk = np.append(itself & (lags == 1), False)[at]
            matrix = gram[: size + 1, : size + 1].copy()
            matrix[summed] += changes * _FIRM * steps * noise[target] ** 2 * sums
            matrix = matrix if len(at) > size else matrix[at][:, at]
            matrix[np.diag_indices(len(at))] += precision[at] + 1e-12
            rest = gram[at, size + 1 + target] - gram[at, at[walk.argmax()]]
            *weights, intercepts[target] = walk + np.linalg.solve(matrix, rest)
            coefficients += weights
        return np.array(coefficients), intercepts

    @cached_property
    def _model(self) -> Model:
        targets, places = np.nonzero(self.reads)
        return Model(self.series, np.column_stack([targets, self.columns[places, FORM:]]))

    @cached_property
    def _depth(self) -> int:
        return basis.reach(self.columns)

    @cached_property
    def _grams(self) -> np.ndarray:
        """For each part, of the columns, a constant and the targets."""
        series, count = self.series, len(self.reads)
        both = np.vstack([self.columns, basis.terms_of(0, LINE, np.arange(count), 0)])
        used = (series.rows(self._depth) & series.observed[:count].any(axis=0)).astype(float)
        grams = []
        for start, stop in pairwise(self.edges):
            table = basis.columns(series.values, both, used[start:stop], start)
            table = np.insert(table, len(self.columns), used[start:stop], axis=0)
            grams.append(table @ table.T)
        return np.array(grams)

    @cached_property
    def _noise(self) -> np.ndarray:
        """(signals,): the usual size of what a signal's own past does not foretell."""
        return innovations(self.series, min(self._depth, 8)).std(axis=1).clip(1e-5)
