"""Each step of the preprocessing, against closed forms, peers and planted truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.regression.linear_model import burg

import calo_core as calo
from calo_core.causal.preprocessing.deterministic import Curves
from calo_core.causal.preprocessing.evoked import remove_evoked_response
from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.preprocessing.level_shifts import find_level_shifts
from calo_core.causal.preprocessing.sampling import is_on_off
from calo_core.causal.preprocessing.schedules import remove_schedule
from calo_core.causal.preprocessing.seasons import find_seasons, periods
from calo_core.causal.preprocessing.series import Warp, bartlett_ratios, innovations
from calo_core.causal.preprocessing.trends import NO_LEVEL, trend_degree
from calo_core.data.kinds import readings
from calo_core.data.systems import as_dataset
from tests.causal.pitfalls import pitfall

TIME = np.arange(1200)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def series_of(*cases):
    return gather(as_dataset(cases))


@given(st.booleans(), st.floats(-5, 5), st.floats(0.1, 10), st.integers(0, 4))
def test_a_warp_can_be_undone(log, centre, width, rounds):
    warp, values = Warp(log, centre, width, rounds), np.geomspace(1e-3, 1e4, 20)
    np.testing.assert_allclose(warp.undo(warp.apply(values)), values, rtol=1e-7)


def test_innovations_are_the_errors_of_burgs_autoregression():
    series = series_of(lfilter([1], [1, -1.2, 0.5], noise(2, 800)))
    expected = lfilter([1, *-burg(series.values[0], 3)[0]], 1, series.values[0])
    np.testing.assert_allclose(innovations(series, 3)[0, 3:], expected[3:], atol=1e-9)


def test_bartletts_ratio_of_two_first_order_processes():
    rows = lfilter([1], [1, -0.7], noise(2, 4000))
    assert bartlett_ratios(rows, rows)[0, 1] == pytest.approx(1.49 / 0.51, rel=0.12)


def test_curves_are_fitted_by_least_squares_on_the_observed_cells():
    values = noise(2, 1200) + TIME / 100
    values[0, ::7] = np.nan
    series, curves = series_of(values), Curves(2, [1 / 24])
    seen, basis = series.observed[0], curves.basis(1200).T
    fitted = basis @ np.linalg.lstsq(basis[seen], series.values[0, seen])[0]
    np.testing.assert_allclose(
        curves.residuals(series)[0], (series.values[0] - fitted) * seen, atol=1e-7
    )


@given(st.floats(3, 150), st.integers(0, 99))
def test_a_fixed_wave_is_a_season_of_the_right_period(period, seed):
    values = noise(2, 1200, seed=seed) + np.sin(2 * np.pi * TIME / period)
    _, found = find_seasons(series_of(values))
    assert abs(found[0] - 1 / period) < 0.2 / 1200
    assert periods(found, 1200)[0] == pytest.approx(period, rel=0.03)


def test_a_rhythm_whose_phase_wanders_is_no_season():
    rhythms = [lfilter([1], [1, -1.85, 0.96], noise(3, 1200, seed=seed)) for seed in range(20)]
    assert sum(any(find_seasons(series_of(values))) for values in rhythms) <= 1


@pytest.mark.parametrize(("hourly", "weeks"), [(1, 3), (1, 7), (4, 20), (12, 4)])
def test_working_days_are_a_schedule_of_a_week_at_any_rate(hourly, weeks):
    hours = np.arange(168 * hourly * weeks) / hourly
    working = (hours % 168 < 120) & (abs(hours % 24 - 12.5) < 5)
    assert find_seasons(series_of(noise(4, len(hours)) + 2 * working)) == (168 * hourly, [])


def test_a_filtered_rhythm_is_no_season():
    graphs = [calo.discover(pitfall("band-pass filtered", seed)) for seed in range(12)]
    assert not any("seasons" in graph.adjustments for graph in graphs)


def test_a_long_memory_is_no_schedule():
    memory = lfilter([1], [1, *[0] * 51, -0.7], noise(4, 1000))[:, 300:]
    assert find_seasons(series_of(memory)) == (0, [])


def test_removing_a_schedule_leaves_a_wandering_channel_without_jumps():
    steps = noise(2, 1200)
    series = series_of(steps.cumsum(axis=1) + 30 * (TIME % 400 < 100))
    removed = remove_schedule(series, 400)
    changes = np.diff(removed.values * removed.scales[:, None])
    assert np.abs(changes).max() < 4 and np.corrcoef(changes[0], steps[0, 1:])[0, 1] > 0.75


def test_a_curve_is_a_trend_and_a_random_walk_seldom_is():
    degree, trending = trend_degree(series_of(noise(2, 1200) + [[1], [0]] * (TIME / 400) ** 2), 12)
    assert degree in (2, 3) and trending.tolist() == [True, False]
    walks = [noise(2, 1200, seed=seed).cumsum(axis=1) for seed in range(20)]
    assert sum(trend_degree(series_of(walk), 12)[0] > NO_LEVEL for walk in walks) <= 3


def test_a_level_shift_is_placed_exactly():
    assert find_level_shifts(series_of(noise(3, 1200) + [[0], [6], [0]] * (TIME >= 700))) == {
        700: 1
    }


def test_the_evoked_response_is_the_mean_trial():
    trials = noise(30, 2, 50) + 3 * np.sin(TIME[:50] / 2)
    series = remove_evoked_response(series_of(*trials), None)
    expected = np.hstack(trials - trials.mean(axis=0))
    np.testing.assert_allclose(series.values * series.scales[:, None], expected, atol=1e-9)
    assert series.independent_share == pytest.approx(29 / 30)


@given(st.integers(2, 30), st.integers(0, 29), st.sampled_from(["empty", "held", "straight"]))
def test_the_readings_of_a_slower_channel_are_found(period, first, between):
    places = TIME[first % period :: period]
    taken = noise(len(places))
    values = {
        "empty": np.where(np.isin(TIME, places), np.interp(TIME, places, taken), np.nan),
        "held": taken[np.maximum(np.searchsorted(places, TIME, "right") - 1, 0)],
        "straight": np.interp(TIME, places, taken).round(4),
    }[between]
    found = readings(values)
    assert found.period == period and set(np.flatnonzero(found.steps)) <= set(places)
    assert found.steps.sum() >= 0.9 * len(places)


def test_a_coarsely_rounded_channel_is_not_slower_and_not_on_off():
    values = (lfilter([1], [1, -0.98], noise(1200)) / 4).round()
    assert readings(values) is None and not is_on_off(values)
