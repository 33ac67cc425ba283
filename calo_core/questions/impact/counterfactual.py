"""What each channel would have been from some step on, given the others and its own past.

Two estimates are averaged. One is a ridge regression on the other channels, and the other a
synthetic control (Abadie, Diamond and Hainmueller 2010), whose weights are positive and sum to 1.
Each also has a level, perhaps a trend and cycles, and the errors of `noise.py`. No setting of
these is chosen: all are weighed by their marginal likelihood.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from calo_core.base.parallel import thread_map
from calo_core.questions.impact.noise import innovations, noises_for

_CONTROLS, _TREND, _CYCLES = (1e-4, 0.3, 3, 30), (1e-4, 0.1, 3), (1e-4, 2, 50)
"""The prior variances that each group of columns may add, in those of the errors."""
_TEMPER = 1.5
"""The log likelihoods are divided by this: no model is right, so the best must not take all.
Chosen on the placebos of docs/benchmarks/impact.md, where 1 to 2.5 differ little."""
_EVENNESS = 0.5
"""The synthetic control's ridge, in deviations of a step's change (Arkhangelsky et al. 2021)."""
_WORTH_THREADS = 50_000
"""Cells. With fewer, one filter takes under a millisecond."""


class Gaps(NamedTuple):
    """Actual less expected."""

    mean: np.ndarray
    """(outcomes,) over the steps from the change on."""
    error: np.ndarray
    """Its standard error, were the models right."""


class Course(NamedTuple):
    """The gap of the first outcome: one step ahead before the change, and from there after it."""

    gap: np.ndarray
    error: np.ndarray
    weights: np.ndarray
    """(channels,): its expected value rises by this for a unit of each channel."""


class Counterfactual:
    """For a change at column `split` of (channels, steps) `values`, which have no missing cell.

    `clock` has a row for the trend and one for each wave. Only the steps of the mask `known` count.
    """

    def __init__(
        self,
        values: np.ndarray,
        clock: np.ndarray,
        known: np.ndarray,
        split: int,
        outcomes: int = 1,
    ) -> None:
        """The first `outcomes` channels are each compared with all the others."""
        seen = known & (np.arange(len(known)) < split)
        values = values - values[:, seen].mean(axis=1, keepdims=True)
        self.fits = [_Fit(values, clock, seen, known & ~seen, outcomes, regress=len(values) > 1)]
        self.shares = np.ones((1, outcomes))
        if len(values) > 1:
            self.mixes = _synthetic(values[:, seen], outcomes)
            self.fits.append(_Fit(self.mixes @ values, clock, seen, known & ~seen, outcomes, False))
            ridge, synthetic = (fit.gaps.error**2 for fit in self.fits)
            # Its weights were fitted to the same steps, which flatters it. So it gets half at most.
            share = np.minimum(ridge / (ridge + synthetic), 0.5)
            self.shares = np.array([1 - share, share])
        self.gaps = Gaps(*_mixed(self.shares, *zip(*(fit.gaps for fit in self.fits), strict=True)))

    def course(self) -> Course:
        gaps, errors, weights = zip(*(fit.course() for fit in self.fits), strict=True)
        both = [weights[0], -self.mixes[0]] if len(weights) > 1 else weights
        return Course(*_mixed(self.shares[:, :1], gaps, errors), self.shares[:, 0] @ both)


def _mixed(
    shares: np.ndarray, means: Sequence | np.ndarray, errors: Sequence | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of a mixture along the first axis."""
    mean = (shares * means).sum(axis=0)
    return mean, np.sqrt((shares * (np.square(errors) + (means - mean) ** 2)).sum(axis=0))


def _synthetic(before: np.ndarray, outcomes: int) -> np.ndarray:
    """(outcomes, channels): 1 for the outcome, and less its synthetic control's weights."""
    products, changes = before @ before.T, np.diff(before).var(axis=1)
    mixes = np.eye(outcomes, len(before))
    for row, mix in enumerate(mixes):
        others = mix == 0
        gram = (products - products[row] - products[:, [row]] + products[row, row])[others][
            :, others
        ]
        ridge = _EVENNESS**2 * before.shape[1] * changes[others].mean() + 1e-9 * gram.diagonal()
        gram += np.diag(ridge + 1e-12 * products[row, row] + 1e-200)
        # But for its scale, the least w'Gw on the simplex is the least w'Gw + (1'w - 1)^2, w >= 0.
        rows = np.vstack([np.linalg.cholesky(gram / gram.diagonal().min()).T, np.ones(len(gram))])
        weights = nnls(rows, np.eye(len(rows))[-1], maxiter=100 * len(gram))[0]
        mix[others] = -weights / weights.sum()
    return mixes


class _Fit:
    """Over all noises and priors, which are the first two axes of its arrays.

    With A the Gram matrix of all columns plus the priors' precisions, and P its inverse, column i
    has the coefficients -P[:, i] / P[i, i] on the others, and their A has the determinant
    det(A) P[i, i]. So one inverse serves every outcome. Without `regress`, none reads another.
    """

    def __init__(
        self,
        values: np.ndarray,
        clock: np.ndarray,
        seen: np.ndarray,
        scored: np.ndarray,
        outcomes: int,
        regress: bool,
    ) -> None:
        self.count = count = len(values)
        steps = int(seen.sum())
        table = np.vstack([values, clock, np.ones(len(seen))]).T.copy()
        self.filter, self.noises = partial(innovations, table, seen, scored), noises_for(steps)
        threads = None if table.size > _WORTH_THREADS else 1
        filtered = thread_map(
            partial(self.filter, out=np.empty((0, 0))), [*self.noises], threads=threads
        )
        gram, after, of_mean, logs = map(np.array, zip(*filtered, strict=True))
        # The other channels together, the trend, and the waves together each have a unit of
        # variance about their level.
        sizes = gram.diagonal(axis1=1, axis2=2) - gram[:, -1] ** 2 / gram[:, -1, -1:]
        sizes[:, :count] *= max(count - 1, 1)
        sizes[:, count + 1 : -1] = sizes[:, count + 1 : -1].sum(axis=1, keepdims=True)
        sizes[:, -1] = gram[:, -1, -1]
        self.scales = scales = np.sqrt(sizes / steps + 1e-40)
        options = (
            _CONTROLS[: None if regress else 1],
            _TREND,
            _CYCLES[: 1 if len(clock) == 1 else None],
        )
        priors = np.array([*product(*options)]).repeat([count, 1, len(clock) - 1], axis=1)
        ridges = np.hstack([1 / priors, np.zeros((len(priors), 1))])
        gram = gram / scales[:, None] / scales[..., None]
        matrices = gram[:, None] + ridges[:, None] * np.eye(table.shape[1])
        self.inverse = np.linalg.inv(matrices)
        own, ridge = self.inverse.diagonal(axis1=2, axis2=3)[..., :outcomes], ridges[:, :outcomes]
        rss = (1 / own - ridge).clip(1e-12) * scales[:, None, :outcomes] ** 2
        volume = np.linalg.slogdet(matrices)[1] + np.log(priors).sum(axis=1)
        volume += (np.log(sizes[:, -1]) + logs)[:, None]
        evidence = -((steps - 1) * np.log(rss) + volume[..., None] + np.log(own * ridge)) / 2
        self.shares, self.variance = softmax(evidence / _TEMPER, axis=(0, 1)), rss / (steps - 3)

        after = (after / scales)[:, None]
        moved = np.vecdot(self.inverse, after[:, None])
        gap = moved[..., :outcomes] / own
        doubt = (np.vecdot(moved, after)[..., None] - gap**2 * own).clip(0) + of_mean[:, None, None]
        each = self.shares, gap * scales[:, None, :outcomes], np.sqrt(self.variance * doubt)
        self.gaps = Gaps(*_mixed(*(array.reshape(-1, outcomes) for array in each)))

    def course(self) -> Course:
        steps, width = self.filter.args[0].shape
        out, totals, parts = np.empty((steps, width + 1)), self.shares[..., 0].sum(axis=1), []
        for at in (likely := np.flatnonzero(totals > 1e-6)):
            self.filter(self.noises[at], out)
            inverse, scales, errors = self.inverse[at], self.scales[at], out[:, :-1]
            within, variance = self.shares[at, :, 0] / totals[at], self.variance[at, :, 0]
            columns = inverse[:, 0] / inverse[:, 0, :1]
            doubts = (inverse - inverse[:, :1] * columns[..., None]) / np.outer(scales, scales)
            slopes = columns * scales[0] / scales
            apart = slopes - (slope := within @ slopes)
            doubt = np.tensordot(within * variance, doubts, 1) + apart.T * within @ apart
            spread = within @ variance * out[:, -1] + np.vecdot(errors @ doubt, errors).clip(0)
            parts.append((errors @ slope, np.sqrt(spread), -slope[: self.count]))
        gaps, spreads, weights = map(np.array, zip(*parts, strict=True))
        shares = totals[likely] / totals[likely].sum()
        return Course(*_mixed(shares[:, None], gaps, spreads), shares @ weights)
