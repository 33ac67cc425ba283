"""Forecasts of systems whose future is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import calo_core as calo
from calo_core.data.dataset import Dataset
from calo_core.data.systems import as_dataset


def shop(steps=600, seed=0):
    """Sales settle at 100 + 3 times the spend, a third of it at once. The weather is idle."""
    spend, noise, weather = np.random.default_rng(seed).normal(size=(3, steps))
    spend = 30 + lfilter([4], [1, -0.7], spend)
    sales = 190 + lfilter([1, 0.5], [1, -0.5], spend - 30) + lfilter([2], [1, -0.5], noise)
    days = pd.date_range("2023-01-01", periods=steps)
    return pd.DataFrame({"day": days, "spend": spend, "sales": sales, "weather": weather})


def test_an_autoregression_has_its_known_fan():
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=5000))
    values[-1] = 5
    found, ahead = calo.forecast(pd.DataFrame({"x": 10 * values - 3})), np.arange(1, 13)
    table = found.table()
    assert list(table) == ["channel", "step", "time", "forecast", "low", "high"]
    assert table["step"].tolist() == ahead.tolist() and table["time"].iloc[0] == 5000
    np.testing.assert_allclose(table["forecast"], 50 * 0.8**ahead - 3, atol=8)
    margin = 19.6 * np.sqrt((1 - 0.64**ahead) / 0.36)
    np.testing.assert_allclose((table["high"] - table["low"]) / 2, margin, rtol=0.15)


def test_the_intervals_cover_what_comes():
    inside = []
    for table in (shop(162, seed) for seed in range(25)):
        found, actual = calo.forecast(table[:150]), table[150:].iloc[:, 1:].to_numpy(float).T
        inside.append((found.low < actual) & (actual < found.high))
    assert 0.9 <= np.mean(inside) <= 0.98


def test_a_random_walk_is_not_said_to_be_foreseen():
    walks = np.random.default_rng(1).normal(size=(3, 1000)).cumsum(axis=1)
    found = calo.forecast(as_dataset([walks]))
    assert "no channel is forecast clearly better" in found.sentence
    np.testing.assert_allclose(found.forecast[:, -1], walks[:, -1], atol=2)


def test_a_long_forecast_from_few_steps_does_not_explode():
    walks = np.random.default_rng(0).normal(size=(39, 31)).cumsum(axis=1)
    assert np.abs(calo.forecast(as_dataset([walks]), horizon=1000).forecast).max() < 2000


def test_a_season_and_a_rise_go_on_to_the_calendars_next_months():
    months = np.arange(132)
    true = 100 + months + 20 * (months % 12 == 11)
    noisy = true + np.random.default_rng(2).normal(size=132)
    times = pd.date_range("2010-01-31", periods=132, freq="ME")
    found = calo.forecast(pd.DataFrame({"month": times, "toys": noisy})[:120])
    np.testing.assert_allclose(found.forecast[0], true[120:], atol=5)
    assert (found.times == times[120:]).all()
    assert found.held_out()["ratio"][0] < 0.5 and "toys is forecast with" in found.sentence


def test_a_scenario_moves_what_it_drives_and_narrows_its_fan():
    table = shop()
    free, planned = calo.forecast(table), calo.forecast(table, given={"spend": 40})
    np.testing.assert_allclose([planned.low[0], planned.high[0]], 40)
    assert planned.low[1, -1] < 220 < planned.high[1, -1]
    assert planned.forecast[1, -1] == pytest.approx(220, abs=3)
    assert abs(planned.forecast[2, -1]) < 0.7
    assert (planned.high - planned.low)[1, -1] < (free.high - free.low)[1, -1] / 3
    assert planned.held_out()["channel"].tolist() == ["sales", "weather"] and not planned.notes
    pulse = calo.forecast(table, given=pd.DataFrame({"spend": [30] * 8 + [90, 30]}))
    assert pulse.horizon == 10 and "outside its range" in pulse.notes[0]
    np.testing.assert_allclose(pulse.forecast[1, 7:], [190, 250, 250], atol=5)


def test_a_graph_brings_its_long_delay_and_its_knowledge():
    a, b = np.random.default_rng(3).normal(size=(2, 3000))
    b[50:] = 0.3 * b[50:] + a[:-50]
    data = as_dataset([np.array([a, b])])
    found = calo.forecast(data, calo.discover(data, max_lag=60))
    np.testing.assert_allclose(found.forecast[1], a[-50:-38], atol=0.3)
    table = shop()
    graph = calo.discover(
        table, knowledge={"forbidden": [("spend", "sales"), ("spend", "weather")]}
    )
    low, high = (calo.forecast(table, graph, given={"spend": level}) for level in (20, 40))
    np.testing.assert_allclose(low.forecast[1], high.forecast[1])


def test_logarithms_give_a_lopsided_fan():
    a, b = lfilter([0.5], [1, -0.6], np.random.default_rng(4).normal(size=(2, 500)))
    data = as_dataset([np.exp([a, b])])
    found = calo.forecast(data, calo.discover(data, knowledge={"transforms": {"a": "log"}}))
    np.testing.assert_allclose(found.low[0] * found.high[0], found.forecast[0] ** 2)
    assert found.low[0].min() > 0 and found.low[1].min() == 0


def test_short_cases_gaps_words_and_dead_channels_are_borne():
    rng = np.random.default_rng(5)
    cases = [
        np.vstack([rng.normal(size=30), rng.integers(3, size=30), [7] * 30, [np.nan] * 30])
        for _ in range(8)
    ]
    cases[-1][0, [4, 29]] = np.nan
    data = Dataset(cases, ["x", "wind", "flat", "dead"], states={"wind": ("N", "S", "W")})
    found = calo.forecast(data, horizon=100)
    assert len(found.channels) == 4 and "dead" in found.notes[0] and "a guess" in found.notes[1]
    assert np.isfinite([found.low, found.high]).all() and found.high[1:3].max() <= 1
    np.testing.assert_allclose(found.forecast[3], 7)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 10**6}, "1,000 steps at most"),
        ({"given": {"Spend": 1}}, "Did you mean 'spend'"),
        ({"given": {"spend": "more"}}, "must be a number"),
        ({"given": {"spend": [1, np.nan]}}, "must be a number"),
        ({"given": 40}, "by channel"),
        ({"data": shop(15)}, "at least 20 time steps"),
    ],
)
def test_a_wrong_question_is_refused(keywords, message):
    with pytest.raises(calo.CaloError, match=message):
        calo.forecast(**{"data": shop(100)} | keywords)
