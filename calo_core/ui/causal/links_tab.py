"""The heatmap and the table of the links above the threshold."""

import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.causal.stability import Stability
from calo_core.data.wording import counted
from calo_core.figures.causal.findings import links_in_words
from calo_core.figures.causal.matrix import links_matrix_figure
from calo_core.figures.graph.network import shown_links
from calo_core.ui.causal.selection import choose_link
from calo_core.ui.export import show
from calo_core.ui.widgets import MOST_ROWS, bar, fresh_key, halves, renew, table


def links_tab(
    graph: CausalGraph, threshold: float, focus: int | None, stability: Stability | None
) -> None:
    left, right = halves([2, 3])
    with left:
        show(links_matrix_figure(graph, threshold, focus).captioned(), "matrix")
        if graph.echoes:
            with st.expander(f"Set aside ({len(graph.echoes):,})"):
                table(graph.echo_edges()[["source", "target", "reason"]])
    links = shown_links(graph, threshold, focus)
    if links.empty:
        right.caption("No link is above the threshold." if graph.drawn().any() else "No links.")
        return
    cut = f" The strongest {MOST_ROWS:,} are listed; the graph's CSV has all."
    cut *= len(links) > MOST_ROWS
    right.caption(f"{counted(len(links), 'link')}. Click one to see its evidence.{cut}")
    links, key = links.head(MOST_ROWS), fresh_key("links")

    def select() -> None:
        for row, _ in st.session_state[key].selection.cells:
            choose_link(links.iloc[row][["source", "target"]].tolist())
        renew("links")  # A click on a cell that is still selected would not be reported.

    shown = links_in_words(graph, links.drop(columns="reason"))
    if stability:
        shown["stability"] = stability.shares[graph.pairs_of(links)]
    strength = bar("%.2g", float(links.score.max()), f"Strength ({graph.unit})")
    with right, st.container(key="links-table"):
        formats = {"score": strength, "stability": "percent"}
        table(shown, formats, key=key, on_select=select, selection_mode="single-cell")
