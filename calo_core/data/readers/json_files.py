"""JSON and JSON Lines: the tables within them, however deep a service has wrapped them."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing.cells import Kind, kind
from calo_core.data.parsing.table import Table
from calo_core.data.readers.frames import frame_table
from calo_core.data.readers.variables import chosen

_PROBED = 20


def read_json(file: File, options: Options, reading: Reading) -> Table:
    text = file.text(options.encoding, reading).strip()
    first, _, rest = text.partition(b"\n")
    if first.rstrip().endswith((b"}", b"]")) and rest.lstrip()[:1] == first[:1]:
        text = b"[%b]" % b",".join(line for line in text.splitlines() if line.strip())
    frames = dict(_tables("", json.loads(text), {}))
    if not frames:
        raise CaloError(f"{file.name} holds no table. It needs a list of records, or of values.")
    sizes = {path: frame.size for path, frame in frames.items()}
    words = {path: f"{path} ({len(frame):,} rows)" for path, frame in frames.items()}
    frame = pd.concat(frames[path] for path in chosen(sizes, words, file.name, options, reading))
    table = frame_table(frame, file.name, options, reading)
    table.units.update(frame.attrs.get("units", {}))
    return table


def _is_plain(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _is_column(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(map(_is_plain, value[:_PROBED]))


def _are_times(keys: Any) -> bool:
    top = list(islice(keys, _PROBED))
    return len(top) > 2 and all(kind(key) in (Kind.STAMP, Kind.NUMBER) for key in top)


def _tables(path: str, node: Any, parent: dict) -> Iterator[tuple[str, pd.DataFrame]]:
    frame = _from_dict(node) if isinstance(node, dict) else _from_list(node, parent)
    if frame is not None and len(frame) > 1:
        units = parent.get(f"{path.rpartition('/')[2]}_units", parent.get("units"))
        if isinstance(units, dict):
            frame.attrs["units"] = {key: u for key, u in units.items() if isinstance(u, str)}
        yield path or "the table", frame
    elif isinstance(node, dict | list):
        items = node.items() if isinstance(node, dict) else enumerate(node[:_PROBED], 1)
        around = node if isinstance(node, dict) else {}
        for key, inner in items:
            if not (_is_plain(inner) or key in ("columns", "index", "schema")):
                yield from _tables(f"{path}/{key}".lstrip("/"), inner, around)


def _from_dict(node: dict) -> pd.DataFrame | None:
    """Lists of one length, or anything that is keyed by time, on the outside or the inside."""
    if _are_times(node):
        rows = list(node.values())
        frame = pd.DataFrame({"value": rows}) if _is_plain(rows[0]) else _from_list(rows, {})
        return None if frame is None or len(frame) != len(node) else _indexed(frame, list(node))
    keyed = {k: v for k, v in node.items() if isinstance(v, dict) and _are_times(v)}
    if keyed and all(_is_plain(next(iter(inner.values()))) for inner in keyed.values()):
        frame = pd.DataFrame(keyed)
        return _indexed(frame, frame.index.tolist())
    columns = {key: value for key, value in node.items() if _is_column(value)}
    length = max(map(len, columns.values()), default=0)
    nested = (v for key, v in node.items() if key not in columns and not _is_plain(v))
    # Where something deeper down is longer, these lists are only details.
    if not columns or any(len(v) >= length or len(_longest(v)) > length for v in nested):
        return None
    return pd.DataFrame({key: value for key, value in columns.items() if len(value) == length})


def _indexed(frame: pd.DataFrame, keys: list) -> pd.DataFrame:
    if [str(key) for key in keys[:3]] == ["0", "1", "2"]:
        return frame.reset_index(drop=True)
    return frame.set_axis(pd.Index(keys, name="time"))


def _from_list(node: list, parent: dict) -> pd.DataFrame | None:
    top = node[:_PROBED]
    if top and all(isinstance(one, list) and one and all(map(_is_plain, one)) for one in top):
        stated = parent.get("columns", parent.get("column_names", []))
        if not (_is_column(stated) and len(stated) == len(top[0])):
            headed = all(isinstance(cell, str) and kind(cell) is Kind.TEXT for cell in top[0])
            stated, node = (node[0], node[1:]) if headed else (None, node)
        frame = pd.DataFrame(node, columns=stated)
        if stated is None and frame.shape[1] == 2 and parent:
            frame.columns = ["time", "value"]
        index = parent.get("index", [])
        return _indexed(frame, index) if _is_column(index) and len(index) == len(frame) else frame
    if not top or not all(isinstance(one, dict) for one in top):
        return None
    if any(isinstance(value, list) and len(value) > 4 for value in top[0].values()):
        return _from_series(node)
    flat = all(_is_plain(value) for one in top for value in one.values())
    return pd.DataFrame(node) if flat else pd.json_normalize(node, sep=" ")


def _longest(node: Any) -> pd.DataFrame:
    return max((frame for _, frame in _tables("", node, {})), key=len, default=pd.DataFrame())


def _from_series(records: list[dict]) -> pd.DataFrame | None:
    """Records that each hold a series, one below the other, with their details on every row."""
    frames: list[pd.DataFrame] = []
    for record in records:
        if len(frame := _longest(record)):
            beside = {key: value for key, value in record.items() if not isinstance(value, list)}
            details = pd.json_normalize(beside, sep=" ", max_level=1)
            few = details.iloc[0].items() if 0 < details.size < _PROBED else ()
            plain = {key: value for key, value in few if _is_plain(value) and key not in frame}
            frames.append(frame.assign(**plain or {"series": len(frames) + 1}))
    return pd.concat(frames) if frames else None
