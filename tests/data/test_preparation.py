import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset, Step, lag_text
from calo_core.data.health import check_health
from calo_core.data.loading import load


def recording(times, **columns):
    ramp = np.arange(len(times)) + 0.5
    return pd.DataFrame({"time": times, "x": ramp, "y": ramp**2, **columns})


HOURS = pd.date_range("2024-01-30", periods=120, freq="h")


def test_channels_and_period_are_recorded():
    keywords = {"channels": ["y"], "period": ["2024-01-31 06:00", "2024-02-01"]}
    data = load(recording(HOURS), **keywords)
    np.testing.assert_array_equal(data.times[0], HOURS[30:72])
    np.testing.assert_array_equal(data.cases, [[(np.arange(30, 72) + 0.5) ** 2]])
    assert json.loads(json.dumps(data.preparation)) == keywords
    assert data.digest != load(recording(HOURS)).digest


def test_a_period_keeps_its_gaps():
    data = load(recording(HOURS.delete([3, 50, 51])), period=["2024-01-31", None])
    assert (data.breaks[0].tolist(), data.skipped[0].tolist()) == ([26], [2])


def test_resampled_values_are_means_from_their_time_on():
    data = load(recording(HOURS), resample="6 h")
    assert data.cases[0][0, :3].tolist() == [3, 9, 15]
    np.testing.assert_array_equal(data.times[0][:3], HOURS[:13:6])
    assert (str(data.step), data.breaks[0].size) == ("6 h", 0)


@given(
    seed=st.integers(0, 99),
    step=st.sampled_from(["90 min", "5 h", "1 day", "1 week", "1 month", 7]),
    cut=st.integers(1, 199),
)
def test_a_reading_counts_in_the_step_that_it_falls_into(seed, step, cut):
    seconds = np.random.default_rng(seed).integers(600, 7200, 200).cumsum()
    table = recording(HOURS[0] + pd.to_timedelta(seconds, "s"))
    changed = table.assign(x=table.x.where(table.index != cut, 1e3))
    before, after = (load(one, resample=step) for one in (table, changed))
    moved = np.flatnonzero(before.cases[0][0] != after.cases[0][0])
    assert moved.tolist() == [np.sum(before.times[0] <= table.time[cut]) - 1]


def test_daily_means_are_dated_on_their_own_day():
    table = recording(HOURS).assign(x=HOURS.day + 0.5)
    data = load(table, period=["2024-01-31", "2024-02-02"], resample="1 day")
    assert data.cases[0][0].tolist() == [31.5, 1.5, 2.5]
    np.testing.assert_array_equal(data.times[0], HOURS[24:73:24])


@pytest.mark.parametrize(("early", "late"), [(-2, 2), (-4, 0), (0, 50), (-300, 300), (1790, 1810)])
@pytest.mark.parametrize("hours", [1, 6])
def test_stamps_that_are_a_little_off_invent_no_gaps(early, late, hours):
    off = pd.to_timedelta(np.random.default_rng(0).integers(early, late + 1, len(HOURS)), "s")
    data, clean = (load(recording(t), resample=f"{hours} h") for t in (HOURS + off, HOURS))
    np.testing.assert_array_equal(data.cases, clean.cases)
    np.testing.assert_array_equal(data.times[0], HOURS[::hours])
    assert not data.breaks[0].size


def test_states_are_never_averaged():
    codes = np.array([[0, 2, 2, 2, 0, 0, np.nan, np.nan, np.nan], np.arange(9)])
    data = Dataset([codes], ["mode", "x"], states={"mode": ("idle", "run", "warm")})
    coarse = load(data, resample=3, channels=["mode"])
    np.testing.assert_array_equal(coarse.cases[0], [[2, 0, np.nan]])
    assert coarse.states == data.states and not data.select(channels=["x"]).states


def test_resampling_leaves_gaps_open_and_skips_missing_cells():
    table = recording(HOURS).drop(index=range(12, 24))
    table.loc[0, "x"] = np.nan
    data = load(table, resample="6 h")
    assert data.cases[0][0, 0] == 3.5
    assert (data.breaks[0].tolist(), data.skipped[0].tolist()) == ([2], [2])


def test_resampling_without_dates():
    values = np.arange(40.0).reshape(2, 20)
    assert load(values, resample=10).cases[0].tolist() == [[4.5, 14.5], [24.5, 34.5]]
    assert str(load(values, step="100 Hz", resample="50 ms").step) == "50 ms"
    milliseconds = recording(np.arange(20) * 10).rename(columns={"time": "time (ms)"})
    data = load(milliseconds, resample="0.1 s")
    assert (data.cases[0][0].tolist(), data.times[0].tolist()) == ([5, 15], [0, 100])


def test_windows_respect_labels_and_breaks_and_know_their_origin():
    times = HOURS.append(HOURS + pd.Timedelta("30D"))
    data = load(recording(times, label=np.repeat(["sit", "run"], [50, 190])), window=40, stride=25)
    assert data.origins.tolist() == [[0, first, 40] for first in (0, 50, 75, 120, 145, 170, 195)]
    assert data.labels.tolist() == ["sit", *["run"] * 6]
    for case, (_, first, length) in zip(data.cases, data.origins, strict=True):
        np.testing.assert_array_equal(case[0], np.arange(first, first + length) + 0.5)
    assert data.select(cases=[2]).origins.tolist() == [[0, 75, 40]]


def test_a_lost_row_costs_no_window():
    table = recording(HOURS, label=np.repeat(["sit", "run"], 60)).drop(index=10)
    data = load(table, window=30)
    assert (len(data.cases), np.isnan(data.cases[0]).sum()) == (4, 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"window": 500}, "longest stretch"),
        ({"stride": 5}, "Give window"),
        ({"resample": "1 min"}, "would be made up"),
        ({"resample": "often"}, "such as '10 min'"),
        ({"resample": "1e300 s"}, "such as '10 min'"),
        ({"step": "1e-320 Hz"}, "such as '10 min'"),
        ({"period": ["2030", None]}, "runs from 2024-01-30"),
        ({"period": ["01/02/2024", None]}, "such as 2024-01-31"),
        ({"channels": ["z"]}, "no channel named 'z'"),
    ],
)
def test_messages(keywords, message):
    with pytest.raises(CaloError, match=message):
        load(recording(HOURS), **keywords)


def test_lags_read_naturally():
    assert lag_text(3, Step(1, "trading day")) == "3 trading days"
    assert lag_text(12, Step(100, "ms")) == "1.2 s"
    assert (lag_text(1, Step(1, "month")), lag_text(2, None)) == ("1 month", "2 steps")


def test_a_class_that_no_window_fits_into_is_reported():
    table = recording(HOURS, label=np.repeat(["sit", "jump", "run", "jump"], [50, 12, 50, 8]))
    cases = [np.arange(steps, dtype=float)[None] for steps in (50, 12, 50)]
    for whole in (load(table), load(cases, labels=["sit", "jump", "run"])):
        data = load(whole, window=13)
        assert data.notes[-1].endswith("13 apart, which leaves out class jump.")
        assert check_health(data).findings[0] == (
            "Class jump is left out, for never lasting as long as a window. "
            "Windows of at most 12 steps would keep it."
        )
        assert "jump" in (kept := load(whole, window=12)).labels and not kept.lost_classes


@pytest.mark.parametrize(
    ("steps", "step", "text"),
    [
        (48, Step(1, "h"), "48 h"),
        (95, Step(1, "h"), "95 h"),
        (168, Step(1, "h"), "7 days"),
        (170, Step(1, "h"), "7 days 2 h"),
        (8749, Step(1, "h"), "364.5 days"),
        (12, Step(10, "min"), "120 min"),
        (144, Step(10, "min"), "24 h"),
        (1008, Step(10, "min"), "7 days"),
        (86_400, Step(1, "s"), "24 h"),
        (8749, None, "8,749 steps"),
    ],
)
def test_long_lags_take_a_larger_unit(steps, step, text):
    assert lag_text(steps, step) == text
