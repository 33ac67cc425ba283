"""Long form: a row for each reading, with its time, its channel's name and its value."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from calo_core.data import limits
from calo_core.data.clock import ROUND_STEPS, natural_step
from calo_core.data.decisions import Reading
from calo_core.data.parsing import names
from calo_core.data.parsing.cells import read_numbers
from calo_core.data.parsing.table import Codes, Table
from calo_core.data.schema.change_log import are_switches
from calo_core.data.schema.codes import combined
from calo_core.data.schema.states import MOST_STATES, as_states
from calo_core.data.wording import counted, listed


class Wide(NamedTuple):
    channels: dict[str, np.ndarray]
    states: dict[str, tuple[str, ...]]
    steps: np.ndarray
    """Per row of the table, the step that it went to."""
    times: np.ndarray | None


def widen(
    table: Table,
    tag: str,
    columns: list[str],
    times: np.ndarray | None,
    groups: np.ndarray,
    reading: Reading,
) -> Wide:
    """The table's rows are sorted by case and time."""
    tags = table.codes(tag)
    columns = [column for column in columns if names.suggests(column, names.VALUE)][:1] or columns
    series = combined(groups, tags.rows)
    readings = {column: _readings(table, column, tags) for column in columns}
    if times is None:
        moments = pd.Series(series).groupby(series).cumcount().to_numpy()
    else:
        if not _logs_changes(times, series, readings[columns[0]][0]):
            times = _on_one_clock(times, series, groups, reading)
        moments = np.cumsum(np.r_[False, times[1:] != times[:-1]])
    rows = combined(groups, moments)
    length = int(rows.max()) + 1
    limits.check_shape(len(tags.texts) * len(columns), length, table.name)

    channels, states = {}, {}
    for column, (values, words) in readings.items():
        wide = np.full((len(tags.texts), length), np.nan)
        filled = ~np.isnan(values)
        wide[tags.rows[filled], rows[filled]] = values[filled]  # The last of several stays.
        for code, text in enumerate(tags.texts.tolist()):
            name = (text or "(no name)") + (f" {column}" if len(columns) > 1 else "")
            channels[name] = wide[code]
            if code in words:
                states[name] = words[code]
    reading.decide(f"Long form: {tag} names the channel of each reading in {listed(columns)}.")
    if extra := table.length - (combined(rows, tags.rows).max() + 1):
        reading.note(
            f"Replaced by a later one of the same channel and step: {counted(extra, 'reading')}."
        )
    firsts = np.unique(rows, return_index=True)[1]
    return Wide(channels, states, rows, None if times is None else times[firsts])


def _readings(table: Table, column: str, tags: Codes) -> tuple[np.ndarray, dict[int, tuple]]:
    """Each row's number or code, and by tag whose readings are words, those words."""
    if column not in table.texts:
        return table.numbers[column], {}
    texts = table.texts[column]
    values = table.numbers[column] if column in table.numbers else read_numbers(texts, ".").values
    lost = np.bincount(tags.rows, np.isnan(values), len(tags.texts))
    worded = np.flatnonzero(lost > 0.9 * np.bincount(tags.rows, minlength=len(tags.texts)))
    words, codes = {}, table.codes(column) if len(worded) else tags
    for tag in worded.tolist():
        own = tags.rows == tag
        used, numbers = np.unique(codes.rows[own], return_inverse=True)
        found = as_states(Codes(numbers, codes.texts[used]))
        if 0 < len(found[1]) <= MOST_STATES:
            values[own], words[tag] = found
    return values, words


def _logs_changes(times: np.ndarray, series: np.ndarray, values: np.ndarray) -> bool:
    """Whether the channels are mostly switches, whose rows come at no steady pace."""
    top = pd.DataFrame({"time": times[:20_000].astype(float), "value": values[:20_000]})
    each = top.groupby(series[:20_000])
    intervals = each["time"].diff()
    usual = intervals.groupby(series[:20_000]).transform("median")
    steady = ((intervals - usual).abs() <= 0.2 * usual).sum() > 0.6 * intervals.count()
    return not steady and are_switches(own.to_numpy() for _, own in each["value"])


def _on_one_clock(
    times: np.ndarray, series: np.ndarray, groups: np.ndarray, reading: Reading
) -> np.ndarray:
    """Where each channel has times of its own, move every reading on to the next common step."""
    moments = 1 + np.count_nonzero((times[1:] != times[:-1]) | (groups[1:] != groups[:-1]))
    per_case = (series.max() + 1) / (groups.max() + 1)
    if len(times) / moments > min(0.5 * per_case, 1.5) and len(times) > 1.05 * moments:
        return times
    dated = times.dtype.kind == "M"
    ticks = times.astype(np.int64) if dated else times
    intervals = pd.Series(ticks).groupby(series).diff()
    step = intervals[intervals > 0].groupby(series[intervals > 0]).median().median()
    if per_case < 2 or not step > 0:
        return times
    if not dated:
        step = float(f"{step:.2g}")
        reading.note(f"The channels have times of their own, and were put on steps of {step:g}.")
        return np.ceil(ticks / step - 1e-9) * step
    nearest = ROUND_STEPS[np.abs(np.log(ROUND_STEPS * 1e6 / step)).argmin()] * 1e6
    step = int(nearest if abs(nearest / step - 1) < 0.2 else float(f"{step:.2g}"))
    reading.note(
        "The channels have times of their own. Each reading was moved on to the next step of "
        f"{natural_step(step / 1e6)}, so none is used before it was taken."
    )
    return (-(-ticks // step) * step).astype("M8[us]")
