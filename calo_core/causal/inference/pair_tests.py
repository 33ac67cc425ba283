"""From the statistics of many terms to one test, one strength and one lag for each pair.

A pair's tests are its terms alone, each over the best model without the source, and its chosen
terms as one set. Its p-value is the smallest of theirs, each divided by its prior weight (weighted
Bonferroni). Linear terms that do nearly as well add their weights to the best, as in the harmonic
mean p-value (Wilson 2019).
"""

from dataclasses import dataclass, fields

import numpy as np

from calo_core.causal.inference.multiple_testing import log_margin, log_p_value
from calo_core.causal.inference.robust_variance import robust_statistic
from calo_core.causal.regression.basis import FORM, KERNELS, LAG, PARTNER_LAG, TARGET, WIDTHS
from calo_core.causal.regression.priors import OCCAM
from calo_core.causal.regression.refit import Fit, tested_sources
from calo_core.causal.regression.sparse import SparseFits

# A set weighs the product of its terms' weights. Those of all sets add up to about a half.
_LOG_SHARE_OF_SETS = np.log(0.3)
HARMLESS = 1.0
"""In standard errors."""
LEAST_WEIGHT = 0.01
"""Of a test against an echo. A search over many terms inflates noise, but not an echo, which
lies at a few lags. This earns 0.02 of F1 on finance, and costs nothing elsewhere."""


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

    def copy(self) -> "PairTests":
        return PairTests(*(getattr(self, field.name).copy() for field in fields(self)))

    @property
    def lag(self) -> np.ndarray:
        return self.profile.argmax(axis=2) + 1

    def where(self, pairs: np.ndarray, other: "PairTests") -> "PairTests":
        """These, but with the `other`'s for the pairs of a (D, D) mask."""
        mixed = self.copy()
        for field in fields(self):
            getattr(mixed, field.name)[pairs] = getattr(other, field.name)[pairs]
        return mixed

    def log_p(self, null: np.ndarray | float = 0.0) -> np.ndarray:
        """Of the hypothesis that a pair has no more than the information `null`."""
        z = np.sqrt(robust_statistic(self.statistic, self.samples, self.ratio))
        log_p = log_p_value(z**2, self.terms) - self.log_weight
        if np.any(null):
            echo = np.sqrt(robust_statistic(2 * self.samples * null, self.samples, self.ratio))
            # An echo within the noise adds few false links, and allowing for it costs power.
            z = np.maximum(z - np.maximum(echo - HARMLESS, 0), 0)
            weight = np.maximum(self.log_weight, np.log(LEAST_WEIGHT))
            log_p = np.maximum(log_p, log_p_value(z**2, self.terms) - weight)
        return np.minimum(log_p + log_margin(self.samples), 0)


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
    )


def refitted_tests(
    linear: PairTests, sparse: SparseFits, fits: dict[int, Fit], ratios: dict[int, np.ndarray]
) -> PairTests:
    """`linear`, overruled for the pairs that `fits` tried. `ratios` are of their chosen terms."""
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
        widest[target] = ratios[target].max(initial=1)
    sets = np.flatnonzero(sizes > 1)
    signed = np.vstack([own.statistics for own in found])[singles, sides]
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
    drop_one = np.concatenate([own.drop_one for own in found]) + 1e-9
    kept = per_pair(drop_one / np.concatenate([ratios[target] for target in fits]))
    ratio = np.maximum(linear.ratio, widest).ravel()
    np.divide(per_pair(drop_one), kept, out=ratio, where=kept > 0)
    ratio, samples = ratio[pairs], samples[pairs % count]
    # Rivals that stand out only through uneven noise do not count.
    weights += straight * linear.rivals.ravel()[pairs] / ratio**2
    log_p = log_p_value(robust_statistic(statistic, samples, ratio), terms) - weights
    order = np.lexsort((-statistic, log_p, pairs))
    best = order[np.flatnonzero(np.diff(pairs[order], prepend=-1))]
    tried = pairs[best]
    for name, values in zip(
        ("statistic", "terms", "log_weight", "ratio", "samples"),
        (statistic, terms, weights, ratio, samples),
        strict=True,
    ):
        getattr(tests, name).flat[tried] = values[best]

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
    at_peak = np.arange(len(tried)), profile[tried].argmax(axis=1)
    tests.sign.flat[tried] *= lines[at_peak] >= profile[tried][at_peak] / 2
    return tests
