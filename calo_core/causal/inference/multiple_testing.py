"""From statistics to p-values, and from p-values to false discovery rates."""

import numpy as np
from scipy.special import chdtrc, erfc

SMALLEST_P = 1e-300


def log_p_value(statistic: np.ndarray, terms: np.ndarray | int = 1) -> np.ndarray:
    """The log of chi-squared's upper tail, with as many degrees of freedom as terms."""
    chance, several = erfc(np.sqrt(statistic / 2)), np.broadcast_to(terms > 1, statistic.shape)
    if several.any():
        chance[several] = chdtrc(np.broadcast_to(terms, chance.shape)[several], statistic[several])
    return np.log(np.maximum(chance, SMALLEST_P))


_SHORT, _MOST_MARGIN = 150, 4


def log_margin(samples: np.ndarray) -> np.ndarray:
    """The log of sqrt(n / 150), from 1 to 4, by which the (D, D) p-values are multiplied.

    A long recording has power to spare, and more ways to depart from the model. This is Good's
    standardised p-value, which makes a given p about the same Bayes factor at any n. Among many
    pairs, p-values are read far out in their approximate tails, so n is at least half the pairs.
    """
    return np.log(np.clip(np.sqrt(np.maximum(samples, samples.size / 2) / _SHORT), 1, _MOST_MARGIN))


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
