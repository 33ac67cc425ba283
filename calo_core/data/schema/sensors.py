"""One recording that was saved as a file for each sensor."""

from dataclasses import replace

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.options import Options
from calo_core.data.origins import Origins
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table
from calo_core.data.readers.frames import frame_table
from calo_core.data.schema.layout import lay_out

_CLOCKS = names.STEADY_TIME | names.COUNTER


def is_one_recording(tables: list[Table]) -> bool:
    """Whether the tables have columns for a clock in common, and no measurement."""
    shared = [column for column in tables[0].order if all(column in t.order for t in tables)]
    measured = (c for c in shared if c in tables[0].numbers and not names.suggests_time(c))
    return len(tables) > 1 and bool(shared) and all(names.suggests(c, _CLOCKS) for c in measured)


def side_by_side(tables: list[Table], name: str, options: Options, reading: Reading) -> Dataset:
    """Line the files up by time, as the readings of a long-form table are."""
    frames = []
    units: dict[str, str] = {}
    for table in tables:
        data = lay_out([table], Origins(table.name), replace(options, channels=None), reading)
        if data.times is None or len(data.cases) > 1:
            raise CaloError(
                f"{table.name} has other channels than the rest, and no single clock to line them "
                "up by. Load it on its own."
            )
        units |= data.units
        frames += [
            pd.DataFrame({"time": data.times[0], "tag": channel, "value": values})
            for channel, values in zip(data.channels, data.cases[0], strict=True)
        ]
    if len({frame["time"].dtype for frame in frames}) > 1:
        raise CaloError(
            f"Some files of {name} have dates and some have not, so they don't line up."
        )
    long_form, inner = Options(time="time", tag="tag", case=False, missing=[]), Reading()
    table = frame_table(pd.concat(frames, ignore_index=True), name, long_form, inner)
    table.units["time"] = tables[0].units.get(clock := reading.settings["time"][0], clock)
    whole = lay_out([table], Origins(name), long_form, inner)
    reading.decide("The files hold different channels, so they were lined up by time.")
    reading.notes += inner.notes
    reading.clock = inner.clock
    return replace(whole, units=units, rows=None)
