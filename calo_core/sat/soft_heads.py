"""Soft attention over each source's lags, which ranks the links that are too faint to draw.

Each source has one head on each target. Its logits are the log Bayes factors of single lags and
of boxes of lags, given the other heads' posterior means, and a gate shrinks it by the chance that
its link is real. This is the sum of single effects of Wang et al. (2020), with one effect a source.
Between sweeps, the prior over lags and widths is learnt from all the heads.
"""

import numpy as np
from scipy.special import expit, logit, logsumexp

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.gram import lagged_gram
from calo_core.causal.regression.penalties import lag_weights

WIDTHS = {1: 0.7, 2: 0.1, 3: 0.1, 5: 0.1}
"""Of the boxes, each with its prior weight."""
ZELLNER = 8
"""The g of Zellner's prior, for a faint link of three standard errors."""


def soft_log_factors(series: Series, allowed: np.ndarray, max_lag: int) -> np.ndarray:
    """(D, D) log Bayes factors, each averaged over lags and widths."""
    count, backcast = len(allowed), max(max_lag - 2, 0)
    gram = lagged_gram(series, max_lag, backcast=backcast)
    samples = np.count_nonzero(series.rows(max_lag - backcast)) * series.independent_share
    width, first = np.array([(w, at) for w in WIDTHS for at in range(max_lag - w + 1)]).T
    boxes = 1.0 * ((np.arange(max_lag) - first[:, None]) // width[:, None] == 0)
    middle, kind = first + (width - 1) // 2, np.searchsorted([*WIDTHS], width)
    lags = usual_lags = lag_weights(max_lag)
    kinds = usual_kinds = np.array([*WIDTHS.values()])
    density, shrink = 1 / count, ZELLNER / (1 + ZELLNER)
    # The heads' mean weights, the Gram matrix times those, and the variance that each head adds.
    means, fitted = np.zeros((2, len(gram), count))
    doubts, factors = np.zeros((2, count, count))
    # Many channels are costly, and the sweeps of each have settled sooner.
    for _ in range(max(3, min(10, 300 // count))):
        votes = np.zeros(len(boxes))
        for source in range(count):
            rows, own = source + count * np.arange(1, max_lag + 1), np.arange(count) == source
            fitted -= gram[rows].T @ means[rows]
            means[rows], doubts[source], block = 0, 0, gram[np.ix_(rows, rows)]
            rss = gram.diagonal()[:count] + doubts.sum(axis=0)
            rss += (means * (fitted - 2 * gram[:, :count])).sum(axis=0)
            sizes = np.vecdot(boxes @ block, boxes)[:, None] + 1e-9
            slopes = shrink * boxes @ (gram[rows, :count] - fitted[rows]) / sizes
            explained = np.minimum(slopes**2 * sizes / shrink / np.maximum(rss, 1e-9), 0.999)
            prior = np.outer(lags[middle] * kinds[kind], np.ones(count))
            prior[:, source] = usual_lags[middle] ** 3 * usual_kinds[kind]
            logits = np.log(prior / prior.sum(axis=0) / np.sqrt(1 + ZELLNER))
            logits -= samples / 2 * np.log1p(-explained)
            factors[source] = logsumexp(logits, axis=0)
            gates = expit(factors[source] + logit(np.where(own, 0.9, density)))
            attention = np.exp(logits - factors[source]) * gates * (allowed[source] | own)
            means[rows] = boxes.T @ (attention * slopes)
            doubts[source] = (attention * (slopes**2 * sizes + shrink * rss / samples)).sum(axis=0)
            doubts[source] -= (means[rows] * (block @ means[rows])).sum(axis=0)
            fitted += gram[rows].T @ means[rows]
            votes += attention[:, ~own].sum(axis=1)
        nearby = np.convolve(np.bincount(middle, votes, max_lag), np.full(5, 0.2))[2:-2]
        lags, kinds = (
            nearby + 3 * usual_lags,
            np.bincount(kind, votes, len(WIDTHS)) + 2 * usual_kinds,
        )
        density = (votes.sum() + 1) / count**2
    return factors
