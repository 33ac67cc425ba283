"""The link and the channel that the user is looking at. Both are remembered by name."""

import secrets
from typing import Any

import numpy as np
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.figures.causal.findings import scope_text
from calo_core.figures.graph.drawing import ranked_pairs, touching
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.components import component
from calo_core.ui.state import kept, recall, remember


def scope_of(analysis: Analysis) -> str:
    return scope_text(analysis.data, analysis.selection)


def focus_control(channels: list[str]) -> int | None:
    name = st.selectbox(
        "Focus",
        channels,
        index=None,
        placeholder="Focus on a channel",
        label_visibility="collapsed",
        width=210,
        **kept("graph.focus", None, among=channels),
    )
    return None if name is None else channels.index(name)


def selected_link(graph: CausalGraph, focus: int | None) -> tuple[int, int] | None:
    """The clicked link; before any click the strongest, or else the nearest miss."""
    candidates = touching(len(graph.channels), focus) & np.isfinite(graph.scores)
    names = recall("graph.link", [])
    if names and all(name in graph.channels for name in names):
        source, target = (graph.channels.index(name) for name in names)
        if candidates[source, target]:
            return source, target
    held = candidates & graph.holds()
    return next(iter(ranked_pairs(held if held.any() else candidates, graph.scores, 1)), None)


def choose_link(names: list[str]) -> None:
    remember("graph.link", names)
    st.session_state["link-clicked"] = secrets.token_hex(4)


def reveal_after_click(container_key: str) -> None:
    """Scroll to the evidence if a click has just changed it out of view."""
    click = st.session_state.pop("link-clicked", None)
    component("reveal")(key="reveal", data={"target": container_key, "click": click})


def follow_click(channels: list[str], click: dict[str, Any]) -> None:
    if "link" in click:
        choose_link([channels[end] for end in click["link"]])
    else:
        name = channels[click["node"]]
        remember("graph.focus", None if recall("graph.focus") == name else name)
