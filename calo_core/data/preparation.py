"""Preparing a data set: its channels, a period, a longer step, and windows."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError, require_count
from calo_core.data import limits
from calo_core.data.clock import (
    MONTHS,
    SECONDS,
    Step,
    exact_seconds,
    natural_step,
    parse_step,
    read_clock,
    seconds_of,
)
from calo_core.data.dataset import Dataset, events_at, lag_text
from calo_core.data.options import Options
from calo_core.data.precedent import TRIALS
from calo_core.data.trials import trial_spans, with_events
from calo_core.data.wording import counted, listed, moment

KEYWORDS = ("step", "channels", "period", "resample", "window", "stride", *TRIALS)

_FIRST_MONDAY = np.datetime64("1970-01-05", "us")
_MICROSECOND = np.timedelta64(1, "us")
_STEADY_BEAT = 0.6
"""The mean resultant length of stamps that are up to a quarter of a step off is 2 / pi."""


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
        data = _noted(data.select(channels=chosen), f"Channels chosen: {listed(chosen)}.")
    if options.period is not None:
        data = choose_period(data, *options.period)
    if options.resample is not None:
        data = resample(data, options.resample)
    if options.window is not None:
        data = cut_windows(data, options.window, options.stride)
    if options.events is not None:
        data = cut_trials(data, options)
    return replace(data, preparation=data.preparation | given)


def clock_of(data: Dataset, case: int) -> np.ndarray:
    """The times of a case, or its step numbers where there is no clock."""
    return np.arange(data.cases[case].shape[1]) if data.times is None else data.times[case]


def row_spans(rows: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """One case's `Dataset.rows`, for the groups of time points that begin at `firsts`."""
    first, last = np.where(rows > 0, rows, np.nan)
    spans = np.fmin.reduceat(first, firsts), np.fmax.reduceat(last, firsts)
    return np.nan_to_num(spans).astype(rows.dtype)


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
    return _noted(pieces(data, spans), f"Period chosen: {ends}.")


def resample(data: Dataset, step: str | int) -> Dataset:
    """Means over longer steps, each dated at its start. A channel of states keeps its commonest."""
    if data.origins is not None:
        raise CaloError(f"{data.name} is already cut into windows. Resample first, then cut.")
    data = _timed(data)
    if isinstance(step, Integral) or str(step).isdigit():
        require_count("resample", int(step))
        data, size = data.with_gaps_filled(), int(step)
        longer = Step(size, "step") if data.step is None else _times(data.step, size)
        bins = [_row_bins(data, case, size) for case in range(len(data.cases))]
        stamps = None
    else:
        longer = parse_step(str(step), "resample")
        bins, stamps = _clock_bins(data, longer, exact_seconds(str(step)))

    fields: dict[str, list] = {"cases": [], "times": [], "breaks": [], "skipped": []}
    for case, values in enumerate(data.cases):
        firsts = np.flatnonzero(np.r_[True, np.diff(bins[case]) != 0])
        means = _means(values, firsts)
        for row, name in enumerate(data.channels):
            if name in data.states:
                held = values[row] == np.arange(len(data.states[name]))[:, None]
                commonest = np.add.reduceat(held, firsts, axis=1, dtype=np.int64).argmax(axis=0)
                means[row] = np.where(np.isnan(means[row]), np.nan, commonest)
        fields["cases"].append(means)
        times = (clock_of(data, case) if stamps is None else stamps[case])[firsts]
        fields["times"].append(times if times.dtype.kind == "M" else times.astype(float))
        absent = np.diff(bins[case][firsts]) - 1
        if longer == Step(1, "day") and times.dtype.kind == "M":
            clock = read_clock(times)
            if clock.step == Step(1, "trading day"):
                absent[np.setdiff1d(np.arange(len(absent)), clock.breaks - 1)] = 0
        fields["breaks"].append(np.flatnonzero(absent) + 1)
        fields["skipped"].append(absent[absent > 0] * (stamps is not None))
        if data.row_labels is not None:
            lasts = np.r_[firsts[1:], values.shape[1]] - 1
            fields.setdefault("row_labels", []).append(data.row_labels[case][lasts])
        if data.events is not None:  # Each moves with its row, which rounding could part it from.
            own, events = clock_of(data, case), data.events[case]
            events = events[(events["time"] >= own[0]) & (events["time"] <= own[-1])]
            steps = np.searchsorted(own[firsts], events["time"], "right") - 1
            fields.setdefault("events", []).append(events_at(times[steps], events["kind"]))
        if data.rows is not None:
            fields.setdefault("rows", []).append(row_spans(data.rows[case], firsts))
    resampled = replace(data, step=longer, truth=None, **fields)  # type: ignore[arg-type]
    return _noted(resampled, f"Resampled to {longer}: each value is the mean from its time on.")


def _timed(data: Dataset) -> Dataset:
    """A clock that only counts rows, in seconds, or in its step's unit where that is longer."""
    if data.step is None or data.step.unit not in SECONDS:
        return data
    typed = data.preparation.get("step")
    stated = typed and parse_step(typed, "step") == data.step
    clocks = [clock_of(data, case) for case in range(len(data.cases))]
    if data.times and not (stated and clocks[0].dtype.kind != "M" and _interval(clocks) == 1):
        return data
    seconds = exact_seconds(typed if typed and stated else f"{data.step.size} {data.step.unit}")
    size = float(seconds / max(1, int(SECONDS[data.step.unit])))
    events = data.events and [events_at(one["time"] * size, one["kind"]) for one in data.events]
    return replace(data, times=[clock * size for clock in clocks], events=events)


def _means(values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    present = ~np.isnan(values)
    sums = np.add.reduceat(np.where(present, values, 0), firsts, axis=1)
    counts = np.add.reduceat(present, firsts, axis=1, dtype=np.int64)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def cut_windows(
    data: Dataset,
    length: int,
    stride: int | None = None,
    *,
    everywhere: bool = False,
    newest: bool = False,
) -> Dataset:
    """Cases of `length` steps. None reaches across a break or a change of class.

    With `everywhere`, and for a number, labels steer nothing: a window has that of its last row.
    A stretch that is too short for a window is then a case as it is. With `newest`, one more
    window ends on the last row of each stretch.
    """
    stride, by_row = stride or length, data.row_labels is not None
    stream = data if by_row and not everywhere else None
    kind = next(iter(data.label_kinds), "")
    everywhere, data = everywhere or (by_row and data.has_numbers), data.with_gaps_filled()
    runs = []
    for case, start, values in data.stretches():
        cuts = [0, values.shape[1]]
        if data.row_labels is not None and not everywhere:
            labels = _bridged(data.row_labels[case][start : start + values.shape[1]], values)
            cuts[1:1] = (np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()
        runs += [
            (case, start + low, start + high)
            for low, high in pairwise(cuts)
            if data.row_labels is None or everywhere or labels[low]
        ]
    firsts = [range(low, high - length + 1, stride) for _, low, high in runs]
    if not any(firsts):
        longest = max((high - low for _, low, high in runs), default=0)
        raise CaloError(
            f"A window of {length:,} steps doesn't fit into {data.name}: its longest stretch "
            f"without a gap or a change of label has {longest:,}. Choose a shorter window."
        )
    limits.check_shape(
        len(data.channels), length * sum(map(len, firsts)), f"{data.name} in windows"
    )
    cut = [
        (run, first)
        for run, starts in zip(runs, firsts, strict=True)
        for first in _with_last(starts, run[2] - length, newest) or [run[1]] * everywhere
    ]
    spans = [(case, first, min(first + length, high)) for (case, _, high), first in cut]
    origins = np.array([(case, low, high - low) for case, low, high in spans])
    windows = pieces(data, spans)
    if data.row_labels is not None and windows.row_labels is not None:
        pairs = zip(windows.row_labels, windows.cases, strict=True)
        ends = [_bridged(own, values)[-1] for own, values in pairs]
        if not everywhere:
            ends = [data.row_labels[case][low] for (case, low, _), _ in cut]
        windows = replace(windows, labels=np.array(ends), row_labels=None, stream=stream)
        windows = replace(windows, label_kind=kind)
    longest_runs = {} if everywhere else _longest_runs(data, runs)
    lost = {label: steps for label, steps in longest_runs.items() if steps < length}
    sources = np.full(len(cut), "") if windows.case_ids is None else windows.case_ids
    ids = [
        f"{source} from step {first}".strip()
        for source, (_, first) in zip(sources, cut, strict=True)
    ]
    if data.origins is not None:
        origins[:, 1] += data.origins[origins[:, 0], 1]
        origins[:, 0] = data.origins[origins[:, 0], 0]
    span = "" if data.step is None else f" ({lag_text(length, data.step)})"
    without = f", which leaves out class{'es' * (len(lost) > 1)} {listed(lost)}" if lost else ""
    return _noted(
        replace(
            windows, origins=origins, case_ids=np.array(ids), lost_classes=data.lost_classes | lost
        ),
        f"Cut into {counted(len(cut), 'window')} of {length:,} steps{span}, {stride:,} apart"
        f"{without}.",
    )


def _with_last(starts: range, last: int, wanted: bool) -> list[int]:
    return [*starts, last] if wanted and starts and starts[-1] != last else list(starts)


def cut_trials(data: Dataset, options: Options) -> Dataset:
    """A case around each event, with the event's kind as its class. None reaches across a break."""
    if data.origins is not None:
        raise CaloError(f"{data.name} is already cut. Cut trials from the whole recording.")
    data = data.with_gaps_filled()
    spans, kinds, cramped = trial_spans(data, options)
    length = spans[0][2] - spans[0][1]
    limits.check_shape(len(data.channels), length * len(spans), f"{data.name} in trials")
    trials = pieces(replace(data, row_labels=None, events=None), spans)
    sources = [""] * len(spans) if trials.case_ids is None else trials.case_ids
    ids = [f"{source} trial {number}".strip() for number, source in enumerate(sources, 1)]
    # Recordings that have a class of their own, such as a patient's, keep it.
    labels = np.array(kinds) if trials.labels is None else trials.labels
    origins = np.array([(case, first, length) for case, first, _ in spans])
    left = f" Left out for lack of room: {counted(cramped, 'event')}." if cramped else ""
    return _noted(
        replace(trials, labels=labels, origins=origins, case_ids=np.array(ids)),
        f"Cut into {counted(len(spans), 'trial')} of {length:,} steps, around the events "
        f"{listed(sorted(set(kinds)))}.{left}",
    )


def _longest_runs(data: Dataset, runs: Sequence[tuple[int, int, int]]) -> dict[str, int]:
    """By class, the steps of its longest (case, first time point, end)."""
    longest: dict[str, int] = {}
    for case, low, high in runs:
        if data.row_labels is not None:
            label = str(data.row_labels[case][low])
        else:
            label = "" if data.labels is None else str(data.labels[case])
        longest[label] = max(longest.get(label, 0), high - low)
    return {label: longest[label] for label in sorted(longest) if label}


def _noted(data: Dataset, note: str) -> Dataset:
    return replace(data, notes=[*data.notes, note])


def _bridged(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A row that only fills a gap has the label of the row before."""
    filler = (labels == "") & np.isnan(values).all(axis=0)
    return labels[np.maximum.accumulate(np.where(filler, 0, np.arange(len(labels))))]


def pieces(data: Dataset, spans: Sequence[tuple[int, int, int]]) -> Dataset:
    """A case for each (case, first time point, end)."""
    chosen = data.select(cases=[case for case, _, _ in spans])
    fields: dict[str, Any] = {
        "cases": [np.ascontiguousarray(data.cases[case][:, low:high]) for case, low, high in spans]
    }
    for name in ("times", "row_labels", "rows"):
        if (values := getattr(data, name)) is not None:
            fields[name] = [values[case][..., low:high] for case, low, high in spans]
    if data.breaks is not None:
        inside = [(data.breaks[c] > low) & (data.breaks[c] < high) for c, low, high in spans]
        pairs = list(zip(spans, inside, strict=True))
        fields["breaks"] = [data.breaks[case][kept] - low for (case, low, _), kept in pairs]
        if data.skipped is not None:
            fields["skipped"] = [data.skipped[case][kept] for (case, _, _), kept in pairs]
    if chosen.origins is not None:
        moved = np.array([(0, low, high - low) for _, low, high in spans])
        fields["origins"] = chosen.origins * [1, 1, 0] + moved
    return replace(chosen, **fields)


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


def _times(step: Step, factor: int) -> Step:
    if step.unit in SECONDS:
        return natural_step(step.size * factor * SECONDS[step.unit])
    return Step(step.size * factor, step.unit)


def _row_bins(data: Dataset, case: int, size: int) -> np.ndarray:
    """Bins of `size` rows that start afresh, and skip a number, after each break."""
    breaks = [] if data.breaks is None else data.breaks[case].tolist()
    bins, first = [], 0
    for length in np.diff([0, *breaks, data.cases[case].shape[1]]):
        bins.append(first + np.arange(length) // size)
        first = bins[-1][-1] + 2
    return np.concatenate(bins)


def _clock_bins(
    data: Dataset, step: Step, exact: Fraction
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Per case and row, the number of its step and the time at which that step starts."""
    own, wanted = seconds_of(data.step), float(exact)
    if own is None:
        raise CaloError(
            f"{data.name} has no clock with a unit. Resample by a number of rows, or give its step."
        )
    if wanted < 0.9 * own:
        raise CaloError(
            f"{data.name} has a row every {data.step}, so steps of {step} would be made up. "
            "Choose a longer step."
        )
    bins, stamps = [], []
    clocks = [clock_of(data, case) for case in range(len(data.cases))]
    dated = clocks[0].dtype.kind == "M"
    # Plain numbers are in the unit in which their usual interval is the data's step.
    scale = 1.0 if dated else own / _interval(clocks)
    # Both are rounded, the step by up to a thousandth, which would add up along the clock.
    scale = next((unit for unit in SECONDS.values() if abs(scale / unit - 1) < 2e-3), scale)
    for times in clocks:
        if dated and step.unit in MONTHS:
            size = max(1, round(step.size * MONTHS[step.unit]))
            numbers = times.astype("M8[M]").astype(np.int64) // size
            starts = (numbers * size).astype("M8[M]").astype("M8[us]")
        elif dated:
            # Counted from a step's start nearby, since floats blur the microseconds of decades.
            width = exact * 10**6
            lead = float(int((times[0] - _FIRST_MONDAY) // _MICROSECOND) % width)
            numbers = _step_numbers(((times - times[0]) / _MICROSECOND + lead) / 1e6, own, wanted)
            starts = times[0] + np.rint(numbers * float(width) - lead).astype("m8[us]")
        else:
            numbers = _step_numbers(times * scale, own, wanted)
            starts = numbers * wanted / scale
        bins.append(numbers)
        stamps.append(starts)
    return bins, stamps


def _step_numbers(seconds: np.ndarray, own: float, wanted: float) -> np.ndarray:
    """Stamps that scatter round a steady beat count as on it: 00:59:58 is the reading of 01:00."""
    rows = max(round(wanted / own), 1)
    if abs(wanted / rows / own - 1) < 0.02:  # A step measured from such stamps is a little off too.
        own = wanted / rows
    beat = np.exp(2j * np.pi * seconds / own).mean()
    if abs(beat) > _STEADY_BEAT:
        phase = np.angle(beat) / (2 * np.pi) * own
        steady = np.rint((seconds - phase) / own) * own + phase
        scatter = np.quantile(np.abs(seconds - steady), 0.9)
        seconds = steady - (phase if abs(phase) <= 2 * scatter + 1e-3 * own else 0)
    return np.floor(seconds / wanted + 1e-6).astype(np.int64)


def _interval(clocks: list[np.ndarray]) -> float:
    step = read_clock(*(clock.astype(float) for clock in clocks)).step
    return 1.0 if step is None else step.size
