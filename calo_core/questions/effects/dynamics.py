"""How a change travels through the model, beside what really happened.

With x the data and d the change, d[j, t] = sum over j's terms of c (basis(x + d) - basis(x)). The
noise and all that preprocessing removed are the same with and without the change, and cancel. A
straight line needs no x. For the rest, this is the generalised impulse response of Koop, Pesaran
and Potter (1996), with the data's own histories and shocks.
"""

import networkx as nx
import numpy as np
from numba import njit

from calo_core.causal.model import Model
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    LINE,
    PARTNER,
    PARTNER_LAG,
    PRODUCT,
    SOURCE,
    TARGET,
    curve,
    reach,
)
from calo_core.causal.variants import is_curve, wiring

LONGEST_RUN, SHORTEST_RUN = 1000, 10
_LONG_RUN = 200
_HUGE = 1e60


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
    terms, coefficients, _, inverse, rows, residuals = model.equation(target)
    series, used = model.series, max(int(rows.sum()), 1)
    own, curves = (terms[:, SOURCE] == target) & (terms[:, FORM] == LINE), series.curves
    each = max(curves.degree + 1, 1) if curves else 1
    fitted = each * (len(series.stretches()[0]) if curves else 1)
    room = max(1 - float(own @ coefficients), 0)
    # The response is cut off where the stretch, or the curves' own scale, ends.
    fading = room + 2 * each / (series.typical_length() if curves else used)
    shift = inverse @ own * fitted * (residuals @ residuals / used) / fading
    shift += 2 * own * coefficients / used
    # The correction is of first order, and must not make the signal explode.
    return coefficients + shift * (min(room / (own @ shift), 1) if own @ shift > 0 else 1)


class Dynamics:
    """The equations of some signals, in rising order, run for many paths at once.

    The model's linear terms are single lags. Other signals stay as they were.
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
        local = np.full(count + 1, -1)
        local[signals] = np.arange(len(signals))
        moving = (local[self.terms[:, [SOURCE, PARTNER]]] >= 0).any(axis=1)
        curved = (moving & is_curve(self.terms)).any()
        self.is_linear = not curved and self.series.periods[signals].max() == 1
        # A signal is complete before another reads its present.
        present = wiring(self.terms[self.terms[:, LAG] == 0], count).subgraph(signals)
        self._order = np.array(list(nx.topological_sort(present)))
        self._local, self._moving = local, moving
        self._firsts = np.searchsorted(self.terms[:, TARGET], np.arange(count + 1))
        values = self.series.values
        self._range = np.array([values.min(1), values.max(1)]) if curved else np.zeros((2, count))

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
        series = self.series
        changes = np.pad(pushes, ((0, 1), (self.depth, 0), (0, 0)))
        weights = np.broadcast_to(coefficients, (len(self.terms), states.shape[1]))
        _propagate(
            changes, self._order[self._order != held], self._local, self._firsts, self.terms,
            self._moving, np.array(weights, order="C"), np.array(states, order="C"),
            series.values, self._range, series.periods, series.observed,
        )  # fmt: skip
        return changes[:-1, self.depth :]


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _propagate(
    changes: np.ndarray,
    order: np.ndarray,
    local: np.ndarray,
    firsts: np.ndarray,
    terms: np.ndarray,
    moving: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    values: np.ndarray,
    ranges: np.ndarray,
    periods: np.ndarray,
    observed: np.ndarray,
) -> None:
    """Add the terms' changes, in place. The last row stands for the signals that don't move.

    Past the data's range a curve is unknown, and is kept level.
    """
    depth, paths = changes.shape[1] - len(states), changes.shape[2]
    for step in range(depth, changes.shape[1]):
        now = states[step - depth]
        for target in order:
            out = changes[local[target], step]
            for row in range(firsts[target], firsts[target + 1]):
                if not moving[row]:
                    continue
                form, source, lag = terms[row, FORM], terms[row, SOURCE], terms[row, LAG]
                weight = weights[row]
                change = changes[local[source], step - lag]
                if form == LINE:
                    for path in range(paths):
                        out[path] += weight[path] * change[path]
                    continue
                other, other_lag = terms[row, PARTNER], terms[row, PARTNER_LAG]
                other_change = changes[local[other], step - other_lag]
                low, high = ranges[0, source], ranges[1, source]
                for path in range(paths):
                    x = values[source, now[path] - lag]
                    moved = min(max(x + change[path], low), high)
                    if form == PRODUCT:
                        y = values[other, now[path] - other_lag]
                        both = min(max(y + other_change[path], ranges[0, other]), ranges[1, other])
                        out[path] += weight[path] * (moved * both - x * y)
                    elif change[path] != 0:
                        out[path] += weight[path] * (curve(form, moved) - curve(form, x))
            for path in range(paths):
                # An unstable model must not overflow, nor a faded response turn subnormal.
                size = min(max(out[path], -_HUGE), _HUGE)
                out[path] = size if abs(size) > 1 / _HUGE else 0.0
            if periods[target] > 1:
                for path in range(paths):
                    if not observed[target, now[path]]:
                        out[path] = changes[local[target], step - 1, path]
