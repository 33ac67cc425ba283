"""From statistics to p-values, and from p-values to false discovery rates."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, erfc

SMALLEST_P = 1e-300


def log_p_value(statistic: np.ndarray, terms: np.ndarray | int = 1) -> np.ndarray:
    """The log of chi-squared's upper tail, with as many degrees of freedom as terms."""
    chance, several = erfc(np.sqrt(statistic / 2)), np.broadcast_to(terms > 1, statistic.shape)
    if several.any():
        chance[several] = chdtrc(np.broadcast_to(terms, chance.shape)[several], statistic[several])
    return np.log(np.maximum(chance, SMALLEST_P))


def harmonic_mean_p(log_p_values: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """1 / sum(w / p), which tests that none of several dependent tests has an effect (Wilson 2019).

    The weights are scaled to add up to 1.
    """
    inverses = (
        w * np.exp(-log_p.clip(np.log(SMALLEST_P), 0))
        for log_p, w in zip(log_p_values, weights, strict=True)
    )
    return np.minimum(sum(weights) / sum(inverses), 1)


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values, over the entries that are not NaN."""
    tested = ~np.isnan(p_values)
    flat = np.clip(p_values[tested], SMALLEST_P, 1)
    order = np.argsort(flat)
    scaled = flat[order] * len(flat) / np.arange(1, len(flat) + 1)
    flat[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    adjusted = np.full(p_values.shape, np.nan)
    adjusted[tested] = flat
    return adjusted
