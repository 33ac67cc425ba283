"""Grad-CAM (arXiv:1610.02391) on CaLoNet's per-channel layers, by Captum's LayerGradCam."""

import copy
from collections import defaultdict
from collections.abc import Callable

import torch
from captum.attr import LayerGradCam
from torch import Tensor, nn

from calo_core.calonet.inputs import Batch
from calo_core.calonet.network import CaLoNet
from calo_core.calonet.paths import PaperPath
from calo_core.explain.margin import margin
from calo_core.explain.spreading import claims, spread


def sharp_cam(
    network: CaLoNet, batch: Batch, targets: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The default maps of the values, the logits, and the evidence in each edge feature.

    `calo_core.explain.maps.grad_cam` gives the reasons.
    """
    # Captum averages the gradient over every axis after the second. Flat layers have none.
    products, logits = _stem_products(network, batch, targets, lambda layer: layer.mT.flatten(1))
    sums: dict[int, Tensor] = defaultdict(lambda: logits.new_zeros(()))
    for stem, product in zip(network.stems(), products, strict=True):
        counts, reaches = zip(*stem.reaches, strict=True)
        runs = product.view(*batch.values.shape[:2], -1, stem.n_features).split(counts, 3)
        for reach, run in zip(reaches, runs, strict=True):
            sums[reach] = sums[reach] + run.sum(3)
    with torch.enable_grad():
        values, graph = (one.detach().requires_grad_() for one in (batch.values, batch.graph))
        score = margin(network(values, batch.mask, graph), targets).sum()
        by_value, by_edge = torch.autograd.grad(score, [values, graph], materialize_grads=True)
    signed = {reach: torch.cat([one.relu(), one.clamp(max=0)]) for reach, one in sums.items()}
    weights = claims(batch.values, by_value, _mask(batch))
    supporting, opposing = spread(signed, weights, network.design.patch).chunk(2)
    return supporting + opposing, logits, by_edge * batch.graph


def original_cam(network: CaLoNet, batch: Batch, targets: Tensor | None) -> tuple[Tensor, Tensor]:
    """Grad-CAM as published, but for its sign: one weight a feature, and one value a token.

    For the paper's network it is taken where the paper takes it, behind the attention. That layer
    has mixed the channels, so the map has a single row.
    """
    if isinstance(network.deep, PaperPath) and hasattr(network.deep, "local"):
        evidence, logits = _attention_cam(network, batch, targets)
    else:
        products, logits = _stem_products(network, batch, targets, lambda one: one.flatten(1, 2))
        channels = batch.values.shape[1], -1
        evidence = torch.stack([one.unflatten(1, channels).sum(2) for one in products]).sum(0)
    patch, mask = network.design.patch, _mask(batch)
    # Captum's average counts the padding, whose gradient is zero.
    evidence = evidence / mask[:, None, ::patch].float().mean(2, keepdim=True)
    return spread(
        {patch: evidence}, mask.cpu()[:, None].expand(-1, evidence.shape[1], -1), patch
    ), logits


def _stem_products(
    network: CaLoNet, batch: Batch, targets: Tensor | None, arrange: Callable[[Tensor], Tensor]
) -> tuple[tuple[Tensor, ...], Tensor]:
    """Gradient times activation for all stems in one pass, each in the shape of `arrange`.

    Captum hooks a layer of our own, so threads can share the network.
    """
    with torch.no_grad():
        outputs = network.stem_outputs(batch.values, batch.mask)
    layer, found = nn.Identity(), []

    def forward(*arranged: Tensor) -> Tensor:
        restored = [
            one.view(output.mT.shape).mT if one.dim() == 2 else one.view(output.shape)
            for one, output in zip(layer(arranged), outputs, strict=True)
        ]
        found.append(network.read_out(restored, batch.mask, batch.graph))
        return margin(found[0], targets)

    inputs = tuple(arrange(output).detach().requires_grad_() for output in outputs)
    products = LayerGradCam(forward, layer).attribute(inputs, attr_dim_summation=False)
    products = products if isinstance(products, tuple) else (products,)
    return tuple(product.detach() for product in products), found[0].detach()


def _attention_cam(network: CaLoNet, batch: Batch, targets: Tensor | None) -> tuple[Tensor, Tensor]:
    # The hooks go on a copy, since other threads may be using the network.
    network, layer, found = copy.deepcopy(network), nn.Identity(), []
    # Captum takes axis 1 for the features.
    network.get_submodule("deep.local").register_forward_hook(
        lambda module, inputs, tokens: layer(tokens.mT).mT
    )

    def forward(values: Tensor) -> Tensor:
        found.append(network(values, batch.mask, batch.graph))
        return margin(found[0], targets)

    evidence = LayerGradCam(forward, layer).attribute(batch.values)
    return evidence.detach(), found[0].detach()


def _mask(batch: Batch) -> Tensor:
    assert batch.mask is not None
    return batch.mask
