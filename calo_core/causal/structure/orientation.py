"""Cues for a link's direction that look at the pair alone. They speak for source -> target."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import solve
from scipy.special import ndtri

from calo_core.causal.inference.bivariate import bivariate, correlation_of
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.skeleton import BOUND, Skeleton, bounded_scores
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import LAG, LINE, TARGET, distinct, terms_of
from calo_core.causal.regression.least_squares import centred_gram, usable_rows
from calo_core.causal.regression.penalties import BARRED, FORCED
from calo_core.causal.regression.sparse import SparseFits
from calo_core.causal.regression.stepwise import Candidates, select
from calo_core.causal.structure.evidence import Evidence

MISFIT = 0.06
"""The dependence of a residual on its cause, as a correlation, at which a cue keeps 1 / e of its
weight. The cues assume none, and on measured pairs with more they are wrong as often as right."""
STATIC = 0.25
"""The share of two signals' memory that may remain in their difference, before they stop looking
like sensors of one quantity. Chance leaves about half of that in 500 steps."""
FAINT = 0.01
"""Added below a ratio of sizes, so that two that are next to nothing give no cue."""
_MOST_STEPS = 20_000


class Orientation(NamedTuple):
    """All are (D, D), over the measured signals."""

    cues: dict[str, np.ndarray]
    noisy: np.ndarray
    """From 0 to 1: how well the two fit as noisy sensors of one quantity."""
    misfit: np.ndarray
    """From 0 to 1: how far a link within one step leaves a dependent residual either way."""


def orient(evidence: Evidence, pairs: np.ndarray) -> Orientation:
    """For the pairs of a symmetric (D, D) mask."""
    view, series = evidence.full, evidence.series.without(evidence.series.hidden)
    alone = coarser = bivariate(series, pairs)
    if evidence.coarse:
        coarse = evidence.coarse[0].series
        coarser = bivariate(coarse.without(coarse.hidden), pairs)
    raw = (evidence.unadjusted or view).series.without(evidence.series.hidden)
    both = alone.transfer + alone.transfer.T + 5 * alone.chance
    cues = {
        "lead": (alone.transfer - alone.transfer.T) / both,
        "inertia": correlation_of(coarser.dynamics),
        "roughness": pairs * np.log(1.001 - raw.autocorrelation)[:, None] / 4,
        "setting": pairs * -_variety(series)[:, None],
    }
    shape, sparsity, collider, misfit = (
        each[view.seen] for each in _at_once(view.skeleton, view.lagged)
    )
    cues |= {"shape": shape, "sparsity": sparsity, "collider": collider}
    return Orientation(cues, _one_quantity(series, view.skeleton.adjacent[view.seen]), misfit)


def _one_quantity(series: Series, adjacent: np.ndarray) -> np.ndarray:
    """Of two sensors of one lasting quantity the cleaner predicts the other, cause or not.

    Ranks allow for curved sensors, such as a turbine's power of the wind.
    """
    noisy, used = np.zeros(adjacent.shape), np.count_nonzero(adjacent, axis=0) > 0
    if not used.any():
        return noisy
    sample, among = series.without(~used).sample(4000), np.ix_(used, used)
    ranks = sample.values.argsort(axis=1).argsort(axis=1)
    found = bivariate(sample.with_values(ndtri((ranks + 0.5) / ranks.shape[1])), adjacent[among])
    memory = correlation_of(np.minimum(found.memory, found.memory.T))
    remaining = correlation_of(found.least) / (memory + FAINT)
    noisy[among] = np.tanh(4 * memory) * np.exp(-((remaining / STATIC) ** 4))
    return noisy


def _variety(series: Series, many: int = 200) -> np.ndarray:
    """(D,) from 0 to 1: how many values each signal takes. What someone sets takes few."""
    sample = np.sort(series.raw[:, :: len(series.age) // (20 * many) + 1], axis=1)
    count = 1 + np.count_nonzero(sample[:, 1:] > sample[:, :-1], axis=1)
    return np.log(np.minimum(count, many)) / np.log(many)


def _at_once(skeleton: Skeleton, lagged: Lagged) -> tuple[np.ndarray, ...]:
    """Three cues and the misfit. Any flaw of its model makes a cue large, hence asinh."""
    shape, sparsity, collider, misfit = np.zeros((4, *skeleton.adjacent.shape))
    residuals, series = lagged.residuals, lagged.sparse.series
    # A link that is straight in the user's units is bent once extreme values are compressed.
    versions = [residuals]
    if "heavy_tails" in series.adjustments and skeleton.adjacent.any():
        ends = series.values.min(axis=1, keepdims=True), series.values.max(axis=1, keepdims=True)
        expected = (series.values - residuals).clip(*ends)
        versions.append(series.raw - series.in_user_units(expected, slice(None)))
    for i, j in np.argwhere(np.triu(skeleton.adjacent)).tolist():
        both = np.flatnonzero((residuals[i] != 0) & (residuals[j] != 0))[:_MOST_STEPS]
        taken = (each[[[i], [j]], both] for each in versions)
        rows = (two - two.mean(axis=1, keepdims=True) for two in taken if np.isfinite(two).all())
        forward, backward = min(((dependence(x, y), dependence(y, x)) for x, y in rows), key=min)
        # Chi with 4 degrees is below 3 nineteen times in twenty.
        fits = np.exp(-(max(min(forward, backward) - 3, 0) ** 2) / len(both) / MISFIT**2)
        misfit[i, j] = misfit[j, i] = 1 - fits
        shape[i, j] = fits * np.arcsinh(backward - forward)
        if fits > 0.01:
            sparsity[i, j] = fits * np.arcsinh(np.clip(sparsity_cue(lagged.sparse, i, j), -10, 10))
        collider[i, j], collider[j, i] = collider_cue(skeleton, i, j), collider_cue(skeleton, j, i)
    # Meek's first rule: k -> i - j, where k reaches j only through i, is a chain.
    collider = np.arcsinh(collider)
    through = (skeleton.samples * skeleton.correlation**2 > 9) & ~skeleton.adjacent
    np.fill_diagonal(through, False)
    onward = np.minimum(collider.T @ through, collider.max(axis=0)[:, None]) * skeleton.adjacent
    return shape, sparsity, np.maximum(collider, onward), misfit


def dependence(x: np.ndarray, y: np.ndarray) -> float:
    """How far the residual of y on x is from independent of x; about chi with 4 degrees if it is.

    Unless the noise is normal, it is independent only where x is the cause (Shimizu et al. 2006).
    The statistic is the root of n times Pillai's trace between (u, u^2) of the bounded x and of
    the bounded residual, so it sees their levels and their sizes move together.
    """
    scores = bounded_scores(np.array([x, y - x @ y / (x @ x + 1e-300) * x]), BOUND / 2)
    scores *= np.sqrt(len(x))
    covariance = np.cov(scores, scores**2) + 1e-5 * np.eye(4)
    cause, rest = slice(0, 4, 2), slice(1, 4, 2)
    there = solve(covariance[cause, cause], covariance[cause, rest])
    back = solve(covariance[rest, rest], covariance[rest, cause])
    return float(np.sqrt(len(x) * abs(np.trace(there @ back))))


def collider_cue(skeleton: Skeleton, i: int, j: int) -> float:
    """For i -> j <- k: how far i and k are from the correlation that a chain through j gives."""
    r = skeleton.correlation
    others = np.flatnonzero(skeleton.adjacent[j] & ~skeleton.adjacent[i])
    others = others[others != i]
    chain, found = r[i, j] * r[j, others], r[i, others]
    roots = np.sqrt(skeleton.samples[i, others])
    return float(np.max(roots * (np.abs(chain - found) - 2 * np.abs(found)) - 2, initial=0))


def sparsity_cue(sparse: SparseFits, i: int, j: int) -> float:
    """Whether the two equations need fewer lagged terms with i -> j than with j -> i.

    What drives a cause reaches its effect through it, while what drives the effect does not
    reach the cause. This is the penalised-likelihood form of PCMCI+'s lagged colliders. A penalised
    deviance of 5 counts as one standard error.
    """
    pair, series = np.array([i, j]), sparse.series
    past = np.vstack([sparse.fits[i].chosen, sparse.fits[j].chosen])
    past[:, TARGET] = i
    terms = np.vstack([terms_of(i, LINE, pair, 0), distinct(past)])
    rows = usable_rows(series, i, terms) & usable_rows(series, j, terms)
    rows[np.flatnonzero(rows)[_MOST_STEPS:]] = False
    candidates = Candidates.plain(centred_gram(series, i, terms, rows)[0], len(terms))
    samples, nobody = max(int(rows.sum()), 4), np.full((len(terms), 2), -1)
    loss, penalty = np.zeros((2, 2)), 2 * np.log(samples)
    for side, given in np.ndindex(2, 2):
        penalties = np.where(terms[:, LAG] > 0, penalty, BARRED)
        penalties[1 - side] = FORCED if given else BARRED
        # Two lags may help only together, so the search begins with all of them.
        found = select(candidates, side, penalties, nobody, 0, samples, start=len(terms))
        fit = samples * np.log(max(found.rss, 1e-12 * samples))
        loss[side, given] = fit + penalties[found.chosen].clip(0).sum()
    return float(loss[1, 0] + loss[0, 1] - loss[0, 0] - loss[1, 1]) / 5
