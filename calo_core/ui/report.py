"""The pieces of the Report page."""

from functools import partial

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.base.names import file_name
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.data.wording import counted
from calo_core.figures.answer import Answer
from calo_core.figures.causal.findings import graph_title
from calo_core.figures.report.document import Report
from calo_core.questions import sections
from calo_core.questions.registry import QUESTIONS
from calo_core.runs.saved import load_run, saved_runs
from calo_core.runs.uploads import given_name
from calo_core.ui.answers import answered, last_asked
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.causes.inquiry import Inquiry
from calo_core.ui.export import zip_control
from calo_core.ui.network import staged
from calo_core.ui.state import kept, workspace
from calo_core.ui.text import escaped, problems_shown, subhead
from calo_core.ui.train.controls import chosen_device
from calo_core.ui.widgets import download, select
from calo_core.ui.work import progress_bar


def chosen_sections(data: Dataset, analysis: Analysis) -> list[Answer | None]:
    """None stands for a part that is still being computed."""
    st.caption("Also include")
    ticked = [
        question
        for name, question in QUESTIONS.items()
        if st.checkbox(question.title, **kept(f"report.{name}", False))
    ]
    run = _run_section(data)
    source, options = workspace().current, workspace().options
    named = [given_name(upload) for upload in source] if isinstance(source, list) else source
    key = "report data", data.digest, repr((named, options))
    parts: list[Answer | None] = [cached(key, lambda: sections.data_section(data, named, options))]
    graph = None
    try:
        graph = analysis.graph()
        parts.append(_graph_section(analysis, graph) if graph else None)
    except CaloError as error:
        st.info(f"The report has no graph. {escaped(error)}")
    for question in ticked:
        with problems_shown():
            if question.name == "causes":  # Its page has controls of its own.
                found = (inquiry := Inquiry.as_left(data)).result()
                parts.append(inquiry.answer(found) if found else None)
            elif graph:
                name = question.name
                answer = answered(name, analysis, graph, **last_asked(name, analysis))
                parts.append(answer and answer.within(analysis.scope(question)))
    return [*parts, *run]


def _graph_section(analysis: Analysis, graph: CausalGraph) -> Answer:
    data = analysis.data
    stage = staged(graph, analysis.key, "graph", graph_title(graph, data.name))
    section = partial(sections.graph_section, data, graph, stage.figure, stage.view.threshold)
    return cached(
        ("report graph", analysis.key, repr(stage.view)), lambda: section(analysis.selection)
    )


def _run_section(data: Dataset) -> list[Answer]:
    records = {id: r for id, r in saved_runs().items() if r.source.is_of(data)}
    if not records:
        return []
    titles = {"": "None"} | {id: record.title for id, record in records.items()}
    id = select("Trained model", "report.run", titles, next(iter(records)))
    if not id:
        return []
    parts = [sections.run_section(records[id])]
    if st.checkbox("Its Grad-CAM heatmaps", **kept("report.evidence", False)):
        with progress_bar() as progress:
            key = "report evidence", id, data.digest
            run = partial(load_run, id, device=chosen_device())
            parts.append(cached(key, lambda: sections.evidence_section(run(), data, progress)))
    return parts


def download_controls(report: Report) -> None:
    name = file_name(f"{report.title[:80]} report")
    download("Download the report", report.html, name, "html", type="primary")
    zip_control(report, name)


def outline(report: Report) -> None:
    for section in report.sections:
        counts = counted(len(section.figures), "figure"), counted(len(section.tables), "table")
        with st.container(border=True):
            subhead(section.sentence, " · ".join([section.heading, *counts]))
    st.caption("The report ends with this code")
    st.code(report.code, "python", wrap_lines=True)
