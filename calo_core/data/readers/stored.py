"""What the formats of named arrays have in common: a variable, its clock, and their faults."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import MONTHS, SECONDS, duration, month_starts, time_unit

REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


@dataclass(eq=False)
class Variable:
    """An array in a file. Its values are read only once it is chosen and within the limits."""

    path: str
    """With a slash after each group or struct that it lies in."""
    shape: tuple[int, ...]
    read: Callable[[], Any]
    """Numbers, dates or text; or a whole DataFrame."""
    numeric: bool = True
    unit: str = ""
    step: float = 0.0
    """The seconds between its readings; 0 where the file doesn't say."""
    start: np.datetime64 | None = None
    resumes: dict[int, float] = field(default_factory=dict)
    """By reading that follows a pause, the seconds since `start`."""
    clock: "Variable | None" = None
    """Its time axis, where the file says."""
    read_into: Callable[[np.ndarray], None] | None = None
    """Where the library can fill a given array of floats, which saves a copy."""
    names: list[str] = field(default_factory=list)
    """Of its channels, where it has several and the file says."""
    axes: str = ""
    """The first of its axes, as far as the file says, in the words of `Options.axes`."""
    name: str = ""
    """The end of `path`, where that may itself hold a slash."""

    @property
    def title(self) -> str:
        return self.name or self.path.rpartition("/")[2]

    @property
    def group(self) -> str:
        named = self.path.endswith(self.title)
        return self.path.removesuffix(self.title)[:-1] if named else self.path.rpartition("/")[0]

    @cached_property
    def values(self) -> np.ndarray:
        return self.read()


def text_of(value: Any) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def dates_since(values: np.ndarray, unit: str, calendar: str = "standard") -> np.ndarray:
    """Counts such as "hours since 1900-01-01", by the CF conventions, as that calendar's dates.

    A model's 29 and 30 February become the last seconds of its 28th, and so keep their order.
    """
    import cftime

    word, origin = re.split(r"\s+since\s+", unit.strip(), maxsplit=1)
    counted, since, calendar = time_unit(word) or "", f"seconds since {origin}", calendar.lower()
    if counted in MONTHS:
        zero = cftime.num2date(0, since, calendar)
        months = 12 * (zero.year - 1970) + zero.month - 1 + values * MONTHS[counted]
        return month_starts(np.floor(months))
    seconds = np.multiply(values, SECONDS[counted], dtype=float)
    ends = cftime.num2date([np.nanmin(seconds), np.nanmax(seconds)], since, calendar)
    first, last = (12 * end.year + end.month - 1 for end in ends)
    months = np.arange(first, first + 1 if calendar in REAL_CALENDARS else last + 2)
    firsts = [cftime.datetime(n // 12, n % 12 + 1, 1, calendar=calendar) for n in months.tolist()]
    begins = np.array(cftime.date2num(firsts, since, calendar), float)
    real = (months - 12 * 1970).astype("M8[M]").astype("M8[us]")
    if calendar in REAL_CALENDARS:
        return real[0] + duration(seconds - begins[0])
    month = (np.searchsorted(begins, seconds, "right") - 1).clip(0, len(months) - 2)
    latest = real[month + 1] - duration(begins[month + 1] - seconds, 1 / SECONDS["day"])
    return np.minimum(real[month] + duration(seconds - begins[month]), latest)


@contextmanager
def as_format(name: str, format_name: str) -> Iterator[None]:
    """These libraries meet a broken file with errors of any type, and warn of what we skip."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (CaloError, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = "has a password" if format_name == "Excel" else "is cut short"
        raise CaloError(
            f"{name} is damaged, {cause} or is no {format_name} file ({error}). Save it again."
        ) from error
