"""The fitted model, in the user's units."""

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import calo_core as calo
from calo_core.causal.regression.basis import reach
from calo_core.data.systems import as_dataset, simulate

STEPS = 3000


def mixed_units(seed=0):
    """b is 40 times a at lag 2, and c is -0.01 times b within the step. b has a trend."""
    a, b, c = np.random.default_rng(seed).laplace(size=(3, STEPS))
    a = lfilter([1], [1, -0.6], a)
    b = 50 * b + 40 * np.roll(a, 2)
    return as_dataset([np.array([a + 7, b + np.arange(STEPS), c - 0.01 * b])])


def floods():
    (values,) = mixed_units().cases
    values[0] = np.exp(values[0] / 2)
    return as_dataset([values])


def test_var_has_the_coefficients_and_covariance_of_statsmodels():
    data = simulate("feedback", 1)
    model = calo.discover(data, method="var", max_lag=3).model
    fit, scales = VAR(data.cases[0].T).fit(3), model.series.scales
    in_units = model.lag_matrices()[1:] * scales / scales[:, None]
    np.testing.assert_allclose(in_units, fit.coefs.mT, atol=1e-9)
    np.testing.assert_allclose(model.covariance * np.outer(scales, scales), fit.sigma_u)
    np.testing.assert_allclose(model.predict()[:, 3:], fit.fittedvalues.T, atol=1e-9)


@pytest.mark.parametrize(
    ("data", "knowledge"),
    [(mixed_units(), None), (floods(), None), (floods(), {"transforms": {"a": "log"}})],
)
def test_its_own_residuals_give_the_data_again(data, knowledge):
    model = calo.discover(data, knowledge=knowledge).model
    starts = np.array([reach(model.terms), 500])
    shocks = np.array([model.residuals[:, start : start + 50] for start in starts])
    expected = [data.cases[0][:, start : start + 50] for start in starts]
    np.testing.assert_allclose(model.simulate(starts, shocks), expected, rtol=1e-6, atol=1e-6)


def test_a_push_travels_through_lagged_and_same_step_links_in_the_users_units():
    model = calo.discover(mixed_units()).model
    assert "trends" in model.series.adjustments
    shocks = np.zeros((2, 3, 4))
    shocks[1, 0, 0] = 1 / model.series.scales[0]
    calm, pushed = model.simulate(np.array([100, 100]), shocks)
    np.testing.assert_allclose((pushed - calm)[:, 2], [0.36, 40, -0.4], rtol=0.12)
    np.testing.assert_allclose((pushed - calm)[1:, :2], 0, atol=1e-9)


def test_predictions_put_back_what_was_removed():
    data = mixed_units()
    errors = data.cases[0] - calo.discover(data).model.predict()
    np.testing.assert_allclose(np.nanstd(errors, axis=1), np.sqrt(2) * np.r_[1, 50, 1], rtol=0.06)
