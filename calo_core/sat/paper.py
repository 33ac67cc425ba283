"""Algorithm 1 of the SAT paper, as printed. It is kept for comparison: see docs/sat.md."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from calo_core.base.progress import Progress

# The paper gives none of these.
WIDTH, UPDATES, RATE, BATCH = 16, 300, 0.01, 128
_CELLS_AT_ONCE = 2**22


class Pass(NamedTuple):
    temporal: Tensor
    """(N, 2k, 2k), oldest step first."""
    chosen: Tensor
    """(N, k) places in the window."""
    logits: Tensor
    """(N, D, D) between variables, as [target, source]."""
    values: Tensor
    """(N, D)"""

    def forecasts(self) -> Tensor:
        return (self.logits.softmax(dim=2) @ self.values[..., None])[..., 0]

    def masked(self) -> Tensor:
        """(N, target, masked source): a logit of minus infinity leaves the others to add to 1."""
        attention = self.logits.double().softmax(dim=2)
        parts = attention * self.values[:, None]
        rest = attention @ (1 - torch.eye(attention.shape[1], dtype=attention.dtype))
        return (parts.sum(dim=2, keepdim=True) - parts) / rest.clamp(min=1e-12)


class PaperNetwork(nn.Module):
    def __init__(self, allowed: np.ndarray, window: int, generator: torch.Generator) -> None:
        """`allowed` is a (D, D) mask, as [source, target]. A variable always sees itself."""
        super().__init__()
        self.k, count = max(window // 2, 1), len(allowed)
        self.barred = nn.Buffer(torch.from_numpy(~allowed.T & ~np.eye(count, dtype=bool)))

        def drawn(rows: int, columns: int, spread: float) -> nn.Parameter:
            return nn.Parameter(spread * torch.randn(rows, columns, generator=generator))

        self.positions = drawn(window, count, 0.02)
        self.step_query, self.step_key = (drawn(count, WIDTH, (3 * count) ** -0.5) for _ in "qk")
        self.query, self.key, self.value = (
            drawn(self.k, columns, (3 * self.k) ** -0.5) for columns in (WIDTH, WIDTH, 1)
        )
        self.future = nn.Buffer(torch.full((window, window), -torch.inf).triu(1))

    def forward(self, windows: Tensor) -> Pass:
        """`windows` is (N, 2k, D)."""
        steps = windows + self.positions
        # Choosing rows is discrete, so no gradient would reach these weights in any case.
        with torch.no_grad():
            logits = (steps @ self.step_query) @ (steps @ self.step_key).mT / WIDTH**0.5
            temporal = (logits + self.future).softmax(dim=2)
            chosen = temporal.sum(dim=1).topk(self.k).indices.sort().values
        variables = steps.take_along_dim(chosen[..., None], dim=1).mT
        logits = (variables @ self.query) @ (variables @ self.key).mT / WIDTH**0.5
        logits = logits.masked_fill(self.barred, -torch.inf)
        return Pass(temporal, chosen, logits, (variables @ self.value)[..., 0])


@dataclass(frozen=True, eq=False)
class PaperModel:
    network: PaperNetwork
    values: np.ndarray
    """(D, T)"""
    steps: np.ndarray
    """(N,) the columns that have a whole window."""

    def run(self, rows: np.ndarray | slice) -> Pass:
        """The network on the windows before `steps[rows]`."""
        positions = self.network.positions
        columns = self.steps[rows, None] - np.arange(len(positions), 0, -1)
        return self.network(torch.from_numpy(self.values.T[columns]).to(positions.device))


@dataclass(frozen=True, eq=False)
class PaperFindings:
    index: np.ndarray
    """(D, D) as [source, target]: the conditional Granger index, in nats."""
    attention: np.ndarray
    """(D, D) as [source, target], averaged over the steps."""
    picks: np.ndarray
    """(2k,): how often lag 1, 2, ... is among the top k."""


def fit_paper(
    values: np.ndarray,
    observed: np.ndarray,
    steps: np.ndarray,
    allowed: np.ndarray,
    window: int,
    seed: int,
    device: torch.device,
    progress: Progress,
) -> tuple[PaperModel, PaperFindings]:
    """Train on all `steps`, then mask each variable on those same steps."""
    generator, count = torch.Generator().manual_seed(seed), len(values)
    network = PaperNetwork(allowed, window, generator).to(device)
    model = PaperModel(network, values.astype(np.float32), steps)
    targets, seen = (torch.from_numpy(own.T[steps]) for own in (model.values, observed))
    adam = torch.optim.Adam(network.parameters(), RATE)
    for update in range(UPDATES):
        progress(0.9 * update / UPDATES, "Training the paper's network")
        rows = torch.randperm(len(steps), generator=generator)[:BATCH]
        errors = model.run(rows.numpy()).forecasts() - targets[rows].to(device)
        adam.zero_grad()
        (errors.square() * seen[rows].to(device)).mean().backward()
        adam.step()

    network.cpu()
    at_once = max(1, _CELLS_AT_ONCE // max(count, window) ** 2)
    sums, squares = torch.zeros((2, count, count + 1), dtype=torch.float64)
    attention, picks = torch.zeros(count, count), torch.zeros(window)
    with torch.no_grad():
        for first in range(0, len(steps), at_once):
            progress(0.9 + 0.1 * first / len(steps), "Masking each source")
            part = slice(first, first + at_once)
            done = model.run(part)
            forecasts = torch.cat([done.masked(), done.forecasts()[..., None]], dim=2)
            errors = (forecasts - targets[part, :, None]) * seen[part, :, None]
            sums += errors.sum(dim=0)
            squares += errors.square().sum(dim=0)
            attention += done.logits.softmax(dim=2).sum(dim=0) / len(steps)
            picks += done.chosen.flatten().bincount(minlength=window) / len(steps)
    variances = squares - sums**2 / seen.sum(dim=0).clamp(min=1)[:, None] + 1e-12
    index = (variances[:, :-1] / variances[:, -1:]).log()
    return model, PaperFindings(index.T.numpy(), attention.T.numpy(), picks.flip(0).numpy())
