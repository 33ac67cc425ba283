"""The Sparse Attention Transformer: what each stage adds, its verdicts, error rates and time.

AUROC leaves out self-links. "delays" and "suites" need --data, and "time" needs tigramite.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.stats import zscore

import calo_core as calo
from benchmarks.discovery import SUITES, load_suite, row
from calo_core.data.simulator import DELAYS, System
from tests.causal.pitfalls import pitfall

PAGE = {"variables": 5, "steps": 600, "strength": 0.8}
"""What the Lags page simulates by default."""
STAGES = {
    "switching": {**PAGE, "delays": "switching"},
    "drifting": {**PAGE, "delays": "drifting"},
    "switching, weaker": {"variables": 6, "steps": 500, "delays": "switching", "strength": 0.5},
    "drifting, weaker": {
        "variables": 6,
        "steps": 500,
        "delays": "drifting",
        "strength": 0.6,
        "max_lag": 15,
    },
    "drifting, nonlinear": {**PAGE, "delays": "drifting", "kind": "nonlinear"},
}
VERDICTS = ("holds", "switches", "drifts", "jitters", "unclear")
NO_LINK = (
    *("low-pass filtered", "band-pass filtered", "upsampled fourfold", "square waves"),
    *("office hours", "shared volatility", "sparse counts", "five shared glitches"),
    "shared level shifts",
)


def heading(*names):
    row(*names)
    row(*["---"] * len(names))


def scored(suite, method, **keywords):
    """A row of measures for each data set."""
    grid = calo.bench(suite, {method: {"method": method, **keywords}}, jobs=1, store=False)
    assert grid.failures.empty, grid.failures
    return grid.cells


def summary(cells):
    """Mean AUROC and F1; then, over all reported links, the shares false and at a true lag."""
    found, false = cells.found_links.sum(), cells.false_links.sum()
    right, means = (cells.lag_accuracy * cells.found_links).sum(), cells[["auroc", "f1"]].mean()
    shares = np.array([false, right]) / max(found + false, 1)
    return [*(f"{mean:.3f}" for mean in means), *(f"{share:.1%}" for share in shares)]


def delays(options):
    heading("Suite", "Method", "AUROC", "F1", "False", "At a true lag")
    for name, late in (("delays_fixed", 0), ("delays_random", 2)):
        suite = load_suite(options.data, name)
        for data in suite:
            data.truth["last_lag"] = data.truth.lag + late
        for method in ("sat", "te"):
            row(name, method, *summary(scored(suite, method=method, max_lag=20)))


def suites(options):
    heading("Suite", "AUROC", "F1", "Seconds a case")
    for name in [name for name in SUITES if not name.startswith("delays")]:
        suite, start = load_suite(options.data, name), time.process_time()
        figures = summary(scored(suite, method="sat"))[:2]
        row(name, *figures, f"{(time.process_time() - start) / len(suite):.1f}")


def systems(options, recipe):
    """Each with its data and its fitted model."""
    for seed in seeds(options):
        data = (system := System(**recipe, seed=seed)).run()
        yield system, data, calo.fit_sat(data)


def seeds(options):
    return range(1000, 1000 + options.seeds)


def found_links(system, data, sat):
    """The names and the true delays of each true link that is reported."""
    for pair, lags in zip(map(tuple, system.pairs.T), system.lags, strict=True):
        if sat.graph.holds()[pair]:
            yield [data.channels[end] for end in pair], lags[sat.steps.time]


def stages(options):
    """The start is the default method. Attention adds each pair whose head passes its test."""
    names = "start", "+ attention", "+ regression"
    heading("Delays", *(f"{what}, {name}" for what in ("F1", "False") for name in names))
    for name, recipe in STAGES.items():
        f1, false = [], []
        for _, data, sat in systems(options, recipe):
            start, true = calo.discover(data).holds(), calo.score_graph(sat.graph, data.truth).true
            followed = start.copy()
            for target, heads in sat.model.heads.items():
                followed[list(heads), target] = True
            drawn = np.array([start, followed, sat.graph.holds()])
            f1.append(2 * (drawn & true).sum((1, 2)) / (drawn.sum((1, 2)) + true.sum()))
            false.append([(drawn & ~true).sum((1, 2)), drawn.sum((1, 2))])
        shares = np.divide(*np.sum(false, axis=0))
        row(name, *(f"{each:.3f}" for each in np.mean(f1, axis=0)), *map("{:.1%}".format, shares))


def verdicts(options):
    heading("Delays", "Links found", *VERDICTS, "With the right delays", "Steps right")
    for delays, kind in zip(DELAYS, ("holds", "jitters", "drifts", "switches"), strict=True):
        counts, right, steps = Counter(), [], []
        for system, data, sat in systems(options, {**PAGE, "delays": delays}):
            for names, lags in found_links(system, data, sat):
                counts[(verdict := sat.verdict(*names)).kind] += 1
                ends = verdict.shortest - lags.min(), verdict.longest - lags.max()
                path = [(switch.before, switch.after) for switch in verdict.switches]
                exact = (
                    path == [(lags[0], lags[-1])]
                    if path
                    else np.abs(ends).max() <= (kind == "drifts")
                )
                right.append(verdict.kind == kind and exact)
                steps.append(np.mean(sat.delays(*names).delay == lags))
        shares = [*(counts[each] / len(right) for each in VERDICTS), np.mean(right), np.mean(steps)]
        row(delays, len(right), *map("{:.1%}".format, shares))


def cross_correlation(source, target, max_lag, window):
    """Per step, the lag with the largest correlation in the window around it."""
    products = np.array([np.roll(source, lag) * target for lag in range(1, max_lag + 1)])
    return np.abs(uniform_filter1d(products, window)).argmax(axis=0) + 1


def time_warping(source, target, max_lag, window):
    """The path within the lags, for the source's better sign, smoothed by a running median."""
    from aeon.distances import dtw_alignment_path

    middle = (max_lag + 1) // 2
    paths = [
        dtw_alignment_path(target, sign * np.roll(source, middle), window=middle / len(source))
        for sign in (1, -1)
    ]
    later, earlier = np.array(min(paths, key=lambda path: path[1])[0]).T
    lags = middle + np.bincount(later, later - earlier) / np.bincount(later)
    return median_filter(lags, window).round()


def tracking(options):
    """The peers are told the true links, and get the window that suits them best."""
    heading("Delays", "SAT", "Windowed cross-correlation", "Dynamic time warping")
    for name in ("switching", "drifting"):
        errors = []
        for system, data, sat in systems(options, STAGES[name]):
            values = dict(zip(data.channels, zscore(data.cases[0], axis=1), strict=True))
            for names, lags in found_links(system, data, sat):
                paths = [
                    peer(*map(values.get, names), sat.graph.max_lag, window)[sat.steps.time]
                    for peer in (cross_correlation, time_warping)
                    for window in (31, 61, 101, 201)
                ]
                errors.append(np.abs([sat.delays(*names).delay, *paths] - lags).mean(axis=1))
        ours, *peers = np.mean(errors, axis=0)
        row(name, *(f"{each:.2f}" for each in (ours, min(peers[:4]), min(peers[4:]))))


def errors(options):
    heading("No link", "sat: runs with a link", "te: runs with a link")
    for name in NO_LINK:
        suite = [pitfall(name, seed) for seed in seeds(options)]
        shares = (
            np.mean([calo.discover(data, method=method).drawn().any() for data in suite])
            for method in ("sat", "te")
        )
        row(name, *map("{:.0%}".format, shares))


def tigramite(data, max_lag):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    PCMCI(DataFrame(data.cases[0].T), ParCorr()).run_pcmci(tau_max=max_lag, pc_alpha=0.05)


def seconds(function, *args, repeats, **keywords):
    def once():
        start = time.process_time()
        function(*args, **keywords)
        return time.process_time() - start

    return f"{min(once() for _ in range(repeats)):.2f}"


def times(options):
    heading("Channels × steps", "Delays", "Maximum lag", "SAT, s", "tigramite's PCMCI, s")
    for variables, steps, kind, longest, max_lag in (
        (10, 150, "random", 10, 20),
        (60, 5000, "random", 3, 5),
        (60, 5000, "switching", 5, 5),
    ):
        data = System(variables=variables, steps=steps, delays=kind, max_lag=longest).run()
        ours = seconds(calo.fit_sat, data, max_lag=max_lag, device="cpu", repeats=3)
        peer = seconds(tigramite, data, max_lag, repeats=3) if variables == 10 else "not run"
        row(f"{variables} × {steps:,}", kind, max_lag, ours, peer)


def main():
    parts = {"delays": delays, "suites": suites, "stages": stages, "verdicts": verdicts}
    parts |= {"tracking": tracking, "errors": errors, "time": times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, help="a folder with one folder for each suite")
    parser.add_argument("--seeds", type=int, default=30, help="how many simulations of each system")
    options = parser.parse_args()
    if options.part in ("delays", "suites") and not options.data:
        parser.error(f"{options.part} needs --data")
    parts[options.part](options)


if __name__ == "__main__":
    main()
