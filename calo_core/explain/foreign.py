"""Other packages' estimators, behind the little that erasing parts of a case asks of a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.calonet.task import Classes, Number, Task

_LEAST_CHANCE = 1e-6
"""A vote of all or nothing would give endless log-odds."""


class Foreign:
    """A fitted estimator in the style of aeon or scikit-learn, with a `Predictor`'s outputs."""

    task_: Task

    def __init__(self, estimator: Any, cases: Sequence[np.ndarray]) -> None:
        """Its training data are unknown, so `cases` stand in for them."""
        self.estimator, self.means = estimator, channel_means(cases)
        try:
            predicted = called(estimator, "predict", cases)
        except Exception as error:
            name = type(estimator).__name__
            raise CaloError(f"This {name} cannot predict these cases: {error}") from error
        if np.size(predicted) != len(cases):
            raise CaloError("Only a model with one class or one number a case can be explained.")
        classes = getattr(estimator, "classes_", None)
        if classes is None and np.asarray(predicted).dtype.kind != "f":
            classes = np.unique(predicted)
        self.task_ = (
            replace(Number.of(np.ravel(predicted)), least=None)
            if classes is None
            else Classes(np.array(classes))
        )

    def outputs(self, cases: Sequence[np.ndarray]) -> np.ndarray:
        """The finest answer that it has: scores, else log-probabilities, else its vote."""
        model, task = self.estimator, self.task_
        if isinstance(task, Number):
            return (
                np.reshape(called(model, "predict", cases), (-1, 1)) - task.mean
            ) / task.deviation
        if hasattr(model, "decision_function"):
            scores = np.asarray(called(model, "decision_function", cases), float)
            return np.c_[-scores, scores] / 2 if scores.ndim == 1 else scores
        if hasattr(model, "predict_proba"):
            chances = called(model, "predict_proba", cases)
        else:
            chances = np.reshape(called(model, "predict", cases), (-1, 1)) == task.names
        return np.log(np.asarray(chances, float).clip(_LEAST_CHANCE))


def is_estimator(model: object) -> bool:
    return hasattr(model, "fit") and hasattr(model, "predict")


def called(estimator: Any, method: str, cases: Sequence[np.ndarray], *labels: np.ndarray) -> Any:
    """On cases as aeon lays them out, or else with a row a case, one channel after the other."""
    from aeon.base import BaseAeonEstimator

    call: Callable[..., Any] = getattr(estimator, method)
    if len({case.shape for case in cases}) > 1:
        return call(list(cases), *labels)
    try:
        return call(np.array(cases), *labels)
    except ValueError:
        parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
        # aeon would take such rows for one long channel.
        if any(isinstance(part, BaseAeonEstimator) for part in (estimator, *parts)):
            raise
        return call(np.reshape(cases, (len(cases), -1)), *labels)


def channel_means(cases: Sequence[np.ndarray]) -> np.ndarray:
    """Over all cases' known cells; 0 for a channel without any."""
    sums = np.sum([np.nansum(case, 1, dtype=float) for case in cases], 0)
    return sums / np.maximum(np.sum([np.isfinite(case).sum(1) for case in cases], 0), 1)
