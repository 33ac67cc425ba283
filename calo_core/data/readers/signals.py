"""Channels that each have a rate of their own, on the clock of the fastest."""

from collections.abc import Sequence

import numpy as np

from calo_core.data import limits
from calo_core.data.clock import even_times, natural_step
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.parsing.names import distinct
from calo_core.data.readers.stored import Variable
from calo_core.data.wording import listed


def one_recording(signals: Sequence[Variable], name: str, reading: Reading) -> Dataset:
    """A slower channel is missing between its readings, and none of them comes early."""
    step = min(signal.step for signal in signals)
    starts = [signal.start for signal in signals if signal.start is not None]
    start = min(starts) if len(starts) == len(signals) else None
    delays = [0.0 if start is None else (s.start - start) / np.timedelta64(1, "s") for s in signals]
    ends = (delay + (s.shape[0] - 1) * s.step for delay, s in zip(delays, signals, strict=True))
    length = int(np.ceil(max(ends) / step - 1e-6)) + 1
    limits.check_shape(len(signals), length, name)
    values = np.empty((len(signals), length))
    for row, delay, signal in zip(values, delays, signals, strict=True):
        if signal.shape[0] == length:
            row[:] = signal.read()
        else:
            places = (delay + np.arange(signal.shape[0]) * signal.step) / step
            row[:] = np.nan
            row[np.ceil(places - 1e-6).astype(np.int64)] = signal.read()

    channels = distinct([signal.title for signal in signals])
    reading.clock = natural_step(step)
    reading.decide(f"The file states that its readings are {reading.clock} apart.")
    if slower := [f"{s.title} ({natural_step(s.step)})" for s in signals if s.step > step * 1.001]:
        reading.note(f"Read less often, and so missing between their readings: {listed(slower)}.")
    return Dataset(
        [values],
        channels,
        name=name,
        times=[even_times(length, step, start)],
        step=reading.clock,
        units={c: signal.unit for c, signal in zip(channels, signals, strict=True) if signal.unit},
    )
