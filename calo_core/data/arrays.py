"""Arrays in aeon's layout: (n_cases, n_channels, n_timepoints)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.options import Options


def from_array(values: Any, name: str, transpose: bool = False) -> Dataset:
    """A 3-D array or a list of 2-D arrays is several cases; a 2-D or 1-D array is one."""
    if not isinstance(values, list | tuple | np.ndarray):
        values = np.asarray(values)
    if isinstance(values, np.ndarray) and (values.dtype != object or not values.ndim):
        dimensions = values.ndim
        limits.check_shape(1, values.size, name)
    else:
        dimensions = 1 + (_floats(values[0], name).ndim if len(values) else 0)
    if dimensions not in (1, 2, 3):
        raise CaloError(
            f"{name} has {dimensions} dimensions. Give (n_cases, n_channels, n_timepoints), "
            "or (n_channels, n_timepoints) for one case."
        )
    cases = [
        np.atleast_2d(_floats(case, name)) for case in (values if dimensions == 3 else [values])
    ]
    data = from_cases([case.T.copy() for case in cases] if transpose else cases, name)
    channels, steps = data.cases[0].shape
    if dimensions == 2 and channels > 10 * steps:
        data.notes.append(
            f"Read as {channels:,} channels of {steps} steps. If time runs down, set transpose."
        )
    return data


def from_cases(cases: Sequence[np.ndarray], name: str, labels: np.ndarray | None = None) -> Dataset:
    """Channels are named by their number. NaN at the end of every channel is padding."""
    if not cases or not all(case.size for case in cases):
        raise CaloError(f"{name} holds no values, or has an empty case.")
    for index, case in enumerate(cases):
        if case.ndim != 2 or len(case) != len(cases[0]):
            raise CaloError(
                f"Case {index + 1} of {name} has the shape {case.shape}, but the first has "
                f"{len(cases[0])} channels. Every case needs the same channels."
            )
    limits.check_shape(len(cases[0]), sum(case.shape[1] for case in cases), name)
    return Dataset(
        cases=[_unpadded(case) for case in cases] if len(cases) > 1 else list(cases),
        channels=[str(number) for number in range(len(cases[0]))],
        labels=labels,
        name=name,
    )


def _floats(values: Any, name: str) -> np.ndarray:
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers")
        floats = np.ma.filled(np.asanyarray(values, dtype=np.float64), np.nan)
    except (TypeError, ValueError):
        raise CaloError(
            f"{name} must hold real numbers, with as many in every channel of a case."
        ) from None
    infinite = np.isinf(floats)
    return np.ascontiguousarray(np.where(infinite, np.nan, floats) if infinite.any() else floats)


def _unpadded(case: np.ndarray) -> np.ndarray:
    if not math.isnan(case[0, -1]):
        return case
    filled = np.flatnonzero(~np.isnan(case).all(axis=0))
    return np.ascontiguousarray(case[:, : filled[-1] + 1]) if len(filled) else case


def runs_down(shape: tuple[int, ...], name: str, options: Options, reading: Reading) -> bool:
    """Whether time runs along the last axis but one."""
    rows, columns = shape[-2:]
    turn = options.transpose
    if turn is None:
        turn = rows >= 10 * columns and (len(shape) == 2 or columns < 8)
        if len(shape) == 2 and not turn and rows > columns:
            raise Ambiguous(
                f"{name} has {rows:,} rows and {columns:,} columns. Which way does time run?",
                "transpose",
                {
                    f"{columns:,} channels of {rows:,} steps": True,
                    f"{rows:,} channels of {columns:,} steps": False,
                },
            )
    reading.decide(
        f"Time runs along the {'last but one' if turn else 'last'} axis.", transpose=turn
    )
    return turn
