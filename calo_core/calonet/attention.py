"""Log-sparse self-attention in plain and shifted windows (Equations 7-8).

Only tokens that share a window are compared, so time and memory are linear in the length.
"""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from calo_core.calonet.layers import CBAM
from calo_core.calonet.presets import Design

_AT_ONCE = 32
"""So few tokens are cheaper to mask in one piece than to pad, roll and cut into windows."""


def log_sparse_mask(positions: Tensor, *, causal: bool) -> Tensor:
    """[window, query, key]: a token sees itself and those 1, 2, 4, 8... places before it.

    Unless `causal`, it sees as many after it. `positions` is (n_windows, window). A shifted
    window that wraps round holds both ends of the series, which must not see each other.
    """
    back = positions[:, :, None] - positions[:, None, :]
    places = torch.arange(positions.shape[1], device=positions.device)
    unwrapped = back == places[:, None] - places
    distance = back if causal else back.abs()
    return unwrapped & (distance >= 0) & (distance & (distance - 1) == 0)


@lru_cache(64)
def _layout(
    n_tokens: int, window: int, shift: int, causal: bool, device: torch.device
) -> tuple[Tensor, Tensor, int]:
    """The tokens of each window, who sees whom in it, and how far the tokens are rolled."""
    window = min(window, n_tokens)
    positions = torch.arange(n_tokens + -n_tokens % window).roll(-shift).view(-1, window)
    allowed = log_sparse_mask(positions, causal=causal)
    if n_tokens <= _AT_ONCE:
        whole = torch.zeros(1, positions.numel(), positions.numel(), dtype=torch.bool)
        whole[0, positions[:, :, None], positions[:, None]] = allowed
        positions, allowed, shift = torch.arange(n_tokens)[None], whole[:, :n_tokens, :n_tokens], 0
    return positions.to(device), allowed.contiguous().to(device), shift


class SparseAttention(nn.Module):
    def __init__(self, design: Design, *, shifted: bool) -> None:
        super().__init__()
        self.heads, self.window = design.heads, design.window
        self.shifted, self.causal = shifted, design.preset == "paper"
        inner = design.heads * design.head_width
        self.project = nn.Linear(design.width, 3 * inner)
        self.merge = nn.Linear(inner, design.width)

    def forward(self, tokens: Tensor, valid: Tensor | None) -> Tensor:
        (query, key, value), allowed, positions, shift = self._windows(tokens, valid)
        # The CPU's bfloat16 attention kernel is ten times slower on windows this small.
        with torch.autocast("cpu", enabled=False):
            mixed = functional.scaled_dot_product_attention(query, key, value, allowed)
        mixed = mixed.transpose(1, 2).reshape(len(tokens), positions.numel(), -1)
        if shift:
            mixed = mixed.roll(shift, 1)
        return self.merge(
            mixed if mixed.shape[1] == tokens.shape[1] else mixed[:, : tokens.shape[1]]
        )

    def weights(self, tokens: Tensor, valid: Tensor | None) -> Tensor:
        """(n_cases, query, key), averaged over the heads. For display: this one is quadratic."""
        (query, key, _), allowed, positions, _ = self._windows(tokens, valid)
        scores = (query @ key.mT / query.shape[-1] ** 0.5).masked_fill(~allowed, -torch.inf)
        windows = scores.softmax(-1).mean(1).unflatten(0, (len(tokens), -1))
        whole = windows.new_zeros(len(tokens), positions.numel(), positions.numel())
        whole[:, positions[:, :, None], positions[:, None, :]] = windows
        return whole[:, : tokens.shape[1], : tokens.shape[1]]

    def _windows(
        self, tokens: Tensor, valid: Tensor | None
    ) -> tuple[list[Tensor], Tensor, Tensor, int]:
        (n_cases, n_tokens, _), half = tokens.shape, self.window // 2
        shift = half if self.shifted and n_tokens > half else 0
        positions, allowed, shift = _layout(
            n_tokens, self.window, shift, self.causal, tokens.device
        )
        window, spare = positions.shape[1], positions.numel() - n_tokens
        if valid is None and spare:
            valid = tokens.new_ones(n_cases, n_tokens, dtype=torch.bool)
        if valid is not None:
            seen = functional.pad(valid, (0, spare))[:, positions]
            # Padding looks at itself, because a softmax over nothing is NaN.
            itself = torch.eye(window, dtype=torch.bool, device=tokens.device)
            allowed = allowed & seen[:, :, None] | itself
        elif len(positions) > 1:
            allowed = allowed.repeat(n_cases, 1, 1)

        if spare:
            tokens = functional.pad(tokens, (0, 0, 0, spare))
        projected = self.project(tokens.roll(-shift, 1) if shift else tokens)
        if projected.device.type == "cpu":
            projected = projected.float()
        heads = projected.view(n_cases * len(positions), window, 3, self.heads, -1)
        parts = list(heads.permute(2, 0, 3, 1, 4).unbind())
        return parts, allowed.view(-1, 1, window, window), positions, shift


class Block(nn.Module):
    """Figure 4's layer: CBAM, sparse attention, layer norm and MLP, with residual connections."""

    def __init__(self, design: Design, *, shifted: bool) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(design.width)
        self.cbam = CBAM(design.width) if design.preset == "paper" else None
        self.attention = SparseAttention(design, shifted=shifted)
        self.mlp = nn.Sequential(
            nn.LayerNorm(design.width),
            nn.Linear(design.width, design.hidden),
            nn.ReLU(),
            nn.Linear(design.hidden, design.width),
        )

    def forward(self, tokens: Tensor, valid: Tensor | None) -> Tensor:
        refined = self.attention_norm(tokens)
        if self.cbam is not None:
            refined = self.cbam(refined, valid)[0]
        tokens = tokens + self.attention(refined, valid)
        return tokens + self.mlp(tokens)
