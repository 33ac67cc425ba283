"""Which class or number does this recording have: train CaLoNet, judge it, and predict with it."""

from functools import partial

import streamlit as st

from calo_core.runs.saved import saved_runs
from calo_core.ui.export import show
from calo_core.ui.state import current_data
from calo_core.ui.text import headline, problems_shown
from calo_core.ui.train import results, starter
from calo_core.ui.train.controls import device_note, settings_control, target_control, task_control
from calo_core.ui.train.predict_tab import predict_tab
from calo_core.ui.train.runs_tab import runs_tab
from calo_core.ui.widgets import open_tab, row

data = current_data()
training = starter.is_training()
records = saved_runs()
own = (id for id, record in records.items() if record.source.is_of(data))
run = starter.chosen_run(records) or next(own, None)

heading, settings, waiting = st.empty(), None, False
with row():
    button, target = st.container(width="content"), None
    if not starter.is_labelled(data):
        target = target_control(data)
    if starter.is_labelled(data) or target is not None:
        task, waiting = task_control(data, target)
        settings = settings_control(data, task, target)
        with button:
            again = run is not None and records[run].source.is_of(data)
            starter.train_button(data, settings, again=again, waiting=waiting)
    elif run is None and not training:
        with button:
            starter.needs_labels()
    device = st.container()

with st.container():
    starter.training_progress()

with st.container(), problems_shown():
    if training:
        headline(
            "Training CaLoNet",
            f"{starter.subject()} · It goes on if you leave or refresh.",
            heading,
        )
    elif waiting and run is None:
        headline(
            f"Is {target or data.label_name or 'the label'} a class or an amount?",
            f"{data.name} · Its values could be either. Classes only name a kind, as a machine's "
            "number does. With amounts, a near miss counts for less than a far one.",
            heading,
        )
    elif run is not None:
        finding, detail = records[run].summary()
        headline(finding, f"{records[run].source.name} · {detail}", heading)
        results.overview(run, records[run], data)
    elif settings is not None:
        sentence, detail, picture = results.plan(data, settings)
        headline(sentence, detail, heading)
        show(picture, "split")
    else:
        headline(
            "Training needs something to predict",
            f"{data.name} has no labels. Try an example, choose one of its channels, or name a "
            "label column on the Data page.",
            heading,
        )

with st.container(), problems_shown():
    if run is not None and not training:
        record = records[run]
        views = {"Classes and mistakes": partial(results.classes_tab, record)}
        if record.number:
            views = {"Errors": partial(results.errors_tab, record)}
        if record.results.alarms:
            views["Alarms"] = partial(results.alarms_tab, run, record)
        views |= {
            "Learning curves": partial(results.curves_tab, record),
            "Ablations": partial(results.ablations_tab, run, record, data),
            "Predict": partial(predict_tab, run, record, data),
            "Saved runs": partial(runs_tab, records, run),
        }
        open_tab("train.tab", views)
    elif not training:
        runs_tab(records, None)

with device, problems_shown():
    device_note("auto" if settings is None else settings.device)
