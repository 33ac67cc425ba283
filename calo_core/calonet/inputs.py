"""From users' cases to the network's input: scaled values, a padding mask and a graph each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_HEAVY_TAILS = 20
"""The kurtosis above which a channel is compressed. A Gaussian's is 3."""


class Batch(NamedTuple):
    """The network's arguments: `network(*batch)` gives the logits."""

    values: Tensor
    """(n_cases, n_channels, n_timepoints), scaled: 0 is a channel's training mean, and padding."""
    mask: Tensor | None
    """(n_cases, n_timepoints), False over padding. None may stand for all True."""
    graph: Tensor
    """(n_cases, source, target, edge feature): see `graphs.case_graphs`."""


@dataclass(frozen=True)
class Scaling:
    """Per channel, `(asinh((x - centre) / knee) - mean) / deviation`. Each is (n_channels, 1)."""

    centre: np.ndarray
    knee: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(cls, cases: Sequence[np.ndarray], *, tame_tails: bool) -> "Scaling":
        rows = [
            _learn_channel(np.concatenate([case[channel] for case in cases]), tame_tails)
            for channel in range(len(cases[0]))
        ]
        return cls(*np.array(rows).T[:, :, None].copy())

    def apply(self, case: np.ndarray) -> np.ndarray:
        """Missing cells are interpolated within their channel and case."""
        scaled = (np.arcsinh((case - self.centre) / self.knee) - self.mean) / self.deviation
        known = np.isfinite(scaled)
        for channel in np.flatnonzero(~known.all(axis=1)):
            at = np.flatnonzero(known[channel])
            steps = np.arange(scaled.shape[1])
            scaled[channel] = np.interp(steps, at, scaled[channel, at]) if len(at) else 0
        return scaled.astype(np.float32)


def _learn_channel(values: np.ndarray, tame_tails: bool) -> tuple[float, float, float, float]:
    values = values[np.isfinite(values)].astype(float)
    if len(values) == 0 or values.min() == values.max():
        # Training can learn nothing from it, so whatever it holds later must count for nothing.
        return 0, 1, 0, np.inf
    centre = float(np.median(values))
    values -= centre
    # So far below the knee, asinh is a straight line: this is plain standardisation.
    knee = values.std() * (16 if tame_tails else 1e4)
    for _ in range(40):
        bent = np.arcsinh(values / knee)
        squares = np.square(bent - bent.mean())
        if not tame_tails or np.square(squares).mean() <= _HEAVY_TAILS * squares.mean() ** 2:
            break
        # Rare events on a flat line keep their kurtosis however hard they are bent.
        if knee < np.abs(values[values != 0]).min():
            break
        knee /= 2
    return centre, knee, bent.mean(), bent.std()


def by_length(lengths: np.ndarray, at_once: Callable[[int], float]) -> list[np.ndarray]:
    """Indices in batches of `at_once(longest)`, in which no case is mostly padding."""
    order, parts = np.argsort(-lengths, kind="stable"), []
    while len(order):
        part = order[: max(1, int(at_once(lengths[order[0]])))]
        parts.append(part[2 * lengths[part] >= lengths[part[0]]])
        order = order[len(parts[-1]) :]
    return parts


class CaseStore:
    """Scaled cases, end to end on the device, so that one long case pads only its own batch."""

    def __init__(self, scaled: Sequence[np.ndarray], graphs: Tensor, device: torch.device) -> None:
        self.device, self.graphs = device, graphs
        self.lengths = np.array([case.shape[1] for case in scaled])
        self.ragged = bool(np.ptp(self.lengths))
        starts = np.cumsum(self.lengths) - self.lengths
        values = np.concatenate([case.T for case in scaled], dtype=np.float32)
        self._values = torch.from_numpy(np.ascontiguousarray(values)).to(device)
        self._spans = torch.from_numpy(np.stack([starts, self.lengths])).to(device)
        self._graphs = graphs.to(device)

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, index: Tensor, longest: int) -> Batch:
        """The caller knows `longest` already: asking the device for it would stall a GPU."""
        graph = self._graphs.index_select(0, index)
        if not self.ragged:
            cases = self._values.view(len(self), longest, -1)
            return Batch(cases.index_select(0, index).mT, None, graph)
        starts, lengths = self._spans[:, index, None]
        steps = torch.arange(longest, device=self.device)
        mask = steps < lengths
        return Batch(self._values[starts + steps * mask].mT * mask[:, None], mask, graph)

    def batch(self, index: np.ndarray) -> Batch:
        return self.take(torch.from_numpy(index).to(self.device), self.lengths[index].max())
