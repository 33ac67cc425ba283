"""CaLoNet as an aeon regressor."""

import numpy as np
from aeon.regression.base import BaseRegressor

from calo_core.calonet.estimator import Estimator
from calo_core.calonet.predictor import Cases
from calo_core.calonet.task import COVERAGE, Number


class CaLoNetRegressor(Estimator, BaseRegressor):
    """Predict a number from each multivariate series, with an interval."""

    __doc__ += Estimator.documented_parameters()

    task_: Number

    def _task_for(self, y: np.ndarray) -> Number:
        return Number.of(y)

    def predict_interval(self, X: Cases, coverage: float = COVERAGE) -> np.ndarray:
        """(n_cases, 2): the low and the high end of each prediction's conformal interval.

        Args:
            X: The cases, as for `predict`.
            coverage: The share of new cases, if they are like the validation cases, whose target
                lies inside. With too few validation cases to tell, the ends are infinite.
        """
        predicted = self.predict(X)
        return self.task_.interval(predicted, coverage)
