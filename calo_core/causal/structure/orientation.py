"""Which way a link within one step points.

No one cue is safe, so four are added up, each as a z-score that is positive for i -> j. A z-score
is compressed by asinh first: on long recordings any flaw of a cue's model makes it large.
"""

from typing import NamedTuple

import numpy as np
from numpy.linalg import solve

from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.skeleton import Skeleton, bounded_scores
from calo_core.causal.regression.basis import LAG, LINE, TARGET, distinct, terms_of
from calo_core.causal.regression.least_squares import centred_gram, usable_rows
from calo_core.causal.regression.penalties import BARRED, FORCED
from calo_core.causal.regression.sparse import SparseFits
from calo_core.causal.regression.stepwise import Candidates, select

CLEAR = 1.5
"""The sum from which an arrow is drawn: one cue of 2.1 standard errors, or two of 0.8."""
SPARSER, CAP = 5, 3
"""The penalised deviance that counts as one standard error, and the most that it may count."""
INDEPENDENT, MISFIT_CAP = 3.6, 2
"""The 99th percentile of chi with 4 degrees. Where neither direction leaves an independent
residual, the model is wrong, and the sparser equations alone do not draw an arrow. On 70 measured
pairs that turns about a fifth of the wrong arrows into lines."""
BOUND = 1.5
"""In mean absolute innovations. From 1 to 2 the results are the same."""
_MOST_STEPS = 20_000

WEAK = "They move together within one step, and nothing in the data shows which moves first."
SPLIT = "They move together within one step, and the signs of which moves first disagree."


class Orientation(NamedTuple):
    arrows: np.ndarray
    """(D, D) mask, without a cycle."""
    reasons: dict[tuple[int, int], str]
    """For the pairs that are left without a direction."""
    support: np.ndarray
    """(D, D), antisymmetric: the sum of the cues."""


def orient(skeleton: Skeleton, lagged: Lagged, allowed: np.ndarray) -> Orientation:
    """A pair that is allowed one way only points that way."""
    residuals, sparse, tests = lagged.residuals, lagged.sparse, lagged.tests
    count, reasons = len(allowed), {}
    support = np.zeros((count, count))
    # A faint trace at lag 1 counts too, though it would never pass as a link.
    lead = np.sqrt(np.maximum(-2 * tests.log_p(), 0) + np.minimum(tests.profile[..., 0], 9) / 2)
    beyond = (tests.information - skeleton.information) * (tests.log_p() < np.log(0.05 / count))
    for i, j in np.argwhere(np.triu(skeleton.adjacent)).tolist():
        if allowed[i, j] != allowed[j, i]:
            support[i, j] = 1e3 if allowed[i, j] else -1e3
            continue
        both = np.flatnonzero((residuals[i] != 0) & (residuals[j] != 0))[:_MOST_STEPS]
        x, y = residuals[i, both], residuals[j, both]
        forward, backward = dependence(x, y), dependence(y, x)
        cap = CAP if min(forward, backward) < INDEPENDENT else MISFIT_CAP
        cues = np.arcsinh(
            [
                backward - forward,
                lead[i, j] - lead[j, i],
                collider_cue(skeleton, i, j) - collider_cue(skeleton, j, i),
                np.clip(sparsity_cue(sparse, i, j), -cap, cap),
            ]
        )
        support[i, j] = cues.sum()
        # Where one direction has a lagged link that outweighs the present, that is the arrow.
        ahead = (beyond[i, j] > 0) * 1 - (beyond[j, i] > 0)
        if abs(support[i, j]) <= CLEAR and ahead:
            support[i, j] = ahead * (CLEAR + 1e-3)
        reasons[i, j] = SPLIT if min(cues.max(), -cues.min()) > CLEAR else WEAK
    support -= support.T

    # The states of one channel count as one, or it could both drive and be driven by another.
    arrows, reaches = np.zeros((count, count), bool), sparse.series.siblings.copy()

    def draw(i: int, j: int) -> None:
        if not reaches[j, i]:
            arrows[i, j] = True
            reaches[reaches[:, i]] |= reaches[j]
            reasons.pop((min(i, j), max(i, j)), None)

    for i, j in sorted(
        np.argwhere(support > CLEAR).tolist(), key=lambda at: -support[at[0], at[1]]
    ):
        draw(i, j)
    # Meek's first rule: k -> i - j, where k reaches j only through i, is a chain.
    through = (skeleton.samples * skeleton.correlation**2 > 9) & ~skeleton.adjacent
    for _ in range(len(reasons)):
        chains = arrows.T @ through
        onward = [
            (i, j)
            for pair in reasons
            for i, j in (pair, pair[::-1])
            if chains[i, j] and not (chains[j, i] or reaches[j, i]) and support[i, j] >= 0
        ]
        if not onward:
            break
        draw(*max(onward, key=lambda pair: support[pair]))
    return Orientation(arrows, reasons, support)


def dependence(x: np.ndarray, y: np.ndarray) -> float:
    """How far the residual of y on x is from independent of x; about chi with 4 degrees if it is.

    Unless the noise is normal, it is independent only where x is the cause (Shimizu et al. 2006).
    The statistic is the root of n times Pillai's trace between (u, u^2) of the bounded x and of
    the bounded residual, so it sees their levels and their sizes move together.
    """
    scores = bounded_scores(np.array([x, y - x @ y / (x @ x + 1e-300) * x]), BOUND)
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
    reach the cause. This is the penalised-likelihood form of PCMCI+'s lagged colliders.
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
        found = select(candidates, side, penalties, nobody, 0, samples)
        fit = samples * np.log(max(found.rss, 1e-12 * samples))
        loss[side, given] = fit + penalties[found.chosen].clip(0).sum()
    return float(loss[1, 0] + loss[0, 1] - loss[0, 0] - loss[1, 1]) / SPARSER
