"""The rate, the start and the unit that an instrument states beside its readings."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from calo_core.data.clock import SECONDS, duration, time_unit
from calo_core.data.parsing import names
from calo_core.data.parsing.cells import Kind, Row, kind, number
from calo_core.data.parsing.dates import read_stamps
from calo_core.data.parsing.table import Table

_RATE = re.compile(
    r".*((sampl(e|es|ing)|scan|frame|data|acquisition|recording|measurement|update)(rate|freq(uency)?)|"
    r"(samples|frames)persec(ond)?)|fs|fps|srate|sfreq|fsample"
)
_INTERVAL = re.compile(
    r".*(sampl(e|ing)|log(ging)?|epoch)(interval|period)|delta[xt]|dt|(x|time)?increment"
)
_STATED = re.compile(
    r"(?P<name>[^\W\d][\w .]{0,40}?)\s*(?:[(\[](?P<unit>[\w:/]+)[)\]])?[\s:=\"]+"
    r"(?P<amount>\d+:\d\d:\d\d|\d(?:[\d.,]*\d)?(?:[eE][+-]?\d+)?)\s*(?=(?P<after>[^\W\d]*))"
)
_RECORDED_AT = re.compile(r"(?i)(?:sampl|record|logg|acquir|creat).* at (\d[\d.]*) ?(k?hz)\b")
_FILTER = re.compile(r"(?i)filter|notch|pass|cut|stimul")


def step_among(attributes: Mapping[str, Any]) -> float:
    """The seconds between readings, from an entry such as fs, sampling_rate or dt; else 0."""
    for name, value in attributes.items():
        value = np.ravel(value)[0] if isinstance(value, np.ndarray) and value.size == 1 else value
        if isinstance(value, int | float | str | bytes | np.number):
            text = value.decode(errors="replace") if isinstance(value, bytes) else value
            # Only an array's neighbours call their interval Ts, and their rate just rate.
            name = {"Ts": "dt", "interval": "dt", "rate": "fs"}.get(name, name)
            if step := _step_in(f"{name} = {text}"[:200]):
                return step
    return 0.0


def take_stated(table: Table, rows: list[Row]) -> None:
    """From the rows above its readings, where a value follows its name or stands under it."""
    lines = [" ".join(filter(None, row[:40]))[:400] for row in rows]
    stacked = [
        f"{name} {value}"
        for above, below in pairwise(rows[-50:])
        for name, value in zip(above[:40], below, strict=False)
        if kind(name) is Kind.TEXT and (kind(value) is Kind.NUMBER or names.is_unit(value))
    ]
    said = [*lines, *stacked]
    rates = (m for m in map(_RECORDED_AT.search, lines) if m and not _FILTER.search(m[0]))
    said += [f"rate {rate[1]} {rate[2]}" for rate in rates]
    said += [f"interval {line}" for line in lines if re.fullmatch(r"[\d.]+ \w+/sample", line)]
    if names.words(table.order[0]) == ("frame",):  # Motion capture gives the bare frame rate.
        said += [f"fps {line}" for line in lines if kind(line) is Kind.NUMBER]
    table.step = next(filter(None, map(_step_in, said)), None)
    table.start = _start_in(said) if table.step else None
    for found in filter(None, (re.fullmatch(r"(?i)units?\W+(\S+)", line) for line in said)):
        if names.is_unit(found[1]) and not table.units:
            table.units = dict.fromkeys(table.order, found[1])


def _step_in(line: str) -> float | None:
    for said in _STATED.finditer(line):
        word = re.sub(r"[\W_]", "", said["name"].lower()).removesuffix("hz").removesuffix("in")
        unit, parts = (said["unit"] or said["after"]).lower(), said["amount"].split(":")
        read = [(number(part, ".") or [0.0])[0] for part in parts]
        amount = sum(part * 60**place for place, part in enumerate(reversed(read)))
        length = 1.0 if len(parts) > 1 else SECONDS.get(time_unit(unit) or "")
        if not 0 < amount < np.inf:
            continue
        if length and (_RATE.fullmatch(word) or "interval" in word):
            return amount * length
        if _RATE.fullmatch(word) or (word in ("rate", "frequency") and unit in ("hz", "khz")):
            return 1 / amount / {"khz": 1e3, "mhz": 1e6}.get(unit, 1)
        if _INTERVAL.fullmatch(word):
            return amount * (length or 1)
    return None


def _start_in(lines: list[str]) -> np.datetime64 | float | None:
    """Seconds, or a date whose order of day and month is plain or is stated too."""
    found = (re.fullmatch(r"(?i)\W*start[ _]?(?:date|time)?[ :=]+(.+)", line) for line in lines)
    texts = sorted((one[1] for one in found if one), key=lambda text: ":" in text)
    if len(texts) == 1 and kind(texts[0]) is Kind.NUMBER and (read := number(texts[0], ".")):
        return read[0] if not read[1] and abs(read[0]) < 1e4 else None
    if kind(text := " ".join(texts)) is not Kind.STAMP:
        return None
    stamps = read_stamps(pa.array([text]))
    stated = re.search(r"(?i)\b([dm])+\W([dm])+\W(y)+", " ".join(lines))
    order = "".join(stated.groups()).lower() if stated else ""
    days = [stamps.days[order]] if order in stamps.days else list(stamps.days.values())
    seconds = np.zeros(1) if stamps.seconds is None else stamps.seconds
    return (days[0] + duration(seconds))[0] if len(days) == 1 else None


def start_and_rate(rows: list[Row]) -> tuple[np.datetime64, float] | None:
    """A start and a step, where each column begins with one same time and one same rate."""
    if len(rows) < 4 or not rows[2] or any(len(set(row)) != 1 for row in rows[:2]):
        return None
    start, rate, reading = (number(row[0], ".") for row in rows[:3])
    if not (rate and reading and 0 < rate[0] <= 1e5 and abs(reading[0]) < 1e7):
        return None
    if start and 6e8 < start[0] < 4e9:
        return np.datetime64(round(start[0] * 1e6), "us"), 1 / rate[0]
    with suppress(ValueError):
        if kind(rows[0][0]) is Kind.STAMP:
            return np.datetime64(rows[0][0], "us"), 1 / rate[0]
    return None
