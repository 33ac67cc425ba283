"""Starting a training and following it. Any page can offer that."""

from collections.abc import Collection

import streamlit as st

from calo_core.base.names import file_name
from calo_core.calonet.presets import Epoch
from calo_core.data.dataset import Dataset
from calo_core.evaluate.record import Settings
from calo_core.figures.train.training import curves_figure
from calo_core.runs import jobs, worker
from calo_core.runs.saved import import_run
from calo_core.runs.training import HEAVY_MODULES, train_and_save
from calo_core.ui.export import show
from calo_core.ui.state import recall, remember, use_data, workspace
from calo_core.ui.text import problems_shown
from calo_core.ui.train.controls import chosen_device, is_usable
from calo_core.ui.work import forget_job, start_job, tab_job, watch_job

JOB = "train"
RUN = "run"
"""The choice that holds the id of the run on show, on every page."""
_EXAMPLES = {"BasicMotions": "smartwatch motion", "Remaining life": "a number"}


def is_labelled(data: Dataset) -> bool:
    return data.labels is not None or data.row_labels is not None


def needs_labels() -> None:
    """The one step from unlabelled data to something that can be trained on."""
    with st.container(horizontal=True):
        for number, (name, about) in enumerate(_EXAMPLES.items()):
            kind = "secondary" if number else "primary"
            st.button(f"Use {name} ({about})", type=kind, on_click=use_data, args=(name,))  # type: ignore[arg-type]
    jobs.prepare(*HEAVY_MODULES)


def train_button(
    data: Dataset, settings: Settings | None = None, *, again: bool = False, waiting: bool = False
) -> None:
    job, settings = tab_job(JOB), settings or Settings(device=chosen_device() or "auto")
    busy = job is not None and job.state == "running" and not job.saved
    if st.button(
        "Train again" if again else "Train",
        key="start-training",
        type="secondary" if again else "primary",
        icon=":material/play_arrow:",
        disabled=busy or waiting or not is_usable(settings.device),
    ):
        if job and job.saved:
            del workspace().jobs[JOB]  # Its baseline goes on by itself, and lands in its run.
        job = start_job(JOB, train_and_save, data, settings, report=worker.publish)
        job.about = job.about or {"name": data.name, "digest": data.digest}
        st.rerun()
    jobs.prepare(*HEAVY_MODULES)


def subject() -> str:
    """The name of the data in training, which need not be the current data set."""
    job = tab_job(JOB)
    return job.about["name"] if job else ""


def is_for(data: Dataset) -> bool:
    job = tab_job(JOB)
    return job is not None and job.about["digest"] == data.digest


def is_training() -> bool:
    """Whether this tab's network is still learning. A run that has just been saved goes on show."""
    job = tab_job(JOB)
    if job is None:
        return False
    state, saved = job.state, job.saved
    if saved and recall("train.shown_job") != job.id:
        remember("train.shown_job", job.id)
        remember(RUN, saved)
    if state == "done":
        forget_job(JOB)
    return state == "running" and not saved


def training_progress() -> bool:
    """Show progress, Cancel and the live curves, or why training ended. Return `is_training()`."""
    training = is_training()
    job = tab_job(JOB)
    if training or job is None or job.state != "running":
        watch_job(JOB, _live_curves)
    if job and job.state == "failed" and job.published and isinstance(job.published[-1], bytes):
        _unsaved(job.published[-1], file_name(f"{job.about['name'][:80]} run.zip"))
    return training


def _unsaved(content: bytes, name: str) -> None:
    """A finished run that the data folder had no room for. The server still holds it."""

    def save() -> None:
        with problems_shown():
            remember(RUN, import_run(name, content))
            forget_job(JOB)

    with st.container(horizontal=True):
        st.download_button("Download the run", content, name, type="primary", on_click="ignore")
        st.button("Save it again", on_click=save)


def chosen_run(ids: Collection[str]) -> str | None:
    """The run that this tab last trained or picked, if it is among `ids`."""
    chosen = recall(RUN)
    return chosen if chosen in ids else None


def _live_curves(job: jobs.Job) -> None:
    if job.saved:
        st.rerun()
    if history := [news for news in job.published if isinstance(news, Epoch)]:
        # After running out of memory, training starts over with a smaller batch.
        show(curves_figure(history[-history[-1].epoch :], "the training cases"), "curves-so-far")
