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
from calo_core.calonet.task import Number
from calo_core.data.dataset import Dataset
from calo_core.explain.foreign import channel_means
from calo_core.explain.maps import THIRDS
from calo_core.explain.summaries import stretched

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
_NUMBER_PICKS = {
    "per-class": "Low to high",
    "mistakes": "Largest errors",
    "nearest": "Nearest of another third",
}
_CLEAR = 1.96
"""Standard errors. One run at chance in forty gets this far."""
_OUTLINE = 48
"""The time points at which two cases are compared."""


@dataclass(frozen=True, eq=False)
class Casebook:
    run: "Run"
    data: Dataset
    """As the run takes it."""
    table: pd.DataFrame
    """case, true, predicted and confidence, indexed by the place in `data.cases`. Classes are
    text, and `true` is empty where there is no label. Numbers have NaN there, and no confidence."""
    trained_here: bool
    held_out: bool
    """Whether these are the run's own test cases."""

    @property
    def number(self) -> Number | None:
        return self.run.record.number

    @property
    def classes(self) -> list[str]:
        return [str(label) for label in (THIRDS if self.number else self.run.record.classes)]

    @property
    def picks(self) -> dict[str, str]:
        return _NUMBER_PICKS if self.number else PICKS

    @cached_property
    def at_chance(self) -> bool:
        """Whether the run's tested predictions follow the truth no more than shuffled ones would.

        The accuracy would not do: a run that finds a rare class may not beat the commonest one.
        For centred numbers or class indicators, Σ t·p has the variance ⟨TᵀT, PᵀP⟩ / (n - 1) over
        all shuffles.
        """
        results = self.run.results
        both = pd.DataFrame([*results.truth, *results.predicted])
        sides = pd.get_dummies(both).to_numpy(float).reshape(2, len(results.test), -1)
        true, predicted = sides - sides.mean(1, keepdims=True)
        variance = np.vdot(true.T @ true, predicted.T @ predicted) / max(len(true) - 1, 1)
        return np.vdot(true, predicted) <= _CLEAR * np.sqrt(variance / results.independent_share)

    @cached_property
    def names(self) -> pd.Series:
        """Short enough for a sentence, and still different."""
        return pd.Series(short_names(self.table["case"], 40), self.table.index)

    @cached_property
    def groups(self) -> pd.Series:
        """Each case's class: the true one where the run knows it, else the predicted one."""
        true, predicted = self.table["true"], self.table["predicted"]
        if self.number:
            return pd.Series(THIRDS[self.number.strata(predicted.to_numpy())], predicted.index)
        return true.where(true.isin(self.classes), predicted)

    @cached_property
    def wrong(self) -> pd.Series:
        """Of classes."""
        return (self.misses > 0) & (self.number is None)

    @cached_property
    def misses(self) -> pd.Series:
        """The confidence in a wrong class, or the size of a number's error. Otherwise 0."""
        true, predicted = self.table["true"], self.table["predicted"]
        if self.number:
            return (true - predicted).abs().fillna(0)
        return self.table["confidence"].where((true != "") & (true != predicted), 0)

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
        if bool(self.number) != bool(run.record.number):
            raise CaloError(
                "One run predicts a class and the other a number, so their maps differ in kind."
            )
        if (ours.channels, ours.preparation) != (theirs.channels, theirs.preparation):
            raise CaloError(
                "The two runs take different channels or windows, so have no case in common."
            )
        return replace(self, run=run, trained_here=theirs.is_of(data))

    def cases(self, chosen: list[int]) -> list[np.ndarray]:
        return [self.data.cases[index] for index in chosen]

    def pick(self, how: str, first: int | None = None, turn: int = 0) -> list[int]:
        """Up to six cases; each further `turn` gives the next ones. "nearest" starts at `first`."""
        require_choice("pick", how, self.picks)
        if how == "per-class":
            return self._per_class(turn)
        if how == "nearest":
            first = self._per_class(0)[0] if first is None else first
            return [first, *_page(self._nearest_others(first), turn, 1)]
        if how == "mistakes":
            worst = self.misses[self.misses > 0].sort_values(ascending=False, kind="stable")
            return _page(worst.index.tolist(), turn, MOST_COMPARED)
        return _page(self.table["confidence"].sort_values(kind="stable").index.tolist(), turn, 4)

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
        middling = self.table["predicted" if self.number else "confidence"]
        for _, group in middling.groupby(self.groups.map(self.classes.index)):
            oddness = (group - group.median()).abs()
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
    """The cases that `run` held out, where `data` has any. Otherwise, every case."""
    trained_here = run.record.source.is_of(data)
    held_out = trained_here and run.record.has_held_out_cases and not every_case
    cases = run.prepare(data)
    table = run.results.cases() if held_out else _classified(run, cases, progress)
    if run.record.number:
        table = table.reindex(columns=["case", "true", "predicted"]).astype({"true": float})
    else:
        table = table.reindex(columns=["case", "true", "predicted", "confidence"], fill_value="")
        table = table.astype({"true": str, "predicted": str})
    return Casebook(run, cases, table, trained_here, held_out)


def _classified(run: "Run", cases: Dataset, progress: Progress) -> pd.DataFrame:
    """A case that gets no prediction has nothing to explain."""
    table = run.classify(cases, progress)
    if (table["reason"] != "").all():
        name, reason = table.loc[0, ["case", "reason"]]
        raise CaloError(f"No case of {cases.name} gets an answer from this run. “{name}”: {reason}")
    return table[table["reason"] == ""]


def _page(items: list, turn: int, size: int) -> list:
    """The last page is filled up from the one before, so that it has something to compare."""
    start = turn % (-(-len(items) // size) or 1) * size
    return items[max(0, min(start, len(items) - size)) :][:size]
