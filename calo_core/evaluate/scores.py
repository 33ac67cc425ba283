"""How good a set of predictions is, how sure that is, and whether another set is better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

_Z = 1.959964


@dataclass(frozen=True, eq=False)
class Scores:
    classes: list[str]
    confusion: np.ndarray
    """Counts, as [true class, predicted class]."""
    independent_share: float = 1.0
    """Below 1 where test cases overlap, and so hold less evidence than their number suggests."""

    @classmethod
    def of(
        cls, truth: Sequence[str], predicted: Sequence[str], independent_share: float = 1.0
    ) -> "Scores":
        classes = sorted({*truth, *predicted}, key=natural_order)
        place = {name: index for index, name in enumerate(classes)}
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, ([place[t] for t in truth], [place[p] for p in predicted]), 1)
        return cls(classes, confusion, independent_share)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy."""
        share, count = self.accuracy, self.confusion.sum() * self.independent_share
        centre = share + _Z**2 / (2 * count)
        reach = _Z * np.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
        low, high = np.clip(np.array([centre - reach, centre + reach]) / (1 + _Z**2 / count), 0, 1)
        return min(float(low), share), max(float(high), share)

    @property
    def balanced_accuracy(self) -> float:
        return float(self.per_class()["recall"].mean())

    def per_class(self) -> pd.DataFrame:
        """NaN stands for a class that never occurs (recall) or is never predicted (precision)."""
        right, cases, calls = self.confusion.diagonal(), *map(self.confusion.sum, (1, 0))
        with np.errstate(invalid="ignore"):
            return pd.DataFrame(
                {
                    "class": self.classes,
                    "cases": cases,
                    "recall": right / cases,
                    "precision": right / calls,
                    "f1": 2 * right / (cases + calls),
                }
            )


def natural_order(name: str) -> tuple[int, float, str]:
    """A sort key that puts class 2 before class 10."""
    return (0, float(name), name) if name.replace(".", "", 1).isdecimal() else (1, 0, name)


@dataclass(frozen=True)
class Contest:
    """Two models on the same cases. Only cases that exactly one gets right tell them apart."""

    wins: int
    losses: int
    p_value: float
    """Of McNemar's exact test."""

    @classmethod
    def of(
        cls,
        truth: Sequence[str],
        ours: Sequence[str],
        theirs: Sequence[str],
        independent_share: float = 1.0,
    ) -> "Contest":
        from scipy.special import bdtr

        we, they = (np.array(side) == np.array(truth) for side in (ours, theirs))
        wins, losses = int((we & ~they).sum()), int((they & ~we).sum())
        counts = [round(count * independent_share) for count in (wins, losses)]
        return cls(wins, losses, min(1.0, 2 * float(bdtr(min(counts), sum(counts), 0.5))))

    @property
    def verdict(self) -> str:
        """ "better", "worse" or "level", for the first model, at the 5% level."""
        if self.p_value >= 0.05:
            return "level"
        return "better" if self.wins > self.losses else "worse"
