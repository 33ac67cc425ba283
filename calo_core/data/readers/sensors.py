"""One recording that was saved as a file for each sensor."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.clock import even_times
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.options import Options
from calo_core.data.origins import Origins
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.readers.frames import frame_table
from calo_core.data.schema.folded import VALUE
from calo_core.data.schema.layout import lay_out
from calo_core.data.schema.timing import find_timing

_CLOCKS = names.STEADY_TIME | names.COUNTER
_PROBED_FILES = 20


def is_one_recording(tables: list[Table], origins: Origins, options: Options) -> bool:
    """Whether the files hold channels of one recording, and not cases."""
    if len(tables) == 1 or options.files is not None:
        return len(tables) > 1 and options.files == "channels"
    shared = [column for column in tables[0].order if all(column in t.order for t in tables)]
    measured = (c for c in shared if c in tables[0].numbers and not names.suggests_time(c))
    if shared and all(names.suggests(column, _CLOCKS) for column in measured):
        return True
    keyed = any(map(names.suggests_label, shared)) or options.label or options.like
    if origins.labels or origins.splits or keyed or not _share_their_dates(tables, options):
        return False
    if len({table.step for table in tables}) > 1:
        return True
    raise Ambiguous(
        f"The {len(tables):,} files have the same dates and the same columns. What are they?",
        "files",
        {
            "Channels of one recording, as from several gauges": "channels",
            "Separate cases": "cases",
        },
    )


def _share_their_dates(tables: list[Table], options: Options) -> bool:
    spans = []
    for table in tables[:_PROBED_FILES]:
        times = find_timing(table, table.order, options, Reading()).times
        if times is None and table.step and table.start is not None:
            times = even_times(table.length, table.step, table.start)
        if times is None or times.dtype.kind != "M":
            return False
        spans.append((np.nanmin(times), np.nanmax(times)))
    firsts, lasts = np.array(spans).T
    return bool(lasts.min() - firsts.max() > (lasts - firsts).min() / 2)


def side_by_side(
    tables: list[Table], origins: Origins, options: Options, reading: Reading
) -> Dataset:
    """Line the files up by time, as the readings of a long-form table are."""
    name, own = origins.name, replace(options, channels=None)
    parts = [lay_out([table], Origins(table.name), own, reading) for table in tables]
    counts = Counter(channel for part in parts for channel in part.channels)
    frames = []
    units: dict[str, str] = {}
    states: dict[str, tuple[str, ...]] = {}
    for file, part in zip(origins.ids or [part.name for part in parts], parts, strict=True):
        if part.times is None or len(part.cases) > 1:
            raise CaloError(
                f"{part.name} has no single clock to line it up with the other files. Load it on "
                "its own."
            )
        for channel, values in zip(part.channels, part.cases[0], strict=True):
            tag = f"{file} {channel}" if counts[channel] > 1 or channel.isdigit() else channel
            tag = file if part.channels in (["0"], ["1"], [VALUE]) else tag
            frames.append(pd.DataFrame({"time": part.times[0], "tag": tag, "value": values}))
            units |= {tag: part.units[channel]} if channel in part.units else {}
            states |= {tag: part.states[channel]} if channel in part.states else {}
    if len({frame["time"].dtype for frame in frames}) > 1:
        raise CaloError(
            f"Some files of {name} have dates and some have not, so they don't line up."
        )
    long_form, inner = Options(time="time", tag="tag", case=False, missing=[]), Reading()
    table = frame_table(pd.concat(frames, ignore_index=True), name, long_form, inner)
    clock = next(iter(reading.settings["time"]), "s")
    table.units["time"] = tables[0].units.get(clock, clock)
    whole = lay_out([table], Origins(name), long_form, inner)
    reading.decide(
        "The files hold channels of one recording, and were lined up by time.", files="channels"
    )
    reading.notes += inner.notes
    reading.clock = inner.clock
    return replace(whole, units=units, states=states, rows=None)
