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
from calo_core.data.readers.stored import as_format


def read_parquet(file: File, options: Options, reading: Reading) -> Table:
    import pyarrow.parquet

    with as_format(file.name, "Parquet"):
        parquet = pyarrow.parquet.ParquetFile(pa.BufferReader(file.read()))
        frame = parquet.read().to_pandas(date_as_object=False)
    return frame_table(frame, file.name, options, reading)


def frame_table(frame: pd.DataFrame, name: str, options: Options, reading: Reading) -> Table:
    if options.transpose:
        frame = frame.T.infer_objects()
    if frame.empty:
        raise CaloError(f"{name} is empty. It needs a row per time step and a column per channel.")
    limits.check_shape(frame.shape[1] - 10, len(frame), name)
    typed = [_name(column) for column in frame.columns]
    series = [frame.iloc[:, index] for index in range(frame.shape[1])]
    for level in reversed(range(frame.index.nlevels)):
        index = frame.index.get_level_values(level)
        # Bare row numbers say nothing: they may be left over from sorting or joining.
        if index.name is not None or not types.is_integer_dtype(index):
            made_up = "time" if frame.index.nlevels == 1 else f"index {level}"
            if index.name is None or _name(index.name) not in typed:
                typed.insert(0, made_up if index.name is None else _name(index.name))
                series.insert(0, index.to_series())
        elif level < frame.index.nlevels - 1:
            typed.insert(0, "case")
            series.insert(0, index.to_series())

    table = Table(name, names.distinct(typed))
    columns = []
    for column, values in zip(table.order, series, strict=True):
        if types.is_timedelta64_dtype(values):
            table.units[column] = "elapsed s"
        columns.append(pa.chunked_array([_column(values, keeps_spelling(column, options))]))
    return typed_table(table, columns, options, reading)


def _name(column: object) -> str:
    parts = column if isinstance(column, tuple) else (column,)
    return names.tidy(" ".join(map(str, parts)))


def _column(values: pd.Series, spelled: bool) -> pa.Array:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    if types.is_timedelta64_dtype(values):
        values = values.dt.total_seconds()
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return pa.array(values.astype(str), pa.string(), from_pandas=True)
    if types.is_datetime64_any_dtype(values):
        return pa.array(values.to_numpy("M8[us]"), from_pandas=True)
    real = types.is_numeric_dtype(values) and not types.is_complex_dtype(values)
    if real and not (spelled and not types.is_float_dtype(values)):
        return pa.array(values.to_numpy("float64", na_value=float("nan")))
    return pa.array(values.astype(str).to_numpy(object), pa.string(), from_pandas=True)
