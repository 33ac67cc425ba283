"""After how long each link acts, and whether that changes: the Sparse Attention Transformer."""

from functools import partial

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.evaluate.truth import score_graph
from calo_core.figures.causal.findings import basis, graph_title, kind_sentences
from calo_core.questions.lags.captions import delay_marks, delay_table, lags_finding
from calo_core.questions.lags.rivals import VERDICT_COLORS, missed_marks
from calo_core.ui.cache import cached
from calo_core.ui.causal.knowledge import knowledge_notes
from calo_core.ui.data.upload import open_question
from calo_core.ui.lags import tabs
from calo_core.ui.lags.controls import (
    current_system,
    fitted,
    model_controls,
    papers_system,
    simulator_control,
)
from calo_core.ui.lags.link_panel import chosen_link, follow_click, link_panel
from calo_core.ui.lags.truth import (
    current_truth,
    papers_result,
    ranking_view,
    truth_scores,
    truth_upload,
)
from calo_core.ui.network import live_graph
from calo_core.ui.state import current_data, kept, open_tab
from calo_core.ui.text import headline, notes, problems_shown

data = current_data()
truth = current_truth(data)
heading = st.empty()
with st.container(horizontal=True, vertical_alignment="center"):
    analysis = model_controls(data)
    asked = truth is not None and bool(truth.upload or current_system())
    marked = truth is not None and st.toggle("Mark the true links", **kept("lags.marked", asked))
    st.space("stretch")
    simulator_control()

with st.container():
    open_question()
    try:
        sat = fitted(analysis, heading)
    except CaloError:
        with heading:
            headline("No model can be fitted", data.name)
        raise
if sat is None:
    st.stop()
graph, kinds = sat.graph, None
finding, detail = lags_finding(sat), basis(graph)
delays = cached(("delays", analysis.key), partial(delay_table, sat)) if graph.alpha else None
marks = {} if delays is None else delay_marks(sat, delays)
if truth and marked:
    verdicts = score_graph(graph, truth.links).verdicts()
    kinds = {name.capitalize(): (mask, VERDICT_COLORS[name]) for name, mask in verdicts.items()}
    marks |= missed_marks(graph, truth.links, verdicts["missed"])
    detail += " " + ", ".join(f"{mask.sum()} {name}" for name, mask in verdicts.items()) + "."
# The paper's set-up is too short for most links to pass a test. It is about their order.
with st.container():
    if truth and (system := papers_system()) and (graphs := tabs.rival_graphs(analysis, graph)):
        ranking_view(graphs, truth)
        if result := papers_result(system, graph.method):
            finding, detail = result[0], f"{result[1]} {detail}"
with heading:
    headline(finding, f"{data.name} · {detail}")

link = chosen_link(graph)
names = [graph.channels[end] for end in link]
picture, lags = st.columns([3, 2], gap="large")
with picture:
    live_graph(
        graph,
        (analysis.key, marked, truth and truth.upload),
        "sat",
        graph_title(graph, data.name),
        kinds=kinds,
        marks=marks,
        selected=link,
        on_click=partial(follow_click, graph.channels),
    )
with lags:
    link_panel(sat, analysis.key, link)
# The paper's weakness belongs on the first screen, where its shorter panel leaves room.
with picture if graph.alpha else lags:
    notes([*knowledge_notes(graph), *kind_sentences(graph), *graph.notes])

labels = [
    "Delays",
    "Attention",
    "Causation matrix",
    "Forecasts",
    "Three methods",
    "Against the truth",
]
label, tab = open_tab("lags.tab", labels)
with tab, problems_shown():
    if label == "Delays":
        tabs.delays_tab(delays, int(graph.holds().sum()))
    elif label == "Attention":
        tabs.attention_tab(sat, analysis.key, *names)
    elif label == "Causation matrix":
        tabs.causation_tab(sat)
    elif label == "Forecasts":
        tabs.forecast_tab(sat, *names)
    elif label == "Three methods":
        if graphs := tabs.rival_graphs(analysis, graph):
            tabs.methods_tab(graphs)
    else:
        if truth and (graphs := tabs.rival_graphs(analysis, graph)):
            truth_scores(graphs, truth, analysis.key)
        truth_upload(data, truth)
