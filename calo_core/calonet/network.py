"""CaLoNet: local correlations from sparse attention, joined with a causal graph by a GIN."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from calo_core.base.devices import free_memory, holding
from calo_core.calonet.attention import SparseAttention
from calo_core.calonet.inputs import Batch
from calo_core.calonet.layers import (
    CBAM,
    zero_padding,
)
from calo_core.calonet.link_path import LinkPath
from calo_core.calonet.paths import AttentionPath, LinearPath, PaperPath, Path
from calo_core.calonet.presets import Design
from calo_core.calonet.stems import FilterBank, Patches, PeakBank, Stem

MAKE_ROOM = "The run is intact: close other programs and try again."
_CACHED_CELLS = 2**22
"""What a batch may hold and stay in a processor's cache."""
_BYTES_A_CELL = 256
"""On a GPU: 4 bytes, up to 16 looks a token, their gradients, and as much again to spare."""


@dataclass(frozen=True)
class AttentionWeights:
    """One entry per layer, in the order they run. Padded tokens weigh nothing."""

    attention: list[Tensor]
    """(n_cases, query token, key token), averaged over heads."""
    cbam_features: list[Tensor]
    """(n_cases, width)"""
    cbam_tokens: list[Tensor]
    """(n_cases, n_tokens)"""


class _NoTensorAbove(TorchFunctionMode):
    """Building on the meta device would spare memory too, but takes a second of imports."""

    def __init__(self, cells: int) -> None:
        self.cells = cells

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.empty, torch.zeros, torch.ones, torch.randn, torch.arange):
            shape = args[0] if isinstance(args[0], tuple) else args
            if math.prod(shape) > self.cells:
                raise RuntimeError(f"no weights have the shape {shape}")
        return func(*args, **kwargs or {})


class CaLoNet(nn.Module):
    """The logits are a sum over paths. Token `p` covers `design.patch` steps from `p * patch`."""

    deep_weight: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.deep = PaperPath(design) if design.preset == "paper" else AttentionPath(design)
        self.register_buffer("deep_weight", torch.ones(()))
        self.linear = nn.ModuleDict()
        if design.preset == "default" and design.ablation != "causal-only":
            self.linear["patterns"] = LinearPath(design, FilterBank(design), 1)
            self.linear["peaks"] = LinearPath(design, PeakBank(design), 1)
            self.linear["levels"] = LinearPath(design, Patches(design, 1), design.tokens)
            if design.changes:
                self.linear["changes"] = LinearPath(design, FilterBank(design, changes=True), 1)
        self.links = None
        if design.link_lags and design.ablation not in ("local-only", "causal-only"):
            self.links = LinkPath(design)

    @property
    def device(self) -> torch.device:
        return self.deep_weight.device

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Copying or pickling reads a GPU, which has to be held for that."""
        if self.device.type == "cpu":
            return super().__reduce_ex__(protocol)
        return _moved, (self.design, self.weights(), self.device)

    def weights(self) -> dict[str, Tensor]:
        """The state, on the CPU."""
        with holding(self.device, MAKE_ROOM):
            return {name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}

    @classmethod
    def of(cls, design: Design, weights: dict[str, Tensor]) -> "CaLoNet":
        """The design's sizes are only believed as far as `weights` bear them out."""
        largest = max(tensor.numel() for tensor in weights.values())
        with torch.random.fork_rng([]), _NoTensorAbove(largest):
            network = cls(design)
        network.load_state_dict(weights, assign=True)
        return network.float().eval()

    def forward(self, values: Tensor, mask: Tensor | None, graph: Tensor) -> Tensor:
        if mask is not None:
            values = values * mask[:, None]
        valid = self.valid_tokens(mask)
        return self._logits([path(values, valid, graph) for path in self._paths()], graph)

    def stem_outputs(self, values: Tensor, mask: Tensor | None) -> tuple[Tensor, ...]:
        """In the order of `stems()`. The network sees the values through these alone."""
        if mask is not None:
            values = values * mask[:, None]
        return tuple(path.stem_output(values) for path in self._paths())

    def read_out(self, outputs: Sequence[Tensor], mask: Tensor | None, graph: Tensor) -> Tensor:
        valid = self.valid_tokens(mask)
        paths = zip(self._paths(), outputs, strict=True)
        return self._logits([path.read_out(one, valid, graph) for path, one in paths], graph)

    def _logits(self, by_path: list[Tensor], graph: Tensor) -> Tensor:
        deep, *linear = by_path if self.links is None else [*by_path, self.links(graph)]
        return sum(linear, self.deep_weight * deep)

    def _paths(self) -> list[Path]:
        return [path for path in (self.deep, *self.linear.values()) if isinstance(path, Path)]

    def valid_tokens(self, mask: Tensor | None) -> Tensor | None:
        return None if mask is None else mask[:, :: self.design.patch]

    def stems(self) -> list[Stem]:
        """The per-channel layers. Between them they carry all that the values contribute."""
        return [path.stem for path in self._paths()]

    def cases_at_once(self, length: int) -> int:
        """How many cases of this length to predict together. A GPU takes what its memory holds."""
        design = self.design
        per_token = design.n_channels * (design.patch + sum(s.n_features for s in self.stems()))
        cells = (length // design.patch + 1) * (per_token + 8 * design.width)
        cells += design.n_channels**2 * design.edge_features
        if self.device.type == "cpu":
            return min(max(1, _CACHED_CELLS // cells), 512)
        with holding(self.device, MAKE_ROOM):
            return min(max(1, free_memory(self.device) // _BYTES_A_CELL // cells), 4096)

    @torch.no_grad()
    def attention_weights(self, batch: Batch) -> AttentionWeights:
        found = AttentionWeights([], [], [])

        def record(layer: nn.Module, inputs: tuple, output: tuple) -> None:
            if isinstance(layer, SparseAttention):
                found.attention.append(zero_padding(layer.weights(*inputs), inputs[1]))
            else:
                found.cbam_features.append(output[1])
                found.cbam_tokens.append(zero_padding(output[2][..., None], inputs[1])[..., 0])

        layers = [layer for layer in self.modules() if isinstance(layer, SparseAttention | CBAM)]
        hooks = [layer.register_forward_hook(record) for layer in layers]
        try:
            self.deep(batch.values, self.valid_tokens(batch.mask), batch.graph)
        finally:
            for hook in hooks:
                hook.remove()
        return found


def _moved(design: Design, weights: dict[str, Tensor], device: torch.device) -> CaLoNet:
    with holding(device, MAKE_ROOM):
        return CaLoNet.of(design, weights).to(device)
