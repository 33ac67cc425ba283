"""`discover`: from a data set to a causal graph, by any method."""

from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.method import Method
from calo_core.causal.methods.registry import METHODS, method_of
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import NO_TERMS
from calo_core.causal.regression.max_lag import check_max_lag
from calo_core.causal.structure.support import by_subject
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.loading import load
from calo_core.data.wording import listed

_ABSENT = {"lags": 0, "parts": 0} | dict.fromkeys(
    ("scores", "lag_profiles", "confidence", "linked", "log_odds", "same_step", "detectable"),
    np.nan,
)
"""The matrices of a graph, each with what it holds for a pair that was not tested."""


def discover(
    data: Any,
    *,
    method: str = "te",
    max_lag: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    knowledge: Knowledge | dict[str, Any] | str | PathLike[str] | None = None,
    skip: Collection[str] = (),
    estimator: str | None = None,
    bins: int | None = None,
    binning: str | None = None,
    history: int | None = None,
    neighbors: int | None = None,
    surrogates: int | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> CausalGraph:
    """Find what drives what, and after how long. All cases are pooled.

    An option that does not apply to the method or the estimator is an error.

    Args:
        data: A `Dataset`, or anything that `load` takes.
        method: "te" is transfer entropy, conditional on the other channels and tested. "net-te"
            is the CaLoNet paper's pairwise, untested measure. "var" is Granger causality.
            "sat" is a Sparse Attention Transformer, for delays that vary, and "sat-paper" that
            paper's algorithm as printed.
        max_lag: The longest delay to try, in steps. None chooses it from the data.
        alpha: The share of chance links to allow among those reported.
        seed: For the steps that draw random numbers.
        knowledge: What the user knows: a `Knowledge`, or the path of its CSV.
        skip: For "te" and "sat", what to leave out: "heavy_tails", "shared_response", "offsets",
            "trends", "seasons", "nonlinear", "same_step", "hidden_drivers" or "echoes".
        estimator: "gaussian" (the default of "te"), "binned" (that of "net-te") or "ksg".
        bins: For "binned"; 4 by default.
        binning: For "net-te" with "binned": "frequency", the default, or "width".
        history: For "net-te", steps of the target's own past; 1 by default.
        neighbors: For "ksg"; 4 by default.
        surrogates: For "te" with "binned" or "ksg", the most to draw for a pair; 200 by default.
        device: Where "sat" and "sat-paper" train: "auto", "cuda", "mps" or "cpu".
        progress: Called with the share done and a few words. It cancels by raising.
    """
    chosen = method_of(
        {"method": method, "max_lag": max_lag, "alpha": alpha, "seed": seed, "skip": skip}
        | {"estimator": estimator, "bins": bins, "binning": binning, "history": history}
        | {"neighbors": neighbors, "surrogates": surrogates, "device": device}
        | {"knowledge": knowledge}
    )
    data = load(data)
    progress(0, "Checking the channels")
    return graph_of(series_for(data, chosen), data, chosen, within(progress, 0.1, 1))


def series_for(data: Dataset, method: Method) -> Series:
    method.knowledge.check(data.channels)
    with one_blas_thread():
        return method.prepare(data.with_gaps_filled())


def max_lag_for(series: Series, method: Method, progress: Progress = silent) -> int:
    if series.siblings.all():
        return 1
    max_lag = int(method.max_lag or method.usual_max_lag(series, progress))
    check_max_lag(series, max_lag)
    return max_lag


def modelled(
    data: Any, graph: CausalGraph, progress: Progress = silent
) -> tuple[CausalGraph, Model, list[str]]:
    """The graph whose model answers, that model, and a note if the graph is not the given one."""
    data, notes = origin_of(graph, data), []
    if not graph.model:
        # An untested method's longest lag is the paper's, and not the user's.
        max_lag = graph.settings.get("max_lag") if graph.alpha else None
        graph = discover(data, max_lag=max_lag, knowledge=graph.knowledge, progress=progress)
        notes = ["This graph has no coefficients, so the answer rests on the tested links instead."]
    assert graph.model is not None
    return graph, graph.model, notes


def origin_of(graph: CausalGraph, data: Any) -> Dataset:
    """`load(data)`, if the graph is theirs. Its model would answer other data from its own copy."""
    if graph.channels != (data := load(data)).channels:
        raise CaloError("The graph has other channels than the data. Pass the data it came from.")
    if not graph.model:
        return data
    series, changed = graph.model.series, graph.knowledge.transforms
    cases, probes = data.with_gaps_filled().cases, np.s_[:: len(series.age) // 50 + 1]
    places, alike = list(zip(series.case[probes], series.position[probes], strict=True)), []
    fits = all(case < len(cases) and at < cases[case].shape[1] for case, at in places)
    for signal, raw, seen in zip(series.signals, series.raw, series.observed, strict=True):
        if signal.name in data.channels and changed.get(signal.name, "log") == "log":
            row = data.channels.index(signal.name)
            theirs = np.array([cases[case][row, at] if fits else np.nan for case, at in places])
            alike.append(np.array_equal(theirs[seen[probes]], raw[probes][seen[probes]]))
    if alike and not any(alike):
        raise CaloError("The graph was found from other values. Pass the data it came from.")
    return data


def graph_of(
    series: Series, data: Dataset, method: Method, progress: Progress = silent
) -> CausalGraph:
    """Find the links, correct for their number and lay them out over all of `data`'s channels."""
    if series.siblings.all():
        nothing = np.zeros(series.siblings.shape)
        model = Model(series, NO_TERMS)
        links = method.graph(series, nothing, nothing, lag_profiles=nothing[..., None], model=model)
    else:
        progress(0, "Choosing how far back to look")
        # The work is spread over our own threads: the library's stall on a busy machine.
        with one_blas_thread():
            max_lag = max_lag_for(series, method, within(progress, 0, 0.15))
            links = method.find(series, max_lag, within(progress, 0.15, 1))
    graph = _by_channel(by_subject(links, data), series, data, method)
    progress(1, "Done")
    return replace(graph, notes=[*series.notes, *graph.notes, *_edge_notes(graph)])


def _by_channel(links: CausalGraph, series: Series, data: Dataset, method: Method) -> CausalGraph:
    """Where channels have several signals, the surest pair speaks for all (Bonferroni)."""
    channel, count = pd.Index(data.channels).get_indexer(series.channel_of), len(data.channels)
    own, p_values = channel.tolist(), links.p_values
    assert p_values is not None
    sources, targets = np.nonzero(method.allowed(series) & ~np.isnan(links.scores))
    cells = channel[sources] * count + channel[targets]
    tries = np.bincount(cells, minlength=count**2).reshape(count, count)
    if tries.max() > 1:
        keys = -links.scores, p_values, links.mask_of(links.echoes)
        order = np.lexsort([*(key[sources, targets] for key in keys), cells])
        surest = order[np.flatnonzero(np.diff(cells[order], prepend=-1))]
        sources, targets, cells = sources[surest], targets[surest], cells[surest]

    def spread(values: np.ndarray | None, absent: float = np.nan) -> Any:
        if values is None:
            return None
        full = np.full((count**2, *values.shape[2:]), absent)
        full[cells] = values[sources, targets]
        return full.reshape(count, count, *values.shape[2:])

    speaking = np.zeros(links.scores.shape, bool)
    speaking[sources, targets] = True
    p_values = np.minimum(spread(p_values) * tries, 1)
    return replace(
        links,
        **{name: spread(getattr(links, name), absent) for name, absent in _ABSENT.items()},
        channels=list(data.channels),
        step=data.step,
        p_values=p_values,
        q_values=q_values(p_values),
        # Nothing raises or lowers a channel whose states have no order.
        signs=None if links.signs is None else spread(links.signs) * (tries <= 1),
        scales={scale: spread(seen, False) for scale, seen in links.scales.items()},
        twins={(own[a], own[b]): own[c] for (a, b), c in links.twins.items() if speaking[a, b]},
        unoriented={
            (min(own[a], own[b]), max(own[a], own[b])): reason
            for (a, b), reason in links.unoriented.items()
            if speaking[a, b] or speaking[b, a]
        },
        echoes={
            (own[a], own[b]): reason for (a, b), reason in links.echoes.items() if speaking[a, b]
        },
        required=method.knowledge.assumed(data.channels),
        adjustments=series.adjustments,
    )


def _edge_notes(graph: CausalGraph) -> list[str]:
    # A VAR's own criterion puts its last lag where the strongest late link is.
    chosen = METHODS[graph.method].textbook and graph.settings["max_lag"] is None
    if graph.alpha is None or chosen:
        return []
    names = [*map(channel_label, graph.channels)]
    late = np.argwhere(graph.holds() & (graph.lags == graph.max_lag))
    if not len(late):
        return []
    pairs = listed([f"{names[source]} → {names[target]}" for source, target in late], 3)
    return [
        f"The strongest lag of {pairs} is at the edge of the searched range, "
        f"{lag_text(graph.max_lag, graph.step)}. The true delay may be longer: "
        "raise the maximum lag."
    ]
