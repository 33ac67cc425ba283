"""What a link's delay does: it holds, switches, drifts or jitters, or that cannot be told."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.signal import correlate
from scipy.special import logit, logsumexp, ndtri, stdtr

from calo_core.sat.excursions import PARTS, excursion, stretches
from calo_core.sat.lag_posterior import normalised
from calo_core.sat.temporal_attention import Design, Head, Source, only

SURE = 0.9
"""The posterior probability that a claim about the delay needs."""
_Z = 2.33
"""One-sided, at 1%."""
_NEARBY = 4
_JITTER = 0.75
"""The slope that simulated jitter has. It is 1 in theory, but errors in the weights flatten it."""
_LEAST_FOLLOWING = 0.5
"""A channel that a delay follows explains at least a quarter of its variance."""


class Switch(NamedTuple):
    step: int
    """The first one at the new delay."""
    before: int
    after: int
    earliest: int
    """With `latest`, the steps between which the delay is in doubt."""
    latest: int


@dataclass(frozen=True)
class Verdict:
    kind: str
    """ "holds", "switches", "drifts", "jitters" or "unclear"."""
    shortest: int
    """With `longest`, the lags that the link acts at, in steps; 0 is within one step."""
    longest: int
    log_odds: float
    """Of a delay that switches or drifts."""
    switches: tuple[Switch, ...] = ()
    follows: str | None = None
    """A channel whose level the delay goes with."""
    correlation: float = 0.0
    """Of the delay with that channel: negative where a higher level means a shorter delay."""

    @property
    def moves(self) -> bool:
        return self.kind not in ("holds", "unclear")


def moving_verdict(head: Head) -> tuple[Verdict, np.ndarray]:
    """With the attention. It drifts if small steps are likelier than jumps and reach three lags."""
    drifting, jumping = only(head.chain, "drift"), only(head.chain, "jump")
    attention = head.chain.posterior().smoothed()
    low, high = np.quantile(attention.argmax(axis=1) + 1, [0.01, 0.99], method="nearest").tolist()
    if drifting.log_likelihood > jumping.log_likelihood and high - low > 1:
        return Verdict("drifts", low, high, head.log_odds), attention
    sharp = jumping.smoothed()
    if not (switches := _switches(sharp)):
        return Verdict("unclear", low, high, head.log_odds), attention
    lags = [lag for switch in switches for lag in (switch.before, switch.after)]
    return Verdict("switches", min(lags), max(lags), head.log_odds, switches), sharp


def _switches(attention: np.ndarray) -> tuple[Switch, ...]:
    """Between one sure lag and the next. A switch is dated at its posterior mean."""
    sure = np.flatnonzero(attention.max(axis=1) > SURE)
    lags = attention[sure].argmax(axis=1)
    found = []
    for at in np.flatnonzero(np.diff(lags)):
        (last, first), (old, new) = sure[at : at + 2].tolist(), lags[at : at + 2].tolist()
        pair = normalised(attention[last + 1 : first, [old, new]] + 1e-300)
        found.append(Switch(last + 1 + round(pair[:, 0].sum()), old + 1, new + 1, last + 1, first))
    return tuple(found)


def steady_verdict(
    design: Design,
    source: Source,
    head: Head,
    lag: int,
    fixed_lags: list[int],
    reach: int,
    doubted: bool,
) -> tuple[Verdict, np.ndarray]:
    """With the attention, for a link that peaks at `lag` and is not seen to switch or drift.

    The link acts at the neighbouring lags whose weights w are clear. If its delay jitters among
    them, the squared residuals rise with slope 1 in the variance of the values across those lags;
    if it is spread over them, with slope 0 (the test of Breusch and Pagan, 1979). It does not hold
    if it is likelier than not to leave for another lag, of up to `reach`. It is `doubted`
    where another link's delay moves.
    """
    chain, attention = head.chain, head.chain.posterior().smoothed()
    lags = np.arange(max(lag - _NEARBY, 1), min(lag + _NEARBY, chain.max_lag) + 1)
    # Innovations mix neighbouring lags, so here the signal itself stands for them.
    curve = head.weights @ source.features[[0, 0, *range(2, len(head.weights))]]
    values = np.array([np.roll(curve, each) * (chain.age >= each) for each in lags])
    others = design.columns[~design.of(source.number)]
    weights, errors, residuals, influence = robust_regression(
        design.target, values, others, design.precision
    )
    peak = int(np.flatnonzero(lags == lag)[0])
    sign = np.sign(weights[peak])
    clear = sign * weights > np.maximum(_Z * errors, abs(weights[peak]) / 4)
    clear[peak] = True
    runs = np.cumsum(~clear)
    run = clear & (runs == runs[peak])
    verdict = Verdict("unclear", int(lags[run][0]), int(lags[run][-1]), head.log_odds)
    shares = np.abs(weights[run]) / (np.abs(weights[run]).sum() + 1e-300)
    steady = np.zeros(attention.shape)
    steady[:, lags[run] - 1] = shares

    pull = influence[run].sum(axis=0)[design.rows]
    information = pull**2 / design.precision[design.rows]
    absent = _absence(weights[run].sum(), pull * residuals[design.rows], information)
    # One head cannot fit a link of many lags, so its attention may stray from one that stays.
    alone = head.log_odds < 0 and np.abs(np.array(fixed_lags) - lag).max() <= _NEARBY
    attended = attention[:, lags[run] - 1].sum(axis=1).mean() > SURE
    stays = absent < (0 if attended else -logit(SURE) if alone else -np.inf)
    far = np.setdiff1d(np.arange(1, max(chain.max_lag, reach) + 1), lags)
    stays = stays and excursion(design, curve, lag, far)[0] < 0
    stays = stays and not (
        doubted and _has_rival(design, curve, residuals, far[far <= chain.max_lag])
    )
    if len(shares) == 1:
        beside = np.abs(lags - lag) == 1
        margins = abs(weights[peak]) - sign * weights - _Z * np.hypot(errors, errors[peak])
        holds = stays and (margins[beside] > 0).all()
    else:
        whole = weights[run].sum() * values[run]
        spread = shares @ whole**2 - (shares @ whole) ** 2
        # Noise that merely swells with the source is no jitter.
        given = np.array([np.ones(len(spread)), (shares @ whole) ** 2])
        halfway = design.precision / (1 + design.precision * spread / 2)
        slope, error, *_ = robust_regression(residuals**2, spread[None], given, halfway**2)
        if slope[0] > max(_Z * error[0], _JITTER / 2):
            drawn = replace(
                chain, values=weights[run].sum() * curve, response=residuals + shares @ whole
            )
            return replace(verdict, kind="jitters"), normalised(
                steady * drawn.posterior().densities
            )
        holds = stays and _JITTER - slope[0] > _Z * error[0]
    # A head that found nothing to follow attends anywhere, and says less than the fixed weights.
    lost = attention[:, lags - 1].sum(axis=1).mean() < 0.5
    verdict = replace(verdict, kind="holds") if holds else verdict
    return verdict, steady if holds or lost else attention


def _has_rival(design: Design, curve: np.ndarray, residuals: np.ndarray, lags: np.ndarray) -> bool:
    """Whether, in either half of the time, the source at one of these lags explains what is left.

    In a loop, a delay can go on predicting after the link has moved. Score tests, at 10% in all.
    """
    shifted = np.array([np.roll(curve, each) for each in lags]).reshape(len(lags), len(curve))
    bar = -ndtri(0.05 / max(2 * len(lags), 1))
    for half in np.array_split(np.flatnonzero(design.precision), 2):
        roots = np.sqrt(design.precision[half])
        given, wanted = design.columns[:, half] * roots, shifted[:, half] * roots
        pulls = (wanted - np.linalg.lstsq(given.T, wanted.T)[0].T @ given) * roots * residuals[half]
        if (np.abs(pulls.sum(axis=1)) > bar * np.linalg.norm(pulls, axis=1)).any():
            return True
    return False


def _absence(weight: float, pulls: np.ndarray, information: np.ndarray) -> float:
    """The log odds that a weight is absent for a twelfth or more of the time.

    Time is measured in information, as a source at rest shows nothing. Without the share f of it,
    the weight is w' = w - (its pulls) / (1 - f), and the log likelihood of a link that is absent
    there exceeds that of a steady one by ((1 - f) w'^2 - w^2) / 2 var(w).
    """
    edges = np.linspace(0, 1, PARTS + 1)
    sums = np.interp(edges * information.sum(), information.cumsum(), pulls.cumsum())
    first, last, prior = stretches(PARTS // 12)
    left = (1 - edges[last] + edges[first]).clip(1 / PARTS)
    gains = (left * weight - sums[last] + sums[first]) ** 2 / left - weight**2
    return float(logsumexp(gains / (2 * pulls @ pulls + 1e-300), b=prior))


def robust_regression(
    target: np.ndarray, wanted: np.ndarray, given: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The coefficients of `wanted`, their standard errors (White 1980), the residuals, and each
    step's influence, which times its residual is its pull on a coefficient."""
    rows = np.vstack([wanted, given])
    influence = np.linalg.pinv(rows * weights @ rows.T, 1e-12, True) @ (rows * weights)
    residuals = target - influence @ target @ rows
    influence = influence[: len(wanted)]
    return influence @ target, np.linalg.norm(influence * residuals, axis=1), residuals, influence


def followed(delay: np.ndarray, levels: np.ndarray) -> tuple[int, float] | None:
    """The row of (D, N) `levels` that a delay clearly goes with, and their correlation.

    Two slow series correlate by chance, so the t-test has N / sum_k r_delay(k) r_level(k)
    samples (Bartlett 1935). It is held to 1% over all rows.
    """
    rows = np.vstack([delay, levels])
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300
    correlations = rows[1:] @ rows[0]
    best = int(np.abs(correlations).argmax())
    r = float(np.clip(correlations[best], -0.9999, 0.9999))
    freedom = len(delay) / max(np.square(correlate(rows[0], rows[best + 1])).sum(), 1) - 2
    if abs(r) < _LEAST_FOLLOWING or freedom < 1:
        return None
    p = 2 * stdtr(freedom, -abs(r) * np.sqrt(freedom / (1 - r**2)))
    return (best, r) if p * len(levels) < 0.01 else None
