"""Error, coverage and time of CaLoNetRegressor beside aeon's QUANT.

python -m benchmarks.regression --data FOLDER_OF_NPZ_FILES

Each file has x_train, y_train, x_test and y_test. The error is the RMSE over that of the training
mean. Both methods run in this process on one thread.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from aeon.regression.interval_based import QUANTRegressor
from threadpoolctl import threadpool_limits

import calo_core as calo

METHODS = {"CaLoNet": calo.CaLoNetRegressor, "QUANT": QUANTRegressor}


def measured(kind, arrays, seed):
    X, y, new, truth = (
        arrays[f"{part}_{side}"].astype(float) for side in ("train", "test") for part in "xy"
    )
    started = time.perf_counter()
    model = kind(random_state=seed).fit(X, y)
    misses = model.predict(new) - truth
    found = {"seconds": time.perf_counter() - started}
    found["error"] = np.linalg.norm(misses) / np.linalg.norm(truth - y.mean())
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(new).T
        found["coverage"] = np.mean((low <= truth) & (truth <= high))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*very little variation")
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    for name in options.methods:
        METHODS[name]().fit(random.normal(size=(20, 2, 30)), random.normal(size=20))
    with threadpool_limits(1):
        found = pd.DataFrame(
            {"set": path.stem, "method": name, **measured(METHODS[name], np.load(path), seed)}
            for path in sorted(options.data.glob("*.npz"))
            for seed in options.seeds
            for name in options.methods
        )
    table = found.pivot_table(["error", "coverage", "seconds"], "set", "method")
    table.loc["Mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
