"""Effects and spectra: their time beside statsmodels' simulated bands, and the intervals' coverage.

Times are CPU seconds over all threads, from a fitted graph or VAR to the answer. statsmodels makes
the bands of all sources at once, so ours is timed for one source and for all. Its 1,000
replications are scaled from as many as fit into a few seconds.
"""

import argparse
import time
import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import statsmodels.api as sm
from statsmodels.tsa.api import VAR

import calo_core as calo
from calo_core.base.parallel import one_blas_thread
from calo_core.data.systems import random_network
from tests.questions.effects.known_effects import covered
from tests.questions.spectra.known_spectra import rung

HORIZON, REPLICATIONS, PEER_SECONDS = 24, 1000, 2


def macrodata():
    levels = sm.datasets.macrodata.load_pandas().data[["realgdp", "realcons", "realinv"]]
    return calo.load(np.log(levels).diff().dropna())


SETS = {
    "macrodata": (macrodata, 2),
    "River catchment": (lambda: calo.load("River catchment"), 8),
    "Random network": (lambda: random_network(50, 100_000), 5),
}


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def peer_seconds(data, lags):
    responses = VAR(data.cases[0].T).fit(lags).irf(HORIZON)
    count = 2
    while (spent := seconds(lambda n=count: responses.errband_mc(repl=n))) < PEER_SECONDS / 4:
        count *= 4
    return spent * REPLICATIONS / count


def times(data, graph):
    def unfitted():
        return replace(graph, model=replace(graph.model))

    def push(sources):
        fresh = unfitted()
        return [calo.effects(data, fresh, source, HORIZON).table() for source in sources]

    tracemalloc.start()
    push(data.channels[:1])
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return (
        seconds(lambda: push(data.channels[:1])),
        seconds(lambda: push(data.channels)),
        seconds(lambda: calo.spectral_links(data, unfitted()).table()),
        peak,
    )


def speed(names):
    print("| Data | Method | One source | All sources | statsmodels | Ratio | Spectra | Memory |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in names:
        make, lags = SETS[name]
        data = make()
        peer, shape = peer_seconds(data, lags), "{} × {:,}".format(*data.cases[0].shape)
        for keywords in ({"method": "te"}, {"method": "var", "max_lag": lags}):
            one, every, spectra, peak = times(data, calo.discover(data, **keywords))
            print(
                f"| {name}, {shape} | {keywords['method']} | {one:.3f} s | {every:.2f} s "
                f"| {peer:,.1f} s | {peer / every:.0f}× | {spectra:.3f} s | {peak:.0f} MB |",
                flush=True,
            )


def coverage(seeds):
    inside, sizes = map(np.concatenate, zip(*map(covered, seeds), strict=True))
    print("\n| Steps counted | Intervals | Holding the truth |\n|---|--:|--:|")
    for name, which in (
        ("All", sizes >= 0),
        ("Where the true effect is not zero", sizes > 0),
        ("Where it is over a tenth of its peak", sizes > 0.1),
        ("At its peak", sizes == 1),
    ):
        print(f"| {name} | {which.sum():,} | {inside[which].mean():.1%} |")
    for family in ("short", "shortcut", "weak", "cointegrated"):
        found = (covered(seed, family) for seed in seeds)
        inside, sizes = map(np.concatenate, zip(*found, strict=True))
        print(f"| {family} | {np.sum(sizes > 0):,} | {inside[sizes > 0].mean():.1%} |")


def bands(seeds):
    print("\n| Readings a second | Linked | In its band alone | Intervals holding the truth |")
    print("|--:|--:|--:|--:|")
    rhythms = {"theta": 6, "alpha": 10.5, "beta": 21}
    for rate in (128, 500, 1000):
        systems, rows = [*product(rhythms, (0, 0.9), seeds, (False, True))], []
        for name, *others in systems:
            data, strength = rung(rate, rhythms[name], *others)
            spectra = calo.spectral_links(data, graph := calo.discover(data))
            if graph.holds()[0, 1]:
                found = [b for b in spectra.rhythms.eeg_bands if spectra.band(b).holds()[0, 1]]
                link = spectra.link("a", "b")
                true = strength(link["frequency"])
                inside = ((link["low"] <= true) & (true <= link["high"]))[true > true.max() / 10]
                rows.append((found == [name], inside.mean()))
        alone, inside = np.mean(rows, axis=0)
        print(f"| {rate:,} | {len(rows)} of {len(systems)} | {alone:.0%} | {inside:.0%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["coverage", "bands", *SETS])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=5000)
    options = parser.parse_args()
    with one_blas_thread():
        if options.only in (None, *SETS):
            speed([options.only] if options.only else SETS)
        if options.only in (None, "coverage"):
            coverage(range(options.first_seed, options.first_seed + options.seeds))
        if options.only in (None, "bands"):
            bands(range(options.first_seed, options.first_seed + 3))


if __name__ == "__main__":
    main()
