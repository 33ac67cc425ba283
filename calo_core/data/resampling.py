"""Means over a longer step, without drift at any rate."""

from dataclasses import replace
from fractions import Fraction
from numbers import Integral

import numpy as np

from calo_core.base.errors import CaloError, require_count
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
from calo_core.data.dataset import Dataset, events_at
from calo_core.data.pieces import clock_of, noted

_FIRST_MONDAY = np.datetime64("1970-01-05", "us")
_MICROSECOND = np.timedelta64(1, "us")
_STEADY_BEAT = 0.6
"""The mean resultant length of stamps that are up to a quarter of a step off is 2 / pi."""


def row_spans(rows: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """One case's `Dataset.rows`, for the groups of time points that begin at `firsts`."""
    first, last = np.where(rows > 0, rows, np.nan)
    spans = np.fmin.reduceat(first, firsts), np.fmax.reduceat(last, firsts)
    return np.nan_to_num(spans).astype(rows.dtype)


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
    return noted(resampled, f"Resampled to {longer}: each value is the mean from its time on.")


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
