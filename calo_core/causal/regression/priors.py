"""What the links of one data set say about each other: their usual lags, forms and sources.

These empirical-Bayes priors move the ranking and the choice of terms. A test weighs its terms by
the fixed priors, but is conditional on the terms that were chosen.
"""

from dataclasses import replace

import numpy as np

from calo_core.causal.regression.basis import FORM, KERNELS, middle_lags
from calo_core.causal.regression.linear import LinearFits
from calo_core.causal.regression.penalties import Penalties

OCCAM = 1.5
"""The log Bayes factor of a term is half its statistic less this."""
# Each prior counts as so many links seen beforehand.
_LAG_PRIOR, _FORM_PRIOR, _SOURCE_PRIORS = 4, 8, (3, 50)
_SPIKES = 0.3
_ROUNDS = 4


def learnt_penalties(linear: LinearFits, fixed: Penalties) -> Penalties:
    """Weights moved towards the lags and forms that the links seem to have, by EM."""
    size, count = fixed.max_lag, len(fixed.allowed)
    middles = middle_lags(linear.grid)
    searched = middles <= size
    lags, forms = middles[searched] - 1, linear.grid[searched, FORM]
    statistics = linear.statistics[searched].reshape(len(lags), -1)
    top = statistics.max(axis=0)
    likelihoods = np.exp((statistics - top) / 2)
    null = np.exp(OCCAM - top / 2) + np.float32(1e-30)
    null[(~fixed.allowed | np.eye(count, dtype=bool)).ravel()] = np.inf

    # Delays are a mixture of "anything up to m" and "exactly m", over all m.
    lag_prior = np.exp(fixed.log_lag[1 : size + 1])
    spans = np.arange(1, size + 1)
    parts = np.vstack([np.tri(size) / spans[:, None], np.eye(size)])
    part_prior = np.append(
        (1 - _SPIKES) * spans * -np.diff(lag_prior, append=0), _SPIKES * lag_prior
    )
    form_prior = np.exp(fixed.log_form[: len(KERNELS)])
    share = form_prior.sum()
    mixture, form_weights, density = part_prior, form_prior / share, 1 / count
    for _ in range(_ROUNDS):
        lag_weights = mixture @ parts
        weights = (density * lag_weights[lags] * form_weights[forms]).astype(np.float32)
        links = weights * (
            likelihoods @ (1 / (weights @ likelihoods + np.float32(1 - density) * null))
        )
        total = float(links.sum())
        by_part = mixture * (parts @ (np.bincount(lags, links, size) / lag_weights))
        mixture = (by_part + _LAG_PRIOR * part_prior) / (total + _LAG_PRIOR)
        by_form = np.bincount(forms, links, len(KERNELS))
        form_weights = (by_form + _FORM_PRIOR * form_prior / share) / (total + _FORM_PRIOR)
        density = (total + 2) / (count * (count + 1))
    log_form = np.append(np.log(share * form_weights), fixed.log_form[len(KERNELS) :])
    return replace(fixed.favouring(mixture @ parts), log_form=log_form)


def link_odds(factors: np.ndarray) -> np.ndarray:
    """Log odds of a link, from log Bayes factors: a source with other links is the likelier."""
    count = len(factors)
    ratios = np.exp(np.clip(factors, -30, 30))
    np.fill_diagonal(ratios, 0)
    strengths = np.array(_SOURCE_PRIORS)[:, None, None]
    prior = np.full((len(strengths), count, count), 1 / count)
    for _ in range(_ROUNDS):
        chances = prior * ratios / (prior * ratios + 1 - prior)
        sent = chances.sum(axis=2, keepdims=True)
        density = (sent.sum(axis=1, keepdims=True) + 1) / count**2
        prior = (sent - chances + strengths) / (count - 1 + strengths / density)
    # Each pair's prior leaves that pair out, so this says whether hubs are really there.
    fits = np.log1p(prior * (ratios - 1)).sum(axis=(1, 2), where=ratios > 0)
    weights = np.exp((fits - fits.max()) / 2)
    prior = np.tensordot(weights / weights.sum(), prior, 1)
    return factors + np.log(prior / (1 - prior))
