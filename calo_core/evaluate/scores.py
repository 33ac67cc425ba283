"""How good a set of predictions is, how sure that is, and whether another set is better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

Labels = Sequence[str] | Sequence[float]
"""Classes as text, or numbers."""
_Z = 1.959964
_FOLDS_SHARE = 2 / 3
"""Folds share training cases, so their scores vary more than their cases suggest (Bates, Hastie
and Tibshirani 2024). docs/benchmarks/classification.md has the coverage that this gives."""


@dataclass(frozen=True, eq=False)
class Scores:
    """Of classes."""

    classes: list[str]
    confusion: np.ndarray
    """Counts, as [true class, predicted class]."""
    independent_share: float = 1.0
    """Below 1 where test cases hang together, and so hold less evidence than their number."""

    measure = "accuracy"

    @classmethod
    def of(cls, truth: Labels, predicted: Labels, independent_share: float = 1.0) -> "Scores":
        truth, predicted = list(map(str, truth)), list(map(str, predicted))
        classes = sorted({*truth, *predicted}, key=natural_order)
        place = {name: index for index, name in enumerate(classes)}
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, ([place[t] for t in truth], [place[p] for p in predicted]), 1)
        return cls(classes, confusion, independent_share)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def value(self) -> float:
        return self.accuracy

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


@dataclass(frozen=True, eq=False)
class Errors:
    """Of a number, in its unit."""

    squares: np.ndarray
    independent_share: float = 1.0

    measure = "error"

    @property
    def error(self) -> float:
        """The root of the mean squared error."""
        return float(np.sqrt(self.squares.mean()))

    @property
    def value(self) -> float:
        return self.error

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%, taking the mean square for log-normal."""
        count = len(self.squares) * self.independent_share
        spread = self.squares.std() / (self.squares.mean() or 1) / np.sqrt(count)
        factor = float(np.exp(_Z * spread / 2))
        return self.error / factor, self.error * factor


def is_number(labels: Labels) -> bool:
    return not isinstance(labels[0], str)


def losses(truth: Labels, predicted: Labels) -> np.ndarray:
    """Per case, the squared error, or 1 for a wrong class."""
    if is_number(truth):
        return np.square(np.subtract(truth, predicted))
    return (np.array(truth) != np.array(predicted)).astype(float)


def scored(truth: Labels, predicted: Labels, independent_share: float) -> Scores | Errors:
    if is_number(truth):
        return Errors(losses(truth, predicted), independent_share)
    return Scores.of(truth, predicted, independent_share)


def independent_share(loss: np.ndarray, groups: np.ndarray, *, in_folds: bool) -> float:
    """How many independent cases each one is worth, where those of a group are alike.

    It is 1 over Kish's design effect, Σ_g (Σ_{i∈g} e_i)² / Σ_i e_i² of the losses' deviations e,
    with Student's t for few groups. A quarter of a miss that a whole group shares is added, since
    a faultless score says nothing about how alike its groups are.
    """
    from scipy.special import stdtrit

    group = np.unique(groups, return_inverse=True)[1]
    count, share = group.max() + 1, _FOLDS_SHARE if in_folds else 1.0
    if count == len(loss):
        return share
    deviations = (loss - loss.mean()) / (np.ptp(loss) or 1)
    between = np.square(np.bincount(group, deviations)).sum() * count / (count - 1)
    effect = (between + 0.25 * len(loss) / count) / (np.square(deviations).sum() + 0.25)
    return float(share / max(effect, 1) * (_Z / stdtrit(count - 1, 0.975)) ** 2)


def natural_order(name: str) -> tuple[int, float, str]:
    """A sort key that puts class 2 before class 10."""
    return (0, float(name), name) if name.replace(".", "", 1).isdecimal() else (1, 0, name)


@dataclass(frozen=True)
class Contest:
    """Two models on the same cases. Only cases on which one does better tell them apart."""

    wins: int
    losses: int
    p_value: float
    """Of the exact sign test, which for classes is McNemar's."""

    @classmethod
    def of(
        cls, truth: Labels, ours: Labels, theirs: Labels, independent_share: float = 1.0
    ) -> "Contest":
        from scipy.special import bdtr

        lead = losses(truth, theirs) - losses(truth, ours)
        won, lost = int((lead > 0).sum()), int((lead < 0).sum())
        counts = [round(count * independent_share) for count in (won, lost)]
        return cls(won, lost, min(1.0, 2 * float(bdtr(min(counts), sum(counts), 0.5))))

    @property
    def verdict(self) -> str:
        """ "better", "worse" or "level", for the first model, at the 5% level."""
        if self.p_value >= 0.05:
            return "level"
        return "better" if self.wins > self.losses else "worse"
