"""Random changes that should not alter a case's class."""

import torch
from torch.nn import functional

from calo_core.calonet.inputs import Batch

_PACE, _ENDS, _GAIN = 0.3, 0.05, 0.1


def augment(batch: Batch) -> Batch:
    """Vary each case's pace, its two ends and its channels' gains."""
    values, mask, graph = batch
    n_cases, n_channels, length = values.shape

    def noise(*shape: int) -> torch.Tensor:
        return torch.randn(*shape, device=values.device)

    if mask is None:
        last = torch.full((n_cases, 1), length - 1, device=values.device)
    else:
        last = mask.sum(1, keepdim=True) - 1
    pace = (_PACE * noise(n_cases, 1, 5)).exp()
    clock = functional.interpolate(pace, length, mode="linear", align_corners=True)[:, 0].cumsum(1)
    clock = clock - clock[:, :1]
    start, stop = _ENDS * noise(2, n_cases, 1)
    phase = start + (1 + stop - start) * clock / clock.gather(1, last).clamp(min=1e-6)
    at = phase.clamp(0, 1) * last
    before = at.long()
    cases = torch.arange(n_cases, device=values.device)[:, None]
    rows = values.mT
    warped = torch.lerp(
        rows[cases, before], rows[cases, last.minimum(before + 1)], (at - before)[..., None]
    ).mT
    warped = warped * (1 + _GAIN * noise(n_cases, n_channels, 1))
    return Batch(warped if mask is None else warped * mask[:, None], mask, graph)
