"""Whether the links change: along the data, between two periods, or between two classes."""

from typing import Any

import numpy as np
import streamlit as st

from calo_core.causal.contrast import period_marks
from calo_core.causal.diagnosis import CLASSES, OVER_TIME
from calo_core.causal.graph import CausalGraph
from calo_core.causal.knowledge import Knowledge
from calo_core.figures.graph.network import default_view
from calo_core.questions.periods.figures import moment_texts, period_figure, scrubber
from calo_core.ui.answers import answered, controls, question_tab, result_of
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis, classes_of
from calo_core.ui.export import show
from calo_core.ui.network import Stage, live_graph, recall_view
from calo_core.ui.state import kept, page_scope
from calo_core.ui.text import notes, subhead
from calo_core.ui.widgets import halves, labelled, row, select, switch

_MARKS = 40


def changes_tab(analysis: Analysis, graph: CausalGraph, band: Any) -> None:
    """Classes are compared in the `band`, if one is chosen."""
    classes = classes_of(analysis.data)
    with row("bottom", gap="medium"):
        views = [*[CLASSES] * (len(classes) > 1), OVER_TIME, "Two periods"]
        if (view := switch("Compare", "graph.changes", views)) == OVER_TIME:
            asked = controls("over-time", analysis, graph)
        elif view == CLASSES:
            first = select("First class", "compare.first", classes)
            second = select("Second class", "compare.second", [c for c in classes if c != first])
            asked = {"classes": [first, second], "band": band}
        else:
            asked = {"periods": _periods(analysis)}
    if view == OVER_TIME:
        _over_time(analysis, graph, asked)
    else:
        question_tab("halves", analysis, graph, **asked)


def _over_time(analysis: Analysis, graph: CausalGraph, asked: dict[str, Any]) -> None:
    if not (answer := answered("over-time", analysis, graph, **asked)):
        return
    subhead(answer.sentence, answer.detail)
    if answer.figures:
        result, key = result_of("over-time", analysis, graph, **asked), (analysis.key, repr(asked))
        drawing, slider = cached(("scrubber", key), lambda: scrubber(result, graph))
        view, period = recall_view("time.view", drawing, slider, default_view(drawing))
        left, right = halves()
        with left:
            figure = period_figure(result, drawing, slider, view, period, page_scope())
            live_graph(Stage("time", "time.view", key, drawing, slider, view, period, figure))
        with right:
            show(answer.figures["link_time"].captioned(), "link-time")
    notes(answer.notes)


def _periods(analysis: Analysis) -> list[int]:
    """The start and the stop of each."""
    data, knowledge = analysis.data, Knowledge.of(analysis.options.get("knowledge"))
    edges = cached(("marks", analysis.key), lambda: period_marks(data, knowledge, _MARKS))
    marks, (start, middle, stop) = np.unique(edges), edges[:: _MARKS // 2]
    timed = data.times is not None and len(data.cases) == 1
    moments = data.times[0][np.minimum(marks, stop - 1)] if data.times and timed else marks
    texts = dict(zip(marks.tolist(), moment_texts(moments), strict=True))
    if len(set(texts.values())) < len(texts):  # the control tells its stops apart by their text
        texts = {mark: f"step {mark:,}" for mark in texts}
    ends: list[int] = []
    for name, usual in (("First", (start, middle)), ("Second", (middle, stop))):
        choice = kept(f"compare.{name}.{stop - start}", usual, among=texts)
        ends += st.select_slider(f"{name} period", value=usual, **labelled(texts), **choice)
    return ends
