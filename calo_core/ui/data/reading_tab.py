"""How the file was read: in words, beside the file itself, and open to correction."""

from functools import partial

import pandas as pd
import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.ui.data.corrections import corrections_form
from calo_core.ui.data.upload import attempt
from calo_core.ui.state import workspace
from calo_core.ui.text import subhead

READING = "Check the reading"
_SHOWN_COLUMNS = 60


def reading_tab(data: Dataset) -> None:
    reading, source = data.reading, workspace().source
    assert reading is not None and source is not None
    if reading.first_rows:
        subhead("The top of the file", "As typed. Above each column stands what it was taken for.")
        first = max(0, len(reading.first_rows) - 30)
        rows = pd.DataFrame([row[:_SHOWN_COLUMNS] for row in reading.first_rows[first:]]).fillna("")
        rows.index = pd.RangeIndex(first + 1, first + len(rows) + 1)
        roles = {
            str(place): st.column_config.TextColumn(role)
            for place, role in enumerate(reading.roles.values())
        }
        st.dataframe(rows.rename(columns=str), column_config=roles, height=215, row_height=26)
    subhead("Corrections", "Fill in only what is wrong. An empty field is left to the reader.")
    corrections_form("correct", reading, workspace().options, partial(attempt, source, tab=READING))
