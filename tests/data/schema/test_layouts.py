"""Layouts of loggers, weather services and statistics offices, and the last check on a reading."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Ambiguous
from calo_core.data.health import check_health, slower_channels
from calo_core.data.loading import load

RNG = np.random.default_rng(3)
A, B = RNG.normal(20, 3, 120).round(2), RNG.normal(5, 1, 120).round(2)
HOURS = pd.date_range("2024-03-01", periods=120, freq="h")
TABLE = pd.DataFrame({"time": HOURS, "a": A, "b": B})
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def csv(table, **keywords):
    return table.to_csv(index=False, **keywords)


def rows(*lines, separator=","):
    return [separator.join(map(str, line)) for line in lines]


def assert_ab(data, step="1 h", channels=("a", "b")):
    assert (data.channels, data.step and str(data.step), data.breaks) == ([*channels], step, None)
    np.testing.assert_allclose(data.cases, [[A, B]])


def answers(read, content, keyword, **keywords):
    """The readings that the choices of the question lead to."""
    with pytest.raises(Ambiguous) as asked:
        read(content, **keywords)
    assert asked.value.keyword == keyword
    return [read(content, **keywords, **{keyword: one}) for one in asked.value.choices.values()]


class TestHeaders:
    @pytest.mark.parametrize("order", [["time", "b", "a"], ["b", "a", "time"]])
    def test_a_later_header_is_matched_by_name(self, read, order):
        assert_ab(read(csv(TABLE[:50]) + csv(TABLE[50:][order])))

    def test_a_later_header_with_another_column(self, read):
        data = read(csv(TABLE[:50]) + csv(TABLE[50:].rename(columns={"b": "c"})))
        assert data.channels == ["a", "b", "c"]
        assert np.isnan(data.cases[0]).sum(axis=1).tolist() == [0, 70, 50]

    def test_labview(self, read):
        top = "Channels\t2\nX_Dimension\tTime\tTime\nDelta_X\t0.01\t0.01\n***End_of_Header***\t\t"
        body = rows(*zip([""] * 120, A, B, strict=True), separator="\t")
        assert_ab(read([top, "X_Value\ta\tb\tComment", *body], "t.lvm"), "10 ms")

    @pytest.mark.parametrize(
        "line", ["# Sampling Rate (Hz):= 200.00", "%Sample Rate = 200 Hz", "Interval,5 ms"]
    )
    def test_a_rate_above_the_table(self, read, line):
        assert_ab(read(f"{line}\n\n" + csv(TABLE[["a", "b"]])), "5 ms")

    @pytest.mark.parametrize("start", ["1709251200.0", "2024-03-01 00:00:00"])
    def test_a_start_and_a_rate(self, read, start):
        data = read(rows([start] * 2, [32.0] * 2, *zip(A, B, strict=True)))
        assert_ab(data, "31.25 ms", "01")
        assert data.times[0][32] == np.datetime64("2024-03-01T00:00:01")

    @pytest.mark.parametrize(
        "top",
        [
            "Estimated data is marked with a star.\nyyyy mm a b\n degC mm",
            "Source Place Lat Lon\nSatellite 1491 39.7 -105.1\nyear month a b",
        ],
    )
    def test_prose_and_details_above_the_names(self, read, top):
        months = pd.date_range("1990", periods=120, freq="MS")
        body = rows(*zip(months.year, months.month, A, B, strict=True), separator=" ")
        assert_ab(read([top, *body]), "1 month")

    def test_three_rows_of_names(self, read):
        levels = [["web", "db"], ["latency", "requests"], ["mean", "p90"]]
        columns = pd.MultiIndex.from_product(levels, names=["service", "metric", "statistic"])
        table = pd.DataFrame(RNG.normal(size=(120, 8)), HOURS.rename("time"), columns)
        assert read(table.to_csv()).channels == [" ".join(parts) for parts in columns]

    def test_merged_cells(self, read):
        book = openpyxl.Workbook()
        top = [["Trial runs"], ["id", "left", None, "right", None], [None, "x", "y", "x", "y"]]
        for row in [*top, *([None, *RNG.normal(size=4)] for _ in range(20))]:
            book.active.append(row)
        book.active["A4"], book.active["A14"] = "p", "q"
        for cells in ("A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A13", "A14:A23"):
            book.active.merge_cells(cells)
        book.save(content := io.BytesIO())
        data = read(content.getvalue(), "t.xlsx")
        assert data.channels == ["left x", "left y", "right x", "right y"]
        assert data.case_ids.tolist() == ["p", "q"]

    def test_the_last_nominal_attribute_is_the_label(self, read):
        top = "@relation r\n@attribute a real\n@attribute b real\n@attribute shut {0,1}\n@data"
        data = read([top, *rows(*zip(A, B, np.arange(120) // 7 % 2, strict=True))], "t.arff")
        assert_ab(data, None)
        assert data.row_labels[0][[0, 7]].tolist() == ["0", "1"]


class TestTimeAlongTheRows:
    def test_a_sensor_a_row(self, read):
        data = read(rows(A[:45] * 100, B[:45], separator=" "))
        np.testing.assert_allclose(data.cases, [[A[:45] * 100, B[:45]]])

    @pytest.mark.parametrize("name", ["t{}", "step_{}", "Day {}"])
    def test_steps_as_columns(self, read, name):
        assert_ab(
            read(rows(["sensor", *map(name.format, range(120))], ["a", *A], ["b", *B])),
            "1 day" if "Day" in name else None,
        )

    def test_a_labelled_case_a_row(self, read):
        cases = (RNG.normal(size=(60, 20)).cumsum(axis=1) + RNG.normal(0, 9, (60, 1))).round(2)
        table = pd.DataFrame(cases).assign(label=["u", "v"] * 30)
        named = read(csv(table.rename(columns={n: f"t{n}" for n in range(20)})))
        unclear = csv(table.rename(columns={n: f"X{n}" for n in range(20)}))
        steps, channels = answers(read, unclear, "unfold")
        for data in (named, steps):
            np.testing.assert_array_equal(data.cases, cases[:, None])
            assert data.labels.tolist() == ["u", "v"] * 30
        assert len(channels.channels) == 20

    @pytest.mark.parametrize("name", ["S{}", "T{}", "x{}", "ch{}", "d{}"])
    @pytest.mark.parametrize("index", [None, pd.date_range("2024", periods=300)])
    def test_numbered_channels_stay_channels(self, read, name, index):
        table = pd.DataFrame(RNG.normal(size=(300, 24)), index).rename(columns=name.format)
        assert read(table.to_csv(index=index is not None)).cases[0].shape == (24, 300)

    @settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
    @given(
        top=st.sampled_from(["none", "years", "names", "numbers"]),
        separator=st.sampled_from(" ,;\t"),
        total=st.booleans(),
        footer=st.sampled_from([[], ["-99.99", "An index from a buoy"], ["Source: the office"]]),
    )
    def test_years_by_months(self, read, top, separator, total, footer):
        values = np.r_[A[:-3], [-99.99] * 3].reshape(10, 12)
        body = [[1990 + n, *row, *[row.sum().round(2)] * total] for n, row in enumerate(values)]
        names = {"names": MONTHS, "numbers": range(1, 13)}.get(top)
        head = (
            [["Year", *names, *["Annual"] * total]] if names else [[1990, 1999]] * (top != "none")
        )
        data = read([*rows(*head, *body, separator=separator), *footer])
        np.testing.assert_array_equal(data.cases, [[[*A[:-3], *[np.nan] * 3]]])
        np.testing.assert_array_equal(data.times[0], pd.date_range("1990", periods=120, freq="MS"))

    @pytest.mark.parametrize("name", ["{:02}:00", "H{:02}"])
    def test_days_by_hours(self, read, name):
        table = pd.DataFrame(A.reshape(5, 24), HOURS[::24].rename("date"))
        data = read(table.rename(columns=name.format).to_csv())
        np.testing.assert_array_equal(data.cases, [[A]])
        np.testing.assert_array_equal(data.times[0], HOURS)

    @pytest.mark.parametrize(
        ("names", "start"),
        [(["Q1", "Q2", "Q3", "Q4"], "1990"), (MONTHS[9:] + MONTHS[:9], "1989-10")],
    )
    def test_quarters_and_water_years(self, read, names, start):
        body = ([1990 + n, *row] for n, row in enumerate(A.reshape(-1, len(names))))
        data = read(rows(["Year", *names], *body))
        np.testing.assert_array_equal(data.cases, [[A]])
        assert (data.times[0][0], data.breaks) == (pd.Timestamp(start), None)

    def test_a_year_and_a_day_by_months(self, read):
        days, values = pd.date_range("2001", "2002-12-31"), np.resize(A, 730)
        table = pd.Series(values, [days.year, days.day, days.month]).unstack(fill_value=-999)
        data = read(table.to_csv(header=False))
        np.testing.assert_array_equal(data.cases, [[values]])
        np.testing.assert_array_equal(data.times[0], days)

    def test_months_by_days_for_two_elements(self, read):
        days = pd.date_range("2024", periods=120)
        wide = pd.DataFrame(
            {"year": days.year, "month": days.month, "day": days.day, "a": A, "b": B}
        )
        long = wide.melt(["year", "month", "day"], var_name="element")
        table = long.pivot(index=["year", "month", "element"], columns="day", values="value")
        data = read(table.rename(columns="d{}".format).to_csv(), period=[None, "2024-04-29"])
        assert_ab(data, "1 day")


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


class TestCells:
    @pytest.mark.parametrize("mark", ["{}*", "{}#", "{} E", "{} (p)", "<{}", "{}†"])
    def test_marks(self, read, mark):
        data = read(csv(TABLE.assign(b=[mark.format(b) if b > 5.5 else b for b in B])))
        assert_ab(data)
        assert "without their marks" in " ".join(data.notes)

    @pytest.mark.parametrize(("unit", "other", "factor"), [("W", "kW", 1e3), ("ms", "s", 1e3)])
    def test_mixed_units(self, read, unit, other, factor):
        cells = [f"{a / factor:.5f} {other}" if a > 22 else f"{a} {unit}" for a in A]
        data = read(csv(TABLE.assign(a=cells)))
        assert_ab(data)
        assert data.units == {"a": unit}

    @pytest.mark.parametrize("money", ["{} zł", "CHF {}", "{} kr", "R$ {}", "{} Kč"])
    def test_currencies(self, read, money):
        data = read(csv(TABLE.assign(a=list(map(money.format, A)))))
        assert_ab(data)
        assert data.units == {"a": money.format("").strip()}

    def test_99_is_missing_only_on_evidence(self, read):
        prices = RNG.choice([9.99, 14.99, 19.99, 24.99, 29.99, 39.99, 99.99], 120)
        np.testing.assert_array_equal(read(csv(TABLE.assign(a=prices))).cases[0][0], prices)
        unclear = csv(
            TABLE.assign(a=np.r_[np.linspace(5, 40, 115)[RNG.permutation(115)], [99] * 5])
        )
        kept, blanked = answers(read, unclear, "missing")
        assert (kept.cases[0][0, -1], np.isnan(blanked.cases[0]).sum()) == (99, 5)

    def test_a_marker_that_means_nothing_is_refused(self, read):
        text = csv(TABLE.assign(b=[*B[:-1], "kaputt"]))
        assert np.isnan(read(text, missing=["kaputt", "NA", "-99,5"]).cases[0]).sum() == 1
        with pytest.raises(CaloError, match="'-99;-999' cannot mark missing cells"):
            read(text, missing=["-99;-999"])


class TestEncodings:
    def test_an_assumed_one_is_said_to_be_so(self, read):
        content = csv(TABLE.rename(columns={"a": "気温", "b": "湿度"})).encode("cp932")
        data = read(content)
        assert "is assumed" in " ".join(data.notes)
        assert data.reading.spellings["cp932"] == "time,気温,湿度"
        assert_ab(read(content, encoding="cp932"), channels=["気温", "湿度"])

    def test_where_none_fits_the_user_chooses(self, read):
        with pytest.raises(Ambiguous) as asked:
            read(csv(TABLE.rename(columns={"a": "降水量"})).encode("cp932"))
        assert asked.value.choices["Japanese: time,降水量,b"] == "cp932"

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8", "utf-16", "utf-16-le"])
    def test_a_named_one_with_a_byte_order_mark(self, read, encoding):
        written = "utf-8-sig" if "8" in encoding else "utf-16"
        assert_ab(read(csv(TABLE).encode(written), encoding=encoding))


class TestQuestions:
    def test_gauges_with_the_same_dates(self, saved):
        paths = [saved(csv(TABLE.assign(a=A + n)), f"{name}.csv") for n, name in enumerate("pqr")]
        channels, cases = answers(load, paths, "files")
        assert channels.channels == ["p a", "p b", "q a", "q b", "r a", "r b"]
        np.testing.assert_allclose(channels.cases[0][4], A + 2)
        assert cases.case_ids.tolist() == ["p", "q", "r"]

    def test_a_file_for_each_sensor_at_its_own_rate(self, saved):
        fast, slow = (["1709251200", rate, *map(str, A[: 30 * int(rate)])] for rate in "41")
        data = load([saved(fast, "EDA.csv"), saved(slow, "HR.csv")])
        assert (data.channels, str(data.step)) == (["EDA", "HR"], "250 ms")
        assert slower_channels(data) == {"HR": 4}

    def test_a_panel_that_starts_late(self, read):
        values = RNG.normal(size=(120, 10)).round(2)
        values[:80, 1:], values[:110, 9] = np.nan, np.nan
        table = pd.DataFrame(values, HOURS, list("abcdefghij"))
        shared, whole = answers(read, table.to_csv(), "trim")
        np.testing.assert_array_equal(shared.cases, [values[80:].T])
        assert whole.cases[0].shape == (10, 120)

    def test_a_channel_that_rises_like_a_clock(self, read):
        table = TABLE.assign(x=np.arange(120) * 0.5 + 7)
        clock, channel = answers(read, csv(table.drop(columns="time")), "time")
        assert_ab(clock, "0.5 time units")
        without, kept = answers(read, csv(table), "ignore")
        assert_ab(without)
        assert channel.channels == kept.channels == ["a", "b", "x"]

    def test_channels_that_continue_each_other(self, read):
        walk = RNG.normal(size=600).cumsum().round(2)
        text = csv(pd.DataFrame(walk.reshape(-1, 6), columns=list("uvwxyz")))
        series, channels = answers(read, text, "unfold")
        np.testing.assert_array_equal(series.cases, [[walk]])
        assert len(channels.channels) == 6

    def test_a_first_row_far_outside(self, read):
        text = "\n".join(rows("ab", [4711, 4712], *zip(A, B, strict=True)))
        without, kept = answers(read, text, "skip_rows")
        assert_ab(without, None)
        assert kept.cases[0][0, 0] == 4711

    def test_a_label_that_changes_with_time_alone(self, read):
        keys = {"run": np.arange(3).repeat(40), "stage": np.repeat(["up", "hold"] * 3, 20)}
        no, yes = answers(read, csv(TABLE.assign(time=np.arange(120) % 40, **keys)), "label")
        assert (no.row_labels, no.states, yes.channels) == (
            None,
            {"stage": ("hold", "up")},
            [*"ab"],
        )

    def test_a_column_that_lost_many_cells(self, read):
        cells = [f"{b}..{b + 1:.2f}" if b > 5.3 else b for b in B]
        without, kept = answers(read, csv(TABLE.assign(c=cells)), "ignore")
        assert_ab(without)
        assert np.isnan(kept.cases[0][2]).sum() == np.sum(B > 5.3)

    @given(seed=st.integers(0, 999), channels=st.integers(1, 30), shared=st.floats(0, 0.9))
    @settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
    def test_ordinary_recordings_raise_none(self, read, seed, channels, shared):
        rng = np.random.default_rng(seed)
        values = (1 - shared) * rng.normal(size=(150, channels)) + shared * rng.normal(
            size=(150, 1)
        )
        values = values.cumsum(axis=0) if seed % 2 else values
        table = pd.DataFrame(values, columns=[f"sensor {chr(65 + n)}" for n in range(channels)])
        np.testing.assert_allclose(read(csv(table)).cases[0], values.T)
