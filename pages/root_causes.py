"""Where a fault began, and how it spread."""

from functools import partial

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.data.reactor import REACTOR
from calo_core.figures.causal.findings import choices_text
from calo_core.questions.root_causes.answer import CHANGED, EPISODES, RANKING
from calo_core.questions.root_causes.spans import on_own_clock
from calo_core.questions.root_causes.timelines import prediction_figure
from calo_core.ui import widgets
from calo_core.ui.answers import show_table
from calo_core.ui.causal.knowledge_panel import knowledge_control
from calo_core.ui.causes import controls
from calo_core.ui.causes.inquiry import SYMPTOM, Inquiry
from calo_core.ui.data.upload import attempt, open_question
from calo_core.ui.export import show
from calo_core.ui.state import current_data, set_page_scope, workspace
from calo_core.ui.text import escaped, headline, notes, subhead

data = current_data()
inquiry = Inquiry.as_left(data)
set_page_scope(choices_text(inquiry.options))
heading, row = st.empty(), widgets.row()
with row:
    looks = {"placeholder": "Where was it noticed?", "width": 230, **widgets.QUIET}
    widgets.select("Symptom", SYMPTOM, data.channels, None, **looks)
with st.container():
    open_question()
    try:
        found = inquiry.result()
        words = (found.sentence, found.basis) if found else ("Looking for the cause", "")
    except CaloError as error:
        # The series and the controls stay, as they are the way out.
        found, words = None, ("No cause can be looked for", "")
        st.error(escaped(error), icon=":material/error:")
headline(words[0], " · ".join(filter(None, [inquiry.name, words[1]])), heading)

with row:
    if not inquiry.second:
        controls.episode_control(found)
        controls.period_control(data, found)
        case = controls.shown_case(data, found)
    controls.second_file_control(inquiry)
    knowledge_control(data, data.channels)
    channels = controls.chosen_channels(data.channels, found)
    if not workspace().files and data.name != REACTOR:
        st.space("stretch")
        st.button("Open an example with a fault", on_click=attempt, args=(REACTOR, {}))
if not inquiry.second:
    controls.recording(on_own_clock(data), case, channels, found)
if not found:
    st.stop()


def changed_links() -> None:
    show_table(answer, CHANGED)
    if answer.tables[CHANGED].empty:
        subhead(
            "No link was seen to act differently",
            "A shift or more noise in a channel leaves its links as they were. Telling a change "
            "in a link takes over 30 steps of incident.",
        )


answer, predictions = inquiry.answer(found), partial(prediction_figure, found, channels)
views = {
    "Ranking": lambda: show_table(answer, RANKING),
    "Against prediction": lambda: show(predictions(), "predictions"),
    "Order of onset": lambda: show(answer.figures["onsets"], "onsets"),
    "Spread": lambda: show(answer.figures["spread"], "spread"),
    "Changed links": changed_links,
}
if found.others:
    views["Episodes"] = lambda: show_table(answer, EPISODES)
if inquiry.second:
    views.pop("Against prediction")()
notes(answer.notes)
if found.abnormal:
    widgets.open_tab("causes.tab", views)
