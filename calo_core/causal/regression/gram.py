"""Sums of products between all channels at all lags, without ever building the lagged table."""

import numpy as np

from calo_core.base.parallel import core_count, thread_map
from calo_core.base.progress import Progress, silent
from calo_core.causal.preprocessing.series import Series

_WORTH_THREADS = 4e7


def lagged_products(
    present: np.ndarray, past: np.ndarray, lags: range, progress: Progress = silent
) -> np.ndarray:
    """(lags, past rows, present rows): the sum over t of past[t - lag] * present[t].

    `present` must be zero at the steps whose lags would cross a break.
    """
    steps = present.shape[1]
    sums = np.zeros((len(lags), len(past), len(present)))
    # Blocks of time stay in the cache while the lags pass over them.
    block = max(2048, 2**17 // len(past))

    def add_up(places: np.ndarray | range) -> None:
        for start in range(0, steps, block):
            stop = min(start + block, steps)
            for place in places:
                lag = lags[place]
                if (first := max(start, lag)) < stop:
                    sums[place] += past[:, first - lag : stop - lag] @ present[:, first:stop].T

    if sums.size * steps < _WORTH_THREADS:
        add_up(range(len(lags)))
    else:
        shares = np.array_split(np.arange(len(lags)), min(len(lags), 2 * core_count()))
        thread_map(add_up, shares, progress, "Comparing channels at every lag")
    return sums


def lagged_gram(
    series: Series, max_lag: int, progress: Progress = silent, backcast: int = 0
) -> np.ndarray:
    """Centred products over `series.rows(max_lag - backcast)`. Signal d at lag l is l * D + d.

    `backcast` steps are put before each stretch, as x[-k] = rho^k x[0], so that long lags do not
    cost a short recording its first rows.

    Only the products with lag 0 are summed in full. Delaying both factors by a step gains one
    product at the head of each stretch and loses one at its tail, which gives all the others.
    """
    values, (starts, stops) = series.values, series.stretches()
    if backcast:
        fading = series.autocorrelation[:, None, None] ** np.arange(backcast, 0, -1)
        before = (values[:, starts, None] * fading).reshape(len(values), -1)
        values = np.insert(values, starts.repeat(backcast), before, axis=1)
        added = backcast * np.arange(len(starts))
        starts, stops = starts + added, stops + added + backcast
    rows = np.arange(values.shape[1]) - starts.repeat(stops - starts) >= max_lag
    count, size = len(values), len(values) * (max_lag + 1)
    long = stops - starts > max_lag
    lags = np.arange(max_lag + 1)
    heads = values.T[(starts[long] + max_lag)[:, None] - lags[1:]].reshape(long.sum(), -1)
    tails = values.T[stops[long][:, None] - lags[1:]].reshape(long.sum(), -1)

    present = values * rows
    gram = np.empty((size, size))
    products = lagged_products(present, values, range(max_lag + 1), progress)
    gram[:, :count] = products.reshape(size, count)
    gram[:count, count:] = gram[count:, :count].T
    ends = np.concatenate([heads, tails])
    signed = np.concatenate([heads, -tails])
    for lag in range(max_lag):
        above, block = slice(lag * count, (lag + 1) * count), gram[(lag + 1) * count :][:count]
        block[:, count:] = gram[above, :-count] + signed[:, above].T @ ends

    changes = signed.sum(axis=0).reshape(max_lag, count)
    sums = np.cumsum(np.vstack([present.sum(axis=1), changes]), axis=0).ravel()
    means = sums / np.count_nonzero(rows)
    for start in range(0, size, 256):
        gram[start : start + 256] -= np.outer(sums[start : start + 256], means)
    return gram
