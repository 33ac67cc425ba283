"""A channel that switches once marks a change, and is too little to learn a link from."""

from typing import Any

import numpy as np

from calo_core.data.dataset import Dataset
from calo_core.data.pieces import clock_of


def switching_once(data: Dataset) -> dict[str, Any]:
    """The channels that go from one value to another just once, each with the time that it does."""
    found = {}
    for name, values in zip(data.channels, data.cases[0], strict=True):
        if np.count_nonzero(np.abs(np.diff(values[:50])) > 0) > 1:
            continue
        steps = np.flatnonzero(~np.isnan(values))
        moves = steps[1:][np.diff(values[steps]) != 0]
        if len(data.cases) == 1 and len(moves) == 1:
            found[name] = clock_of(data, 0)[moves[0]]
    return found
