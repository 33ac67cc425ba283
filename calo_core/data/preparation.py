"""Preparing a data set: its channels, a period, a longer step, and windows."""

from dataclasses import replace
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import (
    parse_step,
)
from calo_core.data.dataset import Dataset
from calo_core.data.options import Options
from calo_core.data.pieces import clock_of, noted, pieces
from calo_core.data.precedent import TRIALS
from calo_core.data.resampling import resample
from calo_core.data.trials import cut_trials, with_events
from calo_core.data.windows import cut_windows
from calo_core.data.wording import listed, moment

KEYWORDS = ("step", "channels", "period", "resample", "window", "stride", *TRIALS)


def prepare(data: Dataset, options: Options) -> Dataset:
    """Apply the options in the order of `KEYWORDS`, and record them with the data."""
    given = {name: value for name in KEYWORDS if (value := getattr(options, name)) is not None}
    if not given:
        return data
    if options.step is not None:
        stated = data.preparation | {"step": options.step}
        data = replace(data, step=parse_step(options.step, "step"), preparation=stated)
    if options.events is not None:
        data = with_events(data, options.events)
    if options.channels is not None:
        chosen = [
            name for name in dict.fromkeys(map(str, options.channels)) if name != options.events
        ]
        if not chosen:
            raise CaloError("No channel is chosen. Choose at least one.")
        data = noted(data.select(channels=chosen), f"Channels chosen: {listed(chosen)}.")
    if options.period is not None:
        data = choose_period(data, *options.period)
    if options.resample is not None:
        data = resample(data, options.resample)
    if options.window is not None:
        data = cut_windows(data, options.window, options.stride)
    if options.events is not None:
        data = cut_trials(data, options)
    return replace(data, preparation=data.preparation | given)


def choose_period(data: Dataset, start: Any, end: Any) -> Dataset:
    """Both ends count, and an end such as "2024-03" takes in the whole of that month."""
    dated = clock_of(data, 0).dtype.kind == "M"
    first, last = _bound(start, dated, end=False), _bound(end, dated, end=True)
    spans = []
    for case in range(len(data.cases)):
        times = clock_of(data, case)
        low = 0 if first is None else int(np.searchsorted(times, first))
        high = len(times) if last is None else int(np.searchsorted(times, last, "right"))
        if high > low:
            spans.append((case, low, high))
    if not spans:
        times = clock_of(data, 0)
        raise CaloError(
            f"{data.name} has no rows in that period. It runs from {moment(times[0])} to "
            f"{moment(times[-1])}."
        )
    ends = f"{'the start' if start is None else start} to {'the end' if end is None else end}"
    return noted(pieces(data, spans), f"Period chosen: {ends}.")


def _bound(typed: Any, dated: bool, end: bool) -> Any:
    if typed is None:
        return None
    import pandas as pd

    try:
        if not dated:
            return float(typed)
        if isinstance(typed, str):
            pd.to_datetime(typed, format="ISO8601")  # 01/02/2024 would be a guess.
            typed = pd.Period(typed).end_time if end else pd.Period(typed).start_time
        return pd.Timestamp(typed).tz_localize(None).to_datetime64().astype("M8[us]")
    except (TypeError, ValueError):
        form = "a date such as 2024-01-31 or 2024-01-31 12:00" if dated else "a number"
        raise CaloError(f"An end of the period must be {form}, not {typed!r}.") from None
