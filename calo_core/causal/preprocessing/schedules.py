"""Schedules: patterns with sharp edges that repeat after a whole number of steps."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from calo_core.causal.preprocessing.deterministic import Curves, ar_deviance
from calo_core.causal.preprocessing.series import Series, innovations

ORDER = 24
"""At 12, a third of systems with a feedback loop lose its resonance as a season; at 24, 3%."""
CLEARLY = 2.5
"""In standard errors."""
_MOST_CELLS = 5e6
"""The period times the steps: the size of the waves that remove a schedule."""
_FEWEST, _FEWEST_ALONE = 5, 12
"""Repeats of a period that is searched for; and where no wave was found, as fewer turns of a
rhythm have too steady a phase. A week, which is no search, needs two."""
_WEEK = 7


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
    periods = [period for period in range(unit, _longest(length, _FEWEST) + 1, unit) if period > 2]
    return max(periods, key=lambda p: sums[p::p].sum() / np.sqrt(pairs[p::p].sum()), default=0)


def schedule_period(stretch: Series, usual: int, waves: list[float]) -> int:
    """The multiple of `usual` whose mean at each phase clearly beats the `waves`; or 0.

    The rival is helped by an autoregression that looks back one period, so that a long memory is
    not taken for a schedule. The likelihood ratio is that of an F-test of the further means. A
    pattern in one channel alone draws no link, so the channel that shows it best is left out.
    """
    length = len(stretch.age)
    if not usual or (not waves and max(usual, ORDER) * _FEWEST_ALONE > length):
        return 0
    values, rival = (Curves(1, each).residuals(stretch) for each in ([], waves))
    # A week hides behind its days, and shows once their waves are gone.
    periods = sorted({usual, _WEEK * usual, strongest_repeat(stretch, rival, usual)})
    best, fitted = 0, 2 * len(waves)
    for period in (each for each in periods if 0 < each <= _longest(length, 2)):
        phases, order = np.arange(length) % period, 2 if fitted else rhythm_order(length)
        means = np.array([np.bincount(phases, row) for row in values]) / np.bincount(phases)
        folded = values - means[:, phases]
        statistics = np.array([ar_deviance(stretch, row, order, period) for row in rival])
        statistics -= [ar_deviance(stretch, row, order) for row in folded]
        chance = max(length * np.log((length - fitted) / (length - period)), 1)
        scores = (statistics - chance) / np.sqrt(2 * chance * length / (length - period))
        others = np.sort(scores)[: max(len(scores) - 1, 1)]
        if max(others[-1], others.sum() / np.sqrt(len(others))) > CLEARLY:
            best, fitted, rival = period, period, folded
        elif not fitted:
            break
    return best


def _longest(length: int, repeats: int) -> int:
    return int(min(length / repeats, _MOST_CELLS / length))
