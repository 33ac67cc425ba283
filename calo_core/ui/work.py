"""Running the engine from a page: with progress, and in the background when it takes long."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.runs import jobs
from calo_core.ui.cache import cached, is_cached
from calo_core.ui.state import save_workspace, short_id, workspace
from calo_core.ui.text import duration, escaped
from calo_core.ui.widgets import row

_QUIET_SECONDS = 0.4
_INTERRUPTED = "This was interrupted: its worker or the server was stopped, or memory ran out."


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback that shows a bar once the work has taken a moment. A click ends the work."""
    place, next_update = st.empty(), time.monotonic() + _QUIET_SECONDS

    def progress(done: float, step: str) -> None:
        nonlocal next_update
        if time.monotonic() > next_update:
            next_update = time.monotonic() + 0.1
            place.progress(min(max(float(done), 0.0), 1.0), escaped(step))

    try:
        yield progress
    finally:
        place.empty()


def computed(purpose: str, key: Hashable, task: Callable[..., Any], *, background: bool) -> Any:
    """The result of `task(progress=...)`, once for each `key`; None while it isn't there yet.

    Set `background` for work that may pass ten seconds. `task` must then be picklable, as a
    `functools.partial` of an engine function is. A tab has one job for each `purpose`.
    """
    key = purpose, key
    slot = f"{purpose}:{short_id(key)}"
    for outdated in [name for name in workspace().jobs if name.startswith(f"{purpose}:")]:
        if outdated != slot:
            forget_job(outdated)
    if not background or is_cached(key):
        with progress_bar() as progress:
            return cached(key, lambda: task(progress=progress))

    job = tab_job(slot) or start_job(slot, task)
    if job.state == "done":
        forget_job(slot)
        return cached(key, lambda: job.result)
    if job.state == "failed":
        raise CaloError(job.error)
    watch_job(slot, close="Start again")
    return None


def start_job(purpose: str, function: Callable[..., Any], /, *args: Any, **kw: Any) -> jobs.Job:
    """Start this tab's job for `purpose`, unless one is running: a double click starts one."""
    job = tab_job(purpose)
    if job is None or job.state != "running":
        job = jobs.start(function, *args, **kw)
        workspace().jobs[purpose] = job.id
        save_workspace()
    return job


def tab_job(purpose: str) -> jobs.Job | None:
    return jobs.find(workspace().jobs.get(purpose, ""))


def forget_job(purpose: str) -> None:
    if job := tab_job(purpose):
        job.cancel()
    if workspace().jobs.pop(purpose, None):
        save_workspace()


def watch_job(
    purpose: str, live: Callable[[jobs.Job], None] | None = None, close: str = "Dismiss"
) -> None:
    """Show a job's progress and `live(job)` until it ends, then rerun the page.

    For a job that ended without a result, say why, beside a button `close` that forgets it. A
    finished one is the caller's to show.
    """
    job = tab_job(purpose)
    if job is not None and job.state == "running":
        _progress_panel(job, live)
    elif purpose in workspace().jobs:
        state, error = jobs.outcome(workspace().jobs[purpose])
        if state != "done":
            with row():
                _say_why(state, error)
                st.button(close, key=f"close:{purpose}", on_click=forget_job, args=(purpose,))


def has_stopped(purpose: str) -> bool:
    """Whether the work that `computed` has not delivered was cancelled or interrupted."""
    slots = [slot for slot in workspace().jobs if slot.startswith(purpose)]
    return not any(job.state in ("running", "done") for job in filter(None, map(tab_job, slots)))


def _say_why(state: jobs.State, error: str) -> None:
    if state == "failed":
        st.error(escaped(error), icon=":material/error:")
    elif state == "cancelled":
        st.info("Cancelled.")
    else:
        st.warning(_INTERRUPTED)


@st.fragment(run_every=0.5)
def _progress_panel(job: jobs.Job, live: Callable[[jobs.Job], None] | None) -> None:
    if job.state != "running":
        st.rerun()
    left = job.seconds_left
    with row("bottom"):
        step = job.step if left is None else f"{job.step} · about {duration(left)} left"
        st.progress(min(max(job.done, 0.0), 1.0), escaped(step))
        st.button("Cancel", key=f"cancel:{job.id}", on_click=job.cancel)
    if live:
        live(job)
