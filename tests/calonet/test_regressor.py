import numpy as np
import pytest
from aeon.testing.estimator_checking import check_estimator

import calo_core as calo
from tests.labelled import bumps, heights


def test_aeon_estimator_checks():
    results = check_estimator(calo.CaLoNetRegressor)
    assert len(results) > 15
    assert {name: result for name, result in results.items() if "FAILED" in result} == {}


@pytest.mark.parametrize("count", [30, 200])
def test_the_interval_covers_nine_in_ten_also_with_few_cases(count):
    train, test = heights(count), heights(400, seed=1)
    model = calo.CaLoNetRegressor(random_state=0).fit(train.cases, train.labels)
    low, high = model.predict_interval(test.cases).T
    assert 0.84 <= np.mean((low <= test.labels) & (test.labels <= high)) <= 0.99
    assert np.mean(high - low) < 0.6 * np.ptp(test.labels)


def test_the_prediction_follows_the_targets_unit():
    data = heights(40)
    models = [calo.CaLoNetRegressor(random_state=0, epochs=2) for _ in range(2)]
    plain = models[0].fit(data.cases, data.labels).predict(data.cases)
    scaled = models[1].fit(data.cases, 1e6 * data.labels + 5).predict(data.cases)
    np.testing.assert_allclose((scaled - 5) / 1e6, plain, rtol=0.01)


def test_a_rare_class_is_lifted_and_even_ones_are_not(monkeypatch):
    data = bumps(200)
    labels = np.where(np.arange(200) % 25 == 0, "rare", "usual")

    def odds(y):
        model = calo.CaLoNetClassifier(random_state=0, epochs=1).fit(data.cases, y)
        return np.log(np.divide(*model.predict_proba(data.cases[:5]).T))

    lifted = odds(labels), odds(data.labels)
    monkeypatch.setattr("calo_core.calonet.task._RARE", 0)
    np.testing.assert_allclose(lifted[0] - odds(labels), np.log(1 / 6 / 0.04), atol=1e-3)
    np.testing.assert_allclose(lifted[1], odds(data.labels), atol=1e-3)


def test_no_prediction_is_negative_unless_a_target_was():
    data = heights(60)
    far_below = [case - [[0], [9], [0]] for case in data.cases]
    for shift, negative in ((-data.labels.min(), False), (-5, True)):
        model = calo.CaLoNetRegressor(random_state=0, epochs=2).fit(data.cases, data.labels + shift)
        assert (model.predict_interval(far_below).min() < 0) == negative
