"""Choosing channels and a period, resampling, and cutting windows."""

from typing import Any

import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.data.health import class_counts
from calo_core.data.pieces import clock_of
from calo_core.data.preparation import KEYWORDS
from calo_core.data.trials import marker_columns
from calo_core.data.wording import moment
from calo_core.runs.sources import difference
from calo_core.ui.data.corrections import without_preparation
from calo_core.ui.data.upload import attempt
from calo_core.ui.state import prefilled, read, workspace
from calo_core.ui.text import subhead
from calo_core.ui.widgets import labelled

PREPARE = "Prepare"
STREAM_HINT = (
    "Train cuts the rows into windows by itself: 128 steps long and 64 apart, or shorter where "
    f"labels change quickly. Choose your own in the {PREPARE} tab."
)
_NUMERIC_ROLES = ("counter", "diagnostic", "id", "part of the time")
_REACH = "A time, or a number of steps."


def prepare_tab(data: Dataset) -> None:
    source, given = workspace().current, workspace().options
    reading = without_preparation(given)
    whole = read(source, reading)
    roles = whole.reading.roles if whole.reading else {}
    prefix = f"prepare-{data.digest}"
    subhead("Prepare the data", "It then holds on every page. Your file is not changed.")

    def submit() -> None:
        entered: dict[str, Any] = {
            name: st.session_state.get(f"{prefix}-{name}") or None
            for name in (*KEYWORDS, "from", "until")
        }
        ends = [entered.pop("from"), entered.pop("until")]
        entered["period"] = ends if any(ends) else None
        attempt(source, difference(given, given | entered), PREPARE)

    def text(name: str, label: str, value: Any, placeholder: str, help: str) -> None:
        st.text_input(
            label, value or "", placeholder=placeholder, help=help, key=f"{prefix}-{name}"
        )

    def steps(name: str, label: str, placeholder: str, help: str) -> None:
        key, least = prefilled(f"{prefix}-{name}", given.get(name)), 2 if name == "window" else 1
        st.number_input(label, least, value=None, placeholder=placeholder, help=help, key=key)

    with st.form(prefix, border=False):
        st.multiselect(
            "Channels",
            **labelled(
                [*whole.channels, *(name for name in roles if roles[name] in _NUMERIC_ROLES)], 800
            ),
            default=given.get("channels"),
            placeholder=f"All {len(whole.channels):,}",
            key=f"{prefix}-channels",
        )
        period, pace, windows = st.columns(3)
        with period:
            start, end = given.get("period", (None, None))
            clocks = [clock_of(whole, case)[[0, -1]] for case in range(len(whole.cases))]
            first, last = min(clock[0] for clock in clocks), max(clock[1] for clock in clocks)
            text("from", "From", start, moment(first), "The first time to keep.")
            text(
                "until", "Until", end, moment(last), "The last one. A date takes in its whole day."
            )
        with pace:
            text(
                "resample",
                "Resample to",
                given.get("resample"),
                "such as 6 h, or 10 for ten rows",
                "Each new value is the mean of the step that begins at its time.",
            )
            text(
                "step",
                "Time between the file's rows",
                given.get("step"),
                str(whole.step or "such as 10 ms or 128 Hz"),
                "Gives lags their unit, where the file has no clock.",
            )
        with windows:
            steps(
                "window",
                "Cut into windows of",
                "steps",
                "Turns a labelled stream into cases to train on. No window crosses a gap or a "
                "change of label.",
            )
            steps("stride", "One window every", "its own length", "Fewer steps make them overlap.")
        if markers := marker_columns(whole):
            marker, kinds, before, after = st.columns([3, 3, 2, 2])
            marker.selectbox(
                "Cut trials around the events in",
                markers,
                index=None,
                placeholder="no column",
                key=prefilled(f"{prefix}-events", given.get("events")),
                help="A trial's class is the kind of its event.",
            )
            kinds.multiselect(
                "Kinds of event",
                list(dict.fromkeys([*given.get("event_names", ()), *_kinds(whole, data)])),
                default=given.get("event_names"),
                placeholder="all",
                accept_new_options=True,
                key=f"{prefix}-event_names",
            )
            with before:
                text("before", "Time before", given.get("before"), "such as 200 ms", _REACH)
            with after:
                text("after", "Time after", given.get("after"), "such as 1 s", _REACH)
        with st.container(horizontal=True):
            st.form_submit_button("Apply", type="primary", on_click=submit)
            st.form_submit_button(
                "Undo all",
                on_click=attempt,
                args=(source, difference(given, reading), PREPARE),
                disabled=not data.preparation,
            )


def _kinds(whole: Dataset, prepared: Dataset) -> list[str]:
    """Those of a marker column are known only once trials are cut."""
    if whole.events is not None:
        return sorted({kind for events in whole.events for kind in events["kind"].tolist()})
    return list(class_counts(prepared)) if "events" in prepared.preparation else []
