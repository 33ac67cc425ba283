"""Method "te": transfer entropy, conditional on whatever else predicts the target.

Each target gets a small model in three steps: linear terms chosen on one shared Gram matrix;
curves and products, where the errors ask for them; and a refit on the steps at which those
terms were observed. A pair's evidence is what the source adds to the best model without it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from calo_core.base.progress import Progress, within
from calo_core.causal.inference.pair_tests import weigh
from calo_core.causal.inference.priors import learnt_prices
from calo_core.causal.methods.base import Links, Settings
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    LINE,
    SOURCE,
    SUM,
    TARGET,
    WIDTHS,
    spans,
    terms_of,
)
from calo_core.causal.regression.detrending_bias import (
    baseline_that_matters,
    clear_gram,
    with_leftovers,
)
from calo_core.causal.regression.first_order import first_order_terms
from calo_core.causal.regression.gram import lagged_gram
from calo_core.causal.regression.linear import Draft, Drafter
from calo_core.causal.regression.penalties import Prices
from calo_core.causal.regression.refit import Fit, Model, refit
from calo_core.causal.regression.screening import Screen

_FACTORS = 2
_RUNNERS_UP = 3
_SUMS = np.array([6, 12, 24])
_MUCH_SMALLER = 0.75


class _Shortlist(NamedTuple):
    close: np.ndarray
    """The terms that the draft did not take, but that a refit might."""
    factors: np.ndarray
    """Per target, the channels and lags likeliest to be in a product."""


def conditional_links(
    series: Series, max_lag: int, settings: Settings, progress: Progress
) -> Links:
    usual, nonlinear = Prices.usual(series, max_lag), "nonlinear" not in settings.skip
    gram = lagged_gram(series, usual.depth, within(progress, 0, 0.15))
    if baseline := baseline_that_matters(series):
        clear_gram(gram, series, baseline, usual.depth)
    drafter = Drafter(series, gram, usual)
    draft, prices, directness = _draft(drafter, usual, within(progress, 0.15, 0.5))
    seeds = first_order_terms(series, gram, draft) if nonlinear else draft.chosen[:0]
    del drafter, gram
    if baseline:
        series = with_leftovers(series, baseline, _models(series, draft, usual))

    targets, shortlist = np.arange(len(series.channels)), _shortlist(draft, prices)
    start = np.vstack([terms_of(targets, LINE, targets, 1), draft.chosen, seeds])
    if nonlinear:
        seeded = set(seeds[:, TARGET].tolist())
        fits = _refine(series, draft, start, seeded, shortlist, prices, within(progress, 0.5, 0.9))
    else:
        fits = refit(series, start, shortlist.close, prices, within(progress, 0.5, 0.9))
    links = weigh(series, draft, list(fits.values()), usual, prices, within(progress, 0.9, 1))
    profiles = links.lag_profiles * directness[..., None]
    return replace(links, scores=links.scores * directness, lag_profiles=profiles)


def _draft(drafter: Drafter, usual: Prices, progress: Progress) -> tuple[Draft, Prices, np.ndarray]:
    """Draft the models; where the links agree on their lags, draft again favouring those."""
    draft = drafter.draft(usual, within(progress, 0, 0.4))
    used, prices = usual, learnt_prices(draft, usual)
    change = np.abs(usual.costs(draft.grid) - prices.costs(draft.grid))
    if usual.max_lag > 3 and np.exp(prices.log_weights(draft.grid)) @ change > 1:
        draft, used = drafter.draft(prices, within(progress, 0.4, 0.8)), prices
        prices = learnt_prices(draft, usual)
    return draft, prices, drafter.directness(draft, used, within(progress, 0.8, 1))


def _models(series: Series, draft: Draft, prices: Prices) -> dict[int, Model]:
    rows = series.rows(prices.depth)
    return {
        target: Model(draft.chosen[at], draft.coefficients[at], rows & series.observed[target])
        for target, at in enumerate(spans(draft.chosen, len(series.channels)))
    }


def _shortlist(draft: Draft, prices: Prices) -> _Shortlist:
    count = draft.gains.shape[1]
    targets = np.arange(count)[:, None]
    support = draft.gains + 2 * prices.log_weights(draft.grid).astype(np.float32)[:, None, None]
    highest = support.max(axis=0).T
    np.fill_diagonal(highest, -np.inf)
    room = np.bincount(draft.chosen[:, TARGET], minlength=count)[:, None] + _RUNNERS_UP
    sources = np.argsort(-highest, axis=1)[:, : min(room.max(), count - 1)]
    best = draft.grid[support[:, sources, targets].argmax(axis=0)]
    promising = (highest[targets, sources] > 0) & (np.arange(sources.shape[1]) < room)
    own = draft.chosen[draft.chosen[:, SOURCE] == draft.chosen[:, TARGET]]
    slow = np.flatnonzero(np.bincount(own[:, TARGET], WIDTHS[own[:, FORM]]) >= 3)[:, None]
    close = [
        draft.stand_ins,
        terms_of(targets, best[..., FORM], sources, best[..., LAG])[promising.ravel()],
        terms_of(targets, LINE, targets, np.arange(1, min(prices.depth, 3) + 1)),
        terms_of(slow, SUM, slow, _SUMS[prices.depth >= _SUMS]),
    ]
    channels = np.hstack([targets, sources[:, :_FACTORS]])
    lags = np.hstack([np.ones_like(targets), best[:, :_FACTORS, LAG]])
    return _Shortlist(np.vstack(close), np.stack([channels, lags], axis=2))


def _refine(
    series: Series,
    draft: Draft,
    start: np.ndarray,
    seeded: set[int],
    shortlist: _Shortlist,
    prices: Prices,
    progress: Progress,
) -> dict[int, Fit]:
    """Offer nonlinear terms and refit; then once more where smaller errors may show more."""
    screen, drafts = Screen(series, prices, shortlist.factors), _models(series, draft, prices)
    start = np.vstack([start, screen.offers(drafts, within(progress, 0, 0.4))])
    fits = refit(series, start, shortlist.close, prices, within(progress, 0.4, 0.6))

    changed = {
        target: fit.model()
        for target, fit in fits.items()
        if target not in seeded
        and fit.left / fit.samples < _MUCH_SMALLER * draft.left[target] / draft.samples[target]
    }
    more = screen.offers(changed, within(progress, 0.6, 0.8))
    if again := [fits[target] for target in np.unique(more[:, TARGET])]:
        start = np.vstack([*(fit.terms[np.sort(fit.chosen)] for fit in again), more])
        close = np.vstack([fit.terms for fit in again])
        fits |= refit(series, start, close, prices, within(progress, 0.8, 1))
    return fits
