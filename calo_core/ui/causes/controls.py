"""Saying what the incident is: by dragging, by typing its ends, or with a second file."""

from typing import Any

import streamlit as st

from calo_core.base.names import shortened
from calo_core.data.dataset import Dataset
from calo_core.data.pieces import clock_of
from calo_core.questions.root_causes.result import RootCauses, plain_time
from calo_core.questions.root_causes.timelines import leading, recording_figure
from calo_core.runs.uploads import given_name
from calo_core.ui.causes.inquiry import HOLDS, INCIDENT, MARKED, NORMAL, SECOND, Inquiry
from calo_core.ui.export import show_to_drag
from calo_core.ui.state import recall, remember, stored
from calo_core.ui.text import escaped
from calo_core.ui.widgets import QUIET, fresh_key, menu, renew, select, several, switch, uploader

_MOST_CHANNELS = 30


def second_file_control(inquiry: Inquiry) -> None:
    name = shortened(given_name(inquiry.second), 24) if inquiry.second else "Second file"
    with menu(escaped(name), "note_add", key=f"open-{fresh_key('second')}"):
        switch("The second file holds", HOLDS, [INCIDENT, NORMAL])
        label = "A file with the same channels"
        uploader(label, "second", lambda file: remember(SECOND, stored([file])[0]))
        if inquiry.second:
            st.button("Remove it", on_click=remember, args=(SECOND, None))


def period_control(data: Dataset, found: RootCauses | None) -> None:
    """The way without a mouse, and the way back to the proposal."""
    marked = recall(MARKED) or {}
    ends = marked.get("period") or (found and found.period) or ("", "")
    case = marked.get("case", found.case if found else 0)
    texts = [f"{end:.15g}" if isinstance(end, float) else end or "" for end in ends]
    keys = [f"{name}:{texts}:{case}" for name in ("from", "to", "case")]

    def mark() -> None:
        period = [st.session_state[key].strip() or None for key in keys[:2]]
        _mark(period if any(period) else None, st.session_state.get(keys[2], 0))

    with st.popover("Incident", icon=":material/date_range:"), st.form("period", border=False):
        st.text_input("From", texts[0], key=keys[0], placeholder="The start")
        st.text_input("To", texts[1], key=keys[1], placeholder="The end")
        if len(data.cases) > 1:
            st.selectbox("In case", range(len(data.cases)), case, data.case_name, key=keys[2])
        st.form_submit_button("Mark the incident", on_click=mark)
    if marked and not (found and "episode" in marked):
        st.button("Propose one", icon=":material/undo:", type="tertiary", on_click=_mark)


def episode_control(found: RootCauses | None) -> None:
    if not (found and found.others):
        return
    names = [f"{each.texts[0]} · {shortened(each.cause, 24)}" for each in found.listed]
    shown = next((place for place, each in enumerate(found.listed) if each.shown), None)
    key = f"episode:{names}:{shown}"

    def choose() -> None:
        _mark()
        remember(MARKED, {"episode": st.session_state[key] + 1})

    looks: dict[str, Any] = {"placeholder": "Other episodes", "width": 270, **QUIET}
    places = range(len(names))
    st.selectbox("Episode", places, shown, names.__getitem__, key, on_change=choose, **looks)


def _mark(period: list | None = None, case: int = 0) -> None:
    remember(MARKED, period and {"period": period, "case": case})
    remember("causes.case", None)


def chosen_channels(options: list[str], found: RootCauses | None) -> list[str]:
    with menu("Channels", "filter_list"):
        chosen = several(
            "Channels to draw",
            "causes.channels",
            options,
            max_selections=_MOST_CHANNELS,
            placeholder="The likeliest causes",
            help="All channels are judged, whichever are drawn.",
            width=380,
        )
    return chosen or leading(found, options)


def shown_case(data: Dataset, found: RootCauses | None) -> int:
    if len(data.cases) == 1:
        return 0
    names = {case: f"Case {data.case_name(case)}" for case in range(len(data.cases))}
    usual = found.case if found else 0
    chosen = select(
        "Case", "causes.case", names, None, placeholder=names[usual], width=160, **QUIET
    )
    return usual if chosen is None else chosen


def recording(data: Dataset, case: int, channels: list[str], found: RootCauses | None) -> None:
    times = clock_of(data, case)

    def mark(low: Any, high: Any) -> None:
        renew("recording")  # That drops the box that was dragged: the shading takes its place.
        if len(inside := times[(times >= low) & (times <= high)]):
            _mark([plain_time(time) for time in inside[[0, -1]]], case)

    proposed = found is not None and found.period is not None
    proposed &= "period" not in (recall(MARKED) or {})
    caption = "This incident was proposed. Drag over the series to mark another."
    caption = caption if proposed else "Drag over the series to mark an incident."
    figure = recording_figure(data, case, channels, found).captioned(caption)
    show_to_drag(figure, fresh_key("recording"), times, mark)
