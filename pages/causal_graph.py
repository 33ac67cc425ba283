"""What drives what, and after how long."""

from functools import partial

import streamlit as st

from calo_core.causal.diagnosis import is_thin
from calo_core.figures.causal import findings
from calo_core.questions.spectra.bands import Rhythms
from calo_core.ui import widgets
from calo_core.ui.answers import answered, question_tab, result_of, show_answer, tabs_of
from calo_core.ui.cache import cached
from calo_core.ui.causal import selection
from calo_core.ui.causal.band import band_control
from calo_core.ui.causal.changes_tab import changes_tab
from calo_core.ui.causal.controls import analysis_controls, found_graph, with_model
from calo_core.ui.causal.hints import hints_panel, self_check_note
from calo_core.ui.causal.knowledge import input_question, knowledge_notes, node_action
from calo_core.ui.causal.link_panel import link_panel
from calo_core.ui.causal.links_tab import links_tab
from calo_core.ui.data.upload import upload_control
from calo_core.ui.export import show
from calo_core.ui.lags.moving import look_for_moving_delays, moving_marks, moving_note
from calo_core.ui.network import live_graph, staged
from calo_core.ui.state import current_data
from calo_core.ui.text import headline, notes, problems_shown

data, heading = current_data(), st.empty()
with widgets.row():
    analysis = analysis_controls(data)
    band = band_control(Rhythms(analysis.data.step))
    focus = selection.focus_control(analysis.data.channels)
    st.space("stretch")
    with widgets.menu("Open a file", "upload_file", key=f"open-{widgets.fresh_key('upload')}"):
        upload_control()
graph = found_graph(analysis, heading)

shown, key, rhythm = graph, analysis.key, None
title = findings.graph_title(graph, data.name)
finding = findings.main_finding(graph) if focus is None else findings.drivers_finding(graph, focus)
with st.container(), problems_shown():
    if band and (fitted := with_model(analysis, graph)):
        rhythm = answered("frequency", analysis, fitted, band=band)
    if rhythm and fitted:
        spectra, key = result_of("frequency", analysis, fitted), (str(key), str(band))
        shown = cached(("band", key), lambda: spectra.band(band))
        finding = title = rhythm.sentence
headline(finding, f"{data.name} · {rhythm.detail if rhythm else findings.basis(graph)}", heading)

clicked = selection.clicked_link(graph, focus)
# Beside an empty graph, why it is empty matters more than a pair that the user has not asked for.
why_first = is_thin(graph) and not graph.drawn().any() and not clicked
link = clicked if why_first or rhythm else selection.selected_link(graph, focus)
picture, evidence = widgets.halves([2, 1])
with picture:
    marks, like = moving_marks(graph, analysis.key), spectra.graph if rhythm else None
    stage = staged(shown, key, "band" if rhythm else "graph", title, focus, marks=marks, like=like)
    live_graph(stage, link, partial(selection.follow_click, graph.channels))
    moving_note(graph, marks, link)
    usual = [*knowledge_notes(graph), *findings.kind_sentences(graph), *graph.notes]
    notes([*rhythm.notes, *usual] if rhythm else usual)
    with problems_shown():
        self_check_note(analysis, graph)
with evidence:
    if rhythm:
        show(rhythm.figures["spectra"], "spectra")
    elif focus is None:
        input_question(graph)
    else:
        asked = {"target": graph.channels[focus], "threshold": stage.view.threshold}
        if drivers := answered("drivers", analysis, graph, **asked):
            show_answer(drivers)
        node_action(graph.channels[focus])
    with st.container(key="evidence"):
        stability = link_panel(analysis, graph, link, bool(clicked)) if link else None
if is_thin(graph):
    with evidence if why_first else picture:
        hints_panel(analysis, graph)


def links() -> None:
    links_tab(shown, stage.view.threshold, focus, stability)
    if focus is None and not rhythm and graph.holds().any():
        question_tab("drivers", analysis, graph, threshold=stage.view.threshold)


with st.container(key="views"):
    views = {"Links": links, "Changes": lambda: changes_tab(analysis, graph, band)}
    widgets.open_tab("graph.tab", views | tabs_of("graph", analysis, graph))
selection.scroll_after_click()
look_for_moving_delays(graph, analysis.key)
