"""The frames that `to_hdf` writes into HDF5, as "fixed" or as "table".

pandas' own reader unpickles their names and text, which could run code. Here a pickle is only
searched for the words and numbers in it.
"""

import pickletools
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from calo_core.data.decisions import Reading
from calo_core.data.readers.stored import text_of
from calo_core.data.wording import listed

_PERIODS = {"Year": "Y", "Quarter": "Q", "Month": "M", "Week": "W", "Day": "D", "Hour": "h"}


def attributes(node: Any) -> dict[str, Any]:
    """Without the bit fields of PyTables, which h5py cannot read."""
    found = {}
    for key in node.attrs:
        with suppress(OSError, TypeError):
            found[key] = node.attrs[key]
    return found


def stored_frame(group: Any, reading: Reading) -> pd.DataFrame:
    said = attributes(group)
    if "table" in group:
        return _from_table(group, said, reading)
    if "values" in group:
        return pd.DataFrame({_name(said): _array(group["values"])}, _index(group, "index"))
    index, columns = _index(group, "axis1"), dict[Any, np.ndarray]()
    for block in range(sum(name.endswith("_values") for name in group)):
        items, values = _index(group, f"block{block}_items"), _array(group[f"block{block}_values"])
        if values.size == len(items) * len(index):
            columns |= dict(zip(items, values.reshape(len(index), -1).T, strict=True))
        else:
            reading.note(f"Left out, as Python objects that are not plain text: {listed(items)}.")
    return pd.DataFrame({c: columns[c] for c in _index(group, "axis0") if c in columns}, index)


def _from_table(group: Any, said: dict[str, Any], reading: Reading) -> pd.DataFrame:
    rows, own, columns = _raw(group["table"]), attributes(group["table"]), {}
    for field in (rows.dtype.names or ())[1:]:
        parts = rows[field].reshape(len(rows), -1).T
        for name, part in zip(_plain_list(own[f"{field}_kind"]), parts, strict=True):
            columns[name] = _typed(part, text_of(own.get(f"{field}_dtype")))
            if f"meta/{field}/meta" in group:  # The categories, whose codes these are.
                words = stored_frame(group[f"meta/{field}/meta"], reading).iloc[:, 0]
                columns[name] = pd.Categorical.from_codes(part, words)
    index = _timed(_typed(rows["index"], text_of(own["index_kind"])), text_of(said["info"]))
    name = re.search(r"Vindex_name\np\d+\nV(.+)", text_of(said["info"]))
    frame = pd.DataFrame(columns, pd.Index(index, name=name and name[1]))
    return frame[_plain_list(said["non_index_axes"])]


def _index(group: Any, key: str) -> pd.Index:
    if count := group.attrs.get(f"{key}_nlevels"):
        levels = [_index(group, f"{key}_level{level}") for level in range(count)]
        codes = [group[f"{key}_label{level}"][()] for level in range(count)]
        return pd.MultiIndex(levels, codes, names=[level.name for level in levels])
    said = attributes(group[key])
    details = "\n".join(text_of(said.get(detail, "")) for detail in ("tz", "freq"))
    return pd.Index(_timed(_array(group[key]), details), name=_name(said) or None)


def _name(said: dict[str, Any]) -> str:
    return text_of(said.get("name", "")).replace("N.", "")


def _timed(values: np.ndarray, details: str) -> Any:
    """An index of dates in its own zone, or one of periods."""
    zone = re.search(r"(?m)^\(?V?([A-Z][a-z]+/[\w/+-]+)$", details)
    if values.dtype.kind == "M" and zone:
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone[1])
    period = re.search(rf"offsets\n({'|'.join(_PERIODS)})", details)
    if values.dtype.kind == "i" and period:
        return pd.PeriodIndex.from_ordinals(values, freq=_PERIODS[period[1]])
    return values


def _array(node: Any) -> np.ndarray:
    if "PSEUDOATOM" in node.attrs:
        return np.array(_plain_list(bytes(node[0])), object)
    return _typed(_raw(node), text_of(node.attrs.get("value_type", node.attrs.get("kind"))))


def _raw(node: Any) -> np.ndarray:
    """The bytes as they are stored, since h5py converts neither PyTables' flags nor its dates."""
    from h5py import h5s, h5t

    def dtype(kind: Any) -> Any:
        if kind.get_class() != h5t.COMPOUND:
            return f"i{kind.get_size()}" if kind.get_class() == h5t.TIME else kind.dtype
        fields = range(kind.get_nmembers())
        return [(kind.get_member_name(n).decode(), dtype(kind.get_member_type(n))) for n in fields]

    values = np.empty(node.shape, dtype(kind := node.id.get_type()))
    if values.dtype.hasobject or kind.get_size() != values.itemsize:
        raise TypeError("pandas writes no such array")
    node.id.read(h5s.ALL, h5s.ALL, values, kind)
    return values


def _typed(values: np.ndarray, kind: str) -> np.ndarray:
    if timed := re.match(r"(datetime64|timedelta64)(?:\[(\w+))?", kind):
        return values.astype(f"{timed[1]}[{timed[2] or 'ns'}]")
    if kind == "date":
        return np.datetime64("0000-12-31") + values.astype("m8[D]")
    if values.dtype.kind == "S":
        return np.where(values == b"nan", "", np.strings.decode(values, "utf-8", "replace"))
    return values


def _plain_list(pickled: bytes) -> list:
    """The words and numbers of the last list in a pickle."""
    found, memory, latest = list[Any](), dict[Any, Any](), None
    for code, value, _ in pickletools.genops(pickled):
        if code.name.endswith(("PUT", "MEMOIZE")):
            memory[len(memory) if value is None else value] = latest
        elif code.name.endswith("LIST"):
            found = []
        elif re.search("UNICODE|STRING|INT|LONG|FLOAT|NONE|TRUE|FALSE|GET", code.name):
            latest = {"NEWTRUE": True, "NEWFALSE": False}.get(code.name, value)
            found.append(memory[value] if code.name.endswith("GET") else latest)
    return found
