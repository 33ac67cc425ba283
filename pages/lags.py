"""After how long each link acts, and whether that changes: the Sparse Attention Transformer."""

from functools import partial

import streamlit as st

from calo_core.evaluate.truth import score_graph
from calo_core.figures.causal.findings import basis, graph_title, kind_sentences
from calo_core.questions.lags.captions import delay_marks, delay_table, lags_finding
from calo_core.questions.lags.rivals import VERDICT_COLORS, missed_marks
from calo_core.ui import widgets
from calo_core.ui.cache import cached
from calo_core.ui.causal.knowledge import knowledge_notes
from calo_core.ui.causal.selection import scroll_after_click
from calo_core.ui.lags import controls, link_panel, tabs, truth
from calo_core.ui.network import live_graph, staged
from calo_core.ui.state import current_data, kept
from calo_core.ui.text import headline, notes

data = current_data()
known, heading = truth.current_truth(data), st.empty()
with widgets.row():
    chooser = st.container(width="content")
    analysis = controls.model_controls(data)
    asked = known is not None and bool(known.upload or controls.current_system())
    marked = known is not None and st.toggle("Mark the true links", **kept("lags.marked", asked))
    st.space("stretch")
    controls.simulator_control()
sat = controls.fitted(analysis, heading)

graph, kinds = sat.graph, None
finding, detail = lags_finding(sat), basis(graph)
delays = cached(("delays", analysis.key), partial(delay_table, sat)) if graph.alpha else None
marks = {} if delays is None else delay_marks(sat, delays)
if known and marked:
    verdicts = score_graph(graph, known.links).verdicts()
    kinds = {name.capitalize(): (mask, VERDICT_COLORS[name]) for name, mask in verdicts.items()}
    marks |= missed_marks(graph, known.links, verdicts["missed"])
    detail += " " + ", ".join(f"{mask.sum()} {name}" for name, mask in verdicts.items()) + "."
# The paper's set-up is too short for most links to pass a test. It is about their order.
with st.container():
    system = controls.papers_system()
    if known and system and (graphs := tabs.rival_graphs(analysis, graph)):
        truth.ranking_view(graphs, known)
        finding, detail = truth.papers_result(system, graph.method) or (finding, detail)
headline(finding, f"{data.name} · {detail}", heading)

link = link_panel.chosen_link(graph)
names = [graph.channels[end] for end in link]
with chooser:
    link_panel.link_control(graph, link)
attention, lags = st.container(key="evidence").columns([1, 1], gap="large")
with attention:
    link_panel.attention_panel(sat, analysis.key, *names)
with lags:
    link_panel.delay_panel(sat, analysis.key, link)
# The paper's weakness belongs on the first screen, where its shorter panel leaves room.
with st.container() if graph.alpha else lags:
    notes([*knowledge_notes(graph), *kind_sentences(graph), *graph.notes])


def links() -> None:
    picture, listing = widgets.halves()
    with picture:
        key, title = (analysis.key, marked, known and known.upload), graph_title(graph, data.name)
        stage = staged(graph, key, "sat", title, kinds=kinds, marks=marks)
        live_graph(stage, link, partial(link_panel.follow_click, graph.channels))
    with listing:
        tabs.delays_table(delays, int(graph.holds().sum()))


def against_the_truth() -> None:
    if known and (graphs := tabs.rival_graphs(analysis, graph)):
        truth.truth_scores(graphs, known, analysis.key)
    truth.truth_upload(data, known)


views = {
    "Delays": links,
    "Between channels": lambda: tabs.channels_tab(sat, analysis.key),
    "Causation matrix": lambda: tabs.causation_tab(sat),
    "Forecasts": lambda: tabs.forecast_tab(sat, *names),
    "Three methods": lambda: tabs.methods_tab(analysis, graph),
    "Against the truth": against_the_truth,
}
widgets.open_tab("lags.tab", views)
scroll_after_click()
