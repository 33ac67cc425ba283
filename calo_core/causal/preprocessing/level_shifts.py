"""Sudden, lasting changes of level, such as a recalibrated sensor."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calo_core.causal.preprocessing.deterministic import ar_deviance
from calo_core.causal.preprocessing.series import Series

_MOST_SHIFTS = 5
_CLEARLY = 6.5
"""In robust standard deviations of the change from one window to the next."""


def find_level_shifts(series: Series) -> dict[int, int]:
    """The columns at which a new level starts, in order, each with the channel that shows it.

    Many shifts are the signal itself, as in a valve's setting, and then none is returned.
    """
    count, steps = series.values.shape
    size = int(np.clip(series.typical_length() // 100, 4, 500))
    blocks, window = steps // size, 5
    if blocks < 8 * window:
        return {}
    means = series.values[:, : blocks * size].reshape(count, blocks, size) @ np.full(size, 1 / size)
    # Medians of the blocks before and after: a passing burst moves neither.
    levels = np.sort(sliding_window_view(means, window, axis=1))[..., window // 2]
    changes = levels[:, window:] - levels[:, :-window]
    last = 2 * window * size - 1
    unbroken = series.age[last::size][: changes.shape[1]] >= last
    if unbroken.sum() < 4 * window:
        return {}
    changes, places = changes[:, unbroken], np.flatnonzero(unbroken) + window
    middle = changes.shape[1] // 2
    changes = np.abs(changes - np.partition(changes, middle)[:, middle, None])
    spread = np.partition(changes, middle)[:, middle, None] / 0.6745
    clear = changes > np.maximum(_CLEARLY * spread, 0.7)

    shifts: dict[int, int] = {}
    for channel in np.flatnonzero(clear.any(axis=1)).tolist():
        marked, values = places[clear[channel]], series.values[channel]
        runs = np.split(marked, np.flatnonzero(np.diff(marked) > window) + 1)
        if len(runs) > _MOST_SHIFTS:
            return {}
        for run in runs:
            start, stop = (run[0] - window) * size, (run[-1] + window) * size
            shift = int(start + _split(values[start:stop]))
            # If the level soon returns, undoing the shift only makes one where there was none.
            height = values[shift:stop].mean() - values[start:shift].mean()
            undone = values - height * (np.arange(steps) >= shift)
            gain = ar_deviance(series, values) - ar_deviance(series, undone)
            lasts = gain > 2 * np.log(steps * count)
            if lasts and all(abs(shift - other) > 1 for other in shifts):
                shifts[shift] = channel
        if len(shifts) > _MOST_SHIFTS:
            return {}
    return dict(sorted(shifts.items()))


def _split(values: np.ndarray) -> int:
    """Where two levels fit best."""
    before = np.arange(1, len(values))
    sums = np.cumsum(values - values.mean())[:-1]
    return int(np.argmax(sums**2 / (before * (len(values) - before)))) + 1
