"""Drawings as one Plotly figure, for images and for graphs side by side."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from calo_core.base.names import short_names
from calo_core.figures.graph.drawing import GHOST_COLOR, NODE_COLOR, STYLES, Drawing, Style, View
from calo_core.figures.graph.labels import control_point, half_width, label_offsets
from calo_core.figures.graph.layout import HEIGHT, WIDTH
from calo_core.figures.theme import INK, faded, plain

_ON_PAPER = {"bgcolor": "rgba(255,255,255,0.85)"}
# The page's background is not known here, so a label that lies on a link brings its own.
_ON_A_LINK = {"bgcolor": "#eef1f6", "borderpad": 1, "font": {"color": INK}}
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
    box = np.array([WIDTH, HEIGHT]) * squeeze
    reaches = [half_width(node.label, drawings[0].font_size) for node in drawings[0].nodes]
    padding = np.array([max([70, *reaches]), 25])
    traces, annotations, points = [], [], []
    for panel, drawing in enumerate(drawings):
        shift = np.array([panel * (box[0] + 2 * padding[0]), 0])
        points.append(np.array([shift, shift + box]))
        places = view.places(drawing) * squeeze + shift
        at = {node.channel: place for node, place in zip(drawing.nodes, places, strict=True)}
        radii = {node.channel: node.radius for node in drawing.nodes}
        points.append(places)
        for link in reversed([link for link in drawing.links if view.shows(link)]):
            look_of, ends = link.style, (at[link.source], at[link.target])
            color = link.color if look_of.opacity > 0.6 else faded(link.color, look_of.opacity)
            line, head = _arrow(*ends, radii[link.target], link.width, drawing.bend(link))
            if not look_of.head:
                line = np.vstack([line, head[:1], ends[1]])
            style = {"color": color, "width": link.width, "dash": _dash(look_of)}
            tip = "<br>".join(map(plain, link.tip.splitlines()))
            traces.append(_trace(line, mode="lines", line=style, hovertext=tip, hoverinfo="text"))
            if look_of.head:
                traces.append(_trace(head, mode="none", fill="toself", fillcolor=color))
            if label := view.label(link):
                annotations.append(
                    _text(line[len(line) // 2], label, drawing.font_size - 2, look or _ON_A_LINK)
                )
        offsets = label_offsets(drawing, view, places, drawing.font_size)
        for node, place, offset in zip(drawing.nodes, places, offsets, strict=True):
            # In pixels, as the text and the node are, whatever the scale of the axes.
            label_look = {**look, "yshift": -offset}
            annotations.append(_text(place, node.label, drawing.font_size, label_look))
            points.append(place[None] + [0, offset])
        ghosts = np.array([node.ghost for node in drawing.nodes], bool)
        sizes = 2 * np.array(list(radii.values()))
        for chosen, marker in ((~ghosts, {"color": NODE_COLOR}), (ghosts, _GHOST)):
            if chosen.any():
                marker = {**marker, "size": sizes[chosen].tolist(), "opacity": 1}
                traces.append(_trace(places[chosen], mode="markers", marker=marker))
        if titles:
            middle = shift[0] + box[0] / 2
            text = f"<b>{plain(short_names(titles, 40)[panel])}</b>"
            annotations.append(
                {"x": middle, "y": 1.04, "yref": "paper", "text": text, "showarrow": False}
            )
    used = {link.color for drawing in drawings for link in drawing.links if view.shows(link)}
    for name, color in drawings[0].legend.items():
        if color not in used:
            continue
        dash = _dash(next((each for each in STYLES.values() if each.name == name), Style()))
        stroke = {"color": color, "width": 4 if dash == "solid" else 2, "dash": dash}
        key = {"name": plain(name), "line": stroke, "showlegend": True}
        traces.append({"type": "scatter", "x": [None], "y": [None], "mode": "lines", **key})
    if remark := drawings[0].remark:
        place = {"x": 1, "y": 0, "xref": "paper", "yref": "paper", "yanchor": "top"}
        annotations.append({**place, "text": remark, "showarrow": False})

    every = np.vstack(points)
    low, high = every.min(axis=0) - padding, every.max(axis=0) + padding
    return go.Figure(
        traces,
        {
            "height": int(box[1]) + 170,
            "margin": {"l": 20, "r": 20, "t": 30, "b": 30},
            "xaxis": {"visible": False, "range": [low[0], high[0]]},
            "yaxis": {"visible": False, "range": [high[1], low[1]], "scaleanchor": "x"},
            "legend": {"orientation": "h", "x": 0, "y": 0, "yanchor": "top"},
            "annotations": annotations,
        },
    )


def _dash(style: Style) -> str:
    return ",".join(f"{length}px" for length in style.dashes) or "solid"


def _arrow(
    start: np.ndarray, end: np.ndarray, radius: float, width: float, bend: float
) -> tuple[np.ndarray, np.ndarray]:
    """A curve, bent so that two-way links part, and its head at the rim of the target."""
    control = control_point(start, end, bend)
    t = np.linspace(0, 1, 200)[:, None]
    curve = (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end
    to_end = np.hypot(*(curve - end).T)
    length = 8 + 1.7 * width
    tip, base = (int(np.abs(to_end - radius - 1 - extra).argmin()) for extra in (0, length))
    across = (curve[tip] - curve[base])[::-1] * [0.4, -0.4]
    head = np.array([curve[tip], curve[base] + across, curve[base] - across])
    return curve[np.linspace(0, min(base + 1, tip), 17).astype(int)], head


def _trace(points: np.ndarray, **style: Any) -> dict[str, Any]:
    x, y = points.round(1).T.tolist()
    return {"type": "scatter", "x": x, "y": y, "showlegend": False, "hoverinfo": "skip", **style}


def _text(point: np.ndarray, text: str, size: int, look: dict[str, Any]) -> dict[str, Any]:
    x, y = point.round(1).tolist()
    look = {**look, "font": {**look.get("font", {}), "size": size}}
    return {"x": x, "y": y, "text": plain(text), "showarrow": False, "borderpad": 0, **look}
