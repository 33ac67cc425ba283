"""Saying what the incident is: by dragging, by typing its ends, or with a second file."""

import numpy as np
import streamlit as st

from calo_core.base.names import shortened
from calo_core.data.dataset import Dataset
from calo_core.data.limits import MAX_BYTES
from calo_core.data.preparation import clock_of
from calo_core.questions.root_causes.causes import RootCauses, plain_time
from calo_core.questions.root_causes.timelines import leading, recording_figure
from calo_core.runs.uploads import given_name
from calo_core.ui.causes.inquiry import HOLDS, INCIDENT, MARKED, NORMAL, SECOND, SYMPTOM, Inquiry
from calo_core.ui.export import show
from calo_core.ui.state import kept, recall, remember, stored
from calo_core.ui.text import escaped, problems_shown

_MOST_CHANNELS = 30


def symptom_control(data: Dataset) -> None:
    st.selectbox(
        "Symptom",
        data.channels,
        index=None,
        placeholder="Where was it noticed?",
        label_visibility="collapsed",
        width=230,
        **kept(SYMPTOM, None, among=[None, *data.channels]),
    )


def second_file_control(inquiry: Inquiry) -> None:
    # A new key empties the control and closes it over the new answer.
    key = f"second-{st.session_state.setdefault('second_files', 0)}"

    def receive() -> None:
        st.session_state.second_files += 1
        with problems_shown():
            if file := st.session_state[key]:
                remember(SECOND, stored([file])[0])

    name = shortened(given_name(inquiry.second), 24) if inquiry.second else "Second file"
    with st.popover(escaped(name), icon=":material/note_add:", key=f"open-{key}"):
        st.segmented_control(
            "The second file holds", [INCIDENT, NORMAL], required=True, **kept(HOLDS, INCIDENT)
        )
        st.file_uploader(
            "A file with the same channels",
            key=key,
            on_change=receive,
            max_upload_size=MAX_BYTES // 10**6,
        )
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
    if marked:
        st.button("Propose one", icon=":material/undo:", type="tertiary", on_click=_mark)


def _mark(period: list | None = None, case: int = 0) -> None:
    remember(MARKED, period and {"period": period, "case": case})
    remember("causes.case", None)


def chosen_channels(options: list[str], found: RootCauses | None) -> list[str]:
    with st.popover("Channels", icon=":material/filter_list:"):
        chosen = st.multiselect(
            "Channels to draw",
            options,
            max_selections=_MOST_CHANNELS,
            placeholder="The likeliest causes",
            help="All channels are judged, whichever are drawn.",
            width=380,
            **kept("causes.channels", [], among=options),
        )
    return chosen or leading(found, options)


def shown_case(data: Dataset, found: RootCauses | None) -> int:
    cases, usual = range(len(data.cases)), found.case if found else 0
    if len(cases) == 1:
        return 0
    chosen = st.selectbox(
        "Case",
        cases,
        index=None,
        format_func=lambda case: f"Case {data.case_name(case)}",
        placeholder=f"Case {data.case_name(usual)}",
        label_visibility="collapsed",
        width=160,
        **kept("causes.case", None, among=[None, *cases]),
    )
    return usual if chosen is None else chosen


def recording(data: Dataset, case: int, channels: list[str], found: RootCauses | None) -> None:
    # A new key drops the box that was dragged: the shading takes its place.
    key = f"recording-{st.session_state.setdefault('incidents_marked', 0)}"

    def dragged() -> None:
        for box in st.session_state[f"plot-{key}"].selection.box[-1:]:
            times = clock_of(data, case)
            dated = times.dtype.kind == "M"
            ends = np.sort(np.array(box["x"], "M8[us]" if dated else float))
            inside = times[(times >= ends[0]) & (times <= ends[1])]
            st.session_state.incidents_marked += 1
            if len(inside):
                _mark([plain_time(time) for time in inside[[0, -1]]], case)

    proposed = found is not None and found.period is not None and not recall(MARKED)
    caption = "This incident was proposed. Drag over the series to mark another."
    show(
        recording_figure(data, case, channels, found),
        key,
        caption=caption if proposed else "Drag over the series to mark an incident.",
        on_select=dragged,
        selection_mode="box",
    )
