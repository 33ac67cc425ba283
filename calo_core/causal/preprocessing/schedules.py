"""Schedules: patterns with sharp edges that repeat after a whole number of steps.

Waves would need every overtone to follow one, so each channel loses its mean at each phase.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from calo_core.causal.preprocessing.deterministic import Curves, ar_deviance, autocorrelation
from calo_core.causal.preprocessing.series import Series, innovations

ORDER = 24
"""At 12, a third of systems with a feedback loop lose its resonance as a season; at 24, 3%."""
CLEARLY = 2.5
"""In standard errors."""
_FEWEST, _FEWEST_ALONE = 5, 12
"""Repeats of a period that is searched for; and where no wave was found, as fewer turns of a
rhythm have too steady a phase. A week, which is no search, needs two."""
_LONGEST = 3_000
"""Of those that are searched for: a day of half minutes."""
WEEK = 7


def rhythm_order(length: int) -> int:
    """That of an autoregression which can follow a rhythm whose phase wanders."""
    return int(max(6, min(length / 20, ORDER)))


def strongest_repeat(stretch: Series, values: np.ndarray, unit: int = 1) -> int:
    """The multiple of `unit` at all of whose multiples the innovations correlate most; or 0."""
    length = values.shape[1]
    errors = innovations(stretch.with_values(values.copy()), 1)
    errors /= np.sqrt(np.vecdot(errors, errors))[:, None] + 1e-300
    size = next_fast_len(2 * length, real=True)
    sums = irfft((np.abs(rfft(errors, size)) ** 2).sum(axis=0), size)[:length]
    pairs = length - np.arange(length)
    periods = [p for p in range(unit, min(length // _FEWEST, _LONGEST) + 1, unit) if p > 2]
    return max(periods, key=lambda p: sums[p::p].sum() / np.sqrt(pairs[p::p].sum()), default=0)


def schedule_period(
    stretch: Series,
    values: np.ndarray,
    usual: int,
    waves: list[float],
    typical: int,
    calendar: Sequence[float] = (),
) -> int:
    """The multiple of `usual` whose pattern clearly beats the `waves`; or 0.

    `values` are the stretch's, less a straight trend. The period fits twice into the `typical`
    length of a stretch.
    """
    length = len(stretch.age)
    if not usual or (not waves and max(usual, ORDER) * _FEWEST_ALONE > length):
        return 0
    rival = Curves(1, waves).residuals(stretch)
    # A week hides behind its days, and shows once their waves are gone.
    longer = [round(each) for each in calendar if each % usual == 0]
    periods = sorted({usual, *(longer or (WEEK * usual, strongest_repeat(stretch, rival, usual)))})
    best, fitted = 0, 2 * len(waves)
    for period in (each for each in periods if 0 < 2 * each <= typical):
        score = partial(_score, stretch, values, rival, fitted)
        # Uneven noise favours any long period, so a week must also beat six days.
        if score(period) > CLEARLY + (max(score(period - usual), 0) if period > usual else 0):
            best, fitted, rival = period, period, _without_pattern(values, stretch.observed, period)
        elif not fitted:
            break
    return best


def _score(
    stretch: Series, values: np.ndarray, rival: np.ndarray, fitted: int, period: int
) -> float:
    """In standard errors, by how much a pattern beats residuals that cost `fitted` numbers.

    The likelihood ratio is that of an F-test of the further means. The rival's autoregression
    looks back one period, so that a long memory is not taken for a schedule. A pattern in one
    channel alone draws no link, so the channel that shows it best is left out.
    """
    length = len(stretch.age)
    order = 2 if fitted else rhythm_order(length)
    folded = _without_pattern(values, stretch.observed, period)
    statistics = np.array([ar_deviance(stretch, row, order, period) for row in rival])
    statistics -= [ar_deviance(stretch, row, order) for row in folded]
    chance = max(length * np.log((length - fitted) / (length - period)), 1)
    scores = (statistics - chance) / np.sqrt(2 * chance * length / (length - period))
    others = np.sort(scores)[: max(len(scores) - 1, 1)]
    return max(others[-1], others.sum() / np.sqrt(len(others)))


def remove_schedule(series: Series, period: int) -> Series:
    """From each stretch that holds it twice. A signal that is nothing else comes back as zeros."""
    values, fitted = series.values.copy(), 0
    for at in map(slice, *series.stretches()):
        if at.stop - at.start >= 2 * period:
            values[:, at] = _without_pattern(values[:, at], series.observed[:, at], period)
            fitted += period - 1
    values[values.std(axis=1, where=series.observed) < 1e-6] = 0
    share = series.independent_share * (1 - fitted / len(series.age))
    return replace(series, independent_share=share).with_values(values)


def _without_pattern(values: np.ndarray, observed: np.ndarray, period: int) -> np.ndarray:
    """Less each row's pattern m, which solves m[k] - rho m[k - 1] = mean of x[t] - rho x[t - 1].

    That is Cochrane and Orcutt's estimate, where rho is the memory of what plain means leave.
    Plain means of a wandering row would jump where the period ends, in all such rows at once.
    """
    phases = np.arange(values.shape[1]) % period

    def means(rows: np.ndarray, seen: np.ndarray) -> np.ndarray:
        sums, counts = ([np.bincount(phases, r) for r in each] for each in (rows * seen, seen))
        return sums / np.maximum(counts, 1)

    left = (values - means(values, observed)[:, phases]) * observed
    rho = autocorrelation(left).clip(0, 0.999)[:, None]
    pairs = observed & np.roll(observed, 1, axis=1)
    pairs[:, 0] = False
    # Where a phase never has a reading after another, only the plain means can be had.
    rho *= means(pairs, pairs).all(axis=1, keepdims=True)
    whitened = values - rho * np.roll(values, 1, axis=1)
    spectrum = rfft(means(whitened, np.where(rho, pairs, observed)))
    spectrum[:, 0] = 0
    spectrum /= 1 - rho * np.exp(-2j * np.pi * np.arange(spectrum.shape[1]) / period)
    return values - irfft(spectrum, period)[:, phases]
