"""One cell of a classification benchmark: a data set, a method and a seed."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError, require_choice
from calo_core.calonet.presets import ABLATIONS, PRESETS
from calo_core.data.dataset import Dataset
from calo_core.data.labels import CLASSES
from calo_core.data.splits import split_cases
from calo_core.evaluate.preparing import for_training
from calo_core.evaluate.record import Settings

_NETWORKS: dict[str, tuple[str, str | None]] = {
    **{preset: (preset, None) for preset in PRESETS},
    **{ablation: ("default", ablation) for ablation in ABLATIONS},
    **{f"paper-{ablation}": ("paper", ablation) for ablation in ABLATIONS},
}
METHODS = (*_NETWORKS, "minirocket", "multirocket-hydra")


@dataclass(frozen=True)
class Outcome:
    data: str
    method: str
    seed: int
    accuracy: float
    seconds: float
    """Fit plus predict, graphs included."""


def score_classifier(
    data: Dataset, method: str, seed: int = 0, *, threads: int = 1, device: str = "auto"
) -> Outcome:
    """Fit on the training side and score on the test side. A CaloError if the method can't."""
    from threadpoolctl import threadpool_limits

    from calo_core.base.devices import torch_threads

    require_choice("method", method, METHODS)
    cases = for_training(data, Settings(task=CLASSES))
    split = split_cases(cases, seed=seed)
    assert cases.labels is not None
    train, test = ([cases.cases[index] for index in side] for side in (split.train, split.test))
    labels, truth = cases.labels[split.train], cases.labels[split.test]
    predict = _method(method, cases, seed, threads, device)
    with torch_threads(threads), threadpool_limits(threads):
        started = time.perf_counter()
        predicted = predict(train, labels, test)
        seconds = time.perf_counter() - started
    return Outcome(data.name, method, seed, float(np.mean(predicted == truth)), seconds)


def _method(name: str, data: Dataset, seed: int, threads: int, device: str) -> Any:
    """A function of training cases, their labels and test cases. Imports stay off the clock."""
    from aeon.classification.convolution_based import MultiRocketHydraClassifier

    from calo_core.calonet.classifier import CaLoNetClassifier
    from calo_core.evaluate import baselines

    if name == "minirocket":
        return lambda *sides: baselines.minirocket(*sides, seed=seed, threads=threads)
    if name == "multirocket-hydra":
        lengths = {case.shape[1] for case in data.cases}
        if len(lengths) > 1 or min(lengths) <= 9 or any(np.isnan(c).any() for c in data.cases):
            raise CaloError(
                f"MultiRocket-Hydra cannot run {data.name}: it needs complete cases of one "
                "length, of at least 10 steps."
            )
        peer = MultiRocketHydraClassifier(random_state=seed, n_jobs=threads)
        return lambda train, labels, test: peer.fit(np.array(train), labels).predict(np.array(test))
    preset, ablation = _NETWORKS[name]
    model = CaLoNetClassifier(preset, device, seed, ablation=ablation)
    return lambda train, labels, test: model.fit(train, labels).predict(test)
