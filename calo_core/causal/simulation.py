"""The two kernels behind `Model.predict` and `Model.simulate`: one step ahead, and many."""

import numpy as np
from numba import njit

from calo_core.causal.regression.basis import KERNELS, PRODUCT, WIDTHS, curve

_HUGE = 1e60


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def predicted(
    values: np.ndarray, terms: np.ndarray, weights: np.ndarray, steps: np.ndarray, age: np.ndarray
) -> np.ndarray:
    """The weighted sum of the terms at each of `steps`. No lag reads further back than `age`."""
    out = np.zeros(len(steps))
    for row, (_, form, source, lag, other, other_lag) in enumerate(terms):
        x, weight = values[source], weights[row]
        if form < len(KERNELS):
            for extra in range(WIDTHS[form]):
                tap = weight * KERNELS[form, extra]
                for at, t in enumerate(steps):
                    out[at] += tap * x[np.uint64(t - min(lag + extra, age[at]))]
            continue
        for at, t in enumerate(steps):
            read, factor = x[t - min(lag, age[at])], values[other, t - min(other_lag, age[at])]
            out[at] += weight * (read * factor if form == PRODUCT else curve(form, read))
    return out


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def propagate(
    paths: np.ndarray,
    order: np.ndarray,
    local: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    beside: bool,
    values: np.ndarray,
    ranges: np.ndarray,
    observed: np.ndarray,
    slower: np.ndarray,
) -> None:
    """Add the terms to the shocks in (signals + 1, past + steps, paths), in place.

    If `beside`, the paths are changes from `values` at the columns `states`. `local` gives each
    signal's row, and the last row stands for those that don't move. Past the data's `ranges` a
    curve is unknown, and is kept level.
    """
    depth, count = paths.shape[1] - len(states), paths.shape[2]
    firsts = np.searchsorted(terms[:, 0].copy(), np.arange(len(local)))
    for step in range(depth, paths.shape[1]):
        now = states[step - depth]
        for target in order:
            out = paths[local[target], step]
            for row in range(firsts[target], firsts[target + 1]):
                form, source, lag = terms[row, 1], terms[row, 2], terms[row, 3]
                other, other_lag, weight = terms[row, 4], terms[row, 5], weights[row]
                if local[source] < 0 and local[other] < 0:
                    continue
                if form < len(KERNELS):
                    for extra in range(WIDTHS[form]):
                        tap, change = KERNELS[form, extra], paths[local[source], step - lag - extra]
                        for path in range(count):
                            out[path] += tap * weight[path] * change[path]
                    continue
                change = paths[local[source], step - lag]
                other_change = paths[local[other], step - other_lag]
                low, high = ranges[0, source], ranges[1, source]
                for path in range(count):
                    x = values[source, now[path] - lag] if beside else 0.0
                    moved = min(max(x + change[path], low), high)
                    if form == PRODUCT:
                        y = values[other, now[path] - other_lag] if beside else 0.0
                        both = min(max(y + other_change[path], ranges[0, other]), ranges[1, other])
                        out[path] += weight[path] * (moved * both - x * y)
                    elif change[path] != 0 or not beside:
                        out[path] += weight[path] * (curve(form, moved) - beside * curve(form, x))
            for path in range(count):
                # An unstable model must not overflow, nor a faded response turn subnormal.
                size = min(max(out[path], -_HUGE), _HUGE)
                out[path] = size if abs(size) > 1 / _HUGE else 0.0
            if beside and slower[target]:
                for path in range(count):
                    if not observed[target, now[path]]:
                        out[path] = paths[local[target], step - 1, path]
