"""Small labelled sets whose classes are known by construction."""

import numpy as np
import pandas as pd

from calo_core.data.dataset import Dataset

CHANNELS = ["x", "y", "z"]


def bumps(n_cases=40, length=24, seed=0, lengths=None):
    """Noise, with a bump in channel y that points "up" or "down"."""
    rng = np.random.default_rng(seed)
    labels = np.array(["up", "down"])[np.arange(n_cases) % 2]
    cases = []
    for label in labels:
        case = rng.normal(size=(3, length if lengths is None else rng.integers(*lengths)))
        start = rng.integers(case.shape[1] - 5)
        case[1, start : start + 6] += 4 if label == "up" else -4
        cases.append(case)
    return Dataset(cases, CHANNELS, labels, name="bumps")


def as_csv(data, path, columns=("case", "label", *CHANNELS)):
    frames = [
        pd.DataFrame(case.T, columns=data.channels).assign(case=f"c{number}", label=label)
        for number, (case, label) in enumerate(zip(data.cases, data.labels, strict=True))
    ]
    pd.concat(frames)[list(columns)].to_csv(path, index=False)
    return path


def fleet(data, ids=None, step=0.01):
    """A table whose ids are plain numbers, under a name that says nothing."""
    frames = [
        pd.DataFrame({"pump": id, "time": (np.arange(case.shape[1]) * step).round(6)}).assign(
            **dict(zip(data.channels, case, strict=True)), label=label
        )
        for id, case, label in zip(ids or range(101, 999), data.cases, data.labels, strict=False)
    ]
    return pd.concat(frames, ignore_index=True)


def stream(turns, seed=0):
    """One recording, "calm" and "wild" by turns, for 40 seconds each."""
    labels = np.tile(np.repeat(["calm", "wild"], 40), turns)
    values = np.random.default_rng(seed).normal(size=(3, len(labels)))
    channels = dict(zip(CHANNELS, values * np.where(labels == "wild", 5, 1), strict=True))
    times = pd.date_range("2024-05-01 08:00", periods=len(labels), freq="s")
    return pd.DataFrame({"timestamp": times, **channels, "activity": labels})


def heights(n_cases=80, length=24, seed=0):
    """Noise, with a bump in channel y whose height is the number to predict."""
    rng = np.random.default_rng(seed)
    labels, cases = rng.uniform(2, 12, n_cases), rng.normal(size=(n_cases, 3, length))
    for case, height in zip(cases, labels, strict=True):
        start = rng.integers(length - 5)
        case[1, start : start + 6] += height
    return Dataset(list(cases), CHANNELS, labels, name="heights", label_name="Height (mm)")


def engines(count=12, seed=0):
    """Recordings that end in a failure, which channel x foretells. RUL counts the cycles left."""
    rng, frames = np.random.default_rng(seed), []
    for engine, life in enumerate(rng.integers(70, 100, count)):
        left = np.arange(life)[::-1]
        values = rng.normal(size=(3, life)) + [[8], [0], [0]] * np.exp(-left / 40)
        channels = dict(zip(CHANNELS, values, strict=True))
        frames.append(pd.DataFrame({"unit": engine, "cycle": range(life), **channels, "RUL": left}))
    return pd.concat(frames, ignore_index=True)
