"""Captum's Integrated Gradients and occlusion. Both start from each channel's training mean.

They hold the case's causal graph fixed, and so leave its links out.
"""

from collections.abc import Callable

import numpy as np
import torch
from captum.attr import IntegratedGradients, Occlusion
from torch import Tensor

from calo_core.calonet.inputs import Batch
from calo_core.calonet.network import CaLoNet
from calo_core.explain.foreign import Foreign
from calo_core.explain.margin import margin
from calo_core.explain.methods import PATH_STEPS, occlusion_width

Tick = Callable[[int], None]
"""Told the number of cases in each pass through the network."""
_FOREIGN_CELLS = 2**20
"""The values that another package's estimator is given at once."""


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


def occlusion(
    network: CaLoNet, batch: Batch, targets: Tensor | None, tick: Tick
) -> tuple[Tensor, Tensor]:
    """The margin lost by flattening one channel for a twentieth of the length, and the logits.

    The cases must be of one length.
    """
    forward, arguments, logits = _prepared(network, batch, targets, tick)
    width, at_once = occlusion_width(batch.values.shape[2]), _copies_at_once(network, batch)
    return _occluded(forward, batch.values, width, width, at_once, arguments), logits


def foreign_occlusion(model: Foreign, case: np.ndarray, target: int, tick: Tick) -> np.ndarray:
    """A model that only votes may not notice a narrow window. Windows widen until it does."""

    def forward(deviations: Tensor) -> Tensor:
        tick(len(deviations))
        outputs = torch.from_numpy(model.outputs(list(deviations.numpy() + means)))
        return margin(outputs, torch.full([len(outputs)], target))

    means, length = model.means[:, None], case.shape[1]
    values, at_once = torch.from_numpy(case - means)[None], max(1, _FOREIGN_CELLS // case.size)
    width = stride = occlusion_width(length)
    while not (heat := _occluded(forward, values, width, stride, at_once)).any() and width < length:
        width, stride = min(2 * width, length), max(stride, width // 2)
    return heat[0].float().numpy()


@torch.no_grad()
def _occluded(
    forward: Callable[..., Tensor],
    values: Tensor,
    width: int,
    stride: int,
    at_once: int,
    arguments: tuple | None = None,
) -> Tensor:
    """A window's loss is shared among its time points."""
    maps = Occlusion(forward).attribute(
        values,
        sliding_window_shapes=(1, width),
        strides=(1, stride),
        additional_forward_args=arguments,
        perturbations_per_eval=at_once,
    )
    length = values.shape[2]
    starts = torch.arange(length, device=maps.device) // width * width
    return maps / ((length - starts).clamp(max=width) if stride == width else width)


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
