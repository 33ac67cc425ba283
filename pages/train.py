"""Which class is this recording: train CaLoNet, judge it, and predict with it."""

import streamlit as st

from calo_core.runs.saved import saved_runs
from calo_core.ui.export import show
from calo_core.ui.state import current_data, open_tab
from calo_core.ui.text import headline, problems_shown
from calo_core.ui.train import results, starter
from calo_core.ui.train.controls import device_note, settings_control
from calo_core.ui.train.predict_tab import predict_tab
from calo_core.ui.train.runs_tab import runs_tab

data = current_data()
training = starter.is_training()
records = saved_runs()
own = (id for id, record in records.items() if record.source.is_of(data))
run = starter.chosen_run(records) or next(own, None)

heading, settings = st.empty(), None
with st.container(horizontal=True, vertical_alignment="center"):
    if starter.is_labelled(data):
        button = st.container(width="content")
        settings = settings_control(data)
        with button:
            again = run is not None and records[run].source.is_of(data)
            starter.train_button(data, settings, again=again)
    elif run is None and not training:
        starter.needs_labels()
    device = st.container()

with st.container():
    starter.training_progress()

with st.container(), problems_shown():
    if training:
        with heading:
            headline(
                "Training CaLoNet", f"{starter.subject()} · It goes on if you leave or refresh."
            )
    elif run is not None:
        finding, detail = records[run].summary()
        with heading:
            headline(finding, f"{records[run].source.name} · {detail}")
        results.overview(run, records[run], data)
    elif settings is not None:
        sentence, detail, picture = results.plan(data, settings)
        with heading:
            headline(sentence, detail)
        show(picture, "split")
    else:
        with heading:
            headline(
                "Training needs cases with class labels",
                f"{data.name} has none. Try an example, or load your own on the Data page.",
            )

with st.container(), problems_shown():
    if run is not None and not training:
        labels = ["Classes and mistakes", "Learning curves", "Ablations", "Predict", "Saved runs"]
        label, tab = open_tab("train.tab", labels)
        with tab, problems_shown():
            if label == "Classes and mistakes":
                results.classes_tab(records[run])
            elif label == "Learning curves":
                results.curves_tab(records[run])
            elif label == "Ablations":
                results.ablations_tab(run, records[run], data)
            elif label == "Predict":
                predict_tab(run, records[run], data)
            else:
                runs_tab(records, run)
    elif not training:
        runs_tab(records, None)

with device, problems_shown():
    device_note("auto" if settings is None else settings.device)
