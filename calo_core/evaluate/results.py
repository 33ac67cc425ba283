"""What a run predicted for the cases that tested it."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from calo_core.evaluate.alarms import Alarms
from calo_core.evaluate.scores import Contest, Errors, Scores, is_number, losses, scored

Column = list[str] | list[float]


def fingerprints(cases: Iterable[np.ndarray]) -> list[str]:
    """Each case's values as a short hash, by which it is known again in any file."""
    # Adding zero makes -0 and 0 one value, and NaN has many bit patterns.
    plain = (np.nan_to_num(case.astype(np.float32) + 0, nan=np.inf) for case in cases)
    return [hashlib.sha256(case.tobytes()).hexdigest()[:16] for case in plain]


@dataclass(frozen=True)
class Results:
    """Per test case. Indices refer to `Run.prepare(data)`. Classes are written as text."""

    split: str
    """Completes "The test cases are ..."."""
    train: list[int]
    test: list[int]
    case_names: list[str]
    truth: Column
    predicted: Column
    confidence: list[float]
    """Of a class. It is empty for a number."""
    independent_share: float
    rivals: dict[str, Column] = field(default_factory=dict)
    """The predictions of baselines and ablations."""
    learned: list[str] = field(default_factory=list)
    """The `fingerprints` of the training cases. Release 0.1.0 kept none."""
    folds: list[int] = field(default_factory=list)
    """Where there are any, the fold that tested each case. The run itself then learned from all."""
    reach: list[float] = field(default_factory=list)
    """Of a number, half the width of its interval. It is empty if too few cases were left out."""
    alarms: Alarms | None = None

    def __post_init__(self) -> None:
        columns: list[list] = [self.case_names, self.truth, self.predicted, *self.rivals.values()]
        columns += filter(None, [self.confidence, self.folds, self.reach])
        columns += [self.alarms.chances] if self.alarms else []
        if {len(column) for column in columns} != {len(self.test)}:
            raise ValueError("the test results differ in length")
        if not self.test or not 0 < self.independent_share <= 1:
            raise ValueError("there are no test results")
        if len({is_number(one) for one in (self.truth, self.predicted, *self.rivals.values())}) > 1:
            raise ValueError("the test results mix classes and numbers")

    @cached_property
    def scores(self) -> Scores | Errors:
        return scored(self.truth, self.predicted, self.independent_share)

    @property
    def coverage(self) -> float | None:
        """The share of the true numbers that lie within their intervals."""
        if not self.reach:
            return None
        return float(np.mean(losses(self.truth, self.predicted) <= np.square(self.reach)))

    def sides(self) -> Iterator[tuple[list[int], np.ndarray]]:
        """Per training behind the scores, its cases and the places in `test` that it filled."""
        test, folds = np.array(self.test), np.array(self.folds)
        if not self.folds:
            yield self.train, np.arange(len(test))
        for fold in np.unique(folds):
            yield test[folds != fold].tolist(), np.flatnonzero(folds == fold)

    def has_learned(self, cases: Iterable[np.ndarray]) -> np.ndarray:
        return np.isin(fingerprints(cases), self.learned)

    def scores_of(self, rival: str) -> Scores | Errors:
        return scored(self.truth, self.rivals[rival], self.independent_share)

    def against(self, rival: str) -> Contest:
        return Contest.of(self.truth, self.predicted, self.rivals[rival], self.independent_share)

    def cases(self) -> pd.DataFrame:
        columns = {"case": self.case_names, "true": self.truth, "predicted": self.predicted}
        table = pd.DataFrame(columns, index=self.test)
        if self.reach:
            table["low"], table["high"] = (
                table["predicted"] + s * np.array(self.reach) for s in (-1, 1)
            )
        return table.assign(confidence=self.confidence) if self.confidence else table

    def mistakes(self) -> pd.DataFrame:
        """The misclassified cases, the most confident first; or all by the size of their error."""
        loss = losses(self.truth, self.predicted)
        order = np.argsort(-loss * (self.confidence or 1), kind="stable")
        return self.cases().iloc[order[: np.count_nonzero(loss)]]
