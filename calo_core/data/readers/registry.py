"""Which reader takes which file. A reader imports its library only when it is called."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import PACKED, File
from calo_core.data.options import Options
from calo_core.data.parsing.table import Table
from calo_core.data.readers.arff import read_arff
from calo_core.data.readers.delimited import read_delimited
from calo_core.data.readers.edf import read_edf
from calo_core.data.readers.frames import read_parquet
from calo_core.data.readers.hdf5 import read_hdf5
from calo_core.data.readers.json_files import read_json
from calo_core.data.readers.matlab import read_matlab
from calo_core.data.readers.netcdf import read_netcdf
from calo_core.data.readers.self_contained import require_self_contained
from calo_core.data.readers.stored import as_format
from calo_core.data.readers.tdms import read_tdms
from calo_core.data.readers.ts_format import read_ts_file
from calo_core.data.readers.workbook import read_workbook


class Format(NamedTuple):
    name: str
    suffixes: str
    signature: bytes
    """A pattern for the file's first bytes."""
    read: Callable[[File, Options, Reading], Table | Dataset]


_ARFF = rb"(?i)(\xef\xbb\xbf)?(\s*%.*\n)*\s*@relation"
_JSON = rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[\[{])'
_HDF5 = rb"\x89HDF"
_NEVER = rb"(?!)"
TEXT = Format("text", ".csv .tsv .tab .txt .dat .data .asc .log .lvm .prn", _NEVER, read_delimited)
FORMATS = (
    TEXT,
    Format("Excel", ".xlsx .xlsm .xlsb .xls .ods", rb"PK\x03\x04|\xd0\xcf\x11\xe0", read_workbook),
    Format("Parquet", ".parquet .pq", rb"PAR1", read_parquet),
    Format("ARFF", ".arff", _ARFF, read_arff),
    Format("ts", ".ts", _NEVER, read_ts_file),
    Format("JSON", ".json .jsonl .ndjson", _JSON, read_json),
    Format("EDF", ".edf .bdf .rec", rb"(?s)(0 {7}|\xffBIOSEMI).{160}\d\d\.\d\d\.", read_edf),
    Format("MATLAB", ".mat", rb"MATLAB \d\.\d MAT-file", read_matlab),
    Format("HDF5", ".h5 .hdf5 .hdf .he5", _HDF5, read_hdf5),
    Format("NetCDF", ".nc .nc4 .cdf", rb"CDF[\x01\x02\x05]|" + _HDF5, read_netcdf),
    Format("TDMS", ".tdms", rb"TDSm", read_tdms),
)
_TABLES = ("text", "Excel", "Parquet", "ARFF")
FAMILIES = {
    suffix: "table" if one.name in _TABLES else one.name
    for one in FORMATS
    for suffix in one.suffixes.split()
} | {".npy": "NumPy"}
"""Files of one family are read together. One of NumPy's may hold the labels for another."""
SUFFIXES = (*FAMILIES, *PACKED)

_NO_DATA = {
    rb"%PDF": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"\x80[\x04\x05]": "a pickle, which could run code when opened",
    rb"version https://git-lfs": "a Git LFS pointer, and not the data itself",
    rb"(?i)\s*<(!doctype|html)": "a web page",
    rb"\s*<\?xml": "XML",
}


def read_file(file: File, options: Options, reading: Reading) -> Table | Dataset:
    found = _format_of(file)
    with nullcontext() if found is TEXT else as_format(file.name, found.name):
        if found.read in (read_hdf5, read_matlab, read_netcdf):
            require_self_contained(file)
        return found.read(file, options, reading)


def _format_of(file: File) -> Format:
    """A file's first bytes count for more than its name: exports are often misnamed."""
    start = file.read(512)
    for signature, what in _NO_DATA.items():
        if re.match(signature, start):
            raise CaloError(f"{file.name} is {what}. Save the data as CSV, xlsx or Parquet.")
    named = next((one for one in FORMATS if file.suffix in one.suffixes.split()), TEXT)
    signed = (one for one in (named, *FORMATS) if re.match(one.signature, start))
    # Programs save plain text under the name of a workbook, so that Excel opens it.
    plain = named.read is read_workbook and (b"\x00" not in start or start[:2] == b"\xff\xfe")
    return next(signed, TEXT if plain else named)
