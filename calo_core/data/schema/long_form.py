"""Long form: a row for each reading, with its time, its channel's name and its value."""

import numpy as np
import pandas as pd

from calo_core.data import limits
from calo_core.data.clock import ROUND_STEPS, natural_step
from calo_core.data.decisions import Reading
from calo_core.data.kinds import is_empty, is_whole
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.cells import read_numbers
from calo_core.data.parsing.table import Codes, Table
from calo_core.data.schema.accounting import count_numbers, is_many
from calo_core.data.schema.change_log import are_switches
from calo_core.data.schema.codes import combined
from calo_core.data.schema.ordering import rise
from calo_core.data.schema.rows import Rows
from calo_core.data.schema.states import MOST_STATES, as_states
from calo_core.data.wording import counted, listed


def value_columns(table: Table, columns: list[str], series: np.ndarray) -> list[str]:
    """Those that hold readings, with the likeliest first. Others only describe their channel."""

    def varies(column: str) -> bool:
        values = table.numbers[column] if column in table.numbers else table.codes(column).rows
        each = pd.Series(values).groupby(series)
        graded = is_whole(values) and any(word in column.lower() for word in names.GRADE)
        return bool((each.min() < each.max()).any()) and not graded

    named = [column for column in columns if names.suggests(column, names.VALUE)]
    if len(named) > 1:
        named.sort(
            key=lambda c: (not varies(c), -count_numbers([table.numbers.get(c, np.zeros(1))]))
        )
    others = [column for column in columns if column not in named[:1] and varies(column)]
    return [*named[:1], *others] or columns


def widen(
    rows: Rows, tag: str, columns: list[str], options: Options, reading: Reading
) -> tuple[dict[str, np.ndarray], dict[str, tuple[str, ...]], np.ndarray]:
    """The channels, their states and each step's rows. `rows`, sorted, is left with one a step."""
    table, times, tags, series = rows.table, rows.times, rows.table.codes(tag), rows.series
    readings = {column: _readings(table, column, tags) for column in columns}
    moments = np.zeros(table.length, np.int64)
    if times is not None:
        moments = np.cumsum(np.r_[False, times[1:] != times[:-1]])
    # Under stamps that are coarser than the sampling, a channel's readings follow in file order.
    places = np.zeros_like(moments)
    if times is None or not rise(times, series):
        places = pd.Series(series).groupby(combined(series, moments)).cumcount().to_numpy()
    logged = times is None or _logs_changes(times, series, readings[columns[0]][0])
    if times is not None and not logged and options.repeats != "all":
        times = _on_one_clock(own := times, series, rows.groups, reading)
        if times is not own:
            moments, places = np.unique(times, return_inverse=True)[1], 0 * places
    keys = rows.groups.astype(np.int64) * (moments.max() + 1) + moments
    if places.any():
        keys = np.unique(keys, return_inverse=True)[1] * (places.max() + 1) + places
    _, firsts, steps = np.unique(keys, return_index=True, return_inverse=True)
    limits.check_shape(len(tags.texts) * len(columns), len(firsts), table.name)

    channels, states = {}, {}
    plain = columns[0] if len(columns) == 1 or names.suggests(columns[0], names.VALUE) else None
    for column, (values, words) in readings.items():
        wide = np.full((len(tags.texts), len(firsts)), np.nan)
        filled = ~np.isnan(values)
        wide[tags.rows[filled], steps[filled]] = values[filled]  # The last of several stays.
        for code, text in enumerate(tags.texts.tolist()):
            name = (text or "(no name)") + ("" if column == plain else f" {column}")
            if column == columns[0] or not is_empty(wide[code]):
                channels[name] = wide[code]
            if code in words:
                states[name] = words[code]
    reading.decide(f"Long form: {tag} names the channel of each reading in {listed(columns)}.")
    if times is not rows.times and (extra := table.length - combined(steps, tags.rows).max() - 1):
        reading.note(
            f"Replaced by a later one of the same channel and step: {counted(extra, 'reading')}."
        )
    spans = pd.Series(rows.numbers).groupby(steps).agg(["min", "max"]).to_numpy().T
    rows.times = times
    rows.keep(firsts)
    return channels, states, spans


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
    paces = intervals[intervals > 0].groupby(series[intervals > 0]).agg(["median", "size"])
    if per_case < 2 or paces.empty:
        return times
    # The typical pace, or a quicker channel's where that would lose too many of its readings.
    own, counts = paces["median"].to_numpy(), paces["size"].to_numpy()
    for step in (np.median(own), *np.sort(own[own < np.median(own)])[::-1]):
        if not is_many(counts @ np.where(own < 0.8 * step, 1 - own / step, 0), len(times)):
            break
    if not dated:
        step = float(f"{step:.2g}")
        reading.note(f"The channels have times of their own, and were put on steps of {step:g}.")
        return _next_ticks(ticks / step, series) * step
    nearest = ROUND_STEPS[np.abs(np.log(ROUND_STEPS * 1e6 / step)).argmin()] * 1e6
    step = int(nearest if abs(nearest / step - 1) < 0.2 else float(f"{step:.2g}"))
    reading.note(
        "The channels have times of their own. Each reading was moved on to the next step of "
        f"{natural_step(step / 1e6)}, so none is used before it was taken."
    )
    first = ticks.min() // step * step  # Floats would blur the microseconds of decades.
    return (first + _next_ticks((ticks - first) / step, series).astype(int) * step).astype("M8[us]")


def _next_ticks(steps: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Stamps that scatter round the ticks count as on them, or half would come a step late."""
    off = pd.Series(steps - np.rint(steps)).groupby(series)
    early, late = off.transform("min"), off.transform("max")
    scattered = early.between(-0.3, 0, "neither") & late.between(0, 0.3, "neither")
    return np.where(scattered, np.rint(steps), np.ceil(steps - 1e-9))
