"""Making files the current data set, and what happens when they can't be read."""

from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.options import ENCODINGS
from calo_core.data.origins import are_halves
from calo_core.data.preparation import KEYWORDS
from calo_core.data.wording import listed
from calo_core.runs.sources import Keywords, Source, changed, difference, last_reading
from calo_core.ui.data.corrections import corrections_form, without_preparation
from calo_core.ui.state import (
    key_of,
    options_of,
    read,
    recall,
    remember,
    stored,
    use_data,
    workspace,
)
from calo_core.ui.text import escaped
from calo_core.ui.widgets import row, uploader

_HELP = (
    "CSV or other text, Excel, Parquet, JSON, EDF, BDF, MATLAB, NetCDF, HDF5, TDMS, .ts, ARFF, "
    "NumPy, or a zip of these. Several files become several cases, or a TRAIN/TEST pair. Nothing "
    "leaves this machine."
)
_PARTS = {"channels": "chosen channels", "period": "chosen period", "resample": "resampling"}


def upload_control(label: str = "Upload your data") -> None:
    """Put `open_question` where it is always seen, for the files that don't load at once."""
    uploader(
        label,
        "upload",
        lambda files: _open_new(stored(files)),
        accept_multiple_files=True,
        help=_HELP,
    )


def _open_new(uploads: list[str]) -> None:
    """The other half of a TRAIN/TEST pair joins the current file, and is read as that was."""
    both = [*workspace().files, *uploads]
    if len(both) != 2 or len(uploads) != 1 or not are_halves(*map(PurePosixPath, both)):
        if last_reading(uploads):
            st.toast("You have uploaded this before. It keeps its corrections and preparation.")
        reopen(uploads)
        return
    attempt(both, {} if last_reading(both) else without_preparation(workspace().options))
    if failure := recall("data.failure"):
        remember("data.failure", failure | {"alone": uploads})


def reopen(source: Source, tab: str | None = None) -> None:
    """Switch to a source as it was last read and prepared, in whichever tab."""
    attempt(source, difference(options_of(source), last_reading(source) or {}), tab)


def attempt(source: Source, changes: Keywords, tab: str | None = None) -> None:
    """`use_data`, with `tab` open. If that fails, keep the data, and note why and what to ask."""
    with st.spinner("Reading", show_time=True):
        try:
            use_data(source, changes)
        except CaloError as error:
            failure = {"source": source, "options": changes, "message": str(error)}
            remember("data.failure", failure | _question(error, source, changes))
            return
    remember("data.failure", None)
    if tab:
        remember("data.tab", tab)


def _question(error: CaloError, source: Source, changes: Keywords) -> dict[str, Any]:
    """What only the user can decide: between readings, or to give up an earlier preparation."""
    if isinstance(error, Ambiguous):
        return {"message": error.question, "keyword": error.keyword, "choices": error.choices}
    options = changed(options_of(source), changes)
    earlier = [name for name in KEYWORDS if name in options and name not in changes]

    def reads_without(names: list[str]) -> bool:
        with suppress(CaloError):
            return bool(read(source, changed(options, dict.fromkeys(names))))
        return False

    if changes.keys() & KEYWORDS or not earlier or not reads_without(earlier):
        return {}
    # Channels and a period that were chosen under one reading may not exist under another.
    unfit = next(([name] for name in earlier if reads_without([name])), earlier)
    return {"message": f"The preparation does not fit this reading. {error}", "unfit": unfit}


def open_question() -> None:
    """Why the last attempt failed, with the ways forward."""
    failure = recall("data.failure")
    if not failure:
        return
    source, changes = failure["source"], failure["options"]
    answers = {words: {failure["keyword"]: v} for words, v in failure.get("choices", {}).items()}
    if unfit := failure.get("unfit"):
        lost = _PARTS.get(unfit[0], "preparation") if len(unfit) == 1 else "preparation"
        answers[f"Undo the {lost}, and read it this way"] = dict.fromkeys(unfit)

    def answer(more: Keywords) -> None:
        attempt(source, changes | more)

    if answers:
        st.warning(escaped(failure["message"]), icon=":material/help:")
    else:
        st.error(
            escaped(f"{failure['message']} The current data set stays."), icon=":material/error:"
        )
    with st.container(horizontal=True):
        for words, more in answers.items():
            st.button(escaped(words), type="primary", on_click=answer, args=(more,))
        if isinstance(source, list) and source != workspace().source and not answers:
            with st.popover("Say how to read it"), st.container(width=760):
                corrections_form("retry", None, changed(options_of(source), changes), answer)
        if alone := failure.get("alone"):
            st.button(escaped(f"Open {file_names(alone)} alone"), on_click=reopen, args=(alone,))
        st.button("Dismiss", on_click=remember, args=("data.failure", None))


def other_tabs_changes() -> None:
    """They are offered and not imposed: two tabs may be showing two sheets of one workbook."""
    source, last = workspace().current, last_reading(workspace().current)
    if last not in (None, workspace().options) and not recall("data.failure"):
        with row():
            st.caption("Another tab has changed how this is read or prepared.", width="content")
            st.button("Use its changes", on_click=reopen, args=(source,))


def encoding_choice(reading: Reading | None) -> None:
    """Where the encoding is only assumed, the file's names as each likely one would give them."""
    source = workspace().source
    if not (reading and reading.spellings and source) or recall("data.failure"):
        return
    key = key_of("encoding", source)
    st.selectbox(
        "The file doesn't say how its text is encoded. Which of these reads right?",
        list(reading.spellings),
        format_func=lambda encoding: f"{ENCODINGS[encoding]}: {reading.spellings[encoding]}",
        key=key,
        on_change=lambda: attempt(source, {"encoding": st.session_state[key]}),
        width=620,
    )


def file_names(uploads: list[str]) -> str:
    return listed((PurePosixPath(upload).name for upload in uploads), 3)
