"""A trained network with its scaling: all that predicting needs, without aeon or scikit-learn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from calo_core.base.devices import holding
from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.calonet.graphs import case_graphs
from calo_core.calonet.inputs import Batch, CaseStore, Scaling, by_length
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.task import Classes, Task
from calo_core.calonet.workers import Workers, working_on

Cases = np.ndarray | Sequence[np.ndarray]
SMALLER = "Choose fewer channels, or cut the cases into shorter windows."


class Predictor:
    network_: CaLoNet
    scaling_: Scaling
    task_: Task
    n_classes_: int
    classes_: np.ndarray
    """Both only where the task is `Classes`."""
    threshold: float

    def _check_is_fitted(self) -> None:
        if not hasattr(self, "task_"):
            super()._check_is_fitted()  # type: ignore[misc]  # aeon's, which raises

    @contextmanager
    def running(self) -> Iterator[Workers]:
        """Whoever runs the network does so within this. See `base.devices.holding`."""
        self._check_is_fitted()
        design = self.network_.design
        with (
            holding(self.network_.device, SMALLER) as device,
            working_on(device, 32 * design.n_channels * design.length) as workers,
        ):
            yield workers

    def batch(self, X: Cases) -> Batch:
        """The network's input for these cases, on its device: `network_(*batch)` gives logits."""
        self._check_is_fitted()
        cases = checked(X, self.network_.design.n_channels)
        scaled = list(map(self.scaling_.apply, cases))
        graphs = case_graphs(cases, scaled, self.network_.design, self.threshold)
        with holding(self.network_.device, SMALLER) as device:
            values, mask, graph = CaseStore(scaled, graphs, device).batch(np.arange(len(cases)))
            if mask is None:
                mask = torch.ones_like(values[:, 0], dtype=torch.bool)
            return Batch(values.contiguous(), mask, graph.float())

    def parts(self, X: Cases, share: float = 1) -> list[np.ndarray]:
        """Indices of cases of like length, a `share` of as many as suit the device's memory."""
        self._check_is_fitted()
        lengths = np.array([case.shape[1] for case in checked(X, self.network_.design.n_channels)])
        return by_length(lengths, lambda length: share * self.network_.cases_at_once(length))

    def outputs(self, X: Cases, progress: Progress = silent) -> np.ndarray:
        """(n_cases, n_outputs), which `task_` turns into predictions."""

        def predict(index: np.ndarray) -> None:
            found[index] = self.network_(*self.batch([X[case] for case in index])).cpu().numpy()

        with self.running() as workers:
            found = np.empty((len(X), self.task_.n_outputs))
            workers.map(predict, self.parts(X), progress, "Predicting")
        return found

    def probabilities(self, X: Cases, progress: Progress = silent) -> np.ndarray:
        """`predict_proba`, with progress."""
        outputs = self.outputs(X, progress)
        assert isinstance(self.task_, Classes)
        return self.task_.probabilities(outputs)


def checked(X: Cases, n_channels: int) -> list[np.ndarray]:
    cases = [np.asarray(case) for case in X]
    for number, case in enumerate(cases, 1):
        if case.ndim != 2 or len(case) != n_channels or case.shape[1] == 0:
            raise CaloError(
                f"Case {number} has the shape {case.shape}, but the model needs {n_channels} "
                "channels by at least one time point."
            )
        if np.isinf(case).any():
            raise CaloError(f"Case {number} holds an infinite value. Use NaN for a missing cell.")
    return cases
