"""What the links of one data set say about each other: their usual lags, forms and sources.

The links of a system have habits: delays of at most m steps, or of exactly m, or one form. Each
pair votes for a habit h by its marginal likelihood, d sum_k h_k B_k + 1 - d, where B_k is term k's
Bayes factor and d the density of links. The posterior mean of the habits is the new prior. A
pair's own prior leaves its own vote out, so a test may use it as its weights.
"""

from dataclasses import dataclass, replace

import numpy as np

from calo_core.causal.regression.basis import FORM, KERNELS, LAG, PRODUCT, TARGET, middle_lags
from calo_core.causal.regression.linear import LinearFits
from calo_core.causal.regression.penalties import Penalties

OCCAM = 1.5
"""The log Bayes factor of a term is half its statistic less this: log(1 + g) / 2 under Zellner's
prior with g = 19, for a typical link of four standard errors."""
DISSENT = 0.1
"""The share of the links that do not follow the habit of their system."""
SOURCE_PRIORS = (3, 50)
"""How many links, seen beforehand, say that all sources are alike: with hubs, and without."""
ROUNDS = 2
EXACTLY, NO_HABIT = 0.1, 0.25


@dataclass(frozen=True, eq=False)
class Priors:
    common: Penalties
    """From all pairs' votes."""
    log_lag: np.ndarray
    """(max_lag, D, D): what leaving a pair's own vote out adds to its lags' log weights."""
    log_form: np.ndarray
    """(linear forms, D, D), likewise."""

    def of_grid(self, grid: np.ndarray) -> np.ndarray:
        """(grid, D, D) log weights of the linear terms."""
        weights = self.log_lag[np.minimum(middle_lags(grid), len(self.log_lag)) - 1]
        weights += self.log_form[grid[:, FORM]]
        weights += self.common.log_weights(grid).astype(np.float32)[:, None, None]
        return weights

    def of(self, terms: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """The log weights of terms as evidence for their sources."""
        form, pair = terms[:, FORM], (sources, terms[:, TARGET])
        lags = np.where(form == PRODUCT, terms[:, LAG], middle_lags(terms))
        own = self.log_lag[lags.clip(1, len(self.log_lag)) - 1, *pair]
        own += np.where(form < len(KERNELS), self.log_form[form % len(KERNELS), *pair], 0)
        return self.common.log_weights(terms) + own


def learn_priors(linear: LinearFits, fixed: Penalties) -> Priors:
    size, count, kinds = fixed.max_lag, len(fixed.allowed), len(KERNELS)
    searched = middle_lags(linear.grid) <= size
    statistics = linear.statistics[searched].reshape(-1, count**2)
    top = statistics.max(axis=0)
    factors = np.zeros((kinds, size, count**2), np.float32)
    grid = linear.grid[searched]
    factors[grid[:, FORM], middle_lags(grid) - 1] = np.exp((statistics - top) / 2)
    null = np.exp(OCCAM - top / 2) + np.float32(1e-30)
    voting = (fixed.allowed & ~np.eye(count, dtype=bool)).ravel()

    lags, forms = np.exp(fixed.log_lag[1 : size + 1]), np.exp(fixed.log_form[:kinds])
    share, spans = forms.sum(), np.arange(1, size + 1)
    forms = forms / share
    # The ranges' chances are those that give the fixed weights again, on average.
    ranges = spans * -np.diff(lags, append=0)
    lag_habits = _habits(
        np.vstack([np.tri(size) / spans[:, None], np.eye(size)]),
        np.append((1 - EXACTLY) * ranges, EXACTLY * lags),
        lags,
    )
    form_habits, density = _habits(np.eye(kinds), forms, forms), 1 / count
    for _ in range(ROUNDS):
        by_lag = np.tensordot(forms.astype(np.float32), factors, 1)
        linked = density * (lags.astype(np.float32) @ by_lag)
        chances = linked / (linked + (1 - density) * null)
        density = float((chances @ voting + 2) / (voting.sum() + 2 * count))
        lags, own_lags = _posterior(*lag_habits, by_lag, null, density, voting)
        by_form = lags.astype(np.float32) @ factors
        forms, own_forms = _posterior(*form_habits, by_form, null, density, voting)
    log_form = np.append(np.log(share * forms), fixed.log_form[kinds:])
    return Priors(
        replace(fixed.favouring(lags), log_form=log_form),
        np.log(own_lags / lags[:, None].astype(np.float32)).reshape(-1, count, count),
        np.log(own_forms / forms[:, None].astype(np.float32)).reshape(-1, count, count),
    )


def _habits(
    weights: np.ndarray, chances: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The habits' weights and log chances, with dissent and with that of having no habit."""
    weights = np.vstack([(1 - DISSENT) * weights + DISSENT * usual, usual]).astype(np.float32)
    return weights, np.log(np.append((1 - NO_HABIT) * chances, NO_HABIT) + 1e-300)


def _posterior(
    habits: np.ndarray,
    log_chances: np.ndarray,
    factors: np.ndarray,
    null: np.ndarray,
    density: float,
    voting: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean habit given all votes, and (weights, pairs) given all but each pair's own."""
    votes = np.log(density * (habits @ factors) + (1 - density) * null) * voting
    total = votes.sum(axis=1, dtype=float) + log_chances
    total = (total - total.max()).astype(np.float32)
    beliefs = np.column_stack([total, total[:, None] - votes])
    beliefs = np.exp(np.maximum(beliefs - beliefs.max(axis=0), -40))
    means = habits.T @ beliefs / beliefs.sum(axis=0)
    return means[:, 0].astype(float), means[:, 1:]


def link_odds(factors: np.ndarray) -> np.ndarray:
    """Log odds of a link, from log Bayes factors: a source with other links is the likelier."""
    count = len(factors)
    ratios = np.exp(np.clip(factors, -30, 30))
    np.fill_diagonal(ratios, 0)
    strengths = np.array(SOURCE_PRIORS)[:, None, None]
    prior = np.full((len(strengths), count, count), 1 / count)
    for _ in range(2 * ROUNDS):
        chances = prior * ratios / (prior * ratios + 1 - prior)
        sent = chances.sum(axis=2, keepdims=True)
        density = (sent.sum(axis=1, keepdims=True) + 1) / count**2
        prior = (sent - chances + strengths) / (count - 1 + strengths / density)
    # Each pair's prior leaves that pair out, so this says whether hubs are really there.
    fits = np.log1p(prior * (ratios - 1)).sum(axis=(1, 2), where=ratios > 0)
    weights = np.exp((fits - fits.max()) / 2)
    prior = np.tensordot(weights / weights.sum(), prior, 1)
    return factors + np.log(prior / (1 - prior))
