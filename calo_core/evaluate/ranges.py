"""How runs of formats 1 and 2, which kept no signatures, tell that a case is unlike their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from calo_core.data.wording import counted, listed

if TYPE_CHECKING:
    from calo_core.calonet.inputs import Scaling

# In widths of a channel's training range. Over the test cases of twelve UEA sets, with the range
# taken from a tenth of the training cases, the worst were 2.0, 23.5 and 0.2.
_FARTHEST_BULK = 3
_FARTHEST_VALUE = 50
_FLATTEST = 0.05
"""As a share of the spread of the flattest training case."""
_EMPTIEST = 0.25
"""As a share of what the emptiest training case had of that channel."""


@dataclass(frozen=True)
class Ranges:
    """Per channel. One whose `low` is its `high` taught the run nothing, and is not looked at."""

    low: list[float]
    high: list[float]
    filled: list[float]
    """The least share of a case's steps that had a value."""
    spread: float = 0.0
    """The least, over the cases, of the share of its range that the liveliest channel covered."""

    def __post_init__(self) -> None:
        if not len(self.low) == len(self.high) == len(self.filled):
            raise ValueError("the channels' ranges differ in length")

    @classmethod
    def behind(cls, scaling: "Scaling") -> "Ranges":
        """Format 1 kept none. Six deviations either way hold nearly all of a scaled channel."""
        reach = 6 * np.nan_to_num(scaling.deviation, posinf=0) * [-1, 1]
        low, high = (scaling.centre + scaling.knee * np.sinh(scaling.mean + reach)).T.tolist()
        return cls(low, high, filled=[1.0] * len(low))

    def objections(self, cases: Sequence[np.ndarray], channels: Sequence[str]) -> list[str]:
        return [self._objection(case, channels) for case in cases]

    def _objection(self, case: np.ndarray, channels: Sequence[str]) -> str:
        low, high, least = self._columns
        width = np.where(high > low, high - low, np.inf)
        present = (~np.isnan(case)).sum(axis=1)
        if not present.any():
            return "It has no values."
        filled = present / case.shape[1]
        if len(empty := np.flatnonzero((filled < _EMPTIEST * least) & (high > low))):
            most = present[empty].max()
            amount = f"only {counted(int(most), 'value')}" if most else "no values"
            return f"It has {amount} of {listed((channels[row] for row in empty.tolist()), 4)}."
        beyond = np.maximum(low[:, None] - case, case - high[:, None]) / width[:, None]
        bulk = 2 * (beyond > _FARTHEST_BULK).sum(axis=1) > present
        if len(far := np.flatnonzero(bulk | (beyond > _FARTHEST_VALUE).any(axis=1))):
            row, others = far[0], [channels[other] for other in far[1:]]
            return (
                f"{channels[row]} reaches {case[row, np.nanargmax(beyond[row])]:.4g}, but lay "
                f"between {low[row]:.6g} and {high[row]:.6g} in training. "
                + (f"Far outside too: {listed(others, 3)}. " if others else "")
                + "Check the unit and the sensor."
            )
        spans = np.fmax.reduce(case, axis=1) - np.fmin.reduce(case, axis=1)
        if np.nan_to_num(spans / width).max() < _FLATTEST * self.spread:
            return "It varies far less than any training case. Check the units and the sensors."
        return ""

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.array([self.low, self.high, self.filled])
