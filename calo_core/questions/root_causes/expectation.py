"""What each signal should have been, given its own past and its drivers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calo_core.causal.graph import CausalGraph
from calo_core.causal.model import Model
from calo_core.causal.regression.basis import LINE, NO_TERMS, SOURCE, TARGET, distinct, terms_of
from calo_core.causal.variants import straightened
from calo_core.questions.root_causes.record import Record

_PERSISTENT = 0.3
"""A signal with more autocorrelation gets two lags of its own. Discovery may have left them out
because it removed a trend or a season, which is still there here."""
_FINEST = 0.02
"""In standard deviations. No relation is trusted to hold more exactly, as a controller's would."""
_PROBES = 200
_ROWS_A_TERM = 5


@dataclass(frozen=True, eq=False)
class Expectation:
    """x[j, t] = intercept[j] + sum over i and l of weights[l, i, j] x[i, t - l] + e[j, t].

    The terms are those of discovery, refitted on normal running as it was recorded. Curves are
    replaced by straight lines, as a fault takes them far outside the range they were fitted on.
    A lag that would cross a break reads the first step after it, so five rows lose none.
    """

    record: Record
    model: Model

    @cached_property
    def weights(self) -> np.ndarray:
        return self.model.lag_matrices()

    def drivers(self, target: int) -> np.ndarray:
        """The other signals that its equation reads."""
        return np.setdiff1d(np.flatnonzero(self.weights[:, :, target].any(axis=0)), target)

    def part(self, target: int, *sources: int) -> np.ndarray:
        """(N,): what some signals add to the target's prediction."""
        return self.model.predict(target, self.record.series, sources=sources)

    def errors(self, target: int) -> np.ndarray:
        """(N,): e."""
        return self.record.series.values[target] - self.model.predict(target, self.record.series)

    def spreads(self, target: int, errors: np.ndarray) -> np.ndarray:
        """(N,): the normal size of e, which is larger just after a break."""
        normal = self.record.normal
        lags = np.nonzero(self.weights[:, :, target])[0]
        depth = int(lags.max(initial=0))
        steps = np.flatnonzero(normal.observed[target] & (normal.age >= depth))
        if not len(steps):
            return np.ones(len(errors))
        # n + k over n - k: the error on new data, from that on the data that were fitted.
        fresh = (len(steps) + len(lags) + 1) / max(len(steps) - len(lags) - 1, 1)
        usual = np.mean(errors[steps] ** 2) * fresh
        probes, age = np.meshgrid(steps[:: len(steps) // _PROBES + 1], np.arange(depth + 1))
        cut = self.model.predict(target, steps=probes.ravel(), age=age.ravel()).reshape(age.shape)
        by_age = np.sqrt(usual + np.mean((cut - cut[-1]) ** 2, axis=1) + _FINEST**2)
        return by_age[np.minimum(self.record.series.age, depth)]

    def free_run(self, target: int) -> np.ndarray:
        """The incident as the target's drivers alone would have had it; NaN for a switch.

        A prediction one step ahead follows a fault, as it reads the target's own past. Here each
        error is taken off together with its echo through that past.
        """
        from scipy.signal import lfilter  # slow to import

        record = self.record
        during, own = np.s_[record.split :], self.weights[1:, target, target]
        if record.series.on_off[target] and not record.constant[target]:
            return np.full(record.length, np.nan)
        radius = np.abs(np.roots([1, *-own])).max(initial=1.0)
        memory = [1, *(-own / radius ** np.arange(1, len(own) + 1))]
        echoes = lfilter([1], memory, self.errors(target)[during])
        return record.series.values[target, during] - echoes


def expectation_of(record: Record, graph: CausalGraph | None, usable: np.ndarray) -> Expectation:
    """`usable` is the (D, D) mask of the drivers that an equation may read."""
    normal = record.normal
    analog = ~normal.on_off & ~record.constant
    found = NO_TERMS if graph is None or graph.model is None else _lines(record, graph.model)
    sources, targets = found[:, SOURCE], found[:, TARGET]
    # One switch that follows another is judged by its timing, not by a regression.
    found = found[
        np.where(sources == targets, analog[targets], usable[sources, targets])
        & (analog[sources] | analog[targets])
        & ~record.constant[sources]
    ]
    slow = analog & (np.abs(normal.autocorrelation) > _PERSISTENT) & (normal.periods == 1)
    own = np.flatnonzero(slow)[:, None]
    terms = distinct(np.vstack([found, terms_of(own, LINE, own, np.array([1, 2]))]))
    sizes = np.bincount(terms[:, TARGET], minlength=len(analog))
    enough = normal.samples(2) >= _ROWS_A_TERM * (sizes + 1)
    return Expectation(record, Model(normal, terms[enough[terms[:, TARGET]]]))


def _lines(record: Record, model: Model) -> np.ndarray:
    """The model's terms in the record's numbering, with a line for each curve and each factor."""
    rows = {name: row for row, name in enumerate(record.series.channels)}
    numbers = np.array([rows.get(name, -1) for name in model.series.channels], int)
    lines = straightened(model.terms)
    lines[:, [TARGET, SOURCE]] = numbers[lines[:, [TARGET, SOURCE]]]
    return lines[(lines[:, [TARGET, SOURCE]] >= 0).all(axis=1)]
