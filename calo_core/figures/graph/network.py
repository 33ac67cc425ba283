"""A graph as a figure, with all its files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.causal.graph import ECHO, HIDDEN, CausalGraph
from calo_core.causal.wording import ghost_names
from calo_core.figures.causal.findings import hidden_text, with_twins
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import Drawing, View, draw, touching
from calo_core.figures.graph.graphml import graphml_bytes
from calo_core.figures.graph.plot import network_plot
from calo_core.figures.graph.slider import Slider, threshold_slider

_MOST_HIDDEN = 8
"""More arrows from hidden drivers than this would bury the links, and are shown on request."""


def graph_slider(graph: CausalGraph, focus: int | None = None, through: float = 0.0) -> Slider:
    held = graph.drawn() & touching(len(graph.channels), focus)
    stated = held & graph.holds(np.inf)
    scores = graph.as_drawn.scores[held & ~stated]
    return threshold_slider(scores, graph.unit, through, stated.sum())


def default_view(drawing: Drawing, tested: bool = True) -> View:
    """Labels while there is room for them. An untested graph has one lag, so it shows weights."""
    labelled = [link for link in drawing.links if link.labels.get("lag")]
    crowded = len(labelled) > 20 or (len(drawing.nodes) > 20 and len(labelled) > 8)
    few = sum(link.kind == HIDDEN for link in drawing.links) <= _MOST_HIDDEN
    return View(labels="none" if crowded else "lag" if tested else "weight", hidden=few)


def shown_links(graph: CausalGraph, threshold: float, focus: int | None) -> pd.DataFrame:
    """The rows of `graph.links` that are on screen."""
    return _of_focus(with_twins(graph, graph.links(threshold)), graph, focus)


def _of_focus(table: pd.DataFrame, graph: CausalGraph, focus: int | None) -> pd.DataFrame:
    if focus is None:
        return table
    return table[(table[["source", "target"]] == graph.channels[focus]).any(axis=1)]


def graph_figure(
    graph: CausalGraph,
    title: str = "What drives what",
    *,
    threshold: float = 0.0,
    focus: int | None = None,
    on_screen: tuple[Drawing, View] | None = None,
    scope: str = "",
) -> Figure:
    """The links above `threshold` in every format, drawn as they are `on_screen`, if they are.

    `scope` says which part of the data was chosen.
    """
    note = f"{scope} {hidden_text(graph, threshold, focus)}".strip()

    def drawn() -> tuple[Drawing, View]:
        drawing = on_screen[0] if on_screen else draw(graph, focus)
        view = on_screen[1] if on_screen else default_view(drawing, graph.alpha is not None)
        return drawing, replace(view, threshold=threshold)

    def plot() -> go.Figure:
        drawing, view = drawn()
        return network_plot([drawing], view)

    def page() -> bytes:
        from calo_core.figures.graph.live import network_page  # pyvis is slow to import

        drawing, view = drawn()
        # The page's own slider says what its threshold hides.
        fixed = f"{scope} {hidden_text(graph, 0, focus)}".strip()
        return network_page(title, drawing, graph_slider(graph, focus, threshold), view, note=fixed)

    def hidden() -> pd.DataFrame:
        groups = zip(ghost_names(graph), graph.hidden_drivers, strict=True)
        rows = [(ghost, name, HIDDEN) for ghost, group in groups for name in group]
        return _of_focus(pd.DataFrame(rows, columns=["source", "target", "kind"]), graph, focus)

    def links() -> pd.DataFrame:
        table = shown_links(graph, threshold, focus)
        more = [hidden()]
        if on_screen and on_screen[1].echoes:
            echoes = _of_focus(graph.echo_edges(), graph, focus).assign(kind=ECHO)
            more.append(echoes[echoes.score > threshold])
        if more := [rows for rows in more if len(rows)]:
            table = pd.concat([table, *more], ignore_index=True).astype({"lag": "Int64"})
        return table

    def graphml() -> bytes:
        network = graph.to_networkx(threshold)
        if focus is not None:
            name = graph.channels[focus]
            network.remove_edges_from([link for link in network.edges if name not in link])
        for (source, target), twin in graph.twins.items():
            if network.has_edge(*(ends := (graph.channels[source], graph.channels[target]))):
                network.edges[ends]["or_from"] = graph.channels[twin]
        for link in hidden().itertuples():
            network.add_node(link.source, kind=HIDDEN)
            network.add_edge(link.source, link.target, kind=HIDDEN)
        network.graph.update(unit=graph.unit, step=str(graph.step or ""), note=note)
        return graphml_bytes(network)

    return Figure(title, plot, links, {"html": page, "graphml": graphml}, note)
