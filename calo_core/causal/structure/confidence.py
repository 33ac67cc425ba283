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
        "": -3.42,
        "odds": 0.32,
        "passes": 1.31,
        "size": 3.29,
        "parts": 2.61,
        "lead": 1.06,
        "hidden driver": -2.25,
    },
    "direct": {
        "": -1.11,
        "size": 6.26,
        "unadjusted size": 2.62,
        "standing": 2.46,
        "chain": -3.13,
        "fork": -2.74,
        "share": -1.95,
    },
    "both ways": {
        "": -6.54,
        "share": 2.37,
        "lagged parts": 3.32,
        "lagged size": 3.01,
        "at once": -1.69,
        "quick": 3.14,
    },
    "forward": {
        "parts": 2.75,
        "surprise": 1.34,
        "lead": 0.65,
        "coarse lead": 1.04,
        "inertia": 1.55,
        "setting": 5.08,
        "shape": 0.51,
        "sparsity": 0.86,
        "collider": 1.02,
        "upstream": 1.22,
        "roughness": -1.49,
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
