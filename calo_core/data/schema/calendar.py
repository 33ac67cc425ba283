"""A clock that is spread over columns: year, month, day, hour and so on."""

import re
from datetime import date
from itertools import pairwise

import numpy as np

from calo_core.data.clock import duration, month_starts
from calo_core.data.kinds import ends, is_whole
from calo_core.data.parsing import names
from calo_core.data.parsing.dates import month_number
from calo_core.data.parsing.table import Table

_RANGES = {
    "year": (0, 2200),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (0, 53),
    "day of year": (1, 366),
    "day": (1, 31),
    "hour": (0, 2400),
    "minute": (0, 59),
    "second": (0, 60),
    "millisecond": (0, 999),
}
_LAST = {"month": 12, "day": 28, "day of year": 360, "hour": 16}
_ORDERS = (
    ("month", "day", "hour", "minute"),
    ("day of year", "hour", "minute"),
    ("day of year", "month", "day", "hour", "minute"),
)
_QUALIFIERS = {"iso", "mmwr", "epi", "calendar", "no", "nr", "num", "number"}


def from_parts(table: Table, columns: list[str]) -> tuple[list[str], np.ndarray] | None:
    """The columns that give a date between them, and each row's date."""
    return _from_named_parts(table, columns) or _from_leading_parts(table, columns)


def _from_leading_parts(table: Table, columns: list[str]) -> tuple[list[str], np.ndarray] | None:
    """Whatever their names: a year, then the finer parts that give the finest steady clock."""
    left = [column for column in table.order[:8] if column in columns]
    year = next((column for column in left[:2] if is_year(table, column)), None)
    if year is None:
        return None
    left.remove(year)
    years, best = filled_down(table.numbers[year]), None
    most = len(np.unique(years[:2000]))
    for order in _ORDERS if table.unnamed >= set(left[:1]) else _ORDERS[:1]:
        parts = {}
        for column, part in zip(left, order, strict=False):
            values = _part_values(table, column, part)
            if values is None or not _fits(values, part) or names.may_be_key(column):
                break
            # Stations numbered 1 to 10 start again too, but before the day, month or year is over.
            wraps = np.sum(np.diff(values[:2000]) < 0) > np.sum(np.diff(values[:2000]) > 0) / 400
            if wraps and np.nanmax(values) < _LAST.get(part, 0):
                break
            parts[part] = values
            ticks = np.unique((times := _dates(years, parts))[:2000])
            if len(ticks) > 1.3 * most and _is_steady(ticks[~np.isnat(ticks)]):
                best, most = ([year, *left[: len(parts)]], times), len(ticks)
    return best


def _dates(years: np.ndarray, parts: dict[str, np.ndarray]) -> np.ndarray:
    by_day = "day of year" in parts
    months = (years - 1970) * 12 + (0 if by_day else parts["month"] - 1)
    days = parts.get("day of year", parts.get("day", np.ones(1))) - 1
    seconds = _seconds(parts.get("hour", np.zeros(1))) + 60 * parts.get("minute", 0)
    return month_starts(months) + duration(86_400 * days + seconds)


def _seconds(hours: np.ndarray) -> np.ndarray:
    """Past 24, the last two digits are minutes."""
    return hours // 100 * 3600 + hours % 100 * 60 if np.nanmax(hours) > 24 else hours * 3600


def _is_steady(ticks: np.ndarray) -> bool:
    steps = np.diff(ticks).astype(float)
    return len(steps) > 5 and bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.12) > 0.7)


def is_year(table: Table, column: str) -> bool:
    values = table.numbers.get(column, np.zeros(1))[:2000]
    return bool(np.mean((values % 1 == 0) & (values > 1500) & (values < 2200)) > 0.8)


def _from_named_parts(table: Table, columns: list[str]) -> tuple[list[str], np.ndarray] | None:
    left = list(columns)
    year = _take(table, left, "year")
    if year is None or len(np.unique(year)) == len(year):  # With a row a year, "mm" is rain.
        return None
    years = np.where(year < 100, year + np.where(year < 50, 2000, 1900), year)
    month = _take(table, left, "month")
    if month is None and (quarter := _take(table, left, "quarter")) is not None:
        month = 3 * quarter - 2
    day = _take(table, left, "day") if month is not None else None
    if day is None and (day := _take(table, left, "day of year")) is not None:
        month = np.ones(table.length)
    if day is None and (week := _take(table, left, "week")) is not None:
        return [c for c in columns if c not in left], from_weeks(filled_down(years), week)
    if month is None:
        return None
    dates = month_starts((filled_down(years) - 1970) * 12 + month - 1)
    used = [column for column in columns if column not in left]
    return used, dates if day is None else dates + duration(day - 1, 86_400)


def without_year(table: Table, columns: list[str]) -> tuple[list[str], np.ndarray] | None:
    """A month and a day, or a day of the year, that run forward. 2001 stands in, or a leap year."""
    left = list(columns)
    for order in (("month", "day"), ("day of year",)):
        parts = {part: own for part in order if (own := _take(table, left, part)) is not None}
        if len(parts) == len(order):
            back = np.diff(_dates(np.full(1, 2000), parts), prepend=np.datetime64("NaT"))
            days = back / np.timedelta64(1, "D")
            leap = parts.get("month", 0) * 1000 + parts[order[-1]] == (366, 2029)[len(order) - 1]
            years, used = np.cumsum(days < -300), [c for c in columns if c not in left]
            first = 2000 - years[leap.argmax()] if leap.any() else 2001
            return (used, _dates(first + years, parts)) if np.mean(days < 0) < 0.01 else None
    return None


def from_weeks(years: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """Mondays. Agencies differ on which years have a week 53 or 0, so the file's count holds."""
    known = ~np.isnan(years + weeks)
    first = int(years[known].min())
    year = np.where(known, years - first, 0).astype(int)
    low, high = np.ones(year.max() + 1), np.full(year.max() + 1, 52.0)
    np.fmin.at(low, year, weeks)
    np.fmax.at(high, year, weeks)
    before = np.cumsum(high - low + 1) - (high - low + 1)
    monday = np.datetime64(date.fromisocalendar(first, 1, 1), "us")
    return monday + duration(np.where(known, before[year] + weeks - low[year], np.nan), 604_800)


def time_of_day(
    table: Table, columns: list[str], dates: np.ndarray
) -> tuple[list[str], np.ndarray] | None:
    """The columns that give the hour and less, and each row's seconds since midnight."""
    left = list(columns)
    # With a row a day, a column called "hr" is a heart rate.
    if len(np.unique(dates[:5000])) > 0.75 * len(dates[:5000]):
        return None
    hour = _take(table, left, "hour")
    for column in left[:2]:
        if hour is None and column in table.numbers and _is_hhmm(table.numbers[column]):
            hour = table.numbers[left.pop(left.index(column))]
    if hour is None or (np.nanmax(hour) > 24 and not _is_hhmm(hour, rising=False)):
        return None
    seconds = _seconds(hour)
    if np.nanmax(hour) <= 24:
        for part, length in (("minute", 60), ("second", 1), ("millisecond", 1e-3)):
            if (values := _take(table, left, part)) is None:
                break
            seconds = seconds + values * length
    return [column for column in columns if column not in left], seconds


def _is_hhmm(values: np.ndarray, rising: bool = True) -> bool:
    """Such as 0, 30, 100, 130 ... 2330."""
    low, high = ends(values)
    fits = 0 <= low <= 100 < high <= 2400 and np.nanmax(values % 100) < 60 and is_whole(values)
    return bool(fits and (not rising or (high >= 2300 and np.mean(np.diff(values) > 0) > 0.9)))


def restates(table: Table, column: str, times: np.ndarray) -> bool:
    """Whether a column such as "month" or "weekday" only repeats a part of the clock."""
    word = "".join(names.bare_words(column))
    known = word in ("weekday", "dayofweek", "dow", "week", "weekofyear")
    if times.dtype.kind != "M" or not (known or any(word in k for k in names.CALENDAR.values())):
        return False
    values = table.numbers[column][:5000]
    return known or any(np.ptp(values - part) == 0 for part in parts(times[:5000]))


def parts(times: np.ndarray) -> list[np.ndarray]:
    """The year, month, day, hour, minute, second, day of the year, weekday and quarter, from 0."""
    cut = [times.astype(f"M8[{unit}]") for unit in ("Y", "M", "D", "h", "m", "s")]
    found = [cut[0], *(fine - coarse for coarse, fine in pairwise(cut)), cut[2] - cut[0], cut[2]]
    *numbers, days = (part.astype(np.int64) for part in found)
    return [*numbers, days % 7, numbers[1] // 3]


def is_part(word: str) -> bool:
    """Whether a word names a month, a weekday or a numbered period."""
    weekday = re.match(r"(?i)mon|tue|wed|thu|fri|sat|sun", word)
    return bool(weekday or month_number(word) or re.search(r"\d{4}|^Q\d$", word))


def is_daily(times: np.ndarray) -> bool:
    top = times[:5000]
    return bool(((top == top.astype("M8[D]")) | np.isnat(top)).all())


def filled_down(values: np.ndarray) -> np.ndarray:
    blank = np.isnan(values)
    if not blank.any():
        return values
    return values[np.maximum.accumulate(np.where(blank, 0, np.arange(len(values))))]


def _take(table: Table, left: list[str], part: str) -> np.ndarray | None:
    """Remove from `left` the first column that has this part's name and range, and return it."""
    for column in left:
        words = [word for word in names.bare_words(column) if word not in _QUALIFIERS]
        named = "".join(words) in names.CALENDAR[part]
        if words == ["period"] and column in table.texts:  # M03 or Q01 says which part it is.
            named = bool(re.fullmatch(rf"{part[0].upper()}\d\d?", table.texts[column][0].as_py()))
        if (
            named
            and (values := _part_values(table, column, part)) is not None
            and _fits(values, part)
        ):
            left.remove(column)
            return values
    return None


def _part_values(table: Table, column: str, part: str) -> np.ndarray | None:
    values = table.numbers.get(column)
    if values is None and part in ("month", "quarter", "week") and column in table.texts:
        codes = table.codes(column)
        return np.array([_numbered(text) for text in codes.texts])[codes.rows]
    joined = values is not None and part == "week" and (values > 180_000).all()  # As in 201801.
    return values % 100 if values is not None and joined else values


def _fits(values: np.ndarray, part: str) -> bool:
    if np.isnan(values).mean() > (0.95 if part == "year" else 0.5):
        return False
    (low, high), whole = _RANGES[part], part in ("second", "hour") or is_whole(values)
    return bool(whole and low <= np.nanmin(values) and np.nanmax(values) <= high)


def _numbered(text: str) -> float:
    """The number in March, FMA (a season round it), M03, Q3, KW 3 or 2018-W03."""
    if len(text) == 3 and text in "DJFMAMJJASONDJ":
        return "DJFMAMJJASONDJ".index(text) + 1
    if text in ("M13", "Q05"):  # The year's mean, which is no step of the series.
        return np.nan
    digits = re.fullmatch(r"(?:\d{4}\W+)?(?i:[mqtw]|kw|wk|week)?\W*(\d\d?)\D*", text)
    return month_number(text) or (float(digits[1]) if digits else np.nan)
