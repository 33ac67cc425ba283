"""What a push on one channel does to the others."""

from functools import partial
from typing import Any

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.causal.graph import CausalGraph
from calo_core.questions.effects.dynamics import LONGEST_RUN
from calo_core.questions.effects.figures import (
    effect_basis,
    effect_sentence,
    paths_figure,
    paths_sentence,
    responses_figure,
)
from calo_core.questions.effects.forecasts import held_out_forecasts, variance_shares
from calo_core.questions.effects.responses import Effects
from calo_core.questions.variation.figures import (
    forecast_figure,
    forecast_sentence,
    shares_figure,
    shares_sentence,
)
from calo_core.ui.cache import cached
from calo_core.ui.causal.answers import effects_of, pushes_of
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.state import kept, recall, remember
from calo_core.ui.text import escaped, notes, subhead

_KINDS = ("One step", "Lasting")
_ASKED = "what_if.asked"


def what_if_tab(analysis: Analysis, graph: CausalGraph) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        source, keywords = _push_controls(analysis, graph)
        looking = st.container(width=220)
    found = effects_of(analysis, graph, source, keywords, "what if")
    if found is None:
        return
    moved, target = found.peaks()["target"].tolist(), None
    if moved:
        target = looking.selectbox(
            "Look at", moved, **kept("what_if.target", moved[0], among=moved)
        )
    remember(_ASKED, {"source": source, "target": target, **keywords})
    key = (analysis.key, source, repr(keywords))
    subhead(effect_sentence(found, target), effect_basis(found))
    show(cached(("responses", key), lambda: responses_figure(found)), "responses")
    notes(found.notes)
    if target:
        paths = cached(("paths", key, target), lambda: paths_figure(found, target))
        show(paths, "paths", caption=paths_sentence(paths.data()))
        _trust(analysis, graph, found, target)
    elif graph.method == "te":
        st.caption("Granger (VAR) keeps every lag of every channel, and gives each a response.")


def last_asked(graph: CausalGraph) -> dict[str, Any]:
    """The tab's question, as keywords of `effects_section`, if it fits this graph."""
    asked = recall(_ASKED) or {}
    names = graph.model.series.channels if graph.model else graph.channels
    fits = sorted(asked.get("order", graph.channels)) == sorted(graph.channels)
    return asked if asked.get("source") in names and fits else {}


def _push_controls(analysis: Analysis, graph: CausalGraph) -> tuple[str, dict[str, Any]]:
    pushes = pushes_of(analysis, graph)
    names = list(pushes)
    source = st.selectbox("Push", names, width=220, **kept("what_if.source", names[0], among=names))
    unit = analysis.data.units.get(source, "")
    size = st.number_input(
        f"By, in {escaped(unit)}" if unit else "By",
        step=pushes[source],
        format="%g",
        width=160,
        **kept(f"what_if.size.{source}", pushes[source]),
    )
    kind = st.segmented_control("For", _KINDS, required=True, **kept("what_if.kind", _KINDS[0]))
    with st.popover("More", icon=":material/tune:"):
        horizon = st.number_input(
            "Steps to follow",
            min_value=1,
            max_value=LONGEST_RUN,
            value=None,
            placeholder="Until it has run its course",
            **kept("what_if.horizon", None),
        )
        order = _order(graph) if graph.method == "var" else None
    keywords = {"size": size, "lasting": kind == _KINDS[1], "horizon": horizon, "order": order}
    return source, {name: value for name, value in keywords.items() if value or name == "size"}


def _order(graph: CausalGraph) -> list[str] | None:
    first = st.multiselect(
        "Order within one step",
        graph.channels,
        placeholder="None: nothing acts within a step",
        help="A Cholesky ordering. Choose the channels that react slowest first; the rest follow "
        "in the order of the data.",
        width=380,
        **kept("what_if.order", [], among=graph.channels),
    )
    return [*dict.fromkeys([*first, *graph.channels])] if first else None


def _trust(analysis: Analysis, graph: CausalGraph, found: Effects, target: str) -> None:
    data = analysis.data
    left, right = st.columns(2, gap="large")
    with left:
        shares = analysis.result("shares", partial(variance_shares, data, graph), 1)
        if shares is not None:
            figure = shares_figure(shares, target)
            show(figure, "shares", caption=shares_sentence(shares, target))
    with right:
        try:
            forecasts = analysis.result("forecasts", partial(held_out_forecasts, data, graph), 1)
        except CaloError as error:  # too few steps, which is no fault here
            st.caption(escaped(error))
            return
        if forecasts is not None:
            figure = forecast_figure(forecasts, target, found.units)
            show(figure, "forecasts", caption=forecast_sentence(forecasts, target))
