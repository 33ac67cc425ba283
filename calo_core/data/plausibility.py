"""A last look at every reading, whatever the format. What is implausible becomes a question."""

from dataclasses import replace
from itertools import compress

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import SECONDS, read_clock
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.health import shared_period, unusable_channels
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.pieces import clock_of, pieces
from calo_core.data.wording import counted, listed, moment

_FEWEST_STEPS = 20
_PROBED_STEPS = 2000
_FAR = 20
"""Times the range of the later readings. A start-up transient or a spike stays well below it."""
_MANY_LOST = 0.2


def checked(data: Dataset, options: Options, reading: Reading, from_file: bool) -> Dataset:
    """The data as the options' answers have it. Raises `Ambiguous` for the first open doubt.

    Data that a program hands over has no layout that could be misread, and a precedent has been
    through these questions.
    """
    if options.skip_rows:
        spans = [(n, options.skip_rows, case.shape[1]) for n, case in enumerate(data.cases)]
        if any(first >= end for _, first, end in spans):
            raise CaloError(f"{data.name} has no rows after its first {options.skip_rows:,}.")
        data = pieces(data, spans)
        reading.note(f"Left out at the start, as no readings: {counted(options.skip_rows, 'row')}.")
    if options.unfold and "unfold" not in reading.settings:
        data = _rows_joined(data, reading)
    if options.ignore:
        # Names the one that isn't there. A column that is no channel anyway is left out already.
        data.select(channels=[name for name in options.ignore if name not in reading.roles])
        if not (kept := [name for name in data.channels if name not in options.ignore]):
            raise CaloError(f"No channel of {data.name} is left. Leave out fewer.")
        data = data.select(channels=kept)
        reading.note(f"Left out as asked: {listed(options.ignore)}.")
    if options.like is not None:
        return data
    top = data.cases[0][:, :_PROBED_STEPS]
    if from_file and top.shape[1] >= _FEWEST_STEPS:
        if options.skip_rows is None:
            _ask_about_first_row(data, top)
        if options.unfold is None and options.transpose is None:
            _ask_about_fold(data, top)
        if options.channels is None and options.ignore is None:
            data = _without_timers(data, top, reading)
            _ask_about_channels(data, options, reading)
    if from_file and options.label is None:
        _ask_about_label(data, reading)
    if options.trim or (options.trim, options.period, options.channels) == (None,) * 3:
        return _in_shared_period(data, options, reading)
    return data


def _in_shared_period(data: Dataset, options: Options, reading: Reading) -> Dataset:
    if (shared := shared_period(data)) is None:
        return data
    (first, last, count), clock = shared, clock_of(data, 0)
    period = (
        f"{moment(clock[first])} to {moment(clock[last])}, which {count:,} of the "
        f"{len(data.channels):,} channels share"
    )
    # Cutting loses readings, so it is done only where a graph would lose most channels instead.
    trim = options.trim or 2 * len(unusable_channels(data)) > len(data.channels)
    reading.decide(trim=trim)
    if not trim:
        reading.note(f"All of the time was kept. Most channels have less of it: {period}.")
        return data
    reading.doubt(f"Most channels start late or end early, so only a period was kept: {period}.")
    return pieces(data, [(0, first, last + 1)])


def _ask_about_first_row(data: Dataset, top: np.ndarray) -> None:
    low, high = np.fmin.reduce(top[:, 1:], axis=1), np.fmax.reduce(top[:, 1:], axis=1)
    far = (np.maximum(top[:, 0] - high, low - top[:, 0]) > _FAR * (high - low)) & (high > low)
    if far.any():
        row = int(far.argmax())
        raise Ambiguous(
            f"The first row of {data.name} lies far outside the rest in "
            f"{listed(np.array(data.channels)[far], 3)}: {top[row, 0]:.10g}, and then "
            f"{low[row]:.6g} to {high[row]:.6g}. Is it a reading?",
            "skip_rows",
            {"No, leave it out": 1, "Yes, keep it": 0},
        )


def _ask_about_fold(data: Dataset, top: np.ndarray) -> None:
    """In one series that is wrapped into rows, a row's first cell follows the last one above."""
    top = top[:, ~np.isnan(top).any(axis=0)]
    if len(top) < 4 or top.shape[1] < _FEWEST_STEPS:
        return
    beside = np.abs(np.diff(top, axis=0)).mean(axis=1)
    wrapped = np.abs(top[0, 1:] - top[-1, :-1]).mean()
    unwrapped = np.abs(top[0] - top[-1]).mean()
    down = np.abs(np.diff(top)).mean()
    if max(wrapped, beside.max()) < 3 * np.median(beside) and wrapped < 0.7 * min(unwrapped, down):
        raise Ambiguous(
            f"In {data.name}, {data.channels[0]} to {data.channels[-1]} continue each other, and "
            "each row continues the one above. What are they?",
            "unfold",
            {"One series, written in rows": True, "Separate channels": False},
        )


def _rows_joined(data: Dataset, reading: Reading) -> Dataset:
    """The channels as one, read from left to right and then down."""
    count = len(data.channels)
    joined = Dataset([case.T.reshape(1, -1) for case in data.cases], ["value"], data.labels)
    reading.decide("The channels were read as one series, row by row.", unfold=True)
    if data.times is not None and data.breaks is None and len(data.times[0]) > 1:
        share = np.median(np.diff(data.times[0])) / count * np.arange(count)
        times = [(own[:, None] + share).reshape(-1) for own in data.times]
        step = read_clock(times[0]).step if times[0].dtype.kind == "M" else None
        joined = replace(joined, times=times, step=step)
    kept = ("name", "case_ids", "subjects", "splits", "notes", "reading")
    return replace(joined, **{name: getattr(data, name) for name in kept})


def _without_timers(data: Dataset, top: np.ndarray, reading: Reading) -> Dataset:
    """A column that counts the clock's own seconds, minutes or days leaves nothing to ask."""
    if data.times is None or data.times[0].dtype.kind != "M":
        return data
    seconds = np.diff(data.times[0][:_PROBED_STEPS]) / np.timedelta64(1, "s")
    paced = (np.abs(unit * np.diff(top) - seconds) < 0.02 * seconds for unit in SECONDS.values())
    timers = list(compress(data.channels, np.any([own.mean(1) > 0.98 for own in paced], axis=0)))
    if not 0 < len(timers) < len(data.channels):
        return data
    reading.roles |= {name: "another time" for name in timers if name in reading.roles}
    reading.note(f"Not channels, as they only count the time: {listed(timers)}.")
    return data.select(channels=[name for name in data.channels if name not in timers])


def _ask_about_channels(data: Dataset, options: Options, reading: Reading) -> None:
    steps = np.diff(data.cases[0][:, :_PROBED_STEPS])
    usual = np.median(steps[:, :101], axis=1, keepdims=True)
    even = (np.abs(steps - usual) <= 0.02 * usual).mean(axis=1) > 0.95
    clocks = list(compress(data.channels, even & (usual[:, 0] > 0)))
    if clocks and data.times is None and clocks[0] in reading.roles and len(data.channels) > 1:
        if options.time is not None:
            return
        raise Ambiguous(
            f"In {data.name}, {clocks[0]} rises in even steps, as a clock does. What is it?",
            "time",
            {"The time": [clocks[0]], "A channel": False},
        )
    doubts = dict.fromkeys(clocks, "rises in even steps, as a clock does")
    for name, (share, example) in reading.lost.items():
        if share > _MANY_LOST and name in data.channels and options.missing is None:
            doubts[name] = f"has no plain number in {share:.0%} of its cells, such as {example!r}"
    if doubts and len(doubts) < len(data.channels):
        them = "it" if len(doubts) == 1 else "them"
        raise Ambiguous(
            f"In {data.name}, {listed((f'{name} {doubt}' for name, doubt in doubts.items()), 3)}. "
            f"What is to be done with {them}?",
            "ignore",
            {f"Leave {them} out": list(doubts), f"Keep {them}": []},
        )
    for name, doubt in doubts.items():
        reading.doubt(f"{name} {doubt}.")


def _ask_about_label(data: Dataset, reading: Reading) -> None:
    """A column that was only guessed to be the label, and runs the same course in every case."""
    column, labels = reading.settings.get("label"), data.row_labels
    if not column or labels is None or len(labels) < 3 or names.suggests_label(column):
        return
    if all(np.array_equal(labels[0], other) for other in labels[1:]):
        raise Ambiguous(
            f"In {data.name}, {column} changes with time alone: it runs the same course in every "
            "case. Is it the class?",
            "label",
            {"No": False, "Yes": column},
        )
