"""The `.ts` format of the UEA and UCR archives: a header of @ lines, then a case a line."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calo_core.base.errors import CaloError
from calo_core.base.parallel import thread_map
from calo_core.data.arrays import from_cases
from calo_core.data.clock import duration, read_clock
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.labels import CLASSES, NUMBER
from calo_core.data.options import Options
from calo_core.data.parsing.dates import read_stamps

_DATA_LINE = re.compile(rb"(?im)^[ \t]*@data[ \t]*(?=[\r\n]|\Z)")
_BATCH_BYTES = 1 << 20


def read_ts_file(file: File, options: Options, reading: Reading) -> Dataset:
    return read_ts(file.text(options.encoding, reading), file.name)


def read_ts(text: bytes, name: str) -> Dataset:
    """Cases with their labels as typed. The lines count for more than what the header claims."""
    start = _DATA_LINE.search(text)
    if start is None:
        raise CaloError(f"{name} has no @data line, so it is not a .ts file. Check its type.")
    top = text[: start.start()].decode().lower()
    header = dict(re.findall(r"@(\w+)[ \t]+(\w+)", re.sub(r"[#%][^\r\n]*", "", top)))
    body = io.BytesIO(text)
    body.seek(start.end())
    lines = [line for line in map(bytes.strip, body) if line and not line.startswith((b"#", b"%"))]
    if not lines:
        raise CaloError(f"{name} has no cases after its @data line.")

    notes = []
    labels, kind = None, ""
    if "true" in (header.get("classlabel"), header.get("targetlabel")):
        typed = []
        for index, line in enumerate(lines):
            lines[index], _, label = line.rpartition(b":")
            typed.append(label.strip().decode())
        labels, kind = np.array(typed), CLASSES if header.get("classlabel") == "true" else NUMBER
    if header.get("timestamps") == "true":
        return replace(_stamped(lines, name), labels=labels, label_kind=kind)

    size = max(1, _BATCH_BYTES * len(lines) // len(text))
    batches = thread_map(
        lambda first: _cases(lines[first : first + size], first, name), range(0, len(lines), size)
    )
    data = from_cases([case for batch in batches for case in batch], name, labels)
    data = replace(data, label_kind=kind)
    lengths = [case.shape[1] for case in data.cases]
    if header.get("equallength") == "true" and min(lengths) < max(lengths):
        notes.append(
            f"The header of {name} claims equal lengths, but its cases have {min(lengths):,} to "
            f"{max(lengths):,} steps. The real lengths were kept."
        )
    data.notes.extend(notes)
    return data


def _stamped(lines: list[bytes], name: str) -> Dataset:
    """Values written as (time,value). A case has a step for each time that any channel gives."""
    fields = [re.split(rb"(?<=\))\s*:\s*", line.rstrip(b": \t")) for line in lines]
    if any(field[:1] + field[-1:] != b"()" for case in fields for field in case):
        raise CaloError(f"{name} is cut short, or has values that are not written as (time,value).")
    texts = pa.array([field[1:-1] for case in fields for field in case], pa.large_string())
    pairs = pc.split_pattern_regex(texts, r"\)\s*,\s*\(")
    halves = pc.split_pattern(pairs.flatten(), ",", max_splits=1, reverse=True).flatten()
    if len(halves) != 2 * len(pairs.flatten()):
        raise CaloError(f"{name} has a value without its time. Write each as (time,value).")
    coded, values = halves[::2].dictionary_encode(), _numbers(halves[1::2], name)
    stamps = _stamps(coded.dictionary, name)[coded.indices]

    counts = np.diff(pairs.offsets)
    firsts = np.cumsum([0, *map(len, fields)])
    cases, times = [], []
    for first, end in pairwise(firsts.tolist()):
        own = slice(pairs.offsets[first].as_py(), pairs.offsets[end].as_py())
        moments, steps = np.unique(stamps[own], return_inverse=True)
        cases.append(np.full((end - first, len(moments)), np.nan))
        cases[-1][np.repeat(np.arange(end - first), counts[first:end]), steps] = values[own]
        times.append(moments)
    return replace(from_cases(cases, name), cases=cases, **read_clock(*times).fields(times))


def _stamps(texts: pa.Array, name: str) -> np.ndarray:
    texts = pc.utf8_trim_whitespace(texts.cast(pa.string()))
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.float64()).to_numpy()
    stamps = read_stamps(texts)
    days = stamps.days.get("ymd", next(iter(stamps.days.values()), np.array(["NaT"], "M8[us]")))
    if np.isnat(days).any():
        odd = texts[int(np.isnat(days).argmax())]
        raise CaloError(f"{name} has the time {odd.as_py()!r}. Write numbers or ISO dates.")
    return days if stamps.seconds is None else days + duration(np.nan_to_num(stamps.seconds))


def _cases(lines: list[bytes], first: int, name: str) -> list[np.ndarray]:
    texts = pc.ascii_rtrim(pa.array(lines, pa.large_string()), ":")
    channels = pc.split_pattern(texts, ":")
    cells = pc.split_pattern(channels.flatten(), ",")
    first_channels, first_cells = np.asarray(channels.offsets), np.asarray(cells.offsets)
    values = _numbers(cells.flatten(), name)
    lengths, counts = np.diff(first_cells), np.diff(first_channels)
    expected = np.repeat(lengths[first_channels[:-1]], counts)
    if (lengths != expected).any():
        odd = int(np.argmax(lengths != expected))
        case = int(np.searchsorted(first_channels, odd, "right")) - 1
        raise CaloError(
            f"In case {first + case + 1} of {name}, channel {odd - first_channels[case]} has "
            f"{lengths[odd]:,} values and channel 0 has {expected[odd]:,}. Fill the shorter one "
            "up with ?."
        )
    spans = pairwise(first_cells[first_channels].tolist())
    return [values[a:b].reshape(n, -1) for (a, b), n in zip(spans, counts.tolist(), strict=True)]


def _numbers(cells: pa.Array, name: str) -> np.ndarray:
    try:
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.ascii_trim_whitespace(cells)
        cells = pc.if_else(pc.is_in(cells, pa.array(["?", "", "NA"], cells.type)), "nan", cells)
        try:
            values = cells.cast(pa.float64())
        except pa.ArrowInvalid as error:
            raise CaloError(
                f"{name} has a value that is not a number ({error}). Write ? for a missing value."
            ) from None
    floats = values.to_numpy()
    return np.where(np.isinf(floats), np.nan, floats)
