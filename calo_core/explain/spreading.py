"""From evidence per token to evidence per time point."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

_FLOOR = 0.01
"""The weight of a time point at its channel's median, in units of the training variance."""


def claims(values: Tensor, gradient: Tensor, mask: Tensor) -> Tensor:
    """Each time point's claim on evidence for the class, and behind those, on evidence against it.

    As in Guided Grad-CAM, the input's gradient says which cells a coarse map means. A cell claims
    evidence for the class only if erasing it, to first order, lowers the margin.

    The claim is the geometric mean of two measures. A filter that matches the signal draws on each
    time point by its square, d², which finds the pattern but also loud noise. The first-order
    effect, |gradient × d|, is truer but scattered. Most filters ignore the level, so d is measured
    from the case's own median: a dip stays loud in a channel that sits high.
    """
    values, gradient, mask = values.cpu(), gradient.cpu(), mask.cpu()[:, None]
    level = values.masked_fill(~mask, torch.nan).nanmedian(2, keepdim=True).values
    loudness = ((values - level).square() + _FLOOR) * mask
    size, effect = gradient.abs().sqrt() * loudness**0.75, gradient * values
    # Where no cell within a filter's reach agrees, they all share its evidence.
    return torch.cat([size * (effect > 0), size * (effect < 0)]) + 1e-6 * loudness.repeat(2, 1, 1)


def spread(evidence: Mapping[int, Tensor], weights: Tensor, patch: int) -> Tensor:
    """Share each token's evidence among the time points it saw, by weight. The total is kept.

    `evidence` is (n_cases, n_rows, n_tokens) for each reach: the number of time points, centred
    on a token, that its features see. `weights` is (n_cases, n_rows, n_timepoints), and 0 over
    padding. Running sums make the cost independent of the reach. They need doubles, which Apple's
    GPUs lack, so this runs on the CPU.
    """
    amounts = torch.cat(list(evidence.values()), 2).cpu().double()
    length = weights.shape[2]
    reaches = torch.tensor(list(evidence))[:, None]
    starts = torch.arange(0, length, patch) - (reaches - patch) // 2
    first, end = (edge.clamp(0, length).flatten() for edge in (starts, starts + reaches))

    totals = functional.pad(weights.double(), (1, 0)).cumsum(2)
    seen = totals[..., end] - totals[..., first]
    rates = torch.where(seen > 0, amounts / seen, 0)
    changes = torch.zeros_like(totals).index_add_(2, first, rates).index_add_(2, end, -rates)
    return (changes[..., :-1].cumsum(2) * weights).float()
