"""The same two channels, laid out as loggers, services and programs write them."""

import tarfile

import numpy as np
import pandas as pd
import pytest

from calo_core.data.loading import load

N = 60
RNG = np.random.default_rng(1)
A, B = (RNG.normal(20, 5, N).round(2), RNG.normal(0, 3, N).round(2))
HOURS = pd.date_range("2024-01-11 20:00", periods=N, freq="h")
DAYS = pd.date_range("2023-12-20", periods=N)


def lines(top, row, times=HOURS, bottom=""):
    rows = [
        row.format(t=t, a=a, b=b, i=i, n=i + 1, s=i / 50, unix=int(t.timestamp()))
        for i, (t, a, b) in enumerate(zip(times, A, B, strict=True))
    ]
    return "\n".join(filter(None, [top, *rows, bottom])) + "\n"


AB = ["a", "b"]
DATED = {
    "details above": ("Site,Alp\nLatitude,47.1\nRate,1\n\ntime,a,b", "{t},{a},{b}", AB),
    "padded details": ("Site,Alp,\nHeight,471,\n,,\ntime,a,b", "{t},{a},{b}", AB),
    "dated title": ("2024-02-01,,\ntime,a,b", "{t},{a},{b}", AB),
    "exported on": ("Exported,2024-02-01 10:00\ntime,a,b", "{t},{a},{b}", AB),
    "small table above": (
        "latitude,longitude,elevation,zone\n52.5,13.4,38.0,GMT\n\ntime,a (°C),b (mm)",
        "{t:%Y-%m-%dT%H:%M},{a},{b}",
        ["a (°C)", "b (mm)"],
    ),
    "tables of summaries and marks above": (
        "Kind,No,Start,End,Mean,Least,Most\n"
        + "rest,1,2024-01-11 21:00,2024-01-11 23:00,1.5,1,2\n" * 20
        + "\nMarks\nLine,time,mark\n1,2024-01-11 22:00,pressed\n"
        + "\nReadings\nLine:,its number\ntime:,its start\na:,a count\nb:,light\n\nLine,time,a,b",
        "{n},{t},{a},{b}",
        AB,
    ),
    "wider details above": (
        "Source,Id,City,State,Zone,a units,b units\nGrid,401,Ulm,BW,west,c,mbar\ntime,a,b,,,,",
        "{t},{a},{b},,,,",
        AB,
    ),
    "comments under the names": ("time,a,b\n#\n# From Ulm, Germany\n# Free", "{t},{a},{b}", AB),
    "intervals": ("time;a;b", "{t:%Y-%m-%dT%H:%M:%S}.0/{t:%Y-%m-%dT%H}:59:59.9;{a};{b}", AB),
    "named zone": ("time,a,b", "{t}.000000+0100 [America/Argentina/Ushuaia],{a},{b}", AB),
    "long preamble": ("# remark 1, or 2\n" * 700 + "time,a,b", "{t},{a},{b}", AB),
    "quote in a comment": ('# the 3" pipe, "north\ntime,a,b', "{t},{a},{b}", AB),
    "commented names": ("# made by logger\n# time,a,b", "{t},{a},{b}", AB),
    "units below": ("time,a,b\n,degC,m/s", "{t},{a},{b}", AB),
    "units above": ("UTC,degC,m/s\ntime,a,b", "{t},{a},{b}", AB),
    "unknown units": ("time,a,b\nlocal,furlongs,cusecs", "{t},{a},{b}", AB),
    "groups above": (",Inlet,Outlet\ntime,flow,flow", "{t},{a},{b}", ["Inlet flow", "Outlet flow"]),
    "tickers below": (
        "Price,Close,Open\nTicker,AA,AA\nDate,,",
        "{t},{a},{b}",
        ["Close", "Open"],
    ),
    "numbers as names": ("date,4711,4712", "{t},{a},{b}", ["4711", "4712"]),
    "same name twice": ("time,a,a", "{t},{a},{b}", ["a", "a (2)"]),
    "name on two lines": ('time,"a\n(mm)",b', "{t},{a},{b}", ["a (mm)", "b"]),
    "no header": ("", "{t},{a},{b}", ["1", "2"]),
    "pandas index": (",time,a,b", "{i},{t},{a},{b}", AB),
    "pandas index twice": (",Unnamed: 0,time,a,b", "{i},{i},{t},{a},{b}", AB),
    "dates as index": (",a,b", "{t},{a},{b}", AB),
    "R row names": ('"date","a","b"', '"{n}","{t}",{a},{b}', AB),
    "R write.table": ('"date" "a" "b"', '"{n}" "{t}" {a} {b}', AB),
    "aligned": ("date        time       a      b", "{t}  {a:6.2f} {b:6.2f}", AB),
    "aligned, one time name": ("time   a    b", "{t}  {a:6.2f} {b:6.2f}", AB),
    "ruled": ("time                  a    b\n----------- ---- ----", "{t} {a} {b}", AB),
    "markdown": ("| time | a | b |\n|---|---:|---:|", "| {t} | {a} | {b} |", AB),
    "comma and tab": ("time,\ta,\tb", "{t},\t{a},\t{b}", AB),
    "separator after data only": ("time,a,b", "{t},{a},{b},", AB),
    "separator after names only": ("time,a,b,", "{t},{a},{b}", AB),
    "remark column left off": ("time,a,b,remark", "{t},{a},{b}", AB),
    "semicolon ends each row": ("time,a,b;", "{t},{a},{b};", AB),
    "whole rows in quotes": ('"time,a,b"', '"{t},{a},{b}"', AB),
    "text with separators": ("time,note,a,b", '{t},"ok; fine, {i}",{a},{b}', AB),
    "units in cells": ("time,a,b", "{t},{a} °C,{b}%", AB),
    "currency": ("time,a,b", "{t},${a},{b} €", AB),
    "twelve hours": (
        '"Plot Title: Pond"\n"#","Date Time, GMT-05:00","a, °F","b, lux","Note"',
        "{n},{t:%m/%d/%y %I:%M:%S %p},{a},{b}",
        ["a, °F", "b, lux"],
    ),
    "format row": (
        "# gauge\nagency_cd\tsite_no\tdatetime\ta\ta_cd\tb\n5s\t15s\t20d\t14n\t10s\t14n",
        "USGS\t01646500\t{t:%Y-%m-%d %H:%M}\t{a}\tP\t{b}",
        AB,
    ),
    "buoy": (
        "#YY  MM DD hh mm a b\n#yr  mo dy hr mn m/s degC",
        "{t:%Y %m %d %H %M} {a} {b}",
        AB,
    ),
    "year, month, day, hour": (
        "-BEGIN HEADER-\nFrom 01/11/2024\n-END HEADER-\nYEAR,MO,DY,HR,a,b",
        "{t.year},{t.month},{t.day},{t.hour},{a},{b}",
        AB,
    ),
    "day of year": ("Year,DOY,Hour,a,b", "{t.year},{t.day_of_year},{t.hour},{a},{b}", AB),
    "hhmm": ("Year,DOY,Time,a,b", "{t.year},{t.day_of_year},{t:%H%M},{a},{b}", AB),
    "start and end": (
        "TIMESTAMP_START,TIMESTAMP_END,a,a_QC,b",
        "{t:%Y%m%d%H%M},{t:%Y%m%d%H}59,{a},0,{b}",
        AB,
    ),
    "station file": (
        "STATIONS_ID;MESS_DATUM;QN_9;a;b;eor",
        "   44;{t:%Y%m%d%H};    3;  {a};  {b};eor",
        AB,
    ),
    "compact date and hour": (
        "# STN,YYYYMMDD,   HH,    a,    b\n",
        "  260,{t:%Y%m%d},{t.hour:5},{a},{b}",
        AB,
    ),
    "date and hour": (
        "instant,dteday,mnth,hr,a,b",
        "{n},{t:%Y-%m-%d},{t.month},{t.hour},{a},{b}",
        AB,
    ),
    "angle brackets": ("<DATE>\t<TIME>\ta\tb", "{t:%Y.%m.%d}\t{t:%H:%M:%S}\t{a}\t{b}", AB),
    "time before date": ("Time,Date,a,b", "{t:%H:%M},{t:%d-%b-%Y},{a},{b}", AB),
    "seconds since 1970": ("timestamp,a,b", "{unix},{a},{b}", AB),
    "milliseconds since 1970": ("ts,a,b", "{unix}000,{a},{b}", AB),
    "nanoseconds since 1970": ("time,seconds_elapsed,a,b", "{unix}000000000,{i},{a},{b}", AB),
    "since 1970, unnamed": ("", "{unix},{a},{b}", ["1", "2"]),
    "spans": ("MTU,a,b", "{t:%d.%m.%Y %H:%M} - {t:%d.%m.%Y %H}:59,{a},{b}", AB),
    "single quotes": ("'Time','a','b'", "'{t}',{a},{b}", AB),
    "time last": ("a,b,when", "{a},{b},{t}", AB),
    "two clocks": ("utc,local,a,b", "{t},{t}+00:00,{a},{b}", AB),
}
STAMPS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%dT%H:%M:%S.000+01:00",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y-%m-%d %H:%M:%S -0500",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y-%m-%d %H:%M:%S:000",
    "%Y-%m-%d_%H-%M-%S",
    "%Y-%m-%d %H",
    "%Y/%m/%d %H:%M",
    "%Y%m%d %H:%M:%S",
    "%Y%m%dT%H%M%S",
    "%Y%m%d:%H%M",
    "%d.%m.%Y %H:%M",
    "%d.%m.%y, %H:%M",
    "%d.%m.%Y %H.%M.%S",
    "%d/%m/%Y %H:%M",
    "%d-%m-%y %H:%M",
    "%m/%d/%Y %I:%M %p",
    "%m/%d/%Y %I %p",
    "%d-%b-%y %H:%M:%S",
    "%d%b%Y:%H:%M:%S",
    "%b %d, %Y %I:%M:%S %p",
    "%a %b %d %H:%M:%S %Y",
    "%A, %d %B %Y at %H:%M",
    "%H:%M %d/%m/%Y",
    "%Y年%m月%d日 %H:%M",
    "[%Y-%m-%d %H:%M:%S]",
]


def assert_same(data, channels):
    assert data.channels == channels
    assert len(data.cases) == 1
    np.testing.assert_array_equal(data.cases[0], [A, B])


@pytest.mark.parametrize("layout", DATED)
def test_dated_exports(read, layout):
    top, row, channels = DATED[layout]
    data = read(lines(top, row))
    assert_same(data, channels)
    np.testing.assert_array_equal(data.times[0], HOURS)
    assert str(data.step) == "1 h"


@pytest.mark.parametrize("spelling", STAMPS)
def test_time_stamps(read, spelling):
    data = read(lines("time;a;b", f"{{t:{spelling}}};{{a}};{{b}}"))
    assert_same(data, AB)
    np.testing.assert_array_equal(data.times[0], HOURS)


@pytest.mark.parametrize(
    ("top", "row", "channels", "step"),
    [
        ("# a b", "{a:.18e} {b:.18e}", AB, None),
        ("", "  {a:12.5E}  {b:12.5E}", ["0", "1"], None),
        ("", "{a}\t{b}\t", ["0", "1"], None),
        ("0,1", "{a},{b}", ["0", "1"], None),
        (",0,1", "{i},{a},{b}", ["0", "1"], None),
        ("1,01", "{a},{b}", ["1", "01"], None),
        ("x,1", "{a},{b}", ["x", "1"], None),
        ("T,V", "{a},{b}", ["T", "V"], None),
        ("min,max", "{a},{b}", ["min", "max"], None),
        ("reaction time,hr", "{a},{b}", ["reaction time", "hr"], None),
        ("target,state", "{a},{b}", ["target", "state"], None),
        ("Rate,100\nGain,2\n\na,b", "{a},{b}", AB, None),
        ("Site,Alp\na,b", "{a},{b}", AB, None),
        (
            "Scope 1\nRecord Length,60,\nInterval,0.02,\nTIME,a,b",
            "{s},{a},{b}",
            AB,
            "0.02 time units",
        ),
        ("@relation r\n@attribute a numeric\n@ATTRIBUTE 'b' real\n@data", "{a},{b}", AB, None),
        ("Channels\t2\t\nX_Value\ta\tb", "{s}\t{a}\t{b}", AB, "0.02 time units"),
        ("Sample,a,b", "{i},{a},{b}", AB, None),
        ("Messung;a;b", "{n};{a};{b}", AB, None),
        ("id,a,b", "{n},{a},{b}", AB, None),
        ("t,1,2", "{s},{a},{b}", ["1", "2"], "0.02 time units"),
        ("Time,a,b\ns,V,A", "{s},{a},{b}", AB, "20 ms"),
        ("time_ms,a,b", "{i}0,{a},{b}", AB, "10 ms"),
        ("Time (s)   a (V)   b (A)", "{s}   {a}   {b}", ["a (V)", "b (A)"], "20 ms"),
        (
            "Time   Flow rate   Water level",
            "{s}   {a}   {b}",
            ["Flow rate", "Water level"],
            "0.02 time units",
        ),
        ("", "{s} {a} {b}", ["1", "2"], "0.02 time units"),
        ("Time,a,b", "{t:%H:%M:%S},{a},{b}", AB, "1 h"),
        ("Time,a,b", "00:{s:04.1f}{i:02},{a},{b}", AB, ...),
        ("elapsed,a,b", "0 days 00:00:{i:02},{a},{b}", AB, "1 s"),
        ("Year,a,b", "19{i:02},{a},{b}", AB, "1 year"),
        ("date,a,b,t", "2024-01-05,{a},{b},{s}", AB, "0.02 time units"),
    ],
)
def test_exports_without_dates(read, top, row, channels, step):
    data = read(lines(top, row))
    assert_same(data, channels)
    assert step is ... or (data.step and str(data.step)) == step


@pytest.mark.parametrize(
    ("top", "spelling", "frequency", "step"),
    [
        ("Month", "{t:%Y-%m}", "MS", "1 month"),
        ("Month", "{t:%b-%y}", "MS", "1 month"),
        ("Month", "{t:%B %Y}", "MS", "1 month"),
        ("Month", "{t:%m/%Y}", "MS", "1 month"),
        ("date", "{t:%Y%m}", "MS", "1 month"),
        ("period", "{t:%YM%m}", "MS", "1 month"),
        ("date", "{t:%d/%m/%Y}", "MS", "1 month"),
        ("date", "{t:%m/%d/%Y}", "MS", "1 month"),
        ("date", "{t:%Y-%m-%d}", "BME", "1 month"),
        ("Year,Month", "{t:%Y,%b}", "MS", "1 month"),
        ("quarter", "{t.year}Q{t.quarter}", "QS", "1 quarter"),
        ("quarter", "Q{t.quarter} {t.year}", "QS", "1 quarter"),
        ("year,quarter", "{t.year},{t.quarter}", "QS", "1 quarter"),
        ("week", "{t:%G-W%V}", "W-MON", "1 week"),
        ("date", "{t:%d/%m/%y}", "YS", "1 year"),
        ("date", "{t:%Y%m%d}", "B", "1 trading day"),
        ("date", "{t:%y-%m-%d}", "D", "1 day"),
    ],
)
def test_calendars(read, top, spelling, frequency, step):
    times = pd.date_range("1975-01-01", periods=N, freq=frequency)
    data = read(lines(f"{top},a,b", spelling + ",{a},{b}", times))
    assert_same(data, AB)
    np.testing.assert_array_equal(data.times[0], times)
    assert (str(data.step), data.breaks) == (step, None)


@pytest.mark.parametrize("top, row", [("time,a,b", "{t},{a},{b}"), ("a,b", "{a},{b}")])
@pytest.mark.parametrize(
    "bottom",
    ["Total,1234.5", "Mean,3\nMax,4", "\nSource: the agency, 2024", "# end", "\x1a", "60 rows"],
)
def test_rows_below_the_data(read, top, row, bottom):
    assert_same(read(lines(top, row, bottom=bottom)), AB)


@pytest.mark.parametrize("row", ["{t},{a},{b}", "{i},{a},{b}"])
def test_logger_that_restarts_with_a_new_header(read, row):
    text = lines("time,a,b\n,mm,mm", row).splitlines()
    assert_same(read([*text[:30], "Logger restarted", *text[:2], *text[30:]]), AB)


@pytest.mark.parametrize("blank", ["{a:7.2f}       {a:7.2f}", "{a}  {a}"])
def test_a_blank_between_spaces_shifts_no_cell(read, blank):
    rows = lines(
        "p q r", "{a:7.2f}{b:7.2f}{a:7.2f}" if ":" in blank else "{a} {b} {a}"
    ).splitlines()
    rows[6] = blank.format(a=A[5])
    np.testing.assert_array_equal(read(rows).cases[0], [A, np.where(B[5] == B, np.nan, B), A])


def test_a_last_line_that_was_cut_off(read):
    assert_same(read(lines("time,a,b", "{t},{a},{b}") + "2024-01-1"), AB)


def test_sums_typed_beside_the_table(read):
    text = lines("time,a,b,,,", "{t},{a},{b},,,").replace(
        ",,,\n2024-01-11 21", ",,mean,3\n2024-01-11 21"
    )
    assert_same(read(text), AB)


def test_a_table_of_years_below_one_of_months(read):
    months = pd.date_range("1990", periods=N, freq="MS")
    years = "\nAnnual\n,a,b\n1990,1.5,2.5\n1991,1.5,2.5"
    assert_same(read(lines("Factors\n\n,a,b", "{t:%Y%m},{a},{b}", months, years)), AB)


def test_unnamed_labels_in_the_last_column(read):
    data = read(
        f"{a} {b} {n // 40}"
        for n, (a, b) in enumerate(zip(np.tile(A, 2), np.tile(B, 2), strict=True))
    )
    assert (data.channels, data.row_labels[0][[0, -1]].tolist()) == (["0", "1"], ["0", "2"])


def test_date_on_the_first_row_of_each_day_only(read):
    days = [f"{t:%d.%m.%Y}" if t.hour == 0 or t == HOURS[0] else "" for t in HOURS]
    rows = [f"{d};{t:%H:%M};{a};{b}" for d, t, a, b in zip(days, HOURS, A, B, strict=True)]
    data = read(["Datum;Uhrzeit;a;b", *rows])
    assert_same(data, AB)
    np.testing.assert_array_equal(data.times[0], HOURS)


@pytest.mark.parametrize("top", [DAYS.date, range(1961, 1961 + N), None])
def test_time_along_the_top(read, top):
    rows = [("a", *A), ("b", *B)] if top is None else [("name", *top), ("a", *A), ("b", *B)]
    assert_same(read(",".join(map(str, row)) for row in rows), AB)


@pytest.mark.parametrize("top", ["level", "time;level"])
def test_one_channel_with_decimal_commas(read, top):
    row = "{t};{a}" if ";" in top else "{a}"
    data = read(lines(top, row).replace(".", ","))
    assert data.channels == ["level"]
    np.testing.assert_array_equal(data.cases[0], [A])


@pytest.mark.parametrize(
    ("name", "mode"), [("a.tar", "w"), ("a.tar.gz", "w:gz"), ("a.tgz", "w:gz")]
)
def test_a_tar_gives_its_files_and_follows_no_link(saved, tmp_path, name, mode):
    (tmp_path / "link.csv").symlink_to(saved("x,y\n1,2\n3,4\n", "outside.csv"))
    with tarfile.open(tmp_path / name, mode) as tar:
        tar.add(saved(lines("time,a,b", "{t},{a},{b}")), "data/table.csv")
        tar.add(tmp_path / "link.csv", "data/link.csv")
    data = load(tmp_path / name)
    assert data.channels == AB
    np.testing.assert_allclose(data.cases, [[A, B]])


def test_a_comment_with_a_word_for_each_column_names_none(read):
    data = read(lines("# As in:\n# a book on heart rates, 1993", "{a} {b}"))
    assert_same(data, ["0", "1"])
