"""Layouts of weather services, statistics offices and loggers that are easily misread."""

import numpy as np
import pandas as pd
import pytest

VALUES = np.random.default_rng(0).normal(10, 2, (3, 30)).round(1)
MONTHS = pd.date_range("2015-01-01", periods=30, freq="MS")


def test_flags_after_a_space_shift_no_cell_of_a_tab_separated_row(read):
    cells = [[f"{v} {'pe'[k % 2] * (k % 7 == 0)}" for k, v in enumerate(row)] for row in VALUES]
    cells[2][3] = ": c"
    rows = [["geo\\time", *MONTHS.strftime("%Y-%m ")]]
    rows += [[f"PC,{land}", *row] for land, row in zip(("AT", "BE", "DE"), cells, strict=True)]
    expected = VALUES.copy()
    expected[2, 3] = np.nan
    np.testing.assert_array_equal(read(map("\t".join, rows), "rates.tsv").cases, [expected])


@pytest.mark.parametrize(("spelling", "way"), [("{0} [YR{0}]", 1), ("{0}", -1)])
def test_years_along_the_top_with_their_codes_or_newest_first(read, spelling, way):
    years = map(spelling.format, range(1990, 2020)[::way])
    rows = [["Series Name", *years], *([n, *v[::way]] for n, v in zip("abc", VALUES, strict=True))]
    data = read(",".join(map(str, row)) for row in rows)
    assert (data.channels, str(data.step)) == (["a", "b", "c"], "1 year")
    np.testing.assert_array_equal(data.cases, [VALUES])


def test_numbered_periods_beside_a_year_are_months_without_the_annual_mean(read):
    rows = (f"{2015 + k // 13},M{k % 13 + 1:02},{v}" for k, v in enumerate(VALUES[0]))
    data = read(["Year,Period,Value", *rows])
    np.testing.assert_array_equal(data.times[0], MONTHS[:28])
    np.testing.assert_array_equal(data.cases[0][0], np.delete(VALUES[0], [12, 25]))


def test_units_belong_to_the_aligned_names_that_they_stand_under(read):
    top = ["   yyyy  mm   tmax    rain     sun", "              degC      mm   hours"]
    rows = (
        f"   {m.year}  {m.month:2} {a:6} {b:7} {c:7}"
        for m, a, b, c in zip(MONTHS, *VALUES, strict=True)
    )
    assert read([*top, *rows], "a.txt").units == {"tmax": "degC", "rain": "mm", "sun": "hours"}


def test_a_column_of_time_zones_is_part_of_the_clock(read):
    local = pd.date_range("2023-03-11", periods=90, freq="h", tz="America/New_York")
    rows = [f"{t:%Y-%m-%d %H:%M},{t:%Z},{v}" for t, v in zip(local, VALUES.flat, strict=True)]
    data = read(["datetime,tz_cd,flow", *rows])
    assert (data.channels, data.breaks, data.row_labels) == (["flow"], None, None)
    winter = read(["datetime,tz_cd,flow", *rows[:24]], like=data.reading.precedent(["flow"]))
    assert winter.channels == ["flow"]


def test_an_event_between_two_ticks_is_no_step_but_an_empty_tick_is(read):
    hours = pd.date_range("2023-03-01", periods=30, freq="h")
    rows = [f"{t},{a},{b}," for t, a, b in zip(hours, *VALUES[:2], strict=True)]
    rows[5] = f"{hours[5]},,,"
    rows.insert(10, "2023-03-01 09:23:11,,,Logged")
    data = read(["time,T,RH,Button Down", *rows])
    np.testing.assert_array_equal(data.times[0], hours)
