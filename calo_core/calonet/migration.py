"""Weights that an earlier release saved, as today's network takes them."""

import torch
from torch import Tensor

from calo_core.calonet.presets import Design


def upgraded(tensors: dict[str, Tensor], design: Design) -> dict[str, Tensor]:
    """Release 0.1 gave the GIN every pair, with one edge feature that only weighed its message.

    The weights themselves tell their release: a run's record may have been written again since.
    """
    scale = tensors.get("deep.link_scale")
    if scale is None:
        return tensors
    tensors = {name: tensor for name, tensor in tensors.items() if name != "deep.link_scale"}
    if design.ablation == "local-only":
        return tensors
    return tensors | {
        "deep.edges.pairs": torch.arange(design.n_channels**2),
        "deep.edges.gains": scale.expand(design.n_channels**2).clone(),
        "deep.edges.strength": torch.ones(1),
        "deep.edges.describe.weight": torch.zeros(design.node_width, 1),
    }
