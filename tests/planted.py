"""A small file whose graph is known."""

import numpy as np
import pandas as pd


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
