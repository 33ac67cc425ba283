"""`discover` beside its peers: F1 of the drawn graph, AUROC, and time.

`discover` is given no option, but for the timing. Without --data, only simulations are scored.
"""

import argparse
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import andrey
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV

import calo_core as calo
from calo_core.data.systems import random_network
from calo_core.evaluate.bench.peers import PEERS
from calo_core.evaluate.truth import read_truth
from tests.causal.flawed import FLAWS, flawed

SUITES = {
    "delays_fixed": ("delays_fixed/*", 20),
    "delays_random": ("delays_random/*", 20),
    "var": ("var/*", 3),
    "finance": ("finance/*", 3),
    "lorenz96 F10 T250": ("lorenz96/F10_T250_*", 2),
    "lorenz96 F10 T1000": ("lorenz96/F10_T1000_*", 2),
    "lorenz96 F40 T1000": ("lorenz96/F40_T1000_*", 2),
    "dream3 Ecoli1": ("dream3/*Ecoli1*", 1),
    "dream3 Yeast1": ("dream3/*Yeast1*", 1),
    "netsim": ("netsim_multi/*", 1),
    "rivers": ("rivers/*", 3),
}
"""By name: the files below the data folder, and the maximum lag that the peers are given."""

SIMULATIONS = {
    "short, fixed delays": ({"variables": 6, "steps": 80, "max_lag": 6, "delays": "fixed"}, 8),
    "long delays": ({"variables": 6, "steps": 400, "max_lag": 35, "delays": "fixed"}, 40),
    "random delays": ({"variables": 8, "steps": 200}, 15),
    "noisy sensors": (
        {"variables": 8, "steps": 500, "max_lag": 4, "delays": "fixed", "noise": 0.7},
        5,
    ),
    "nonlinear": ({"kind": "nonlinear", "variables": 8, "steps": 400, "delays": "fixed"}, 10),
    "30 channels, 120 steps": ({"variables": 30, "steps": 120, "max_lag": 3, "delays": "fixed"}, 3),
    "lorenz96, 20 channels": ({"kind": "lorenz96", "variables": 20, "steps": 500}, 2),
    "lorenz96, 50 channels": ({"kind": "lorenz96", "variables": 50, "steps": 500}, 2),
}


STEPS = ("same_step", "echoes", "hidden_drivers", "heavy_tails")
SHAPES = ((6, 1_000), (6, 50_000), (20, 5_000), (60, 5_000))


def load_suite(folder, name):
    return load_files(folder, SUITES[name][0])


def load_files(folder, pattern):
    """The suite's data sets, each with its `truth`."""
    paths = sorted(path for path in Path(folder).glob(pattern) if ".truth" not in path.name)
    return [
        replace(data, truth=read_truth(path.with_suffix(".truth.csv"), data.channels))
        for path in paths
        for data in [calo.load(path)]
    ]


def default(data, seed=0, max_lag=None):
    return calo.discover(data, seed=seed).ranking


def var(data, seed=0, max_lag=1):
    return calo.discover(data, method="var", max_lag=max_lag).scores


def lasso(data, seed=0, max_lag=1):
    """The norm of each source's coefficients."""
    joined = np.hstack(data.cases)
    centre, spread = joined.mean(axis=1, keepdims=True), joined.std(axis=1, keepdims=True)
    windows = np.hstack(
        [
            np.lib.stride_tricks.sliding_window_view((case - centre) / spread, max_lag + 1, axis=1)
            for case in data.cases
        ]
    )
    past = windows[..., :-1].transpose(1, 0, 2).reshape(windows.shape[1], -1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [LassoCV(cv=3, alphas=15, eps=0.05).fit(past, now) for now in windows[..., -1]]
    return np.array([np.linalg.norm(fit.coef_.reshape(-1, max_lag), axis=1) for fit in fits]).T


def pcmci(data, seed=0, max_lag=1):
    """andrey-core's, which takes one recording: several are joined. None where it refuses."""
    try:
        found = andrey.pcmci(np.hstack(data.cases).T, tau_max=max_lag, pc_alpha=0.05)
    except ValueError:
        return None
    return np.abs(found.metadata["statistics"]).max(axis=0)


METHODS = {"`discover`": default, "VAR": var, "Lasso": lasso, "PCMCI": pcmci}


def means(suite, methods, measure, **options):
    """By method, over the suite; NaN for a method that refused any of it."""
    grid = calo.bench({"suite": suite}, methods, task="discovery", jobs=1, store=False, **options)
    return grid.table(measure, by="suite").iloc[0].to_numpy()


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def accuracy_table(suites):
    row("Suite", "Peers' max lag", *METHODS)
    row(*["---"] * (2 + len(METHODS)))
    scores = {}
    for name, (suite, max_lag) in suites.items():
        scores[name] = means(suite, METHODS, "auroc", max_lag=max_lag)
        row(name, max_lag, *("refused" if np.isnan(s) else f"{s:.3f}" for s in scores[name]))
    return scores


def with_peers(max_lag):
    return {
        "`discover`": calo.discover,
        "PCMCI+": lambda data: PEERS["pcmci+"].graph(data, max_lag),
        "VAR": lambda data: calo.discover(data, method="var"),
        "VARLiNGAM": lambda data: PEERS["varlingam"].graph(data, max_lag),
    }


def drawn_table(suites, methods, mean_of=0):
    """F1 pooled over each suite, a line counting half each way; the first suites' mean too."""
    row("Data", *methods)
    row(*["---"] * (1 + len(methods)))
    scores = []
    for name, suite in suites.items():
        scores.append([])
        for method in methods.values():
            counts = [calo.score_graph(method(data), data.truth).counts() for data in suite]
            found, missed, false = np.sum([list(each.values()) for each in counts], axis=0)
            scores[-1].append(2 * found / (2 * found + missed + false))
        row(name, *(f"{score:.2f}" for score in scores[-1]))
        if len(scores) == mean_of:
            row("**Mean**", *(f"{mean:.2f}" for mean in np.mean(scores, axis=0)))


def time_table(repeats):
    """The two take turns, so that a busy machine slows both alike."""
    row("Channels x steps", "`discover`, ms", "PCMCI+, ms", "Ratio")
    row(*["---"] * 4)
    ratios = []
    for shape in SHAPES:
        data, best = random_network(*shape), np.full(2, np.inf)
        runs = (
            partial(calo.discover, data, max_lag=5),
            partial(andrey.pcmciplus, data.cases[0].T, tau_max=5, pc_alpha=0.01),
        )
        for turn in range(2 * repeats):
            start = time.perf_counter()
            runs[turn % 2]()
            best[turn % 2] = min(best[turn % 2], time.perf_counter() - start)
        ratios.append(best[0] / best[1])
        row(
            f"{shape[0]} x {shape[1]:,}",
            *(f"{1000 * each:.1f}" for each in best),
            f"{ratios[-1]:.2f}",
        )
    row("**Geometric mean**", "", "", f"{np.exp(np.log(ratios).mean()):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with one folder for each suite")
    parser.add_argument(
        "--only", choices=["drawn", "steps", "flaws", "ranking", "simulations", "time"]
    )
    parser.add_argument("--repeats", type=int, default=11, help="the best of so many is timed")
    options = parser.parse_args()
    flaws = {flaw: [flawed(flaw, seed) for seed in range(100, 120)] for flaw in FLAWS}
    if options.data and options.only in (None, "drawn", "steps"):
        measured = {data.name: [data] for data in load_files(options.data, "measured/*")}
        others = {name: load_suite(options.data, name) for name in ("rivers", "netsim", "finance")}
        if options.only != "steps":
            drawn_table(measured | others, with_peers(None), len(measured))
        if options.only != "drawn":
            without = {f"No `{step}`": partial(calo.discover, skip=step) for step in STEPS}
            drawn_table(measured | others | flaws, without, len(measured))
    if options.only in (None, "flaws"):
        drawn_table(flaws, with_peers(5))
    if options.data and options.only in (None, "ranking"):
        suites = {name: (load_suite(options.data, name), lag) for name, (_, lag) in SUITES.items()}
        scores = accuracy_table(suites)
        means = np.mean([scores[name] for name in suites if not name.startswith("delays")], axis=0)
        row("**Mean, without the delays**", "", *(f"{mean:.3f}" for mean in means))
    if options.only in (None, "time"):
        time_table(options.repeats)
    if options.only in (None, "simulations"):
        accuracy_table(
            {
                name: (
                    [
                        calo.load("Simulation", simulation={**recipe, "seed": seed})
                        for seed in range(10)
                    ],
                    lag,
                )
                for name, (recipe, lag) in SIMULATIONS.items()
            }
        )


if __name__ == "__main__":
    main()
