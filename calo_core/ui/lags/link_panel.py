"""One link's attention, its top lags and its delay."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st

from calo_core.base.names import short_names
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import lag_text
from calo_core.figures.causal.findings import leading_link, link_verdict
from calo_core.figures.causal.link import lag_profile_figure
from calo_core.figures.graph.drawing import ranked_pairs
from calo_core.questions.lags.captions import delay_sentence, step_names, top_lags_sentence
from calo_core.questions.lags.figures import delay_figure, lag_check_figure, window_figure
from calo_core.ui.cache import cached
from calo_core.ui.causal.selection import remembered_link, reveal
from calo_core.ui.export import show, show_kept
from calo_core.ui.lags.controls import current_system
from calo_core.ui.state import kept, remember, workspace
from calo_core.ui.text import escaped, fragment, subhead
from calo_core.ui.widgets import QUIET, labelled

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

Pair = tuple[int, int]
_MOST_LISTED, _MOST_STOPS = 300, 2000


def offered_links(graph: CausalGraph) -> list[Pair]:
    """The links that hold and then the other pairs, strongest first."""
    known, holds = np.isfinite(graph.scores), graph.holds()
    held = ranked_pairs(holds, graph.scores, _MOST_LISTED)
    return held + ranked_pairs(known & ~holds, graph.scores, _MOST_LISTED - len(held))


def chosen_link(graph: CausalGraph) -> Pair:
    return remembered_link(graph, "lags.link") or leading_link(graph) or offered_links(graph)[0]


def follow_click(channels: list[str], click: dict[str, Any]) -> None:
    if "link" in click:
        remember("lags.link", [channels[end] for end in click["link"]])
        reveal("evidence")


def link_control(graph: CausalGraph, pair: Pair) -> None:
    names, holds = short_names(graph.channels, 22), graph.holds()
    links = {
        link: f"{names[link[0]]} → {names[link[1]]}{' (no link)' * (not holds[link])}"
        for link in [*offered_links(graph), pair]
    }

    def follow() -> None:
        follow_click(graph.channels, {"link": st.session_state["lags-link"]})

    st.session_state["lags-link"] = pair
    st.selectbox("Link", **labelled(links), key="lags-link", on_change=follow, width=400, **QUIET)


def delay_panel(sat: "Sat", key: object, pair: Pair) -> None:
    graph, key = sat.graph, (key, pair)
    names = graph.channels[pair[0]], graph.channels[pair[1]]
    profile = partial(lag_profile_figure, graph, *pair, height=230)
    if graph.alpha is None:
        lag = lag_text(graph.lags[pair], graph.step)
        st.caption(
            f"{graph.scores[pair]:.0%} of the strongest pair's index, after {lag} · not tested"
        )
        show_kept("lags", key, lambda: profile().captioned("The lags it picks, for every link"))
        return
    verdict = link_verdict(graph, pair, timed=not sat.verdict(*names).moves)
    subhead(delay_sentence(sat, *names), verdict)
    if sat.has_head(*names):
        show_kept("delay", key, lambda: delay_figure(sat, *names, _true_delays(sat, pair)))
    show_kept(
        "lags", key, partial(lag_check_figure, sat, *names) if sat.has_head(*names) else profile
    )


@fragment
def attention_panel(sat: "Sat", key: object, source: str, target: str) -> None:
    count, window = len(sat.steps), sat.graph.max_lag
    stops = range(0, count, count // _MOST_STOPS + 1)
    names = cached(("step names", key), lambda: step_names(sat, stops))
    time, top = st.columns([2, 1], gap="medium")
    choice = kept("lags.step", stops[len(stops) // 2], among=stops)
    step = time.select_slider("Time", stops, format_func=lambda at: names.get(at, ""), **choice)
    k, marked = 1, sat.k if sat.graph.alpha is None else min(sat.k, 3)
    if window > 1:
        choice = kept(f"lags.k.{sat.graph.method}", marked, among=range(1, window + 1))
        k = top.slider("k", 1, window, help=f"Lags to list. The paper keeps {sat.k}.", **choice)
    if sat.graph.alpha is None or sat.has_head(source, target):
        st.markdown(escaped(top_lags_sentence(sat, source, target, step, k)))
        show(window_figure(sat, source, target, step, k).captioned(), "attention")
    else:
        st.info(
            "No attention follows a link within one step, beyond the maximum lag or into an "
            "on/off channel."
        )


def _true_delays(sat: "Sat", pair: Pair) -> np.ndarray | None:
    system = current_system()
    # Preparing the data renumbers channels and steps, and a random delay has no course to draw.
    if system is None or len(workspace().options) > 1 or system.delays == "random":
        return None
    links = np.flatnonzero(np.equal(system.pairs.T, pair).all(axis=1))
    return system.lags[links[0], sat.model.series.position[sat.model.steps]] if len(links) else None
