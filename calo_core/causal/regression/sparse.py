"""The sparse regression of every signal on the past of all: linear terms, then curves."""

from typing import NamedTuple

import numpy as np

from calo_core.base.progress import Progress, within
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import FORM, LAG, LINE, NO_TERMS, TARGET, terms_of
from calo_core.causal.regression.detrending_bias import biasing_curves, with_detrending_bias
from calo_core.causal.regression.first_order import first_order_terms
from calo_core.causal.regression.linear import LinearFits, LinearSearch
from calo_core.causal.regression.penalties import Penalties
from calo_core.causal.regression.priors import Priors, learn_priors
from calo_core.causal.regression.refit import Fit, refit
from calo_core.causal.regression.screening import Screen

_FACTORS = 2


class SparseFits(NamedTuple):
    series: Series
    """With its detrending bias."""
    linear: LinearFits
    fits: dict[int, Fit]
    fixed: Penalties
    priors: Priors


def sparse_regression(
    series: Series, fixed: Penalties, nonlinear: bool, progress: Progress
) -> SparseFits:
    search = LinearSearch(series, fixed, within(progress, 0, 0.2))
    linear = search.fit(fixed, within(progress, 0.2, 0.55))
    priors = learn_priors(linear, fixed)
    learnt = priors.common
    seeds = first_order_terms(series, search.gram, linear) if nonlinear else NO_TERMS
    del search
    if curves := biasing_curves(series):
        series = with_detrending_bias(series, curves, linear.equations())

    targets = np.arange(len(series.signals))
    start = np.vstack([terms_of(targets, LINE, targets, 1), linear.chosen, seeds])
    close, factors = _shortlist(series, linear, learnt)
    if nonlinear and not series.on_off.all():
        screen = Screen(series, learnt, factors)
        start = np.vstack([start, screen.offers(linear.equations(), within(progress, 0.55, 0.8))])
    fits = refit(series, start, close, learnt, within(progress, 0.8, 1))
    return SparseFits(series, linear, fits, fixed, priors)


def _shortlist(
    series: Series, linear: LinearFits, penalties: Penalties
) -> tuple[np.ndarray, np.ndarray]:
    """The terms that a refit might still take; per target, the likeliest factors of a product."""
    count = len(series.signals)
    targets = np.arange(count)[:, None]
    weights = penalties.log_weights(linear.grid).astype(np.float32)[:, None, None]
    support = linear.statistics + 2 * weights
    highest = np.where(penalties.allowed, support.max(axis=0), -np.inf).T
    np.fill_diagonal(highest, -np.inf)
    room = np.bincount(linear.chosen[:, TARGET], minlength=count)[:, None] + 1
    sources = np.argsort(-highest, axis=1)[:, : min(room.max(), count - 1)]
    best = linear.grid[support[:, sources, targets].argmax(axis=0)]
    promising = (highest[targets, sources] > 0) & (np.arange(sources.shape[1]) < room)
    close = [
        linear.substitutes,
        terms_of(targets, best[..., FORM], sources, best[..., LAG])[promising.ravel()],
        terms_of(targets, LINE, targets, np.arange(1, min(penalties.depth, 3) + 1)),
    ]
    signals = np.hstack([targets, sources[:, :_FACTORS]])
    lags = np.hstack([np.ones_like(targets), best[:, :_FACTORS, LAG]])
    return np.vstack(close), np.stack([signals, lags], axis=2)
