"""A clock that is spread over columns, with or without their names or its year."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calo_core.data.loading import load
from tests.data.schema.readings import TABLE, A, B, assert_ab, csv

PARTS = {
    "month": lambda t: t.month,
    "day": lambda t: t.day,
    "doy": lambda t: t.day_of_year,
    "hour": lambda t: t.hour,
    "minute": lambda t: t.minute,
    "hhmm": lambda t: 100 * t.hour + t.minute,
}
ORDERS = ["month day hour minute", "doy hhmm", "doy hour minute", "doy month day hour minute"]


def spread(times, parts):
    return pd.DataFrame({part: PARTS[part](times) for part in parts.split()}).assign(a=A, b=B)


@pytest.mark.parametrize("parts", ORDERS)
@pytest.mark.parametrize("start", ["2023-05-10 00:00", "2023-12-30 18:00", "2024-02-28 06:30"])
def test_parts_without_names(read, parts, start):
    times = pd.date_range(start, periods=len(A), freq="30min")
    table = spread(times, parts)
    table.insert(0, "year", times.year)
    data = read(csv(table, header=False))
    assert_ab(data, "30 min", [str(table.shape[1] - 2), str(table.shape[1] - 1)])
    assert (data.times[0] == times).all()


@given(
    st.dates(pd.Timestamp("2019-01-01").date(), pd.Timestamp("2025-01-01").date()), st.booleans()
)
def test_parts_without_a_year_give_one_unbroken_case(start, by_month):
    times = pd.date_range(start, periods=len(A), freq="6h")
    data = load(spread(times, "month day hour" if by_month else "doy hour"))
    assert_ab(data, "6 h")
    assert "stands in" in " ".join(data.notes)


def test_hours_and_minutes_under_a_zones_name(read):
    times = pd.date_range("2023-05-10", periods=len(A), freq="30min")
    table = spread(times, "doy hhmm").rename(columns={"hhmm": "MST"})
    table.insert(0, "Year", times.year)
    assert_ab(read(csv(table)), "30 min")


def test_numbered_stations_are_no_days(read):
    places = np.arange(len(A))
    table = pd.DataFrame({0: 2020, 1: places // 10 + 1, 2: places % 10 + 1, "a": A, "b": B})
    data = read(csv(table, header=False))
    assert (len(data.cases), str(data.step)) == (10, "1 month")


def test_months_and_days_in_no_order_stay_channels(read):
    random = np.random.default_rng(0)
    table = TABLE[["a"]].assign(month=random.integers(1, 13, 120), day=random.integers(1, 29, 120))
    data = read(csv(table))
    assert (data.channels, data.times) == (["a", "month", "day"], None)


@pytest.mark.parametrize("each", [3600, 60, 1 / 24])
def test_a_count_of_time_beside_the_clock_needs_no_question(read, each):
    assert_ab(read(csv(TABLE.assign(Secondes=(500 + each * np.arange(120)).round(4)))))


def test_a_meter_of_running_hours_is_a_channel(read):
    running = np.cumsum(np.random.default_rng(0).random(120) < 0.8)
    assert read(csv(TABLE.assign(meter=running))).channels == ["a", "b", "meter"]
