"""Fitting CaLoNet: all that the classifier and the regressor share."""

from collections.abc import Callable
from dataclasses import asdict, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import check_random_state

from calo_core.base.devices import OutOfMemory, choose_device, holding
from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.base.progress import Progress, silent, within
from calo_core.calonet.graphs import case_graphs, reaching
from calo_core.calonet.inputs import CaseStore, Scaling
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.predictor import SMALLER, Cases, Predictor, checked
from calo_core.calonet.presets import (
    ABLATIONS,
    PRESETS,
    Epoch,
    Recipe,
    design_for,
    recipe_for,
)
from calo_core.calonet.stacking import Lesson
from calo_core.calonet.task import Task
from calo_core.calonet.training import train_network
from calo_core.calonet.workers import working_on
from calo_core.data.splits import stratified_sample

HoldOut = Callable[[float], tuple[np.ndarray, np.ndarray]]


class Estimator(Predictor):
    """Goes before one of aeon's base classes, which supplies `fit`, `predict` and `score`.

    Cases may differ in length and may have missing cells (NaN).

    Parameters
    ----------
    preset : "default" or "paper"
        "paper" is the published network and training. "default" is the accurate one.
    device : "auto", "cuda", "cuda:1", "mps" or "cpu"
        "auto" takes CUDA, then Apple's MPS, then the CPU.
    random_state : int, RandomState or None
        On one CPU, with one number of threads, a seed gives the same weights bit for bit.
    threshold : float
        The paper's c: the transfer entropy, in bits, that a link must exceed.
    ablation : None, "local-only", "causal-only", "no-graph" or "shuffled-graph"
    epochs, batch_size, learning_rate, validation_share : optional
        None takes the preset's value for data of this size.

    Attributes
    ----------
    network_ : CaLoNet
        The torch module, in evaluation mode.
    task_ : Classes or Number
        What the network's outputs stand for.
    recipe_ : Recipe
        The training settings that were used.
    history_ : list of Epoch
    path_shares_ : dict
        How much each path sways the outputs of the validation cases.
    notes_ : list of str
    """

    _fit_setup: Callable[[Cases, np.ndarray], tuple[Cases, np.ndarray]]
    _task_for: Callable[[np.ndarray], Task]
    _tags: ClassVar[dict[str, Any]] = {
        "X_inner_type": ["np-list", "numpy3D"],
        "capability:multivariate": True,
        "capability:unequal_length": True,
        "capability:missing_values": True,
        "algorithm_type": "deeplearning",
    }

    def __init__(
        self,
        preset: str = "default",
        device: str = "auto",
        random_state: Any = None,
        threshold: float = 0.0,
        ablation: str | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        validation_share: float | None = None,
    ) -> None:
        self.preset = preset
        self.device = device
        self.random_state = random_state
        self.threshold = threshold
        self.ablation = ablation
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_share = validation_share
        super().__init__()

    def train(
        self,
        X: Cases,
        y: np.ndarray,
        *,
        hold_out: HoldOut | None = None,
        progress: Progress = silent,
        on_epoch: Callable[[Epoch], None] | None = None,
    ) -> Self:
        """`fit`, with reports. Given a share, `hold_out` names the fitting and validation cases.

        Pass it where cases are not independent, such as windows of one stream.
        """
        X, y = self._fit_setup(X, y)
        self._fit(X, y, hold_out, progress, on_epoch)
        self.is_fitted = True
        return self

    def _fit(
        self,
        X: Cases,
        y: np.ndarray,
        hold_out: HoldOut | None = None,
        progress: Progress = silent,
        on_epoch: Callable[[Epoch], None] | None = None,
    ) -> Self:
        cases = checked(X, len(X[0]))
        self.recipe_ = self._recipe(len(cases))
        device = torch.device(choose_device(self.device).name)
        seed = int(check_random_state(self.random_state).randint(2**31))
        task = self._task_for(y)
        share = self.recipe_.validation_share
        if hold_out is None or share == 0:
            validation = stratified_sample(task.strata(y), share, np.random.default_rng(seed))
            fitting = np.setdiff1d(np.arange(len(cases)), validation)
        else:
            fitting, validation = hold_out(share)

        length = int(np.quantile([case.shape[1] for case in cases], 0.9, method="higher"))
        design = design_for(
            self.preset, self.ablation, len(cases), len(cases[0]), length, task.n_outputs
        )
        values = self.recipe_.batch_size * design.n_channels * length
        with holding("cpu", SMALLER) as cpu, working_on(cpu, values) as workers:
            self.scaling_ = Scaling.learn(cases, tame_tails=self.preset == "default")
            scaled = list(map(self.scaling_.apply, cases))
            design = reaching(design, cases, scaled)
            measuring = within(progress, 0, 0.05)
            graphs = case_graphs(cases, scaled, design, self.threshold, workers, measuring)
        self.notes_: list[str] = []

        def record(epoch: Epoch) -> None:
            self.history_.append(epoch)
            if on_epoch is not None:
                on_epoch(epoch)

        while True:
            self.history_: list[Epoch] = []
            try:
                gpus = [] if device.type == "cpu" else [device]
                with (
                    holding(device, SMALLER),
                    working_on(device, values) as workers,
                    torch.random.fork_rng(gpus, device_type=device.type),
                    torch.enable_grad(),
                ):
                    torch.manual_seed(seed)
                    self.network_ = CaLoNet(design).to(device)
                    self.task_, self.path_shares_ = train_network(
                        self.network_,
                        CaseStore(scaled, graphs, device),
                        Lesson(task, y, fitting, validation),
                        self.recipe_,
                        workers,
                        within(progress, 0.05, 1),
                        record,
                    )
                return self
            except OutOfMemory:
                if self.recipe_.batch_size < 4:
                    raise
            self.recipe_ = replace(self.recipe_, batch_size=self.recipe_.batch_size // 2)
            self.notes_ = [
                f"Memory ran out, so the batch was lowered to {self.recipe_.batch_size} cases."
            ]

    def _recipe(self, n_cases: int) -> Recipe:
        require_choice("preset", self.preset, PRESETS)
        if self.ablation is not None:
            require_choice("ablation", self.ablation, ABLATIONS)
        for name, least in (("epochs", 1), ("batch_size", 2)):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least)
        for name, most in (("threshold", 64), ("learning_rate", 1), ("validation_share", 0.5)):
            value = getattr(self, name)
            if (value is not None or name == "threshold") and not (
                isinstance(value, Real) and 0 <= float(value) <= most
            ):
                raise CaloError(f"{name} must be a number from 0 to {most}, not {value!r}.")
        recipe = recipe_for(self.preset, n_cases)
        given = {name: getattr(self, name, None) for name in asdict(recipe)}
        chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        return replace(recipe, **chosen)

    def _predict(self, X: Cases) -> np.ndarray:
        return self.task_.predictions(self.outputs(X))

    @staticmethod
    def documented_parameters() -> str:
        return "\n" + str(Estimator.__doc__).partition("\n")[2]

    @classmethod
    def _get_test_params(cls, parameter_set: str = "default") -> dict[str, Any]:
        return {"epochs": 1}
