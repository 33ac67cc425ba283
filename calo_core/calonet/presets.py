"""The two presets. Every size follows the shape of the training data, and nothing else."""

import math
from dataclasses import dataclass

from calo_core.entropy.lagged import FORMS

VALIDATED_SHARE = 0.7
"""The share of the epochs after which the validation cases join the training."""
PRESETS = ("default", "paper")
ABLATIONS = {
    "local-only": "attention without the graph network",
    "causal-only": "the graph network without attention",
    "no-graph": "the whole network, given a graph with no links",
    "shuffled-graph": "the whole network, given each case's links between random channels",
}
_FEW_CASES = 512
"""Up to here, half the tokens and 70% of the updates were as accurate, in half the time."""
_USUAL_LAGS, _MOST_LAGS = 32, 1024
"""A case's graph goes beyond the usual only where `graphs.reaching` finds a link out there."""
_GRAPH_CELLS = 2**28
"""Half a gigabyte for the training cases' graphs. Larger data gets fewer lags."""


@dataclass(frozen=True)
class Design:
    """Enough to rebuild a network, so a saved run opens even after the presets change."""

    preset: str
    ablation: str | None
    n_channels: int
    n_classes: int
    """The outputs: 1 for a number."""
    length: int
    """Time points in a long, but not freak, training case."""
    patch: int
    """Time points per token."""
    width: int
    heads: int
    head_width: int
    hidden: int
    window: int
    node_width: int
    stem_filters: int = 0
    """Learned filters per channel."""
    bank_filters: int = 0
    """Fixed filters per channel and scale."""
    bank_scales: tuple[int, ...] = ()
    changes: bool = False
    """Whether a second bank of filters reads each channel's changes."""
    link_lags: int = 0
    """The longest lag in a case's graph. 0 stands for the paper's net transfer entropy."""

    def __post_init__(self) -> None:
        sizes = self.patch, self.heads, self.window, *self.bank_scales
        if (
            min(sizes) < 1
            or max(sizes) > max(self.length, 64)
            or self.length < 1
            or self.link_lags not in range(_MOST_LAGS + 1)
        ):
            raise ValueError("the network's sizes do not fit its cases' length")

    @property
    def tokens(self) -> int:
        return math.ceil(self.length / self.patch)

    @property
    def edge_features(self) -> int:
        return len(FORMS) * (self.link_lags + 1) if self.link_lags else 1


@dataclass(frozen=True)
class Recipe:
    """How a network is trained."""

    epochs: int
    batch_size: int
    learning_rate: float
    validation_share: float
    modern: bool
    """Muon, a rate schedule, weight decay, label smoothing and augmentation; else plain Adam."""


@dataclass(frozen=True)
class Epoch:
    """The deep path's scores. Training scores are averages over the epoch's augmented batches."""

    epoch: int
    epochs: int
    loss: float
    accuracy: float | None = None
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    error: float | None = None
    """Of a number, in place of the accuracy: the root mean squared error, in its unit."""
    validation_error: float | None = None


def design_for(
    preset: str, ablation: str | None, n_cases: int, n_channels: int, length: int, n_classes: int
) -> Design:
    shape = (preset, ablation, n_channels, n_classes, length)
    if preset == "paper":
        width = 4 * n_channels
        # The caps bind only above 64 channels, where these layers would fill gigabytes.
        return Design(
            *shape,
            patch=4,
            width=width,
            heads=3,
            head_width=min(math.ceil(width / 3), 128),
            hidden=min(4 * width, 1024),
            window=64,
            node_width=64,
        )

    fewest = 12 if n_cases <= _FEW_CASES else 24
    patch = math.ceil(length / min(max(fewest, 1.25 * math.sqrt(length)), 96))
    tokens = math.ceil(length / patch)
    widest = max(1, (length - 1) / 8)
    count = int(1.5 * math.log2(widest))
    scales = sorted({int(widest ** (step / max(count, 1))) for step in range(count + 1)})
    # Ridge regression costs the cube of the fewer of cases and features.
    features = 4096 if n_cases <= 1024 else 1024
    lags = min(math.ceil(length / 6), _USUAL_LAGS, longest_lag(n_cases, n_channels, length))
    return Design(
        *shape,
        patch=patch,
        width=64,
        heads=2,
        head_width=32,
        hidden=64,
        window=math.ceil(tokens / math.ceil(tokens / 16)),
        node_width=8,
        stem_filters=2 * min(max(1, 32 // n_channels), 4),
        bank_filters=max(4, features // (n_channels * len(scales))),
        bank_scales=tuple(scales),
        changes=True,
        link_lags=lags,
    )


def longest_lag(n_cases: int, n_channels: int, length: int) -> int:
    """A third of a case, as far as the training cases' graphs have room."""
    room = _GRAPH_CELLS // (n_cases * n_channels**2 * len(FORMS)) - 1
    return max(0, min(math.ceil(length / 3), _MOST_LAGS, room)) if n_channels > 1 else 0


def recipe_for(preset: str, n_cases: int) -> Recipe:
    if preset == "paper":
        return Recipe(50, 16, 1e-3, validation_share=0.0, modern=False)
    # More cases need more updates, but far from proportionally more.
    cases_seen = (300 if n_cases <= _FEW_CASES else 420) * math.sqrt(n_cases)
    return Recipe(
        epochs=min(max(5, round(cases_seen / n_cases)), 36),
        batch_size=16 if n_cases < 64 else 32 if n_cases <= 1024 else 64,
        learning_rate=1e-2,
        validation_share=min(0.2, 400 / n_cases),
        modern=True,
    )
