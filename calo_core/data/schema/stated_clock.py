"""A stated rate beside the stamps: which of the two times the rows, and whether they agree."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from calo_core.data.clock import (
    MONTHS,
    SECONDS,
    Clock,
    even_times,
    natural_step,
    read_clock,
    seconds_of,
)
from calo_core.data.decisions import Reading

_AGREEING, _ROUGHLY = 0.02, 0.1
_LONGEST_BURST = 100
"""In steps. A radio or a buffer hands over fewer readings at once, so a longer wait is a pause."""


def stamped(
    cases: list[np.ndarray], unit: str | None, stated: float | None, column: str, reading: Reading
) -> tuple[list[np.ndarray], Clock]:
    """The cases' times and their clock. `unit` is that of the stamps, and `stated` in seconds."""
    clock = read_clock(*cases, unit=unit)
    if not stated:
        return cases, clock
    times, starts = np.concatenate(cases), np.cumsum([0, *map(len, cases[:-1])])
    step, size = natural_step(stated), clock.step.size if clock.step else 1.0
    # Numbers without a unit are in whichever agrees best.
    units = np.array(list(SECONDS.values()))
    own = seconds_of(clock.step) or size * units[np.abs(np.log(size * units / stated)).argmin()]
    ticks = np.diff(times) / np.timedelta64(1, "s") if times.dtype.kind == "M" else np.diff(times)
    within = ~np.isin(np.arange(1, len(times)), starts)
    jumpy = clock.uneven or (ticks[within] == 0).any()
    ragged = jumpy or len(clock.breaks) > len(times) / 50
    if abs(own / stated - 1) < _AGREEING and not jumpy:
        monthly = clock.step and clock.step.unit in MONTHS
        return cases, clock if monthly else replace(clock, step=step)
    for scale in [1.0] if times.dtype.kind == "M" else units if ragged else []:
        pauses = within & (ticks * scale > max(_LONGEST_BURST * stated, 1.5))
        going = ticks[within & ~pauses] * scale
        if ragged and len(going) and abs(going.mean() / stated - 1) < _ROUGHLY:
            reading.note(
                f"The file states that its rows are {step} apart, but the stamps of {column} come "
                "unevenly. The stated rate was used."
            )
            breaks = np.flatnonzero(pauses) + 1
            firsts = np.union1d(starts, breaks)
            parts: list[np.ndarray] = []
            for first, end in pairwise([*firsts, len(times)]):
                begun = times[first] if first in starts else max(times[first], parts[-1][-1])
                parts.append(even_times(end - first, stated / scale, begun))
            steady = np.concatenate(parts) if parts[0].dtype == times.dtype else times
            return np.split(steady, starts[1:]), Clock(step, breaks, 0 * breaks)
    reading.doubt(
        f"The file states that its rows are {step} apart, but by {column} they are "
        f"{clock.step or 'one step'} apart. The stamps were used."
    )
    return cases, clock
