"""The paths from a case's values and graph to logits: the paper's, the default's, and linear."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn.dense.dense_gin_conv import DenseGINConv

from calo_core.calonet.attention import Block
from calo_core.calonet.layers import (
    CBAM,
    TokenConv,
    max_over_time,
    mean_over_time,
    phases,
    segment_weights,
)
from calo_core.calonet.presets import Design
from calo_core.calonet.stems import FilterBank, LearnedFilters, Patches, PeakBank, Stem

_WATCHED_PAIRS = 32


class GraphLayer(nn.Module):
    """Equation 9 on a [source, target] graph: each channel hears the channels that drive it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        mlp = nn.Sequential(
            nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs), nn.ReLU()
        )
        self.gin = DenseGINConv(mlp, train_eps=True)

    def forward(self, nodes: Tensor, graph: Tensor) -> Tensor:
        # PyG's dense layers read [target, source].
        return self.gin(nodes, graph.mT)


class Edges(nn.Module):
    """From the watched pairs' edge features: each message's weight, and what each target hears."""

    pairs: Tensor
    """Places in a flattened [source, target] matrix."""
    gains: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        count = design.n_channels**2
        count = min(count, _WATCHED_PAIRS) if design.link_lags else count
        self.register_buffer("pairs", torch.arange(count))
        self.register_buffer("gains", torch.ones(count))
        self.strength = nn.Parameter(torch.ones(design.edge_features) / design.edge_features**0.5)
        self.describe = nn.Linear(design.edge_features, design.node_width, bias=False)

    def forward(self, graph: Tensor) -> tuple[Tensor, Tensor]:
        """(n_cases, source, target) and (n_cases, target, node feature)."""
        n_cases, n_channels = graph.shape[:2]
        # A short case's graph is partly noise, by which the network could recognise the case.
        gains = functional.dropout(self.gains.expand(n_cases, -1), 0.3, self.training)
        edges = graph.flatten(1, 2).index_select(1, self.pairs) * gains[..., None]
        weights = (edges.abs() * self.strength).sum(2)
        weights = weights.new_zeros(n_cases, n_channels**2).index_add(1, self.pairs, weights)
        heard = edges.new_zeros(n_cases, n_channels, edges.shape[2])
        heard = heard.index_add(1, self.pairs % n_channels, edges)
        return weights.view(n_cases, n_channels, -1), self.describe(heard)


class LocalCorrelations(nn.ModuleList):
    """Two attention blocks, the second with its windows shifted by half."""

    def __init__(self, design: Design) -> None:
        super().__init__([Block(design, shifted=False), Block(design, shifted=True)])

    def forward(self, tokens: Tensor, valid: Tensor | None) -> Tensor:
        for block in self:
            tokens = block(tokens, valid)
        return tokens


class Path(nn.Module):
    """A stem, then `read_out(features, valid, graph)`, which gives logits."""

    stem: Stem
    read_out: Callable[[Tensor, Tensor | None, Tensor], Tensor]

    def stem_output(self, values: Tensor) -> Tensor:
        return self.stem(values)

    def forward(self, values: Tensor, valid: Tensor | None, graph: Tensor) -> Tensor:
        return self.read_out(self.stem_output(values), valid, graph)


class PaperPath(Path):
    """Section 3 as printed, with the authors' settings where it is silent."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.stem = Patches(design, design.patch)
        if design.ablation != "causal-only":
            self.embed = nn.Linear(design.width, design.width)
            self.local = LocalCorrelations(design)
        node_inputs = design.tokens * design.patch
        if design.ablation == "local-only":
            self.nodes = nn.Sequential(nn.Linear(node_inputs, design.node_width), nn.ReLU())
        else:
            self.graph_layer = GraphLayer(node_inputs, design.node_width)
        self.head = nn.Sequential(
            nn.Linear(design.n_channels * design.node_width, 128),
            nn.ReLU(),
            nn.Linear(128, design.n_classes),
        )

    def read_out(self, features: Tensor, valid: Tensor | None, graph: Tensor) -> Tensor:
        design = self.design
        tokens = features.flatten(1, 2).mT
        if design.ablation != "causal-only":
            tokens = self.local(self.embed(tokens), valid)
        if valid is not None or tokens.shape[1] != design.tokens:
            phase = phases(tokens.shape[1], valid, tokens.device)
            tokens = segment_weights(phase, design.tokens) @ tokens
        nodes = tokens.unflatten(2, (design.n_channels, -1)).transpose(1, 2).flatten(2)
        if design.ablation == "local-only":
            return self.head(self.nodes(nodes).flatten(1))
        graph = graph[..., 0] + torch.eye(design.n_channels, device=graph.device)
        return self.head(self.graph_layer(nodes, graph / graph.sum(1, keepdim=True)).flatten(1))


class AttentionPath(Path):
    """The same parts, behind per-channel filters and pooled over time, to learn from few cases."""

    channel_gains: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.stem = LearnedFilters(design)
        width, pooled = design.width, 0
        if design.ablation != "causal-only":
            self.embed = TokenConv(design.n_channels * self.stem.n_features, width, 3)
            self.place = nn.Parameter(0.3 * torch.randn(4, width))
            self.context = nn.ModuleList(TokenConv(width, width, 3, step) for step in (1, 2))
            self.cbam = CBAM(width)
            self.local = LocalCorrelations(design)
            self.widen = TokenConv(width, 2 * width, 1)
            pooled += 4 * width
        if design.ablation != "local-only":
            self.describe = nn.Linear(2 * self.stem.n_features, design.node_width)
            # A GIN cannot tell its nodes apart, but here it matters which channel drives which.
            self.identity = nn.Parameter(0.5 * torch.randn(design.n_channels, design.node_width))
            self.edges = Edges(design)
            self.graph_layer = GraphLayer(design.node_width, design.node_width)
            pooled += design.n_channels * design.node_width
        self.register_buffer("channel_gains", torch.ones(design.n_channels))
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(pooled, design.n_classes))
        self.head.get_parameter("1.weight").data *= 0.1

    def stem_output(self, values: Tensor) -> Tensor:
        return self.stem(values * self.channel_gains[:, None])

    def read_out(self, features: Tensor, valid: Tensor | None, graph: Tensor) -> Tensor:
        features = features.permute(0, 3, 1, 2).flatten(2)
        pooled = []
        if self.design.ablation != "causal-only":
            tokens = self._tokens(features, valid)
            pooled += [mean_over_time(tokens, valid), max_over_time(tokens, valid) / 2]
        if self.design.ablation != "local-only":
            summary = torch.stack(
                [mean_over_time(features, valid), max_over_time(features, valid) / 2], 2
            )
            nodes = self.describe(summary.view(len(features), self.design.n_channels, -1))
            weights, heard = self.edges(graph)
            nodes = self.graph_layer(nodes + self.identity + heard, weights)
            pooled.append(nodes.flatten(1))
        return self.head(torch.cat(pooled, 1))

    def _tokens(self, features: Tensor, valid: Tensor | None) -> Tensor:
        waves = torch.pi * torch.arange(1, len(self.place) + 1, device=features.device)
        place = (phases(features.shape[1], valid, features.device)[..., None] * waves).cos()
        tokens = (self.embed(features, valid) + place @ self.place).relu()
        for conv in self.context:
            tokens = tokens + conv(tokens, valid).relu()
        # CBAM's two gates start near one half each.
        tokens = self.local(4 * self.cbam(tokens, valid)[0], valid)
        return self.widen(tokens, valid).relu()


class LinearPath(Path):
    """A linear read-out of a fixed stem, in `n_segments` parts of a case. Fitted in closed form."""

    weight: Tensor
    bias: Tensor

    def __init__(self, design: Design, stem: Stem, n_segments: int) -> None:
        super().__init__()
        self.stem, self.n_segments = stem, n_segments
        size = design.n_channels * stem.n_features * n_segments
        self.register_buffer("weight", torch.zeros(size, design.n_classes))
        self.register_buffer("bias", torch.zeros(design.n_classes))

    def features(self, values: Tensor, valid: Tensor | None) -> Tensor:
        """(n_cases, n_channels, n_segments, n_features): maxima of peaks, else means."""
        if not isinstance(self.stem, FilterBank):
            return self._pooled(self.stem(values).mT, valid)
        if valid is None:
            valid = torch.ones_like(values[:, 0, :: self.stem.patch])
        return self.stem.pooled(values, valid)

    def forward(self, values: Tensor, valid: Tensor | None, graph: Tensor) -> Tensor:
        return self.features(values, valid).flatten(1) @ self.weight + self.bias

    def _pooled(self, tokens: Tensor, valid: Tensor | None) -> Tensor:
        if self.n_segments > 1:
            weights = segment_weights(
                phases(tokens.shape[2], valid, tokens.device), self.n_segments
            )
            return weights[:, None] @ tokens
        if isinstance(self.stem, PeakBank):
            return (tokens if valid is None else tokens * valid[:, None, :, None]).amax(2, True)
        if valid is None:
            return tokens.mean(2, keepdim=True)
        return (valid / valid.sum(1, keepdim=True))[:, None, None] @ tokens

    def read_out(self, features: Tensor, valid: Tensor | None, graph: Tensor) -> Tensor:
        return self._pooled(features.mT, valid).flatten(1) @ self.weight + self.bias
