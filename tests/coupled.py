"""Classes that differ only in one link."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

SYSTEMS = {
    "direction": {"links": [(0, 1, 1), (1, 0, 1)]},
    "direction, lag 5": {"links": [(2, 4, 5), (4, 2, 5)]},
    "direction, 20 channels": {"links": [(3, 11, 3), (11, 3, 3)], "channels": 20},
    "delay": {"links": [(0, 1, 3), (0, 1, 4), (0, 1, 12)]},
    "source among 30": {"links": [(source, 0, 2) for source in (5, 12, 19, 26)], "channels": 30},
    "squared, direction": {"links": [(0, 1, 2), (1, 0, 2)], "form": lambda x: (x**2 - 1) / 2**0.5},
    "cosine, direction": {"links": [(0, 1, 2), (1, 0, 2)], "form": lambda x: 1.5 * np.cos(1.5 * x)},
    "direction, delays of 1 to 8": {"links": [(0, 1, 1), (1, 0, 1)], "jitter": 8},
}


@dataclass(frozen=True)
class Coupled:
    cases: np.ndarray
    labels: np.ndarray
    links: np.ndarray
    """Per case: its link's source, target and lag."""


def coupled(n_cases, seed, links, *, channels=6, length=200, form=np.positive, jitter=1):
    """Class k has the link `links[k]`, whose lag is up to `jitter` - 1 steps longer in each case.

    A link adds half of `form` of the source's innovations to the target's. Every channel is an
    autoregression that is then standardised, so neither its spectrum nor its size gives it away.
    """
    random, labels = np.random.default_rng(seed), np.arange(n_cases) % len(links)
    planted = np.array(links)[labels]
    planted[:, 2] += random.integers(jitter, size=n_cases)
    shocks = random.normal(size=(n_cases, channels, length + 50))
    for case, (source, target, lag) in zip(shocks, planted, strict=True):
        case[target, lag:] += 0.5 * form(case[source, :-lag])
    cases = lfilter([1], [1, -0.5], shocks)[..., 50:]
    cases = (cases - cases.mean(2, keepdims=True)) / cases.std(2, keepdims=True)
    return Coupled(cases, np.array(list("ABCDEFGH"))[labels], planted)


def led(n_cases, seed, lag=6, *, period=None, smoothing=3, length=120, noise=0.1, sign=1):
    """Channel 0 leads a noisy copy of itself in class A, and follows it in B. A third is apart.

    Both are a sine whose `period` varies from case to case, or else smoothed noise.
    """
    random, labels = np.random.default_rng(seed), np.arange(n_cases) % 2
    waves = gaussian_filter1d(random.normal(size=(n_cases, 2, length + lag)), smoothing)
    if period:
        turns = np.arange(length + lag) / (period * random.uniform(0.85, 1.15, (n_cases, 2, 1)))
        waves = np.sin(2 * np.pi * (turns + random.random((n_cases, 2, 1))))
    waves /= waves.std()
    cases = np.stack([waves[:, 0, lag:], sign * waves[:, 0, :length], waves[:, 1, lag:]], 1)
    cases[labels == 1, :2] = cases[labels == 1, 1::-1]
    cases += random.normal(0, noise, cases.shape)
    links = np.array([(0, 1, lag), (1, 0, lag)])[labels]
    return Coupled(cases, np.array(["A", "B"])[labels], links)
