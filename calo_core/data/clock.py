"""The step of a clock, and its gaps."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.wording import counted

SECONDS = {
    "week": 604_800.0,
    "day": 86_400.0,
    "h": 3_600.0,
    "min": 60.0,
    "s": 1.0,
    "ms": 1e-3,
    "µs": 1e-6,
    "ns": 1e-9,
}
MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SPELLINGS = {
    "ns": "ns nanos nanosecond",
    "µs": "µs μs us usec micros microsecond",
    "ms": "ms msec millis millisecond",
    "s": "s sec second sekunden",
    "min": "min minute",
    "h": "h hr hour",
    "day": "d day",
    "week": "w week",
    "month": "month",
    "quarter": "quarter",
    "year": "y yr year",
}
ROUND_STEPS = np.r_[
    np.outer([1e-3, 1e-2, 0.1], [1, 2, 5]).ravel(),
    [1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 86_400],
]
"""In seconds, the steps that people would choose."""
_LONGEST_HOLIDAY = 7
_COUNTED_UNITS = ("step", "time unit", "day", "trading day", "week", "month", "quarter", "year")
_NEXT_UNIT = {"ns": "µs", "µs": "ms", "ms": "s", "s": "min", "min": "h"}
_FEWEST_DAYS, _MOST_DAYS_WITH_HOURS = 4, 100


@dataclass(frozen=True)
class Step:
    """The time from one row to the next, such as 10 min."""

    size: float
    unit: str

    def __str__(self) -> str:
        """A long one moves to a larger unit: "24 h" for 1,440 min, and "7 days 2 h" for 170 h."""
        amount, unit = self.size, self.unit
        while amount >= 1000 and (larger := _NEXT_UNIT.get(unit)):
            amount, unit = amount / round(SECONDS[larger] / SECONDS[unit]), larger
        if unit == "h" and amount >= 24 * _FEWEST_DAYS:
            days, hours = divmod(round(amount, 2), 24)
            if hours and days < _MOST_DAYS_WITH_HOURS:
                return f"{days:.0f} days {hours:.4g} h"
            amount, unit = amount / 24, "day"
        number = f"{amount:,.0f}" if amount >= 1000 else f"{amount:.4g}"
        return f"{number} {unit}{'s' if unit in _COUNTED_UNITS and number != '1' else ''}".strip()


@dataclass(frozen=True)
class Clock:
    step: Step | None = None
    breaks: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """The rows that follow a gap, counted through all cases."""
    skipped: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    uneven: bool = False
    remark: str = ""

    def fields(self, times: list[np.ndarray]) -> dict[str, Any]:
        """Those of a Dataset whose cases have these times."""
        starts = np.cumsum([0, *map(len, times[:-1])])
        cuts = np.searchsorted(self.breaks, starts[1:])
        breaks = list(map(np.subtract, np.split(self.breaks, cuts), starts))
        gaps = {"breaks": breaks, "skipped": np.split(self.skipped, cuts)}
        return {"times": times, "step": self.step, **(gaps if len(self.breaks) else {})}


def time_unit(word: str) -> str | None:
    """The usual symbol for "seconds", "msec", "Hours" and the like."""
    word = word.lower()
    forms = {word, word.removesuffix("s")} if len(word) > 2 else {word}
    return next((unit for unit, known in _SPELLINGS.items() if forms & set(known.split())), None)


def parse_step(text: str, keyword: str) -> Step:
    size, unit = _size_and_unit(text, keyword)
    return natural_step(1 / size) if unit == "Hz" else Step(size, unit)


def exact_seconds(text: str) -> Fraction:
    """Of a time that `parse_step` accepts. A `Step` is rounded, and would drift if added up."""
    size, unit = _size_and_unit(text, "A step")
    if unit == "Hz":
        return 1 / Fraction(str(size))
    return Fraction(str(size)) * Fraction(str(seconds_of(Step(1, unit))))


def _size_and_unit(text: str, keyword: str) -> tuple[float, str]:
    typed = re.fullmatch(r"\s*(\d*\.?\d+(?:e-?\d+)?)?\s*([^\W\d]+)\s*", str(text))
    if typed and (unit := "Hz" if typed[2].lower() == "hz" else time_unit(typed[2])):
        size = float(typed[1] or 1)
        if 1e-15 < size < 1e15:  # or the arithmetic of times would overflow
            return size, unit
    raise CaloError(f"{keyword} must be a time such as '10 min', '1 day' or '50 Hz', not {text!r}.")


def natural_step(seconds: float) -> Step:
    """In the largest unit that gives a whole number, or else in seconds or less."""
    for unit, length in SECONDS.items():
        size = seconds / length
        if size > 0.999 and abs(size - round(size)) < 1e-3 * min(size, 5):
            return Step(round(size), unit)
        if size >= 1 and (length <= 1 or size >= 100):
            return Step(float(f"{size:.6g}"), unit)
    return Step(seconds, "s")


def read_clock(*cases: np.ndarray, unit: str | None = None) -> Clock:
    """Each case's times ascend. `unit` is that of a clock of plain numbers, where it is known."""
    times = cases[0] if len(cases) == 1 else np.concatenate(cases)
    dated = times.dtype.kind == "M"
    within = np.ones(max(len(times) - 1, 0), bool)
    within[np.cumsum([len(own) for own in cases[:-1]], dtype=int) - 1] = False
    intervals = np.diff(times) / np.timedelta64(1, "s") if dated else np.diff(times)
    moving = within & (intervals > 0)
    if not moving.any():
        return Clock()
    usual, even = usual_interval(intervals[moving])
    if dated and (calendar := _calendar_clock(times, within, usual / SECONDS["day"])):
        return calendar

    steps = intervals / usual
    shared = 1 - moving.sum() / within.sum()
    gaps = within & (steps > (1.5 if even else max(5, 3 * np.quantile(steps[moving], 0.9))))
    breaks = np.flatnonzero(gaps) + 1
    skipped = np.rint(steps[gaps]).astype(np.int64) - 1 if even else np.zeros_like(breaks)
    remark = ""
    if shared > 0.3:
        # The stamps are coarser than the sampling: whole seconds at 10 Hz, say.
        # Each stamp but a stretch's first and last has all its rows.
        ticks = np.flatnonzero(moving | ~within)
        whole = (moving & ~gaps)[ticks[1:]] & (moving & ~gaps)[ticks[:-1]]
        rows = np.diff(ticks)[whole].sum()
        usual = intervals[ticks[1:][whole]].sum() / rows if rows else usual * (1 - shared)
        skipped = np.zeros_like(breaks)
        remark = "Many rows share a time stamp, so they were taken as evenly spaced, in file order."
    elif shared:
        repeats = counted(int(within.sum() - moving.sum()), "row")
        remark = f"The time of the row before is repeated in {repeats}, kept in file order."
    return Clock(step_of(usual, "s" if dated else unit), breaks, skipped, not even, remark)


def usual_interval(intervals: np.ndarray) -> tuple[float, bool]:
    """The step behind positive intervals, and whether they are whole multiples of it."""
    probe = intervals[:: max(1, len(intervals) // 50_000) | 1]
    short, middle = np.quantile(probe, [0.2, 0.5], method="lower")
    # With many rows absent, the commonest short interval is the step, and the median is not.
    for guess, tolerance in ((short, 0.01), (middle, 0.34)):
        steps = probe / guess
        whole = np.abs(steps - np.maximum(np.rint(steps), 1)) <= tolerance
        single = np.abs(steps - 1) < 0.5
        if whole.mean() >= 0.95 and (guess == middle or middle > 1.9 * short):
            exact = np.abs(steps[single] - 1).max() < 1e-9
            return float(guess if exact else probe[single].mean()), True
    return float(middle), False


def step_of(size: float, unit: str | None) -> Step | None:
    if unit is None:
        return None if abs(size - 1) < 1e-6 else Step(float(f"{size:.6g}"), "time unit")
    if unit in SECONDS:
        return natural_step(size * SECONDS[unit])
    months = size * MONTHS[unit]
    return _month_step(round(months)) if abs(months - round(months)) < 0.05 else Step(size, unit)


def _month_step(months: int) -> Step:
    return next(Step(months // size, unit) for unit, size in MONTHS.items() if months % size == 0)


def _calendar_clock(times: np.ndarray, within: np.ndarray, days: float) -> Clock | None:
    """Months and trading days are regular, although their lengths differ."""
    if days > 27:
        months = np.diff(times.astype("M8[M]").astype(np.int64))
        size = round(days / 30.44)
        if (months[within] > 0).all() and (months[within] % size == 0).all():
            gaps = within & (months > size)
            return Clock(_month_step(size), np.flatnonzero(gaps) + 1, months[gaps] // size - 1)
    if abs(days - 1) < 0.05 and len(times) >= 10:
        dates = times.astype("M8[D]")
        weekdays = np.bincount((dates.astype(np.int64) + 3) % 7, minlength=7)
        worked = weekdays > 0.05 * weekdays.max()
        if worked.sum() in (5, 6):
            closed = np.busday_count(dates[:-1] + 1, dates[1:], weekmask=worked.tolist())
            gaps = within & (closed > _LONGEST_HOLIDAY)
            holidays = int(closed[within & ~gaps].clip(0).sum())
            if holidays <= 0.12 * len(times) + 1:
                remark = f"Taken as holidays, not as gaps: {counted(holidays, 'working day')}."
                step, breaks = Step(1, "trading day"), np.flatnonzero(gaps) + 1
                return Clock(step, breaks, closed[gaps], remark=remark if holidays else "")
    return None


def month_starts(months: np.ndarray) -> np.ndarray:
    """Months since January 1970 as dates. NaN, and numbers that are no such count, give NaT."""
    known = np.where(np.abs(months) < 12_000, months, np.nan)
    return (np.datetime64("1970-01") + known.astype("m8[M]")).astype("M8[us]")


def duration(amounts: np.ndarray, seconds_each: float = 1) -> np.ndarray:
    return np.rint(amounts * (seconds_each * 1e6)).astype("m8[us]")


def even_times(ticks: int | np.ndarray, seconds: float, start: Any) -> np.ndarray:
    """The clock of readings at a stated rate: dates from a date on, or else seconds."""
    ticks = ticks if isinstance(ticks, np.ndarray) else np.arange(ticks, dtype=float)
    if not isinstance(start, np.datetime64):
        return ticks * seconds + (start or 0)
    # Microseconds are too coarse for a faster clock.
    return ticks * seconds if seconds < 1e-4 else start.astype("M8[us]") + duration(ticks, seconds)


def seconds_of(step: Step | None) -> float | None:
    """None where the step has no unit of time. A month is one of average length."""
    if step is None:
        return None
    lengths = SECONDS | {unit: n * 2_629_800.0 for unit, n in MONTHS.items()}
    return step.size * lengths.get(step.unit.removeprefix("trading "), 0) or None
