"""A second opinion for smooth channels: the next step as a function of the last step alone.

A smooth channel's own last few values predict it nearly as well as its true drivers do, and
then no driver looks useful until all of them are in. Without those values they stand out.
"""

import numpy as np

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    LINE,
    NO_TERMS,
    PARTNER,
    PRODUCT,
    SOURCE,
    SQUARE,
    TARGET,
    terms_of,
)
from calo_core.causal.regression.linear import LinearFits
from calo_core.causal.regression.stepwise import Candidates, select

_SMOOTH = 0.5
"""A smooth channel's linear model leaves at most this share of what its last step does."""
_MOST_TERMS = 8
_LEAST_SHARE = 0.04
_CHANNELS_AT_ONCE = 20
_ROWS = 1500


def first_order_terms(series: Series, gram: np.ndarray, linear: LinearFits) -> np.ndarray:
    """For each smooth target, the lines, squares and products at lag 1 that predict it best."""
    count = len(series.channels)
    now, before = np.arange(count), np.arange(count, 2 * count)
    memory = gram[now, before] / np.maximum(gram[before, before], 1e-300)
    unexplained = gram[now, now] - memory * gram[now, before]
    smooth = np.flatnonzero((linear.rss < _SMOOTH * unexplained) & (memory > 0.7) & ~series.on_off)
    if not len(smooth):
        return NO_TERMS
    if count <= _CHANNELS_AT_ONCE:
        return _among(series, now, smooth)
    pulls = np.abs(gram[:count, before] - memory[:, None] * gram[np.ix_(before, before)])
    np.fill_diagonal(pulls, np.inf)
    likeliest = np.sort(np.argsort(-pulls[smooth])[:, : _CHANNELS_AT_ONCE // 2 + 2])
    return np.vstack(
        [_among(series, *pair) for pair in zip(likeliest, smooth[:, None], strict=True)]
    )


def _among(series: Series, channels: np.ndarray, targets: np.ndarray) -> np.ndarray:
    steps = np.flatnonzero(series.age)
    steps = steps[:: len(steps) // _ROWS + 1]
    first, second = np.triu_indices(len(channels))
    past = series.values[np.ix_(channels, steps - 1)]
    table = np.vstack([past, past[first] * past[second], series.values[np.ix_(targets, steps)]])
    table -= table.mean(axis=1, keepdims=True)
    mixed = first != second
    forms, partners = np.where(mixed, PRODUCT, SQUARE), np.where(mixed, channels[second], -1)
    terms = np.vstack(
        [terms_of(0, LINE, channels, 1), terms_of(0, forms, channels[first], 1, partners, mixed)]
    )
    candidates, nobody = Candidates.plain(table @ table.T, len(terms)), np.full((len(terms), 2), -1)
    found = []
    for index, target in enumerate(targets):
        # These errors are far from independent, so a term must explain a fair share of them.
        penalties = np.full(len(terms), max(_LEAST_SHARE * len(steps), 12))
        penalties[np.searchsorted(channels, target)] = -1e3
        picks = select(
            candidates, len(terms) + index, penalties, nobody, 0, len(steps), most=_MOST_TERMS
        ).chosen
        best = terms[picks]
        factors = np.unique(best[:, [SOURCE, PARTNER]])
        best[:, TARGET] = target
        found += [best, terms_of(target, LINE, factors[factors >= 0], 1)]
    return np.vstack(found)
