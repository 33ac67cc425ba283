"""The link and the channel that the user is looking at. Both are remembered by name."""

import secrets
from typing import Any

import numpy as np
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.figures.causal.findings import leading_link
from calo_core.figures.graph.drawing import ranked_pairs, touching
from calo_core.ui.components import component
from calo_core.ui.state import recall, remember
from calo_core.ui.widgets import QUIET, select


def focus_control(channels: list[str]) -> int | None:
    name = select(
        "Focus", "graph.focus", channels, None, placeholder="Focus on a channel", width=230, **QUIET
    )
    return None if name is None else channels.index(name)


def remembered_link(graph: CausalGraph, name: str) -> tuple[int, int] | None:
    """None before a click, and once the link is ruled out or its channels are gone."""
    names = recall(name, [])
    if not names or not set(names) <= set(graph.channels):
        return None
    source, target = map(graph.channels.index, names)
    return None if np.isnan(graph.scores[source, target]) else (source, target)


def clicked_link(graph: CausalGraph, focus: int | None) -> tuple[int, int] | None:
    """None too once it is out of focus."""
    if not (link := remembered_link(graph, "graph.link")) or focus not in (None, *link):
        return None
    return (min(link), max(link)) if graph.undirected[link] else link


def selected_link(graph: CausalGraph, focus: int | None) -> tuple[int, int] | None:
    """The clicked link; before any click the headline's, or else the strongest pair."""
    if link := clicked_link(graph, focus):
        return link
    if focus is None and (link := leading_link(graph)):
        return link
    candidates = touching(len(graph.channels), focus) & np.isfinite(graph.scores)
    for preferred in (graph.holds() & ~graph.assumed, graph.drawn(), candidates):
        for pair in ranked_pairs(candidates & preferred, graph.as_drawn.scores, 1):
            return pair
    return None


def choose_link(names: list[str]) -> None:
    remember("graph.link", names)
    if recall("graph.focus") not in names:
        remember("graph.focus", None)
    reveal("evidence")


def reveal(container_key: str) -> None:
    """From a callback: scroll to that container once the page is drawn, if it is out of view."""
    st.session_state.revealed = {"target": container_key, "click": secrets.token_hex(4)}


def scroll_after_click() -> None:
    component("reveal")(key="reveal", data=st.session_state.pop("revealed", {}))


def follow_click(channels: list[str], click: dict[str, Any]) -> None:
    if "link" in click:
        choose_link([channels[end] for end in click["link"]])
    else:
        name = channels[click["node"]]
        remember("graph.focus", None if recall("graph.focus") == name else name)
