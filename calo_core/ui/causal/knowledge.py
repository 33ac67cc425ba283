"""What the user has stated about the current data: keeping it, and stating more with a click."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label, short_names
from calo_core.causal.diagnosis import likeliest_input
from calo_core.causal.facts import facts_of, forbidding, requiring, with_input
from calo_core.causal.graph import ARROW, ASSUMED, LINE, CausalGraph
from calo_core.causal.knowledge import Knowledge, Pair
from calo_core.data.dataset import Dataset
from calo_core.figures.causal.findings import input_text
from calo_core.runs.migration import stored_knowledge
from calo_core.runs.sources import change_knowledge, last_knowledge
from calo_core.ui.network import hold_nodes
from calo_core.ui.state import recall, remember, workspace
from calo_core.ui.text import escaped

Change = Callable[[Knowledge], Knowledge]
IN_USE = "graph.knowledge_in_use"
_DRIVEN = "graph.not_inputs"


def stated() -> Knowledge:
    """What has been stated about the current source, in whichever tab."""
    return stored_knowledge(last_knowledge(workspace().current))


def known(data: Dataset) -> Knowledge:
    """What holds for the channels of `data`, as `discover` takes it."""
    return stated().among(data.channels) if recall(IN_USE, True) else Knowledge()


def state(change: Change) -> None:
    """For a callback. A fact that cannot be kept is refused in a toast."""
    try:
        remember(IN_USE, True)
        change_knowledge(workspace().current, lambda now: change(stored_knowledge(now)).as_dict())
    except CaloError as error:
        st.toast(escaped(error), icon=":material/error:", duration="long")


def amend(change: Change) -> None:
    """`state` for one fact, after which the user must find the rest of the picture again."""
    hold_nodes("graph")
    state(change)


def knowledge_notes(graph: CausalGraph) -> list[str]:
    if stated() and not recall(IN_USE, True):
        return ["What you stated is set aside. Switch it on again under What you know."]
    facts = [fact.sentence for fact in facts_of(graph.knowledge)]
    more = f"; and {len(facts) - 3:,} more" * (len(facts) > 3)
    return [f"You stated: {'; '.join(facts[:3])}{more}."] if facts else []


def link_actions(graph: CausalGraph, pair: tuple[int, int]) -> None:
    kind, ahead = graph.kind(pair), (graph.channels[pair[0]], graph.channels[pair[1]])
    back = ahead[::-1]
    offers: dict[str, Change]
    if kind == LINE:
        labels = dict(zip(ahead, short_names(map(channel_label, ahead), 18), strict=True))
        offers = {
            f"{labels[way[0]]} drives {labels[way[1]]}": partial(_only, way)
            for way in (ahead, back)
        }
        offers["This can't be"] = lambda knowledge: forbidding(forbidding(knowledge, ahead), back)
    elif kind in (ARROW, ASSUMED):
        offers = {
            "This can't be": lambda knowledge: forbidding(knowledge, ahead),
            "It's the other way round": partial(_only, back),
        }
    else:
        offers = {"I know this link exists": lambda knowledge: requiring(knowledge, ahead)}
    with st.container(horizontal=True, gap="xsmall"):
        for label, change in offers.items():
            # The key names the link, so that a double click cannot fall on the next one.
            st.button(escaped(label), key=f"{ahead}:{label}", on_click=amend, args=(change,))


def _only(way: Pair, knowledge: Knowledge) -> Knowledge:
    remember("graph.link", list(way))
    return requiring(forbidding(knowledge, way[::-1]), way)


def node_action(channel: str) -> None:
    if channel not in stated().inputs:
        st.button(
            escaped(f"Nothing drives {short_names([channel_label(channel)], 30)[0]}"),
            key=f"input:{channel}",
            icon=":material/input:",
            on_click=amend,
            args=(lambda knowledge: with_input(knowledge, channel),),
        )


def input_question(graph: CausalGraph) -> None:
    """Asks the one question that would settle most directions. A yes is stored as a fact."""
    declined = recall(_DRIVEN, [])
    if not (asked := likeliest_input(graph, declined)):
        return
    channel = asked[0]
    with st.container(key="question", border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(escaped(input_text(graph, *asked)), width="stretch")
        yes = partial(with_input, channel=channel)
        st.button("Yes", key=f"yes:{channel}", on_click=amend, args=(yes,))
        st.button(
            "No", key=f"no:{channel}", on_click=remember, args=(_DRIVEN, [*declined, channel])
        )
