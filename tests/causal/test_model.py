"""The fitted model, in the user's units."""

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import calo_core as calo
from calo_core.causal.regression.basis import FORM, KERNELS, reach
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


def predictions(model):
    series = model.series
    fitted = np.array([model.predict(row) for row in range(len(series.signals))])
    return series.in_user_units(fitted, slice(None))


def test_var_has_the_coefficients_and_covariance_of_statsmodels():
    data = simulate("feedback", 1)
    model = calo.discover(data, method="var", max_lag=3).model
    fit, scales = VAR(data.cases[0].T).fit(3), model.series.scales
    in_units = model.lag_matrices()[1:] * scales / scales[:, None]
    np.testing.assert_allclose(in_units, fit.coefs.mT, atol=1e-9)
    np.testing.assert_allclose(model.covariance * np.outer(scales, scales), fit.sigma_u)
    np.testing.assert_allclose(predictions(model)[:, 3:], fit.fittedvalues.T, atol=1e-9)


@pytest.mark.parametrize(
    ("data", "knowledge"),
    [(mixed_units(), None), (floods(), None), (floods(), {"transforms": {"a": "log"}})],
)
def test_its_own_residuals_give_the_data_again(data, knowledge):
    model = calo.discover(data, knowledge=knowledge).model
    series, depth = model.series, reach(model.terms)
    shocks = model.residuals + [[model.equation(row).intercept] for row in range(3)]
    shocks += 0 if series.detrending_bias is None else series.detrending_bias
    for start in (depth, 500):
        steps, past = slice(start, start + 50), series.values[:, :start, None]
        paths = model.simulate(shocks[:, steps, None], past=past)[..., 0]
        found = series.in_user_units(paths, steps)
        np.testing.assert_allclose(found, data.cases[0][:, steps], rtol=1e-6, atol=1e-6)


def test_a_change_beside_the_data_is_the_gap_between_two_runs():
    a, b, c = np.random.default_rng(0).uniform(-2, 2, size=(3, STEPS))
    c[1:] += a[:-1] * b[:-1] + a[:-1] ** 2
    model = calo.discover(as_dataset([np.array([a, b, c])])).model
    assert (model.terms[:, FORM] >= len(KERNELS)).any()
    start, push = int(np.abs(a[50:]).argmin()) + 50, np.zeros((3, 5, 1))
    steps, push[0, 0] = np.arange(start, start + 5), 0.5
    shocks = model.residuals[:, steps] + [[model.equation(row).intercept] for row in range(3)]
    pushed = model.simulate(shocks[..., None] + push, past=model.series.values[:, :start, None])
    change = model.simulate(push, beside=steps[:, None])
    assert abs(change[2, 1, 0]) > 0.01
    np.testing.assert_allclose(change, pushed - model.series.values[:, steps, None], atol=1e-9)


def test_a_push_travels_through_lagged_and_same_step_links_in_the_users_units():
    model = calo.discover(mixed_units()).model
    assert "trends" in model.series.adjustments
    shocks, scales = np.zeros((3, 4, 1)), model.series.scales[:, None]
    shocks[0, 0] = 1 / scales[0]
    change = model.simulate(shocks)[..., 0] * scales
    np.testing.assert_allclose(change[:, 2], [0.36, 40, -0.4], rtol=0.12)
    np.testing.assert_allclose(change[1:, :2], 0, atol=1e-9)


def test_predictions_put_back_what_was_removed():
    data = mixed_units()
    errors = data.cases[0] - predictions(calo.discover(data).model)
    np.testing.assert_allclose(np.nanstd(errors, axis=1), np.sqrt(2) * np.r_[1, 50, 1], rtol=0.06)
