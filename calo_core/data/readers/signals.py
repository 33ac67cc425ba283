"""Channels that each have a rate of their own, on the clock of the fastest."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from calo_core.data import limits
from calo_core.data.clock import Clock, even_times, natural_step, read_clock
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.parsing.names import distinct
from calo_core.data.readers.stored import Variable
from calo_core.data.wording import counted, listed


def one_recording(signals: Sequence[Variable], name: str, reading: Reading) -> Dataset:
    """A slower channel is missing between its readings, and none of them comes early."""
    step = min(signal.step for signal in signals)
    starts = [signal.start for signal in signals if signal.start is not None]
    start = min(starts) if len(starts) == len(signals) else None
    limits.check_shape(1, sum(signal.shape[0] for signal in signals), name)
    alike = {(s.shape, s.step, s.start, *s.resumes.items()): s for s in signals}
    places = {key: _places(signal, start, step) for key, signal in alike.items()}
    paused = any(signal.resumes for signal in signals)
    ticks = np.unique(np.concatenate(list(places.values()))) if paused else None
    length = max(own[-1] for own in places.values()) + 1 if ticks is None else len(ticks)
    limits.check_shape(len(signals), length, name)
    values = np.empty((len(signals), length))
    for row, s in zip(values, signals, strict=True):
        if s.shape[0] == length:
            row[:] = s.read()
        else:
            own, row[:] = places[s.shape, s.step, s.start, *s.resumes.items()], np.nan
            row[own if ticks is None else ticks.searchsorted(own)] = s.read()

    channels = distinct([signal.title for signal in signals])
    reading.decide(f"The file states that its readings are {natural_step(step)} apart.")
    if slower := [f"{s.title} ({natural_step(s.step)})" for s in signals if s.step > step * 1.001]:
        reading.note(f"Read less often, and so missing between their readings: {listed(slower)}.")
    clock = Clock(natural_step(step))
    if ticks is not None:
        clock = read_clock(ticks * step, unit="s")
        pauses = counted(len(clock.breaks), "time")
        reading.note(f"The recording pauses {pauses}. None is closed up.")
    times = even_times(length if ticks is None else ticks, step, start)
    units = {c: signal.unit for c, signal in zip(channels, signals, strict=True) if signal.unit}
    return Dataset([values], channels, name=name, units=units, **clock.fields([times]))


def _places(signal: Variable, start: np.datetime64 | None, step: float) -> np.ndarray:
    """For each reading, the first tick of the common clock that is not before it."""
    seconds = np.arange(signal.shape[0]) * signal.step
    for row, end in pairwise([*signal.resumes, len(seconds)]):
        seconds[row:end] += signal.resumes[row] - seconds[row]
    if start is not None:
        seconds += (signal.start - start) / np.timedelta64(1, "s")
    return np.ceil(seconds / step - 1e-6).astype(np.int64)
