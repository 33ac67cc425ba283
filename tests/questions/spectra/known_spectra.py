"""Seeded pairs whose link passes one rhythm on, with the true spectrum."""

from dataclasses import replace

import numpy as np
from scipy.signal import butter, freqz, lfilter

from calo_core.data.dataset import Step
from calo_core.data.systems import as_dataset


def rung(rate, hertz, memory, seed, band_pass=False):
    """40 s in which a rings in b, and the link's strength as a function of the frequency."""
    a, b = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(2, 40 * rate)))
    fading = np.exp(-np.pi * 1.5 / rate)
    link = [1], [1, -2 * fading * np.cos(2 * np.pi * hertz / rate), fading**2]
    if band_pass:
        link = butter(2, [0.8 * hertz, 1.2 * hertz], "band", fs=rate)
    passed = lfilter(*link, a)
    gain = 0.7 * b.std() / passed.std()
    data = as_dataset([np.array([a, b + gain * np.roll(passed, rate // 50)])])

    def strength(frequencies):
        return np.log2(1 + np.abs(gain * freqz(*link, np.array(frequencies), fs=rate)[1]) ** 2) / 2

    return replace(data, step=Step(1000 / rate, "ms")), strength
