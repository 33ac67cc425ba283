"""What a network predicts: a class or a number. All that differs between the two is here.

The network's *outputs* are logits for `Classes`, and the standardised target for a `Number`. Its
*targets* have the outputs' shape. This module needs no torch, so a run's record opens without it.
"""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from calo_core.base.errors import CaloError

if TYPE_CHECKING:
    from torch import Tensor

COVERAGE = 0.9
_RARE = 1 / 3
"""Of an even share. Lifting classes further than this cost accuracy on LSST's uneven ones."""
_KNOTS = 3


@dataclass(frozen=True, eq=False)
class Classes:
    names: np.ndarray

    deep_gain, octaves = 1.5, 1.5
    """Label smoothing leaves the deep path's logits too soft, and the sum may be sharpened by up to
    so many doublings. A number has its scale already."""

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    def targets(self, y: np.ndarray) -> np.ndarray:
        return np.eye(len(self.names), dtype=np.float32)[self.strata(y)]

    def strata(self, y: np.ndarray) -> np.ndarray:
        """The groups, numbered from 0, that samples keep in proportion and screenings contrast."""
        return np.searchsorted(self.names, y)

    def weights(self, y: np.ndarray) -> np.ndarray:
        """Per class. One that is rare counts as if it had a third of an even share of the cases.

        Adding their logarithms to the logits equals weighing the loss (Menon et al. 2021).
        """
        return np.maximum(_RARE / len(self.names) / self.targets(y).mean(0), 1)

    def loss(self, outputs: "Tensor", targets: "Tensor", smoothed: bool = False) -> "Tensor":
        """Cross-entropy."""
        if smoothed:
            targets = 0.9 * targets + 0.1 / len(self.names)
        return -(outputs.log_softmax(1) * targets).sum(1).mean()

    def deviance(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The negative log-likelihood of (..., n_cases, n_outputs), and its gradient."""
        logs = _log_softmax(outputs)
        return -(logs * targets).sum((-2, -1)), np.exp(logs) - targets

    def constant(self, targets: np.ndarray) -> np.ndarray:
        """The outputs that know nothing of a case."""
        shares = np.log(targets.mean(0))
        return shares - shares.mean()

    def watched(self, outputs: "Tensor", targets: "Tensor") -> dict[str, float]:
        right = outputs.argmax(1) == targets.argmax(1)
        return {"loss": float(self.loss(outputs, targets)), "accuracy": float(right.float().mean())}

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(_log_softmax(outputs))

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self.names[outputs.argmax(1)]

    def calibrated(self, outputs: np.ndarray, y: np.ndarray) -> "Classes":
        return self


@dataclass(frozen=True)
class Number:
    """The prediction is `mean + deviation * output`, so evidence times `deviation` is in `unit`."""

    mean: float
    deviation: float
    name: str = "the target"
    unit: str = ""
    knots: list[float] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    """The usual size of the error at the predictions `knots`."""
    misses: list[float] = field(default_factory=list)
    """The errors on unseen cases over their usual size, sorted."""
    least: float | None = None
    """Zero, where no training target lay below it: no life or load is then predicted to."""

    n_outputs, deep_gain, octaves = 1, 1.0, 0.0

    def __post_init__(self) -> None:
        if not self.deviation > 0 or len(self.knots) != len(self.sizes):
            raise ValueError("the target's scale is impossible")

    @classmethod
    def of(cls, y: np.ndarray) -> "Number":
        if not np.isfinite(y).all():
            raise CaloError("Every target must be a finite number. Leave out the cases without.")
        return cls(float(y.mean()), float(y.std()) or 1.0, least=0.0 if y.min() >= 0 else None)

    def text(self, value: float) -> str:
        """Three digits, without an exponent for large values, and the unit."""
        digits = f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.3g}"
        return f"{digits} {self.unit}".strip()

    def targets(self, y: np.ndarray) -> np.ndarray:
        return ((y[:, None] - self.mean) / self.deviation).astype(np.float32)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """The low, the middle and the high third."""
        return y.argsort(kind="stable").argsort() * min(3, len(y)) // len(y)

    def weights(self, y: np.ndarray) -> np.ndarray:
        return np.ones(1)

    def loss(self, outputs: "Tensor", targets: "Tensor", smoothed: bool = False) -> "Tensor":
        """The mean squared error."""
        return (outputs - targets).square().mean()

    def deviance(self, outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As for `Classes`, with Gaussian errors of their likeliest variance: n/2 ln(RSS/n)."""
        errors, count = outputs - targets, len(targets)
        variance = np.square(errors).sum((-2, -1), keepdims=True) / max(count, 1) + 1e-9
        return count / 2 * np.log(variance[..., 0, 0]), errors / variance

    def constant(self, targets: np.ndarray) -> np.ndarray:
        return targets.mean(0)

    def watched(self, outputs: "Tensor", targets: "Tensor") -> dict[str, float]:
        loss = float(self.loss(outputs, targets))
        return {"loss": loss, "error": self.deviation * math.sqrt(loss)}

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return (self.mean + self.deviation * outputs[:, 0]).clip(self.least)

    def calibrated(self, outputs: np.ndarray, y: np.ndarray) -> "Number":
        """With the errors that `outputs` make on cases which their network has not seen."""
        if len(y) == 0:
            return self
        predicted = self.predictions(outputs)
        errors = np.abs(y - predicted)
        parts = np.array_split(predicted.argsort(), min(_KNOTS, len(y)))
        # Ten cases of the overall size in each part keep a few lucky ones from narrowing it.
        overall = errors.mean() + 1e-9 * self.deviation
        sizes = [float((errors[part].sum() + 10 * overall) / (len(part) + 10)) for part in parts]
        knots = [float(predicted[part].mean()) for part in parts]
        misses = np.sort(errors / np.interp(predicted, knots, sizes))
        return replace(self, knots=knots, sizes=sizes, misses=misses.tolist())

    def interval(self, predicted: np.ndarray, coverage: float = COVERAGE) -> np.ndarray:
        """(n_cases, 2), by split conformal prediction with scaled errors (Lei et al. 2018).

        The reach is the ⌈coverage (n + 1)⌉-th of n misses. It is endless where there are too few.
        """
        if not 0 < coverage < 1:
            raise CaloError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        rank = math.ceil(coverage * (len(self.misses) + 1) - 1e-9)
        reach = np.full(len(predicted), np.inf)
        if rank <= len(self.misses):
            reach = self.misses[rank - 1] * np.interp(predicted, self.knots, self.sizes)
        return (predicted[:, None] + reach[:, None] * [-1, 1]).clip(self.least)


Task = Classes | Number


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
