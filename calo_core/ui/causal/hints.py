"""Next steps, each with its button: for an empty or thin graph, and further checks of any."""

from functools import partial
from typing import Any

import streamlit as st

from calo_core.causal.diagnosis import Hint, diagnose
from calo_core.causal.graph import CausalGraph
from calo_core.ui.answers import answered
from calo_core.ui.causal.controls import Analysis, change_settings
from calo_core.ui.causal.selection import choose_link, reveal
from calo_core.ui.export import show
from calo_core.ui.state import recall, remember
from calo_core.ui.text import escaped, notes, subhead
from calo_core.ui.work import computed


def hints_panel(analysis: Analysis, graph: CausalGraph) -> None:
    subhead("Why so few links?" if graph.drawn().any() else "Why no links?")
    task = partial(diagnose, analysis.data, graph)
    for number, hint in enumerate(computed("hints", analysis.key, task, background=False)):
        with st.container(gap=None):
            st.text(hint.sentence)
            if hint.action:
                _step(hint.action, f"{number}:{hint.change}:{hint.pair}:{hint.view}", _follow, hint)


def _follow(hint: Hint) -> None:
    change_settings(hint.change)
    if hint.pair:
        choose_link(list(hint.pair))
    if hint.view:
        remember("graph.tab", "Changes")
        remember("graph.changes", hint.view)
        reveal("views")


def self_check_note(analysis: Analysis, graph: CausalGraph) -> None:
    label = "How many links would chance alone draw?"
    if asked_for("graph.check", analysis, label) and (
        found := answered("self-check", analysis, graph)
    ):
        notes([f"{found.sentence} {found.detail}"])
        show(found.figures["check"], "check")


def asked_for(name: str, analysis: Analysis, label: str) -> bool:
    """Whether the user has asked for further work on this graph. If not, a button offers it."""
    if not (asked := recall(name) == list(analysis.key)):
        _step(label, name, remember, name, list(analysis.key))
    return asked


def _step(label: str, key: str, action: Any, *arguments: Any) -> None:
    looks: dict[str, Any] = {"type": "tertiary", "icon": ":material/arrow_forward:"}
    st.button(escaped(label), f"hint:{key}", on_click=action, args=arguments, **looks)
