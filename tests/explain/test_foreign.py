"""Other packages' estimators are explained by occlusion, and run in a benchmark."""

import numpy as np
import pytest
from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

import calo_core as calo
from calo_core.explain.maps import explain
from tests.labelled import bumps, heights


def fixed_bumps():
    """The label or the number is the level of channel 1 at steps 8 to 11."""
    random = np.random.default_rng(0)
    X, sizes = random.normal(size=(120, 3, 20)) / 4, np.tile([-2.0, 2.0], 60)
    X[:, 1, 8:12] += sizes[:, None]
    return X, sizes


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(20, random_state=0),
        Ridge(),
        KNeighborsTimeSeriesClassifier(distance="euclidean"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_map_lies_on_the_evidence(model):
    X, y = fixed_bumps()
    flat = not isinstance(model, KNeighborsTimeSeriesClassifier)
    model.fit(X[:100].reshape(100, -1) if flat else X[:100], y[:100].astype(int))
    heat = np.abs(explain(model, X[100:]).values).mean(axis=0)
    row, step = np.unravel_index(heat.argmax(), heat.shape)
    assert row == 1 and 8 <= step < 12


def test_grad_cam_says_what_to_use_instead():
    X, y = fixed_bumps()
    with pytest.raises(calo.CaloError, match='method="occlusion"'):
        calo.grad_cam(LogisticRegression().fit(X.reshape(120, -1), y), X)


def test_a_benchmark_takes_estimators_and_their_import_paths():
    grid = calo.bench(bumps(), [RandomForestClassifier(), "sklearn.dummy.DummyClassifier"], seeds=1)
    scores = grid.table("accuracy").iloc[0]
    assert scores["RandomForestClassifier"] >= 0.9 and scores["DummyClassifier"] <= 0.5
    errors = calo.bench(heights(), [Ridge(), "sklearn.dummy.DummyRegressor"], seeds=1).table("rmse")
    assert errors["Ridge"].iloc[0] < 0.8 * errors["DummyRegressor"].iloc[0]
