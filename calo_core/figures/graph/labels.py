"""Where labels stand, so that they cover no arrowhead and as little else as they can.

A box is (x, y, half its width, half its height). An obstacle is a box and the cost of covering it.
"""

from typing import NamedTuple

import numpy as np

from calo_core.figures.graph.drawing import Drawing, Link, View
from calo_core.figures.theme import text_width

# What it costs to cover each thing, in pixels of gap. The kinds are ranked, not traded.
_HEAD, _TEXT, _NODE, _BESIDE_A_NODE, _LINE = 10_000, 500, 1_000, 25, 9
_ANGLES = np.tile(np.arange(16) * np.pi / 8, 4)
_GAPS = np.repeat([0.0, 11, 26, 44], 16)
"""From a node's rim to its name. The widest leaves a ring of arrowheads behind."""
_SIDES = np.sign(np.cos(_ANGLES).round(6))
_AWKWARDNESS = _GAPS + 3 * abs(_SIDES) + 3 * abs(np.sin(2 * _ANGLES)) - 0.5 * np.sin(_ANGLES)
_OVERHANG = 50  # how far names may reach beyond the outermost nodes before the picture shrinks
_SHARES = np.tile([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74], 3)
_LEANS = np.repeat([0, -1, 1], 7)
_MOST_DODGED = 80  # among more links than this, every place lies on some line
LINK_TEXT = 0.87
"""The size of a link's label, beside that of a name."""


class Labels(NamedTuple):
    names: np.ndarray
    """(n_nodes, 3): x and y from the node, and whether the name ends (-1) or starts (1) there."""
    links: dict[tuple[int, int], list[float]]
    """How far along its link a label lies, and whether it ends or starts there."""
    bounds: np.ndarray
    """The lowest and the highest (x, y) of nodes, names and links."""


def head_length(width: float) -> float:
    """Of a link's arrowhead, as vis-network draws it at most."""
    return 9 + 3 * width


def curve(
    start: np.ndarray, end: np.ndarray, bend: float | np.ndarray, t: np.ndarray
) -> np.ndarray:
    """(..., len(t), 2): points of the quadratic Bézier curve by which vis-network joins nodes."""
    a, b = (np.asarray(point @ [1, 1j])[..., None] for point in (start, end))
    bend = np.asarray(bend)[..., None]
    control = a + (b - a) * (1 + bend) / 2 * np.exp(-0.5j * np.pi * bend)
    points = (1 - t) ** 2 * a + 2 * t * (1 - t) * control + t**2 * b
    return np.stack([points.real, points.imag], axis=-1)


def place_labels(drawing: Drawing, view: View, places: np.ndarray, font_size: float) -> Labels:
    """`places` are the nodes' (x, y). The threshold is ignored, so the slider moves no label."""
    if not drawing.nodes:
        return Labels(np.zeros((0, 3)), {}, np.zeros((2, 2)))
    radii = np.array([[node.radius] for node in drawing.nodes])
    links = [link for link in drawing.links if view.admits(link)]
    row = {node.channel: number for number, node in enumerate(drawing.nodes)}
    ends = np.array([(row[link.source], row[link.target]) for link in links], int).reshape(-1, 2)
    paths = places[ends[:, 0]], places[ends[:, 1]], np.array([drawing.bend(k) for k in links])
    lines = curve(*paths, np.linspace(0, 1, 25))
    nodes = _boxes(places[:, None], radii, radii, _NODE)[:, 0]
    solid = np.vstack([nodes, _heads(links, lines, radii[ends[:, 1]])])
    dodged = lines[: len(links) * (len(links) <= _MOST_DODGED)]
    strokes = _boxes(dodged, 2, 2, _LINE).reshape(-1, 5)

    labelled = [number for number, link in enumerate(links) if view.label(link)]
    size = LINK_TEXT * font_size
    widths = np.array([text_width(view.label(links[n]), size) for n in labelled]).reshape(-1, 1)
    centres = curve(*paths, _SHARES)[labelled] + ((widths / 2 + 4) * _LEANS)[..., None] * [1, 0]
    spots = _boxes(centres, widths / 2 + 2, 0.6 * size, _TEXT)
    owners = np.repeat(np.arange(len(dodged)), lines.shape[1])
    spot_costs = 60 * abs(_SHARES - 0.5) + 30 * abs(_LEANS) + _covered(spots, solid)
    spot_costs += _covered(spots, strokes, np.array(labelled)[:, None] != owners)
    # A link's label has more places to go than a name, so it is placed again afterwards.
    tags = _cheapest(spots, spot_costs)[1] * [1, 1, 1, 1, 0.1]

    widths = np.array([[text_width(node.label, font_size) / 2] for node in drawing.nodes])
    height, reach = 0.55 * font_size, radii + 4 + _GAPS
    offsets = np.stack([reach * np.cos(_ANGLES), (reach + height) * np.sin(_ANGLES)], axis=-1)
    centres = places[:, None] + offsets + (widths * _SIDES)[..., None] * [1, 0]
    options = _boxes(centres, widths, height, _TEXT)
    costs = _AWKWARDNESS + _covered(options, np.vstack([solid[len(places) :], strokes, tags]))
    costs[np.setdiff1d(np.arange(len(places)), ends), 0] -= 100  # unlinked nodes read as a list
    others = ~np.eye(len(places), dtype=bool)
    # Near another node, a name would seem to be that one's.
    for margin, cost in ((0, _NODE), (font_size, _BESIDE_A_NODE)):
        around = _boxes(places[:, None], radii + margin, radii + margin, cost)[:, 0]
        costs += _covered(options, around, others)
    left, right = places[:, 0].min(), places[:, 0].max()
    beyond = abs(centres[..., 0] - (left + right) / 2) + widths - (right - left) / 2
    sides, names = _cheapest(options, costs + 0.4 * np.maximum(beyond - _OVERHANG, 0))
    along, tags = _cheapest(spots, spot_costs + _covered(spots, names))

    boxes = np.vstack([solid, names, tags, _boxes(lines, 2, 2, 0).reshape(-1, 5)])
    return Labels(
        np.column_stack([offsets[np.arange(len(places)), sides].round(1), _SIDES[sides]]),
        {
            (links[number].source, links[number].target): place
            for number, place in zip(labelled, np.c_[_SHARES, _LEANS][along].tolist(), strict=True)
        },
        np.array([(boxes[:, :2] - boxes[:, 2:4]).min(0), (boxes[:, :2] + boxes[:, 2:4]).max(0)]),
    )


def _heads(links: list[Link], lines: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Three obstacles for each arrowhead, which widen from the rim of its target."""
    back = lines[:, -4:-3] - lines[:, -1:]
    back /= np.linalg.norm(back, axis=2, keepdims=True) + 1e-9
    lengths = np.outer([head_length(link.width) for link in links], [0.15, 0.5, 0.85])
    centres, sizes = lines[:, -1:] + back * (radii + lengths)[..., None], 3 + 0.25 * lengths
    return _boxes(centres, sizes, sizes, _HEAD)[[link.style.head for link in links]].reshape(-1, 5)


def _boxes(centres: np.ndarray, *rest: float | np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(centres[..., 0], centres[..., 1], *rest), axis=-1)


def _overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    across = abs(a[..., 0] - b[..., 0]) < a[..., 2] + b[..., 2]
    return across & (abs(a[..., 1] - b[..., 1]) < a[..., 3] + b[..., 3])


def _covered(
    options: np.ndarray, obstacles: np.ndarray, counts: np.ndarray | bool = True
) -> np.ndarray:
    """(labels, options): the cost of what each would cover, of the obstacles that count for it."""
    low, high = options[..., :2].min(axis=1), options[..., :2].max(axis=1)
    hulls = np.hstack([(low + high) / 2, (high - low) / 2 + options[:, 0, 2:4]])
    label, near = np.nonzero(_overlap(hulls[:, None], obstacles) & counts)
    pair, option = np.nonzero(_overlap(options[label], obstacles[near, None]))
    costs = np.zeros(options.shape[:2])
    np.add.at(costs, (label[pair], option), obstacles[near[pair], 4])
    return costs


def _cheapest(options: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's option and its box. Labels that overlap choose again, in turn."""
    chosen = costs.argmin(axis=1)
    boxes = options[np.arange(len(options)), chosen]
    for _ in range(2):
        for label in np.flatnonzero(_overlap(boxes[:, None], boxes).sum(axis=1) > 1)[::-1]:
            clashes = _overlap(options[label, :, None], boxes)
            clashes[:, label] = False
            chosen[label] = (costs[label] + _TEXT * clashes.sum(axis=1)).argmin()
            boxes[label] = options[label, chosen[label]]
    return chosen, boxes
