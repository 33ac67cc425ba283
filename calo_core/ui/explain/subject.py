"""A run and the current data, and the maps made of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING

import numpy as np
import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.explain.casebook import open_casebook
from calo_core.figures.explain.request import Request, Result
from calo_core.runs.saved import load_run
from calo_core.ui.cache import cached
from calo_core.ui.train.controls import chosen_device
from calo_core.ui.work import computed

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor
    from calo_core.evaluate.run import Run

_SECONDS_A_BATCH = 0.04
_BACKGROUND_SECONDS = 12
"""A worker first imports torch, which takes about as long."""


class Pending(Exception):
    """A result is on its way in the background, and its progress is on show."""


@dataclass(frozen=True, eq=False)
class Subject(Request):
    """A request whose results are kept, and are made in the background if they take long."""

    key: Hashable = None

    def result(
        self, purpose: str, task: Callable[..., Result], cases: list[int], passes: int = 1
    ) -> Result:
        run = self.book.run.record.created
        key = self.key, run, self.method, tuple(cases), tuple(self.labels or ())
        slow = _is_slow(self.model, self.book.cases(cases), passes)
        return _ready(computed(f"explain.{purpose}", key, task, background=slow))


def _ready(result: Result | None) -> Result:
    if result is None:
        raise Pending
    return result


@cache
def load_libraries() -> Thread:
    """Import torch and Captum, which takes seconds, while the user reads or the network trains."""

    def load() -> None:
        import_module("calo_core.explain.grad_cam")
        import_module("calo_core.calonet.classifier")

    thread = Thread(target=load, daemon=False)
    thread.start()
    return thread


def opened_run(run_id: str) -> "Run":
    with st.spinner("Loading the network"):
        load_libraries().join()
        device = chosen_device()
        return cached(("run", run_id, device), lambda: load_run(run_id, device=device))


def open_subject(run_id: str, data: Dataset, method: str, every_case: bool) -> Subject:
    run = opened_run(run_id)
    key = data.digest, run_id, every_case, chosen_device()
    predicts = every_case or not (run.record.source.is_of(data) and run.record.has_held_out_cases)
    book = computed(
        f"explain.cases.{run_id}",
        key,
        partial(open_casebook, run, data, every_case=every_case),
        background=predicts and _is_slow(run.predictor, data.cases, 1),
    )
    return Subject(_ready(book), [], method=method, key=key)


def _is_slow(model: "Predictor", cases: Sequence[np.ndarray], passes: int) -> bool:
    length = model.network_.design.length
    batches = sum(case.shape[1] for case in cases) / length / model.network_.cases_at_once(length)
    return batches * passes * _SECONDS_A_BATCH > _BACKGROUND_SECONDS
