"""Accuracy and time of CaLoNet beside its peers.

python -m benchmarks.classification --data FOLDER_OF_UEA_SETS
python -m benchmarks.classification --data FOLDER_OF_UEA_SETS --resampled --seeds 1 2 3 4 5

A set's methods run one after the other in this process, on the same number of threads.
With --store, finished cells are kept in that file and skipped on the next start.
"""

import argparse
import json
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import calo_core as calo
from calo_core.evaluate.classification import score_classifier


def resampled(data, seed):
    """The archive's cases dealt anew, with as many of each class on each side as before."""
    random, splits = np.random.default_rng(seed), data.splits.copy()
    for label in np.unique(data.labels):
        splits[data.labels == label] = random.permutation(splits[data.labels == label])
    return replace(data, splits=splits)


def thinned(data, per_class, seed):
    """With only so many training cases of each class."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(data.splits == "train"))
    kept = pd.Series(order).groupby(data.labels[order]).head(per_class)
    return data.select(cases=[*kept, *np.flatnonzero(data.splits == "test")])


def uea_sets(options):
    for name in options.sets or sorted(p.name for p in options.data.iterdir() if p.is_dir()):
        data = calo.load(options.data / name)
        for seed in options.seeds:
            dealt = resampled(data, seed) if options.resampled else data
            yield (
                name,
                seed,
                thinned(dealt, options.per_class, seed) if options.per_class else dealt,
            )


def tangent_space(data):
    """pyRiemann's usual pipeline for EEG: shrunk covariances, then logistic regression."""
    from pyriemann.estimation import Covariances
    from pyriemann.tangentspace import TangentSpace
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    X, train = np.array(data.cases), data.splits == "train"
    model = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(max_iter=1000))
    return model.fit(X[train], data.labels[train]).score(X[~train], data.labels[~train])


def measured(data, method, seed, options):
    started, cpu = time.perf_counter(), time.process_time()
    if method == "tangent-space":
        accuracy, seconds = tangent_space(data), time.perf_counter() - started
    else:
        outcome = score_classifier(
            data, method, seed, threads=options.threads, device=options.device
        )
        accuracy, seconds = outcome.accuracy, outcome.seconds
    return {"accuracy": accuracy, "seconds": seconds, "cpu_seconds": time.process_time() - cpu}


def cells(sets, store, options):
    stored = store.read_text().splitlines() if store.exists() else []
    done = {(row["data"], row["method"], row["seed"]): row for row in map(json.loads, stored)}
    compiled = set()
    for name, seed, data in sets:
        for method in options.methods:
            if (name, method, seed) not in done:
                if method not in compiled:
                    measured(calo.load("BasicMotions"), method, 0, options)
                    compiled.add(method)
                try:
                    row = {"data": name, "method": method, "seed": seed}
                    done[name, method, seed] = row | measured(data, method, seed, options)
                except calo.CaloError as refusal:
                    print(refusal)
                    continue
                with store.open("a") as file:
                    print(json.dumps(done[name, method, seed]), file=file)
            yield done[name, method, seed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with a folder per set")
    parser.add_argument("--sets", nargs="+", help="default: all")
    parser.add_argument("--methods", nargs="+", default=["default", "multirocket-hydra"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--resampled", action="store_true", help="each seed deals its own split")
    parser.add_argument("--per-class", type=int, help="train on only so many cases of each class")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--store", type=Path)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*very little variation")

    sets = uea_sets(options)
    with tempfile.TemporaryDirectory() as scratch:
        found = pd.DataFrame(cells(sets, options.store or Path(scratch, "cells"), options))
    for measure, total in (("accuracy", "mean"), ("seconds", "sum"), ("cpu_seconds", "sum")):
        table = found.pivot_table(measure, "data", "method")
        table.loc[f"{total} where all ran"] = table.dropna().agg(total)
        print(f"{measure}\n{table.round(3).to_string(na_rep='')}\n")
    print(found.pivot_table("accuracy", "seed", "method").round(4))


if __name__ == "__main__":
    main()
