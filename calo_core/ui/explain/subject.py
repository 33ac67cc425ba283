"""A run and the current data, and the maps made of them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from threading import Thread
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.explain.casebook import Casebook, open_casebook
from calo_core.explain.maps import Maps, explain
from calo_core.explain.methods import passes
from calo_core.figures.explain.heatmaps import Frame, Panel
from calo_core.runs.saved import load_run
from calo_core.ui.cache import cached
from calo_core.ui.work import computed

if TYPE_CHECKING:
    from calo_core.calonet.classifier import CaLoNetClassifier

Result = TypeVar("Result")
_SECONDS_A_BATCH = 0.04
_BACKGROUND_SECONDS = 12
"""A worker first imports torch, which takes about as long."""


@dataclass(frozen=True, eq=False)
class Subject:
    key: Hashable
    book: Casebook
    frame: Frame
    method: str

    @property
    def model(self) -> "CaLoNetClassifier":
        return self.book.run.model

    def maps(
        self,
        purpose: str,
        chosen: list[int],
        labels: list[str] | None = None,
        method: str | None = None,
    ) -> Maps | None:
        """None while they are made in the background."""
        method = method or self.method
        task = partial(explain, self.model, self.book.cases(chosen), labels, method=method)
        variant = method, tuple(chosen), tuple(labels or ())
        return self.result(purpose, variant, task, chosen, self.passes(method))

    def passes(self, method: str) -> int:
        design = self.model.network_.design
        return passes(method, design.n_channels, design.length)

    def result(
        self,
        purpose: str,
        variant: Hashable,
        task: Callable[..., Result],
        chosen: list[int],
        passes: int,
    ) -> Result | None:
        """Of a task that sends the `chosen` cases through the network `passes` times."""
        slow = _is_slow(self.model, self.book.cases(chosen), passes)
        return computed(f"explain.{purpose}", (self.key, variant), task, background=slow)


@dataclass(frozen=True, eq=False)
class Shown:
    """One panel of the comparison, with what it takes to look deeper."""

    subject: Subject
    case: int
    panel: Panel

    @property
    def label(self) -> str:
        return self.panel.about["explained"]

    @property
    def key(self) -> Hashable:
        return self.subject.key, self.subject.method, self.case, self.label


@cache
def load_libraries() -> Thread:
    """Import torch and Captum, which takes seconds, while the user reads or the network trains."""

    def load() -> None:
        import_module("calo_core.explain.grad_cam")
        import_module("calo_core.evaluate.run")

    thread = Thread(target=load, daemon=False)
    thread.start()
    return thread


def open_subject(run_id: str, data: Dataset, method: str, every_case: bool) -> Subject | None:
    """None while the cases are predicted in the background."""
    with st.spinner("Loading the network"):
        load_libraries().join()
        run = cached(("run", run_id), lambda: load_run(run_id))
    key = data.digest, run_id, every_case
    predicts = every_case or not run.record.source.is_of(data)
    book = computed(
        f"explain.cases.{run_id}",
        key,
        partial(open_casebook, run, data, every_case=every_case),
        background=predicts and _is_slow(run.model, data.cases, 1),
    )
    return None if book is None else Subject(key, book, Frame.of(book.data), method)


def _is_slow(model: "CaLoNetClassifier", cases: Sequence[np.ndarray], passes: int) -> bool:
    length = model.network_.design.length
    batches = sum(case.shape[1] for case in cases) / length / model.network_.cases_at_once(length)
    return batches * passes * _SECONDS_A_BATCH > _BACKGROUND_SECONDS
