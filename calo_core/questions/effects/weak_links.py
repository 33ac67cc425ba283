"""The model with the links that were not drawn, shrunk towards zero but not to it.

Selecting and estimating are different jobs. A link that discovery left out is small or doubtful,
and an effect read from the drawn links alone would call it exactly 0.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from calo_core.causal.graph import CausalGraph
from calo_core.causal.model import Equation, Model
from calo_core.causal.regression.basis import FORM, LAG, LINE, SOURCE, TARGET, distinct, terms_of
from calo_core.causal.regression.least_squares import centred_gram, residuals_of, usable_rows
from calo_core.causal.variants import by_signal

_LAGS = 4
"""Of each pair, besides its strongest. Four quarters are the textbook VAR's."""
_MOST_SOURCES, _WORK = 12, 2e9
"""An equation reads its likeliest sources: fewer where signals x steps x terms^2 passes `_WORK`."""
_FLOOR = 1.0
"""The least prior variance of a weight, in that of its estimate. A missed link is about so weak."""
_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Shrunken(Model):
    """The weights that a target gives a source have a normal prior, whose size the data choose."""

    shapes: np.ndarray = field(default_factory=lambda: np.empty(0))
    """For each term, its share of that size; 0 for a term that is not shrunk."""
    _ridges: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def is_full(self) -> bool:
        return False

    def equation(self, target: int) -> Equation:
        if target not in self._equations:
            self._equations[target] = self._fit(target)
        return self._equations[target]

    def uncertainty(self, target: int) -> np.ndarray:
        """The estimate's sandwich, plus what shrinking may have cost: the posterior covariance."""
        *_, inverse, rows, residuals = self.equation(target)
        variance = residuals @ residuals / max(rows.sum(), 1)
        return super().uncertainty(target) + variance * inverse * self._ridges[target] @ inverse

    def _fit(self, target: int) -> Equation:
        """Each source's size maximises the marginal likelihood, by MacKay's fixed point."""
        series, terms = self.series, self.of(target)
        shapes = self.shapes[self.terms[:, TARGET] == target]
        # No step is given up for a cell that only a shrunken term reads.
        rows = usable_rows(series, target, terms[shapes == 0]) & usable_rows(
            series, target, terms, False
        )
        gram, means = centred_gram(series, target, terms, rows)
        squares, products = gram[:-1, :-1], gram[:-1, -1]
        sizes, sources = squares.diagonal() + 1e-9, terms[:, SOURCE]
        unit = np.divide(sizes, shapes, out=np.zeros(len(terms)), where=shapes > 0)
        spreads = np.full(len(series.signals), 10 * _FLOOR)
        for _ in range(_ROUNDS):
            ridge = unit / spreads[sources]
            inverse = np.linalg.inv(squares + np.diag(ridge + 1e-11 * sizes))
            weights = inverse @ products
            used = 1 - ridge * inverse.diagonal()
            rss = gram[-1, -1] - weights @ products - ridge @ weights**2
            variance = max(rss, 1e-12) / max(rows.sum() * series.independent_share - used.sum(), 1)
            signal, freedom = (
                np.bincount(sources, each, len(spreads))
                for each in (unit * weights**2, used * (unit > 0))
            )
            spreads = (signal / variance / (freedom + 1e-9)).clip(_FLOOR)
        self._ridges[target] = ridge
        residuals = residuals_of(series, target, terms, weights, rows)
        return Equation(terms, weights, means, inverse, rows, residuals)


def allowed_links(model: Model, graph: CausalGraph) -> np.ndarray:
    """(D, D) mask over the signals. Hidden drivers keep the links that they have."""
    allowed = graph.knowledge.allowed(graph.channels)
    return by_signal(model.series, graph, allowed) & ~model.series.siblings


def with_weak_links(model: Model, graph: CausalGraph, source: int) -> Shrunken:
    """Every equation reads its own past, `source` and its likeliest other sources, if allowed."""
    series, count = model.series, len(model.series.signals)
    most = int(np.clip(np.sqrt(_WORK / series.values.size) / _LAGS, 2, _MOST_SOURCES))
    allowed = allowed_links(model, graph)
    likely = np.where(allowed, by_signal(series, graph, np.nan_to_num(graph.ranking)), -np.inf)
    likely[source] = np.inf
    reads = allowed & ((-likely).argsort(axis=0, kind="stable").argsort(axis=0) < most)
    sources, targets = np.nonzero(reads | np.diag(~series.hidden))
    longest = max(series.typical_length() // 8, 1)
    # A slower signal is held between its readings, so its next lag is no new information.
    lags = 1 + np.arange(_LAGS) * series.periods[sources, None]
    near = terms_of(targets[:, None], LINE, sources[:, None], lags)
    best = by_signal(series, graph, graph.lags.astype(int))
    strongest = terms_of(targets, LINE, sources, best[sources, targets].clip(1))
    drawn = model.terms[(model.terms[:, FORM] == LINE) & (model.terms[:, LAG] > 1)]
    earlier = terms_of(drawn[:, TARGET], LINE, drawn[:, SOURCE], drawn[:, LAG] - 1)
    weak = np.vstack([near, strongest, earlier[series.periods[earlier[:, SOURCE]] == 1]])
    terms = distinct(np.vstack([model.terms, weak[weak[:, LAG] <= longest]]))
    free = np.arange(len(terms)) - np.searchsorted(terms[:, TARGET], terms[:, TARGET])
    free = free < np.bincount(model.terms[:, TARGET], minlength=count)[terms[:, TARGET]]
    away = np.abs(terms[:, LAG] - best[terms[:, SOURCE], terms[:, TARGET]])
    shapes = 1 / np.minimum(terms[:, LAG].clip(1), 1 + away)
    return Shrunken(series, terms, shapes=np.where(free, 0, shapes))
