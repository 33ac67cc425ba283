"""The pieces of the Report page."""

from functools import partial

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.base.names import file_name
from calo_core.data.dataset import Dataset
from calo_core.data.wording import counted
from calo_core.figures.causal.findings import graph_title
from calo_core.figures.report.document import Report, Section
from calo_core.questions import sections
from calo_core.questions.extras import EXTRAS
from calo_core.runs.saved import load_run, saved_runs
from calo_core.runs.uploads import given_name
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.causal.frequency_tab import last_band
from calo_core.ui.causal.what_if_tab import last_asked
from calo_core.ui.causes.inquiry import causes_sections
from calo_core.ui.export import zip_control
from calo_core.ui.network import graph_as_left
from calo_core.ui.state import kept, page_scope, workspace
from calo_core.ui.text import escaped, problems_shown, subhead
from calo_core.ui.train.controls import chosen_device
from calo_core.ui.work import progress_bar


def chosen_sections(data: Dataset, analysis: Analysis) -> list[Section | None]:
    """None stands for a part that is still being computed."""
    st.caption("Also include")
    extras = [
        name
        for name, extra in EXTRAS.items()
        if st.checkbox(extra.label, **kept(f"report.{name}", False))
    ]
    run = [*causes_sections(data), *_run_section(data)]

    source, options = workspace().current, workspace().options
    named = [given_name(upload) for upload in source] if isinstance(source, list) else source
    key = "report data", data.digest, repr((named, options))
    parts: list[Section | None] = [cached(key, lambda: sections.data_section(data, named, options))]
    try:
        graph = analysis.graph()
    except CaloError as error:
        st.info(f"The report has no graph. {escaped(error)}")
        return parts + run
    if graph is None:
        return [None]
    view, network = graph_as_left(graph, analysis.key, "graph", graph_title(graph, data.name))
    parts.append(
        cached(
            ("report graph", analysis.key, repr(view)),
            lambda: sections.graph_section(
                analysis.data, graph, network, view.threshold, analysis.selection
            ),
        )
    )
    questions = {"what-if": last_asked(graph), "frequency": {"band": last_band(graph)}}
    for name in extras:
        extra = EXTRAS[name]
        with problems_shown():
            asked = questions.get(name, {})
            task = partial(extra.compute, analysis.data, graph, **asked)
            result = analysis.result(f"report-{name}", task, extra.runs, repr(asked))
            if result is None:
                parts.append(None)
            else:
                key = "report extra", name, repr((analysis.key, asked))
                parts.append(cached(key, partial(extra.section, result)).within(page_scope()))
    return parts + run


def _run_section(data: Dataset) -> list[Section]:
    records = {id: r for id, r in saved_runs().items() if r.source.is_of(data)}
    if not records:
        return []
    id = st.selectbox(
        "Trained model",
        ["", *records],
        format_func=lambda id: records[id].title if id else "None",
        **kept("report.run", next(iter(records)), among=["", *records]),
    )
    if not id:
        return []
    parts = [sections.run_section(records[id])]
    if st.checkbox("Its Grad-CAM heatmaps", **kept("report.evidence", False)):
        from calo_core.questions.networks import evidence_section

        with progress_bar() as progress:
            key = "report evidence", id, data.digest
            run = partial(load_run, id, device=chosen_device())
            parts.append(cached(key, lambda: evidence_section(run(), data, progress)))
    return parts


def download_controls(report: Report) -> None:
    name = file_name(f"{report.title[:80]} report")
    st.download_button(
        "Download the report",
        report.html,
        f"{name}.html",
        "text/html",
        type="primary",
        icon=":material/description:",
        on_click="ignore",
    )
    zip_control(report, name)


def outline(report: Report) -> None:
    for section in report.sections:
        counts = counted(len(section.figures), "figure"), counted(len(section.tables), "table")
        with st.container(border=True):
            subhead(section.finding, " · ".join([section.heading, *counts]))
    st.caption("The report ends with this code")
    st.code(report.code, "python", wrap_lines=True)
