"""How a change travels through the model, beside what really happened.

With x the data and d the change, d[j, t] = sum over j's terms of c (basis(x + d) - basis(x)). The
noise and all that preprocessing removed are the same with and without the change, and cancel. A
straight line needs no x. For the rest, this is the generalised impulse response of Koop, Pesaran
and Potter (1996), with the data's own histories and shocks.
"""

from functools import cached_property

import networkx as nx
import numpy as np

from calo_core.causal.model import Model
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    PARTNER,
    PARTNER_LAG,
    SOURCE,
    SUM,
    TARGET,
    columns,
    reach,
    terms_of,
)
from calo_core.causal.responses.variants import is_curve, wiring

LONGEST_RUN, SHORTEST_RUN = 1000, 10
_LONG_RUN = 200


def longest_run(model: Model) -> int:
    """How many steps are worth following unasked: a fifth of a recording is the most it shows."""
    depth = reach(model.terms)
    steps = min(max(_LONG_RUN, 3 * depth), model.series.typical_length() // 5)
    return min(max(steps, SHORTEST_RUN, 2 * depth), LONGEST_RUN)


def unbiased(model: Model, target: int) -> np.ndarray:
    """One equation's coefficients, less the bias that makes a signal's memory look short.

    Each level or trend that was fitted ties the errors to the target's own lags, by the errors'
    variance times the sum of its response to them (Nickell 1981). For an autoregression with a
    mean the bias is then (1 + a) / n, and Kendall's (1954) further 2a / n holds without one.
    """
    series, (terms, coefficients, _, inverse, rows, residuals) = (
        model.series,
        model.equation(target),
    )
    used, curves = max(np.count_nonzero(rows), 1), series.curves
    own = (terms[:, SOURCE] == target) & ~is_curve(terms)
    lags = own * np.where(terms[:, FORM] == SUM, terms[:, LAG], 1)
    each = curves.degree + 1 if curves else 1
    fitted = each * (len(series.stretches()[0]) if curves else 1)
    # The response is cut off where the stretch, or the curves' own scale, ends.
    length = series.typical_length() if curves else used
    fading = max(1 - lags @ coefficients, 0) + 2 * each / length
    shift = inverse @ lags * fitted * (residuals @ residuals / used) / fading
    shift += 2 * own * coefficients / used
    # The correction is of first order, and must not make the signal explode.
    room = max(1 - lags @ coefficients, 0)
    return coefficients + shift * min(room / max(lags @ shift, 1e-300), 1)


class Dynamics:
    """The equations of some signals, run for many paths at once.

    The model's linear terms are single lags or sums. Other signals stay as they were.
    `textbook` takes the coefficients of least squares as they are.
    """

    def __init__(self, model: Model, signals: list[int], textbook: bool = False) -> None:
        self.model, self.series, self.signals = model, model.series, signals
        self.terms = np.vstack([model.of(signal) for signal in signals])
        self.depth = reach(self.terms)
        self.coefficients = np.concatenate(
            [
                model.equation(row).coefficients if textbook else unbiased(model, row)
                for row in signals
            ]
        )
        count = len(self.series.signals)
        self._local = np.full(count + 1, len(signals))
        self._local[signals] = np.arange(len(signals))
        moving = (self._local[self.terms[:, [SOURCE, PARTNER]]] < len(signals)).any(axis=1)
        curved, summed = is_curve(self.terms), self.terms[:, FORM] == SUM
        self.is_linear = not (moving & curved).any() and self.series.periods[signals].max() == 1
        widths = np.where(summed, self.terms[:, LAG], 1) * (moving & ~curved)
        taps, back = np.nonzero(np.arange(max(widths.max(initial=0), 1)) < widths[:, None])
        lags, curves = self.terms[taps, LAG] - back, np.flatnonzero(moving & curved)
        present = wiring(self.terms[self.terms[:, LAG] == 0], count).subgraph(signals)
        # A signal is complete before another reads its present.
        self._layers = []
        for layer in nx.topological_generations(present):
            inside = np.isin(self.terms[:, TARGET], layer)
            own = inside[taps]
            self._layers.append((self._local[layer], taps[own], lags[own], curves[inside[curves]]))

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(terms, count) coefficients that the data allow."""
        model = self.model
        errors = [
            model.draws(row, count, rng) - model.equation(row).coefficients for row in self.signals
        ]
        return (self.coefficients + np.hstack(errors)).T

    def states(self, count: int, steps: int, usable: np.ndarray | bool = True) -> np.ndarray:
        """(steps, up to `count`) columns of the series: runs that start at `usable` steps.

        A run that meets the end of its stretch stays at the last state.
        """
        starts = np.flatnonzero(self.series.rows(self.depth) & usable)
        if len(starts) > count:
            starts = np.sort(np.random.default_rng(0).choice(starts, count, replace=False))
        stops = self.series.stretches()[1]
        last = stops[np.searchsorted(stops, starts, side="right")] - 1
        return np.minimum(starts + np.arange(steps)[:, None], last)

    def run(
        self,
        pushes: np.ndarray,
        coefficients: np.ndarray,
        states: np.ndarray,
        held: int | None = None,
    ) -> np.ndarray:
        """(signals, steps, paths) changes, in the units of `Series.values`.

        `pushes` have that shape, `coefficients` are (terms, paths) and `states` (steps, paths).
        The signal `held` follows its pushes alone.
        """
        depth, local, terms = self.depth, self._local, self.terms
        # The last row stands for all the signals that don't move.
        changes = np.pad(pushes, ((0, 1), (depth, 0), (0, 0)))
        coefficients = coefficients * (terms[:, TARGET] != held)[:, None]
        slower = [row for row in self.signals if self.series.periods[row] > 1 and row != held]
        layers = []
        for rows, taps, lags, curves in self._layers:
            targets, firsts = np.unique(local[terms[taps, TARGET]], return_index=True)
            waiting = [row for row in slower if local[row] in rows]
            lines = targets, firsts, local[terms[taps, SOURCE]], lags, coefficients[taps]
            layers.append((lines, curves, waiting))
        for step, now in enumerate(states, depth):
            for (targets, firsts, sources, lags, weights), curves, waiting in layers:
                if len(lags):
                    parts = changes[sources, step - lags] * weights
                    changes[targets, step] += np.add.reduceat(parts, firsts)
                if len(curves):
                    parts = self._bend(terms[curves], changes, step, now) * coefficients[curves]
                    np.add.at(changes[:, step], local[terms[curves, TARGET]], parts)
                for row in waiting:
                    unread = ~self.series.observed[row, now]
                    changes[local[row], step, unread] = changes[local[row], step - 1, unread]
        return changes[:-1, depth:]

    def _bend(
        self, terms: np.ndarray, changes: np.ndarray, step: int, now: np.ndarray
    ) -> np.ndarray:
        """basis(x + d) - basis(x). Past the data's range a curve is unknown, and is kept level."""
        signals = terms[:, [SOURCE, PARTNER]].T.ravel()
        lags = terms[:, [LAG, PARTNER_LAG]].T.ravel()
        before = self.series.values[signals[:, None], now - lags[:, None]]
        after = before + changes[self._local[signals], step - lags]
        after = after.clip(*self._range[:, signals, None])
        own, ones = np.arange(len(terms)), np.ones(len(now))
        at_once = terms_of(0, terms[:, FORM], own, 0, own + len(terms), 0)
        return columns(after, at_once, ones, 0) - columns(before, at_once, ones, 0)

    @cached_property
    def _range(self) -> np.ndarray:
        return np.array([self.series.values.min(axis=1), self.series.values.max(axis=1)])
