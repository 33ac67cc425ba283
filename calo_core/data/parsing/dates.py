"""Dates and times of day, in the ways that people write them.

pandas finds no format for half of the stamps in the tests, so it would parse them cell by cell,
each in whichever order of day and month fits. Arrow reads the ISO ones.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calo_core.base.parallel import thread_map
from calo_core.data.options import DATE_ORDERS

_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz mrz mär mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
ZONES = {
    name: hours
    for hours, spellings in {
        -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt",
        -4: "ast edt", -3: "adt", 0: "utc gmt wet", 1: "cet mez bst west", 2: "cest mesz eet",
        3: "eest msk", 5.5: "ist", 8: "awst", 9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt",
        11: "aedt", 12: "nzst", 13: "nzdt",
    }.items()
    for name in spellings.split()
}  # fmt: skip
"""Hours ahead of UTC. Only differences within a file count, so a name with two meanings is safe."""
_IDLE_WORDS = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|t|z|at|of|de|uhr|"
    rf"{'|'.join(ZONES)}|[a-z]{{1,2}}[sde]t|[年月日년월일]"
)
# Written for both Python's engine and Arrow's.
_STAMP = (
    r"(?i)^(?P<before>(?:.*?[^\d:])??)(?:(?P<days>\d+) days?,? )?"
    r"(?P<hour>\d{1,3}):(?P<minute>\d\d?)"
    r"(?::(?P<second>\d\d?))?(?:[.,:](?P<fraction>\d+))?\s*(?:(?P<half>[ap])\.?\s?m\b\.?)?"
    r"\s*(?:utc|gmt)?(?P<zone>[+-]\d\d?(?::?\d\d)?)?(?P<after>(?:[^\d,;].*|, .*)?)$"
)
# Times with points, dashes or nothing between their parts, after a date or alone.
_ODD_TIMES = (
    (r"^(.*\d:\d\d) ?[-–] ?(\d+[-./]\d+[-./]\d+ )\d\d?:\d\d$", r"\1"),  # The start of a span.
    (r"^(\d{4}-.*T[^/]*)/(\d{4}-.*|P.*)$", r"\1"),
    (r"^(.*\d:\d\d.*?) ?\[\w+/[\w/+-]+\]$", r"\1"),  # A zone's name, after its offset.
    (r"^(.*\d:\d\d) [-–] \d\d?:\d\d$", r"\1"),
    (r"^(.{6,}[ T_])(\d\d?)[.h-](\d\d)[.m-](\d\d)", r"\1\2:\3:\4"),
    (r"^(.{6,}[ T_])(\d\d?)[.h](\d\d)$", r"\1\2:\3"),
    (r"^(\d{8}|\d{4}-\d\d-\d\d)[ T_-]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8}|\d{4}-\d\d-\d\d)[ T_:-]?(\d\d)(\d\d)$", r"\1 \2:\3"),
    (r"^(\d{8}|\d{4}-\d\d-\d\d)[ T_-]?(\d\d)$", r"\1 \2:00"),
    (r"^(\d\d?/?[A-Za-z]{3}/?\d{2,4}):", r"\1 "),
    (r"^(\d+:\d\d)\s?h$", r"\1"),
    (r"(?i)^(.*\s)?(\d\d?)\s?([ap]m)$", r"\1\2:00 \3"),
)
DOTTED_TIME = (r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3")
_ROWS_A_TASK = 1 << 16


@dataclass(frozen=True)
class Stamps:
    """A column of text, taken apart. NaT and NaN stand for what a cell doesn't give."""

    days: dict[str, np.ndarray]
    """By order of day, month and year, for the orders that fit best. Empty without dates."""
    seconds: np.ndarray | None = None
    """Since midnight."""
    zones: np.ndarray | None = None
    """Seconds ahead of UTC."""


def is_stamp(cell: str) -> bool:
    """Whether a cell is a date, a time of day or both."""
    if len(cell) > 70:
        return False
    respelled = (
        re.sub(pattern, spelling, cell) for pattern, spelling in (*_ODD_TIMES, DOTTED_TIME)
    )
    return _has_time(cell) or bool(date_readings(cell)) or any(map(_has_time, set(respelled)))


def _has_time(cell: str) -> bool:
    parts = re.match(_STAMP, cell)
    rest = f"{parts['before']} {parts['after']}" if parts else "?"
    return rest.strip().lower() in ("", "z", *ZONES) or bool(date_readings(rest))


def read_stamps(cells: pa.Array) -> Stamps:
    with suppress(pa.ArrowInvalid):
        iso = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.timestamp("us"))
        return Stamps({"ymd": iso.to_numpy(zero_copy_only=False)})
    probe = cells[:: max(1, len(cells) // 50)].to_pylist()
    for pattern, spelling in _ODD_TIMES:
        if any(re.match(pattern, cell) and not _has_time(cell) for cell in probe):
            cells = pc.replace_substring_regex(cells, pattern, spelling)
            probe = [re.sub(pattern, spelling, cell) for cell in probe]
    pieces = [cells[row : row + _ROWS_A_TASK] for row in range(0, len(cells), _ROWS_A_TASK)]
    parts = pa.concat_arrays(thread_map(lambda piece: pc.extract_regex(piece, _STAMP), pieces))
    fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
    around = pc.binary_join_element_wise(fields["before"], fields["after"], " ")
    days = _days(pc.coalesce(around, cells))
    if parts.null_count == len(parts):
        return Stamps(days)
    said = pc.if_else(pc.equal(fields["zone"], ""), fields["after"], fields["zone"])
    zones = said.fill_null("").dictionary_encode()
    offsets = np.array([_zone_seconds(zone) for zone in zones.dictionary.to_pylist()])
    return Stamps(days, _seconds(fields), offsets[zones.indices] if offsets.any() else None)


@lru_cache(maxsize=1 << 12)
def date_readings(text: str) -> dict[str, date]:
    """The date that a text gives under each order of day, month and year in which it is valid."""
    text = re.sub(r"(?<=\d)T$", "", text.strip(" ,_[]()")).lower()
    if fixed := _period_start(text):
        return dict.fromkeys(DATE_ORDERS, fixed)
    numbers = re.findall(r"\d+", text)
    named = [word for word in re.findall(r"[^\W\d_]+", text) if not _IDLE_WORDS.fullmatch(word)]
    month = month_number(named[0]) if len(named) == 1 else None
    if named and not month:
        return {}
    if month and len(numbers) == 2:
        first, last = numbers
        year_first = (first, month, last)
        orders = {"ymd": year_first} if len(first) == 4 else {"dmy": (last, month, first)}
        if len(first) == len(last) == 2 and text[0].isdigit():
            orders["ymd"] = year_first
        orders["mdy"] = orders.get("dmy", year_first)
    elif month and len(numbers) == 1:
        # "Jan-20" is a month of 2020 or a day of some year, for which a leap year stands in.
        monthly, daily = (numbers[0], month, 1), ("2000", month, numbers[0])
        orders = {"ymd": monthly, "dmy" if text[0].isdigit() else "mdy": daily}
    elif not month and len(numbers) == 3 and re.search(r"\d([-/.年년] ?)\d+[-/.月월] ?\d", text):
        first, middle, last = numbers
        orders = {
            "dmy": (last, int(middle), first),
            "mdy": (last, int(first), middle),
            "ymd": (first, int(middle), last),
        }
    else:
        return {}
    valid = {order: day for order, fields in orders.items() if (day := _date(*fields))}
    if month and len(set(valid.values())) == 1:
        return dict.fromkeys(DATE_ORDERS, next(iter(valid.values())))
    return dict.fromkeys(DATE_ORDERS, valid["ymd"]) if valid and len(numbers[0]) == 4 else valid


@lru_cache(maxsize=1 << 12)
def month_number(word: str) -> int | None:
    word = word.lower().rstrip(".")
    if len(word) < 3:
        return None
    months = enumerate(_MONTHS, 1)
    return next((n for n, names in months if any(m.startswith(word) for m in names.split())), None)


def _period_start(text: str) -> date | None:
    """Of 20240131, 2024-01, 01/2024, 2024M01, 2024Q1, Q1 2024 and 2024-W05."""
    if compact := re.fullmatch(r"([12]\d{3})(\d\d)(\d\d)", text):
        return _date(compact[1], int(compact[2]), compact[3])
    period = re.fullmatch(
        r"(?P<year>\d{4})(?:[-/: ]?(?P<kind>[qmw])|[-/年])(?P<n>\d\d?)月?", text
    ) or re.fullmatch(r"(?P<kind>q?)(?P<n>\d\d?)[-/ ](?P<year>\d{4})", text)
    if period is None or (" " in text and not period["kind"]):
        return None
    number = int(period["n"])
    if period["kind"] == "w":
        with suppress(ValueError):
            return date.fromisocalendar(int(period["year"]), number, 1)
        return None
    return _date(period["year"], 3 * number - 2 if period["kind"] == "q" else number, 1)


def _date(year: str, month: int, day: str | int) -> date | None:
    if len(year) not in (2, 4) or len(str(day)) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
    try:
        return date(century + int(year), month, int(day))
    except (ValueError, OverflowError):
        return None


def _days(texts: pa.Array) -> dict[str, np.ndarray]:
    """Each distinct date is worked out once, however many rows share it."""
    coded = texts.dictionary_encode()
    readings = [date_readings(text) for text in coded.dictionary.to_pylist()]
    fits = {order: sum(order in reading for reading in readings) for order in DATE_ORDERS}
    if "." in texts[0].as_py().strip()[:3] and fits["dmy"] >= fits["mdy"]:
        del fits["mdy"]  # Nobody who writes 01.02.2024 means January.
    days: dict[str, np.ndarray] = {}
    for order in (order for order, fit in fits.items() if fit == max(fits.values()) > 0):
        distinct = np.array([reading.get(order) for reading in readings], "M8[us]")
        if not any(np.array_equal(distinct, other, equal_nan=True) for other in days.values()):
            days[order] = distinct
    return {order: distinct[coded.indices] for order, distinct in days.items()}


def _seconds(fields: dict[str, pa.Array]) -> np.ndarray:
    def digits(name: str, prefix: str = "0") -> np.ndarray:
        padded = pc.binary_join_element_wise(prefix, fields[name], "")
        return padded.cast(pa.float64()).to_numpy(zero_copy_only=False)

    hour, minute, fraction = digits("hour"), digits("minute"), digits("fraction", "0.")
    if (
        fraction[~np.isnan(fraction)].any()
        and not pc.any(pc.not_equal(fields["second"], "")).as_py()
    ):
        return hour * 60 + minute + fraction  # A stopwatch: 12:34.5 is minutes and seconds.
    half = pc.ascii_lower(fields["half"].fill_null(""))
    morning, afternoon = (np.asarray(pc.equal(half, letter)) for letter in "ap")
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    return digits("days") * 86_400 + hour * 3600 + minute * 60 + digits("second") + fraction


def _zone_seconds(zone: str) -> int:
    """Of an offset such as +01:00, or of a name among the words that follow a time."""
    if not re.fullmatch(r"[+-][\d:]+", zone):
        named = (ZONES[word] for word in re.findall(r"[a-z]+", zone.lower()) if word in ZONES)
        return round(next(named, 0) * 3600)
    digits = zone[1:].replace(":", "")
    hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
    return (-1 if zone.startswith("-") else 1) * (int(hours) * 3600 + int(minutes) * 60)
