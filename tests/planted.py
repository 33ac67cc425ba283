"""A small file whose graph is known."""

import numpy as np
import pandas as pd
from scipy.signal import iirpeak, lfilter


def planted_csv(folder, names=("rain", "flow", "silt", "wind"), file="river.csv", rows=1500):
    """Hourly: the first channel drives the second at lag 3, which lowers the third at lag 5."""
    values = np.random.default_rng(0).normal(size=(rows, len(names)))
    values[3:, 1] += 1.2 * values[:-3, 0]
    values[5:, 2] -= 0.3 * values[:-5, 1]
    clock = pd.date_range("2024-01-01", periods=rows, freq="h", name="time")
    pd.DataFrame(values, clock, list(names)).round(4).to_csv(folder / file)
    return folder / file


def flipping_table():
    """Every 15 min: ads raise sales at lag 2 in the first half, and then lower them at lag 5."""
    values = np.random.default_rng(0).normal(size=(2000, 3))
    values[2:1000, 1] += values[:998, 0]
    values[1000:, 1] -= 0.6 * values[995:-5, 0]
    clock = pd.date_range("2024-01-01", periods=2000, freq="15min", name="time")
    return pd.DataFrame(values, clock, ["ads", "sales", "price"]).round(4).reset_index()


def rhythmic_trials(cases=24, steps=512, seed=0):
    """At 128 Hz. O1 drives Pz at 10 Hz, thrice as strongly with the eyes closed; C3 drives Fz at
    22 Hz in both classes."""
    rng, tables = np.random.default_rng(seed), []
    for case in range(cases):
        values = rng.normal(size=(4, steps + 50))
        for source, hertz, gain in ((0, 10.5, 1 + 2 * (case % 2)), (2, 22, 1.5)):
            passed = lfilter(*iirpeak(hertz, hertz / 4, fs=128), values[source])
            values[source + 1, 1:] += gain * passed[:-1]
        table = pd.DataFrame(values[:, 50:].T.round(4), columns=["O1", "Pz", "C3", "Fz"])
        label = "closed" if case % 2 else "open"
        tables.append(table.assign(trial=case, label=label, seconds=np.arange(steps) / 128))
    return pd.concat(tables, ignore_index=True)


def every_kind_table(rows=4000):
    """A line from left to right, a hidden driver of s1 to s5, and an echo from pump to tank.

    pump drives a flow that drives tank, and the gauge of that flow is noisy.
    """
    rng = np.random.default_rng(0)
    left, right, pump, flow, tank, error, hidden = rng.normal(size=(7, rows))
    flow[1:] += pump[:-1]
    tank[1:] += flow[:-1]
    hidden = np.convolve(hidden, 0.8 ** np.arange(30))[:rows]
    moved = {f"s{number}": hidden + rng.normal(size=rows) for number in range(1, 6)}
    chain = {"pump": pump, "gauge": flow + 0.3 * error, "tank": tank}
    return pd.DataFrame({"left": left, "right": right + left, **chain, **moved}).round(4)
