"""Making files the current data set, and what happens when they can't be read."""

from pathlib import PurePosixPath
from typing import Any

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.limits import MAX_BYTES
from calo_core.data.options import ENCODINGS
from calo_core.data.origins import are_halves
from calo_core.data.preparation import KEYWORDS
from calo_core.data.wording import listed
from calo_core.runs.uploads import last_reading
from calo_core.ui.data.corrections import corrections_form
from calo_core.ui.state import recall, remember, stored, use_data, workspace
from calo_core.ui.text import escaped, problems_shown

_HELP = (
    "CSV or other text, Excel, Parquet, JSON, EDF, BDF, MATLAB, NetCDF, HDF5, TDMS, .ts, ARFF, "
    "NumPy, or a zip of these. Several files become several cases, or a TRAIN/TEST pair. Nothing "
    "leaves this machine."
)


def upload_control(label: str = "Upload your data") -> None:
    """Put `open_question` where it is always seen, for the files that don't load at once."""
    # A new key empties the control, so that the next file does not join this one.
    key = f"upload-{st.session_state.setdefault('uploads_made', 0)}"

    def receive() -> None:
        files = st.session_state[key]
        st.session_state.uploads_made += 1
        with problems_shown():
            if files:
                _open_new(stored(files))

    st.file_uploader(
        label,
        accept_multiple_files=True,
        key=key,
        on_change=receive,
        help=_HELP,
        max_upload_size=MAX_BYTES // 10**6,
    )


def reading_options() -> dict[str, Any]:
    """The current data set's keywords, less its preparation."""
    return {name: value for name, value in workspace().options.items() if name not in KEYWORDS}


def _open_new(uploads: list[str]) -> None:
    """The other half of a TRAIN/TEST pair joins the current file, and is read as that was."""
    both = [*workspace().files, *uploads]
    if len(both) != 2 or len(uploads) != 1 or not are_halves(*map(PurePosixPath, both)):
        if last_reading(uploads):
            st.toast("You have uploaded this before. It keeps its corrections and preparation.")
        reopen(uploads)
        return
    attempt(both, last_reading(both) or reading_options())
    if failure := recall("data.failure"):
        remember("data.failure", failure | {"alone": uploads})


def reopen(uploads: list[str], tab: str | None = None) -> None:
    """Switch to uploads as they were last read and prepared, in whichever tab."""
    attempt(uploads, last_reading(uploads) or {}, tab)


def attempt(source: str | list[str], options: dict[str, Any], tab: str | None = None) -> None:
    """Switch to a source, with `tab` open. If it can't be read, keep the data and note why."""
    try:
        with st.spinner("Reading", show_time=True):
            use_data(source, options)
    except CaloError as error:
        failure: dict[str, Any] = {"source": source, "options": options, "message": str(error)}
        if isinstance(error, Ambiguous):
            failure |= {
                "message": error.question,
                "keyword": error.keyword,
                "choices": error.choices,
            }
        remember("data.failure", failure)
    else:
        remember("data.failure", None)
        if tab:
            remember("data.tab", tab)


def open_question() -> None:
    """Why the last attempt failed, with the ways forward."""
    failure = recall("data.failure")
    if not failure:
        return
    source, options = failure["source"], failure["options"]
    is_new = isinstance(source, list) and source != workspace().source
    if "choices" in failure:
        st.warning(escaped(failure["message"]), icon=":material/help:")
    else:
        st.error(
            escaped(f"{failure['message']} The current data set stays."), icon=":material/error:"
        )
    with st.container(horizontal=True):
        for words, value in failure.get("choices", {}).items():
            answered = options | {failure["keyword"]: value}
            st.button(escaped(words), type="primary", on_click=attempt, args=(source, answered))
        if is_new and "choices" not in failure:
            with st.popover("Say how to read it"), st.container(width=760):
                corrections_form("retry", None, options, lambda given: attempt(source, given))
        if alone := failure.get("alone"):
            st.button(escaped(f"Open {file_names(alone)} alone"), on_click=reopen, args=(alone,))
        st.button("Dismiss", on_click=remember, args=("data.failure", None))


def encoding_choice(reading: Reading | None) -> None:
    """Where the encoding is only assumed, the file's names as each likely one would give them."""
    source = workspace().source
    if not (reading and reading.spellings and source) or recall("data.failure"):
        return
    st.selectbox(
        "The file doesn't say how its text is encoded. Which of these reads right?",
        list(reading.spellings),
        format_func=lambda encoding: f"{ENCODINGS[encoding]}: {reading.spellings[encoding]}",
        key=(key := f"encoding-{source}"),
        on_change=lambda: attempt(source, reading_options() | {"encoding": st.session_state[key]}),
        width=620,
    )


def file_names(uploads: list[str]) -> str:
    return listed((PurePosixPath(upload).name for upload in uploads), 3)
