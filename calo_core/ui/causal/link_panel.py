"""The evidence for one link, beside the graph."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.causal.discovery import discover
from calo_core.causal.evidence import link_evidence
from calo_core.causal.graph import CausalGraph
from calo_core.causal.stability import Stability, link_stability
from calo_core.figures.causal.findings import link_verdict
from calo_core.figures.causal.link import lag_profile_figure, pair_figure, response_figure
from calo_core.figures.figure import Figure
from calo_core.figures.theme import channel_label
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.causal.selection import scope_of
from calo_core.ui.export import show
from calo_core.ui.state import recall, remember
from calo_core.ui.text import duration, escaped, subhead
from calo_core.ui.work import progress_bar

_LAGS_SHOWN = 10
_STABILITY_RUNS = 2
_UNASKED_SECONDS = 1.0


def link_panel(
    analysis: Analysis, graph: CausalGraph, source: int, target: int
) -> Stability | None:
    """Returns the links' stability once that is known."""
    pair, names = (source, target), (graph.channels[source], graph.channels[target])
    lag = int(graph.lags[pair])
    subhead(" → ".join(map(channel_label, names)), link_verdict(graph, pair))
    key, scope = (analysis.key, pair), scope_of(analysis)
    series = cached(("pair", key), lambda: pair_figure(analysis.data, source, target, lag))
    show(series.within(scope), "pair", caption="Both series")
    if graph.method == "net-te":
        profile = cached(("profile", key), lambda: _one_way_profile(analysis, graph, names, lag))
        show(profile.within(scope), "lags", caption="Transfer entropy this way, at each lag")
    else:
        profile = cached(("profile", key), lambda: lag_profile_figure(graph, source, target))
        show(profile.within(scope), "lags", caption="Strength of each lag by itself")
    if graph.method == "te":
        evidence = cached(("evidence", key), lambda: link_evidence(analysis.data, graph, *names))
        response = cached(("response", key), lambda: response_figure(evidence, graph.channels))
        show(response.within(scope), "response", caption=evidence.sentence)
    if graph.alpha is None or not graph.holds().any():
        return None
    stability = _stability(analysis, graph)
    if stability:
        found, known = stability.found[:, *pair], np.isfinite(stability.scores[:, *pair])
        marks = "".join(np.where(found, "●", np.where(known, "○", "×")))
        st.caption(f"{marks} Found in {found.sum()} of {known.sum()} consecutive parts of the data")
    return stability


def _one_way_profile(
    analysis: Analysis, graph: CausalGraph, names: tuple[str, str], lag: int
) -> Figure:
    """The paper looks at one lag. More of them show whether that was the right one."""
    pair = analysis.data.select(channels=names)
    typical = int(np.median([values.shape[1] for _, _, values in pair.stretches()]))
    settings = dict(graph.settings)
    settings["max_lag"] = max(graph.max_lag, min(_LAGS_SHOWN, typical // 5))
    with progress_bar() as progress:
        wider = discover(pair, progress=progress, **settings)
    return lag_profile_figure(replace(wider, lags=np.full((2, 2), lag)), 0, 1)


def _stability(analysis: Analysis, graph: CausalGraph) -> Stability | None:
    seconds = _STABILITY_RUNS * analysis.seconds
    if seconds > _UNASKED_SECONDS and recall("graph.stability") != list(analysis.key):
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
