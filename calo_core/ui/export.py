"""Showing a figure, always with the one export control."""

import secrets
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import streamlit as st

from calo_core.base.names import file_name
from calo_core.figures.figure import IMAGES, Figure
from calo_core.figures.report.document import Report
from calo_core.ui.cache import cached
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
        export_control(figure.within(page_scope()), key, caption or figure.caption)
        spec = figure.spec(titled=False)
        return st.plotly_chart(spec, key=f"plot-{key}", config=_TOOLBAR, **chart_options)


def show_kept(key: str, about: Hashable, draw: Callable[[], Figure]) -> None:
    """`show`, for a figure that is drawn once for each thing that it is `about`."""
    show(cached(("figure", key, about), draw), key)


def show_to_drag(figure: Figure, key: str, times: np.ndarray, dragged: Callable[..., None]) -> None:
    """A drag along the time axis calls `dragged` with its two ends, as values like `times`."""

    def selected() -> None:
        for box in st.session_state[f"plot-{key}"].selection.box[-1:]:
            dragged(*np.sort(np.array(box["x"], "M8[us]" if times.dtype.kind == "M" else float)))

    figure.plot.update_layout(dragmode="select", selectdirection="h")  # type: ignore[union-attr]
    show(figure, key, on_select=selected, selection_mode="box")


def show_beside(ratio: Any = None, **figures: Figure) -> None:
    """Figures by key, in one row."""
    for column, key in zip(st.columns(ratio or len(figures), gap="large"), figures, strict=True):
        with column:
            show(figures[key], key)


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
