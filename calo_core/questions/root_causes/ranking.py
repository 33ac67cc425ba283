"""From departures to an order: early and strong, not accounted for, and upstream of the symptom.

A channel is a cause where its own mechanism changed (Budhathoki et al. 2022; CIRCA, Li et al.
2022). That alone misleads where the model is imperfect, so it is weighed with timing and the graph.
The shares below were chosen on the tuning suites of docs/benchmarks/root-causes.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

from calo_core.questions.root_causes.comparison import Comparison
from calo_core.questions.root_causes.departures import clear_level

_CEILING = 100.0
"""Severities level off here: so far out, their size says more of a sensor than of the fault."""
_DECAY = 0.85
"""The weight of each doubling of the time since the beginning, against the one before."""
_FOUND = 0.7
"""The trust in a link that was found in the data. The user's have 1."""
_KEPT = 0.3
"""The share of its own errors' weight that a signal keeps behind an abnormal driver."""
_CREDIT = 0.3
"""What a signal gains for accounting for the most abnormal one."""
_ASTRAY = {True: 0.5, False: 0.9}
"""The share that is left without a path to the symptom, by whether the user's graph reaches it."""
_SYMPTOM = 0.7
"""The share that is left to the symptom itself."""
_QUIET = 10
"""Steps without a clear alarm that part two episodes."""
_MINOR = 0.1
"""An earlier episode with less than this share of the main one's log severity is a glitch."""


class Ranking(NamedTuple):
    scores: np.ndarray
    """(D,), the likeliest cause highest."""
    accounts: np.ndarray
    """(D, D) from 0 to 1: how far the source's departure could account for the target's."""
    first: int
    """The step before which alarms are taken for glitches."""


def rank(comparison: Comparison) -> Ranking:
    """A signal's weight is the area under its log severity so far, against log time.

    So the first steps count most, before the fault has reached everything.
    """
    departures, known, symptom = comparison.departures, comparison.known, comparison.symptom
    severity = np.array([each.severity for each in departures])
    own = np.array([each.unexplained for each in departures])
    first, start = _beginning(severity)
    doublings = 2 ** np.arange(int(np.log2(severity.shape[1] - start)) + 2) - 1
    horizons = np.minimum(start + doublings, severity.shape[1] - 1) - first
    weight, unexplained = _area(severity[:, first:], horizons), _area(own[:, first:], horizons)

    trust = np.maximum(known, _FOUND * comparison.found)
    accounts = trust * np.minimum(weight[:, None] / np.maximum(weight, 1e-9), 1)
    # In a control loop each end drives the other, so only their errors can tell them apart.
    kept = np.where((trust > 0) & (trust <= trust.T), 1, _KEPT) * unexplained
    scores = weight - (accounts * (weight - kept)).max(axis=0)
    scores *= 1 + _CREDIT * (accounts * weight).max(axis=1) / max(weight.max(), 1e-9)
    if symptom.any():
        least = _ASTRAY[bool(known[:, symptom].any())]
        scores *= np.where(symptom, _SYMPTOM, least + (1 - least) * _surest_path(trust, symptom))
    return Ranking(scores, accounts, first)


def _beginning(severity: np.ndarray) -> tuple[int, int]:
    """Where the main episode's lead-in begins, and its first clear alarm.

    A lone glitch long before it is no beginning, however large.
    """
    worst, mass = severity.max(axis=0), np.log(np.maximum(severity, 1)).sum(axis=0)
    clear = np.flatnonzero(worst >= clear_level(worst))
    gap = max(_QUIET, len(worst) // 20)
    starts = clear[np.diff(clear, prepend=-gap - 1) > gap]
    masses = np.add.reduceat(mass, starts)
    main = int(np.argmax(masses >= _MINOR * masses.max()))
    earlier = clear[clear < starts[main]].max(initial=-gap) + gap // 2
    alarms = np.append(np.flatnonzero(worst[: starts[main]] > 1), starts[main])
    run_up = alarms[np.diff(alarms, prepend=-gap - 1) > gap][-1]
    return int(max(run_up - gap, earlier, 0)), int(starts[main])


def _area(severity: np.ndarray, horizons: np.ndarray) -> np.ndarray:
    so_far = np.maximum.accumulate(severity, axis=1)[:, horizons].astype(float)
    so_far /= np.sqrt(1 + (so_far / _CEILING) ** 2)
    return np.average(np.log1p(so_far**2) / 2, axis=1, weights=_DECAY ** np.arange(len(horizons)))


def _surest_path(trust: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(D,): the largest product of trust along a path to one of the `ends`."""
    costs = np.where(trust > 0, 1e-9 - np.log(np.maximum(trust, 1e-9)), np.inf)
    graph = csgraph_from_dense(costs.T, null_value=np.inf)
    return np.exp(-dijkstra(graph, indices=np.flatnonzero(ends), min_only=True))
