"""Logs that have a row only when a signal changes."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from calo_core.data import limits
from calo_core.data.clock import ROUND_STEPS, Step, read_clock, step_of
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.kinds import levels

_MOST_LEVELS = 8
_PROBED_ROWS = 2000
_MOST_STEPS = 500_000
"""Of all cases together, unless the log has more rows. It bounds memory and the lag search."""


def are_switches(channels: Iterable[np.ndarray]) -> bool:
    """Whether most of the channels that move at all move between a few levels."""
    counts = np.array([len(levels(v[~np.isnan(v)][:_PROBED_ROWS])) for v in channels])
    return bool(2 * np.sum((counts > 1) & (counts <= _MOST_LEVELS)) > np.sum(counts > 1))


def held(data: Dataset, unit: str | None, reading: Reading) -> Dataset:
    """A change log on an even clock, each value held until the next. `unit` is the clock's."""
    assert data.times is not None
    dated = data.times[0].dtype.kind == "M"
    ticks = [times.astype(np.int64) / 1e6 if dated else times for times in data.times]
    size = _step_for(ticks)
    limits.check_shape(len(data.channels), int(sum(map(np.ptp, ticks)) / size), data.name)
    cases, clocks, rows = [], [], []
    for index, values in enumerate(data.cases):
        numbers = np.ceil(ticks[index] / size - 1e-3)
        steps = np.arange(numbers[0], numbers[-1] + 1)
        latest = np.searchsorted(numbers, steps, "right") - 1
        cases.append(np.ascontiguousarray(pd.DataFrame(values.T).ffill().to_numpy().T[:, latest]))
        clocks.append(np.rint(steps * size * 1e6).astype("M8[us]") if dated else steps * size)
        rows += [data.rows[index][:, latest]] if data.rows else []
    step = step_of(size, "s" if dated else unit)
    reading.clock = step or Step(1, "time unit")
    reading.note(
        "The file has a row only when something changes, so each value is held until its next "
        f"change, in steps of {reading.clock}."
    )
    return replace(data, cases=cases, times=clocks, step=step, rows=rows or None)


def _step_for(ticks: list[np.ndarray]) -> float:
    """Half the time between the quicker changes, so that their order and delays show.

    It is no finer than the stamps themselves, nor than memory allows.
    """
    intervals = np.concatenate([np.diff(own) for own in ticks])
    intervals = intervals[intervals > 0]
    multiples = intervals[:2000, None] / ROUND_STEPS
    whole = ((np.abs(multiples - np.rint(multiples)) < 1e-3) & (multiples > 0.5)).all(axis=0)
    least = max([intervals.sum() / max(_MOST_STEPS, len(intervals)), *ROUND_STEPS[whole]])
    wanted = ROUND_STEPS[np.quantile(intervals, 0.1) / 2 >= ROUND_STEPS].max(initial=0)
    return float(max(wanted, ROUND_STEPS[least <= ROUND_STEPS].min(initial=max(least, 86_400))))


def is_change_log(channels: Collection[np.ndarray], times: np.ndarray, starts: np.ndarray) -> bool:
    """Switches on an uneven clock, whose rows each change something or name just a few of them."""
    times = times[:_PROBED_ROWS]
    clock = read_clock(*np.split(times, starts[starts < _PROBED_ROWS][1:]))
    if len(times) < 10 or not (clock.uneven or len(clock.breaks) > 0.3 * len(times)):
        return False
    top = np.array([values[:_PROBED_ROWS] for values in channels])
    moved = pd.DataFrame(top.T).ffill().diff().abs().max(axis=1) > 0
    return are_switches(top) and bool(moved.mean() > 0.9 or np.isnan(top).mean() > 0.3)
