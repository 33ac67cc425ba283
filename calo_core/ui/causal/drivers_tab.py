"""The main drivers, what drives one channel, and the pairs that have no direction."""

import streamlit as st

from calo_core.causal.drivers import drivers_of
from calo_core.causal.graph import CausalGraph
from calo_core.causal.same_step import same_step_pairs
from calo_core.data.wording import counted
from calo_core.figures.causal.drivers import ranking_figure
from calo_core.figures.causal.findings import (
    NAMED_PAIRS,
    hidden_drivers_text,
    hidden_text,
    same_step_sentences,
)
from calo_core.figures.theme import channel_label
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.state import kept
from calo_core.ui.text import escaped, notes, subhead


def drivers_tab(graph: CausalGraph, threshold: float, focus: int | None, scope: str) -> None:
    if not graph.holds(threshold).any():
        reason = hidden_text(graph, threshold) or "There is no link."
        st.caption(f"{reason} That leaves no drivers to rank.")
        return
    figure = ranking_figure(graph, threshold)
    ranking = figure.data()
    left, right = st.columns(2, gap="large")
    with left:
        first = ranking.iloc[0]
        subhead(
            f"{channel_label(first.channel)} is the main driver",
            f"It drives {counted(first.drives, 'channel')} directly, and "
            f"{first.reaches - first.drives or 'no'} more through those. {figure.note}",
        )
        show(figure.within(scope), "drivers")
    with right:
        most_driven = ranking.channel[ranking.driven_by.idxmax()]
        default = most_driven if focus is None else graph.channels[focus]
        choice = kept(f"graph.driven.{focus}", default, among=graph.channels)
        channel = st.selectbox("What drives this channel?", graph.channels, **choice)
        drivers = drivers_of(graph, channel, threshold)
        if hidden := hidden_drivers_text(graph, channel, threshold):
            st.caption(escaped(hidden))
        elif drivers.empty:
            st.caption(f"No other channel is seen to drive {escaped(channel)}.")
        if drivers.empty:
            return
        st.dataframe(
            drivers[["source", "delay", "score", "through"]].replace({"through": {"": "direct"}}),
            hide_index=True,
            column_config={
                "source": "Driver",
                "delay": "Lag",
                "score": st.column_config.NumberColumn(
                    f"Strength ({graph.unit})", format="%.2g", help="Of the path's weakest link."
                ),
                "through": "Through",
            },
        )


def graph_notes(analysis: Analysis, graph: CausalGraph) -> None:
    """What was adjusted, and which channels move together within one step."""
    if graph.method != "te":
        notes(graph.notes)
        return
    pairs = cached(("same step", analysis.key), lambda: same_step_pairs(analysis.data, graph))
    notes([*graph.notes, *same_step_sentences(pairs)])
    if len(pairs) > NAMED_PAIRS:
        with st.expander("All pairs that move together"):
            correlation = st.column_config.NumberColumn("Correlation", format="%.2f")
            st.dataframe(
                pairs.drop(columns="q_value"),
                hide_index=True,
                column_config={"first": "Channel", "second": "And", "correlation": correlation},
            )
