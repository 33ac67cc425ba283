"""`forecast` beside statsmodels' VAR and the last reading, 12 steps ahead; and its speed.

Each recording's longest case is cut at evenly spaced steps, and each method sees only what came
before. The VAR has its order by AIC. A ratio is the geometric mean, over channels and then over
recordings, of the root mean square errors' ratio.
"""

import argparse
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.api import VAR

import calo_core as calo
from calo_core.base.parallel import one_blas_thread
from calo_core.data.pieces import pieces
from calo_core.data.systems import random_network

HORIZON, CUTS = 12, 8


def peers(values):
    filled = pd.DataFrame(values.T).interpolate(limit_direction="both").to_numpy()
    naive, moving = np.tile(filled[-1], (HORIZON, 1)), filled.std(axis=0) > 0
    with warnings.catch_warnings(action="ignore"):
        model, var = VAR(filled[:, moving]), naive.copy()
        order, most = 1, min(12, (len(filled) - 2) // (3 * moving.sum()))
        with suppress(np.linalg.LinAlgError):  # Channels that repeat each other have no AIC.
            order = model.select_order(most).aic or 1
        fit = model.fit(order)
        var[:, moving] = fit.forecast(filled[-fit.k_ar :, moving], HORIZON)
    return var.T, naive.T


def scores(data, first, last, graph):
    case = int(np.argmax([each.shape[1] for each in data.cases]))
    values, errors, inside = data.cases[case], [], []
    for cut in np.linspace(first * values.shape[1], last * values.shape[1] - HORIZON, CUTS):
        past, actual = pieces(data, [(case, 0, int(cut))]), values[:, int(cut) :][:, :HORIZON]
        found = calo.forecast(past, calo.discover(past) if graph else None, HORIZON)
        errors.append(np.array([found.forecast, *peers(past.cases[0])]) - actual)
        inside += ((found.low <= actual) & (actual <= found.high))[~np.isnan(actual)].tolist()
    squares = np.square(errors)
    every, end = np.nanmean(squares, axis=(0, 3)), np.nanmean(squares[..., -1], axis=0)
    every, end = (np.log(each[:, each[2] > 0] + 1e-300).mean(axis=1) / 2 for each in (every, end))
    return every[0] - every[1], end[0] - end[1], every[0] - every[2], np.mean(inside)


def speed():
    for data in (calo.load("River catchment"), random_network(50, 100_000)):
        calo.forecast(calo.load("River catchment"))
        started = time.process_time()
        calo.forecast(data).table()
        print("{} × {:,}: {:.2f} s".format(*data.cases[0].shape, time.process_time() - started))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, nargs="*", default=[], help="folders of CSV files")
    parser.add_argument("--within", type=float, nargs=2, default=(0.7, 1), help="the cuts' range")
    parser.add_argument("--graph", action="store_true", help="pass the graph of the past")
    options = parser.parse_args()
    paths = [
        p for folder in options.data for p in sorted(folder.rglob("*.csv")) if "." not in p.stem
    ]
    with one_blas_thread():
        if not paths:
            return speed()
        rows = {p.stem: scores(calo.load(p), *options.within, options.graph) for p in paths}
    table = pd.DataFrame(rows, ["To VAR", "To VAR at step 12", "To naive", "Covered"]).T
    table.loc["Mean"] = table.mean()
    table.iloc[:, :3] = np.exp(table.iloc[:, :3])
    return print(table.round(3).to_string())


if __name__ == "__main__":
    main()
