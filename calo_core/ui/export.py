"""Showing a figure, always with the one export control."""

import secrets
from typing import Any

import streamlit as st

from calo_core.base.names import file_name
from calo_core.figures.figure import IMAGES, Figure
from calo_core.figures.report.document import Report
from calo_core.ui.components import component
from calo_core.ui.routes import on_screen
from calo_core.ui.state import page_scope

_FORMATS = {
    "png": ("PNG", "image, 300 dpi"),
    "svg": ("SVG", "vector"),
    "pdf": ("PDF", "vector"),
    "html": ("HTML", "interactive, offline"),
    "csv": ("CSV", "the data"),
    "graphml": ("GraphML", "for graph tools"),
    "npz": ("NPZ", "NumPy arrays"),
}
_TOOLBAR = {"displayModeBar": False, "doubleClick": "reset"}


def show(figure: Figure, key: str, *, caption: str = "", **chart_options: Any) -> Any:
    """Draw `figure`; options such as `on_select` go to `st.plotly_chart`. `key` is a slug."""
    with st.container(key=f"figure-{key}", gap=None):
        export_control(figure.within(page_scope()), key, caption)
        spec = figure.spec(titled=False)
        return st.plotly_chart(spec, key=f"plot-{key}", config=_TOOLBAR, **chart_options)


def export_control(figure: Figure, key: str, caption: str = "") -> None:
    """The menu, at the top right of its container. Files are made only when asked for."""
    offered = (*IMAGES, *figure.writers)
    component("export")(
        key=f"export-{key}",
        data={
            "address": _address(figure, key),
            "name": file_name(figure.title[:80]),
            "formats": [[suffix, *_FORMATS[suffix]] for suffix in offered],
            "caption": caption,
            "plot": f"st-key-figure-{key}",
        },
    )


def zip_control(report: Report, name: str) -> None:
    """One button for all of a report's figures, as images too, and tables."""
    data = {"address": _address(report, "report"), "name": name, "zip": True}
    component("export")(key="export-all", data=data, width="content")


def _address(shown: Figure | Report, key: str) -> str:
    kept = st.session_state.setdefault("figures", {})
    secret = kept[key][0] if key in kept else secrets.token_urlsafe(16)
    kept[key] = secret, shown
    on_screen[secret] = shown
    return f"/calo/export/{secret}"
