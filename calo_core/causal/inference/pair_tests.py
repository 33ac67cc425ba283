"""From the gains of many terms to one score, one lag and one p-value for each pair.

The draft speaks for every pair, and the refit overrules it for the pairs that it tried. Pairs
are numbered source * D + target here.
"""

from dataclasses import dataclass

import numpy as np

from calo_core.base.progress import Progress
from calo_core.causal.inference.priors import OCCAM, link_odds, quick_link_odds
from calo_core.causal.inference.significance import careful_gains, leaks, log_p_value, wandering
from calo_core.causal.methods.base import Links
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import FORM, LAG, PARTNER_LAG, TARGET, WIDTHS, owners
from calo_core.causal.regression.linear import Draft
from calo_core.causal.regression.penalties import Prices
from calo_core.causal.regression.refit import Fit, inflation
from calo_core.causal.regression.stepwise import for_each

# A set weighs the product of its terms' weights. Those of all sets add up to about a half.
_LOG_SHARE_OF_SETS = np.log(0.3)


@dataclass(frozen=True, eq=False)
class Models:
    """Every target's chosen terms, over the channels of the prepared series."""

    terms: np.ndarray
    coefficients: np.ndarray

    def of(self, target: int, without: int | None = None) -> np.ndarray:
        """One target's terms, less those that read the channel `without`."""
        terms = self.terms[self.terms[:, TARGET] == target]
        return terms if without is None else terms[(owners(terms) != without).all(axis=1)]


class _Tests:
    """The refit's tests: each term alone, then each source's chosen terms as one set."""

    def __init__(self, fits: list[Fit]) -> None:
        self.count = count = len(fits)
        self.pool = np.vstack([fit.terms for fit in fits])
        firsts = np.cumsum([0, *(len(fit.terms) for fit in fits[:-1])])
        self.chosen = np.concatenate(
            [fit.chosen + at for fit, at in zip(fits, firsts, strict=True)]
        )
        channels = owners(self.pool)
        places = channels * count + self.pool[:, TARGET, None]
        self.singles, self.sides = np.nonzero(channels >= 0)

        # A product of a source with its own earlier self is one term of that source.
        channels[channels[:, 0] == channels[:, 1], 1] = -1
        self.members, sides = np.nonzero(channels[self.chosen] >= 0)
        self.member_pairs = places[self.chosen[self.members], sides]
        sizes = self.per_pair(np.ones(len(self.chosen)))
        self.sets = np.flatnonzero(sizes > 1)

        alone = np.vstack([fit.gains for fit in fits])[self.singles, self.sides]
        joint = np.column_stack([fit.joint for fit in fits]).ravel()[self.sets]
        self.pairs = np.concatenate([places[self.singles, self.sides], self.sets])
        self.gains = np.concatenate([alone, joint])
        self.sizes = np.concatenate([np.ones(len(alone)), sizes[self.sets]])

    def per_pair(self, values: np.ndarray) -> np.ndarray:
        """Add up a value of each chosen term."""
        return np.bincount(self.member_pairs, values[self.members], self.count**2)

    def log_weights(self, prices: Prices) -> np.ndarray:
        each = prices.log_weights(self.pool)
        sets = self.per_pair(each[self.chosen])[self.sets] + _LOG_SHARE_OF_SETS
        return np.concatenate([each[self.singles], sets])


def weigh(
    series: Series, draft: Draft, fits: list[Fit], usual: Prices, learnt: Prices, progress: Progress
) -> Links:
    count, tests = len(fits), _Tests(fits)
    samples = np.array([max(fit.samples, 1) for fit in fits])
    widths = _widths(series, fits, tests, progress)
    profiles, signs = _profiles(draft, tests, usual.max_lag)
    bits = 1 / (samples * np.log(2))
    return Links(
        # For a clear link the log odds are n times the information, less the price of the search.
        scores=np.logaddexp(0, _log_odds(draft, tests, learnt)) * bits,
        lags=profiles.argmax(axis=2) + 1,
        lag_profiles=profiles * bits[:, None] / 2,
        p_values=_p_values(series, draft, tests, widths, np.tile(samples, count), usual),
        n_samples=int(np.count_nonzero(series.rows(usual.max_lag) & series.observed.any(axis=0))),
        signs=signs,
        model=Models(tests.pool[tests.chosen], np.concatenate([fit.coefficients for fit in fits])),
    )


def _widths(series: Series, fits: list[Fit], tests: _Tests, progress: Progress) -> np.ndarray:
    """Each test's inflation. A term that was not chosen takes after those that were."""
    driven = np.unique(tests.member_pairs % len(fits)).tolist()
    found = for_each(
        lambda target: inflation(series, target, fits[target]),
        driven,
        20 * len(series.age),
        progress,
        "Allowing for uneven noise",
    )
    each = {target: np.ones(len(fit.chosen)) for target, fit in enumerate(fits)}
    each.update(zip(driven, found, strict=True))
    inflations = np.concatenate([*each.values()])
    worth = np.concatenate([fit.worth for fit in fits]) + 1e-9
    total, sets = tests.per_pair(worth), tests.sets
    widest = np.tile([own.max(initial=1.0) for own in each.values()], len(fits))
    typical = np.divide(tests.per_pair(worth * inflations), total, out=widest, where=total > 0)
    own = np.zeros(len(tests.pool))
    own[tests.chosen] = inflations
    own = own[tests.singles]
    # Gains add up, so a set keeps the share of them that its terms do.
    joint = total[sets] / tests.per_pair(worth / inflations)[sets]
    widths, typical = np.concatenate([own, joint]), typical[tests.pairs]
    # A term's inflation is measured beside its fellows, which may have taken its wild steps.
    return np.where(widths > 0, np.maximum(widths, np.sqrt(typical)), typical)


def _p_values(
    series: Series,
    draft: Draft,
    tests: _Tests,
    widths: np.ndarray,
    samples: np.ndarray,
    usual: Prices,
) -> np.ndarray:
    """The smallest of each pair's p-values, each divided by its test's weight (Bonferroni)."""
    drafted, shares = draft.gains.reshape(len(draft.grid), -1), usual.log_weights(draft.grid)
    best = (drafted + 2 * shares.astype(np.float32)[:, None]).argmax(axis=0)
    drift, leak, pairs = wandering(series).ravel(), leaks(series).ravel(), tests.pairs
    gains = careful_gains(series, drafted[best, np.arange(len(best))], samples, drift, leak)
    log_p = log_p_value(gains) - shares[best]
    log_p[pairs] = np.inf
    gains = careful_gains(series, tests.gains, samples[pairs], widths * drift[pairs], leak[pairs])
    np.minimum.at(log_p, pairs, log_p_value(gains, tests.sizes) - tests.log_weights(usual))
    return np.exp(np.minimum(log_p, 0)).reshape(tests.count, -1)


def _log_odds(draft: Draft, tests: _Tests, prices: Prices) -> np.ndarray:
    """Bayes factors averaged over lags and forms. The refit replaces the largest of them."""
    weights = prices.log_weights(draft.grid).astype(np.float32)[:, None]
    support = draft.gains.reshape(len(weights), -1) / 2 + weights
    largest = support.max(axis=0)
    rest = np.log(np.exp(support - largest).sum(axis=0))
    top = largest.astype(float)
    top[tests.pairs] = -np.inf
    refitted = tests.gains / 2 + tests.log_weights(prices) - OCCAM * (tests.sizes - 1)
    np.maximum.at(top, tests.pairs, refitted)
    odds = link_odds((top + rest - OCCAM).reshape(tests.count, -1))
    return np.logaddexp(odds, quick_link_odds(draft))


def _profiles(draft: Draft, tests: _Tests, max_lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's gain at each lag, and its sign at the strongest."""
    count, pairs = tests.count, tests.pairs
    straight = draft.gains[:max_lag].reshape(max_lag, -1).T.astype(float)
    # The draft's profile may not rise above what the refit found. A tie goes to the refit.
    highest = np.zeros(count**2)
    np.maximum.at(highest, pairs, tests.gains)
    scale = np.minimum(highest[pairs] / np.maximum(straight[pairs].max(axis=1), 1e-12), 1)
    straight[pairs] *= 0.999 * scale[:, None]

    terms, profiles = tests.pool[tests.singles], straight.copy()
    sharp = np.flatnonzero(WIDTHS[terms[:, FORM]] == 1)
    lags = np.where(tests.sides, terms[:, PARTNER_LAG], terms[:, LAG])
    np.maximum.at(profiles, (pairs[sharp], lags[sharp] - 1), tests.gains[sharp])

    peaks = np.arange(count**2), profiles.argmax(axis=1)
    signs = np.where(draft.raises.reshape(len(draft.grid), -1).T[peaks], 1.0, -1.0)
    signs[straight[peaks] < profiles[peaks] / 2] = 0
    return profiles.reshape(count, count, -1), signs.reshape(count, count)
