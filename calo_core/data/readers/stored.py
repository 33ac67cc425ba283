"""What the formats of named arrays have in common: a variable, its clock, and their faults."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import SECONDS, time_unit
from calo_core.data.parsing.preamble import step_from
from calo_core.data.schema.calendar import duration, month_starts


@dataclass(eq=False)
class Variable:
    """An array in a file. Its values are read only once it is chosen and within the limits."""

    path: str
    """With a slash after each group or struct that it lies in."""
    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]
    """Numbers, dates or text."""
    numeric: bool = True
    unit: str = ""
    step: float = 0.0
    """The seconds between its readings; 0 where the file doesn't say."""
    start: np.datetime64 | None = None
    names: list[str] = field(default_factory=list)
    """Of its channels, where it has several and the file says."""
    axes: str = ""
    """As in `Options.axes`, or "time channel", where the file says."""
    name: str = ""
    """The end of `path`, where that may itself hold a slash."""

    @property
    def title(self) -> str:
        return self.name or self.path.rpartition("/")[2]

    @property
    def group(self) -> str:
        return self.path.removesuffix(self.title).rstrip("/")


def stated_step(attributes: Mapping[str, Any]) -> float:
    """From an entry such as fs, sampling_rate or dt; else 0."""
    for name, value in attributes.items():
        single = isinstance(value, int | float | np.number | np.ndarray) and np.size(value) == 1
        real = single and np.asarray(value).dtype.kind in "iuf"
        if real and (step := step_from(name, float(np.ravel(value)[0]))):
            return step
    return 0.0


def text_of(value: Any) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def dates_since(values: np.ndarray, unit: str, calendar: str = "standard") -> np.ndarray:
    """Counts such as "hours since 1900-01-01", by the CF conventions, as dates.

    A model's calendar has days that never were, so its daily steps go on from its first date.
    """
    import cftime

    word, origin = re.split(r"\s+since\s+", unit.strip(), maxsplit=1)
    first, counted = float(np.nanmin(values)), time_unit(word)
    if counted in ("month", "year"):
        zero = cftime.num2date(0, f"days since {origin}", calendar)
        months = (
            12 * (zero.year - 1970) + zero.month - 1 + values * (12 if counted == "year" else 1)
        )
        return month_starts(np.floor(months))
    seconds = SECONDS[counted or ""]
    monthly = len(values) > 1 and np.nanmedian(np.diff(values)) * seconds > 27 * SECONDS["day"]
    counts = (values if monthly else np.array([first])) * seconds
    dates = cftime.num2date(counts, f"seconds since {origin}", calendar)
    begun = np.array([f"{date.year:04}-{date.month:02}" for date in dates], "M8[us]")
    within = [
        (date - date.replace(day=1, hour=0, minute=0, second=0, microsecond=0)) for date in dates
    ]
    exact = begun + np.array(within, "m8[us]")
    if monthly:  # The 30th of a model's February stays in February.
        return np.minimum(
            exact, (begun.astype("M8[M]") + 1).astype("M8[us]") - np.timedelta64(1, "us")
        )
    return exact[0] + duration(values - first, seconds)


@contextmanager
def as_format(name: str, format_name: str) -> Iterator[None]:
    """These libraries meet a broken file with errors of any type."""
    try:
        yield
    except (CaloError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise CaloError(
            f"{name} is damaged, is cut short or is no {format_name} file ({error}). Save it again."
        ) from error
