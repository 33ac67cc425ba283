"""A drawing of a graph as a vector figure and as a page of its own."""

import io
import json
from dataclasses import asdict, replace
from string import Template
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.folders import ASSETS
from calo_core.causal.graph import CausalGraph
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import Drawing, View, draw, touching
from calo_core.figures.graph.layout import HEIGHT, WIDTH
from calo_core.figures.graph.slider import Slider, threshold_slider
from calo_core.figures.libraries import VIS_NETWORK
from calo_core.figures.theme import GREY, faded, plain

NODE_COLOR = "#5b6b86"
_BEND = 0.1
_ON_PAPER = {"bgcolor": "rgba(255,255,255,0.85)"}
_FAILED_OPACITY = 0.45
_PADDING = np.array([70, 45])


def graph_slider(graph: CausalGraph, focus: int | None = None, through: float = 0.0) -> Slider:
    held = graph.holds() & touching(len(graph.channels), focus)
    return threshold_slider(graph.scores[held], graph.unit, through)


def default_view(drawing: Drawing, tested: bool = True) -> View:
    """Labels while there is room for them. An untested graph has one lag, so it shows weights."""
    crowded = sum(not link.failed for link in drawing.links) > 30
    return View(labels="none" if crowded else "lag" if tested else "weight")


def graph_figure(
    graph: CausalGraph,
    title: str,
    *,
    threshold: float = 0.0,
    focus: int | None = None,
    on_screen: tuple[Drawing, View] | None = None,
) -> Figure:
    """The links above `threshold` in every format, drawn as they are `on_screen`, if they are."""

    def drawn() -> tuple[Drawing, View]:
        drawing = on_screen[0] if on_screen else draw(graph, focus)
        view = on_screen[1] if on_screen else default_view(drawing, graph.alpha is not None)
        return drawing, replace(view, threshold=threshold)

    def plot() -> go.Figure:
        drawing, view = drawn()
        return network_plot([drawing], view)

    def page() -> bytes:
        drawing, view = drawn()
        return network_page(title, drawing, graph_slider(graph, focus, threshold), view)

    def links() -> pd.DataFrame:
        table = graph.edges(threshold)
        if focus is None:
            return table
        return table[(table[["source", "target"]] == graph.channels[focus]).any(axis=1)]

    def graphml() -> bytes:
        import networkx as nx

        network = graph.to_networkx(threshold)
        if focus is not None:
            name = graph.channels[focus]
            network.remove_edges_from([link for link in network.edges if name not in link])
        file = io.BytesIO()
        nx.write_graphml(network, file)
        return file.getvalue()

    return Figure(title, plot, links, {"html": page, "graphml": graphml})


def component_data(drawing: Drawing, slider: Slider, view: View, stop: int) -> dict[str, Any]:
    """What assets/network.js draws."""
    return {
        "nodes": [vars(node) for node in drawing.nodes],
        "links": [
            {**vars(link), "weight": View(labels="weight").label(link)} for link in drawing.links
        ],
        "legend": drawing.legend,
        "remark": drawing.remark,
        "style": {"font": drawing.font_size, "node": NODE_COLOR, "faint": _FAILED_OPACITY},
        "slider": vars(slider),
        "view": {**asdict(view), "stop": stop},
    }


def network_page(
    title: str, drawing: Drawing, slider: Slider, view: View, stop: int | None = None
) -> bytes:
    """The live component, slider included, as one file that requests nothing."""
    data = component_data(
        drawing, slider, view, slider.stop_at(view.threshold) if stop is None else stop
    )
    parts = {
        "STYLE": (ASSETS / "network.css").read_text(encoding="utf-8"),
        "VIS": VIS_NETWORK.read_text(encoding="utf-8").partition("//# sourceMappingURL")[0],
        "SCRIPT": (ASSETS / "network.js").read_text(encoding="utf-8"),
        "DATA": json.dumps({**data, "title": title}).replace("<", "\\u003c"),
    }
    return (
        Template((ASSETS / "network.html").read_text(encoding="utf-8")).substitute(parts).encode()
    )


def network_plot(drawings: list[Drawing], view: View, titles: list[str] | None = None) -> go.Figure:
    """Drawings side by side. Links and heads are paths in data units, so they scale together."""
    # One drawing is made for paper. Several are shown on the page too, and take its text colour.
    squeeze, look = (np.ones(2), _ON_PAPER) if len(drawings) == 1 else (np.array([0.5, 0.7]), {})
    box = np.array([WIDTH, HEIGHT]) * squeeze
    traces, annotations, points = [], [], []
    for panel, drawing in enumerate(drawings):
        shift = np.array([panel * (box[0] + 2 * _PADDING[0]), 0])
        points.append(np.array([shift, shift + box]))
        pairs = {(link.source, link.target) for link in drawing.links if not link.failed}
        at = {
            node.channel: np.array(view.moved.get(str(node.channel), (node.x, node.y))) * squeeze
            + shift
            for node in drawing.nodes
        }
        radii = {node.channel: node.radius for node in drawing.nodes}
        points.append(np.reshape(list(at.values()), (-1, 2)))
        for link in reversed([link for link in drawing.links if view.shows(link)]):
            color = faded(GREY, _FAILED_OPACITY) if link.failed else link.color
            bend = _BEND * (2 if (link.target, link.source) in pairs else 1)
            ends = at[link.source], at[link.target]
            line, head = _arrow(*ends, radii[link.target], link.width, bend)
            style = {"color": color, "width": link.width, "dash": "dot" if link.failed else "solid"}
            tip = plain(link.tip).replace("\n", "<br>")
            traces.append(_trace(line, mode="lines", line=style, hovertext=tip, hoverinfo="text"))
            traces.append(_trace(head, mode="none", fill="toself", fillcolor=color))
            if label := view.label(link):
                annotations.append(_text(line[len(line) // 2], label, drawing.font_size - 2, look))
        for node in drawing.nodes:
            offset = (node.radius + 0.85 * drawing.font_size) * (-1 if node.above else 1)
            spot = at[node.channel] + [0, offset]
            annotations.append(_text(spot, node.label, drawing.font_size, look))
        marker = {"size": [2 * radius for radius in radii.values()], "color": NODE_COLOR}
        traces.append(_trace(points[-1], mode="markers", marker={**marker, "opacity": 1}))
        if titles:
            middle = shift[0] + box[0] / 2
            text = f"<b>{plain(titles[panel], 40)}</b>"
            annotations.append(
                {"x": middle, "y": 1.04, "yref": "paper", "text": text, "showarrow": False}
            )
    used = {link.color for drawing in drawings for link in drawing.links if view.shows(link)}
    for name, color in drawings[0].legend.items():
        if color not in used:
            continue
        key = {"name": plain(name), "line": {"color": color, "width": 4}, "showlegend": True}
        traces.append({"type": "scatter", "x": [None], "y": [None], "mode": "lines", **key})
    if remark := drawings[0].remark:
        place = {"x": 1, "y": 0, "xref": "paper", "yref": "paper", "yanchor": "top"}
        annotations.append({**place, "text": remark, "showarrow": False})

    every = np.vstack(points)
    low, high = every.min(axis=0) - _PADDING, every.max(axis=0) + _PADDING
    return go.Figure(
        traces,
        {
            "height": int(box[1] + 2 * _PADDING[1]) + 60,
            "margin": {"l": 20, "r": 20, "t": 30, "b": 30},
            "xaxis": {"visible": False, "range": [low[0], high[0]]},
            "yaxis": {"visible": False, "range": [high[1], low[1]], "scaleanchor": "x"},
            "legend": {"orientation": "h", "x": 0, "y": 0, "yanchor": "top"},
            "annotations": annotations,
        },
    )


def _arrow(
    start: np.ndarray, end: np.ndarray, radius: float, width: float, bend: float
) -> tuple[np.ndarray, np.ndarray]:
    """A curve, bent so that two-way links part, and its head at the rim of the target."""
    along = end - start
    control = (start + end) / 2 + bend * np.array([along[1], -along[0]])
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
    look = {**look, "font": {"size": size}}
    return {"x": x, "y": y, "text": plain(text), "showarrow": False, "borderpad": 0, **look}
