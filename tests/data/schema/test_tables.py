"""Cells, clocks and layouts of tables."""

import numpy as np
import pandas as pd
import pytest

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Ambiguous
from calo_core.data.health import check_health
from calo_core.data.loading import load

NAN = np.nan


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).round(4)


def frame(times, **columns):
    x, y = noise(2, len(times))
    return pd.DataFrame({"time": times, "x": x, "y": y, **columns})


def csv(table, **keywords):
    return table.to_csv(index=False, **keywords)


def said(data):
    return " ".join(data.notes)


class TestCells:
    def test_decimals_after_many_whole_numbers_are_not_rounded(self, read):
        for separator, mark in ((",", "."), (";", ",")):
            rows = [f"{n % 7}{separator}{n % 5}" for n in range(50_000)]
            data = read([f"a{separator}b", *rows, f"1{mark}25{separator}2{mark}5"])
            assert data.cases[0][:, -1].tolist() == [1.25, 2.5]

    def test_words_and_sentinels_are_missing_and_counted(self, read):
        cells = [*noise(40), "Bad", "#N/A", "?", -9999, "Bad"]
        data = read(["a,b", *(f"{cell},{n % 3}" for n, cell in enumerate(cells))])
        np.testing.assert_array_equal(data.cases[0][0], [*noise(40), *[NAN] * 5])
        assert "5 cells of a, marked Bad (2), #N/A (1), ? (1) and -9999 (1)" in said(data)

    def test_a_status_word_may_fill_most_of_a_channel(self, read):
        cells = [*["I/O Timeout"] * 30, *noise(20)]
        data = read(csv(frame(pd.date_range("2024-01-01", periods=50), z=cells)))
        np.testing.assert_array_equal(data.cases[0][2], [*[NAN] * 30, *noise(20)])

    @pytest.mark.parametrize("sentinel", [-999, -99.9, -200, 9999, 999.9, -32768, 9.97e36, -7999])
    def test_sentinels(self, sentinel):
        values = 20 + noise(100)
        data = load(pd.DataFrame({"a": [*values, *[sentinel] * 3]}))
        np.testing.assert_array_equal(data.cases[0][0], [*values, NAN, NAN, NAN])

    @pytest.mark.parametrize(
        "values",
        [
            [*np.linspace(-190, 300, 50), -200, -200, -200],
            [*np.linspace(60, 98, 50), 99, 99, 99],
            [*np.linspace(-990, 990, 200), -999, 999],
            [0, -100] * 20,
            [*np.linspace(0, 1, 50), -1, -1, -1],
        ],
    )
    def test_real_readings_are_no_sentinels(self, values):
        assert load(pd.DataFrame({"a": values})).cases[0][0].tolist() == values

    def test_missing_replaces_the_guess(self):
        table = pd.DataFrame({"a": [*noise(20), -9999, 0]})
        assert load(table, missing=[]).cases[0][0, -2:].tolist() == [-9999, 0]
        np.testing.assert_array_equal(load(table, missing=[0]).cases[0][0, -2:], [-9999, NAN])

    @pytest.mark.parametrize(
        ("cells", "values"),
        [
            (["1.234,5", "12,5", "1.000"], [1234.5, 12.5, 1000]),
            (["1,234.5", "(12.5)", "3-"], [1234.5, -12.5, -3]),
            (["1'234.5", "1 234.5", "−2"], [1234.5, 1234.5, -2]),
            (["1,23,456.5", "1.5D+02", "+.5"], [123456.5, 150, 0.5]),
            (["1.5K", "2.5M", "900"], [1500, 2.5e6, 900]),
            (["TRUE", "false", "True"], [1, 0, 1]),
            (["900 W", "1.2 kW", "800 W"], [900, 1200, 800]),
            (["1,234", "2,345", "3,456"], [1.234, 2.345, 3.456]),
        ],
    )
    def test_spellings_of_numbers(self, read, cells, values):
        data = read(["a;b", *(f"{cell};{n}" for n, cell in enumerate(cells))])
        np.testing.assert_array_equal(data.cases[0][0], values)

    def test_a_mark_that_may_group_thousands_is_asked_about(self, read):
        text = 'a,b\n"1,234",1\n"2,345",5\n"3,456",2\n'
        with pytest.raises(Ambiguous, match="1,234") as asked:
            read(text)
        assert (asked.value.keyword, asked.value.choices) == (
            "decimal",
            {"1.234": ",", "1234": "."},
        )
        assert read(text, decimal=".").cases[0][0, 0] == 1234
        assert read(text, decimal=",").cases[0][0, 0] == 1.234

    def test_names_stay_distinct_and_as_typed(self, read):
        names = ["1", "01", "T<5 & µ", "<b>x</b>", "=SUM(A1)", "cost_$_a_$"]
        assert read(csv(pd.DataFrame(noise(30, 6), columns=names))).channels == names

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    def test_encodings(self, read, encoding):
        assert read("Größe °C,µ €\n1,2\n3,5\n".encode(encoding)).channels == ["Größe °C", "µ €"]

    def test_rare_signs_in_utf8_are_not_taken_for_windows_text(self, read):
        assert read("炕骇秤谷,b\n−1.5,2\n−3,5\n").channels == ["炕骇秤谷", "b"]

    def test_named_encoding(self, read):
        content = "Расход,b\n1,2\n3,5\n".encode("cp1251")
        assert read(content, encoding="windows-1251").channels == ["Расход", "b"]

    def test_steps_at_which_all_is_missing_are_not_closed_up(self, read):
        values = np.where(np.arange(60) % 9 == 4, NAN, noise(2, 60))
        np.testing.assert_array_equal(
            read(csv(pd.DataFrame({"a": values[0], "b": values[1]}))).cases, [values]
        )

    @pytest.mark.usefixtures("in_this_process")
    @pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
    def test_blocks_join_up_around_blank_lines_and_comments(self, read, monkeypatch, line_end):
        monkeypatch.setattr("calo_core.data.readers.arrow_fast_path._BLOCK_BYTES", 1)
        lines = csv(frame(pd.date_range("2024", periods=2000, freq="h"))).splitlines()
        np.testing.assert_array_equal(read(line_end.join(lines)).cases, [noise(2, 2000)])
        lines[700:700] = ["", "# paused", "  "]
        np.testing.assert_array_equal(read(line_end.join(lines)).cases, [noise(2, 2000)])

    def test_first_rows_without_readings_are_data(self, read):
        data = read("a,b\nNA,NA\n,1\n2.5,3\n4,1\n")
        np.testing.assert_array_equal(data.cases[0], [[NAN, NAN, 2.5, 4], [NAN, 1, 3, 1]])


class TestClocks:
    def test_newest_first_and_interleaved_cases_are_sorted(self, read):
        table = frame(pd.date_range("2024-01-01", periods=20).repeat(2), sample_id=["p", "q"] * 20)
        data = read(csv(table[::-1]))
        for case, name in zip(data.cases, data.case_ids, strict=True):
            np.testing.assert_array_equal(case, table[table.sample_id == name][["x", "y"]].T)
        assert "newest first" in said(data)

    @pytest.mark.parametrize("times", [np.arange(50) / 4, pd.date_range("2024", periods=50)])
    def test_shuffled_rows_are_sorted(self, read, times):
        data = read(csv(frame(times).sample(frac=1, random_state=0)))
        np.testing.assert_array_equal(data.cases[0], noise(2, 50))

    @pytest.mark.parametrize("month", range(1, 8))
    def test_gaps_are_reported_and_never_closed_up(self, read, month):
        data = read(csv(frame([f"2024-{month:02}-0{day}" for day in (1, 2, 4, 7, 8)])))
        assert (data.breaks[0].tolist(), data.skipped[0].tolist()) == ([2, 3], [1, 2])
        assert "2 gaps" in said(data)
        assert "3 steps absent" in check_health(data).findings[0]
        filled = data.with_gaps_filled()
        assert np.isnan(filled.cases[0][0]).tolist() == [0, 0, 1, 0, 1, 1, 0, 0]
        np.testing.assert_array_equal(filled.times[0], pd.date_range(f"2024-{month}-1", periods=8))
        assert len(list(filled.stretches())) == 1

    def test_a_long_gap_stays_a_break(self):
        times = pd.date_range("2024-01-01", periods=300, freq="h").delete([5, *range(100, 200)])
        filled = load(frame(times)).with_gaps_filled()
        assert [(first, part.shape[1]) for _, first, part in filled.stretches()] == [
            (0, 100),
            (100, 100),
        ]

    def test_trading_days_with_holidays_are_regular(self):
        data = load(frame(pd.bdate_range("2024-01-01", periods=120).delete([10, 44, 45, 80])))
        assert (str(data.step), data.breaks) == ("1 trading day", None)

    def test_step_when_half_the_rows_are_absent(self):
        times = pd.date_range("2024", periods=400, freq="10min")[noise(400) > 0.2]
        assert str(load(frame(times)).step) == "10 min"

    def test_rounded_stamps_are_even(self):
        data = load(frame((np.arange(2000) / 256).round(3)).rename(columns={"time": "time (s)"}))
        assert (str(data.step), data.breaks) == ("3.906 ms", None)

    def test_uneven_sampling_is_reported(self):
        data = load(frame(np.random.default_rng(0).exponential(size=300).cumsum()))
        assert "unevenly" in check_health(data).findings[0]

    def test_coarse_stamps_keep_every_row(self):
        data = load(frame(pd.date_range("2024", periods=30, freq="s").repeat(10)))
        np.testing.assert_array_equal(data.cases[0], noise(2, 300))
        assert data.step.unit == "ms" and data.step.size == pytest.approx(100, rel=0.05)

    def test_overlapping_exports_count_once(self, read):
        table = frame(pd.date_range("2024", periods=50, freq="h"))
        data = read(csv(pd.concat([table[:40], table[2:]])))
        np.testing.assert_array_equal(data.cases[0], noise(2, 50))

    @pytest.mark.parametrize("frequency", ["15min", "1h"])
    @pytest.mark.parametrize("with_zone", [True, False])
    def test_summer_time(self, read, frequency, with_zone):
        times = pd.date_range("2023-10-28", "2023-10-30", freq=frequency, tz="Europe/Berlin")
        data = read(csv(frame(times if with_zone else times.tz_localize(None))))
        np.testing.assert_array_equal(data.cases[0], noise(2, len(times)))
        assert data.breaks is None and len(set(np.diff(data.times[0]))) == 1

    def test_daily_stamps_keep_their_dates_when_the_zone_changes(self):
        times = pd.bdate_range("2023-09-01", periods=90, tz="Europe/London")
        np.testing.assert_array_equal(load(frame(times)).times[0], times.tz_localize(None))

    @pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
    def test_the_order_of_day_and_month_that_gives_a_regular_clock(self, read, spelling):
        times = pd.date_range("2024-03-02", periods=100, freq="h")
        np.testing.assert_array_equal(read(csv(frame(times.strftime(spelling)))).times[0], times)

    def test_two_regular_orders_are_asked_about(self, read):
        text = csv(frame([f"{day:02}/01/2024" for day in range(1, 13)]))
        with pytest.raises(Ambiguous) as asked:
            read(text)
        assert (asked.value.keyword, [*asked.value.choices.values()]) == (
            "date_order",
            ["dmy", "mdy"],
        )
        assert str(read(text, date_order="dmy").step) == "1 day"
        assert str(read(text, date_order="mdy").step) == "1 month"

    def test_a_rounded_counter_drops_no_row(self, read):
        counts = [f"{n:.5g}" for n in range(99_900, 100_010)]
        data = read(csv(frame(counts).rename(columns={"time": "index"})))
        np.testing.assert_array_equal(data.cases[0], noise(2, 110))

    def test_a_packet_counter_that_overflows_is_one_recording(self):
        data = load(frame(np.arange(900) % 256).rename(columns={"time": "Sample Index"}))
        np.testing.assert_array_equal(data.cases, [noise(2, 900)])


class TestLayouts:
    def test_cases_labels_subjects_and_splits(self, read):
        table = frame(
            np.tile(np.arange(10), 4),
            subject=np.repeat(["07", "7"], 20),
            trial=np.repeat([1, 2, 1, 2], 10),
            label=np.repeat(["01", "1", "NA", "1.0"], 10),
            set=np.repeat(["Train", "test"], 20),
        )
        data = read(csv(table))
        assert data.channels == ["x", "y"]
        assert data.labels.tolist() == ["01", "1", "NA", "1.0"]
        assert data.subjects.tolist() == ["07", "07", "7", "7"]
        assert data.splits.tolist() == ["train", "train", "test", "test"]
        assert data.case_ids.tolist() == ["07 / 1", "07 / 2", "7 / 1", "7 / 2"]

    @pytest.mark.parametrize("ids", [np.repeat([3, 1, 2], 20), np.repeat(list("abc"), 20)])
    @pytest.mark.parametrize("name", ["sample_id", "id", "Trial No", "run", "whatever"])
    def test_case_column_by_name_or_by_the_clock(self, read, name, ids):
        data = read(
            csv(frame(np.tile(np.arange(20), 3)).assign(**{name: ids})[[name, "time", "x", "y"]])
        )
        assert (data.channels, data.case_ids.tolist()) == (["x", "y"], [str(i) for i in ids[::20]])

    def test_the_index_of_a_filtered_and_shuffled_frame_is_no_channel(self, read):
        table = frame(pd.date_range("2024", periods=60))[noise(60) > 0].sample(
            frac=1, random_state=0
        )
        assert read(table.to_csv()).channels == ["x", "y"]

    def test_a_rising_temperature_and_yearly_rain_are_no_clock(self):
        table = pd.DataFrame({"T": np.arange(50) + noise(50) / 99, "P": noise(50)})
        assert load(table).channels == ["T", "P"]
        table = pd.DataFrame({"year": np.arange(1950, 2000), "mm": np.arange(50) % 7 + 1})
        assert load(table).channels == ["mm"]

    def test_a_wide_table_without_names_is_asked_about(self, read):
        text = csv(pd.DataFrame(noise(20, 300)), header=False)
        with pytest.raises(Ambiguous, match="Which way"):
            read(text)
        np.testing.assert_array_equal(read(text, transpose=True).cases, [noise(20, 300)])

    def test_unnamed_unit_and_cycle(self, read):
        rows = zip(
            np.repeat([1, 2, 3], 20), np.tile(np.arange(1, 21), 3), *noise(2, 60), strict=True
        )
        data = read(" ".join(map(str, row)) for row in rows)
        assert (data.channels, len(data.cases)) == (["2", "3"], 3)

    def test_a_clock_that_starts_again_begins_a_case(self):
        data = load(frame(np.tile(np.arange(15) / 10, 4), label=np.repeat(list("abba"), 15)))
        assert data.labels.tolist() == list("abba")

    def test_id_and_label_on_the_first_row_only(self, read):
        first = lambda *texts: [cell for text in texts for cell in (text, *[""] * 9)]  # noqa: E731
        data = read(
            csv(frame(np.tile(np.arange(10), 2), case=first("p", "q"), label=first("u", "v")))
        )
        assert (data.case_ids.tolist(), data.labels.tolist()) == (["p", "q"], ["u", "v"])

    def test_a_slip_in_one_row_does_not_change_a_case(self):
        labels = ["walk.", *["Walk"] * 9, *["walk"] * 10]
        data = load(frame(np.arange(20), sample_id=np.repeat([0, 1], 10), label=labels))
        assert data.labels.tolist() == ["Walk", "walk"]

    def test_labelled_stream(self):
        labels = np.repeat(["sit", "run", "sit"], 30)
        data = load(frame(np.arange(90), activity=labels))
        assert (data.labels, data.row_labels[0].tolist()) == (None, labels.tolist())

    def test_measurements_with_the_names_of_keys_stay_channels(self):
        whole = np.random.default_rng(0).integers(0, 9, (4, 200))
        columns = dict(zip(["activity", "run", "state", "n"], whole, strict=True))
        columns |= {"stage": 100 + np.arange(200) // 40, "count": (whole[0] // 3).cumsum()}
        data = load(frame(np.arange(200), **columns))
        assert (data.channels, len(data.cases)) == (["x", "y", *columns], 1)

    @pytest.mark.parametrize("names", [("Tag", "Value"), ("station", "level"), ("what", "much")])
    @pytest.mark.parametrize("by_time", [True, False])
    def test_long_form(self, read, names, by_time):
        wide = frame(pd.date_range("2024", periods=30, freq="h"))
        long = wide.melt("time", var_name=names[0], value_name=names[1]).drop(index=4)
        long["unit"] = long[names[0]].map({"x": "bar", "y": "K"})
        data = read(csv(long.sort_values("time", kind="stable") if by_time else long))
        wide.loc[4, "x"] = NAN
        assert data.channels == ["x", "y"]
        np.testing.assert_array_equal(data.cases, [wide[["x", "y"]].T])

    def test_choosing_a_channel_leaves_the_layout_alone(self):
        table = frame(pd.date_range("2024", periods=20).repeat(2), station=["p", "q"] * 20)
        np.testing.assert_array_equal(
            load(table, channels=["x"]).cases[1], load(table).cases[1][:1]
        )

    def test_long_form_with_cases(self):
        wide = frame(
            np.tile(np.arange(10), 2), id=np.repeat([5, 6], 10), label=np.repeat(["u", "v"], 10)
        )
        data = load(wide.melt(["id", "time", "label"]))
        np.testing.assert_array_equal(np.hstack(data.cases), noise(2, 20))
        assert data.labels.tolist() == ["u", "v"]

    def test_tags_with_their_own_times_are_never_used_early(self):
        minutes = pd.date_range("2024", periods=30, freq="min")
        times = [*(minutes + pd.Timedelta("7s")), *(minutes + pd.Timedelta("41s"))]
        data = load(
            pd.DataFrame({"time": times, "tag": np.repeat(["p", "q"], 30), "value": noise(60)})
        )
        np.testing.assert_array_equal(data.cases[0], noise(2, 30))
        np.testing.assert_array_equal(data.times[0], minutes + pd.Timedelta("1min"))

    def test_every_decision_can_be_overridden(self, read):
        table = frame(np.arange(20) * 2, sample_id=np.repeat([0, 1], 10), k=np.repeat([4, 5], 10))
        text = csv(table)
        assert read(text, time=False).channels[0] == "time"
        assert len(read(text, case=False).cases) == 1
        assert read(text, label="k").labels.tolist() == ["4", "5"]
        assert read(text, subject="k").subjects.tolist() == ["4", "5"]
        assert read(text, channels=["y", "sample_id"]).channels == ["y", "sample_id"]
        assert read(text, header=0).channels[0] == "1"
        assert read("a:b\n1:2\n3:5\n", separator=":").channels == ["a", "b"]
        assert read("1,2\n5,3\n4,7\n", header=1).channels == ["1", "2"]

    def test_recorded_settings_repeat_the_reading(self, read):
        text = csv(
            frame(pd.date_range("2024", periods=40).strftime("%d/%m/%Y")), sep=";", decimal=","
        )
        data = read(text)
        assert read(text, **data.reading.settings).digest == data.digest


@pytest.mark.parametrize(
    ("content", "keywords", "message"),
    [
        ("", {}, "table.csv is empty"),
        ("a,b\n", {}, "no rows of numbers"),
        ("Dear reader,\nthis is a letter.\n", {}, "no rows of numbers"),
        ("day,who\n2024-01-01,me\n2024-01-02,you\n", {}, "no column of measurements"),
        (b"%PDF-1.7 ...", {}, "is a PDF"),
        (b'{"a": 1}', {}, "holds no table"),
        (bytes(range(256)) * 4, {}, "is not text"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "Name its encoding"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n1,1\n", {}, "Line 4 of table.csv has 3 cells"),
        ('a,b\n1,2\n3,"4\n' + "5,6\n" * 50, {}, "Line 3 of table.csv opens a quotation mark"),
        ("t,a\n0,1,5\n0,2,25\n0,3,5\n", {}, "commas are also its decimal mark"),
        ("flow,b\n1,2\n3,5\n", {"label": "flaw"}, "Did you mean 'flow'"),
        ("a,b\n1,x\n3,y\n", {"time": "b"}, "cannot be read as a time"),
        ("a,b\n1,2\n3,5\n", {"seperator": ","}, "Did you mean 'separator'"),
        ("a,b\n1,2\n3,5\n", {"encoding": "klingon"}, "not text in klingon"),
    ],
)
def test_messages_name_the_cause_and_not_the_folder(read, tmp_path, content, keywords, message):
    with pytest.raises(CaloError, match=message) as raised:
        read(content, **keywords)
    assert str(tmp_path) not in str(raised.value)
