"""The per-channel first layers. Every path from the values to the logits starts in one.

A stem maps (n_cases, n_channels, n_timepoints) to (n_cases, n_channels, n_features, n_tokens).
It never mixes channels, and gives zero for a channel that rests at its training mean. That is
what lets Grad-CAM place evidence in a channel as well as in time.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from calo_core.calonet.presets import Design

_TAPS = 9


class Stem(nn.Module):
    scales: Sequence[int] = ()
    parts = 0
    """How many of the first features are plain means. The rest are filters, scale by scale."""
    changes = False
    """Whether a filter's taps are differences over a scale, and not means."""

    def __init__(self, design: Design, n_features: int) -> None:
        super().__init__()
        self.patch, self.n_features = design.patch, n_features

    @property
    def reaches(self) -> list[tuple[int, int]]:
        """Each run of features: how many they are, and the time points they see around a token."""
        filtered = [
            ((self.n_features - self.parts) // len(self.scales), self.patch + _TAPS * scale - 1)
            for scale in self.scales
        ]
        return [(self.parts, self.patch)] * (self.parts > 0) + filtered

    def _whole_patches(self, values: Tensor) -> Tensor:
        return functional.pad(values, (0, -values.shape[2] % self.patch))

    def _parts(self, values: Tensor, count: int) -> Tensor:
        """(n_cases, n_channels, count, n_tokens): the means of `count` parts of each patch."""
        patches = self._whole_patches(values).unflatten(2, (-1, self.patch))
        if count < self.patch:
            patches = patches @ _part_means(self.patch, count, values.device)
        return patches.mT

    def _windows(self, values: Tensor, scale: int, looks: int) -> Tensor:
        """(n_channels, n_cases * looks * n_tokens, taps): what a filter sees, `looks` a token.

        Each tap is the mean of `scale` time points. Plain dilation would alias noise into it.
        """
        values = self._whole_patches(values).transpose(0, 1)
        half = _TAPS * scale // 2
        smooth = functional.pad(values, (half + (self.changes or scale > 1), half))
        if self.changes:
            smooth = smooth[..., scale:] - smooth[..., :-scale]
        elif scale > 1:
            totals = smooth.cumsum(2)
            smooth = (totals[..., scale:] - totals[..., :-scale]) / scale
        taps = _taps(values.shape[2], self.patch, scale, looks, values.device)
        picked = smooth.flatten(0, 1).index_select(1, taps)
        return picked.view(len(values), -1, _TAPS)

    @staticmethod
    def _by_token(responses: Tensor, n_cases: int, looks: int) -> Tensor:
        """Filtered windows as (n_cases, n_channels, looks, n_tokens, n_filters).

        In this order, pooling the looks runs over long stretches of memory.
        """
        n_channels, _, n_filters = responses.shape
        return responses.view(n_channels, n_cases, looks, -1, n_filters).transpose(0, 1)


@lru_cache(64)
def _part_means(patch: int, count: int, device: torch.device) -> Tensor:
    member = functional.one_hot(torch.arange(patch) * count // patch, count).float()
    return (member / member.sum(0)).to(device)


@lru_cache(64)
def _taps(length: int, patch: int, scale: int, looks: int, device: torch.device) -> Tensor:
    within = (2 * torch.arange(looks) + 1) * patch // (2 * looks)
    centres = torch.arange(0, length, patch) + within[:, None]
    return (centres[..., None] + torch.arange(0, _TAPS * scale, scale)).flatten().to(device)


def _random_filters(*shape: int) -> Tensor:
    """(..., taps, n_filters) of unit length. Half are smooth. Most ignore the series' level."""
    filters = torch.randn(*shape[:-1], _TAPS, shape[-1])
    filters[..., ::2] = filters[..., ::2].cumsum(-2)
    blind = filters[..., shape[-1] // 8 :]
    blind -= blind.mean(-2, keepdim=True)
    return functional.normalize(filters, dim=-2)


class Patches(Stem):
    """The values themselves, cut into patches and averaged down to `parts` values a patch."""

    def __init__(self, design: Design, parts: int) -> None:
        self.parts = min(parts, design.patch)
        super().__init__(design, self.parts)

    def forward(self, values: Tensor) -> Tensor:
        return self._parts(values, self.n_features)


class LearnedFilters(Stem):
    """Each patch's outline, and the strength of learned patterns that are finer than a patch."""

    def __init__(self, design: Design) -> None:
        self.parts = min(design.patch, 4 if design.n_channels <= 32 else 2)
        super().__init__(design, self.parts + design.stem_filters)
        self.scales = sorted({1, math.ceil(design.patch / 8)})
        self.looks = min(design.patch, max(2, math.ceil(design.patch / 8)), 8)
        each = design.stem_filters // len(self.scales)
        self.filters = nn.Parameter(_random_filters(len(self.scales), design.n_channels, each) / 2)

    def forward(self, values: Tensor) -> Tensor:
        features = [self._parts(values, self.parts)]
        for scale, filters in zip(self.scales, self.filters, strict=True):
            responses = self._windows(values, scale, self.looks) @ filters
            features.append(self._by_token(responses.relu(), len(values), self.looks).mean(2).mT)
        return torch.cat(features, 2)


class FilterBank(Stem):
    """How often each of many fixed filters passes its threshold, as in MiniRocket.

    The step at the threshold is a short ramp, so that the layer has a gradient.
    """

    filters: Tensor
    thresholds: Tensor

    def __init__(self, design: Design, *, changes: bool = False) -> None:
        super().__init__(design, len(design.bank_scales) * design.bank_filters)
        self.changes = changes
        self.scales, self.looks = design.bank_scales, min(design.patch, 8)
        shape = (len(self.scales), design.n_channels, design.bank_filters)
        self.register_buffer("filters", _random_filters(*shape))
        self.register_buffer("thresholds", torch.zeros(*shape[:2], 1, shape[2]))

    def calibrate(self, values: Tensor, valid: Tensor | None) -> None:
        """Draw each threshold from its filter's own responses, and set the ramp by their spread."""
        for scale, filters, thresholds in zip(
            self.scales, self.filters, self.thresholds, strict=True
        ):
            windows = self._windows(values, scale, self.looks)
            if valid is not None:
                windows = windows[:, valid.repeat(1, self.looks).flatten()]
            responses = windows @ filters
            centred = responses - responses.mean(1, keepdim=True)
            ramp = centred.square_().mean(1, keepdim=True).sqrt().clamp(min=1e-4) / 4
            drawn = torch.randint(responses.shape[1], thresholds.shape).to(values.device)
            thresholds.copy_(responses.gather(1, drawn) / ramp)
            filters /= ramp

    def forward(self, values: Tensor) -> Tensor:
        return (torch.cat([part.mean(2) for part in self._passed(values)], 3) - self._at_rest()).mT

    def pooled(self, values: Tensor, valid: Tensor) -> Tensor:
        """The mean over each case's tokens, without ever holding all tokens' features."""
        weights = (valid / (self.looks * valid.sum(1, keepdim=True))).repeat(1, self.looks)[:, None]
        parts = [weights @ part.transpose(0, 1).flatten(2, 3) for part in self._passed(values)]
        return torch.cat(parts, 3).transpose(0, 1) - self._at_rest()

    def _passed(self, values: Tensor) -> Iterator[Tensor]:
        for scale, filters, thresholds in zip(
            self.scales, self.filters, self.thresholds, strict=True
        ):
            # The threshold as a tenth tap spares a pass over the responses.
            windows = functional.pad(self._windows(values, scale, self.looks), (0, 1), value=-1)
            excess = windows @ torch.cat([filters, thresholds], 1)
            yield self._by_token(excess.clamp_(-0.5, 0.5), len(values), self.looks)

    def _at_rest(self) -> Tensor:
        return (-self.thresholds).clamp(-0.5, 0.5).permute(1, 2, 0, 3).flatten(2)


class PeakBank(Stem):
    """The strongest response of many fixed filters: one brief event hardly moves a proportion."""

    filters: Tensor

    def __init__(self, design: Design) -> None:
        self.scales, self.looks = design.bank_scales[::2], min(design.patch, 16)
        count = max(4, design.bank_filters // 2)
        super().__init__(design, len(self.scales) * count)
        self.register_buffer("filters", _random_filters(len(self.scales), design.n_channels, count))

    def forward(self, values: Tensor) -> Tensor:
        features = []
        for scale, filters in zip(self.scales, self.filters, strict=True):
            responses = self._windows(values, scale, self.looks) @ filters
            features.append(self._by_token(responses, len(values), self.looks).amax(2))
        return torch.cat(features, 3).relu().mT
