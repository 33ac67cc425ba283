"""Networks with one flaw of real recordings each. The benchmarks use these too."""

import numpy as np
from scipy.signal import lfilter

from calo_core.data.systems import Link, as_dataset

FLAWS = ("within one step", "averaged", "noisy sensors", "a hidden driver", "on/off")


def flawed(flaw, seed, count=6, steps=3000):
    """Each channel after the first has one or two earlier ones as its sources."""
    rng, fine = np.random.default_rng([seed, len(flaw)]), 4 if flaw == "averaged" else 1
    values, links = rng.laplace(size=(count, steps * fine)), []
    if flaw == "a hidden driver":
        driver = lfilter([1], [1, -0.85], rng.laplace(size=steps))
        values += [rng.uniform(0.4, 0.8) * np.roll(driver, rng.integers(3)) for _ in values]
    if flaw == "on/off":
        values = 1.0 * (lfilter(np.ones(25), 1, rng.random(values.shape) < 0.004) > 0)
    for target in range(count):
        for source in rng.choice(target, min(target, rng.integers(1, 3)), replace=False).tolist():
            lag = int(rng.integers(flaw != "within one step", 3 * fine + 1))
            links.append(Link(source, target, lag, rng.uniform(0.25, 0.8) * rng.choice([-1, 1])))
            delayed = np.roll(values[source], lag)
            if flaw == "on/off":
                values[target] = np.maximum(values[target], delayed)
            else:
                values[target] += links[-1].weight * delayed / delayed.std()
        if flaw != "on/off":
            values[target] = lfilter([1], [1, -rng.uniform(0.3, 0.85)], values[target])
    values = values.reshape(count, steps, fine).mean(axis=2)
    if flaw == "noisy sensors":
        values += 0.6 * values.std(axis=1, keepdims=True) * rng.standard_normal(values.shape)
    return as_dataset([values], links, flaw)
