"""One link's lags, beside the graph."""

from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import lag_text
from calo_core.figures.causal.findings import leading_link, link_verdict
from calo_core.figures.causal.link import lag_profile_figure
from calo_core.figures.graph.drawing import ranked_pairs
from calo_core.questions.lags.captions import delay_sentence
from calo_core.questions.lags.figures import delay_figure, lag_check_figure
from calo_core.ui.cache import cached
from calo_core.ui.export import show
from calo_core.ui.lags.controls import current_system
from calo_core.ui.state import recall, remember, workspace
from calo_core.ui.text import escaped

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

Pair = tuple[int, int]
_MOST_LISTED = 300


def offered_links(graph: CausalGraph) -> list[Pair]:
    """The links that hold and then the other pairs, strongest first."""
    known, holds = np.isfinite(graph.scores), graph.holds()
    held = ranked_pairs(holds, graph.scores, _MOST_LISTED)
    return held + ranked_pairs(known & ~holds, graph.scores, _MOST_LISTED - len(held))


def chosen_link(graph: CausalGraph) -> Pair:
    names = recall("lags.link", [])
    if names and all(name in graph.channels for name in names):
        pair = graph.channels.index(names[0]), graph.channels.index(names[1])
        if np.isfinite(graph.scores[pair]):
            return pair
    return leading_link(graph) or offered_links(graph)[0]


def follow_click(channels: list[str], click: dict[str, Any]) -> None:
    if "link" in click:
        remember("lags.link", [channels[end] for end in click["link"]])


def link_panel(sat: "Sat", key: object, pair: Pair) -> None:
    graph = sat.graph
    names = graph.channels[pair[0]], graph.channels[pair[1]]
    _link_control(graph, pair)
    score, lag = graph.scores[pair], lag_text(graph.lags[pair], graph.step)
    key = key, pair
    if graph.alpha is None:
        st.caption(f"{score:.0%} of the strongest pair's index, after {lag} · not tested")
        profile = cached(("picks", key), lambda: lag_profile_figure(graph, *pair, height=230))
        show(profile, "lags", caption="The lags it picks, the same for every link")
        return
    st.caption(escaped(link_verdict(graph, pair, timed=not sat.verdict(*names).moves)))
    st.markdown(f"**{escaped(delay_sentence(sat, *names))}**")
    if not sat.has_head(*names):
        profile = cached(("start", key), lambda: lag_profile_figure(graph, *pair, height=230))
        show(profile, "lags", caption="Strength of each lag by itself")
        return
    delay = cached(("delay", key), lambda: delay_figure(sat, *names, _true_delays(sat, pair)))
    show(delay, "delay", caption="The delay over time")
    profile = cached(("lag check", key), lambda: lag_check_figure(sat, *names))
    show(profile, "lags", caption="Attention on each lag, checked by masking it")


def _link_control(graph: CausalGraph, pair: Pair) -> None:
    options, holds = list(dict.fromkeys([*offered_links(graph), pair])), graph.holds()

    def describe(link: Pair) -> str:
        return " → ".join(graph.channels[end] for end in link) + " (no link)" * (not holds[link])

    def follow() -> None:
        follow_click(graph.channels, {"link": st.session_state["lags-link"]})

    st.session_state["lags-link"] = pair
    st.selectbox(
        "Link", options, format_func=describe, key="lags-link", on_change=follow,
        label_visibility="collapsed",
    )  # fmt: skip


def _true_delays(sat: "Sat", pair: Pair) -> np.ndarray | None:
    system = current_system()
    # Preparing the data renumbers channels and steps, and a random delay has no course to draw.
    if system is None or len(workspace().options) > 1 or system.delays == "random":
        return None
    links = np.flatnonzero(np.equal(system.pairs.T, pair).all(axis=1))
    return system.lags[links[0], sat.model.series.position[sat.model.steps]] if len(links) else None
