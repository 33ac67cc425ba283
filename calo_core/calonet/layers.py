"""Layers over tokens, (n_cases, n_tokens, width). `valid` is False over padding, or None."""

import torch
from torch import Tensor, nn


def zero_padding(tokens: Tensor, valid: Tensor | None) -> Tensor:
    return tokens if valid is None else tokens * valid[..., None]


def mean_over_time(tokens: Tensor, valid: Tensor | None) -> Tensor:
    if valid is None:
        return tokens.mean(1)
    return zero_padding(tokens, valid).sum(1) / valid.sum(1, keepdim=True)


def max_over_time(tokens: Tensor, valid: Tensor | None) -> Tensor:
    if valid is not None:
        tokens = tokens.masked_fill(~valid[..., None], -torch.inf)
    # Not max_pool2d, whose backward pass on channels-last input can abort the process on MPS.
    return tokens.max(1).values


def _as_image(tokens: Tensor) -> Tensor:
    """One row of channels-last pixels: the CPU's 2-D kernels are far faster than its 1-D ones."""
    return tokens[:, None].permute(0, 3, 1, 2)


def phases(n_tokens: int, valid: Tensor | None, device: torch.device) -> Tensor:
    """(n_cases or 1, n_tokens): each token's place in its own case, from 0 to 1. Padding is > 1."""
    centres = torch.arange(n_tokens, device=device)[None] + 0.5
    return centres / (n_tokens if valid is None else valid.sum(1, keepdim=True))


def segment_weights(phase: Tensor, n_segments: int) -> Tensor:
    """(n_cases or 1, n_segments, n_tokens): averages each case into overlapping equal parts.

    A case with exactly `n_segments` tokens is left as it is, and a shorter one is interpolated.
    """
    centres = (torch.arange(n_segments, device=phase.device)[:, None] + 0.5) / n_segments
    reach = (2 * phase[:, None, :1]).clamp(min=1 / n_segments)
    weights = (1 - (phase[:, None] - centres).abs() / reach).relu() * (phase[:, None] < 1)
    return weights / weights.sum(2, keepdim=True)


class TokenConv(nn.Module):
    """A convolution along the tokens, then batch normalisation that leaves the padding out."""

    def __init__(self, inputs: int, outputs: int, size: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, outputs, (1, size), padding="same", dilation=(1, dilation), bias=False
        )
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, tokens: Tensor, valid: Tensor | None) -> Tensor:
        image = self.conv(_as_image(zero_padding(tokens, valid)))
        if valid is None or not self.training:
            image = self.norm(image)
        else:
            image = self._norm_without_padding(image.float(), valid[:, None, None])
        return image.permute(0, 2, 3, 1).squeeze(1)

    def _norm_without_padding(self, image: Tensor, valid: Tensor) -> Tensor:
        norm, share = self.norm, valid / valid.sum()
        mean = (image * share).sum((0, 2, 3), keepdim=True)
        centred = image - mean
        variance = (centred.square() * share).sum((0, 2, 3), keepdim=True)
        for running, latest in (("running_mean", mean), ("running_var", variance)):
            norm.get_buffer(running).lerp_(latest.detach().flatten(), 0.1)
        gain = norm.weight[:, None, None] * (variance + norm.eps).rsqrt()
        return centred * gain + norm.bias[:, None, None]


class CBAM(nn.Module):
    """Equations 5-6: weigh each feature, then each token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = min(max(width // 4, 2), 64)
        self.features = nn.Sequential(nn.Linear(width, narrow), nn.ReLU(), nn.Linear(narrow, width))
        self.time = nn.Conv1d(2, 1, 7, padding=3)

    def forward(self, tokens: Tensor, valid: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """The weighed tokens, the weights (n_cases, width) and the weights (n_cases, n_tokens)."""
        summary = torch.stack([mean_over_time(tokens, valid), max_over_time(tokens, valid)])
        by_feature = self.features(summary).sum(0).sigmoid()
        tokens = zero_padding(tokens * by_feature[:, None], valid)
        by_token = self.time(torch.stack([tokens.mean(2), tokens.amax(2)], 1)).sigmoid()
        return tokens * by_token.mT, by_feature, by_token.squeeze(1)
