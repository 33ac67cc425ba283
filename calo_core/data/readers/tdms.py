"""National Instruments' TDMS."""

from functools import partial
from itertools import pairwise
from typing import IO, Any

import numpy as np

from calo_core.data.clock import SECONDS, duration, time_unit
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing.table import Table
from calo_core.data.readers.stored import Variable
from calo_core.data.readers.variables import read_variables

_UNSET_START = np.datetime64("1905")
"""LabVIEW counts from 1904, and writes that year for a waveform without a date."""


def read_tdms(file: File, options: Options, reading: Reading) -> Table | Dataset:
    from nptdms import TdmsFile

    with file.open() as stream, TdmsFile.open(stream) as tdms:
        if tdms.file_status.incomplete_final_segment:
            raise EOFError("its last segment is incomplete")
        starts = _starts(stream)
        channels = (channel for group in tdms.groups() for channel in group.channels())
        variables = [_variable(one, starts.get(one.path, {})) for one in channels if len(one)]
        return read_variables(variables, file.name, options, reading)


def _starts(stream: IO[bytes]) -> dict[str, dict[int, np.datetime64]]:
    """By channel, each start that a segment states, at its first reading. npTDMS keeps the last."""
    from nptdms.reader import TdmsReader

    found: dict[str, dict[int, np.datetime64]] = {}
    counts: dict[str, int] = {}

    class Noting(TdmsReader):
        def _update_object_properties(self, properties: dict | None, *rest: Any) -> None:
            for path, pairs in (properties or {}).items():
                if (start := dict(pairs).get("wf_start_time")) is not None:
                    found.setdefault(path, {})[counts.get(path, 0)] = start.as_datetime64()
            counts.update({path: one.num_values for path, one in self.object_metadata.items()})

    stream.seek(0)
    Noting(stream).read_metadata()
    return found


def _variable(channel: Any, starts: dict[int, np.datetime64]) -> Variable:
    said = channel.properties
    unit = str(said.get("wf_xunit_string") or "s")
    seconds = SECONDS.get(time_unit(unit) or "", 0)  # A spectrum's axis, in Hz, is no clock.
    found = Variable(
        f"{channel.group_name}/{channel.name}",
        (len(channel),),
        partial(channel.__getitem__, slice(None)),
        numeric=channel.dtype.kind in "iufb",
        unit=str(said.get("unit_string") or said.get("NI_UnitDescription") or ""),
        step=float(said.get("wf_increment", 0)) * seconds,
        name=channel.name,
    )
    if (first := next(iter(starts.values()), _UNSET_START)) > _UNSET_START:
        found.start = first + duration(np.array(said.get("wf_start_offset", 0)), seconds)
        paused = 0.0
        for before, row in pairwise(row for row in starts if row < len(channel)):
            elapsed = (starts[row] - first) / np.timedelta64(1, "s")
            # A computer's stamps scatter, so a pause must last half as long as a segment.
            if elapsed - row * found.step - paused > max((row - before) / 2, 1) * found.step:
                found.resumes[row], paused = elapsed, elapsed - row * found.step
    return found
