"""Hidden drivers: a few unmeasured signals that move many channels, each with its own delays.

The model is A(L) x = B(L) h + e, where A holds the sparse links and each driver h is an
autoregression: a dynamic factor model. It is fitted by stochastic EM (Celeux and Diebolt). Given
a draw of h, the sparse regression chooses A and B. Given those, h is Gaussian at each frequency
(Whittle), with precision P = B* S^-1 B + 1 / spectrum(h) and mean P^-1 B* S^-1 A x.

The last draw then joins the series as a signal like any other. A draw, not the mean: the mean
holds each channel's own noise, and so would explain it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from calo_core.causal.preprocessing.series import Series, innovations
from calo_core.causal.regression.basis import FORM, KERNELS, LAG, SOURCE, TARGET, owners
from calo_core.causal.regression.least_squares import residuals_of
from calo_core.causal.regression.linear import LinearFits, LinearSearch
from calo_core.causal.regression.penalties import Penalties

FEWEST_MOVED = 4
"""With three channels, a driver and a triangle of links fit equally well."""
MOST_DRIVERS = 3
_MOST_STEPS = 4_000
ROUNDS, ROUNDS_ALONE = 16, 6
"""With 2 rounds alone, links take the place of a driver with unequal delays in 5 runs of 6.
With 10, the driver takes the place of links."""


class _Factors(NamedTuple):
    linear: LinearFits
    drivers: np.ndarray
    criterion: float
    """Schwarz's, a step."""


def tangled(linked: np.ndarray, adjacent: np.ndarray) -> np.ndarray:
    """(D,) mask of the signals among which a driver is worth seeking.

    A driver links all that it moves, so each such link lies in two triangles of such links. And
    those that it reaches at once are linked within one step. A signal that only informs
    others, as a plant's input does, is not moved by it.
    """
    truss, before = (linked | linked.T | adjacent).astype(np.float32), -1
    while adjacent.any() and truss.sum() != before:
        before = truss.sum()
        truss *= truss @ truss >= FEWEST_MOVED - 2
    informed = (truss * (linked | adjacent)).sum(axis=0) >= 2
    return informed & ((truss * adjacent).sum() >= 2 * 2)


def find_hidden_drivers(
    series: Series,
    allowed: np.ndarray,
    movable: np.ndarray,
    max_lag: int,
    adjacent: np.ndarray,
    seed: int,
) -> np.ndarray:
    """(K, N) drivers, one step early. K is 0 unless they account for the data more simply.

    They may move the signals of the mask `movable`. `adjacent` marks the same-step links of
    the model without any.
    """
    rng, sample = np.random.default_rng(seed), series.sample(_MOST_STEPS)
    sample = replace(sample, curves=None)
    count, steps = sample.values.shape
    plain = _fit(sample, allowed, max_lag)
    residuals = np.array(
        [residuals_of(sample, row, *own) for row, own in plain.equations().items()]
    )
    covariance = residuals @ residuals.T / np.maximum((residuals != 0).sum(axis=1), 1)
    # Every correlation is fitted here, and one that is no link gains 1 by chance.
    parameters = len(plain.chosen) + adjacent.sum() / 2
    chance = count * (count - 1) / 2 - adjacent.sum() / 2
    criterion = np.linalg.slogdet(covariance + 1e-12 * np.eye(count))[1]
    criterion += (parameters * np.log(steps) + chance) / plain.samples
    best, last = _Factors(plain, np.empty((0, steps)), criterion), np.inf

    errors = innovations(sample, 2)[movable]
    errors /= errors.std(axis=1, keepdims=True) + 1e-300
    axes = np.linalg.eigh(errors @ errors.T)[1]
    for number in range(1, min(MOST_DRIVERS, len(errors) // FEWEST_MOVED) + 1):
        components = axes[:, -number:].T @ errors
        components *= np.sign((components**3).sum(axis=1, keepdims=True))
        found = _expectation_maximisation(
            sample, allowed, movable, max_lag, components, best.criterion, rng
        )
        fewest = min(len(moved_by(found.linear.chosen, count + k)) for k in range(number))
        if found.criterion < best.criterion and fewest >= FEWEST_MOVED:
            best = found
        # Each further driver gains less than the one before.
        elif len(best.drivers) or last - found.criterion < found.criterion - best.criterion:
            break
        last = found.criterion
    if not len(best.drivers) or steps == len(series.age):
        return best.drivers
    unknown = rng.standard_normal((len(best.drivers), len(series.age)))
    return _draw(series.with_hidden(unknown), best.linear, rng)[0]


def _expectation_maximisation(
    series: Series,
    allowed: np.ndarray,
    movable: np.ndarray,
    max_lag: int,
    start: np.ndarray,
    rival: float,
    rng: np.random.Generator,
) -> _Factors:
    """The drivers have the first claim: links may enter only after some rounds.

    It stops early where, at its present pace, the criterion would not reach the `rival`'s.
    """
    count, criteria = len(allowed), []
    # The components mix the channels' delays. Run early, they leave room for a shorter one.
    drivers = np.roll(start, -min(2, max_lag), axis=1)
    for done in range(ROUNDS):
        mask = np.zeros((count + len(drivers),) * 2, bool)
        mask[:count, :count], mask[count:, :count] = allowed & (done >= ROUNDS_ALONE), movable
        both = series.with_hidden(drivers)
        linear = _fit(both, mask, max_lag)
        drivers, deviance = _draw(both, linear, rng)
        criteria.append(deviance + len(linear.chosen) * np.log(len(series.age)) / linear.samples)
        if done >= ROUNDS_ALONE + 3 and criteria[-1] - 2 * (criteria[-4] - criteria[-1]) > rival:
            break
    return _Factors(linear, drivers, criteria[-1])


def _fit(series: Series, allowed: np.ndarray, max_lag: int) -> LinearFits:
    penalties = Penalties.fixed(series, max_lag, allowed)
    return LinearSearch(series, penalties).fit(penalties)


def moved_by(terms: np.ndarray, driver: int) -> list[int]:
    """The other signals whose equations read a driver."""
    return sorted({*terms[(owners(terms) == driver).any(axis=1), TARGET].tolist()})


def _draw(series: Series, linear: LinearFits, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Drivers from their posterior; and -2 log likelihood a step, with them integrated out."""
    total, steps = series.values.shape
    count, size = int(np.count_nonzero(~series.hidden)), next_fast_len(steps + 50, real=True)
    spreads = np.sqrt(np.maximum(linear.rss / linear.samples * series.independent_share, 1e-12))
    errors, filters = np.zeros((count, steps)), np.zeros((total - count, total, size))
    for target, (terms, coefficients) in linear.equations().items():
        hidden = terms[:, SOURCE] >= count
        if target < count:
            errors[target] = residuals_of(series, target, terms[~hidden], coefficients[~hidden])
        else:
            filters[target - count, target, 0] = -1
        for term, coefficient in zip(terms[hidden], coefficients[hidden], strict=True):
            taps = coefficient * KERNELS[term[FORM]]
            filters[term[SOURCE] - count, target, term[LAG] : term[LAG] + len(taps)] += taps
    errors /= spreads[:count, None]
    loadings = rfft(filters / spreads[:, None]).transpose(2, 0, 1)
    pull = loadings[..., :count].conj() @ rfft(errors, size).T[..., None]
    precision = loadings.conj() @ loadings.mT + 1e-9 * np.eye(total - count)
    factor, covariance = np.linalg.cholesky(precision), np.linalg.inv(precision)
    mean = covariance @ pull
    noise = covariance @ factor @ rfft(rng.standard_normal((total - count, size))).T[..., None]
    explained = 2 * np.vdot(pull, mean).real / size
    deviance = (
        2 * np.log(spreads).sum()
        + (np.vdot(errors, errors) - explained) / (errors != 0).sum(axis=1).mean()
        - count
    )
    deviance += 2 * np.log(factor.diagonal(0, 1, 2).real).sum(axis=1).mean()
    return irfft((mean + noise)[..., 0].T, size)[:, :steps], float(deviance)
