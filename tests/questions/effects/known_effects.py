"""Seeded systems whose responses are known: mixed units, trends, same-step links, long paths."""

import numpy as np

import calo_core as calo
from calo_core.data.systems import as_dataset

HORIZON = 12


def responses(weights, source, steps):
    """(D, steps) for (lags + 1, source, target) weights."""
    count = weights.shape[1]
    shocks = np.zeros((steps, count))
    shocks[0, source] = 1
    return run(weights, shocks).T


def run(weights, shocks):
    lags, count = len(weights) - 1, weights.shape[1]
    at_once = np.linalg.inv(np.eye(count) - weights[0])
    past = weights[:0:-1].reshape(-1, count)
    values = np.vstack([np.zeros((lags, count)), shocks])
    for step in range(lags, len(values)):
        values[step] = (values[step] + values[step - lags : step].ravel() @ past) @ at_once
    return values[lags:]


def system(seed):
    """The data, and the true (D, HORIZON + 1) response to one unit of the first channel."""
    rng = np.random.default_rng([16, seed])
    count, steps = rng.integers(3, 7), rng.choice([400, 1000, 2500])
    weights = np.zeros((6, count, count))
    weights[1] = np.diag(rng.uniform(0, 0.8, count))
    for target in range(1, count):
        for source in {target - 1 if target < 3 else rng.integers(target), rng.integers(target)}:
            lag = 0 if rng.random() < 0.25 else rng.integers(1, 5)
            weight = rng.uniform(0.2, 0.6) * rng.choice([-1, 1])
            weights[lag, source, target] = weight
            weights[lag + 1, source, target] = weight * rng.uniform(0, 0.6) * (rng.random() < 0.3)
    shape = steps + 100, count
    noise = [rng.normal(size=shape), rng.laplace(size=shape), rng.standard_t(4, shape)][seed % 3]
    if seed % 4 == 0:
        noise *= np.linspace(0.5, 1.5, len(noise))[:, None]
    values = run(weights, noise)[100:].T
    slopes = rng.uniform(-5, 5, count) * (rng.random(count) < 0.5) * values.std(axis=1)
    values += slopes[:, None] * np.linspace(0, 1, steps)
    units = 10 ** rng.uniform(-2, 3, (count, 1))
    truth = responses(weights, 0, HORIZON + 1) * units / units[0]
    return as_dataset([(values + 10) * units]), truth


def covered(seed, family=None):
    """Whether the interval holds the truth, at each other channel's steps; and the truth's
    share of that channel's peak there."""
    data, truth = hard_system(seed, family) if family else system(seed)
    found = calo.effects(data, calo.discover(data), "a", HORIZON)
    inside = (found.low <= truth) & (truth <= found.high)
    sizes = np.abs(truth) / (np.abs(truth).max(axis=1, keepdims=True) + 1e-300)
    return inside[1:].ravel(), sizes[1:].ravel()


def hard_system(seed, family):
    """As `system`. The last channel is driven by none of the others."""
    rng = np.random.default_rng([17, seed])
    weights, steps = np.zeros((4, 4, 4)), 160 if family == "short" else 600
    weights[1] = np.diag(rng.uniform(0.2, 0.9, 4))
    weights[rng.integers(1, 3), 0, 1], weights[1, 1, 2] = rng.uniform(0.2, 0.6, 2)
    if family == "shortcut":
        weights[rng.integers(1, 4), 0, 2] = rng.uniform(0.05, 0.3) * rng.choice([-1, 1])
    elif family == "weak":
        weights[1:, 0, 1] *= 0.25
    elif family == "cointegrated":
        weights[1, 0, 0] = weights[1, 3, 3] = 1
    truth = responses(weights, 0, HORIZON + 1)
    return as_dataset([run(weights, rng.normal(size=(steps + 100, 4)))[100:].T]), truth
