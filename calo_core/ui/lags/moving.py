"""On the Causal graph page: the links whose delay moves, and the way to the Lags page."""

import numpy as np
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.causal.wording import joined
from calo_core.data.wording import listed
from calo_core.figures.graph.drawing import Mark, ranked_pairs
from calo_core.ui.cache import cached, is_cached
from calo_core.ui.state import remember
from calo_core.ui.text import escaped
from calo_core.ui.widgets import row

Pair = tuple[int, int]


def moving_marks(graph: CausalGraph, key: object) -> dict[Pair, Mark]:
    """Strongest first. There are none until `look_for_moving_delays` has run."""
    return _marks(graph, key) if is_cached(("moving delays", key)) else {}


def look_for_moving_delays(graph: CausalGraph, key: object) -> None:
    """For the end of the page, so that the graph does not wait for it."""
    if not is_cached(("moving delays", key)) and _marks(graph, key):
        st.rerun()


def moving_note(graph: CausalGraph, marks: dict[Pair, Mark], selected: Pair | None) -> None:
    if not marks:
        return
    names = {pair: [graph.channels[end] for end in pair] for pair in marks}
    links = {pair: joined((a, b), "") for pair, (a, b) in names.items()}
    chosen = selected if selected is not None and selected in marks else next(iter(marks))
    with row():
        st.caption(escaped(f"The delay moves over time in {listed(links.values(), 3)}."))
        if st.button("Follow it on the Lags page", icon=":material/timelapse:"):
            remember("lags.link", names[chosen])
            remember("lags.method", "sat")
            st.switch_page("pages/lags.py")


def _marks(graph: CausalGraph, key: object) -> dict[Pair, Mark]:
    def find() -> dict[Pair, Mark]:
        from calo_core.sat.delays import moving_links

        moving = moving_links(graph)
        pairs = ranked_pairs(moving, graph.scores, int(np.sum(moving)))
        return dict.fromkeys(pairs, Mark("delay moves", "The delay moves: see the Lags page"))

    return cached(("moving delays", key), find)
