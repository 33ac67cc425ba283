"""By how much, and when, a push on one channel moves the others."""

import streamlit as st

from calo_core.ui import widgets
from calo_core.ui.answers import answered, controls, show_answer, tabs_of
from calo_core.ui.causal.controls import analysis_controls, found_graph, with_model
from calo_core.ui.state import current_data
from calo_core.ui.text import headline

data, heading = current_data(), st.empty()
with widgets.row("bottom"):
    push = widgets.row("bottom", width="content")
    analysis = analysis_controls(data)
graph = found_graph(analysis, heading)

headline("Following a push", data.name, heading)
if fitted := with_model(analysis, graph):
    with push:
        asked = controls("what-if", analysis, fitted)
    if answer := answered("what-if", analysis, fitted, **asked):
        headline(answer.sentence, f"{data.name} · {answer.detail}", heading)
        show_answer(answer)
    widgets.open_tab("effects.tab", tabs_of("effects", analysis, fitted))
