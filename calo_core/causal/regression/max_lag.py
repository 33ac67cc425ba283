"""How far back to look."""

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.causal.preprocessing.series import (
    FEWEST_STEPS,
    Series,
    bartlett_ratios,
    innovations,
    kurtosis,
)
from calo_core.causal.regression.gram import lagged_products

_USUAL_LAGS = 25
_FARTHEST_LAG = 200
_USUAL_COLUMNS = 6_000
_MOST_COLUMNS = 16_000
_SCAN_BUDGET = 8e10
_ORDER = 6


def usual_max_lag(channels: int, length: int, steps: int) -> int:
    """A tenth of a stretch of `length`, up to 25 steps; fewer past 240 channels.

    With few `steps` in all it is up to a fifth, as the look further back would have little power.
    """
    least = min(length // 5, 12) if steps <= 300 else 1 + (length >= 8)
    return max(1, min(max(length // 10, least), _USUAL_LAGS, _USUAL_COLUMNS // channels))


def choose_max_lag(series: Series, progress: Progress = silent) -> int:
    """The usual maximum lag, or further where a pair has its clear peak there."""
    count, length = len(series.channels), series.typical_length()
    usual = usual_max_lag(count, length, len(series.age))
    # Held and filtered values would only find their own memory. Links among on/off signals have
    # a search of their own.
    series = series.without((series.periods > 1) | series.filtered | series.on_off.all())
    reach = min(length // 3, _FARTHEST_LAG, 2 * _USUAL_COLUMNS // count)
    reach = min(reach, int(_SCAN_BUDGET / max(series.values.size * count, 1)))
    while usual > 1 and np.count_nonzero(series.rows(usual)) < FEWEST_STEPS:
        usual -= 1
    if reach <= usual or not len(series.signals):
        return usual
    farthest = _farthest_peak(series, usual, reach, progress)
    return usual if farthest < usual else min(reach, farthest + 1 + farthest // 8)


def check_max_lag(series: Series, max_lag: int) -> None:
    """Refuse a maximum lag that leaves too little data, or needs too much memory."""
    usable = np.count_nonzero(series.rows(max_lag))
    if usable < FEWEST_STEPS // 2:
        raise CaloError(
            f"A maximum lag of {max_lag} leaves {usable} usable time steps, and at least "
            f"{FEWEST_STEPS // 2} are needed. Lower it, or let it be chosen for you."
        )
    if max_lag * len(series.channels) > _MOST_COLUMNS:
        raise CaloError(
            f"{len(series.channels):,} channels times {max_lag:,} lags is past the limit of "
            f"{_MOST_COLUMNS:,}. Lower the maximum lag, or choose fewer channels."
        )


def _farthest_peak(series: Series, usual: int, reach: int, progress: Progress) -> int:
    """The longest lag at which one signal's innovations clearly best predict another's."""
    count = len(series.channels)
    errors = innovations(series, min(usual, _ORDER))
    known = errors != 0
    # Clipping keeps two spikes that happen to line up from passing for a link.
    limit = 3 * np.abs(errors).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    errors = np.clip(errors, -limit[:, None], limit[:, None])
    sources = np.vstack([errors, np.abs(series.values)]).astype(np.float32)
    seen = np.vstack([known, series.observed])
    sources -= (sources.sum(axis=1, where=seen) / np.maximum(seen.sum(axis=1), 1))[:, None]
    sources *= seen
    sources /= np.sqrt(np.vecdot(sources, sources) / len(series.age))[:, None] + 1e-30

    # Zeros between the stretches keep every lag inside its own.
    starts, stops = series.stretches()
    long = np.repeat(stops - starts > usual, stops - starts)
    ages = series.age[long]
    places = np.arange(len(ages)) + reach * (np.cumsum(ages == 0) - 1)
    spaced = np.zeros((len(sources), places[-1] + 1), np.float32)
    spaced[:, places] = sources if long.all() else sources[:, long]
    pairs = np.cumsum(np.bincount(ages)[::-1])[::-1][: reach + 1, None, None]
    statistics = lagged_products(spaced[:count], spaced, range(reach + 1), progress) ** 2 / pairs
    # Clipping can leave a held signal with the memory that its autoregression had taken out.
    statistics /= bartlett_ratios(sources, sources[:count])
    statistics = np.maximum(statistics[:, :count], statistics[:, count:] - 4)

    own = np.arange(count)
    # A channel's own long memory widens the search only where it is strong, and no mere
    # remnant of the autoregression.
    statistics[:, own, own] *= statistics[:, own, own] > 0.12 * pairs[:, 0]
    statistics[: max(usual, 2 * _ORDER + 1), own, own] = 0
    far = statistics[usual:].max(axis=0)
    near = statistics[:usual].max(axis=0)
    lags = statistics.argmax(axis=0)
    # Rare events meet by chance more often than a normal curve has it (Bennett's inequality).
    rare = np.maximum(kurtosis(sources[:count]) - 2, 1)
    expected = pairs[lags, 0, 0] / np.outer(rare, rare)
    extra = np.sqrt(far.clip(0) / expected)
    corrected = np.where(
        np.outer(rare, rare) > 9, 2 * expected * ((1 + extra) * np.log1p(extra) - extra), far
    )
    # Chance alone reaches twice the log of the number of tries, or more with heavy tails. In
    # long recordings, faint echoes of the nearer lags would pass any test.
    clear = (corrected > 2.6 * np.log(count**2 * reach)) & (far > 0.003 * pairs[lags, 0, 0])
    clear &= (far > 1.5 * near) & ~np.outer(series.on_off, series.on_off)
    return int(lags[clear].max(initial=0))
