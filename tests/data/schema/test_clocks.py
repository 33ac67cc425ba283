"""Clocks as loggers, weather services and statistics offices write them."""

import numpy as np
import pandas as pd
import pytest

from calo_core.data.health import check_health
from tests.data.schema.readings import HOURS, TABLE, A, B, assert_ab, csv, rows

RNG = np.random.default_rng(4)


class TestClocks:
    SECONDS = HOURS.as_unit("s").astype(int)

    @pytest.mark.parametrize("name", ["created_at", "when"])
    @pytest.mark.parametrize("factor", [1, 1000])
    def test_seconds_since_1970_under_any_name(self, read, name, factor):
        assert_ab(read(csv(TABLE[["a", "b"]].assign(**{name: self.SECONDS * factor}))))

    def test_a_devices_seconds(self, read):
        stamps = 5012.3 + np.arange(120) / 4 + RNG.normal(0, 1e-4, 120)
        assert read(csv(TABLE[["a", "b"]].assign(timestamps=stamps))).channels == ["a", "b"]

    def test_start_and_end(self, read):
        start, end = (times.strftime("%Y%m%d%H%M") for times in (HOURS, HOURS.shift(1)))
        assert_ab(read(csv(TABLE[["a", "b"]].assign(TIMESTAMP_START=start, TIMESTAMP_END=end))))

    @pytest.mark.parametrize(
        ("zone", "start"),
        [("Europe/Berlin", "2024-10-25"), ("America/Denver", "2024-03-08"), ("GB", "2024-10-25")],
    )
    def test_names_of_zones(self, read, zone, start):
        times = pd.date_range(start, periods=120, freq="h", tz=zone)
        assert_ab(read(csv(TABLE.assign(time=times.strftime("%Y-%m-%d %H:%M %Z")))))

    @pytest.mark.parametrize("frequency", ["1 h", "15 min"])
    @pytest.mark.parametrize("layout", ["wide", "long", "by tag"])
    @pytest.mark.parametrize("way", [1, -1])
    def test_the_hour_that_comes_twice(self, read, frequency, layout, way):
        times = pd.date_range("2021-10-30 12:00", periods=120, freq=frequency, tz="Europe/Berlin")
        table = TABLE.assign(time=times.tz_localize(None))
        if layout != "wide":
            table = table.melt("time", var_name="tag", ignore_index=False)
            table = table.sort_index(kind="stable") if layout == "long" else table
        assert_ab(read(csv(table[::way]), channels=["a", "b"]), frequency)

    @pytest.mark.parametrize(
        ("top", "spelling"),
        [
            ("Year,Week", "{},{}"),
            ("YEAR,WEEK", "{},W{:02}"),
            ("Jahr,KW", "{},KW {}"),
            ("week", "{}-{:02}"),
            ("epiweek", "{}{:02}"),
            ("year_week", "{} week {}"),
        ],
    )
    @pytest.mark.parametrize("weeks", [(52, 52, 52), (53, 52, 52), (52, 53, 52)])
    def test_weeks(self, read, top, spelling, weeks):
        times = [spelling.format(2019 + n, w + 1) for n in range(3) for w in range(weeks[n])]
        assert_ab(read([f"{top},a,b", *rows(*zip(times, A, B, strict=False))]), "1 week")

    @pytest.mark.parametrize(
        ("spelling", "frequency", "step"),
        [("%Y,%m", "MS", "1 month"), ("%Y,%B", "MS", "1 month"), ("%Y,%m,%d", "W", "1 week")],
    )
    def test_parts_of_a_date_without_names(self, read, spelling, frequency, step):
        times = pd.date_range("1990", periods=120, freq=frequency)
        decimal = (times.year + times.day_of_year / 366).to_numpy().round(3)
        data = read(rows(*zip(times.strftime(spelling), decimal, A, B, strict=True)))
        assert_ab(data, step, data.channels)
        np.testing.assert_array_equal(data.times[0], times)

    def test_quarters_above_the_months_of_the_same_years(self, read):
        quarters = [(f"{1990 + n // 4} Q{n % 4 + 1}", n % 7, n % 5) for n in range(40)]
        months = pd.date_range("1990", periods=120, freq="MS").strftime("%Y %b")
        assert_ab(
            read(rows(["period", *"ab"], *quarters, *zip(months, A, B, strict=True))), "1 month"
        )

    def test_a_code_beside_the_year(self, read):
        years, lands = np.arange(1990, 2020).repeat(4), ["AT", "BE", "CH", "DE"] * 30
        keys = {"Time": years, "Time Code": [f"YR{year}" for year in years], "Country": lands}
        data = read(csv(pd.DataFrame(keys | {"a": A, "b": B})))
        assert (len(data.cases), str(data.step), data.row_labels) == (4, "1 year", None)
        assert data.channels == ["a", "b"]

    @pytest.mark.parametrize("name", ["target", "response_time"])
    def test_held_levels_are_neither_label_nor_clock(self, read, name):
        table = TABLE.assign(**{name: np.repeat([20, 22, 18, 23, 21, 19], 20)})
        for columns in (table, table.drop(columns="time")):
            assert read(csv(columns)).channels == ["a", "b", name]

    @pytest.mark.parametrize("arrange", ["appended", "sorted", "one row"])
    def test_overlapping_exports_that_differ(self, read, arrange):
        old = TABLE[: 41 if arrange == "one row" else 70].copy()
        old.loc[40:, "b"] += 1
        table = pd.concat([old, TABLE[40:]])
        data = read(csv(table.sort_values("time", kind="stable") if arrange == "sorted" else table))
        assert_ab(data)
        assert "in b (" in check_health(data).findings[0]

    @pytest.mark.parametrize("layout", ["long", "wide", "sparse"])
    @pytest.mark.parametrize("dated", [True, False])
    def test_a_row_only_when_something_changes(self, read, layout, dated):
        switched = (5 + np.random.default_rng(0).exponential(20, 40)).cumsum().round(2)
        states = [True, False] * 20
        log = pd.concat(
            pd.DataFrame({"time_s": switched + delay, "node": name, "value": states})
            for name, delay in (("pump", 0), ("alarm", 3))
        ).sort_values("time_s")
        if dated:
            log["time_s"] = HOURS[0] + pd.to_timedelta(log["time_s"], "s").dt.round("ms")
        wide = log.pivot(index="time_s", columns="node", values="value").reset_index()
        data = read(csv({"long": log, "wide": wide.ffill(), "sparse": wide}[layout]))
        pump, alarm = data.select(channels=["pump", "alarm"]).cases[0]
        assert str(data.step) == "1 s" and len(pump) > 900
        np.testing.assert_array_equal(pump[:-3], alarm[3:])

    def test_words_among_the_first_changes(self, read):
        times = np.random.default_rng(0).exponential(20, 90).cumsum().round(2)
        cells = [("mode", "idle"), ("pump", "True"), ("pump", "False"), ("mode", "run")] * 23
        data = read(
            rows(["t", "signal", "value"], *((t, *c) for t, c in zip(times, cells, strict=False)))
        )
        assert (data.channels, data.states) == (["mode", "pump"], {"mode": ("idle", "run")})
        assert data.rows[0][0, 0] == 1

    def test_a_quarterly_column_among_months(self, read):
        data = read(csv(TABLE.assign(b=np.where(np.arange(120) % 3 == 2, B, np.nan))))
        assert np.isnan(data.cases[0][1]).sum() == 80
        assert check_health(data).findings == ["Read less often than the others: b (every 3 h)."]
