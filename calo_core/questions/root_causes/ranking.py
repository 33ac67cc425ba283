"""From departures to the chance that each signal is a cause: two logistic models of a few cues.

The first shares one chance among the signals, P(i) ~ exp(w . cues[i]) (a conditional
logit, McFadden 1974). The second asks of each of the others whether it has a fault of its own,
which its drivers do not account for (Budhathoki et al. 2022). benchmarks/root_cause_weights.py
fits the weights.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from calo_core.questions.root_causes.charts import BLANK, MOVED, SWINGS
from calo_core.questions.root_causes.comparison import Comparison
from calo_core.questions.root_causes.departures import CLEAR, clear_level

Cues = dict[str, np.ndarray]
FIRST = {
    "abnormal": 1.2,
    "strength": 1.62,
    "relative size": 1.79,
    "lead": 1.33,
    "downstream": -2.42,
    "accounted for": -1.4,
    "accounts for others": 1.55,
    "a flag beside a measurement": -1.33,
    "is the symptom": -1.42,
    "moves with the symptom": 0.77,
}
FURTHER = {
    "": -3.33,
    "own peak": 0.95,
    "own duration": 5.15,
    "relative size": 1.48,
    "like a likelier one": -2.51,
    "unlinked signals": -2.39,
    "constant or a switch": -4.74,
}

_CEILING = 100.0
"""Severities level off here: so far out, their size says more of a sensor than of the fault."""
_OPENING = 8
"""An incident is cut into this many parts. In the first, the fault has not reached everything."""
_FOUND = 0.7
"""The trust in a sure link that was found in the data. The user's have 1."""
_KEPT = 0.3
"""The share of its own errors' strength that a signal keeps behind an abnormal driver."""
_QUIET = 10
"""Steps without a clear alarm that part two episodes."""
_STIRRED = 1.5
"""Half-way from the alarm limit, which chance passes now and then, to a clear alarm."""
_MINOR = 0.1
"""An earlier episode with less than this share of the main one's log severity is a glitch."""


class Ranking(NamedTuple):
    chances: np.ndarray
    """(D,) of being the first cause. They add up to 1."""
    further: np.ndarray
    """(D,) the chance of a fault of its own, beside that of a likelier signal."""
    accounts: np.ndarray
    """(D, D) from 0 to 1: how far the source's departure could account for the target's."""
    onsets: np.ndarray
    """(D,) steps of the incident; infinite for a signal that stayed normal."""
    first: int
    """The step before which alarms are taken for glitches."""
    cues: Cues
    unmoved: np.ndarray
    """(D,) mask of the signals that are abnormal only for not following a likelier driver."""


def rank(comparison: Comparison) -> Ranking:
    departures, symptom = comparison.departures, comparison.symptom
    severity = np.array([each.severity for each in departures])
    own = np.array([each.unexplained for each in departures])
    first, start = _beginning(severity)
    onsets = np.array([each.onset(first) for each in departures], float)
    abnormal = np.isfinite(onsets)
    opening = slice(start, start + max((severity.shape[1] - start) // _OPENING, 3))
    strength, unexplained = (_strength(each, first, start) for each in (severity, own))
    trust = np.maximum(comparison.known, _FOUND * comparison.found)
    share = np.minimum(strength[:, None] / strength, 1)
    # In a control loop each end drives the other, so only their errors can tell them apart.
    kept = np.where((trust > 0) & (trust <= trust.T), 1, _KEPT) * unexplained / strength
    traces = np.array([each.scores[0, first : 2 * start - first + 30] for each in departures])
    alike = _correlations(traces) ** 2
    record = comparison.record
    flags = record.constant | record.series.on_off
    measured = onsets[~flags & (severity.max(axis=1) > CLEAR)].min(initial=np.inf)
    cues = {
        "abnormal": abnormal * 1.0,
        "strength": np.log(_log_severity(severity[:, opening]).mean(axis=1) + 0.05),
        "relative size": _relative_size(comparison, first),
        "lead": (onsets[:, None] < onsets) @ strength / strength.sum(),
        "downstream": ((comparison.belief - comparison.belief.T) * share).max(axis=0),
        "accounted for": (trust * share * (1 - kept)).max(axis=0),
        "accounts for others": (trust * share * strength).max(axis=1) / strength.max(),
        # An alarm leaves its constant value by as much as anything can, but only reports.
        "a flag beside a measurement": flags * expit(np.where(abnormal, onsets, 0) - measured + 3),
        "is the symptom": symptom * 1.0,
        "moves with the symptom": alike[:, symptom].max(axis=1, initial=0),
    }
    chances = softmax(_weighed(FIRST, cues))

    places = np.argsort(np.argsort(-chances, kind="stable"))
    likelier = (places[:, None] < places) & abnormal[:, None] & abnormal
    linked = (np.maximum(comparison.belief, comparison.belief.T) * likelier).max(axis=0)
    # A likelier driver may only read wrongly. The signal then departs from its prediction alone.
    misled = (comparison.expectation.weights.any(axis=0) & likelier).any(axis=0)
    alone = np.array([each.by_itself for each in departures])
    own = np.where(misled[:, None], np.minimum(own, alone), own)
    peak = own[:, first:].max(axis=1).clip(1, _CEILING)
    cues |= {
        "": np.ones(len(chances)),
        "own peak": np.log(peak),
        "own duration": (own[:, first:] > 1).mean(axis=1),
        "like a likelier one": (alike * likelier).max(axis=0),
        # With these two, the lack of a link says little: normal running did not show them all.
        "unlinked signals": np.full(len(chances), np.log1p((1 - linked) @ (peak > CLEAR))),
        "constant or a switch": flags * 1.0,
    }
    # What a driver did while its sensor was blank may account for anything.
    blank = abnormal & [each.kind(first) == BLANK for each in departures]
    further = expit(_weighed(FURTHER, cues)) * likelier.any(axis=0)
    further *= 1 - comparison.belief[blank].max(axis=0, initial=0)
    unmoved = misled & (alone[:, first:].max(axis=1) <= _STIRRED)
    return Ranking(chances, further, trust * share, onsets, first, cues, unmoved)


def _weighed(weights: Mapping[str, float], cues: Cues) -> np.ndarray:
    return np.sum([weight * cues[name] for name, weight in weights.items()], axis=0)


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


def _log_severity(severity: np.ndarray) -> np.ndarray:
    return np.log1p(np.minimum(severity, _CEILING, dtype=float) ** 2) / 2


def _strength(severity: np.ndarray, first: int, start: int) -> np.ndarray:
    """The mean of the worst so far against log time, so that the first steps count most."""
    doublings = 2 ** np.arange(int(np.log2(severity.shape[1] - start)) + 2) - 1
    horizons = np.minimum(start + doublings, severity.shape[1] - 1) - first
    so_far = np.maximum.accumulate(severity[:, first:], axis=1)[:, horizons]
    return _log_severity(so_far).mean(axis=1) + 1e-9


def _correlations(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=1, keepdims=True, dtype=float)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    return rows @ rows.T


def _relative_size(comparison: Comparison, first: int) -> np.ndarray:
    """The log of a positive signal's move as a share of its level, if far below the largest such.

    A caller's latency holds only a share of its callee's, and a gauge that is all but constant
    goes far in standard deviations by a move that matters to nothing.
    """
    record, sizes = comparison.record, np.full(len(comparison.departures), np.nan)
    for row, each in enumerate(comparison.departures):
        usual, during = np.split(record.series.raw[row], [record.split])
        during = during[first:][(each.severity[first:] > 1) & ~np.isnan(during[first:])]
        moved = each.kind(first) <= SWINGS or each.kind(first) == MOVED
        if moved and len(during) and not record.series.on_off[row] and np.nanmin(usual) > 0:
            sizes[row] = np.log(np.median(np.abs(during / np.nanmean(usual) - 1)).clip(1e-3, 30))
    return np.fmin(sizes - np.fmax.reduce(sizes) + 1, 0)
