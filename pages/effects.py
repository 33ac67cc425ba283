"""How much: what a push does, what a change did, and what comes next."""

import streamlit as st

from calo_core.questions.registry import QUESTIONS
from calo_core.ui import widgets
from calo_core.ui.answers import answered, controls, show_answer
from calo_core.ui.causal.controls import analysis_controls, found_graph, with_model
from calo_core.ui.state import current_data, set_page_scope
from calo_core.ui.text import headline

data, heading = current_data(), st.empty()
with widgets.row():
    titles = {name: each.title for name, each in QUESTIONS.items() if each.page == "effects"}
    name = widgets.switch("Question", "effects.question", titles, **widgets.QUIET)
    analysis = analysis_controls(data)
needs_graph, graph = QUESTIONS[name].needs_graph, None
set_page_scope(analysis.scope(QUESTIONS[name]))
headline(titles[name], data.name, heading)
if needs_graph and not (graph := with_model(analysis, found_graph(analysis, heading))):
    st.stop()

with widgets.row("bottom"):
    asked = controls(name, analysis, graph)
if answer := answered(name, analysis, graph, **asked):
    headline(answer.sentence, f"{data.name} · {answer.detail}", heading)
    show_answer(answer)
