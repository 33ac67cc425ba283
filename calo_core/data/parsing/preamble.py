"""The rate and the start that an instrument states beside its readings."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from calo_core.data.clock import SECONDS, time_unit
from calo_core.data.parsing.cells import Kind, kind, number

_RATE = re.compile(r"(sampl(e|es|ing)|scan|frame|data)(rate|freq(uency)?)|fs|srate|sfreq|fsample")
_INTERVAL = re.compile(r"(sampl(e|ing)|log(ging)?)(interval|period)|delta[xt]|dt|xincrement")
_STATED = re.compile(
    r"\W*(?P<name>[^\W\d][\w .]*?)\s*(?:[(\[](?P<unit>\w+)[)\]])?[\s:=]+"
    r"(?P<amount>\d[\d.,]*(?:[eE][+-]?\d+)?)\s*(?P<after>[^\W\d]*)"
)


def step_from(name: str, amount: float, unit: str = "") -> float | None:
    """The seconds between readings, if the name says that the amount is a rate or an interval."""
    word, unit = re.sub(r"[\W_]", "", name.lower()).removesuffix("hz"), unit.lower()
    if not 0 < amount < np.inf:
        return None
    if (length := time_unit(unit)) in SECONDS and (_RATE.fullmatch(word) or "interval" in word):
        return amount * SECONDS[length]
    if _RATE.fullmatch(word) or (word in ("rate", "frequency") and unit in ("hz", "khz")):
        return 1 / amount / {"khz": 1e3, "mhz": 1e6}.get(unit, 1)
    return amount * SECONDS.get(length or "s", 1) if _INTERVAL.fullmatch(word) else None


def stated_step(rows: Iterable[list[str]]) -> float | None:
    """From a line such as "Sampling rate: 100 Hz" or "Delta_X, 0.01" above a table."""
    for row in rows:
        said = _STATED.match(" ".join(row[:4]))
        read = number(said["amount"], ".") if said else None
        if (
            said
            and read
            and (step := step_from(said["name"], read[0], said["unit"] or said["after"]))
        ):
            return step
    return None


def start_and_rate(rows: list[list[str]]) -> tuple[np.datetime64, float] | None:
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
