"""Variants of the fitted model, for questions of how much.

Discovery keeps the fewest terms that show a link, and a term that it left out is small, not zero.
An interval from those terms alone would claim to know more than the data do.
"""

from collections.abc import Sequence
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd

from calo_core.causal.graph import CausalGraph
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.deterministic import Curves, remove_curves, with_trends_back
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.preprocessing.tails import uncompressed
from calo_core.causal.regression.basis import (
    FORM,
    KERNELS,
    LAG,
    LINE,
    PARTNER,
    PARTNER_LAG,
    SOURCE,
    TARGET,
    WIDTHS,
    terms_of,
)

_WALK = 4.0
"""What a fitted power of time gains on a random walk, in twice the log likelihood."""


def is_curve(terms: np.ndarray) -> np.ndarray:
    return terms[:, FORM] >= len(KERNELS)


def straightened(terms: np.ndarray) -> np.ndarray:
    """With a straight line for each curve, and for each factor of a product."""
    forms, products = np.where(is_curve(terms), LINE, terms[:, FORM]), terms[terms[:, PARTNER] >= 0]
    lines = terms_of(terms[:, TARGET], forms, terms[:, SOURCE], terms[:, LAG])
    partners = terms_of(products[:, TARGET], LINE, products[:, PARTNER], products[:, PARTNER_LAG])
    return np.vstack([lines, partners])


def lags_read(terms: np.ndarray) -> np.ndarray:
    """A straight line for each signal and lag that the terms read."""
    terms = straightened(terms)
    places, extra = np.nonzero(np.arange(WIDTHS.max()) < WIDTHS[terms[:, FORM], None])
    return terms_of(terms[places, TARGET], LINE, terms[places, SOURCE], terms[places, LAG] + extra)


def loosened(model: Model) -> Model:
    """The same links, with a weight of its own for each lag read and for the lag after it."""
    series, lines = model.series, lags_read(model.terms)
    signals = np.arange(len(series.signals))
    lines = np.vstack([lines, terms_of(signals, LINE, signals, 1)])
    # A slower signal is held between its readings, so its next lag is no new information.
    padded = lines[series.periods[lines[:, SOURCE]] == 1]
    after = terms_of(padded[:, TARGET], LINE, padded[:, SOURCE], padded[:, LAG] + 1)
    after = after[after[:, LAG] <= series.typical_length() // 3]
    return model.with_terms(np.vstack([lines, model.terms[is_curve(model.terms)], after]))


def wiring(terms: np.ndarray, count: int) -> nx.DiGraph:
    """Which signals' equations read which."""
    reads = np.zeros((count + 1, count), bool)
    for side in (SOURCE, PARTNER):
        reads[terms[:, side], terms[:, TARGET]] = True
    return nx.from_numpy_array(reads[:-1] & ~np.eye(count, dtype=bool), create_using=nx.DiGraph)


def reached(model: Model, source: int) -> list[int]:
    """The source, and the signals that some path leads to from it."""
    return sorted({source, *nx.descendants(wiring(model.terms, len(model.series.signals)), source)})


def by_signal(series: Series, graph: CausalGraph, mask: np.ndarray) -> np.ndarray:
    """A (channel, channel) matrix spread over the signals, and zero for hidden drivers."""
    channels = np.where(series.hidden, -1, pd.Index(graph.channels).get_indexer(series.channel_of))
    return np.pad(mask, (0, 1))[np.ix_(channels, channels)]


def oriented(model: Model, lines: np.ndarray, ranks: Sequence[float] | np.ndarray) -> Model:
    """With each of the (D, D) `lines` acting within one step, from its end of lower rank.

    One that would close a loop within the step points the other way.
    """
    present = wiring(model.terms[model.terms[:, LAG] == 0], len(lines))
    added = []
    for pair in np.argwhere(np.triu(lines)).tolist():
        source, target = sorted(pair, key=lambda end: ranks[end])
        if nx.has_path(present, target, source):
            source, target = target, source
        present.add_edge(source, target)
        added.append(terms_of(target, LINE, source, 0))
    return model.with_terms(np.vstack([model.terms, *added]))


def both_ways(model: Model, lines: np.ndarray, source: int) -> list[Model]:
    """The undirected links pointing away from the source, and then towards it."""
    links = wiring(model.terms, len(lines))
    links.add_edges_from(np.argwhere(lines).tolist())
    distances = nx.single_source_shortest_path_length(links, source)
    if not lines[list(distances)].any():
        return [model]
    ranks = [distances.get(signal, len(lines)) + signal / len(lines) for signal in links]
    return [oriented(model, lines, [sign * rank for rank in ranks]) for sign in (1, -1)]


def with_trend(model: Model, graph: CausalGraph) -> Model | None:
    """Less a trend that was too weak to show; None if one was removed, or is not wanted."""
    series = model.series
    wanted = series.curves is None and "trends" not in graph.settings.get("skip", ())
    return model.on(_detrended) if wanted and series.age[1:].all() else None


def wandering(model: Model, source: int) -> Model:
    """With the trends back in the source and all that are linked to it, if they only wander.

    A curve through a random walk makes it seem to return, so a lasting effect would seem to fade.
    """
    series, curves = model.series, model.series.curves
    if curves is None or curves.degree < 1:
        return model
    links = wiring(model.terms, len(series.signals)).to_undirected()
    rows, whole = sorted(nx.node_connected_component(links, source)), model.on(with_trends_back)
    loss = 0.0
    for row in rows:
        fits = whole.equation(row), model.equation(row)
        with_trends, without = (
            np.mean(fit.residuals[fit.rows] ** 2) * each.series.scales[row] ** 2 + 1e-300
            for fit, each in zip(fits, (whole, model), strict=True)
        )
        loss += fits[1].rows.sum() * np.log(with_trends / without)
    if not loss < _WALK * (curves.degree + 1) * len(rows):
        return model
    values, scales = series.values.copy(), series.scales.copy()
    values[rows], scales[rows] = whole.series.values[rows], whole.series.scales[rows]
    mixed = replace(whole.series, values=values, scales=scales)
    return Model(mixed, model.terms)


def on_best_scale(model: Model, targets: Sequence[int] = ()) -> Model:
    """The model, or the same on uncompressed values if that predicts as well.

    Extreme values are compressed to keep tests valid, which says nothing of how a link works. If
    it is proportional in the user's units, the compressed model bends it. `targets` are the
    signals whose errors count, by default all.
    """
    series, terms = model.series, model.terms
    warped = np.array([signal.warp.rounds > 0 for signal in series.signals] + [False])
    touching = warped[terms[:, [TARGET, SOURCE, PARTNER]]].any(axis=1)
    affected = np.unique(terms[touching, TARGET]).tolist()
    if not (targets := [row for row in affected if row in targets or not targets]):
        return model
    curved = model.on(uncompressed)
    straight = curved.with_terms(terms[~(touching & is_curve(terms))])
    candidates = straight, curved, model
    errors = [np.mean([np.log(_error(each, row)) for row in targets]) for each in candidates]
    # The plainer model wins unless it is worse by more than the noise in such an error.
    errors[0] -= 1 / np.sqrt(len(series.age))
    return candidates[int(np.argmin(errors))]


def _detrended(series: Series) -> Series:
    return remove_curves(series, Curves(1))


def _error(model: Model, target: int) -> float:
    """The mean absolute error of one equation, in the user's units."""
    series, equation = model.series, model.equation(target)
    warp, raw = series.signals[target].warp, series.raw[target, equation.rows]
    residuals = equation.residuals[equation.rows] * series.scales[target]
    if not len(raw):
        return np.inf
    with np.errstate(over="ignore"):
        fitted = warp.undo(warp.apply(raw) - residuals + np.median(residuals))
    return float(np.abs(raw - fitted).mean()) + 1e-300
