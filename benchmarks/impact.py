"""`impact` on published studies and on placebos, and its time beside a structural model.

--data is a folder with a studies.csv (name, outcome, start, effect, low, high), a table for each
study, and further tables in placebo/. A placebo is an untreated channel, so its effect is 0.
Sizes are in the outcome's standard deviations before the start.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.statespace.structural import UnobservedComponents

import calo_core as calo
from calo_core.base.parallel import one_blas_thread
from calo_core.data.pieces import clock_of, pieces
from tests.questions.impact.panels import panel

SPLITS = {"Start at 70%": [(0.7, 1)], "Other starts": [(0.45, 0.65), (0.55, 1), (0.85, 1)]}


def scores(name, trials):
    rows = []
    for data, row, split in trials:
        found = calo.impact(data, data.channels[row], clock_of(data, 0)[split])
        spread = data.cases[0][row, :split].std(ddof=1)
        rows.append((abs(found.effect) / spread, found.clear, found.low + spread > 0))
    errors, alarms, hits = np.transpose(rows)
    shares = f"{np.median(errors):.3f} | {alarms.mean():.0%} | {hits.mean():.0%}"
    print(f"| {name} | {len(rows)} | {shares} |", flush=True)


def placebos(tables, splits):
    for whole in tables:
        count, length = whole.cases[0].shape
        for start, end in splits:
            data = pieces(whole, [(0, 0, int(end * length))])
            for row in np.unique(np.linspace(0, count - 1, 16).round().astype(int)):
                yield data, row, int(start * length)


def recorded(folder):
    tables = [calo.load(path) for path in sorted(folder.glob("placebo/*.csv"))]
    print("| Study | Published | Ours | 95% interval |\n|---|--:|--:|---|")
    for study in pd.read_csv(folder / "studies.csv").itertuples():
        data = calo.load(folder / f"{study.name}.csv")
        found = calo.impact(data, study.outcome, study.start)
        ends = f"{found.low:.3g} to {found.high:.3g}"
        print(f"| {study.name} | {study.effect} | {found.effect:.3g} | {ends} |")
        if len(found.controls) >= 16:
            tables.append(data.select(channels=[c for c in data.channels if c != study.outcome]))
    return tables


def seconds(work):
    work()
    started = time.process_time()
    work()
    return time.process_time() - started


def structural(values, split):
    """A local level with three controls. More would make it slower still."""
    outcome, controls = values[0], values[1:4].T
    with warnings.catch_warnings(action="ignore"):
        model = UnobservedComponents(outcome[:split], "llevel", exog=controls[:split])
        model.fit(disp=False).get_forecast(len(outcome) - split, exog=controls[split:]).conf_int()


def speed():
    print("\n| Channels × steps | Ours | statsmodels |\n|---|--:|--:|")
    for count, length in ((4, 100), (40, 30), (4, 2_000), (50, 100_000)):
        data, split = panel(0, count, length), int(0.7 * length)
        ours = seconds(lambda d=data, s=split: calo.impact(d, d.channels[0], s))
        peer = seconds(lambda d=data, s=split: structural(d.cases[0], s))
        print(f"| {count} × {length:,} | {ours:.3f} s | {peer:.3f} s |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=5_000)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    with one_blas_thread():
        if options.speed:
            return speed()
        tables = recorded(options.data) if options.data else []
        print(
            "\n| Placebos | Number | Median error | False alarms | Finds 1 |\n|---|--:|--:|--:|--:|"
        )
        for name, splits in SPLITS.items() if tables else ():
            scores(name, placebos(tables, splits))
        made = map(panel, range(options.first_seed, options.first_seed + options.seeds))
        return scores("Simulated", ((d, 0, int(0.7 * d.cases[0].shape[1])) for d in made))


if __name__ == "__main__":
    main()
