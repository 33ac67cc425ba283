"""The graph in a period that slides along the data."""

from functools import partial

import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.causal.periods import graphs_over_time
from calo_core.figures.graph.network import default_view
from calo_core.questions.periods.figures import link_time_figure, period_figure, scrubber
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.network import mount, recall_view
from calo_core.ui.state import kept, page_scope
from calo_core.ui.text import notes

_RUNS = 8


def time_tab(analysis: Analysis, graph: CausalGraph) -> None:
    length = st.number_input(
        "Length of a period, in steps",
        min_value=4,
        value=None,
        step=10,
        placeholder="A fifth of the data",
        help="Longer periods find weaker links, and blur when they start and end.",
        width=240,
        **kept("graph.period_length", None),
    )
    task = partial(graphs_over_time, analysis.data, length=length, **analysis.options)
    result = analysis.result("periods", task, _RUNS, length)
    if result is None:
        return
    if not result.drawn().any():
        st.info("No link passed the test in any period. Longer periods find weaker links.")
        return
    key = "scrubber", analysis.key, length
    drawing, slider = cached(key, lambda: scrubber(result, graph))
    view, period = recall_view("time.view", drawing, slider, default_view(drawing))
    left, right = st.columns(2, gap="large")
    with left:
        figure = period_figure(result, drawing, slider, view, period, page_scope())
        mount("time", "time.view", key, figure, (drawing, slider, view, period))
    with right:
        heatmap = cached(("link time", key), lambda: link_time_figure(result))
        show(heatmap, "link-time", caption="Each link's strength over time")
    notes(note for note in result.notes if note not in graph.notes)
