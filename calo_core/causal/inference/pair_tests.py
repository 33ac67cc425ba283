"""From the statistics of many terms to one test, one strength and one lag for each pair.

A pair's tests are its terms alone, each over the best model without the source, and its chosen
terms as one set. Its p-value is the smallest of theirs, each divided by its prior weight (weighted
Bonferroni). Linear terms that do nearly as well add their weights to the best, as in the harmonic
mean p-value (Wilson 2019).
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from calo_core.causal.inference.multiple_testing import log_p_value
from calo_core.causal.regression.basis import (
    FORM,
    KERNELS,
    LAG,
    PARTNER_LAG,
    SOURCE,
    TARGET,
    WIDTHS,
)
from calo_core.causal.regression.priors import OCCAM
from calo_core.causal.regression.refit import Fit, tested_sources
from calo_core.causal.regression.robust_variance import PARTS, Robust, robust_statistic
from calo_core.causal.regression.sparse import SparseFits

# A set weighs the product of its terms' weights. Those of all sets add up to about a half.
_LOG_SHARE_OF_SETS = np.log(0.3)
TWINS = 0.9
"""The correlation from which two sources are near twins: a variance inflation of about 5."""


@dataclass(frozen=True, eq=False)
class PairTests:
    """Each pair's best test. All are (D, D), indexed [source, target]."""

    statistic: np.ndarray
    """Its likelihood-ratio statistic."""
    terms: np.ndarray
    log_weight: np.ndarray
    ratio: np.ndarray
    """Its robust variance over the textbook one."""
    samples: np.ndarray
    information: np.ndarray
    """The conditional transfer entropy in nats: (statistic - terms) / 2n of all chosen terms."""
    log_factor: np.ndarray
    """The Bayes factor, averaged over lags and forms under the learnt priors."""
    rivals: np.ndarray
    """The log of how many linear terms do as well as the best, in effect."""
    profile: np.ndarray
    """(D, D, max_lag): the statistic at lags 1, 2, ..."""
    sign: np.ndarray
    parts: np.ndarray
    """(D, D, PARTS): the z-score of its chief term in each part of the record; 0 without one."""
    twin: np.ndarray
    """The signal that was tested together with the source, as it does as well; else -1."""

    def copy(self) -> "PairTests":
        return PairTests(*(getattr(self, field.name).copy() for field in fields(self)))

    @cached_property
    def lag(self) -> np.ndarray:
        return self.profile.argmax(axis=2) + 1

    def where(self, pairs: np.ndarray, other: "PairTests") -> "PairTests":
        """These, but with the `other`'s for the pairs of a (D, D) mask."""
        mixed = self.copy()
        for field in fields(self):
            getattr(mixed, field.name)[pairs] = getattr(other, field.name)[pairs]
        return mixed

    @cached_property
    def log_p(self) -> np.ndarray:
        """Of the hypothesis that the source's past adds nothing."""
        statistic = robust_statistic(self.statistic, self.samples, self.ratio)
        return np.minimum(log_p_value(statistic, self.terms) - self.log_weight, 0)

    @property
    def clear(self) -> np.ndarray:
        """The pairs that would pass at 5% with one link a target. Others are judged beside them."""
        return self.log_p < np.log(0.05 / len(self.sign))


def linear_tests(sparse: SparseFits, ratios: np.ndarray) -> PairTests:
    """Of all pairs, from the shared Gram matrix."""
    linear, statistics = sparse.linear, sparse.linear.statistics
    support = statistics / 2 + sparse.priors.of_grid(linear.grid)
    best = support.argmax(axis=0)[None]
    statistic, top = (
        np.take_along_axis(each, best, 0)[0].astype(float) for each in (statistics, support)
    )
    support -= top.astype(np.float32)
    others = np.log(np.exp(support, out=support).sum(axis=0), dtype=float)
    profile = statistics[: sparse.fixed.max_lag]
    raises = np.take_along_axis(linear.raises, profile.argmax(axis=0)[None], 0)[0]
    return PairTests(
        statistic,
        np.ones(top.shape),
        top - statistic / 2 + others,
        ratios.copy(),
        np.full(top.shape, linear.samples),
        (statistic - 1) / (2 * linear.samples),
        top + others - OCCAM,
        others,
        profile.transpose(1, 2, 0).astype(float, order="C"),
        np.where(raises, 1.0, -1.0),
        np.zeros((*top.shape, PARTS), np.float32),
        np.full(top.shape, -1),
    )


def refitted_tests(
    linear: PairTests, sparse: SparseFits, fits: dict[int, Fit], robust: dict[int, Robust]
) -> PairTests:
    """`linear`, overruled for the pairs that `fits` tried."""
    tests, count = linear.copy(), len(linear.sign)
    found = [fit.selection for fit in fits.values()]
    pool = np.vstack([fit.terms for fit in fits.values()])
    firsts = np.cumsum([0, *(len(fit.terms) for fit in fits.values())])
    chosen = np.concatenate([own.chosen + at for own, at in zip(found, firsts, strict=False)])
    # Pairs are numbered source * D + target here.
    sources = tested_sources(pool)
    places = sources * count + pool[:, TARGET, None]
    singles, sides = np.nonzero(sources >= 0)
    sources[sources[:, 0] == sources[:, 1], 1] = -1
    members, member_sides = np.nonzero(sources[chosen] >= 0)

    def per_pair(values: np.ndarray) -> np.ndarray:
        """Add up a value of each chosen term."""
        return np.bincount(places[chosen[members], member_sides], values[members], count**2)

    sizes, joint = per_pair(np.ones(len(chosen))), np.zeros((count, count))
    samples, widest = np.ones((2, count))
    for target, fit in fits.items():
        joint[:, target], samples[target] = fit.selection.joint, fit.samples
        widest[target] = robust[target].ratios.max(initial=1)
    sets = np.flatnonzero(sizes > 1)
    drop_one = np.concatenate([own.drop_one for own in found]) + 1e-9
    signed = _with_twins(tests, sparse, fits, pool, chosen, drop_one)[singles, sides]
    pairs = np.concatenate([places[singles, sides], sets])
    statistic = np.concatenate([np.abs(signed), joint.ravel()[sets]])
    terms = np.concatenate([np.ones(len(singles)), sizes[sets]])
    each = sparse.priors.of(pool, sources[:, 0])
    weights = np.concatenate(
        [
            sparse.priors.of(pool[singles], places[singles, sides] // count),
            per_pair(each[chosen])[sets] + _LOG_SHARE_OF_SETS,
        ]
    )
    straight = np.append(pool[singles, FORM] < len(KERNELS), np.zeros(len(sets), bool))

    # Statistics add up, so a pair keeps the share of them that its terms do. One without a chosen
    # term takes the widest ratio of its target, or its own from `linear`.
    kept = per_pair(drop_one / np.concatenate([robust[target].ratios for target in fits]))
    # Of the terms that are written to one pair, the last and strongest stays.
    rising = np.argsort(drop_one[members])
    by_part = np.vstack([robust[target].parts for target in fits])[members[rising]]
    tests.parts.reshape(-1, PARTS)[places[chosen[members], member_sides][rising]] = by_part
    ratio = np.maximum(linear.ratio, widest).ravel()
    np.divide(per_pair(drop_one), kept, out=ratio, where=kept > 0)
    ratio, samples = ratio[pairs], samples[pairs % count]
    # Rivals that stand out only through uneven noise do not count.
    weights += straight * linear.rivals.ravel()[pairs] / ratio**2
    log_p = log_p_value(robust_statistic(statistic, samples, ratio), terms) - weights
    order = np.lexsort((-statistic, log_p, pairs))
    best = order[np.flatnonzero(np.diff(pairs[order], prepend=-1))]
    tried = pairs[best]
    tests.statistic.flat[tried], tests.terms.flat[tried] = statistic[best], terms[best]
    tests.log_weight.flat[tried], tests.ratio.flat[tried] = weights[best], ratio[best]
    tests.samples.flat[tried] = samples[best]

    def largest(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values[order], np.searchsorted(pairs[order], tried))

    whole = np.where(sizes[tried] > 1, joint.ravel()[tried] - sizes[tried], -1)
    tests.information.flat[tried] = np.maximum(whole, (statistic - terms)[best]) / (
        2 * samples[best]
    )
    # The shared Gram matrix has more rows. Its Bayes factors stand unless the refit knows more.
    curved = pool[chosen, FORM] >= len(KERNELS)
    changed = np.zeros(count, bool) | sparse.series.any_missing
    changed[pool[chosen[curved | (pool[chosen, LAG] == 0)], TARGET]] = True
    support = statistic / 2 + weights - OCCAM * terms
    beyond = np.maximum(
        linear.log_factor.flat[tried], largest(np.where(straight, -np.inf, support))
    )
    tests.log_factor.flat[tried] = np.where(changed[tried % count], largest(support), beyond)

    # The linear profile may not rise above what the refit found. A tie goes to the refit.
    profile = tests.profile.reshape(count**2, -1)
    peaks = np.maximum(profile[tried].max(axis=1), 1e-12)
    profile[tried] *= 0.999 * np.minimum(largest(statistic) / peaks, 1)[:, None]
    lines = profile[tried]
    sharp = np.flatnonzero(WIDTHS[pool[singles, FORM]] == 1)
    lags = np.where(sides, pool[singles, PARTNER_LAG], pool[singles, LAG])
    np.maximum.at(profile, (pairs[sharp], lags[sharp] - 1), statistic[sharp])
    # A link has a sign where a straight term, here or in the shared Gram matrix, does half as well.
    at_peak = np.arange(len(tried)), profile[tried].argmax(axis=1)
    lines = lines[at_peak]
    single = straight[: len(singles)]
    signs = np.zeros(count**2)
    rising = np.flatnonzero(single)[np.argsort(np.abs(signed[single]))]
    signs[pairs[rising]] = signed[rising]
    own, half = signs[tried], profile[tried][at_peak] / 2
    tests.sign.flat[tried] = np.where(
        lines >= half, tests.sign.flat[tried], np.sign(own) * (np.abs(own) >= half)
    )
    return tests


def _with_twins(
    tests: PairTests,
    sparse: SparseFits,
    fits: dict[int, Fit],
    pool: np.ndarray,
    chosen: np.ndarray,
    drop_one: np.ndarray,
) -> np.ndarray:
    """The terms' statistics. Two near twins would excuse each other, so they go out together.

    That is what a chosen term's drop-one statistic measures. It is taken where the twin stands in
    for the term and leaves it no more than chance gives; `tests.twin` then notes the twin.
    """
    statistics = np.vstack([fit.selection.statistics for fit in fits.values()])
    substitutes = pool[np.concatenate([fit.selection.substitutes for fit in fits.values()])]
    coefficients = np.concatenate([fit.selection.coefficients for fit in fits.values()])
    chance, values = sparse.fixed.of_others(pool[chosen]), sparse.series.values
    excused = (np.abs(statistics[chosen, 0]) < chance) & (tested_sources(pool[chosen])[:, 0] >= 0)
    for place in np.flatnonzero(excused & (drop_one > chance)):
        target, source = pool[chosen[place], [TARGET, SOURCE]]
        own = fits[target].chosen
        taken = [source, target, *own[own[:, LAG] == 0, SOURCE]]
        others = np.setdiff1d(substitutes[substitutes[:, TARGET] == target, SOURCE], taken)
        others = others[~sparse.series.hidden[others]]
        likeness = np.abs(values[others] @ values[source]) / values.shape[1]
        if likeness.max(initial=0) > TWINS:
            statistics[chosen[place], 0] = drop_one[place] * np.sign(coefficients[place])
            tests.twin[source, target] = others[likeness.argmax()]
    return statistics
