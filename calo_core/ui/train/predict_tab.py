"""Predicting the cases of another file with a saved run."""

from functools import partial

import streamlit as st

from calo_core.base.names import file_name
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous
from calo_core.data.limits import MAX_BYTES
from calo_core.data.wording import listed
from calo_core.evaluate.preparing import doubts_about, for_run
from calo_core.evaluate.record import Record
from calo_core.evaluate.scores import predictions_summary
from calo_core.figures.figure import csv_bytes
from calo_core.runs.training import predict_with
from calo_core.runs.uploads import upload_path
from calo_core.ui.state import kept, read, recall, remember, stored
from calo_core.ui.text import escaped, notes, subhead
from calo_core.ui.train.results import share_column
from calo_core.ui.work import computed

_FILES, _ANSWERS = "predict.files", "predict.answers"


def predict_tab(id: str, record: Record, current: Dataset) -> None:
    subhead(
        "Predict new cases",
        f"The file needs the channels {listed(record.source.channels, 8)}, in any order.",
    )
    st.file_uploader(
        "Files to predict",
        accept_multiple_files=True,
        key=_uploader(),
        on_change=_store,
        label_visibility="collapsed",
        max_upload_size=MAX_BYTES // 10**6,
        width=520,
    )
    files = [file for file in recall(_FILES, []) if upload_path(file).exists()]
    if files:
        st.button("Clear the file", type="tertiary", on_click=remember, args=(_FILES, []))
        data = _read(files)
    else:
        fits = set(record.source.channels) <= set(current.channels)
        label = escaped(f"Or predict the current data set, {current.name}")
        data = current if fits and st.toggle(label, **kept("predict.current", False)) else None
    if data is None:
        return
    cases = for_run(data, record.source)
    for doubt in doubts_about(cases, record):
        st.warning(escaped(doubt), icon=":material/warning:")
    task = partial(predict_with, id, cases)
    table = computed("predict", (id, data.digest), task, background=True)
    if table is None:
        return
    subhead(f"Predictions for {data.name}", predictions_summary(table))
    st.download_button(
        "Download the predictions",
        lambda: csv_bytes(table),
        file_name(f"{data.name} predictions.csv"),
        "text/csv",
        type="primary",
        icon=":material/download:",
        on_click="ignore",
    )
    confidence = share_column("confidence")
    st.dataframe(table.round(3), hide_index=True, column_config={"confidence": confidence})
    if files:
        notes(data.notes)


def _uploader() -> str:
    """A new key after each upload empties the control, so that the next file replaces the last."""
    return f"predict-upload-{st.session_state.setdefault('predict uploads', 0)}"


def _store() -> None:
    uploads = st.session_state[_uploader()]
    st.session_state["predict uploads"] += 1
    remember(_FILES, stored(uploads))
    remember(_ANSWERS, {})


def _read(files: list[str]) -> Dataset | None:
    answers = recall(_ANSWERS, {})
    try:
        return read(files, answers)
    except Ambiguous as doubt:
        st.info(escaped(doubt.question))
        with st.container(horizontal=True):
            for words, value in doubt.choices.items():
                answered = answers | {doubt.keyword: value}
                st.button(escaped(words), on_click=remember, args=(_ANSWERS, answered))
        return None
