"""Compressing extreme values, so that a few steps do not decide a link."""

from dataclasses import replace

import numpy as np

from calo_core.causal.preprocessing.series import Series, Warp, innovations, kurtosis

HEAVY_KURTOSIS = 8
TAME_KURTOSIS = 6
"""That of Laplace's distribution, under which the tests keep their error rates."""
_LASTING = 0.5
"""Extremes last if their squares correlate this much from one step to the next."""


def compress_tails(series: Series) -> Series:
    """g(x) = asinh((x - median) / width): straight in the bulk, logarithmic far out."""
    shares = series.samples() / len(series.age)
    known = series.values * series.observed if series.any_missing else series.values
    heavy = (kurtosis(known) * shares > HEAVY_KURTOSIS) & ~series.on_off
    heavy &= ~series.filtered
    if heavy.any():
        # The tail of a trial's opening transient is predictable, and is left as it is.
        errors = innovations(series.without(~heavy), 1)
        heavy[heavy] = kurtosis(errors) * shares[heavy] > TAME_KURTOSIS
    if not heavy.any():
        return series
    values, signals, scales = series.values.copy(), list(series.signals), series.scales.copy()
    for row in np.flatnonzero(heavy):
        seen, first = series.observed[row], signals[row].warp
        warp = _warp(values[row], seen)
        # The same map, stated in the user's units.
        at = seen.argmax()
        centre = first.apply(series.raw[row, at]) + (warp.centre - values[row, at]) * scales[row]
        whole = Warp(first.log, float(centre), warp.width * scales[row], warp.rounds)
        values[row], scales[row] = warp.apply(values[row]), 1
        signals[row] = signals[row]._replace(warp=whole)
    note = f"Extreme values in {series.named(heavy)} were given less weight."
    series = replace(series, signals=signals, scales=scales)
    return series.with_values(values, note, adjustment="heavy_tails")


def uncompressed(series: Series) -> Series:
    """With its extreme values back, and still without all else that was removed."""
    values, scales, signals = series.values.copy(), series.scales.copy(), list(series.signals)
    for row, signal in enumerate(series.signals):
        if signal.warp.rounds:
            plain, raw = Warp(signal.warp.log), series.raw[row]
            baseline = signal.warp.undo(signal.warp.apply(raw) - values[row] * scales[row])
            values[row], scales[row] = plain.apply(raw) - plain.apply(baseline), 1
            signals[row] = signal._replace(warp=plain)
    # The detrending bias was worked out for the compressed values.
    plainer = replace(series, signals=signals, scales=scales, detrending_bias=None)
    return plainer.with_values(np.nan_to_num(values))


def _warp(values: np.ndarray, observed: np.ndarray) -> Warp:
    sample = values[observed][:: len(values) // 2000 + 1]
    centre = float(np.median(sample))
    # Rain is mostly zero: its scale is that of the hours in which it rains.
    distances = np.abs(sample - centre)
    distances = distances[distances > 1e-12]
    scale = float(np.median(distances)) if len(distances) else 1.0
    extremes = values**2 - 1
    if extremes[1:] @ extremes[:-1] > _LASTING * (extremes @ extremes):
        # A flood is no glitch, and what it does downstream is in proportion.
        return Warp(False, centre, min(3, 12 * scale), 1)
    warp, values = Warp(False, centre, 3 * scale, 0), (values - centre) / (3 * scale)
    while warp.rounds < 4 and (not warp.rounds or kurtosis(values - values.mean()) > TAME_KURTOSIS):
        warp, values = warp._replace(rounds=warp.rounds + 1), np.arcsinh(values)
    return warp
