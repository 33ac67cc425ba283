"""The list of what is stated, the choice of steps and scales, and their file."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from calo_core.base.names import file_name
from calo_core.causal.facts import CALENDAR_WORDS, facts_of, forbidding, requiring, without
from calo_core.causal.knowledge import Condition, Knowledge
from calo_core.data.dataset import Dataset
from calo_core.ui.causal.knowledge import IN_USE, amend, state, stated
from calo_core.ui.state import kept
from calo_core.ui.text import escaped
from calo_core.ui.widgets import download, labelled, open_tab, row, uploader

_MOST_LISTED = 40
_SCALES = {"": "As it is", "log": "Logarithm", "change": "Change", "growth": "Growth in %"}


def knowledge_control(data: Dataset, chosen: list[str]) -> None:
    """`data` has all the channels, of which `chosen` are analysed."""
    knowledge = stated()
    count = len(facts_of(knowledge))
    label = "What you know" + f" ({count})" * bool(count)
    with st.popover(label, icon=":material/lightbulb:", key="knowledge"), st.container(width=480):
        views = {
            "State a link": lambda: _link(chosen),
            "Choose steps": lambda: _steps(data),
            "Log or change": lambda: _scales(data, knowledge),
            "File": lambda: _file(data, knowledge),
        }
        open_tab("graph.knowledge_tab", views)
        if knowledge:
            _facts(knowledge, chosen)


def _facts(knowledge: Knowledge, chosen: list[str]) -> None:
    facts = facts_of(knowledge)
    applying = {(fact.part, fact.entry) for fact in facts_of(knowledge.among(chosen))}
    with st.container(gap=None):
        for fact in facts[:_MOST_LISTED]:
            with st.container(horizontal=True, vertical_alignment="center"):
                idle = (fact.part, fact.entry) not in applying
                st.text(fact.sentence + " (not among these channels)" * idle, width="stretch")
                st.button(
                    "Remove",
                    key=f"remove:{fact}",
                    type="tertiary",
                    icon=":material/close:",
                    on_click=amend,
                    args=(partial(without, fact=fact),),
                )
    if len(facts) > _MOST_LISTED:
        st.caption(f"The file has {len(facts) - _MOST_LISTED:,} more.")
    st.toggle("Use these facts", **kept(IN_USE, True))


def _link(channels: list[str]) -> None:
    st.caption("Or click a link or a channel in the graph. It is refitted at once.")
    with st.container(horizontal=True):
        source, target = (
            st.selectbox(end, **labelled(channels, 230), index=None, key=f"stated {end}")
            for end in ("From", "To")
        )
    pair = str(source), str(target)
    with st.container(horizontal=True):
        for label, stating in (("Rule it out", forbidding), ("Require it", requiring)):
            st.button(
                label,
                disabled=None in (source, target) or source == target,
                on_click=amend,
                args=(partial(stating, pair=pair),),
            )


def _steps(data: Dataset) -> None:
    dated = data.times is not None and data.times[0].dtype.kind == "M"
    fields = [name for name in CALENDAR_WORDS if dated and name not in data.channels]
    what = st.selectbox(
        "Use only the steps when", **labelled([*fields, *data.channels]), key="when"
    )
    with row("bottom"):
        condition = _condition(data, what, what in fields)
        st.button(
            "Choose these steps",
            disabled=condition[1:] == (None, None),
            on_click=state,
            args=(partial(_choosing, condition),),
        )


def _condition(data: Dataset, what: str, is_calendar: bool) -> Condition:
    if what in data.states:
        return what, st.selectbox("is", data.states[what], key=f"is:{what}"), None
    ends: list[Any] = []
    for end in ("is from", "to"):
        key = f"{end}:{what}"
        if is_calendar:
            words = CALENDAR_WORDS[what]
            choose = partial(st.selectbox, end, list(words), None, words.__getitem__)
            ends.append(choose(key=key, placeholder="any"))
        else:
            ends.append(st.number_input(end, value=None, format="%g", placeholder="any", key=key))
    return what, ends[0], ends[1]


def _choosing(condition: Condition, knowledge: Knowledge) -> Knowledge:
    """It replaces an earlier condition on the same thing."""
    others = [each for each in knowledge.when if each[0] != condition[0]]
    return replace(knowledge, when=[*others, condition])


def _scales(data: Dataset, knowledge: Knowledge) -> None:
    numeric = [name for name in data.channels if name not in data.states]
    if (name := st.selectbox("Channel", **labelled(numeric), key="scaled")) is None:
        return
    row = data.channels.index(name)
    positive = not any(np.any(case[row] <= 0) for case in data.cases)
    now = knowledge.transforms.get(name, "")
    key = f"scale:{name}"
    st.session_state[key] = now

    def rescaled(knowledge: Knowledge) -> Knowledge:
        scales = {**knowledge.transforms, name: st.session_state[key]}
        return replace(knowledge, transforms={each: kind for each, kind in scales.items() if kind})

    st.segmented_control(
        "Read it as",
        [kind for kind in _SCALES if positive or kind in (now, "", "change")],
        format_func=_SCALES.__getitem__,
        required=True,
        key=key,
        on_change=state,
        args=(rescaled,),
    )
    if not positive:
        st.caption(escaped(f"{name} has values of 0 or less, which have no logarithm."))


def _file(data: Dataset, knowledge: Knowledge) -> None:
    def read(file: Any, before: Knowledge) -> Knowledge:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, file_name(file.name))
            path.write_bytes(file.getvalue())
            loaded = Knowledge.read(path, data.channels)
        loaded.check(data.channels)
        return loaded

    label = "Load facts, or a list of the possible links. It replaces what is stated."
    uploader(label, "knowledge-file", lambda file: state(partial(read, file)), max_upload_size=50)
    download("Save as CSV", knowledge.to_csv, f"{data.name} knowledge", disabled=not knowledge)
