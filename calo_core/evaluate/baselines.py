"""What CaLoNet has to beat."""

import warnings
from collections.abc import Sequence

import numpy as np

from calo_core.calonet.inputs import Scaling

_SHORTEST = 9
"""The ROCKET family's kernels have nine taps."""


def majority(truth: np.ndarray) -> np.ndarray:
    """The best constant answer. The commonest training class can score less, and so flatter us."""
    classes, counts = np.unique(truth, return_counts=True)
    return np.repeat(classes[[counts.argmax()]], len(truth))


def minirocket(
    train: Sequence[np.ndarray],
    labels: np.ndarray,
    test: Sequence[np.ndarray],
    *,
    seed: int,
    threads: int,
    of_number: bool = False,
) -> np.ndarray:
    """aeon's MiniRocket. It needs complete cases of one length, so it is given such."""
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.regression.convolution_based import MiniRocketRegressor

    length = max(_SHORTEST, int(np.quantile([case.shape[1] for case in train], 0.9)))
    # It adds channels up, so without scaling the one with the largest unit would drown the rest.
    scaling = Scaling.learn(train, tame_tails=False)

    def complete(cases: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([_stretched(scaling.apply(case), length) for case in cases], np.float32)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*very little variation")
        kind = MiniRocketRegressor if of_number else MiniRocketClassifier
        model = kind(random_state=seed, n_jobs=threads)
        return model.fit(complete(train), labels).predict(complete(test))


def _stretched(case: np.ndarray, length: int) -> np.ndarray:
    if case.shape[1] == length:
        return case
    at, steps = np.linspace(0, case.shape[1] - 1, length), np.arange(case.shape[1])
    return np.array([np.interp(at, steps, channel) for channel in case])
