"""From gains to p-values, and from p-values to false discovery rates."""

import numpy as np
from scipy.special import chdtrc, erfc

from calo_core.causal.preprocessing.series import Series

SMALLEST_P = 1e-300
_WANDERING = 6
"""Set so that independent random walks, which return about 4 times each, keep the error rate."""


def lag_weights(max_lag: int) -> np.ndarray:
    """Each lag's share of a pair's error rate. Short lags get more, so a wide search is cheap."""
    weights = 1 / np.arange(2.0, max_lag + 2)
    return weights / weights.sum()


def log_p_value(gain: np.ndarray, terms: np.ndarray | int = 1) -> np.ndarray:
    """The log of the chance that so many useless terms gain this much."""
    chance, several = erfc(np.sqrt(gain / 2)), np.flatnonzero(terms > 1)
    if len(several):
        chance[several] = chdtrc(np.broadcast_to(terms, gain.shape)[several], gain[several])
    return np.log(np.maximum(chance, SMALLEST_P))


def partial_gains(correlations: np.ndarray, samples: float) -> np.ndarray:
    """(D, D): the gain of each correlation given all other channels; inf if samples are too few."""
    count = len(correlations)
    if not count < samples / 2:
        return np.full((count, count), np.inf)
    precision = np.linalg.inv(correlations + 1e-6 * np.eye(count))
    return (samples - count) * precision**2 / np.outer(precision.diagonal(), precision.diagonal())


def wandering(series: Series) -> np.ndarray:
    """(D, D): how far chance alone is wider between two channels that hardly return to a level."""
    count, steps = series.values.shape
    changes = np.diff(series.values)
    changes[:, np.flatnonzero(series.age[1:] == 0)] = 0
    # Averages over blocks show the wandering that noise hides from single steps.
    size = max(1, series.typical_length() // 60)
    means = series.values[:, : steps // size * size].reshape(count, -1, size) @ np.ones(size) / size
    slow, spread = np.diff(means), means.var(axis=1) + 1e-9
    returns = (
        np.minimum(np.vecdot(changes, changes), np.vecdot(slow, slow) / spread**2 + 1 / spread) / 2
    )
    if series.leak:
        returns /= np.count_nonzero(series.age == 0)
    return 1 + np.minimum(_WANDERING / (returns[:, None] + returns + 1e-9), 1)


def leaks(series: Series) -> np.ndarray:
    """(D, D) multiples of `series.leak`: more for slow channels that move together (Nickell)."""
    values = series.values
    if series.baseline is None:
        return np.zeros((len(values),) * 2)
    degree, frequencies, drift = series.baseline
    slow_share = (degree + 1) / (degree + 1 + (4 if drift else 2) * len(frequencies))
    memory = (np.vecdot(values[:, 1:], values[:, :-1]) / values.shape[1]).clip(0, 0.999)
    # Nothing is left that is slower than the baseline.
    slowness = np.sqrt(
        np.minimum((1 + memory) / (1 - memory), max(9, 1 / (slow_share * series.leak)))
    )
    together = np.abs(values @ values.T) / values.shape[1]
    shared = 0.7 * together * np.maximum(slowness[:, None], slowness)
    return 0.5 + slow_share * np.maximum(shared, 0.3 * slowness[:, None] - 0.5)


def careful_gains(
    series: Series,
    gains: np.ndarray,
    samples: np.ndarray | float,
    widths: np.ndarray | float,
    leak: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Gains for testing, as if the estimates' variances were `widths` times the textbook ones.

    The correlation that the adjustments may have made is taken off, `leak` times over.
    """
    gains = samples * np.log1p(np.expm1(np.clip(gains / samples, 0, 50)) / widths)
    return np.maximum(np.sqrt(gains) - leak * series.leak * np.sqrt(samples), 0) ** 2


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
