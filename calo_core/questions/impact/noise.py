"""What the controls leave unexplained: a wandering level, and a disturbance that fades.

    u[t] = level[t] + short[t]
    level[t] = level[t - 1] + drift[t]
    drift[t] = smoothness * drift[t - 1] + an error of variance `wander`
    short[t] = memory * short[t - 1] + an error of variance 1

This is a structural time-series model (Harvey 1989). Its filter is linear, so it can be run on
every column by itself, after which least squares on the results is generalised least squares.
"""

import numpy as np
from numba import njit

_BLOCK = 256
"""Steps whose products are summed at once, within the cache."""


def noises_for(steps: int) -> np.ndarray:
    """Rows of memory, wander and smoothness.

    They run from a level that stays put, through one that just shows in that many steps, to walks.
    """
    least = min(30 / steps**2, 0.03)
    wanders = 0, least, (least / 2) ** 0.5, 0.5
    fading = [(memory, wander, 0) for memory in (0, 0.5, 0.8, 0.95) for wander in wanders]
    walks = [(0, wander, smoothness) for wander in (2, 100) for smoothness in (0, 0.5, 0.85)]
    return np.array([*fading, *walks, (0, 0.1, 0.85)])


@njit(nogil=True, cache=True, fastmath=True)
def innovations(
    table: np.ndarray, seen: np.ndarray, scored: np.ndarray, noise: np.ndarray, out: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Kalman's filter on (steps, columns), which reads the steps of the mask `seen`.

    An innovation is a cell less its forecast. The steps of the mask `scored` follow all that are
    seen. If `out` has rows, it gets each step's innovations and lastly their variance.

    Returns:
        The Gram matrix of the standardised innovations that are seen; the mean of those that are
        scored, and its variance; and the sum of the log variances of those that are seen.
    """
    (memory, wander, b), width = noise, table.shape[1]
    level, drift, short, after = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    gram, block, filled = np.zeros((width, width)), np.zeros((_BLOCK, width)), 0
    # The covariances among level, drift and short, and of each with the sum of the scored steps.
    ll, ld, ls, dd, ds, ss = 0.0, 0.0, 0.0, wander / (1 - b * b), 0.0, 1 / (1 - memory**2)
    l_sum = d_sum = s_sum = total = logs = 0.0
    for t in range(len(table)):
        dd, ds, ss = b * b * dd + wander, b * memory * ds, memory**2 * ss + 1
        ll, ld, ls = ll + 2 * b * ld + dd, b * ld + dd, memory * ls + ds
        l_sum, d_sum, s_sum = l_sum + b * d_sum, b * d_sum, memory * s_sum
        l_now, d_now, s_now, variance = ll + ls, ld + ds, ls + ss, ll + 2 * ls + ss
        gain = seen[t] / variance
        scale, counts = np.sqrt(gain), 1.0 * scored[t]
        for c in range(width):
            error = table[t, c] - level[c] - b * drift[c] - memory * short[c]
            block[filled, c], after[c] = scale * error, after[c] + counts * error
            if len(out):
                out[t, c] = error
            level[c] += b * drift[c] + gain * l_now * error
            # Nothing may fade into subnormal numbers, which are slow.
            drift[c] = b * drift[c] + gain * d_now * error + 1e-100
            short[c] = memory * short[c] + gain * s_now * error + 1e-100
        ll, ld, ls = ll - gain * l_now**2, ld - gain * l_now * d_now, ls - gain * l_now * s_now
        dd, ds, ss = dd - gain * d_now**2, ds - gain * d_now * s_now, ss - gain * s_now**2
        if len(out):
            out[t, -1] = variance
        if scored[t]:
            total += variance + 2 * (l_sum + s_sum)
            l_sum, d_sum, s_sum = l_sum + l_now, d_sum + d_now, s_sum + s_now
        elif seen[t]:
            logs, filled = logs + np.log(variance), filled + 1
        if filled == _BLOCK or (filled and t == len(table) - 1):
            gram += block[:filled].T @ block[:filled]
            filled = 0
    return gram, after / scored.sum(), total / scored.sum() ** 2, logs
