"""One table, written in many dialects, reads back as the same numbers."""

import csv
import gzip
import io
import re

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calo_core.base.errors import CaloError

NAMES = ["flow", "Größe (µm)", "T, inner", "a;b", "p 1", 'pipe 3"', "CO2 [ppm]", "x|y"]
CLOCKS = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", None]
TOPS = [[], [["My export"], []], [["# logger 7"], ["# 2024"]], [["Site", "Alp"], ["Rate", "5"], []]]
reusing_files = settings(
    max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@reusing_files
@given(
    seed=st.integers(0, 1000),
    names=st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    style=st.sampled_from(["{:.2f}", "{:,.2f}", "{:.6e}", "{:+.2f}", "{:9.2f}"]),
    missing=st.sampled_from(["", "NA", "NaN", "#N/A", "-", "?", "null", "-99999"]),
    clock=st.sampled_from(CLOCKS),
    top=st.sampled_from(TOPS),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    habits=st.sets(
        st.sampled_from(["units", "quotes", "padded", "backwards", "gzip", "index", "gap"])
    ),
    layout=st.sampled_from(["plain", "plain", "marks", "states", "second header", "long form"]),
)
def test_dialects(
    read,
    seed,
    names,
    separator,
    decimal,
    style,
    missing,
    clock,
    top,
    encoding,
    line_end,
    habits,
    layout,
):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 900, (len(names), 40)).round(2)
    values[0, rng.integers(0, 40, 3)] = np.nan
    times = pd.date_range("2024-03-11 18:00", periods=40, freq="90min")

    marks = str.maketrans(".,", ",.") if decimal == "," else {}
    rows = [
        [missing if np.isnan(v) else style.format(v).translate(marks) for v in row]
        for row in values.T
    ]
    if layout == "marks":
        rows = [[*row[:-1], row[-1] + "*" * (n % 6 == 0)] for n, row in enumerate(rows)]
    if layout == "states":
        names, values = [*names, "door"], np.r_[values, [np.arange(40) % 3 == 0]]
        rows = [
            [*row, "open" if code else "shut"] for row, code in zip(rows, values[-1], strict=True)
        ]
    rows = [names, *([["(m/s)"] * len(names)] if "units" in habits else []), *rows]
    above = len(rows) - 40
    if clock:
        stamps = ["Time", "", *times.strftime(clock)]
        rows = [[stamp, *row] for stamp, row in zip(stamps[:above] + stamps[2:], rows, strict=True)]
        if "backwards" in habits:
            rows[above:] = rows[: above - 1 : -1]
    if layout == "second header":
        rows[25:] = [[*row[:-2], row[-1], row[-2]] for row in [rows[0], *rows[25:]]]
    if layout == "long form" and clock:
        cells = (
            [row[0], *cell] for row in rows[above:] for cell in zip(names, row[1:], strict=True)
        )
        rows, above = [["Time", "tag", "value"], *cells], 1
    if "index" in habits and layout != "second header":
        rows = [[str(n - above) if n >= above else "", *row] for n, row in enumerate(rows)]
    if "gap" in habits:
        rows.insert(20, [])
    rows = [*top, *rows]
    if "padded" in habits:
        width = len(rows[-1]) + 1
        rows = [row + [""] * (width - len(row)) for row in [*rows, [], []]]

    text = io.StringIO()
    quoting = csv.QUOTE_ALL if "quotes" in habits else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(rows)
    content = text.getvalue().encode(encoding)
    data = read(gzip.compress(content), "t.csv.gz") if "gzip" in habits else read(content)

    assert data.channels == names or (layout == "long form" and {*data.channels} == {*names})
    np.testing.assert_array_equal(data.select(channels=names).cases, [values])
    if clock:
        np.testing.assert_array_equal(data.times[0], times)


CELLS = [
    *("", "0", "1", "2", "3", "1.5", "2,5", "-9999", "1e999", "NA", "x", "train", '"', "#", "%"),
    *("2024-01-01", "2024-01-02", "01/02/2024", "03/02/2024", "12:00", "99:99", "2024", "20240101"),
    *("time", "id", "label", "year", "month", "hour", "tag", "value", "subject", "Total"),
]


def test_any_table_is_read_or_explained(read):
    was_read = []

    @reusing_files
    @given(
        rows=st.lists(
            st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), min_size=1, max_size=8
        ),
        copies=st.integers(1, 4),
        separator=st.sampled_from(",; "),
    )
    def check(rows, copies, separator):
        try:
            data = read((separator.join(row) for row in [rows[0], *rows[1:] * copies]), "q7.csv")
        except CaloError as error:
            # It names the file, and has a sentence for the cause and one for the next step.
            assert "q7" in str(error) and re.search(r"[.?] [A-Z].*[.?]$", str(error))
            was_read.append(False)
        else:
            assert all(case.shape[0] == len(data.channels) and case.size for case in data.cases)
            was_read.append(True)

    check()
    assert np.mean(was_read) > 0.2  # Two in five such tables have a column of numbers.
