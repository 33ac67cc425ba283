"""National Instruments' TDMS."""

from functools import partial
from typing import Any

import numpy as np

from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing.table import Table
from calo_core.data.readers.stored import Variable, as_format
from calo_core.data.readers.variables import read_variables
from calo_core.data.schema.calendar import duration

_UNSET_START = np.datetime64("1905")
"""LabVIEW counts from 1904, and writes that year for a waveform without a date."""


def read_tdms(file: File, options: Options, reading: Reading) -> Table | Dataset:
    from nptdms import TdmsFile

    with as_format(file.name, "TDMS"), file.open() as stream, TdmsFile.open(stream) as tdms:
        if tdms.file_status.incomplete_final_segment:
            raise EOFError("its last segment is incomplete")
        channels = (channel for group in tdms.groups() for channel in group.channels())
        variables = [_variable(channel) for channel in channels if len(channel)]
        return read_variables(variables, file.name, options, reading)


def _variable(channel: Any) -> Variable:
    said = channel.properties
    start = said.get("wf_start_time")
    dated = isinstance(start, np.datetime64) and start > _UNSET_START
    return Variable(
        f"{channel.group_name}/{channel.name}",
        (len(channel),),
        partial(channel.__getitem__, slice(None)),
        numeric=channel.dtype.kind in "iufb",
        unit=str(said.get("unit_string") or said.get("NI_UnitDescription") or ""),
        step=float(said.get("wf_increment", 0)),
        start=start + duration(np.array(said.get("wf_start_offset", 0))) if dated else None,
        name=channel.name,
    )
