"""The evidence for one link, beside the graph."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.causal.discovery import discover
from calo_core.causal.evidence import link_evidence, switch_timing
from calo_core.causal.graph import CausalGraph
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.stability import Stability, link_stability
from calo_core.figures.causal.findings import link_verdict
from calo_core.figures.causal.link import (
    lag_profile_figure,
    pair_figure,
    response_figure,
    steps_used,
    timing_figure,
)
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import pair_name
from calo_core.ui.cache import cached
from calo_core.ui.causal.answers import link_effect, link_spectrum
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.causal.knowledge import link_actions
from calo_core.ui.export import show
from calo_core.ui.state import recall, remember
from calo_core.ui.text import duration, escaped, subhead
from calo_core.ui.work import progress_bar

_LAGS_SHOWN = 10
_STABILITY_RUNS = 2
_UNASKED_SECONDS = 1.0


def link_panel(
    analysis: Analysis, graph: CausalGraph, source: int, target: int, clicked: bool = False
) -> Stability | None:
    """Returns the links' stability once that is known. A click adds effect and spectrum."""
    pair, names = (source, target), (graph.channels[source], graph.channels[target])
    lag = int(graph.as_drawn.lags[pair])
    subhead(pair_name(graph, pair), link_verdict(graph, pair))
    answering = (
        clicked and graph.model is not None and bool(graph.holds()[pair] or graph.undirected[pair])
    )
    if answering:
        link_effect(analysis, graph, *names)
    link_actions(graph, pair)
    key = (analysis.key, pair)
    series = cached(
        ("pair", key), lambda: pair_figure(steps_used(analysis.data, graph), source, target, lag)
    )
    show(series, "pair", caption="Both series")
    timing = cached(("timing", key), lambda: switch_timing(analysis.data, graph, pair))
    if timing:
        switches = cached(("switches", key), lambda: timing_figure(timing, graph.step))
        show(switches, "switches", caption=timing.sentence)
    elif METHODS[graph.method].net:
        profile = cached(("profile", key), lambda: _one_way_profile(analysis, graph, names, lag))
        show(profile, "lags", caption="Transfer entropy this way, at each lag")
    else:
        profile = cached(("profile", key), lambda: lag_profile_figure(graph, source, target))
        show(profile, "lags", caption="Strength of each lag by itself")
    if graph.method == "te" and not timing:
        _response(analysis, graph, names)
    if answering:
        link_spectrum(analysis, graph, *names)
    if graph.alpha is None or not graph.drawn().any():
        return None
    stability = _stability(analysis, graph)
    if stability:
        st.caption(stability.sentence(pair))
    return stability


def _response(analysis: Analysis, graph: CausalGraph, names: tuple[str, str]) -> None:
    key = analysis.key, names
    try:
        evidence = cached(("evidence", key), lambda: link_evidence(analysis.data, graph, *names))
    except CaloError as error:  # too few shared steps, which must not end the page
        st.caption(escaped(error))
        return
    response = cached(("response", key), lambda: response_figure(evidence, graph.channels))
    show(response, "response", caption=evidence.sentence)


def _one_way_profile(
    analysis: Analysis, graph: CausalGraph, names: tuple[str, str], lag: int
) -> Figure:
    """The paper looks at one lag. More of them show whether that was the right one."""
    knowledge = Knowledge.of(graph.settings["knowledge"])
    conditions = [what for what, *_ in knowledge.when if what in graph.channels]
    pair = analysis.data.select(channels=list(dict.fromkeys([*names, *conditions])))
    typical = int(np.median([values.shape[1] for _, _, values in pair.stretches()]))
    settings = dict(graph.settings)
    settings["knowledge"] = knowledge.among(pair.channels)
    settings["max_lag"] = max(graph.max_lag, min(_LAGS_SHOWN, typical // 5))
    with progress_bar() as progress:
        wider = discover(pair, progress=progress, **settings)
    return lag_profile_figure(replace(wider, lags=np.full_like(wider.lags, lag)), 0, 1)


def _stability(analysis: Analysis, graph: CausalGraph) -> Stability | None:
    seconds = _STABILITY_RUNS * analysis.seconds
    unasked = seconds <= _UNASKED_SECONDS and graph.parts is None
    if not unasked and recall("graph.stability") != list(analysis.key):
        st.button(
            f"Check how stable the links are (about {duration(seconds)})",
            on_click=remember,
            args=("graph.stability", list(analysis.key)),
        )
        return None
    try:
        task = partial(link_stability, analysis.data, graph)
        return analysis.result("stability", task, _STABILITY_RUNS)
    except CaloError as error:  # too few steps, which is no fault here
        st.caption(escaped(error))
        return None
