"""What drives what, and after how long."""

from functools import partial

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.causal.diagnosis import is_thin
from calo_core.figures.causal.findings import (
    basis,
    drivers_finding,
    graph_title,
    kind_sentences,
    main_finding,
)
from calo_core.ui.causal.answers import with_model
from calo_core.ui.causal.check_tab import check_tab
from calo_core.ui.causal.compare_tab import compare_tab
from calo_core.ui.causal.controls import analysis_controls
from calo_core.ui.causal.drivers_tab import drivers_tab
from calo_core.ui.causal.frequency_tab import frequency_tab
from calo_core.ui.causal.hints import hints_panel
from calo_core.ui.causal.knowledge import input_question, knowledge_notes, node_action
from calo_core.ui.causal.link_panel import link_panel
from calo_core.ui.causal.links_tab import links_tab
from calo_core.ui.causal.selection import (
    clicked_link,
    focus_control,
    follow_click,
    scroll_after_click,
    selected_link,
)
from calo_core.ui.causal.time_tab import time_tab
from calo_core.ui.causal.what_if_tab import what_if_tab
from calo_core.ui.data.upload import open_question, upload_control
from calo_core.ui.lags.moving import look_for_moving_delays, moving_marks, moving_note
from calo_core.ui.network import live_graph
from calo_core.ui.state import current_data, open_tab
from calo_core.ui.text import duration, headline, notes, problems_shown
from calo_core.ui.work import has_stopped

data = current_data()
heading = st.empty()
with st.container(horizontal=True, vertical_alignment="center"):
    analysis = analysis_controls(data)
    focus = focus_control(analysis.data.channels)
    st.space("stretch")
    # A new key after each upload closes the popover over the new graph.
    key = f"open-{st.session_state.get('uploads_made', 0)}"
    with st.popover("Open a file", icon=":material/upload_file:", key=key):
        upload_control()

with st.container():
    open_question()
    try:
        graph = analysis.graph()
    except CaloError:
        with heading:
            headline("No graph can be drawn", data.name)
        raise
if graph is None:
    wait = f"takes roughly {duration(analysis.seconds)}, and goes on if you leave the page."
    with heading:
        if has_stopped("graph"):
            headline("The search for links was stopped", f"{data.name} · It {wait}")
        else:
            headline("Looking for links", f"{data.name} · This {wait}")
    st.stop()
with heading:
    finding = main_finding(graph) if focus is None else drivers_finding(graph, focus)
    headline(finding, f"{data.name} · {basis(graph)}")

# Beside an empty graph, why it is empty matters more than a pair that the user has not asked for.
why_first = is_thin(graph) and not graph.drawn().any() and not clicked_link(graph, focus)
link = None if why_first else selected_link(graph, focus)
picture, evidence = st.columns([2, 1], gap="large")
with picture:
    view, _ = live_graph(
        graph,
        analysis.key,
        "graph",
        graph_title(graph, data.name),
        focus=focus,
        marks=(marks := moving_marks(graph, analysis.key)),
        selected=link,
        on_click=partial(follow_click, graph.channels),
    )
    moving_note(graph, marks, link)
    notes([*knowledge_notes(graph), *kind_sentences(graph), *graph.notes])
with evidence, st.container(key="evidence"):
    if focus is not None:
        node_action(graph.channels[focus])
    else:
        input_question(graph)
    clicked = bool(clicked_link(graph, focus))
    stability = link_panel(analysis, graph, *link, clicked) if link else None
if is_thin(graph):
    with evidence if why_first else picture:
        hints_panel(analysis, graph)

tabs = ["Links", "Drivers", "What if", "Frequency", "Over time", "Compare", "Self-check"]
with st.container(key="views"):
    label, tab = open_tab("graph.tab", tabs)
scroll_after_click()
with tab, problems_shown():
    if label == "Links":
        links_tab(graph, view.threshold, focus, stability)
    elif label == "Drivers":
        drivers_tab(graph, view.threshold, focus)
    elif label in ("What if", "Frequency"):
        if fitted := with_model(analysis, graph):
            (what_if_tab if label == "What if" else frequency_tab)(analysis, fitted)
    elif label == "Over time":
        time_tab(analysis, graph)
    elif label == "Compare":
        compare_tab(analysis, graph.notes)
    else:
        check_tab(analysis, graph)
look_for_moving_delays(graph, analysis.key)
