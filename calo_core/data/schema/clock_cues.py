"""What a row's time is, and the signs by which numbers are known for a clock."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calo_core.data.clock import SECONDS, usual_interval
from calo_core.data.kinds import is_whole
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.schema import calendar
from calo_core.data.schema.accounting import is_many

EPOCH_UNITS = ("s", "ms", "µs", "ns")


@dataclass(frozen=True)
class Timing:
    columns: list[str] = field(default_factory=list)
    times: np.ndarray | None = None
    """datetime64 or float."""
    unit: str | None = None
    counts_rows: bool = False
    """A counter gives the order and shows lost rows, but a repeat in it means nothing."""


def is_counter(table: Table, column: str) -> bool:
    """Whole numbers that go up by one. Under a name like "No", they may also skip or repeat."""
    values = table.numbers.get(column)
    if values is None or len(values) < 3 or not is_whole(values[:1000]):
        return False
    words = names.bare_words(column)
    named = names.COUNTER.issuperset(word for word in words if not word.isdigit())
    named = named and not "".join(words).isdigit()
    headed = len(table.unnamed) < len(table.order)
    leading = column in table.unnamed and (headed or column in table.order[:2])
    if not (named or leading or (column == table.order[0] and (len(column) > 1 or table.step))):
        return False
    steps = np.diff(values)
    either_way = named or calendar.is_year(table, column)
    if either_way and max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.75:
        return True
    # pandas' index, after rows were filtered or sorted.
    if column == table.order[0] and ((leading and headed) or words[:1] == ("unnamed",)):
        dense = 0 <= values.min() <= values.max() < 3 * len(values)
        if dense and len(np.unique(values)) == len(values):
            return True
    restarts = values[1:] == values[0]
    return len(values) >= 10 and np.mean(steps == 1) > 0.7 and bool(((steps == 1) | restarts).all())


def advances(values: np.ndarray, steadily: bool) -> bool:
    """Whether numbers behave as a clock: they run one way, or are a shuffled even grid."""
    values = values[~np.isnan(values)]
    steps = np.diff(values[:200_000])
    steps = steps[steps != 0]
    if not len(steps):
        return False
    forward = steps[steps > 0] if np.mean(steps > 0) >= 0.5 else -steps[steps < 0]
    if len(forward) >= 0.85 * len(steps) and (not steadily or is_steady(forward)):
        return True
    distinct, counts = np.unique(values, return_counts=True)
    balanced = np.mean(counts == np.median(counts)) >= 0.8
    shuffled = 2 * len(steps) > len(values[:200_000])  # As opposed to levels that are held.
    return bool(len(distinct) > 2 and balanced and shuffled and is_steady(np.diff(distinct)))


def follows(values: np.ndarray, times: np.ndarray) -> bool:
    """Whether numbers move with the clock, as a second one does, if more or less finely."""
    own, clock = np.diff(values[:20_000]), np.diff(times[:20_000]).astype(float)
    moved = np.abs(own * clock) > 0
    return bool(moved.any() and np.mean(np.sign(own[moved]) == np.sign(clock[moved])) >= 0.9)


def is_epoch(values: np.ndarray) -> bool:
    """Whether numbers tick steadily on from a count of seconds or less since 1970."""
    top = values[:2000]
    if len(top) < 10 or not any(6e8 < top[0] * SECONDS[unit] < 2.5e9 for unit in EPOCH_UNITS):
        return False
    steps = np.diff(top) * np.sign(top[-1] - top[0])
    if not (steps >= 0).mean() > 0.95 or not (steps > 0).any():
        return False
    return is_steady(steps[steps > 0]) and bool(np.median(steps[steps > 0]) < 3e-3 * top[0])


def is_steady(intervals: np.ndarray) -> bool:
    usual, even = usual_interval(intervals)
    return even and bool(np.mean(intervals < 1.5 * usual) >= 0.5)


def holes(times: Any) -> int:
    return int(np.count_nonzero(np.isnan(times)))


def merit(times: Any) -> tuple[float, int]:
    """How well a clock tells rows apart, and how few it would lose. Near ties go to the first."""
    top = times[:20_000]
    variety = np.ceil(np.log2(max(len(np.unique(top[~np.isnan(top)])), 1)))
    return float(variety), -holes(times) * is_many(holes(times), len(times))
