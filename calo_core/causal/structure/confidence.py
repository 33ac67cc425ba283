"""The chance that a link is direct and runs one way: four logistic models of the cues.

    P(s -> t) = P(real) P(direct) [P(both ways) + (1 - P(both ways)) P(forward)]

The first two read a cue's larger value of the two directions, the third the smaller, and the last
their difference. `python -m benchmarks.confidence` fits the weights.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

Weights = Mapping[str, Mapping[str, float]]
"""By question and then cue. The cue "" is the constant."""

WEIGHTS: Weights = {
    "real": {
        "": -3.34,
        "odds": 0.3,
        "passes": 1.73,
        "size": 2.81,
        "parts": 2.57,
        "lead": 0.98,
        "hidden driver": -2.35,
    },
    "direct": {
        "": -1.36,
        "size": 6.25,
        "unadjusted size": 2.75,
        "standing": 2.74,
        "chain": -2.65,
        "fork": -2.62,
        "share": -2.23,
    },
    "both ways": {
        "": -6.48,
        "share": 2.28,
        "lagged parts": 3.3,
        "lagged size": 2.89,
        "at once": -1.71,
        "quick": 3.29,
    },
    "forward": {
        "parts": 2.98,
        "surprise": 1.35,
        "lead": 0.67,
        "coarse lead": 1.1,
        "inertia": 1.6,
        "setting": 5.1,
        "shape": 0.53,
        "sparsity": 1.11,
        "collider": 1.17,
        "upstream": 1.44,
        "roughness": -1.54,
    },
}


class Beliefs(NamedTuple):
    """Log odds. The first three are symmetric, and the last changes its sign with the direction."""

    real: np.ndarray
    """That the two depend on each other by more than chance, given all else."""
    direct: np.ndarray
    """That this is no echo of other links."""
    both_ways: np.ndarray
    forward: np.ndarray

    @property
    def linked(self) -> np.ndarray:
        """The chance of a link, whichever way."""
        return expit(self.real) * expit(self.direct)

    @property
    def log_confidence(self) -> np.ndarray:
        backward_only = expit(-self.both_ways) * expit(-self.forward)
        return (
            log_expit(self.real)
            + log_expit(self.direct)
            + np.log1p(1e-300 - backward_only.clip(max=1 - 1e-12))
        )


def read(question: str, forth: np.ndarray, back: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """A cue as a question takes it, from its values for a pair and for the pair turned round."""
    if question == "forward":
        return trust * (forth - back)
    return trust * np.minimum(forth, back) if question == "both ways" else np.maximum(forth, back)


def beliefs_of(
    cues: Mapping[str, np.ndarray], trust: np.ndarray, weights: Weights = WEIGHTS
) -> Beliefs:
    """The cues are (..., D, D), indexed [source, target]."""

    def log_odds(question: str) -> np.ndarray:
        total = np.zeros(trust.shape)
        for name, weight in weights[question].items():
            total += weight * (read(question, cues[name], cues[name].mT, trust) if name else 1)
        return total

    return Beliefs(*map(log_odds, weights))
