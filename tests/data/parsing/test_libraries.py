"""Why the separator and the dates are not left to the usual libraries."""

import csv

import pandas as pd
import pytest


@pytest.mark.parametrize("separator", ";\t")
def test_the_sniffer_takes_decimal_commas_for_the_separator(read, separator):
    text = f"1,5{separator}2,5\n3,5{separator}4,25\n" * 9
    assert csv.Sniffer().sniff(text, ",;\t|").delimiter == ","
    assert read(text).cases[0][:, 1].tolist() == [3.5, 4.25]


@pytest.mark.parametrize(
    "spelling", ["%d.%m.%Y %H.%M.%S", "%Y%m%d:%H%M", "%d. März %Y %H:%M", "%Y年%m月%d日 %H:%M"]
)
def test_pandas_refuses_stamps_that_loggers_write(read, spelling):
    times = pd.date_range("2024-03-13", periods=30, freq="h")
    with pytest.raises(ValueError, match=r"(?i)unknown|out of range|must be in"):
        pd.Timestamp(times[0].strftime(spelling))
    data = read(["time;x", *(f"{time:{spelling}};{time.hour % 5}" for time in times)])
    assert (data.times[0] == times).all()
