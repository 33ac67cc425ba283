"""The live graph component, and what the user has set in it."""

from collections.abc import Callable, Hashable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import Drawing, View, draw
from calo_core.figures.graph.live import component_data
from calo_core.figures.graph.network import default_view, graph_figure, graph_slider
from calo_core.figures.graph.slider import Slider
from calo_core.ui.cache import cached
from calo_core.ui.components import component
from calo_core.ui.export import export_control
from calo_core.ui.state import page_scope, recall, remember, short_id


class Stage(NamedTuple):
    """A graph as the user has set it. The figure's table holds the links on screen."""

    name: str
    """A slug for its place on the page."""
    memory: str
    key: Hashable
    drawing: Drawing
    slider: Slider
    view: View
    stop: int
    figure: Figure


def staged(
    graph: CausalGraph, key: Hashable, name: str, title: str, focus: int | None = None, **looks: Any
) -> Stage:
    """`looks` are keywords of `draw`. `key` identifies the graph and all of them but the marks."""
    key = key, focus, tuple((looks.get("marks") or {}).items())
    drawing, slider = cached(
        ("drawing", key), lambda: (draw(graph, focus, **looks), graph_slider(graph, focus))
    )
    memory = f"{name}.view.{graph.method}"  # Each method keeps its own threshold.
    view, stop = recall_view(
        memory, drawing, slider, default_view(drawing, graph.alpha is not None)
    )
    view = replace(view, threshold=slider.values[stop])
    shown: dict[str, Any] = {"on_screen": (drawing, view), "scope": page_scope()}
    figure = graph_figure(graph, title, threshold=view.threshold, focus=focus, **shown)
    return Stage(name, memory, key, drawing, slider, view, stop, figure)


def hold_nodes(name: str) -> None:
    """Keep the nodes where they stand through the next refit, if it draws the same ones."""
    if drawn := st.session_state.get(f"drawn-{name}"):
        memory, drawing, view = drawn
        places = zip(drawing.nodes, view.places(drawing).tolist(), strict=True)
        held = {"moved": {str(node.channel): at for node, at in places}, "layout": _cast(drawing)}
        remember(memory, recall(memory, {**asdict(view), "value": 0}) | held)


def _cast(drawing: Drawing) -> str:
    return short_id([(node.channel, node.label) for node in drawing.nodes])


def recall_view(memory: str, drawing: Drawing, slider: Slider, default: View) -> tuple[View, int]:
    """The stored view and the slider's stop. Dragged places hold for the same layout only."""
    stored = recall(memory)
    if stored is None:
        return default, 0
    same = stored["layout"] in (short_id(drawing.nodes), _cast(drawing))
    ticks = {
        name: stored[name] for name in stored.keys() & {"labels", "failed", "echoes", "hidden"}
    }
    return replace(default, moved=stored["moved"] if same else {}, **ticks), slider.stop_at(
        stored["value"]
    )


def live_graph(
    stage: Stage,
    selected: tuple[int, int] | None = None,
    on_click: Callable[[dict[str, Any]], None] | None = None,
) -> None:
    """With its slider and export control. A click gives `{"link": pair}` or `{"node": number}`."""
    name, memory, key, drawing, slider, view, stop, figure = stage
    widget = f"network-{name}"
    st.session_state[f"drawn-{name}"] = memory, drawing, view
    # The threshold is left out of the key: it changes only the stop.
    built = "live graph", key, repr(replace(view, threshold=0))
    data = cached(built, lambda: component_data(drawing, slider, view, stop))
    data = {**data, "view": {**data["view"], "stop": stop, "layout": short_id(drawing.nodes)}}

    def clicked() -> None:
        if on_click:
            on_click(st.session_state[widget]["click"])

    with st.container(key=f"live-{name}", gap=None):
        export_control(figure, name)
        component("network")(
            key=widget,
            data={**data, "id": short_id(key), "selected": selected},
            on_view_change=lambda: remember(memory, dict(st.session_state[widget]["view"])),
            on_click_change=clicked,
        )
