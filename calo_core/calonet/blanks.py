"""Cases with their patterns taken out, by which a read-out learns to prefer no class for them.

The plainest read-out of boxes and triangles asks how much of a box there is. It is surest of
"triangle" where there is nothing at all, so a true map shows each triangle as evidence against its
own class. One that is blind to what all classes add to a blank has to go by the shape.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from calo_core.calonet.ridge import Ridge

_STRETCHES = 4
_SURER = 1.5
"""A class without a pattern scores about as its blanks do, and rightly wins by absence."""
_FEW_MISTAKES = 0.02


def blanked(values: Tensor, shortest: int) -> Tensor:
    """Each channel's quietest stretch among its first `shortest` steps, mirrored to full length."""
    width = max(1, shortest // _STRETCHES)
    quietest = values[..., :shortest].unfold(2, width, width).var(3, correction=0).argmin(2, True)
    steps = torch.arange(values.shape[2], device=values.device) % (2 * width)
    return values.gather(2, width * quietest + steps.minimum(2 * width - 1 - steps))


def are_clear(fits: list[Ridge], labels: Tensor) -> bool:
    """Whether together they get next to every left-out case right."""
    return bool((_left_out(fits).argmax(1) != labels).float().mean() <= _FEW_MISTAKES)


def prefer_blanks(fits: list[Ridge], blanks: list[Tensor], labels: Tensor) -> bool:
    """Whether each fit's mean blank, in sum, scores far higher in a class than its cases do."""
    scores = [b.flatten() @ fit.weight + fit.bias for fit, b in zip(fits, blanks, strict=True)]
    score, chosen = torch.stack(scores).sum(0).max(0)
    return bool(score > _SURER * _left_out(fits)[labels == chosen, chosen].mean())


def fit_by_shape(
    solve: Callable[[Tensor], tuple[Ridge, Tensor]], features: Tensor, blank: Tensor
) -> Ridge:
    """In each channel, blind to the direction from the mean blank to the mean case."""
    common = functional.normalize((features.mean(0) - blank).flatten(1), dim=1)

    def across(rows: Tensor) -> Tensor:
        by_channel = rows.reshape(len(rows), *common.shape)
        return (by_channel - (by_channel * common).sum(2, True) * common).reshape(rows.shape)

    fit = solve(across(features))[0]
    return replace(fit, weight=across(fit.weight.T).T)


def _left_out(fits: list[Ridge]) -> Tensor:
    return torch.stack([fit.left_out for fit in fits]).sum(0)
