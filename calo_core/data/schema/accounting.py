"""Every number of a table reaches the data set, is known to say nothing new, or is asked about."""

from collections.abc import Iterable

import numpy as np

from calo_core.data.decisions import Ambiguous
from calo_core.data.options import Options

FEW = 0.02
"""The share of a table's readings that a guess may cost, with only a note."""


def is_many(lost: float, total: int) -> bool:
    return lost > max(FEW * total, 2)


def count_numbers(columns: Iterable[np.ndarray]) -> int:
    return sum(values.size - int(np.count_nonzero(np.isnan(values))) for values in columns)


def ask_if_many(lost: int, total: int, name: str, options: Options) -> None:
    """`lost` are the readings that later ones of the same channel and step would replace."""
    if is_many(lost, total) and options.repeats is None and options.like is None:
        raise Ambiguous(
            f"In {name}, {lost:,} of the {total:,} readings share their time step with a later "
            "one of the same channel. Which are to be kept?",
            "repeats",
            {"The last of each step": "last", "All, each as a step of its own": "all"},
        )
