"""Does a GPU give the CPU's results, and how much faster?"""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from calo_core.base.devices import holding
from calo_core.base.progress import Progress, silent
from calo_core.calonet.classifier import CaLoNetClassifier
from calo_core.calonet.predictor import SMALLER
from calo_core.calonet.regressor import CaLoNetRegressor
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.explain.maps import grad_cam
from calo_core.explain.trust import correlation
from calo_core.sat.views import fit_sat

Result = TypeVar("Result")


@dataclass(frozen=True)
class Check:
    task: str
    passed: bool
    finding: str
    cpu_seconds: float
    device_seconds: float


def check_device(
    device: str, *, size: int = 16, epochs: int = 6, progress: Progress = silent
) -> list[Check]:
    """Train, predict, explain, learn a number and fit SAT on the CPU and on `device`.

    The two draw different random numbers, so their trainings are compared by what they learn.
    Predictions and maps come from one set of weights, and may differ only by rounding: NVIDIA's
    convolutions keep ten bits.
    """
    (X, y), (fresh, truth) = _recordings(size, 0), _recordings(size, 1)
    checks: list[Check] = []

    def compare(
        task: str,
        work: Callable[[str], Result],
        judge: Callable[[Result, Result], tuple[bool, str]],
    ) -> Result:
        results, seconds = [], []
        for side, name in enumerate(("cpu", device)):
            progress((2 * len(checks) + side) / 10, f"{task} on {name}")
            started = time.perf_counter()
            results.append(work(name))
            seconds.append(time.perf_counter() - started)
        checks.append(Check(task, *judge(*results), *seconds))
        return results[0]

    def train(name: str, count: int = len(X), epochs: int = epochs) -> CaLoNetClassifier:
        model = CaLoNetClassifier(device=name, random_state=0, epochs=epochs)
        return model.fit(X[:count], y[:count])

    def learned(*models: CaLoNetClassifier) -> tuple[bool, str]:
        ours, theirs = (float(model.score(fresh, truth)) for model in models)
        losses = [model.history_[-1].loss for model in models]
        # The linear paths alone would get the cases right, so the attention's loss counts too:
        # it must fall from chance at least half as far.
        alike = theirs >= ours - 0.05 and losses[1] <= (losses[0] + np.log(3)) / 2 + 0.05
        words = "accuracy {:.0%} against {:.0%}, loss {:.2f} against {:.2f}"
        return bool(alike), words.format(theirs, ours, *losses[::-1])

    def predicted(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        gap = float(np.abs(ours - theirs).max())
        return gap < 0.01, f"probabilities differ by up to {gap:.1g}"

    def alike(what: str, least: float) -> Callable[[np.ndarray, np.ndarray], tuple[bool, str]]:
        def judge(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
            likeness = correlation(np.nan_to_num(ours), np.nan_to_num(theirs))
            return likeness > least, f"{what} correlate by {likeness:.3f}"

        return judge

    def regress(name: str) -> float:
        """The error in the level of the channel with the bumps, over that of its mean."""
        model = CaLoNetRegressor(device=name, random_state=0, epochs=epochs)
        levels = fresh[:, 2].mean(axis=1)
        return np.std(model.fit(X, X[:, 2].mean(axis=1)).predict(fresh) - levels) / levels.std()

    def as_near(ours: float, theirs: float) -> tuple[bool, str]:
        return bool(theirs <= ours + 0.1), f"relative error {theirs:.2f} against {ours:.2f}"

    stream = _switching(size)
    # A device's first use of each operation loads its code, which is no part of its speed.
    progress(0, "Warming up")
    for name in ("cpu", device):
        grad_cam(train(name, 12, 1), X[:2])
    fit_sat(_switching(3), max_lag=8, device=device)

    models = {"cpu": compare("Train", train, learned)}
    with holding(device, SMALLER):
        models[device] = copy.deepcopy(models["cpu"])
        models[device].network_.to(device)
    compare("Predict", lambda name: models[name].predict_proba(fresh), predicted)
    compare("Explain", lambda name: grad_cam(models[name], fresh[: 4 * size]), alike("maps", 0.98))
    compare("Number", regress, as_near)
    compare(
        "SAT",
        lambda name: fit_sat(stream, max_lag=8, device=name).graph.scores,
        alike("strengths", 0.95),
    )
    return checks


def _recordings(size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Noise with a bump, with a dip, or with a link, so that every path has work to do."""
    random, length = np.random.default_rng(seed), 32 * size
    X, y = random.normal(size=(24 * size, size, length)), np.arange(24 * size) % 3
    bump = 4 * np.hanning(length // 6)
    for case, label, start in zip(X, y, random.integers(length // 2, size=len(y)), strict=True):
        if label == 2:
            case[1, 3:] = 0.6 * case[0, :-3] + 0.8 * case[1, 3:]
        else:
            case[2, start : start + len(bump)] += bump if label else -bump
    return X, y


def _switching(size: int) -> Dataset:
    """Pairs whose delay goes from 2 to 6 steps. SAT trains on a device only where a delay moves."""
    values = np.random.default_rng(0).normal(size=(size, 200 * size))
    steps = np.arange(values.shape[1])
    earlier = steps - np.where(steps < len(steps) // 2, 2, 6)
    for source in range(0, size - 1, 4):
        values[source + 1] += values[source, earlier]
    return load(values[None])
