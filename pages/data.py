"""Choose data, check how it was read, and look at it."""

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.data.health import check_health, summary
from calo_core.ui.cache import cached
from calo_core.ui.data.browse import classes_tab, health_tab, series_tab
from calo_core.ui.data.prepare_tab import PREPARE, STREAM_HINT, prepare_tab
from calo_core.ui.data.reading_tab import READING, reading_tab
from calo_core.ui.data.sources import SERIES, catalogue_tab, example_control
from calo_core.ui.data.upload import (
    encoding_choice,
    open_question,
    other_tabs_changes,
    upload_control,
)
from calo_core.ui.data.uploads_tab import UPLOADS, uploads_tab
from calo_core.ui.state import close_data, current_data, workspace
from calo_core.ui.text import escaped, headline, notes, subhead
from calo_core.ui.widgets import open_tab

try:
    data = current_data()
except CaloError as error:  # Another tab deleted the upload. This page is the way out.
    st.warning(escaped(error))
    close_data()
    data = current_data()
health = cached(("health", data.digest), lambda: check_health(data))

headline(data.name, summary(data))
open_question()
encoding_choice(data.reading)
other_tabs_changes()
side, main = st.columns([1, 3.2], gap="large")
with side:
    upload_control()
    example_control()
    about = "How it was read" if data.reading else "About it"
    hints = [STREAM_HINT] if data.labels is None and data.row_labels is not None else []
    for title, sentences in ((about, data.notes + hints), ("Worth a look", health.findings)):
        if sentences:
            subhead(title)
            notes(sentences)

views = {
    SERIES: lambda: series_tab(data),
    "Classes": lambda: classes_tab(data, health),
    READING: lambda: reading_tab(data),
    "Health": lambda: health_tab(data, health),
    PREPARE: lambda: prepare_tab(data),
    "Catalogue": catalogue_tab,
    UPLOADS: uploads_tab,
}
if data.labels is None or not health.classes:
    del views["Classes"]
if data.reading is None or not workspace().files:
    del views[READING]
with main:
    open_tab("data.tab", views)
