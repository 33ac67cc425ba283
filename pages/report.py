"""The findings so far as one file, and every figure and table as a zip."""

import streamlit as st

from calo_core.figures.report.document import Report
from calo_core.ui.causal.controls import analysis_controls
from calo_core.ui.report import chosen_sections, download_controls, outline
from calo_core.ui.state import current_data
from calo_core.ui.text import headline
from calo_core.ui.widgets import row

data = current_data()
headline(
    f"A report on {data.name}",
    "One file that opens offline, with the findings, figures, settings and the code that repeats "
    "them. The graph keeps your settings and threshold.",
)
with row():
    analysis = analysis_controls(data)
    downloads = row(key="report-downloads", horizontal_alignment="right")
choices, contents = st.columns([1, 3], gap="large")
with choices:
    sections = chosen_sections(data, analysis)
if not all(sections):
    contents.info("The report can be downloaded once all its parts are there.")
else:
    report = Report(data.name, list(filter(None, sections)))
    with downloads:
        download_controls(report)
    with contents:
        outline(report)
