"""Finding the fixed cycles in a set of channels."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.fft import next_fast_len, rfft

from calo_core.causal.preprocessing.deterministic import (
    Curves,
    ar_deviance,
    autocorrelation,
    cut,
    equal_stretches,
)
from calo_core.causal.preprocessing.schedules import (
    WEEK,
    remove_schedule,
    rhythm_order,
    schedule_period,
    strongest_repeat,
)
from calo_core.causal.preprocessing.series import Series

_FEWEST_CYCLES = 3
_MOST_WAVES = 24
_MOST_CELLS = 4e7
_WORTH_THREADS = 100_000
_MOST_OVERTONES = 85
"""Those of a week in hourly data. Further ones lie so close that any wave would be one."""
_ROUNDS = 3
_BAND = 40
"""Independent frequencies in the band whose geometric mean is the background of a peak."""


def find_seasons(series: Series, calendar: Sequence[float] = ()) -> tuple[int, list[float]]:
    """A schedule's period or 0; and the frequencies, in cycles a step, of the waves beside it.

    `calendar` has the steps in a day, a week and a year, where the recording repeats those.
    """
    if not _peaks(series, Curves(1).residuals(series), np.empty(0))[0]:
        return 0, []
    starts, stops = series.stretches()
    stretch = series.part(np.arange(starts[at := (stops - starts).argmax()], stops[at]))
    detrended = Curves(1).residuals(stretch)
    usual = strongest_repeat(stretch, detrended)
    waves = _find_waves(series, usual)
    period = schedule_period(stretch, detrended, usual, waves, series.typical_length(), calendar)
    if not period:
        return 0, waves
    # Removing k repeats notches the spectrum, so its peaks stand out about 1 + 8 / k times more.
    notches = 1 + 8 * period / series.typical_length()
    return period, _find_waves(remove_schedule(series, period), 0, notches)


def _find_waves(series: Series, period: int, margin: float = 1) -> list[float]:
    """Those that beat an autoregression, which may also look back by one `period`."""
    length = series.typical_length()
    starts, stops = series.stretches()
    most = int(min(_MOST_WAVES, length // 12, _MOST_CELLS / 4 / (stops - starts).max()))
    found = np.empty(0)
    residuals = Curves(1).residuals(series)
    for _ in range(_ROUNDS):
        peaks, leaders = _peaks(series, residuals, found, margin)
        if not peaks or len(found) == most:
            break
        more = np.append(found, peaks)[:most]
        for _ in range(2):
            rest, more = _sharpen(series, more, length)
        # A rhythm whose phase wanders peaks too. An autoregression with a long memory explains
        # it as well as fixed waves do.
        deviance = partial(ar_deviance, series, order=rhythm_order(length), period=period)
        statistic = max(deviance(residuals[c]) - deviance(rest[c]) for c in leaders[:3])
        # Each further stretch pays Schwarz's price for an amplitude and a phase of its own.
        each = 9 + 2 * np.log(length) * (len(starts) - 1)
        penalty = (len(more) - len(found)) * each + 2 * np.log(length * len(rest))
        # A smooth channel may be a nonlinear flow, whose deviance is far from chi-squared.
        before, after = (autocorrelation(each[leaders[:3]]).min() for each in (residuals, rest))
        penalty *= 1 + (before > 0.9 and after > 0.5)
        # It explains a clean wave too, but then the waves leave next to nothing.
        clean = rest[leaders].var(axis=1) < 1e-4 * residuals[leaders].var(axis=1)
        if statistic < penalty and not clean.any():
            break
        residuals, found = rest, more
    return found.tolist()


def periods(frequencies: list[float], length: int, calendar: Sequence[float] = ()) -> list[float]:
    """The periods to tell the user, in steps: the fewest of which all the waves are overtones.

    A period of the calendar goes before one that was estimated. A week hides behind its days, and
    shows as cycles of 28 h, 21 h and so on.
    """
    named: list[float] = []
    left = sorted(frequencies)
    strongest = next((1 / f for f in left if _is_overtone(frequencies[0], f, length)), 0)
    for period in calendar or (strongest, WEEK * strongest):
        own = [
            f for f in left if f * period < _MOST_OVERTONES and _is_overtone(f, 1 / period, length)
        ]
        if len(own) >= (1 if calendar or not named else 3):
            named, left = [*named, period], [f for f in left if f not in own]
    while left:
        named, left = (
            [*named, 1 / left[0]],
            [f for f in left if not _is_overtone(f, left[0], length)],
        )
    # A period is known to about a tenth of a cycle over the whole stretch.
    return [
        p if p in calendar else round(p) if abs(p - round(p)) < 0.1 * p**2 / length else round(p, 1)
        for p in named
    ]


def _is_overtone(frequency: float, other: float, length: int) -> bool:
    multiple = round(frequency / other)
    # A cycle that swells with the year has twins a hundredth of its frequency away.
    tolerance = max((1 + multiple / 4) / length, other / 100)
    return multiple >= 1 and abs(frequency - multiple * other) < tolerance


def _peaks(
    series: Series, residuals: np.ndarray, found: np.ndarray, margin: float = 1
) -> tuple[list[float], list[int]]:
    """New peaks in the spectrum of `residuals`, the most prominent first; and their channels."""
    length = series.typical_length()
    # Padding keeps a peak from falling between two frequencies. A long record can spare the loss.
    size = next_fast_len(length + min(length // 2, 1000), real=True)
    power, pieces = np.zeros((len(residuals), size // 2 + 1), np.float32), 0
    for columns in equal_stretches(series):
        if columns.shape[1] >= length / 2:
            block = cut(residuals, columns[:, :size]).astype(np.float32)
            spectra = rfft(block, size, workers=1 if block.size < _WORTH_THREADS else -1)
            power += (spectra.real**2 + spectra.imag**2).sum(axis=1)
            pieces += len(columns)
    grid = np.arange(power.shape[1]) / size
    ratios = _over_background(residuals, power, grid, size / length)
    prominence = ratios.max(axis=0) / margin

    def bar(tries: float) -> float:
        """The ratio that noise passes once in a hundred times, its background being noisy too."""
        steady = 0.45 * min(_BAND, length / 2)
        single = steady * np.expm1(np.log(100 * tries * len(residuals)) / steady)
        return max(3.0, 1 + (single - 1) / np.sqrt(pieces))

    around = np.pad(prominence, 1)
    tops = (prominence >= around[:-2]) & (prominence >= around[2:]) & (prominence > bar(1))
    places = np.flatnonzero(tops & (grid >= _FEWEST_CYCLES * min(pieces, 2) / length))
    if not len(found) and prominence[places].max(initial=0) <= bar(length):
        return [], []
    kept: list[int] = []
    for place in places[np.argsort(-prominence[places])][: 8 * _MOST_WAVES]:
        known = np.append(found, grid[kept])
        apart = np.abs(known - grid[place]) * length
        if apart.min(initial=np.inf) < 1:
            continue
        # A strong peak spills into its neighbours; the next round sees what is really there.
        own = power[ratios[:, place].argmax()]
        if own[place] < (own[kept] / apart[len(found) :] ** 2).sum():
            continue
        overtone = len(known) and _is_overtone(grid[place], known[0], length)
        # One peak a round from each neighbourhood: many at once would hollow out a resonance.
        crowded = (apart[len(found) :] < _BAND / 2).any() and not (
            overtone and grid[place] > 1.5 * known[0]
        )
        # Each stretch has its own phase, so a wandering rhythm must not pass along with a hum.
        crowded |= pieces > 1 and bool(kept) and not overtone
        if not crowded and prominence[place] > bar(10 if overtone else length):
            kept.append(place)
    return grid[kept].tolist(), list(dict.fromkeys(ratios[:, kept].argmax(axis=0).tolist()))


def _over_background(
    residuals: np.ndarray, power: np.ndarray, grid: np.ndarray, padding: float
) -> np.ndarray:
    """Over a smooth spectrum: a first-order autoregression's, times the level of each band.

    A periodogram is exponential, so its geometric mean is exp(-Euler's gamma) of its mean.
    """
    rho = np.clip(autocorrelation(residuals), 0, 0.9999).astype(np.float32)[:, None]
    power = power * ((1 - rho) ** 2 + 4 * rho * np.sin(np.pi * grid.astype(np.float32)) ** 2)
    width = min(int(_BAND * padding), len(grid))
    bands = len(grid) // width
    logs = np.log(power[:, : bands * width] + np.float32(1e-20)).reshape(-1, bands, width)
    levels = np.exp(logs @ np.full(width, 1 / width, np.float32) + np.euler_gamma) + 1e-9
    centres = grid[width // 2 :: width][:bands]
    for row, level in zip(power, levels, strict=True):
        row /= np.interp(grid, centres, level)
    return power


def _sharpen(series: Series, found: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """One Gauss-Newton step: a wave whose phase drifts has a slightly wrong frequency."""
    residuals, fits = Curves(1, found.tolist(), drift=True).fit(series)
    trust = 1 / np.maximum(np.vecdot(residuals, residuals), 1e-9)
    pull, weight = np.zeros((2, len(found)))
    for steps, coefficients in fits:
        if steps >= length / 2:
            cosine, sine, cosine_drift, sine_drift = np.split(coefficients[..., 2:], 4, axis=2)
            pull += steps**2 * trust @ (sine * cosine_drift - cosine * sine_drift).sum(axis=1)
            weight += steps**3 * trust @ (sine**2 + cosine**2).sum(axis=1)
    shift = np.clip(pull / np.maximum(weight, 1e-300) / (2 * np.pi), -0.3 / length, 0.3 / length)
    return residuals, np.minimum(found + shift, 0.5)
