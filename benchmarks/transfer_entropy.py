"""All-pairs transfer entropy beside PyInform and infomeasure, in CPU seconds over all threads.

Where a peer would take long, it is timed on a random sample of pairs and scaled to all of them.
Its values on those pairs are compared with ours.
"""

import argparse
import time
import tracemalloc

import infomeasure
import numpy as np
import pyinform

import calo_core as calo

PEER_SECONDS = 1.0
ROWS = [
    ("discrete", 963, 144, {}),
    ("discrete", 64, 3_000, {}),
    ("discrete", 32, 100_000, {}),
    ("discrete", 3, 1_000, {}),
    ("discrete", 64, 3_000, {"history": 2}),
    ("discrete", 64, 3_000, {"history": 5}),
    ("discrete", 32, 100_000, {"history": 3}),
    ("discrete", 32, 100_000, {"history": 8}),
    ("binned", 963, 144, {}),
    ("binned", 64, 3_000, {}),
    ("binned", 32, 100_000, {}),
    ("binned", 32, 100_000, {"bins": 16}),
    ("binned", 963, 144, {"bins": 50, "binning": "width"}),
    ("ksg", 6, 1_000, {}),
    ("ksg", 2, 1_300, {}),
    ("ksg", 6, 10_000, {}),
    ("ksg", 2, 100_000, {}),
    ("ksg", 4, 5_000, {"history": 3, "source_history": 3}),
]


def coupled(n_channels, n_steps):
    X = np.random.default_rng(0).normal(size=(n_channels, n_steps))
    X[1:, 1:] += 0.6 * X[:-1, :-1]
    return X


def numpy_bins(X, bins=4, binning="frequency", **_):
    """What a user of PyInform would write."""
    if binning == "frequency":
        return (X.argsort(axis=1).argsort(axis=1) * bins // X.shape[1]).astype(np.int32)
    scaled = (X - X.min(axis=1, keepdims=True)) / np.ptp(X, axis=1, keepdims=True)
    return np.minimum(scaled * bins, bins - 1).astype(np.int32)


def peer(estimator, X, options):
    """The peer's time for all pairs, and its values on those that it ran."""
    history = options.get("history", 1)
    start = time.process_time()
    if estimator == "binned":
        X = numpy_bins(X, **options)
    if estimator == "ksg":
        X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    preparing = time.process_time() - start

    def one_pair(source, target):
        if estimator != "ksg":
            return pyinform.transfer_entropy(source, target, history)
        return infomeasure.transfer_entropy(
            source,
            target,
            approach="ksg",
            dest_hist_len=history,
            src_hist_len=options.get("source_history", 1),
            base=2,
        )

    pairs = np.random.default_rng(0).permutation(np.argwhere(~np.eye(len(X), dtype=bool)))
    batch = 1 if estimator == "ksg" else 100
    values, start = {}, time.process_time()
    while len(values) < len(pairs) and time.process_time() - start < PEER_SECONDS:
        for i, j in pairs[len(values) : len(values) + batch].tolist():
            values[i, j] = one_pair(X[i], X[j])
    return preparing + (time.process_time() - start) * len(pairs) / len(values), values


def ours(estimator, X, options):
    """The best of a few warm runs, the result, and the peak memory in bytes."""
    calo.transfer_entropy(X, estimator=estimator, **options)
    times = []
    while len(times) < 7 and sum(times) < PEER_SECONDS:
        start = time.process_time()
        result = calo.transfer_entropy(X, estimator=estimator, **options)
        times.append(time.process_time() - start)
    tracemalloc.start()
    calo.transfer_entropy(X, estimator=estimator, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), result, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estimator", help="run only this estimator's rows")
    only = parser.parse_args().estimator
    print("| Estimator | Channels × steps | Ours | Peer | Ratio | Largest difference | Memory |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for estimator, n_channels, n_steps, options in ROWS:
        if only not in (None, estimator):
            continue
        X = coupled(n_channels, n_steps)
        X = numpy_bins(X) if estimator == "discrete" else X
        our_time, result, peak = ours(estimator, X, options)
        peer_time, values = peer(estimator, X, options)
        difference = max(abs(result[pair] - value) for pair, value in values.items())
        setting = "".join(f", {name} {value}" for name, value in options.items())
        print(
            f"| {estimator}{setting} | {n_channels} × {n_steps:,} | {our_time * 1e3:,.1f} ms "
            f"| {peer_time * 1e3:,.1f} ms | {peer_time / our_time:,.1f}× | {difference:.0e} "
            f"| {peak / (X.nbytes + result.nbytes):.1f}× |",
            flush=True,
        )


if __name__ == "__main__":
    main()
