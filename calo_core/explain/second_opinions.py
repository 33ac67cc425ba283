"""Captum's Integrated Gradients and occlusion. Both start from each channel's training mean.

They hold the case's causal graph fixed, and so leave its links out.
"""

from collections.abc import Callable

import torch
from captum.attr import IntegratedGradients, Occlusion
from torch import Tensor

from calo_core.calonet.inputs import Batch
from calo_core.calonet.network import CaLoNet
from calo_core.explain.margin import margin
from calo_core.explain.methods import PATH_STEPS, occlusion_width

Tick = Callable[[int], None]
"""Told the number of cases in each pass through the network."""


def integrated_gradients(
    network: CaLoNet, batch: Batch, targets: Tensor | None, tick: Tick
) -> tuple[Tensor, Tensor]:
    """The maps, each of which sums to its case's margin less a flat case's, and the logits."""
    forward, arguments, logits = _prepared(network, batch, targets, tick)
    maps = IntegratedGradients(forward).attribute(
        batch.values,
        additional_forward_args=arguments,
        n_steps=PATH_STEPS,
        internal_batch_size=len(logits) * _copies_at_once(network, batch),
    )
    return maps.detach().float(), logits


@torch.no_grad()
def occlusion(
    network: CaLoNet, batch: Batch, targets: Tensor | None, tick: Tick
) -> tuple[Tensor, Tensor]:
    """The margin lost by flattening one channel for a twentieth of the length, and the logits.

    The cases must be of one length. A window's loss is shared among its time points.
    """
    forward, arguments, logits = _prepared(network, batch, targets, tick)
    length = batch.values.shape[2]
    width = occlusion_width(length)
    maps = Occlusion(forward).attribute(
        batch.values,
        sliding_window_shapes=(1, width),
        strides=(1, width),
        additional_forward_args=arguments,
        perturbations_per_eval=_copies_at_once(network, batch),
    )
    starts = torch.arange(length, device=maps.device) // width * width
    return maps / (length - starts).clamp(max=width), logits


def _prepared(
    network: CaLoNet, batch: Batch, targets: Tensor | None, tick: Tick
) -> tuple[Callable[..., Tensor], tuple, Tensor]:
    with torch.no_grad():
        logits = network(*batch)

    def forward(values: Tensor, mask: Tensor, graph: Tensor, targets: Tensor) -> Tensor:
        tick(len(values))
        return margin(network(values, mask, graph), targets)

    return (
        forward,
        (batch.mask, batch.graph, logits.argmax(1) if targets is None else targets),
        logits,
    )


def _copies_at_once(network: CaLoNet, batch: Batch) -> int:
    return max(1, network.cases_at_once(batch.values.shape[2]) // len(batch.values))
