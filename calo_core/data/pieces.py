"""Stretches of cases, as cases of their own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calo_core.data.dataset import Dataset


def clock_of(data: Dataset, case: int) -> np.ndarray:
    """The times of a case, or its step numbers where there is no clock."""
    return np.arange(data.cases[case].shape[1]) if data.times is None else data.times[case]


def noted(data: Dataset, note: str) -> Dataset:
    return replace(data, notes=[*data.notes, note])


def pieces(data: Dataset, spans: Sequence[tuple[int, int, int]]) -> Dataset:
    """A case for each (case, first time point, end)."""
    chosen = data.select(cases=[case for case, _, _ in spans])
    fields: dict[str, Any] = {
        "cases": [np.ascontiguousarray(data.cases[case][:, low:high]) for case, low, high in spans]
    }
    for name in ("times", "row_labels", "rows"):
        if (values := getattr(data, name)) is not None:
            fields[name] = [values[case][..., low:high] for case, low, high in spans]
    if data.breaks is not None:
        inside = [(data.breaks[c] > low) & (data.breaks[c] < high) for c, low, high in spans]
        pairs = list(zip(spans, inside, strict=True))
        fields["breaks"] = [data.breaks[case][kept] - low for (case, low, _), kept in pairs]
        if data.skipped is not None:
            fields["skipped"] = [data.skipped[case][kept] for (case, _, _), kept in pairs]
    if chosen.origins is not None:
        moved = np.array([(0, low, high - low) for _, low, high in spans])
        fields["origins"] = chosen.origins * [1, 1, 0] + moved
    return replace(chosen, **fields)
