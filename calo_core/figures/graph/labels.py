"""Where the nodes' labels stand, so that they cover no arrowhead and as little else as they can."""

from unicodedata import east_asian_width

import numpy as np

from calo_core.figures.graph.drawing import Drawing, View

_GAPS = np.arange(0.0, 41, 8)
"""From a node's rim to its label. The widest clears the longest arrowhead."""
_LETTER = 0.58  # of the font's size: a little above the mean width of Helvetica's letters
# What it costs to cover each thing, in pixels of gap. The kinds are ranked, not traded.
_HEAD, _NAME, _LINK_LABEL, _LINE = 10_000, 500, 100, 3
_ALONG = np.linspace(0.1, 0.9, 9)


def head_length(width: float) -> float:
    """Of a link's arrowhead, as vis-network draws it at most."""
    return 9 + 3 * width


def control_point(start: np.ndarray, end: np.ndarray, bend: float | np.ndarray) -> np.ndarray:
    """Of the quadratic Bézier curve that a link follows."""
    return (start + end) / 2 + bend * (end - start)[..., ::-1] * [1, -1]


def half_width(text: str, font_size: float) -> float:
    letters = sum(1 + (east_asian_width(letter) in "WF") for letter in text)
    return _LETTER * font_size * letters / 2


def label_offsets(
    drawing: Drawing, view: View, places: np.ndarray, font_size: float
) -> list[float]:
    """How far below each node the middle of its label lies; negative above.

    `places` are the nodes' (x, y). The threshold is ignored, so that the slider moves no label.
    """
    if not drawing.nodes:
        return []
    radii = np.array([node.radius for node in drawing.nodes])
    widths = np.array([half_width(node.label, font_size) for node in drawing.nodes])
    height = 0.6 * font_size
    below = radii[:, None] + 0.85 * font_size + _GAPS
    offsets = np.hstack([below, -below])
    costs = np.tile(_GAPS, (len(places), 2))

    x, y, size, cost = np.vstack(
        [_discs(places, radii, _NAME), *_link_discs(drawing, view, places, radii, font_size)]
    ).T
    near, disc = np.nonzero(np.abs(x - places[:, :1]) < widths[:, None] + size)
    apart = np.abs((y[disc] - places[near, 1])[:, None] - offsets[near])
    pair, option = np.nonzero(apart < height + size[disc, None])
    np.add.at(costs, (near[pair], option), cost[disc[pair]])

    chosen = []
    for node, (x, y) in enumerate(places):
        chosen.append(round(float(offsets[node, costs[node].argmin()]), 1))
        beside = np.abs(places[:, :1] - x) < widths[:, None] + widths[node]
        costs += _NAME * (beside & (np.abs(places[:, 1:] + offsets - y - chosen[-1]) < 2 * height))
    return chosen


def _link_discs(
    drawing: Drawing, view: View, places: np.ndarray, radii: np.ndarray, font_size: float
) -> list[np.ndarray]:
    """Discs that cover the links' heads, labels and lines."""
    links = [link for link in drawing.links if view.admits(link)]
    if not links:
        return []
    row = {node.channel: number for number, node in enumerate(drawing.nodes)}
    sources, targets = np.array([(row[link.source], row[link.target]) for link in links]).T
    start, end = places[sources], places[targets]
    control = control_point(start, end, np.array([[drawing.bend(link)] for link in links]))
    back = (control - end) / (np.hypot(*(control - end).T)[:, None] + 1e-9)
    heads = np.array([head_length(link.width) for link in links])

    def at(t: float) -> np.ndarray:
        return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end

    def head(share: float) -> np.ndarray:
        centres = end + back * (radii[targets] + share * heads)[:, None]
        return _discs(centres, 2 + 0.4 * share * heads, _HEAD)

    labelled = [bool(view.label(link)) for link in links]
    return [
        *map(head, (0.2, 0.5, 0.85)),
        _discs(at(0.5)[labelled], 0.8 * font_size, _LINK_LABEL),
        _discs(np.vstack([at(t) for t in _ALONG]), 3, _LINE),
    ]


def _discs(centres: np.ndarray, radius: float | np.ndarray, cost: float) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(*centres.T, radius, cost))
