"""The live graph component, and what the user has set in it."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import Drawing, Mark, View, draw
from calo_core.figures.graph.live import component_data
from calo_core.figures.graph.network import default_view, graph_figure, graph_slider
from calo_core.figures.graph.slider import Slider
from calo_core.ui.cache import cached
from calo_core.ui.components import component
from calo_core.ui.export import export_control
from calo_core.ui.state import page_scope, recall, remember


def live_graph(
    graph: CausalGraph,
    key: Hashable,
    name: str,
    title: str,
    *,
    focus: int | None = None,
    kinds: Mapping[str, tuple[np.ndarray, str]] | None = None,
    marks: Mapping[tuple[int, int], Mark] | None = None,
    selected: tuple[int, int] | None = None,
    on_click: Callable[[dict[str, Any]], None] | None = None,
    like: CausalGraph | None = None,
) -> tuple[View, Figure]:
    """The graph with its threshold slider and export control.

    Args:
        key: Identifies `graph` and `kinds` for the cache.
        name: A slug for the place on the page. Each method keeps its own threshold there.
        on_click: Gets `{"link": [source, target]}` or `{"node": channel}`, as channel numbers.
        like: A fuller graph whose layout to keep.

    Returns:
        What the user has set, and the figure whose table holds the links on screen.
    """
    key = (key, tuple(marks.items())) if marks else key
    figure, drawing, slider, view, stop = _staged(
        graph, key, name, title, focus, kinds, like, marks
    )
    staged = drawing, slider, view, stop
    st.session_state[f"drawn-{name}"] = _memory(name, graph), drawing, view
    mount(name, _memory(name, graph), (key, focus), figure, staged, selected, on_click)
    return view, figure


def hold_nodes(name: str) -> None:
    """Keep the nodes where they stand through the next refit, if it draws the same ones."""
    if drawn := st.session_state.get(f"drawn-{name}"):
        memory, drawing, view = drawn
        places = zip(drawing.nodes, view.places(drawing).tolist(), strict=True)
        held = {"moved": {str(node.channel): at for node, at in places}, "layout": _cast(drawing)}
        remember(memory, recall(memory, {**asdict(view), "value": 0}) | held)


def _cast(drawing: Drawing) -> str:
    return _short_id([(node.channel, node.label) for node in drawing.nodes])


def graph_as_left(graph: CausalGraph, key: Hashable, name: str, title: str) -> tuple[View, Figure]:
    """What `live_graph` would return without a focus, for another page."""
    figure, _, _, view, _ = _staged(graph, key, name, title, None, None)
    return view, figure


def _staged(
    graph: CausalGraph,
    key: Hashable,
    name: str,
    title: str,
    focus: int | None,
    kinds: Mapping[str, tuple[np.ndarray, str]] | None,
    like: CausalGraph | None = None,
    marks: Mapping[tuple[int, int], Mark] | None = None,
) -> tuple[Figure, Drawing, Slider, View, int]:
    drawing, slider = cached(
        ("drawing", key, focus),
        lambda: (draw(graph, focus, kinds, like, marks), graph_slider(graph, focus)),
    )
    default = default_view(drawing, graph.alpha is not None)
    view, stop = recall_view(_memory(name, graph), drawing, slider, default)
    view = replace(view, threshold=slider.values[stop])
    shown, scope = (drawing, view), page_scope()
    figure = graph_figure(
        graph, title, threshold=view.threshold, focus=focus, on_screen=shown, scope=scope
    )
    return figure, drawing, slider, view, stop


def _memory(name: str, graph: CausalGraph) -> str:
    return f"{name}.view.{graph.method}"


def recall_view(memory: str, drawing: Drawing, slider: Slider, default: View) -> tuple[View, int]:
    """The stored view and the slider's stop. Dragged places hold for the same layout only."""
    stored = recall(memory)
    if stored is None:
        return default, 0
    moved = (
        stored["moved"] if stored["layout"] in (_short_id(drawing.nodes), _cast(drawing)) else {}
    )
    ticks = {
        name: stored[name] for name in ("labels", "failed", "echoes", "hidden") if name in stored
    }
    return replace(default, moved=moved, **ticks), slider.stop_at(stored["value"])


def mount(
    name: str,
    memory: str,
    key: Hashable,
    figure: Figure,
    staged: tuple[Drawing, Slider, View, int],
    selected: tuple[int, int] | None = None,
    on_click: Callable[[dict[str, Any]], None] | None = None,
) -> None:
    widget = f"network-{name}"
    drawing, slider, view, stop = staged
    # The threshold is left out of the key: it changes only the stop.
    built = "live graph", key, repr(replace(view, threshold=0))
    data = cached(built, lambda: component_data(drawing, slider, view, stop))
    data = {**data, "view": {**data["view"], "stop": stop, "layout": _short_id(drawing.nodes)}}

    def clicked() -> None:
        if on_click:
            on_click(st.session_state[widget]["click"])

    with st.container(key=f"live-{name}", gap=None):
        export_control(figure, name)
        component("network")(
            key=widget,
            data={**data, "id": _short_id(key), "selected": selected},
            on_view_change=lambda: remember(memory, dict(st.session_state[widget]["view"])),
            on_click_change=clicked,
        )


def _short_id(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
