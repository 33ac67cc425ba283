"""The folded-away settings."""

from dataclasses import replace

import streamlit as st

from calo_core.explain.methods import METHODS
from calo_core.figures.explain.heatmaps import MOST_COLUMNS, MOST_ROWS
from calo_core.ui.explain.subject import Subject
from calo_core.ui.state import kept
from calo_core.ui.widgets import select, several

_METHOD_HELP = (
    "**Grad-CAM** resolves single time steps. **As published**, it averages the gradient over "
    "time and is coarser. **Integrated Gradients** and **occlusion** are slower second opinions."
)


def method_options(has_test_cases: bool) -> tuple[str, bool]:
    """The method, and whether to offer training cases too."""
    method = select("Method", "explain.method", METHODS, help=_METHOD_HELP)
    every_case = has_test_cases and st.toggle(
        "Include training cases",
        help="The network has seen their labels, so its answers there are flattering.",
        **kept("explain.every_case", False),
    )
    return method, every_case


def frame_options(subject: Subject) -> Subject:
    frame, span = subject.frame, None
    usual = "All" if len(frame.channels) <= MOST_ROWS else f"The top {MOST_ROWS}"
    help = "The rows to draw. Exported data always holds every channel."
    names = several(
        "Channels",
        "explain.channels",
        frame.channels,
        max_selections=40,
        placeholder=usual,
        help=help,
    )
    longest = max(case.shape[1] for case in subject.book.data.cases)
    if longest > MOST_COLUMNS:
        whole, help = (0, longest - 1), f"Up to {MOST_COLUMNS:,} steps are drawn in full detail."
        choice = kept(f"explain.span.{longest}", whole)
        first, last = st.slider("Time steps", *whole, whole, help=help, **choice)
        span = None if (first, last) == whole else (first, last + 1)
    rows = sorted(map(frame.channels.index, names))
    return replace(subject, axes=replace(frame, rows=rows, span=span))
