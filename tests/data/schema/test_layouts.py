"""Headers and layouts of loggers, weather services and statistics offices."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.data.schema.readings import HOURS, MONTHS, TABLE, A, B, answers, assert_ab, csv, rows

RNG = np.random.default_rng(4)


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
