"""Any classifier or regressor in the style of aeon or scikit-learn, as a grid's method."""

import pkgutil
import time
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.labels import CLASSES, NUMBER
from calo_core.data.splits import split_cases
from calo_core.evaluate.preparing import for_training
from calo_core.evaluate.record import Settings
from calo_core.explain.foreign import called, is_estimator


def named_estimator(name: str) -> type:
    """The class behind a name such as "sklearn.svm.SVC"."""
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise CaloError(f"{name} cannot be imported: {error}. Check its name.") from error
    if not is_estimator(found):
        raise CaloError(f"{name} is no classifier or regressor: it cannot fit and predict.")
    return found


def unfitted(estimator: Any, parameters: dict[str, Any]) -> Any:
    """A fresh copy of an estimator, or an instance of its class."""
    from sklearn.base import clone

    try:
        fresh = estimator() if isinstance(estimator, type) else clone(estimator, safe=False)
        return fresh.set_params(**parameters) if parameters else fresh
    except (TypeError, ValueError, AttributeError) as error:
        raise CaloError(f"The estimator cannot be set up: {error}") from error


def predicts_numbers(estimator: Any) -> bool:
    from sklearn.base import is_regressor

    return hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)


def score_estimator(
    data: Dataset, estimator: Any, seed: int, threads: int = 1, device: str | None = None
) -> dict[str, float]:
    """On the split of the built-in classifiers. Each `random_state` that is None gets the seed."""
    numbers = predicts_numbers(estimator)
    cases = for_training(data, Settings(task=NUMBER if numbers else CLASSES))
    split = split_cases(cases, seed=seed)
    train, test = (cases.select(cases=side.tolist()) for side in (split.train, split.test))
    assert train.labels is not None and test.labels is not None
    own = estimator.get_params() if hasattr(estimator, "get_params") else {}
    given = {name: seed for name in own if name.endswith("random_state") and own[name] is None}
    model = unfitted(estimator, given | ({"device": device} if device and "device" in own else {}))
    with threadpool_limits(threads):
        started = time.perf_counter()
        called(model, "fit", train.cases, train.labels)
        predicted = np.ravel(called(model, "predict", test.cases))
        times = {"seconds": time.perf_counter() - started}
    if numbers:
        return {"rmse": np.sqrt(np.square(predicted - test.labels).mean())} | times
    return {"accuracy": np.mean(predicted == test.labels)} | times
