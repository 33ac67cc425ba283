"""What to explain, and the maps that the views are made of."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

from calo_core.base.progress import Progress, silent
from calo_core.explain.casebook import MOST_SUMMARISED, Casebook
from calo_core.explain.grounds import grounds
from calo_core.explain.maps import Maps, explain
from calo_core.explain.methods import passes
from calo_core.figures.explain.explained import case_panels
from calo_core.figures.explain.heatmaps import Frame, Panel

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Request:
    book: Casebook
    chosen: list[int]
    labels: list[str] | None = None
    """The classes to explain each case for. None takes the predicted one."""
    method: str = "grad-cam"
    rival: Casebook | None = None
    progress: Progress = silent
    axes: Frame | None = None
    """The channels and the stretch to draw, if the user chose them."""

    @property
    def frame(self) -> Frame:
        return self.axes or replace(Frame.of(self.book.data), number=self.book.number)

    @property
    def model(self) -> "Predictor":
        return self.book.run.predictor

    @property
    def passes(self) -> int:
        design = self.model.network_.design
        return passes(self.method, design.n_channels, design.length)

    def result(
        self, purpose: str, task: Callable[..., Result], cases: list[int], passes: int = 1
    ) -> Result:
        """Of a task that sends `cases` through the network `passes` times.

        All of the views' computing passes through here, so that the dashboard can keep it.
        """
        return task(progress=self.progress)

    def each(self) -> list[Self]:
        """A request for each single map, in the order of the panels."""
        books = [self.book] if self.rival is None else [self.book, self.rival]
        labels: list[list[str] | None] = [[label] for label in self.labels or []]
        return [
            replace(self, book=book, chosen=[case], labels=label, rival=None)
            for case in self.chosen
            for label in labels or [None]
            for book in books
        ]

    def maps(self, purpose: str) -> tuple[list[int], Maps]:
        """The case of each map, and the maps."""
        cases = [case for case in self.chosen for _ in self.labels or [""]]
        targets = self.labels * len(self.chosen) if self.labels else None
        return cases, self._explain(purpose, cases, targets)

    def panels(self, purpose: str) -> list[Panel]:
        cases, maps = self.maps(purpose)
        if self.book.at_chance:
            return case_panels(self.book, cases, maps)
        task = partial(grounds, self.model, self.book.cases(cases), maps)
        return case_panels(
            self.book, cases, maps, self.result(f"{purpose}.grounds", task, cases, 3)
        )

    def first(self) -> Panel:
        return self.each()[0].panels(f"first.{self.method}")[0]

    def across_classes(self) -> tuple[list[int], Maps]:
        cases = self.book.spread_over_classes(MOST_SUMMARISED)
        targets = None if self.book.number else self.book.groups[cases].tolist()
        return cases, replace(self, labels=None)._explain("classes", cases, targets)

    def _explain(self, purpose: str, cases: list[int], targets: list[str] | None) -> Maps:
        task = partial(explain, self.model, self.book.cases(cases), targets, method=self.method)
        return self.result(purpose, task, cases, self.passes)
