"""Seeded panels in which nothing changes: a few common factors, and noise with a memory."""

import numpy as np
from scipy.signal import lfilter

from calo_core.data.dataset import Dataset


def panel(seed, count=None, length=None):
    """Those of an odd seed have a unit of their own for each channel."""
    rng = np.random.default_rng([23, seed])
    count, length = count or rng.choice([1, 3, 8, 20, 50]), length or rng.choice([28, 60, 150])
    factors = [
        lfilter([1], [1, -rng.choice([0.5, 0.9, 1, 1])], rng.normal(rng.normal() / 5, 1, length))
        for _ in range(rng.integers(1, 4))
    ]
    loadings = rng.normal(size=(count, len(factors))) / 2 + np.eye(1, len(factors))
    memory, sizes = rng.choice([0, 0.5, 0.8, 0.95]), rng.lognormal(-0.8, 0.4, (count, 1))
    noise = lfilter([1], [1, -memory], rng.normal(size=(count, length + 30)))[:, 30:]
    units = 10 ** rng.uniform(-1, 2, (count, 1)) if seed % 2 else 1
    values = (loadings @ factors + sizes * noise + 50) * units
    return Dataset([values], [f"unit {number}" for number in range(count)])
