"""Predicting the cases of another file with a saved run."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous
from calo_core.data.loading import load
from calo_core.data.wording import listed
from calo_core.evaluate.predictions import predictions_summary, with_alarm
from calo_core.evaluate.preparing import doubts_about, for_prediction
from calo_core.evaluate.record import Record
from calo_core.runs.training import predict_with
from calo_core.runs.uploads import upload_path
from calo_core.ui import widgets
from calo_core.ui.cache import cached
from calo_core.ui.state import kept, recall, remember, stored, workspace
from calo_core.ui.text import escaped, notes, subhead
from calo_core.ui.train.controls import chosen_device
from calo_core.ui.train.results import alarm_threshold
from calo_core.ui.widgets import QUIET, bar, download, uploader
from calo_core.ui.work import computed

_FILES, _ANSWERS = "predict.files", "predict.answers"
_LETTER_PIXELS, _WIDEST_REASON = 7, 680


def predict_tab(id: str, record: Record, current: Dataset) -> None:
    subhead(
        "Predict new cases",
        f"The file needs the channels {listed(record.source.channels, 8)}, in any order.",
    )
    uploader(
        "Files to predict", "predict-upload", _store, accept_multiple_files=True, width=520, **QUIET
    )
    files = [file for file in recall(_FILES, []) if upload_path(file).exists()]
    if files:
        st.button("Clear the file", type="tertiary", on_click=remember, args=(_FILES, []))
        data = _read(id, record, files)
    else:
        fits = set(record.source.channels) <= set(current.channels)
        label = escaped(f"Or predict the current data set, {current.name}")
        data = current if fits and st.toggle(label, **kept("predict.current", False)) else None
    if data is None:
        return
    # The files count too: the same content may stand in other rows.
    key = id, data.digest, tuple(files or workspace().files)
    cases = cached(("cases to predict", key), lambda: for_prediction(data, record))
    for doubt in doubts_about(cases, record):
        st.warning(escaped(doubt), icon=":material/warning:")
    table = computed(
        "predict", key, partial(predict_with, id, cases, chosen_device()), background=True
    )
    if table is None:
        return
    table = with_alarm(table, record, above := alarm_threshold(id))
    summary = predictions_summary(table, record.number)
    slid = f" The alarm sounds from a probability of {above:.0%}." if above else ""
    subhead(f"Predictions for {data.name}", summary + slid)
    download("Download the predictions", table, f"{data.name} predictions", type="primary")
    _show(table, "number" if record.number else "class")
    notes(cases.notes)


def _show(table: pd.DataFrame, kind: str) -> None:
    refused = table["reason"] != ""
    columns = table.columns.drop("reason").tolist()
    if refused.any():
        columns.insert(columns.index("predicted") + 1, "reason")
    # As text, times keep their fractions of a second, and labels may be of mixed types.
    texts = table.filter(["start", "end", *["true", "predicted"] * (kind == "class")])
    shown = table[columns].assign(**texts.astype(str).mask(texts.isna(), ""))
    if kind == "class":
        shown.loc[refused, "predicted"] = "no class"
    width = min(_LETTER_PIXELS * int(table["reason"].str.len().max()), _WIDEST_REASON)
    formats: dict[str, Any] = {
        name: st.column_config.NumberColumn(name, format="%.3f") for name in table.filter(like="p(")
    }
    formats |= dict.fromkeys(("predicted", "low", "high"), "%.4g" if kind == "number" else {})
    formats |= {"confidence": bar(), "true": {"label": "Label in the file"}}
    widgets.table(
        shown,
        formats | {"reason": {"label": f"Why no {kind}", "width": width or None}},
        most=len(shown),
    )


def _store(uploads: list[Any]) -> None:
    remember(_FILES, stored(uploads))
    remember(_ANSWERS, {})


def _read(id: str, record: Record, files: list[str]) -> Dataset | None:
    answers = recall(_ANSWERS, {})
    task = partial(load, list(map(upload_path, files)), like=record.source.precedent, **answers)
    try:
        return cached(("data to predict", id, *files, repr(answers)), task)
    except Ambiguous as doubt:
        st.info(escaped(doubt.question))
        with st.container(horizontal=True):
            for words, value in doubt.choices.items():
                answered = answers | {doubt.keyword: value}
                st.button(escaped(words), on_click=remember, args=(_ANSWERS, answered))
        return None
