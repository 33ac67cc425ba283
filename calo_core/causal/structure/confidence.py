"""The chance that a link is direct and runs one way: four logistic models of the cues.

    P(s -> t) = P(real) P(direct) [P(both ways) + (1 - P(both ways)) P(forward)]

The first two read a cue's larger value of the two directions, the third the smaller, and the last
their difference. `python -m benchmarks.confidence` fits the weights.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

Weights = Mapping[str, Mapping[str, float]]
"""By question and then cue. The cue "" is the constant."""

WEIGHTS: Weights = {
    "real": {
        "": -4.63,
        "passes": 1.91,
        "size": 6.03,
        "parts": 2.57,
        "lead": 0.46,
        "hidden driver": -2.12,
    },
    "direct": {
        "": -0.17,
        "size": 9.74,
        "unadjusted size": 3.41,
        "chain": -5.87,
        "fork": -4.17,
    },
    "both ways": {
        "": -6.18,
        "lagged parts": 4.38,
        "at once": -3.16,
        "quick": 2.63,
        "plain": 2.89,
        "lagged size": 5.37,
        "lead": 1.61,
    },
    "forward": {
        "parts": 3.05,
        "surprise": 1.6,
        "lead": 1.01,
        "inertia": 2.73,
        "setting": 6.78,
        "shape": 0.6,
        "sparsity": 0.82,
        "collider": 1.11,
        "upstream": 1.61,
        "roughness": -2.23,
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
    def this_way(self) -> np.ndarray:
        """The chance that a link runs from the source to the target, if there is one."""
        return 1 - expit(-self.both_ways) * expit(-self.forward)

    @property
    def confidence(self) -> np.ndarray:
        return self.linked * self.this_way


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
