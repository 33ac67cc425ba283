"""All saved runs: comparing, downloading, importing and deleting them."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from calo_core.evaluate.record import MINIROCKET, Record
from calo_core.runs import saved
from calo_core.ui.state import key_of, remember
from calo_core.ui.text import subhead
from calo_core.ui.train.starter import RUN
from calo_core.ui.widgets import delete_control, download, table, uploader


def runs_tab(records: dict[str, Record], shown: str | None) -> None:
    if records:
        subhead("Saved runs", "They are common to all tabs. Tick one to show it above.")
        _table(records, shown)
    with st.container(horizontal=True):
        if shown is not None:
            name, run = f"{records[shown].source.name} {shown}", partial(saved.zipped_run, shown)
            help = "The model, channel and class names, and scores. It holds no recordings."
            download("Download this run", run, name, "zip", help=help)
            warning = f"{records[shown].title} will be gone for every tab."
            delete_control("Delete this run", warning, _delete, shown, icon=":material/delete:")
    most = saved.MAX_FILE_BYTES // 10**6
    uploader("Import a run", "import", _import, type="zip", max_upload_size=most, width=520)


def _delete(id: str) -> None:
    if id in saved.saved_runs():  # Another tab, or a first click, may have been quicker.
        saved.delete_run(id)


def _table(records: dict[str, Record], shown: str | None) -> None:
    ids = list(records)
    # A key that follows the list keeps a tick from sliding onto another run.
    key = key_of("runs", ids, shown)

    def pick() -> None:
        for row in st.session_state[key].selection.rows:
            remember(RUN, ids[row])

    trained = st.column_config.DatetimeColumn(format="D MMM YYYY, HH:mm:ss")
    table(
        pd.DataFrame(map(_row, records.values())),
        {"Trained": trained, "Seconds": "%.0f"},
        key=key,
        on_select=pick,
        selection_mode="single-row",
        selection_default={"selection": {"rows": [ids.index(shown)] if shown else []}},
    )


def _row(record: Record) -> dict[str, object]:
    results, settings = record.results, record.settings
    baseline = results.scores_of(MINIROCKET) if MINIROCKET in results.rivals else None
    return {
        "Trained": record.created.astimezone().replace(tzinfo=None),
        "Data": record.source.name,
        "Preset": settings.preset,
        "Accuracy or error": record.score_text(results.scores.value),
        "95% interval": " to ".join(map(record.score_text, results.scores.interval)),
        MINIROCKET: baseline and record.score_text(baseline.value),
        "Test cases": len(results.test),
        "Epochs": record.recipe.epochs,
        "Batch": record.recipe.batch_size,
        "Rate": record.recipe.learning_rate,
        "Threshold": settings.threshold,
        "Seed": settings.seed,
        "Device": record.device,
        "Seconds": record.seconds,
    }


def _import(upload: Any) -> None:
    with st.spinner("Checking the run"):
        remember(RUN, saved.import_run(upload.name, upload.getvalue()))
