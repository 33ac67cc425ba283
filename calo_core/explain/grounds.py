"""What a decision rests on: a stretch of a channel, a link, or the absence of both."""

import numpy as np

from calo_core.explain.link_evidence import LinkEvidence
from calo_core.explain.maps import Maps
from calo_core.explain.segments import top_segments


def deciding_link(maps: Maps, place: int) -> LinkEvidence | None:
    """The leading link, where the links give half of the margin and that link a quarter."""
    links, margin = maps.links[place], maps.margins[place]
    total = sum(link.evidence for link in links)
    if links and 0 < margin <= min(2 * total, 4 * links[0].evidence):
        return links[0]
    return None


def wins_by_absence(maps: Maps, place: int) -> bool:
    """Whether the predicted class owes three quarters of its margin to its head start.

    A class that has a pattern of its own may do so too. So no segment may hold an eighth of the
    margin, unless one that speaks against the class holds more.
    """
    heat, margin = maps.values[place], maps.margins[place]
    predicted = maps.targets[place] == maps.probabilities[place].argmax()
    if not (predicted and maps.head_starts[place] > 0.75 * margin > 0):
        return False
    return bool(_weightiest(heat) < max(margin / 8, _weightiest(-heat)))


def _weightiest(heat: np.ndarray) -> float:
    return sum(heat[one.row, one.start : one.stop].sum() for one in top_segments(heat, 1))
