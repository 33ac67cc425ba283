"""The cycles of a recording as waves, which can be carried on past its end."""

import numpy as np

from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.preprocessing.seasons import find_seasons
from calo_core.data.clock import seconds_of
from calo_core.data.dataset import Dataset

_CALENDAR = np.array([1, 7, 365.25]) * 86_400
_OVERTONES = 8
"""Of each period. Twelve months have six, and finer detail than this is seldom steady."""
_FEWEST_SEARCHED = 36


def positions(data: Dataset, case: int) -> np.ndarray:
    """Each time point's steps since the first, with the gaps in the clock counted."""
    steps = np.ones(data.cases[case].shape[1], int)
    if data.breaks is not None and data.skipped is not None:
        steps[data.breaks[case]] += data.skipped[case]
    return steps.cumsum() - 1


def waves_of(values: np.ndarray, data: Dataset, steps: np.ndarray) -> np.ndarray:
    """(waves, steps) for the cycles that (D, N) `values` may have. The caller shrinks them.

    They are those of `data`'s calendar that fit in twice, and those that the values show. The k-th
    overtone has the size 1 / k, so that a smooth cycle is the likelier.
    """
    length, seconds = values.shape[1], seconds_of(data.step)
    # A week of trading days has five steps.
    dated = seconds and data.step and not data.step.unit.startswith("trading")
    periods = [p for p in (_CALENDAR / (seconds or 1)).round(6) if dated and 2 <= p <= length / 2]
    found: list[float] = []
    if length >= _FEWEST_SEARCHED:
        plain = Dataset([values], [*map(str, range(len(values)))])
        period, found = find_seasons(gather(plain, inspect=False, every=True), periods)
        periods += [period] * bool(period)
    sizes: dict[float, float] = {}
    overtones = [(k / p, 1 / k) for k in range(1, _OVERTONES + 1) for p in periods if 2 * k <= p]
    for frequency, size in [*overtones, *((each, 1.0) for each in found)]:
        if all(abs(frequency - other) > 0.5 / length for other in sizes):
            sizes[frequency] = size
    waves = np.exp(2j * np.pi * np.outer([*sizes], steps)) * np.array([*sizes.values()])[:, None]
    return np.vstack([waves.real, waves.imag])
