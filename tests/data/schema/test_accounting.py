"""Every number of a file reaches the data set, or the user is asked."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calo_core.data.decisions import Ambiguous
from calo_core.data.loading import load
from tests.data.schema.readings import HOURS, TABLE, A, B, answers, assert_ab, csv, rows

LONG = TABLE.melt("time", var_name="tag")


def said(data):
    return " ".join(data.notes)


class TestLongForm:
    @pytest.mark.parametrize("result", ["", "_result"])
    def test_an_idle_column_named_like_the_values(self, read, result):
        top = "#group,false,false,false,false,true,true\n#default,_result,,,,,\n"
        columns = {"": "", "result": result, "table": (LONG.tag == "b") * 1, "_time": LONG.time}
        columns |= {"_value": LONG.value, "_field": LONG.tag, "_measurement": "barn"}
        assert_ab(read(top + csv(pd.DataFrame(columns))))

    def test_a_second_column_of_readings_is_kept_and_a_description_is_not(self, read):
        extra = {"peak": LONG.value + 1, "height": LONG.tag.map({"a": 2.5, "b": 10})}
        data = read(csv(LONG.assign(**extra, quality=np.resize([192, 192, 0], 240))))
        assert data.channels == ["a", "b", "a peak", "b peak"]
        np.testing.assert_allclose(data.cases, [[A, B, A + 1, B + 1]])
        assert "describe the readings: height and quality" in said(data)

    @pytest.mark.parametrize("each", [2, 5])
    @pytest.mark.parametrize("by_time", [True, False])
    def test_stamps_coarser_than_the_sampling(self, read, each, by_time):
        wide = TABLE.assign(time=pd.date_range("2024", periods=120 // each, freq="s").repeat(each))
        long = wide.melt("time", var_name="Series", ignore_index=False)
        for table in (wide, long.sort_index(kind="stable") if by_time else long):
            assert_ab(read(csv(table)), f"{1000 // each} ms")

    def test_exports_that_overlap_count_once(self, read):
        assert_ab(read(csv(pd.concat([LONG, LONG[100:160]]))))

    def test_a_quicker_channel_keeps_its_readings(self):
        minutes = pd.date_range("2024", periods=120, freq="min")
        own = {"a": (minutes, A), "b": (minutes[::6], B[:20]), "c": (minutes[::6], B[20:40])}
        parts = (
            pd.DataFrame({"time": times + pd.Timedelta(seconds=n), "tag": tag, "value": values})
            for n, (tag, (times, values)) in enumerate(own.items(), 5)
        )
        data = load(pd.concat(parts))
        np.testing.assert_array_equal(data.cases[0][0], A)
        np.testing.assert_array_equal(data.cases[0][1, ::6], B[:20])

    def test_stamps_that_scatter_round_the_step(self):
        jitter = pd.to_timedelta(np.random.default_rng(0).uniform(-9, 9, 240), "s")
        assert_ab(load(LONG.assign(time=LONG.time + jitter), channels=["a", "b"]))

    def test_a_statistics_offices_subject_names_channels(self, read):
        keys = [["FI", "SE"], ["PRICES"], ["FOOD", "RENT"], ["IDX", "GROWTH"]]
        keys.append(pd.period_range("2001", periods=15, freq="Q"))
        names = ["LOCATION", "INDICATOR", "SUBJECT", "MEASURE", "TIME"]
        text = pd.Series(A, pd.MultiIndex.from_product(keys, names=names), name="Value").to_csv()
        data = read(text)
        assert data.channels == ["FOOD IDX", "FOOD GROWTH", "RENT IDX", "RENT GROWTH"]
        np.testing.assert_array_equal(data.cases, A.reshape(2, 4, 15))
        assert data.subjects is None
        assert read(text, **data.reading.settings).digest == data.digest
        assert read(text, like=data.reading.precedent(data.channels)).digest == data.digest

    def test_a_studys_subject_is_still_a_person(self, read):
        data = read(csv(pd.concat(LONG.assign(subject=name) for name in ("ann", "bo"))))
        assert (data.subjects.tolist(), data.channels) == (["ann", "bo"], ["a", "b"])


class TestClocks:
    @pytest.mark.parametrize("spelling", ["%d-%b-%Y %H:%M:%S", "%s"])
    def test_of_two_clocks_the_one_without_holes(self, read, spelling):
        fixes = np.where(np.arange(120) < 15, "-", HOURS.strftime("%a %b %d %H:%M:%S %Y"))
        own = HOURS.as_unit("s").astype(int) if spelling == "%s" else HOURS.strftime(spelling)
        assert_ab(read(csv(TABLE.assign(time=fixes, device_time=own))))

    def test_rows_between_stamps_are_timed_by_their_place(self, read):
        data = read(csv(TABLE.assign(time=HOURS.where(np.arange(120) % 7 == 0))))
        assert_ab(data)
        np.testing.assert_array_equal(data.times[0], HOURS)

    def test_many_rows_without_a_time_are_asked_about(self, read):
        text = csv(TABLE.assign(time=HOURS.where(np.arange(120) >= 15)))
        timed, every = answers(read, text, "time")
        np.testing.assert_array_equal(timed.cases, [[A[15:], B[15:]]])
        np.testing.assert_array_equal(every.cases, [[A, B]])

    def test_a_clock_that_was_set_back_is_asked_about(self, read):
        text = csv(TABLE.assign(time=[*HOURS[:70], *HOURS[50:100]]))
        last, every = answers(read, text, "repeats")
        np.testing.assert_array_equal(last.cases[0][0], [*A[:50], *A[70:]])
        np.testing.assert_array_equal(np.sort(every.cases[0][0]), np.sort(A))

    def test_an_empty_row_for_the_hour_that_spring_skips(self, read):
        starts = ("2022-03-26", "2022-10-29")
        parts = [pd.date_range(day, periods=60, freq="h", tz="Europe/Paris") for day in starts]
        local = parts[0].append(parts[1]).tz_localize(None)
        lines = csv(TABLE.assign(time=local)).splitlines()
        lines[27:27], lines[11] = ["2022-03-27 02:00:00,,"], f"{local[10]},,"
        data = read(lines)
        np.testing.assert_array_equal(data.cases[0][0], [*A[:10], np.nan, *A[11:]])
        assert (data.times[0][-1], data.breaks[0].tolist()) == (local[-1], [60])

    def test_times_that_do_not_advance_are_no_clock(self, read):
        seconds = np.random.default_rng(0).integers(200, 500, 120)
        laps = [f"0:{n // 60:02}:{n % 60:02}" for n in seconds]
        data = read(csv(TABLE.assign(time=laps)))
        np.testing.assert_array_equal(data.cases, [[seconds, A, B]])

    def test_times_of_day_a_little_out_of_order_are_one(self, read):
        order = np.arange(240).reshape(-1, 3)[:, [0, 2, 1]].ravel()
        table = pd.DataFrame(
            {"time": [f"9:{n // 60:02}:{n % 60:02}" for n in order], "x": np.r_[A, B]}
        )
        data = read(csv(table.drop(index=range(0, 240, 7))))
        assert (data.channels, str(data.step)) == (["x"], "1 s")


class TestCells:
    def test_a_time_of_day_beside_daily_dates_is_a_reading(self, read):
        days, minutes = pd.date_range("2024", periods=120), 16 * 60 + np.arange(120) ** 2 // 99
        data = read(
            csv(TABLE.assign(time=days, sunset=[f"{n // 60}:{n % 60:02}" for n in minutes]))
        )
        np.testing.assert_allclose(data.cases, [[A, B, minutes / 60]])
        np.testing.assert_array_equal(data.times[0], days)

    def test_durations_are_numbers_and_a_second_clock_is_not(self, read):
        seconds = np.random.default_rng(0).integers(200, 5000, 120)
        paces = [f"{n // 60}:{n % 60:02}" for n in seconds]
        spent = [f"{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}" for n in seconds]
        data = read(csv(TABLE.assign(pace=paces, spent=spent, local=HOURS.strftime("%H:%M"))))
        np.testing.assert_allclose(data.cases, [[A, B, seconds / 60, seconds]])
        assert data.units == {"spent": "s"}

    def test_flags_in_a_short_row(self, read):
        cells = [": ", "71 b", "72 e", ": ", "74 ep", "75 ", "76 b", ": c", "78 p", "79 "]
        lines = rows(["geo", *range(2001, 2011)], ["FI", *A[:10]], ["SE", *cells], separator="\t")
        expected = [np.nan, 71, 72, np.nan, 74, 75, 76, np.nan, 78, 79]
        np.testing.assert_array_equal(read(lines, "t.tsv").cases, [[A[:10], expected]])

    def test_a_letter_that_may_be_a_multiple_is_no_flag(self, read):
        data = read(csv(TABLE.assign(b=[*B[:-2], "1.2 m", "3.4 b"])))
        assert np.isnan(data.cases[0][1, -2:]).all()

    @pytest.mark.parametrize("separator", ",;")
    def test_codes_of_fixed_width_with_a_flag(self, read, separator):
        tenths, pressure = np.r_[(A[:-1] * 10 - 200).round(), 9999], (B * 9 + 10_100).round()
        cells = {"TMP": [f"{n:+05.0f},5" for n in tenths], "SLP": [f"{n:.0f},1" for n in pressure]}
        data = read(csv(TABLE.assign(**cells), sep=separator))
        np.testing.assert_array_equal(data.cases, [[A, B, [*tenths[:-1], np.nan], pressure]])

    def test_padded_numbers_with_a_decimal_comma_stay_so(self, read):
        lines = [f"{a:+07.1f};{b:+07.1f}".replace(".", ",") for a, b in zip(A, B, strict=True)]
        np.testing.assert_allclose(read(["a;b", *lines]).cases, [[A, B]], atol=0.051)

    def test_a_marker_holds_in_a_channel_that_spans_it(self, read):
        table = TABLE.assign(b=((B - 5) * 900).round(), c=((A - 20) * 400).round())
        table.loc[[5, 40, 41], ["a", "b"]], table.loc[70, "c"] = -999, -999
        data = read(csv(table))
        assert np.isnan(data.cases[0]).sum(axis=1).tolist() == [3, 3, 0]


def logged(seed, clock, form, extras):
    """Three channels of distinct numbers, and the file that a logger might make of them."""
    rng = np.random.default_rng(seed)
    values = rng.permutation(9000)[:270].reshape(3, 90) / 100 + 100.005
    seconds = {
        "even": np.arange(90) * 10.0,
        "coarse": np.arange(90) // rng.integers(2, 6),
        "scattered": np.arange(90) * 10 + rng.uniform(-2, 2, 90),
        "random": rng.exponential(10, 90).cumsum(),
        "set back": np.arange(90) * 10.0 - 10 * rng.integers(1, 30) * (np.arange(90) >= 50),
        "holes": np.where(rng.random(90) < rng.uniform(0, 0.4), np.nan, np.arange(90) * 10.0),
        "starts again": np.arange(90) % 30 * 10.0,
    }[clock]
    table = pd.DataFrame({"time": seconds, **dict(zip("pqr", values.round(3), strict=True))})
    if form != "wide":
        table = table.melt("time", var_name="sensor", ignore_index=False)
        table = table.sort_index(kind="stable") if form == "by time" else table
        if form == "own clocks":
            table["time"] = table.time * table.sensor.map({"p": 1, "q": 1.7, "r": 4}) + 0.5
        if "two names" in extras:
            table["measure"] = np.where(table.sensor == "r", "max", "mean")
            table["sensor"] = table.sensor.replace("r", "q")
    table["time"] = HOURS[0] + pd.to_timedelta(table.time, "s").dt.round("ms")
    if "empty result" in extras:
        table.insert(0, "result", "")
    if "site" in extras:
        table["site"] = "north"
    return values.round(3), csv(table[::-1] if "newest first" in extras else table)


@pytest.mark.usefixtures("in_this_process")
def test_no_layout_loses_readings_without_a_question(read):
    asked = []

    @settings(max_examples=120, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(
        seed=st.integers(0, 999),
        clock=st.sampled_from(
            ["even", "coarse", "scattered", "random", "set back", "holes", "starts again"]
        ),
        form=st.sampled_from(["wide", "by tag", "by time", "own clocks"]),
        extras=st.sets(st.sampled_from(["empty result", "site", "two names", "newest first"])),
    )
    def check(seed, clock, form, extras):
        values, text = logged(seed, clock, form, extras)

        def kept(**keywords):
            """At best, of all answers to the questions."""
            try:
                return np.isin(values, np.hstack(read(text, **keywords).cases)).mean()
            except Ambiguous as question:
                asked.append(clock)
                ways = question.choices.values()
                return max(kept(**keywords, **{question.keyword: way}) for way in ways)

        assert kept() >= 0.95

    check()
    assert asked and {"even", "coarse", "scattered"}.isdisjoint(asked)
