"""EDF and BDF, the formats of EEG and sleep recordings, with their annotations."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset, events_at
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.readers.signals import one_recording
from calo_core.data.readers.stored import Variable
from calo_core.data.wording import counted, listed

_RECORDS = slice(236, 244)
"""The header's count of data records, which edfio overwrites with the count that it finds."""


def read_edf(file: File, options: Options, reading: Reading) -> Dataset:
    import edfio

    content = file.read()
    wide = content[:1] == b"\xff"
    edf = (edfio.read_bdf if wide else edfio.read_edf)(content, header_encoding="latin-1")
    if int(content[_RECORDS]) > edf.num_data_records or not edf.num_data_records:
        raise EOFError(f"{edf.num_data_records:,} of {int(content[_RECORDS]):,} records")
    onsets = np.arange(edf.num_data_records) * edf.data_record_duration
    if edf.reserved.endswith("+D") and not edf.is_continuous:
        # Each record begins with its own time, which edfio only checks.
        records = edf._timekeeping_signal.digital.reshape(len(onsets), -1)
        onsets = np.array([float(bytes(record).partition(b"\x14")[0]) for record in records])
        onsets -= onsets[0]
    try:
        start = np.datetime64(edf.startdatetime, "us")
    except ValueError:  # Made anonymous, by the standard's way or with a date such as 00.00.00.
        start = None
    triggers = [one for one in edf.signals if wide and one.label == "Status"]
    signals = [_variable(one, onsets, start) for one in edf.signals if one not in triggers]
    if not signals:
        raise CaloError(f"{file.name} holds only annotations. Load the file with the signals.")
    data = one_recording(signals, file.name, reading)
    marks = [(one.onset, one.duration or 0.0, one.text) for one in edf.annotations]
    for trigger in triggers:  # BioSemi keeps the trigger's code in the lower 16 bits.
        codes = trigger.digital & 0xFFFF
        firsts = np.flatnonzero((np.diff(codes, prepend=codes[0]) != 0) & (codes != 0))
        records, within = np.divmod(firsts, trigger.samples_per_data_record)
        seconds = onsets[records] + within / trigger.sampling_frequency
        marks += [(at, 0.0, str(code)) for at, code in zip(seconds, codes[firsts], strict=True)]
    return _annotated(data, sorted(marks), min(one.step for one in signals), reading)


def _variable(signal: Any, onsets: np.ndarray, start: np.datetime64 | None) -> Variable:
    size = signal.samples_per_data_record
    late = np.flatnonzero(np.diff(onsets) * signal.sampling_frequency > size + 0.5) + 1
    return Variable(
        signal.label,
        (size * len(onsets),),
        partial(getattr, signal, "data"),
        unit=signal.physical_dimension,
        step=1 / signal.sampling_frequency,
        start=start,
        resumes=dict(zip((size * late).tolist(), onsets[late].tolist(), strict=True)),
        name=signal.label,
    )


def _annotated(
    data: Dataset, marks: list[tuple[float, float, str]], step: float, reading: Reading
) -> Dataset:
    """Every annotation is an event. One that lasts also labels its rows."""
    assert data.times is not None
    times = data.times[0]
    second = np.timedelta64(1, "s") if times.dtype.kind == "M" else 1
    last = (times[-1] - times[0]) / second + step / 2
    # One that begins before the recording may still last into it.
    marks = [(max(at, 0), span + min(at, 0), text) for at, span, text in marks if text]
    marks = [mark for mark in marks if mark[1] > -step / 2 and mark[0] < last]
    if not marks:
        return data
    onsets, lengths, texts = map(np.array, zip(*marks, strict=True))
    firsts, ends = ((times - times[0]) / second).searchsorted(
        np.array([onsets, onsets + lengths]) - step / 2
    )
    kinds = listed(dict.fromkeys(texts.tolist()))
    reading.decide(f"Trials can be cut around its {counted(len(marks), 'annotation')}: {kinds}.")
    data = replace(data, events=[events_at(times[firsts], texts)])
    lasting = ends - firsts > 1
    if not lasting.any():
        return data
    kept = texts[lasting].astype(f"U{min(max(map(len, texts[lasting])), 40)}")
    labels = np.zeros(len(times), kept.dtype)
    for first, end, text in zip(firsts[lasting], ends[lasting], kept, strict=True):
        labels[first:end] = text
    reading.decide("The annotations that last give the class of each row.")
    return replace(data, row_labels=[labels])
