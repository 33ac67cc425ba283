"""Where data comes from: the examples and the UEA archive."""

import pandas as pd
import streamlit as st

from calo_core.data import catalogue
from calo_core.data.examples import EXAMPLES
from calo_core.ui.data.upload import attempt
from calo_core.ui.state import workspace
from calo_core.ui.text import subhead
from calo_core.ui.work import forget_job, start_job, tab_job, watch_job

SERIES = "Series"
_DOWNLOAD = "download"


def example_control() -> None:
    source = workspace().current
    names = [*EXAMPLES, *filter(catalogue.offline_files, catalogue.ARCHIVE)]
    st.session_state["data.example"] = source if source in names else None
    st.selectbox(
        "Or open an example",
        names,
        index=None,
        placeholder="Choose one",
        key="data.example",
        on_change=lambda: attempt(st.session_state["data.example"] or source, {}),
    )


def catalogue_tab() -> None:
    subhead(
        "The UEA multivariate archive",
        "30 labelled sets with fixed splits. Select a row to open or download it.",
    )
    catalogue.clear_unfinished()
    table = pd.DataFrame(
        {
            "Name": entry.name,
            "Type": entry.kind,
            "Cases": entry.train + entry.test,
            "Channels": entry.channels,
            "Steps": entry.length,
            "Classes": entry.classes,
            "About MB": max(round(entry.megabytes), 1),
            "In the paper": "yes" if entry.in_paper else "",
            "Offline": "yes" if catalogue.offline_files(entry.name) else "",
        }
        for entry in catalogue.ARCHIVE.values()
    )
    action = st.container()
    picked = st.dataframe(
        table, hide_index=True, height=460, on_select="rerun", selection_mode="single-row"
    )
    with action:
        job = tab_job(_DOWNLOAD)
        if job and job.state == "done":
            forget_job(_DOWNLOAD)
            attempt(job.result[0].parent.name, {}, SERIES)
            st.rerun()
        watch_job(_DOWNLOAD)
        for row in picked.selection.rows:
            name = table["Name"][row]
            if table["Offline"][row]:
                st.button(f"Open {name}", type="primary", on_click=attempt, args=(name, {}, SERIES))
            else:
                st.button(
                    f"Download {name} from Zenodo",
                    type="primary",
                    icon=":material/download:",
                    disabled=bool(job and job.state == "running"),
                    on_click=_download,
                    args=(name,),
                )


def _download(name: str) -> None:
    start_job(_DOWNLOAD, catalogue.download, name)
