"""The main drivers, and what drives one channel."""

import streamlit as st

from calo_core.base.names import channel_label
from calo_core.causal.drivers import drivers_of
from calo_core.causal.graph import SURE, CausalGraph
from calo_core.data.wording import counted
from calo_core.figures.causal.findings import (
    hidden_text,
    other_ties,
    weak_drivers_text,
)
from calo_core.figures.graph.drawing import chance
from calo_core.questions.drivers.figures import ranking_figure
from calo_core.ui.export import show
from calo_core.ui.state import kept
from calo_core.ui.text import escaped, notes, subhead


def drivers_tab(graph: CausalGraph, threshold: float, focus: int | None) -> None:
    if not graph.holds(threshold).any():
        reason = hidden_text(graph, threshold) or (
            "No link has a direction." if graph.undirected.any() else "There is no link."
        )
        st.caption(f"{reason} That leaves no drivers to rank.")
        return
    figure = ranking_figure(graph, threshold)
    ranking = figure.data()
    left, right = st.columns(2, gap="large")
    with left:
        first = ranking.iloc[0]
        doubtful = (
            graph.edges(threshold).query("source == @first.channel").confidence < SURE
        ).all()
        subhead(
            f"{channel_label(first.channel)} {'may be' if doubtful else 'is'} the main driver",
            f"It drives {counted(first.drives, 'channel')} directly, and "
            f"{first.reaches - first.drives or 'no'} more through those. {figure.note}"
            + " Links without a direction are not counted."
            * bool(graph.undirected.any()),
        )
        show(figure, "drivers")
    with right:
        most_driven = ranking.channel[ranking.driven_by.idxmax()]
        default = most_driven if focus is None else graph.channels[focus]
        choice = kept(f"graph.driven.{focus}", default, among=graph.channels)
        channel = st.selectbox("What drives this channel?", graph.channels, **choice)
        drivers = drivers_of(graph, channel, threshold)
        if hidden := weak_drivers_text(graph, channel, threshold):
            st.caption(escaped(hidden))
        elif drivers.empty:
            st.caption(f"No other channel is seen to drive {escaped(channel)}.")
        notes(f"{tie}." for tie in other_ties(graph, graph.channels.index(channel), threshold))
        if drivers.empty:
            return
        st.dataframe(
            drivers[["source", "delay", "score", "through"]]
            .replace({"through": {"": "direct"}})
            .assign(
                **{"Sure": drivers.confidence.map(chance)} if graph.confidence is not None else {}
            ),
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
