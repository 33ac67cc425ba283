"""Control charts of one signal: its moving mean and its moving spread, over several windows.

Each chart is divided by its alarm limit, so a severity above 1 is an alarm. The limit is a
prediction interval from normal running: the chart's own standard deviation there, times Student's
quantile for as many independent stretches as normal running holds. A signal that wanders or trends
holds few, so its level must go very far before that counts.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import fdtri, stdtrit

HIGH, LOW, SWINGS, FROZEN, MOVED, MISSED, STRAY, BLANK = range(8)
"""The ways in which a signal can be abnormal."""
NEVER = 60.0
"""The severity of something that normal running never does."""

_GROWTH = 3
_STRETCHES = 8
"""Normal running is cut into this many to see how much of a chart's variance is slow."""
_LONGEST = 729
_CLIP = 8.0
"""In standard deviations, for the moving charts: a wild reading must not pass for a long fault."""


class Chart(NamedTuple):
    severity: np.ndarray
    """(N,) in multiples of the alarm limit."""
    kind: np.ndarray
    """(N,) what is most abnormal at each step."""
    back: np.ndarray
    """(N,) how many steps that evidence reaches back."""


def quiet(steps: int) -> Chart:
    return Chart(np.zeros(steps, np.float32), np.zeros(steps, np.int8), np.zeros(steps, np.int32))


def worse(first: Chart, second: Chart, named: np.ndarray | bool = False) -> Chart:
    """The higher severity at each step, with its kind. Where `named`, the kind is the second's."""
    take = (second.severity > first.severity) | named
    kind, back = np.where(take, second.kind, first.kind), np.where(take, second.back, first.back)
    return Chart(np.maximum(first.severity, second.severity), kind, back)


def chart_of(
    scores: np.ndarray, observed: np.ndarray, age: np.ndarray, split: int, risk: float
) -> Chart:
    """Of standardised `scores`. All alarms after column `split` together have about that `risk`."""
    length, chart = len(scores) - split, quiet(len(scores))
    longest = max(min(length, split // (2 * _STRETCHES), _LONGEST), 1)
    widths = [w for w in (_GROWTH**power for power in range(7)) if w <= longest]
    scores = scores * observed
    tame = scores.clip(-_CLIP, _CLIP)
    counts, whole, sums, squares = (
        np.append(0.0, np.cumsum(each)) for each in (observed, scores, tame, tame**2)
    )
    readings = max(counts[split], 2)
    slow = _moments(sums, counts, max(split // _STRETCHES, 1), split)[1]
    for width in widths:
        chance = risk / (2 * len(widths) * max(length / width, 1))
        totals = whole if width == 1 else sums
        mean, variance = _moments(totals, counts, width, split)
        # No window is steadier than it would be if the steps were independent.
        variance = max(variance, 1 / width)
        independent = _STRETCHES * (variance / max(slow, 1e-12) - 1) + 3
        freedom = np.clip(independent, 3, max(min(readings, split / width), 3)) - 1
        limit = -stdtrit(freedom, chance / 2) * np.sqrt(variance * (1 + 1 / freedom))
        _raise(totals, counts, age, width, split, False, mean, limit, *chart)
        if width == 1:
            scale_freedom = freedom
            continue
        power, variance = _moments(squares, counts, width, split)
        power = max(power, 1.0)
        # A mean square is about chi-squared, with the freedom that its variance gives.
        within = np.clip(2 * power**2 / max(variance, 1e-12), 1, width)
        ratio = fdtri(within, min(scale_freedom, within * split / width), 1 - chance)
        usual = np.sqrt(power)
        limit = usual * (np.sqrt(ratio) - 1)
        _raise(squares, counts, age, width, split, True, usual, limit, *chart)
    return chart


def run_chart(steps: np.ndarray, begins: np.ndarray, length: int, split: int, kind: int) -> Chart:
    """Of the runs that some `steps` form: one is abnormal, from its first step, if it lasts over
    twice as long as any in normal running. `begins` marks the steps that start a run."""
    chart, runs = quiet(length), np.cumsum(begins)
    lengths = np.bincount(runs)[runs]
    limit = 2 * lengths[steps < split].max(initial=0) + 3
    chart.severity[steps], chart.kind[:] = np.minimum((lengths / limit) ** 2, NEVER), kind
    return chart


@njit(nogil=True, cache=True, error_model="numpy")
def _moments(totals: np.ndarray, counts: np.ndarray, width: int, split: int) -> tuple[float, float]:
    """The mean and the variance of a moving mean in normal running."""
    number, total, squares = 0, 0.0, 0.0
    for stop in range(width, split + 1, width // 4 + 1):
        count = counts[stop] - counts[stop - width]
        if count > 0:
            value = (totals[stop] - totals[stop - width]) / count
            number, total, squares = number + 1, total + value, squares + value * value
    mean = total / max(number, 1)
    return mean, max(squares / max(number, 1) - mean * mean, 0.0)


@njit(nogil=True, cache=True, error_model="numpy")
def _raise(
    totals: np.ndarray,
    counts: np.ndarray,
    age: np.ndarray,
    width: int,
    split: int,
    spread: bool,
    mean: float,
    limit: float,
    severity: np.ndarray,
    kind: np.ndarray,
    back: np.ndarray,
) -> None:
    for t in range(len(severity)):
        if counts[t + 1] == counts[t] or (t < split and t + 1 < width):
            continue
        # What came before a stretch of the incident is taken to have been as usual.
        start = max(t + 1 - width, t - age[t] if t >= split else 0)
        before = width - (t + 1 - start)
        total = totals[t + 1] - totals[start] + before * (mean * mean if spread else mean)
        value = total / (counts[t + 1] - counts[start] + before)
        excess = (np.sqrt(max(value, 0.0)) if spread else value) - mean
        size = (excess if spread else abs(excess)) / limit
        # Whether it is higher is a coin's toss, so choosing values is faster than branching.
        higher, way = size > severity[t], SWINGS if spread else HIGH if excess > 0 else LOW
        kind[t] = way if higher else kind[t]
        back[t] = width if higher else back[t]
        severity[t] = size if higher else severity[t]


def change_point(scores: np.ndarray) -> int:
    """The likeliest first step of a change that lasts to the end of standard normal `scores`.

    It maximises the likelihood ratio of a new mean and a larger variance v over the last n steps,
    sum(z^2) - n log v - sum((z - mean)^2) / v (Hinkley 1970).
    """
    backwards, counts = scores[::-1], np.arange(1, len(scores) + 1)
    squares = np.cumsum(backwards**2)
    scatter = squares - np.cumsum(backwards) ** 2 / counts
    variance = np.maximum(scatter / counts, 1)
    ratio = squares - counts * np.log(variance) - scatter / variance
    return len(scores) - 1 - int(ratio.argmax())
