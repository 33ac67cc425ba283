"""Whether a link raises or lowers its target, or does both in turn."""

import numpy as np

from calo_core.causal.model import Model
from calo_core.causal.regression.basis import FORM, KERNELS, LAG, SOURCE, TARGET
from calo_core.causal.structure.views import Tested

UNDONE = 2 / 3
"""The share of an effect that must be taken back, for it to be told as two moves."""


def signs_and_lags(model: Model, speaking: Tested) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's sign and lag, corrected by the model where its test may mislead.

    Within one step, a target's other parents can turn the sign. And where a source's weights have
    both signs, only the target's response to one pulse tells what it does.
    """
    signs, lags, terms = speaking.sign.copy(), speaking.lag.copy(), model.terms
    curved = np.isin(terms[:, TARGET], terms[terms[:, FORM] >= len(KERNELS), TARGET])
    others = (terms[:, SOURCE] != terms[:, TARGET]) & (terms[:, SOURCE] < len(signs))
    for target, _, source, *_ in terms[others & (terms[:, LAG] == 0)].tolist():
        if not lags[source, target]:
            signs[source, target] = np.sign(model.lag_weights(target)[0, source])
    straight, taps = terms[others & ~curved], np.zeros(signs.shape)
    changes = (KERNELS[straight[:, FORM]] < 0).any(axis=1)
    np.add.at(taps, (straight[:, SOURCE], straight[:, TARGET]), 1 + changes)
    for source, target in np.argwhere((taps > 1) & (signs != 0)).tolist():
        own, forcing = model.lag_weights(target)[:, [target, source]].T
        if forcing.min() < 0 < forcing.max():
            signs[source, target], first = _told(own, forcing)
            if abs(signs[source, target]) == 2:
                lags[source, target] = first
    return signs, lags


def _told(own: np.ndarray, forcing: np.ndarray) -> tuple[int, int]:
    """The sign of the response to one pulse, as in `graph.EFFECTS`, and its first large step."""
    # Discounted over ten times the longest lag, so that a lasting response has an end.
    fading = np.exp(-np.arange(len(own)) / len(own) / 10)
    pushed, kept = np.fft.rfft([forcing * fading, own * fading], 100 * len(own))
    response = np.fft.irfft(pushed / (1 - kept))
    first = int(np.argmax(np.abs(response) >= np.abs(response).max() / 2))
    sign = int(np.sign(response[first]))
    undone = (-sign * response).clip(0).sum() > (sign * response).clip(0).sum() * UNDONE
    return sign * (1 + bool(undone)), first
