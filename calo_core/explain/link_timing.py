"""The direction and delay of links between smooth or periodic channels.

Such a channel's innovations are mostly sensor noise. The network still reads a lead from them, by
adding up many lags, but its strongest term can lie at any lag and in either direction. The values
themselves place the delay well.
"""

import numpy as np

from calo_core.entropy.lagged import lagged_products, link_terms, unit_rows

_ALIKE = 0.9
"""Of the highest correlation. A rhythm repeats its peak, and noise decides which is highest."""
_CLOSER = 2
"""Times the innovations' best Fisher z. Unrelated channels reach about 1.5."""


def smooth_delays(
    scaled: np.ndarray, known: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per pair, the steps by which its second channel follows its first; negative if it leads.
    And how close that tie is.

    It is the peak of their correlation, once both are whitened as their difference needs (Cochrane
    and Orcutt 1949). That leaves a noisy copy as it is, and keeps two slow channels from passing
    for one. NaN unless this tie is far closer than the innovations', which are otherwise the
    better guide: a filter delays the values' peak.

    Args:
        scaled: One case, (n_channels, n_timepoints), with the cells that are not `known` filled in.
        known: Of the same shape.
        pairs: (2, n_pairs) of channels.
    """
    values, seen, length = scaled[pairs].astype(float), known[pairs], scaled.shape[1]
    reach = -(-length // 3)
    delays, ties = _peaks(values, seen, reach)
    later = np.arange(length) + delays[:, None]
    overlap = (later >= 0) & (later < length)
    aligned = np.stack([values[0], np.take_along_axis(values[1], later % length, 1)])
    first, second = unit_rows(aligned, overlap)
    rest = unit_rows(second - np.sign(ties)[:, None] * first, overlap)
    memory = np.vecdot(rest[:, 1:], rest[:, :-1])[:, None]
    delays, ties = _peaks(values[..., 1:] - memory * values[..., :-1], seen[..., 1:], reach)

    innovations = link_terms(values, seen)[0][:, 0]
    best = np.abs(lagged_products(innovations[0], innovations[1], reach)).max(1)
    ties, best = np.arctanh(np.abs([ties, best]).clip(max=0.9999))
    return np.where(ties > _CLOSER * best, delays, np.nan), ties


def _peaks(values: np.ndarray, seen: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's lag and correlation. Of a rhythm's many peaks, it is the one nearest to lag 0.

    The correlation is over each lag's own overlap: one norm for all would pull the peak to 0.
    """
    x, y = seen[:, None] * values[:, None] ** np.arange(3)[:, None, None]
    n, sx, sy, sxx, syy, sxy = lagged_products(x[[0, 1, 0, 2, 0, 1]], y[[0, 0, 1, 0, 2, 1]], reach)
    variances = (n * sxx - sx**2) * (n * syy - sy**2)
    r = (n * sxy - sx * sy) / np.sqrt(np.where(variances > 1e-9, variances, np.inf))
    # Half a period on, a rhythm fits as well upside down. Only a clearly better fit counts.
    upright = np.where((r.max(1) >= -_ALIKE * r.min(1))[:, None], r, -r)
    lags, pair = np.arange(-reach, reach + 1), np.arange(len(r))
    high = upright >= _ALIKE * upright.max(1, keepdims=True)
    runs = np.cumsum(~high, 1)
    nearest = runs[pair, np.where(high, abs(lags), np.inf).argmin(1), None]
    top = np.where(high & (runs == nearest), upright, -np.inf).argmax(1)
    return lags[top], r[pair, top]
