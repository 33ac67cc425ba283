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

_MOST_ROWS = 2000


def links_tab(
    graph: CausalGraph,
    threshold: float,
    focus: int | None,
    stability: Stability | None,
) -> None:
    left, right = st.columns([5, 6], gap="large")
    with left:
        matrix = links_matrix_figure(graph, threshold, focus)
        show(matrix, "matrix", caption=matrix.title)
        if graph.echoes:
            with st.expander(f"Set aside ({len(graph.echoes):,})"):
                echoes = graph.echo_edges().head(_MOST_ROWS)[["source", "target", "reason"]]
                st.dataframe(echoes.rename(columns=str.capitalize), hide_index=True)
    with right:
        links = shown_links(graph, threshold, focus)
        if links.empty:
            st.caption("No link is above the threshold." if graph.drawn().any() else "No links.")
            return
        cut = f" The strongest {_MOST_ROWS:,} are listed; the graph's CSV has all." * (
            len(links) > _MOST_ROWS
        )
        st.caption(f"{counted(len(links), 'link')}. Click one to see its evidence.{cut}")
        links = links.head(_MOST_ROWS)

        def select() -> None:
            for row, _ in st.session_state["links-table"].selection.cells:
                choose_link(links.iloc[row][["source", "target"]].tolist())

        table = links_in_words(graph, links.drop(columns="reason"))
        if stability:
            table["stability"] = stability.shares[graph.pairs_of(links)]
        table = table[sorted(table, key=lambda column: column == "q_value")]
        strength = st.column_config.ProgressColumn(
            f"Strength ({graph.unit})",
            format="%.2g",
            max_value=float(links.score.max()),
            color="blue",
        )
        st.dataframe(
            table,
            hide_index=True,
            height=min(450, 36 * len(table) + 38),
            key="links-table",
            on_select=select,
            selection_mode="single-cell",
            column_config={
                "source": "Source",
                "target": "Target",
                "lag": "Lag",
                "effect": "Effect",
                "score": strength,
                "confidence": st.column_config.TextColumn(
                    "Sure",
                    help="The chance that the link is direct and, for an arrow, runs this way.",
                ),
                "stability": st.column_config.NumberColumn(
                    "Stable", format="percent", help="The share of the data's parts that show it."
                ),
                "q_value": st.column_config.TextColumn(
                    "q-value", help="The share of chance links at which this one would pass."
                ),
            },
        )
