"""CaLoNet as an aeon classifier."""

import numpy as np
from aeon.classification.base import BaseClassifier

from calo_core.calonet.estimator import Estimator
from calo_core.calonet.predictor import Cases
from calo_core.calonet.task import Classes


class CaLoNetClassifier(Estimator, BaseClassifier):
    """Classify multivariate series by their local correlations and their causal graph."""

    __doc__ += Estimator.documented_parameters()

    def _task_for(self, y: np.ndarray) -> Classes:
        return Classes(self.classes_)

    def _predict_proba(self, X: Cases) -> np.ndarray:
        return self.probabilities(X)
