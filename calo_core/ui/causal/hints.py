"""Why the graph is empty or thin, with a button for each next step."""

from functools import partial

import streamlit as st

from calo_core.causal.diagnosis import OVER_TIME, Hint, diagnose
from calo_core.causal.graph import CausalGraph
from calo_core.ui.causal.controls import Analysis, change_settings
from calo_core.ui.causal.selection import choose_link, reveal
from calo_core.ui.state import remember
from calo_core.ui.text import escaped, subhead
from calo_core.ui.work import computed


def hints_panel(analysis: Analysis, graph: CausalGraph) -> None:
    subhead("Why so few links?" if graph.drawn().any() else "Why no links?")
    task = partial(diagnose, analysis.data, graph)
    for number, hint in enumerate(computed("hints", analysis.key, task, background=False)):
        with st.container(gap=None):
            st.text(hint.sentence)
            if hint.action:
                st.button(
                    escaped(hint.action),
                    key=f"hint:{number}:{hint.change}:{hint.pair}:{hint.view}",
                    type="tertiary",
                    icon=":material/arrow_forward:",
                    on_click=_follow,
                    args=(hint,),
                )


def _follow(hint: Hint) -> None:
    change_settings(hint.change)
    if hint.pair:
        choose_link(list(hint.pair))
    if hint.view:
        remember("graph.tab", OVER_TIME if hint.view == OVER_TIME else "Compare")
        remember("compare.by", "Classes")
        reveal("views")
