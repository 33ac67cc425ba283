"""One cell of a grid: a method on a data set with a seed. It runs in any process."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from calo_core.base.cluster import cluster
from calo_core.base.errors import CaloError
from calo_core.base.parallel import one_blas_thread
from calo_core.causal.discovery import discover
from calo_core.data.dataset import Dataset
from calo_core.data.systems import random_network
from calo_core.evaluate.bench.entries import DISCOVERY, Entry
from calo_core.evaluate.bench.estimators import score_estimator
from calo_core.evaluate.bench.methods import Method
from calo_core.evaluate.bench.peers import PEERS
from calo_core.evaluate.classification import Outcome, score_classifier
from calo_core.evaluate.truth import score_graph
from calo_core.explain.foreign import is_estimator

_OF_SCORES = ("auroc", "average_precision")
_OF_DECISIONS = ("f1", "precision", "recall", "lag_accuracy")
# torch has one random state a process, and a cluster's worker may have several threads.
_TRAINING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Cell:
    task: str
    entry: Entry
    method: Method
    seed: int
    timed: int = 0
    """How many runs its time is the best of; 0 where it is run once, beside other cells."""

    def __str__(self) -> str:
        return f"{self.entry.name}, {self.method.label}, seed {self.seed}"


@dataclass(frozen=True)
class Result:
    measures: dict[str, float] = field(default_factory=dict)
    error: str = ""


def run_cell(cell: Cell) -> Result:
    """Whatever goes wrong becomes the result, so that the other cells go on."""
    alone = _TRAINING if cell.task != DISCOVERY else nullcontext()
    # A timed cell has the machine to itself, and may use all of it.
    even = one_blas_thread() if cell.task == DISCOVERY and not cell.timed else nullcontext()
    try:
        with cluster(None), alone, even:
            runs = [_measure(cell) for _ in range(max(cell.timed, 1))]
    except CaloError as error:
        return Result(error=str(error))
    except (Exception, SystemExit) as error:
        return Result(error=f"{type(error).__name__}: {error}".removesuffix(": "))
    return Result(min(runs, key=lambda run: run["seconds"]))


def warm_up(method: Method, task: str) -> None:
    """Keep imports and compiling off the first cell's clock."""
    data = random_network(4, 320)
    if task != DISCOVERY:
        cases, labels = np.split(data.cases[0], 10, axis=1), np.tile(["0", "1"], 5)
        data = Dataset([case.copy() for case in cases], data.channels, labels)
    with suppress(Exception):
        _call(method, data, 0)()


def _measure(cell: Cell) -> dict[str, float]:
    data = cell.entry.data
    assert data is not None
    call = _call(cell.method, data, cell.seed)
    started, cpu = time.perf_counter(), time.process_time()
    found = call()
    times = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu}
    if isinstance(found, Outcome):
        # Its own clock leaves out imports and the split.
        return {"accuracy": found.accuracy, **times} | {"seconds": found.seconds}
    if isinstance(found, Mapping):
        return times | {str(name): float(value) for name, value in found.items()}
    if cell.task == DISCOVERY:
        return graph_measures(found, data) | times
    if not isinstance(found, Real):
        raise CaloError(f"{cell.method.label} must return an accuracy, or a dict of measures.")
    return {"accuracy": float(found)} | times


def _call(method: Method, data: Dataset, seed: int) -> Callable[[], Any]:
    if is_estimator(method.run):
        return partial(score_estimator, data, method.run, seed, **method.settings)
    if callable(method.run):
        return partial(method.run, data, seed, **method.settings)
    if method.run in PEERS:
        return partial(PEERS[method.run].graph, data, **method.settings)
    if method.task == DISCOVERY:
        return partial(discover, data, method=method.run, seed=seed, **method.settings)
    return partial(score_classifier, data, method.run, seed, **method.settings)


def graph_measures(found: Any, data: Dataset) -> dict[str, float]:
    """Of a CausalGraph or of (D, D) scores, against the true links."""
    assert data.truth is not None
    score = score_graph(found, data.truth, data.channels)
    measures = {name: getattr(score, name) for name in _OF_SCORES}
    if score.reported is not None:
        measures |= {name: getattr(score, name) for name in _OF_DECISIONS}
        measures |= {f"{kind}_links": count for kind, count in score.counts().items()}
    return measures
