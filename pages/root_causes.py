"""Where a fault began, and how it spread."""

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.data.reactor import REACTOR
from calo_core.figures.causal.findings import choices_text
from calo_core.ui.causal.knowledge_panel import knowledge_control
from calo_core.ui.causes import controls
from calo_core.ui.causes.inquiry import Inquiry
from calo_core.ui.causes.tabs import evidence_tabs, predictions
from calo_core.ui.data.upload import attempt, open_question
from calo_core.ui.state import current_data, set_page_scope, workspace
from calo_core.ui.text import escaped, headline, notes

data = current_data()
inquiry = Inquiry.as_left(data)
set_page_scope(choices_text(inquiry.keywords))
heading, row = st.empty(), st.container(horizontal=True, vertical_alignment="center")
with row:
    controls.symptom_control(data)

with st.container():
    open_question()
    try:
        found = inquiry.answer()
        words = (found.sentence, found.basis) if found else ("Looking for the cause", "")
    except CaloError as error:
        # The series and the controls stay, as they are the way out.
        found, words = None, ("No cause can be looked for", "")
        st.error(escaped(error), icon=":material/error:")
with heading:
    headline(words[0], " · ".join(filter(None, [inquiry.name, words[1]])))

with row:
    if not inquiry.second:
        controls.period_control(data, found)
        case = controls.shown_case(data, found)
    controls.second_file_control(inquiry)
    knowledge_control(data, data.channels)
    channels = controls.chosen_channels(data.channels, found)
    if not workspace().files and data.name != REACTOR:
        st.space("stretch")
        st.button("Open an example with a fault", on_click=attempt, args=(REACTOR, {}))

if not inquiry.second:
    controls.recording(data, case, channels, found)
elif found:
    predictions(found, channels)
if found:
    notes(found.notes)
    if found.abnormal:
        evidence_tabs(found, channels, data.name, predicted=bool(inquiry.second))
