"""A target's equation as SAT's heads read it, and a quick look for moving delays. No torch."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from calo_core.base.parallel import one_blas_thread
from calo_core.causal.graph import CausalGraph
from calo_core.causal.preprocessing.series import Series, innovations
from calo_core.causal.regression.basis import (
    FOLD,
    LAG,
    LINE,
    SOURCE,
    WAVE,
    columns,
    terms_of,
)
from calo_core.causal.regression.least_squares import blocks, usable_rows
from calo_core.causal.regression.refit import tested_sources
from calo_core.sat.temporal_attention import Design, Source, first_guess, tested

MOST_CELLS = 4_000_000
"""Steps times lags in one link's attention. Its few tables then take about 200 MB."""
_MOST_MARKED = 60


def source_of(series: Series, number: int, nonlinear: bool) -> Source:
    """A target whose own past was fitted without a link answers to the source's innovations."""
    alone = series.without(np.arange(len(series.signals)) != number)
    forms = np.array([LINE, FOLD, WAVE] if nonlinear else [LINE])
    rows = columns(alone.values, terms_of(0, forms, 0, 0), np.ones(len(series.age)), 0)
    rows = np.insert(rows, 1, innovations(alone, 1)[0], axis=0)
    rows -= rows.mean(axis=1, keepdims=True)
    rows[2:] -= np.outer(rows[2:] @ rows[0] / (rows[0] @ rows[0] + 1e-300), rows[0])
    # Of a signal with two values, the curves leave nothing but rounding errors.
    spreads = rows.std(axis=1, keepdims=True)
    return Source(number, rows * (spreads > 1e-6) / (spreads + 1e-300))


def without(terms: np.ndarray, sources: list[int]) -> np.ndarray:
    """The terms that read the past of none of the sources."""
    return terms[~np.isin(tested_sources(terms), sources).any(axis=1)]


def design_of(
    series: Series, target: int, terms: np.ndarray, aligned: Mapping[int, np.ndarray], max_lag: int
) -> Design:
    """The terms, then the `aligned` sources in place of their own terms, then a constant."""
    terms = without(terms, list(aligned))
    rows = usable_rows(series, target, terms)
    table = np.zeros((len(terms) + 1, len(rows)))
    for steps, _, part in blocks(series, target, terms, rows):
        table[:, steps] = part
    added = np.array([*aligned.values(), np.ones(len(rows))]) * rows
    sources = np.vstack([tested_sources(terms), [(source, -1) for source in (*aligned, -1)]])
    doubtful = np.append(terms[:, LAG] > (terms[:, SOURCE] == target), [False] * len(added))
    regressors = np.vstack([table[:-1], added])
    return Design(table[-1], regressors, sources, doubtful, rows, series.age, max_lag)


def moving_links(graph: CausalGraph) -> np.ndarray:
    """(D, D) mask of the strongest links whose delay moves, by SAT's test on untrained heads."""
    moving, model = np.zeros(graph.scores.shape, bool), graph.model
    if model is None:
        return moving
    series = model.series.sample(min(MOST_CELLS // graph.max_lag, 20_000))
    sources: dict[int, dict[int, tuple[int, int]]] = {}
    for pair in list(zip(*graph.pairs(), strict=True))[:_MOST_MARKED]:
        causes, effects = (model.signals_of(graph.channels[end]) for end in pair)
        if graph.lags[pair] and len(causes) == 1 and not series.on_off[effects[0]]:
            sources.setdefault(effects[0], {})[causes[0]] = pair
    with one_blas_thread():
        for target, pairs in sources.items():
            aligned: dict[int, np.ndarray] = {}
            # One moving delay can hide another, so each gets a second look given the others.
            for turn, row in product(range(2), pairs):
                others = {each: values for each, values in aligned.items() if each != row}
                if turn and not others:
                    continue
                design = design_of(series, target, model.of(target), others, graph.max_lag)
                source = source_of(series, row, nonlinear=False)
                if (guess := first_guess(design, source)).log_ratio > design.bar:
                    head = tested(design, source, guess.chain, guess.weights)
                    aligned[row], moving[pairs[row]] = head.aligned, head.moves
    return moving
