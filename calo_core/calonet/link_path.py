"""Reading the class from a case's graph: the few links that tell, among thousands that do not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from calo_core.calonet.presets import Design
from calo_core.calonet.ridge import Ridge, fit_ridge
from calo_core.entropy.lagged import FORMS

_MOST_TERMS = 256
_FOLDS = 5


def pair_terms(edges: Tensor) -> Tensor:
    """(..., edge feature) to (..., term): each feature, its size, and each form's largest size.

    The size serves a link whose sign varies from case to case, and the largest over the lags one
    whose delay does. Every term is proportional to the features, so their contributions add up.
    """
    sizes = edges.abs()
    return torch.cat([edges, sizes, sizes.unflatten(-1, (len(FORMS), -1))[..., 1:].amax(-1)], -1)


class LinkPath(nn.Module):
    """A linear read-out of chosen terms of chosen pairs. Fitted in closed form."""

    terms: Tensor
    """Places among all pairs' terms. Those that are not needed have no weight."""
    weight: Tensor
    bias: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.register_buffer("terms", torch.zeros(_MOST_TERMS, dtype=torch.long))
        self.register_buffer("weight", torch.zeros(_MOST_TERMS, design.n_classes))
        self.register_buffer("bias", torch.zeros(design.n_classes))

    def forward(self, graph: Tensor) -> Tensor:
        return chosen_terms(graph, self.terms) @ self.weight + self.bias


def chosen_terms(graph: Tensor, terms: Tensor) -> Tensor:
    """(n_cases, n_terms)"""
    each = 2 * graph.shape[3] + len(FORMS)
    pairs, places = terms // each, terms % each
    if graph.shape[1] ** 2 <= len(terms):
        return pair_terms(graph.float()).flatten(1)[:, terms]
    found = pair_terms(graph.flatten(1, 2)[:, pairs].float())
    return found.gather(2, places[:, None].expand(len(graph), -1, 1))[..., 0]


@dataclass(frozen=True)
class Moments:
    """Of every term of every pair, over some cases. Those of a part can be taken off."""

    counts: Tensor
    """(n_classes,)"""
    sums: Tensor
    """(n_classes, n_terms)"""
    squares: Tensor

    @classmethod
    def of(cls, graphs: Tensor, indicators: Tensor, cases: Tensor) -> "Moments":
        sums = squares = torch.zeros(())
        for part in _parts(graphs, cases):
            terms = pair_terms(graphs[part].float()).flatten(1)
            sums, squares = sums + indicators[part].T @ terms, squares + terms.square_().sum(0)
        return cls(indicators[cases].sum(0), sums, squares)

    def __sub__(self, part: "Moments") -> "Moments":
        return Moments(
            self.counts - part.counts, self.sums - part.sums, self.squares - part.squares
        )

    def excess(self) -> Tensor:
        """Per term: how far its most unusual class lies beyond what any term reaches by chance.

        A class's mean is compared with the others' by a t statistic. The median variance is added
        to each term's own, or one that is nearly always zero would win (Tibshirani et al. 2002).
        Chance is the universal threshold, √(2 ln m) for m statistics (Donoho and Johnstone 1994).
        """
        n, counts = self.counts.sum(), self.counts[:, None].clamp(min=1)
        means = self.sums / counts
        within = (self.squares - (means * self.sums).sum(0)).relu() / (n - len(counts)).clamp(min=1)
        floor = within[within > 0].median().nan_to_num(1)
        errors = (1 / counts - 1 / n).clamp(min=1e-6).sqrt()
        apart = (means - self.sums.sum(0) / n).abs_() * (self.counts[:, None] > 1) / errors
        return apart.amax(0) / (within + floor).sqrt() - math.sqrt(2 * math.log(means.numel()))


def _parts(graphs: Tensor, cases: Tensor) -> Iterator[Tensor]:
    return iter(cases.split(max(1, 2**19 // graphs[0].numel())))


def telling_pairs(
    graphs: Tensor, indicators: Tensor, cases: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """The `count` pairs that tell the classes of `cases` apart best, and which beat chance."""
    excess = Moments.of(graphs, indicators, cases).excess()
    best = excess.view(graphs.shape[1] ** 2, -1).amax(1).topk(count)
    return best.indices, best.values > 0


def fit_links(
    graphs: Tensor, indicators: Tensor, held: Tensor, targets: Tensor
) -> tuple[Ridge, Tensor]:
    """Ridge regression on the terms that beat chance, and those terms.

    The best of thousands of terms always looks good on the cases that chose it. So the left-out
    scores come from folds that each choose their own.
    """
    everything = torch.arange(len(graphs))
    whole = Moments.of(graphs, indicators, everything)

    def fitted(left_out: Tensor) -> tuple[Ridge, Tensor]:
        moments = whole - Moments.of(graphs, indicators, left_out) if len(left_out) else whole
        best = moments.excess().topk(min(_MOST_TERMS, len(moments.squares)))
        terms = best.indices[best.values > 0]
        features = torch.cat(
            [chosen_terms(graphs[part], terms) for part in _parts(graphs, everything)]
        )
        return fit_ridge(features, targets, left_out), terms

    final, terms = fitted(everything[:0])
    left_out, held_out = torch.zeros_like(targets), torch.zeros_like(targets[held])
    if len(terms):
        by_class = indicators.argmax(1).argsort(stable=True)
        for fold in range(min(_FOLDS, len(graphs))):
            left_out[by_class[fold::_FOLDS]] = fitted(by_class[fold::_FOLDS])[0].held_out
        held_out = fitted(held)[0].held_out
    spare = _MOST_TERMS - len(terms)
    weight = nn.functional.pad(final.weight, (0, 0, 0, spare))
    fit = Ridge(weight, final.bias, final.error, left_out, held_out)
    return fit, nn.functional.pad(terms, (0, spare))
