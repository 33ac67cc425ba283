"""The links that act differently in the incident."""

from typing import NamedTuple

import numpy as np

from calo_core.causal.regression.least_squares import solve
from calo_core.questions.root_causes.expectation import Expectation

_FEWEST_STEPS = 30
_LEAST_CHANGE = 0.4
_SURE = 4.0
"""In standard errors, of both fits together."""
_MENDED = 1.5
"""With the new gain, the errors' variance must be back within this multiple of normal."""


class Change(NamedTuple):
    source: int
    target: int
    gain: float
    """The link's effect as a multiple of its normal one; NaN for a switch that broke its rule."""


def changed_gains(expectation: Expectation, target: int, onset: int) -> list[Change]:
    """Regress the target's errors from `onset` on each driver's part of its prediction.

    A slope d means that the link acts 1 + d times as strongly (Chow 1960). A disturbance also
    moves with the drivers that respond to it, so a level and a drift are fitted too, and a change
    counts only if it accounts for the errors.
    """
    record, sources = expectation.record, expectation.drivers(target)
    series = record.series
    depth = np.flatnonzero(expectation.weights[:, :, target].any(axis=1)).max(initial=0)
    steps = np.flatnonzero(series.observed[target] & (series.age >= depth))
    normal, during = steps[steps < record.split], steps[steps >= record.split + onset]
    if not len(sources) or min(len(during), len(normal)) < _FEWEST_STEPS + 2 * len(sources):
        return []
    parts = np.array([expectation.part(target, source) for source in (*sources, target)])
    errors = expectation.errors(target)

    def fit(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        table = np.vstack([parts[:, rows], np.linspace(-1, 1, len(rows)), np.ones(len(rows))])
        both = np.vstack([table, errors[rows]])
        (slopes,), inverse = solve(both @ both.T, len(table))
        variance = float(np.mean((errors[rows] - slopes @ table) ** 2))
        return slopes, variance * inverse.diagonal(), variance

    (_, doubt_before, usual), (slopes, doubt, left) = fit(normal), fit(during)
    changed = np.abs(slopes) > np.maximum(_SURE * np.sqrt(doubt + doubt_before), _LEAST_CHANGE)
    return [
        Change(int(source), target, 1 + float(slopes[place]))
        for place, source in enumerate(sources)
        if changed[place] and left <= _MENDED * usual
    ]
