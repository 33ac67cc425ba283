"""A head: one link's attention over lags, and the test of whether it beats fixed delays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from calo_core.causal.regression.priors import OCCAM
from calo_core.sat.lag_posterior import LagChain, Posterior, density, log_likelihood

CLEAR = 5.0
"""Log odds that count as clear: 150 to 1, "very strong" on the scale of Kass and Raftery (1995)."""
BOTH_SIDES = 2
"""Attention from both sides counts each pair of steps twice. Without a link, that doubles the
variance of the aligned source's coefficient."""
_LEAST_SHARE, _ENOUGH = 0.1, 0.02
"""In a long recording every misfit has clear odds. So a moving delay must also add this share to
what its link explains, or so many nats a step, which is 4% of the noise's variance."""
_SHORT = 140
"""With fewer steps the odds must be clearer. On 60 steps of predator and prey, a head reaches
11 nats by hopping from one turn of the cycle to another."""
_NOISE_WINDOW = 101
"""Steps over which the noise's size is taken. Its error then costs 2% of the efficiency."""
_BLOCK = 20
"""Steps in which a delay must mostly stay put, if `persistence` is to notice it."""


class Source(NamedTuple):
    """A signal as a head reads it."""

    number: int
    features: np.ndarray
    """(F, N), each standardised: the signal, its innovations and any curves of it."""


@dataclass(frozen=True, eq=False)
class Design:
    """One target's regressors, each at a fixed delay or aligned already."""

    target: np.ndarray
    """(N,)"""
    columns: np.ndarray
    """(K, N), with a constant among them. They and the target are zero outside `rows`."""
    owners: np.ndarray
    """(K, 2): the other signals whose past each column reads, or -1."""
    doubtful: np.ndarray
    """(K,) mask of the columns that could be stand-ins: all fixed terms but the last step's own."""
    rows: np.ndarray
    """(N,) mask of the steps that can be used."""
    age: np.ndarray
    max_lag: int

    @property
    def bar(self) -> float:
        """The least gain that counts, in nats: clear odds, and a thousandth of the variance."""
        steps = max(float(self.rows.sum()), 1)
        return max(CLEAR * max(_SHORT / steps, 1), steps / 2000)

    def of(self, source: int) -> np.ndarray:
        """(K,) mask of a source's columns."""
        return (self.owners == source).any(axis=1)

    def solve(self, weights: np.ndarray) -> np.ndarray:
        """Weighted least squares."""
        weighted = self.columns * weights
        return solved(weighted @ self.columns.T, weighted @ self.target)

    @cached_property
    def precision(self) -> np.ndarray:
        """(N,): one over the residuals' local variance. A quiet spell counts ten times at most."""
        squares = np.square(self.target - self.solve(self.rows) @ self.columns)[self.rows]
        precision = np.zeros(len(self.rows))
        if len(squares):
            local = uniform_filter1d(squares, _NOISE_WINDOW)
            precision[self.rows] = 1 / np.maximum(local, squares.mean() / 10 + 1e-12)
        return precision

    @cached_property
    def normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """X'WX and X'Wy, with the precision as weights."""
        weighted = self.columns * self.precision
        return weighted @ self.columns.T, weighted @ self.target

    @cached_property
    def coefficients(self) -> np.ndarray:
        """Under the heads' own noise model, by reweighting, so that a head has no unfair start."""
        errors = self.target - solved(*self.normal_equations) @ self.columns
        return self.solve(self.precision * np.sqrt(np.sqrt(density(errors, self.precision))))

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.target - self.coefficients @ self.columns


class Head(NamedTuple):
    chain: LagChain
    weights: np.ndarray
    """(F,): chain.values = weights @ features."""
    log_odds: float
    """Of a delay that moves, against one that holds and against no link."""
    moves: bool
    aligned: np.ndarray
    """(N,): the values under the leave-one-out attention."""


class Guess(NamedTuple):
    chain: LagChain
    weights: np.ndarray
    log_ratio: float
    """The log likelihood that the aligned source adds to the design as it stands."""


def first_guess(design: Design, source: Source, features: Iterable[int] | None = None) -> Guess:
    """The likeliest chain on one of the `features`, refitted once by least squares.

    Its size is at first that of the source's fixed terms, and at least what a course that costs
    40 nats could just pay for. Its rates allow six steps of drift and one jump in all.
    """
    own, count = design.of(source.number), max(int(design.rows.sum()), 12)
    part = design.coefficients[own] @ design.columns[own]
    noise = design.residuals @ design.residuals / count
    sizes = np.sqrt(part @ part / count + noise * min(80 / count, 0.25)) * np.eye(
        len(source.features)
    )
    rest = design.age, design.max_lag, 6 / count, 1 / count

    def guess(response: np.ndarray, precision: np.ndarray, sizes: np.ndarray) -> Guess:
        tried = np.vstack([sizes, -sizes])
        chains = [LagChain(response, each, precision, *rest) for each in tried @ source.features]
        fits = (
            (chain.posterior(), chain, weights)
            for chain, weights in zip(chains, tried, strict=True)
        )
        posterior, chain, weights = max(fits, key=lambda fit: fit[0].log_likelihood)
        log_ratio, gain, response = _refitted(design, own, chain.attend(posterior.leave_one_out()))
        chain = LagChain(response, gain * chain.values, design.precision, *rest)
        return Guess(chain, gain * weights, log_ratio)

    best = guess(
        design.residuals + part, design.precision, sizes[[*(features or range(len(sizes)))]]
    )
    if best.log_ratio > _ENOUGH * count or not (own.any() and (design.doubtful & ~own).any()):
        return best
    # Other terms may stand in for the link, and so hide its course.
    kept = ~design.doubtful & ~own
    bare = design.target - design.coefficients[kept] @ design.columns[kept]
    other = guess(bare, design.precision * noise * count / (bare @ bare + 1e-300), sizes[:1])
    return max(best, other, key=lambda each: each.log_ratio)


def _refitted(
    design: Design, own: np.ndarray, aligned: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """What `aligned` adds to the design; and its gain and response in place of `own`."""
    weighted, (gram, products) = aligned * design.precision, design.normal_equations
    overlaps, power = design.columns @ weighted, aligned @ weighted

    def given(kept: np.ndarray) -> tuple[float, float, np.ndarray]:
        fits = solved(gram[np.ix_(kept, kept)], np.array([overlaps[kept], products[kept]]).T)
        variance, covariance = np.array([power, design.target @ weighted]) - overlaps[kept] @ fits
        return max(variance, 1e-9 * power + 1e-300), covariance, fits

    variance, covariance, _ = given(np.ones_like(own))
    log_ratio = max(covariance, 0) ** 2 / variance / 2 / BOTH_SIDES
    variance, covariance, fits = given(~own)
    # A head of no size would have no gradient.
    gain = max(covariance / variance, 0.5)
    return log_ratio, gain, design.target - (fits @ [-gain, 1]) @ design.columns[~own]


def solved(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """A faint ridge settles columns that are equal or empty."""
    return np.linalg.solve(gram + np.diag(1e-10 * gram.diagonal() + 1e-12), products)


def tested(design: Design, source: Source, chain: LagChain, weights: np.ndarray) -> Head:
    """Weigh a chain against its two rivals, by Bayes factors.

    One is the design as it stands. The other keeps to the chain's best lag but may fall silent,
    as a link whose strength changes would otherwise seem to move.
    """
    posterior = chain.posterior()
    attention = posterior.leave_one_out()
    usual = (chain.precision @ attention).argmax()
    states = posterior.densities[:, usual], density(chain.response, chain.precision)
    steady = Posterior(np.column_stack(states), 0.0, chain.jump + chain.drift).log_likelihood
    steady = max(steady, np.log(states[0]).sum()) - np.log(chain.max_lag)
    # A fixed term pays for its choice of lag, and every weight for being fitted.
    terms = np.count_nonzero(design.of(source.number))
    fixed = log_likelihood(design.residuals, chain.precision) - terms * np.log(chain.max_lag)
    log_odds = posterior.log_likelihood - max(steady, fixed + OCCAM * (len(weights) - terms))

    # A delay that is drawn anew at every step has good odds too, but cannot be foreseen.
    aligned = chain.attend(attention)
    foreseen, without = (log_likelihood(chain.response - z, chain.precision) for z in (aligned, 0))
    matters = foreseen - fixed > min(
        _LEAST_SHARE * abs(foreseen - without), _ENOUGH * design.rows.sum()
    )
    return Head(chain, weights, log_odds, bool(log_odds > design.bar and matters), aligned)


def lag_beyond(design: Design, chain: LagChain, reach: int) -> int:
    """The longest lag that the chain keeps to once it may look `reach` steps back, if that makes
    it clearly likelier; else 0. The link may fall silent, or any lag would beat a wrong one."""
    table = replace(chain, max_lag=reach).posterior().densities
    table = np.column_stack([density(chain.response, chain.precision), table])
    near, far = (
        Posterior(np.ascontiguousarray(table[:, : lags + 1]), chain.drift, chain.jump)
        for lags in (design.max_lag, reach)
    )
    attention = far.smoothed()
    # Among hundreds of lags, one always fits a trend or a false link, but none of them surely.
    known = attention.max(axis=1).mean() > 0.75
    if far.log_likelihood - near.log_likelihood < design.bar or not known:
        return 0
    held = np.flatnonzero(attention.sum(axis=0) > _BLOCK / 2)
    return int(held[held > design.max_lag].max(initial=0))


def only(chain: LagChain, kind: str) -> Posterior:
    """The posterior if all of the chain's changes were of one kind: "drift" or "jump"."""
    rates = {"drift": 0.0, "jump": 1e-9} | {kind: chain.drift + chain.jump}
    return replace(chain, drift=rates["drift"], jump=rates["jump"]).posterior()


def persistence(sources: np.ndarray, residuals: np.ndarray, max_lag: int) -> np.ndarray:
    """(sources, targets): z-scores of local correlations that last from one block to the next.

    With c[b, l] the sum over block b of residual[t] * source[t - l], it is the sum of
    c[b, l] c[b + 1, l] over its standard error: the score test for a slowly varying coefficient
    (Nyblom 1989), cut down to neighbouring blocks. It only chooses the pairs that get a head.
    """
    count = (sources.shape[1] - max_lag) // _BLOCK

    def in_blocks(rows: np.ndarray, lag: int) -> np.ndarray:
        rows = rows[:, max_lag - lag :][:, : count * _BLOCK].reshape(len(rows), count, _BLOCK)
        return np.ascontiguousarray(rows.transpose(1, 0, 2))

    # Bounded scores keep a few spikes from filling the list.
    sources, residuals = (
        np.tanh(rows / (2 * rows.std(axis=1, keepdims=True) + 1e-30), dtype=np.float32)
        for rows in (sources, residuals)
    )
    errors = in_blocks(residuals, 0).mT.copy()
    total, squares = np.zeros((2, len(sources), len(residuals)))
    for lag in range(1, max_lag + 1):
        sums = in_blocks(sources, lag) @ errors
        products = sums[1:] * sums[:-1]
        total += products.sum(axis=0)
        squares += np.einsum("bst,bst->st", products, products)
    return total / np.sqrt(squares + 1e-30)
