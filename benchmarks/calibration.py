"""How often `discover`, with no option given, draws exactly the true graph with its lags.

Without a true link that means no link at all. The first table has the ten standard systems, at
varied sizes and strengths; the second has pitfalls of real data, mostly on four channels.
"""

import argparse

import numpy as np

from calo_core.data.systems import SYSTEMS, simulate
from tests.causal.pitfalls import OFF_THE_GRID, PITFALLS, is_exact, pitfall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", choices=["standard", "pitfalls"])
    parser.add_argument("--method", default="te")
    parser.add_argument("--estimator")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    keywords = {"method": options.method, "estimator": options.estimator}
    for table, names, make in (
        ("standard", SYSTEMS, simulate),
        ("pitfalls", PITFALLS | OFF_THE_GRID, pitfall),
    ):
        if options.only not in (None, table):
            continue
        print("\n| System | Runs with any link | Exact graphs |\n|---|---|---|")
        rates = {False: [], True: []}
        for name in names:
            has_links = len(make(name, 0).truth) > 0
            exact = np.mean([is_exact(make(name, seed), **keywords) for seed in seeds])
            rates[has_links].append(exact)
            cells = f" | {exact:.1%}" if has_links else f"{1 - exact:.1%} | "
            print(f"| {name} | {cells} |", flush=True)
        print(f"| **All** | {1 - np.mean(rates[False]):.1%} | {np.mean(rates[True]):.1%} |")


if __name__ == "__main__":
    main()
