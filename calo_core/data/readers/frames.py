"""Tables whose columns come with a type: DataFrames and Parquet files."""

import pandas as pd
import pyarrow as pa
from pandas.api import types

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Table, keeps_spelling, typed_table


def read_parquet(file: File, options: Options, reading: Reading) -> Table:
    import pyarrow.parquet

    stored = pyarrow.parquet.ParquetFile(pa.BufferReader(file.read())).read()
    return frame_table(stored.to_pandas(date_as_object=False), file.name, options, reading)


def frame_table(frame: pd.DataFrame, name: str, options: Options, reading: Reading) -> Table:
    if options.transpose:
        frame = frame.T.infer_objects()
    if frame.empty:
        raise CaloError(f"{name} is empty. It needs a row per time step and a column per channel.")
    limits.check_shape(frame.shape[1] - 10, len(frame), name)
    series = [(_name(column), values) for column, values in frame.items()]
    for level in reversed(range(frame.index.nlevels)):
        index, last = frame.index.get_level_values(level), level == frame.index.nlevels - 1
        if index.name is not None:
            title = "" if _name(index.name) in dict(series) else _name(index.name)
        elif types.is_integer_dtype(index):  # Bare row numbers may be left over from sorting.
            title = "" if last else "case"
        else:
            title = "time" if frame.index.nlevels == 1 else f"index {level}"
        if title:
            series.insert(0, (title, index.to_series()))

    table, columns = Table(name, names.distinct([title for title, _ in series])), []
    for column, (_, values) in zip(table.order, series, strict=True):
        if types.is_timedelta64_dtype(values):
            table.units[column], values = "elapsed s", values.dt.total_seconds()
        columns.append(pa.chunked_array([_column(values, keeps_spelling(column, options))]))
    return typed_table(table, columns, options, reading)


def _name(column: object) -> str:
    parts = column if isinstance(column, tuple) else (column,)
    return names.tidy(" ".join(map(str, parts)))


def _column(values: pd.Series, spelled: bool) -> pa.Array:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if types.is_datetime64_dtype(values):
        return pa.array(values.to_numpy("M8[us]"), from_pandas=True)
    real = types.is_numeric_dtype(values) and not types.is_complex_dtype(values)
    if real and not (spelled and not types.is_float_dtype(values)):
        return pa.array(values.to_numpy("float64", na_value=float("nan")))
    return pa.array(values.astype(str).to_numpy(object), pa.string(), from_pandas=True)
