"""Windows: cases of one length, cut from a longer recording."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.pieces import noted, pieces
from calo_core.data.wording import counted, listed


def cut_windows(
    data: Dataset,
    length: int,
    stride: int | None = None,
    *,
    everywhere: bool = False,
    newest: bool = False,
) -> Dataset:
    """Cases of `length` steps. None reaches across a break or a change of class.

    With `everywhere`, and for a number, labels steer nothing: a window has that of its last row.
    A stretch that is too short for a window is then a case as it is. With `newest`, one more
    window ends on the last row of each stretch.
    """
    stride, by_row = stride or length, data.row_labels is not None
    stream = data if by_row and not everywhere else None
    kind = next(iter(data.label_kinds), "")
    everywhere, data = everywhere or (by_row and data.has_numbers), data.with_gaps_filled()
    runs = []
    for case, start, values in data.stretches():
        cuts = [0, values.shape[1]]
        if data.row_labels is not None and not everywhere:
            labels = _bridged(data.row_labels[case][start : start + values.shape[1]], values)
            cuts[1:1] = (np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist()
        runs += [
            (case, start + low, start + high)
            for low, high in pairwise(cuts)
            if data.row_labels is None or everywhere or labels[low]
        ]
    firsts = [range(low, high - length + 1, stride) for _, low, high in runs]
    if not any(firsts):
        longest = max((high - low for _, low, high in runs), default=0)
        raise CaloError(
            f"A window of {length:,} steps doesn't fit into {data.name}: its longest stretch "
            f"without a gap or a change of label has {longest:,}. Choose a shorter window."
        )
    limits.check_shape(
        len(data.channels), length * sum(map(len, firsts)), f"{data.name} in windows"
    )
    cut = [
        (run, first)
        for run, starts in zip(runs, firsts, strict=True)
        for first in _with_last(starts, run[2] - length, newest) or [run[1]] * everywhere
    ]
    spans = [(case, first, min(first + length, high)) for (case, _, high), first in cut]
    origins = np.array([(case, low, high - low) for case, low, high in spans])
    windows = pieces(data, spans)
    if data.row_labels is not None and windows.row_labels is not None:
        pairs = zip(windows.row_labels, windows.cases, strict=True)
        ends = [_bridged(own, values)[-1] for own, values in pairs]
        if not everywhere:
            ends = [data.row_labels[case][low] for (case, low, _), _ in cut]
        windows = replace(windows, labels=np.array(ends), row_labels=None, stream=stream)
        windows = replace(windows, label_kind=kind)
    longest_runs = {} if everywhere else _longest_runs(data, runs)
    lost = {label: steps for label, steps in longest_runs.items() if steps < length}
    sources = np.full(len(cut), "") if windows.case_ids is None else windows.case_ids
    ids = [
        f"{source} from step {first}".strip()
        for source, (_, first) in zip(sources, cut, strict=True)
    ]
    if data.origins is not None:
        origins[:, 1] += data.origins[origins[:, 0], 1]
        origins[:, 0] = data.origins[origins[:, 0], 0]
    span = "" if data.step is None else f" ({lag_text(length, data.step)})"
    without = f", which leaves out class{'es' * (len(lost) > 1)} {listed(lost)}" if lost else ""
    return noted(
        replace(
            windows, origins=origins, case_ids=np.array(ids), lost_classes=data.lost_classes | lost
        ),
        f"Cut into {counted(len(cut), 'window')} of {length:,} steps{span}, {stride:,} apart"
        f"{without}.",
    )


def _with_last(starts: range, last: int, wanted: bool) -> list[int]:
    return [*starts, last] if wanted and starts and starts[-1] != last else list(starts)


def _longest_runs(data: Dataset, runs: Sequence[tuple[int, int, int]]) -> dict[str, int]:
    """By class, the steps of its longest (case, first time point, end)."""
    longest: dict[str, int] = {}
    for case, low, high in runs:
        if data.row_labels is not None:
            label = str(data.row_labels[case][low])
        else:
            label = "" if data.labels is None else str(data.labels[case])
        longest[label] = max(longest.get(label, 0), high - low)
    return {label: longest[label] for label in sorted(longest) if label}


def _bridged(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A row that only fills a gap has the label of the row before."""
    filler = (labels == "") & np.isnan(values).all(axis=0)
    return labels[np.maximum.accumulate(np.where(filler, 0, np.arange(len(labels))))]
