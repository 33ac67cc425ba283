"""A map's most important segments, and how the attention ties them together."""

import copy
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter1d, label

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor

MOST_TOKENS = 4096
"""The attention is shown as a matrix, which is quadratic in them."""
_EDGE = 0.25
_MINOR = 0.15
_ALONG_TIME = [[0, 0, 0], [1, 1, 1], [0, 0, 0]]


@dataclass(frozen=True)
class Segment:
    row: int
    start: int
    stop: int
    """One past its last time point."""
    share: float
    """Of all the map's evidence for the class, or of all that moves a number either way."""


@dataclass(frozen=True)
class Tie:
    first: int
    second: int
    """Places in the list of segments."""
    strength: float
    """The share of one segment's attention that reaches the other, by the stronger direction."""


@dataclass(frozen=True, eq=False)
class Attention:
    """Of one case. Token `p` covers `patch` time points from `p * patch`, in all channels."""

    blocks: list[np.ndarray]
    """(query, key), averaged over the heads. Empty for a network without attention."""
    cbam_features: list[np.ndarray]
    cbam_tokens: list[np.ndarray]
    patch: int


def top_segments(heat: np.ndarray, most: int = 6, *, signed: bool = False) -> list[Segment]:
    """Runs where the smoothed map passes a quarter of its peak, the weightiest first.

    Runs with a small part of the first one's evidence are left out.

    Args:
        heat: One case's map, (n_channels, n_timepoints).
        most: How many to return at most.
        signed: Take negative runs too, as a number needs.
    """
    smooth = gaussian_filter1d(heat, np.clip(heat.shape[1] / 80, 0.5, 8), axis=1, mode="nearest")
    ways = (1, -1) if signed else (1,)
    peak, found = max((way * smooth).max() for way in ways), []
    if peak <= 0:
        return []
    total = sum(float((way * heat).clip(min=0).sum()) for way in ways)
    for way in ways:
        for rows, times in find_objects(label(way * smooth >= _EDGE * peak, _ALONG_TIME)[0]):
            share = float((way * heat[rows, times]).clip(min=0).sum()) / total
            found.append(Segment(rows.start, times.start, times.stop, share))
    found.sort(key=lambda segment: -segment.share)
    return [segment for segment in found[:most] if segment.share >= _MINOR * found[0].share]


def attention_of(model: "Predictor", case: np.ndarray, progress: Progress = silent) -> Attention:
    """The weights of the network's attention on one case.

    Args:
        model: A fitted `CaLoNetClassifier` or `CaLoNetRegressor`.
        case: (n_channels, n_timepoints).
        progress: Called with the share done and a few words. It cancels by raising.
    """
    progress(0, "Reading the attention")
    patch = model.network_.design.patch
    if case.shape[1] > MOST_TOKENS * patch:
        raise CaloError(
            f"This network's attention can be shown for up to {MOST_TOKENS * patch:,} time points, "
            f"and the case has {case.shape[1]:,}. Cut it into windows on the Data page."
        )
    with model.running():
        # Reading the weights hooks the layers, and other threads may be using the network.
        found = copy.deepcopy(model.network_).attention_weights(model.batch([case]))
        blocks, features, tokens = (
            [layer[0].cpu().numpy() for layer in layers]
            for layers in (found.attention, found.cbam_features, found.cbam_tokens)
        )
    return Attention(blocks, features, tokens, patch)


def ties(segments: list[Segment], attention: Attention, most: int = 4) -> list[Tie]:
    """The pairs that attend to each other, directly or through both blocks, strongest first.

    A token holds all channels, so the time that two segments share says nothing and is left out.

    Args:
        segments: From `top_segments`.
        attention: From `attention_of`, for the same case.
        most: How many to return at most.
    """
    if not attention.blocks:
        return []
    starts = np.arange(len(attention.blocks[0])) * attention.patch
    covered = [(starts < one.stop) & (starts + attention.patch > one.start) for one in segments]
    found = []
    for first, second in combinations(range(len(segments)), 2):
        a, b = covered[first] & ~covered[second], covered[second] & ~covered[first]
        if a.any() and b.any():
            strength = max(_reached(a, attention)[b].sum(), _reached(b, attention)[a].sum())
            found.append(Tie(first, second, float(strength)))
    return sorted((tie for tie in found if tie.strength >= 0.01), key=lambda t: -t.strength)[:most]


def _reached(queries: np.ndarray, attention: Attention) -> np.ndarray:
    """Attention rollout: each block keeps half and looks up half."""
    reach = queries / queries.sum()
    for block in reversed(attention.blocks):
        reach = (reach + reach @ block) / 2
    return reach
