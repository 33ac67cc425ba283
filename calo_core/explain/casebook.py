"""A run's view of a data set: its cases with their predictions, and ways to pick among them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_choice
from calo_core.base.names import short_names
from calo_core.base.progress import Progress, silent
from calo_core.data.dataset import Dataset
from calo_core.explain.summaries import stretched
from calo_core.explain.trust import channel_means

if TYPE_CHECKING:
    from calo_core.evaluate.run import Run

MOST_COMPARED = 6
MOST_SUMMARISED = 400
"""Cases behind the class averages and the ranking of channels."""
PICKS = {
    "per-class": "One per class",
    "mistakes": "Mistakes",
    "least-certain": "Least certain",
    "nearest": "Nearest of another class",
}
_OUTLINE = 48
"""The time points at which two cases are compared."""


@dataclass(frozen=True, eq=False)
class Casebook:
    run: "Run"
    data: Dataset
    """As the run takes it."""
    table: pd.DataFrame
    """case, true, predicted and confidence, indexed by the place in `data.cases`. Classes are
    text, and `true` is empty where there is no label."""
    trained_here: bool
    held_out: bool
    """Whether these are the run's own test cases."""

    @property
    def classes(self) -> list[str]:
        return [str(label) for label in self.run.record.classes]

    @cached_property
    def names(self) -> pd.Series:
        """Short enough for a sentence, and still different."""
        return pd.Series(short_names(self.table["case"], 40), self.table.index)

    @cached_property
    def groups(self) -> pd.Series:
        """Each case's class: the true one where the run knows it, else the predicted one."""
        true = self.table["true"]
        return true.where(true.isin(self.classes), self.table["predicted"])

    @cached_property
    def wrong(self) -> pd.Series:
        return (self.table["true"] != "") & (self.table["true"] != self.table["predicted"])

    @cached_property
    def learned(self) -> np.ndarray:
        """Whether the run was trained on each of `data.cases`."""
        learned = self.run.results.has_learned(self.data.cases)
        if self.trained_here:
            learned[self.run.results.train] = True
        return learned

    @cached_property
    def means(self) -> np.ndarray:
        return channel_means(self.data.cases)

    def under(self, run: "Run", data: Dataset) -> "Casebook":
        """The same cases of `data` for another run to explain, although its split may differ."""
        ours, theirs = self.run.record.source, run.record.source
        if (ours.channels, ours.preparation) != (theirs.channels, theirs.preparation):
            raise CaloError(
                "The two runs take different channels or windows, so have no case in common."
            )
        return replace(self, run=run, trained_here=theirs.is_of(data))

    def cases(self, chosen: list[int]) -> list[np.ndarray]:
        return [self.data.cases[index] for index in chosen]

    def pick(self, how: str, first: int | None = None, turn: int = 0) -> list[int]:
        """Up to six cases; each further `turn` gives the next ones. "nearest" starts at `first`."""
        require_choice("pick", how, PICKS)
        surest = self.table.sort_values("confidence", ascending=False, kind="stable").index
        if how == "per-class":
            return self._per_class(turn)
        if how == "nearest":
            first = self._per_class(0)[0] if first is None else first
            return [first, *_page(self._nearest_others(first), turn, 1)]
        ranked = surest[self.wrong[surest]] if how == "mistakes" else surest[::-1]
        return _page(ranked.tolist(), turn, MOST_COMPARED if how == "mistakes" else 4)

    def typical(self, classes: Iterable[str]) -> list[int]:
        """For each of `classes` that some case is given, such a case of middling confidence."""
        given = self.table.sort_values("confidence", kind="stable").groupby("predicted").groups
        return [int(given[name][len(given[name]) // 2]) for name in classes if name in given]

    def spread_over_classes(self, most: int) -> list[int]:
        """About `most` cases, as many of each class, evenly spaced through the data."""
        members = [group.index for _, group in self.groups.groupby(self.groups)]
        each = max(1, most // len(members))
        places = [np.linspace(0, len(one) - 1, min(each, len(one))).astype(int) for one in members]
        return [int(case) for one, at in zip(members, places, strict=True) for case in one[at]]

    def _per_class(self, turn: int) -> list[int]:
        """Typical cases: of the rightly classified ones, those of middling confidence first."""
        queues = []
        for _, group in self.table.groupby(self.groups):
            oddness = (group["confidence"] - group["confidence"].median()).abs()
            queues.append((oddness + self.wrong[group.index]).sort_values(kind="stable").index)
        rounds = turn // -(-len(queues) // MOST_COMPARED)
        return [int(one[rounds % len(one)]) for one in _page(queues, turn, MOST_COMPARED)]

    def _nearest_others(self, case: int) -> list[int]:
        others = self.table.index[self.groups != self.groups[case]]
        if others.empty:
            raise CaloError("All these cases are of one class, so there is no other to compare.")
        outlines = self._outlines
        own = outlines[self.table.index.get_loc(case)]
        distances = np.square(outlines[self.table.index.get_indexer(others)] - own).sum((1, 2))
        return others[np.argsort(distances, kind="stable")].tolist()

    @cached_property
    def _outlines(self) -> np.ndarray:
        """The cases as the network scales them, stretched to one length."""
        scale, cases = self.run.predictor.scaling_.apply, self.cases(self.table.index.tolist())
        length = min(_OUTLINE, max(case.shape[1] for case in cases))
        return np.array([stretched(scale(case), length) for case in cases], np.float32)


def open_casebook(
    run: "Run", data: Dataset, *, every_case: bool = False, progress: Progress = silent
) -> Casebook:
    """The test cases of the data that `run` was trained on; of any other data, every case."""
    trained_here = run.record.source.is_of(data)
    held_out = trained_here and not every_case
    cases = run.prepare(data)
    table = run.results.cases() if held_out else _classified(run, cases, progress)
    table = table.reindex(columns=["case", "true", "predicted", "confidence"], fill_value="")
    table = table.astype({"true": str, "predicted": str})
    return Casebook(run, cases, table, trained_here, held_out)


def _classified(run: "Run", cases: Dataset, progress: Progress) -> pd.DataFrame:
    """A case that gets no class has nothing to explain."""
    table = run.classify(cases, progress)
    if (table["reason"] != "").all():
        name, reason = table.loc[0, ["case", "reason"]]
        raise CaloError(f"No case of {cases.name} gets a class from this run. “{name}”: {reason}")
    return table[table["reason"] == ""]


def _page(items: list, turn: int, size: int) -> list:
    """The last page is filled up from the one before, so that it has something to compare."""
    start = turn % (-(-len(items) // size) or 1) * size
    return items[max(0, min(start, len(items) - size)) :][:size]
