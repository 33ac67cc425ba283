"""Why: heatmaps of the evidence, compared across cases, classes and runs."""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from calo_core.figures.explain.explained import AT_CHANCE, basis, finding, remarks
from calo_core.figures.explain.explanations import explained_view, sought_for
from calo_core.runs.saved import saved_runs
from calo_core.ui.explain import comparing, runs, tabs
from calo_core.ui.explain.options import frame_options, method_options
from calo_core.ui.explain.subject import Pending, open_subject
from calo_core.ui.export import show
from calo_core.ui.state import current_data
from calo_core.ui.text import headline, notes, subhead
from calo_core.ui.train.starter import is_for, is_training
from calo_core.ui.widgets import QUIET, open_tab, row, switch
from calo_core.ui.work import has_stopped

data, training, records = current_data(), is_training(), saved_runs()
fitting = runs.fitting_runs(records, data)
run = runs.current_run(fitting, data)
if run is None or (training and is_for(data)):
    runs.offer_training(data, records, training)
    st.stop()

record, rivals = fitting[run], runs.rivals_of(run, fitting, data)
heading = st.empty()
with row():
    mode = switch("Compare", "explain.mode", comparing.modes_for(record, rivals), **QUIET)
    controls = st.container(horizontal=True)
with row():
    picks = st.container(horizontal=True)
    options = st.popover("Run and options", icon=":material/tune:")
with options:
    runs.run_control(fitting, run)
    method, every_case = method_options(record.source.is_of(data) and record.has_held_out_cases)

with st.container():
    try:
        subject = open_subject(run, data, method, every_case)
        with options:
            subject = frame_options(subject)
        if mode == "averages":
            title = "the evidence" if subject.book.number else "each class's evidence"
            title = AT_CHANCE if subject.book.at_chance else f"Where {title} usually lies"
            headline(title, basis(subject.book, method), heading)
            tabs.class_averages(subject)
            st.stop()
        with picks:
            comparing.pick_buttons(subject.book, single=mode != "cases")
        if mode == "cases":
            subject = comparing.compare_cases(subject, controls)
        elif mode == "classes":
            subject = comparing.compare_classes(subject, controls)
        else:
            subject = comparing.compare_runs(subject, controls, rivals, data)
        if not subject.chosen:
            headline("Choose what to compare", "Pick from the list, or press a button.", heading)
            st.stop()
        view = explained_view("maps", subject)
    except Pending:
        with heading:
            if has_stopped("explain."):
                headline("Stopped before the evidence was weighed", data.name)
            else:
                headline("Weighing the evidence", "It goes on if you switch page or refresh.")
        st.stop()

headline(finding(view.panels[0], subject.frame), basis(subject.book, method), heading)
with st.container():
    caption = f"{view.detail} Drag to zoom all; double-click to reset."
    show(view.figure, "comparison", caption=caption)
    sought = sought_for(subject, view.panels)
    notes(remarks(view.panels, subject.frame) + (sought.sentences if sought else []))
    on_show = {panel.about["predicted"] for panel in view.panels}
    if sought and not on_show >= {panel.about["predicted"] for panel in sought.panels}:
        subhead(sought.figure.title, "Typical cases of the other classes, on a scale of their own.")
        show(sought.figure, "sought")


def of_one(tab: Callable[..., None]) -> Callable[[], None]:
    return lambda: tab(tabs.one_of(subject, view.panels))


views = {
    "Local correlations": of_one(tabs.local_tab),
    "Causal links": of_one(tabs.links_tab),
    "Second opinions": of_one(tabs.opinions_tab),
    "Can I trust this map?": of_one(tabs.trust_tab),
    "Channels": lambda: tabs.channels_tab(subject),
}
with suppress(Pending):
    open_tab("explain.tab", views)
