"""Where a channel holds new information: at its readings, at its switches, above a noise floor."""

import zlib
from dataclasses import replace

import numpy as np

from calo_core.causal.preprocessing.series import Series, innovations
from calo_core.data import kinds

_GLANCE = 2_000
"""Steps that are enough to rule out a kind of signal."""
_MOST_SWITCHES = 0.15
"""As a share of the steps. With more, sums over the switches are near enough to normal."""
NOISE_FLOOR = 0.05
"""As a share of the variance. At 0.003, band-passed noise shows a link in a quarter of runs."""
_PREDICTABLE = 0.003


def is_on_off(values: np.ndarray) -> bool:
    """Whether it is on or off, and switches so seldom that the timing is its evidence."""
    if not kinds.is_on_off(values):
        return False
    on = values[~np.isnan(values)] > np.nanmin(values)
    return bool(np.mean(on[1:] != on[:-1]) <= _MOST_SWITCHES)


def mark_filtered(series: Series) -> Series:
    """Mark the signals that their own past predicts almost exactly."""
    smooth = np.flatnonzero((series.autocorrelation > 0.7) & ~series.on_off)
    if not len(smooth):
        return series
    start = max(len(series.age) - _GLANCE, 0) // 2
    window = slice(start, start + _GLANCE)
    glance = replace(
        series,
        values=series.values[smooth, window],
        observed=series.observed[smooth, window],
        age=np.minimum(series.age[window], np.arange(len(series.age[window]))),
    )
    # An autoregression of order 4 is all that a chain of slow processes needs; a filter is not.
    short, long = (innovations(glance, order).var(axis=1) for order in (4, 10))
    filtered = (long < _PREDICTABLE) & (glance.values.var(axis=1) > 0.1) & (long < short / 4)
    signals = list(series.signals)
    for row in smooth[filtered]:
        signals[row] = signals[row]._replace(filtered=True)
    return replace(series, signals=signals) if filtered.any() else series


def with_noise_floor(series: Series, seed: int) -> Series:
    """Add white noise to the filtered signals.

    A filtered or upsampled channel has nothing new outside its band. Whitening would blow up the
    artefacts there, which channels share because they went through one filter.
    """
    if not series.filtered.any():
        return series
    values = series.values.copy()
    for row in np.flatnonzero(series.filtered):
        rng = np.random.default_rng([seed, zlib.crc32(series.channels[row].encode())])
        values[row] += np.sqrt(NOISE_FLOOR) * rng.standard_normal(len(series.age))
    note = f"The finest detail of {series.named(series.filtered)} was ignored: a filter made it."
    return series.with_values(values, note)
