"""Drawings as one Plotly figure, for images and for graphs side by side."""

from itertools import pairwise
from typing import Any

import numpy as np
import plotly.graph_objects as go

from calo_core.base.names import short_names
from calo_core.figures.chart import upright
from calo_core.figures.graph.drawing import GHOST_COLOR, NODE_COLOR, Drawing, Style, View
from calo_core.figures.graph.labels import LINK_TEXT, curve, place_labels
from calo_core.figures.graph.layout import HEIGHT, WIDTH
from calo_core.figures.theme import GREY, INK, faded, plain, text_width

_ON_PAPER = {"bgcolor": "rgba(255,255,255,0.85)"}
# The page's background is not known here, so a label that lies on a link brings its own.
_ON_A_LINK = {"bgcolor": "#eef1f6", "borderpad": 1, "font": {"color": INK}}
_ANCHORS = {-1: "right", 0: "center", 1: "left"}
_SHRINKING = 1.1  # how much an image's axes may shrink, while its text keeps its size
_FLAT_NODES = 12
_GHOST: dict[str, Any] = {
    "color": "#eeedfa",
    "line": {"color": GHOST_COLOR, "width": 1.5, "dash": "dot"},
}


def network_plot(
    drawings: list[Drawing], view: View, titles: list[str] | None = None, on_paper: bool = True
) -> go.Figure:
    """Drawings side by side. Links and heads are paths in data units, so they scale together."""
    # One drawing is made for paper. Several are shown on the page too, and take its text colour.
    squeeze, look = (np.ones(2), _ON_PAPER) if len(drawings) == 1 else (np.array([0.5, 0.7]), {})
    look = look if on_paper else {}
    squeeze[1] *= 1 if len(drawings[0].nodes) <= _FLAT_NODES else 1.3
    box = np.array([WIDTH, HEIGHT]) * squeeze
    gutter = max([140, *(text_width(n.label, drawings[0].font_size) for n in drawings[0].nodes)])
    traces, annotations, points = [], [], []
    for panel, drawing in enumerate(drawings):
        shift = np.array([panel * (box[0] + gutter), 0])
        places = view.places(drawing) * squeeze + shift
        labels = place_labels(drawing, view, places, _SHRINKING * drawing.font_size)
        middle = labels.bounds.mean(axis=0)
        points += [labels.bounds, middle + np.outer([-0.5, 0.5], [box[0], 0])]
        at = {node.channel: place for node, place in zip(drawing.nodes, places, strict=True)}
        radii = {node.channel: node.radius for node in drawing.nodes}
        for link in reversed([link for link in drawing.links if view.shows(link)]):
            look_of, ends = link.style, (at[link.source], at[link.target])
            color = link.color if look_of.opacity > 0.6 else faded(link.color, look_of.opacity)
            line, head = _arrow(*ends, radii[link.target], link.width, drawing.bend(link))
            if not look_of.head:
                line = np.vstack([line, head[:1], ends[1]])
            style = {"color": color, "width": link.width, "dash": _dash(look_of), "simplify": False}
            tip = "<br>".join(map(plain, link.tip.splitlines()))
            traces.append(_trace(line, mode="lines", line=style, hovertext=tip, hoverinfo="text"))
            if look_of.head:
                traces.append(_trace(head, mode="none", fill="toself", fillcolor=color))
            if label := view.label(link):
                share, side = labels.links[link.source, link.target]
                spot = curve(*ends, drawing.bend(link), np.array([share]))[0]
                beside = (look or _ON_A_LINK) | {"xshift": 4 * side, "xanchor": _ANCHORS[int(side)]}
                annotations.append(_text(spot, label, round(LINK_TEXT * drawing.font_size), beside))
        for node, (x, y, side) in zip(drawing.nodes, labels.names.tolist(), strict=True):
            # In pixels, as the text and the node are, whatever the scale of the axes.
            beside = {**look, "xshift": x, "yshift": -y, "xanchor": _ANCHORS[side]}
            annotations.append(_text(at[node.channel], node.label, drawing.font_size, beside))
        ghosts = np.array([node.ghost for node in drawing.nodes], bool)
        sizes = 2 * np.array(list(radii.values()))
        for chosen, marker in ((~ghosts, {"color": NODE_COLOR}), (ghosts, _GHOST)):
            if chosen.any():
                marker = {**marker, "size": sizes[chosen].tolist(), "opacity": 1}
                traces.append(_trace(places[chosen], mode="markers", marker=marker))
        if titles:
            text = f"<b>{plain(short_names(titles, 40)[panel])}</b>"
            annotations.append(
                {"x": middle[0], "y": 1.04, "yref": "paper", "text": text, "showarrow": False}
            )
    shown = [link for drawing in drawings for link in drawing.links if view.shows(link)]
    for name, entry in drawings[0].key(shown).items():
        stroke = {"color": entry.color, "width": 2 if entry.dashes else 4, "dash": _dash(entry)}
        key = {"name": plain(name), "line": stroke, "showlegend": True}
        traces.append({"type": "scatter", "x": [None], "y": [None], "mode": "lines", **key})
    if remark := drawings[0].remark:
        place = {"x": 1, "y": 0, "xref": "paper", "yref": "paper", "yanchor": "top"}
        annotations.append({**place, "text": remark, "showarrow": False})

    every = np.vstack(points)
    low, high = every.min(axis=0) - 15, every.max(axis=0) + 15
    between = [(a[1, 0] + b[0, 0]) / 2 for a, b in pairwise(points[::2])]
    dividers = [upright(x, x, line={"color": faded(GREY, 0.6), "width": 1}) for x in between]
    return go.Figure(
        traces,
        {
            "height": int(min(high[1] - low[1] + 110, box[1] + 170)),
            "margin": {"l": 20, "r": 20, "t": 30, "b": 30},
            "xaxis": {"visible": False, "range": [low[0], high[0]]},
            "yaxis": {"visible": False, "range": [high[1], low[1]], "scaleanchor": "x"},
            "legend": {"orientation": "h", "x": 0, "y": 0, "yanchor": "top"},
            "annotations": annotations,
            "shapes": dividers,
        },
    )


def _dash(style: Style) -> str:
    return ",".join(f"{length}px" for length in style.dashes) or "solid"


def _arrow(
    start: np.ndarray, end: np.ndarray, radius: float, width: float, bend: float
) -> tuple[np.ndarray, np.ndarray]:
    """A curve, bent so that two-way links part, and its head at the rim of the target."""
    path = curve(start, end, bend, np.linspace(0, 1, 200))
    to_end = np.hypot(*(path - end).T)
    length = 8 + 1.7 * width
    tip, base = (int(np.abs(to_end - radius - 1 - extra).argmin()) for extra in (0, length))
    across = (path[tip] - path[base])[::-1] * [0.4, -0.4]
    head = np.array([path[tip], path[base] + across, path[base] - across])
    return path[np.linspace(0, min(base + 1, tip), 17).astype(int)], head


def _trace(points: np.ndarray, **style: Any) -> dict[str, Any]:
    x, y = points.round(1).T.tolist()
    return {"type": "scatter", "x": x, "y": y, "showlegend": False, "hoverinfo": "skip", **style}


def _text(point: np.ndarray, text: str, size: int, look: dict[str, Any]) -> dict[str, Any]:
    x, y = point.round(1).tolist()
    look = {**look, "font": {**look.get("font", {}), "size": size}}
    return {"x": x, "y": y, "text": plain(text), "showarrow": False, "borderpad": 0, **look}
