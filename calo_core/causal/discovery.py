"""`discover`: from a data set to a causal graph, by any method."""

from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.method import Links, Method
from calo_core.causal.methods.registry import METHODS, method_of
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import NO_TERMS
from calo_core.causal.regression.max_lag import check_max_lag
from calo_core.causal.structure.support import by_subject
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.loading import load
from calo_core.data.wording import listed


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


def model_of(data: Dataset, graph: CausalGraph) -> Model:
    """The graph's model or, for a method without coefficients, the default method's."""
    if graph.channels != data.channels:
        raise CaloError("The graph has other channels than the data. Pass the data it came from.")
    shared: dict[str, Any] = {name: graph.settings.get(name) for name in ("max_lag", "knowledge")}
    model = graph.model or discover(data, **shared).model
    assert model is not None
    return model


def graph_of(
    series: Series, data: Dataset, method: Method, progress: Progress = silent
) -> CausalGraph:
    """Find the links, correct for their number and lay them out over all of `data`'s channels."""
    if series.siblings.all():
        nothing = np.zeros(series.siblings.shape)
        links = Links(nothing, nothing, nothing[..., None], None, 0, model=Model(series, NO_TERMS))
    else:
        progress(0, "Choosing how far back to look")
        # The work is spread over our own threads: the library's stall on a busy machine.
        with one_blas_thread():
            max_lag = max_lag_for(series, method, within(progress, 0, 0.15))
            links = method.find(series, max_lag, within(progress, 0.15, 1))
    graph = _by_channel(by_subject(links, data), series, data, method)
    progress(1, "Done")
    return replace(graph, notes=[*series.notes, *links.notes, *_edge_notes(graph)])


def _by_channel(links: Links, series: Series, data: Dataset, method: Method) -> CausalGraph:
    """Where channels have several signals, the surest pair speaks for all (Bonferroni)."""
    numbers = {name: number for number, name in enumerate(data.channels)}
    own = [numbers[signal.channel or ""] for signal in series.signals]
    channel = np.array(own, int)
    count = len(numbers)
    p_values = links.scores * np.nan if links.p_values is None else links.p_values
    sources, targets = np.nonzero(method.allowed(series) & ~np.isnan(links.scores))
    cells = channel[sources] * count + channel[targets]
    tries = np.bincount(cells, minlength=count**2).reshape(count, count)
    if tries.max() > 1:
        aside = np.array([pair in links.echoes for pair in zip(sources, targets, strict=True)])
        order = np.lexsort(
            (-links.scores[sources, targets], p_values[sources, targets], aside, cells)
        )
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
    q = q_values(p_values)
    return CausalGraph(
        channels=list(data.channels),
        scores=spread(links.scores),
        lags=spread(links.lags, 0),
        q_values=q,
        method=method.name,
        alpha=method.alpha if method.tested else None,
        lag_profiles=spread(links.lag_profiles),
        n_samples=links.n_samples,
        unit=links.unit,
        step=data.step,
        seed=method.seed,
        settings=method.settings(),
        p_values=p_values,
        # Nothing raises or lowers a channel whose states have no order.
        signs=None if links.signs is None else spread(links.signs) * (tries <= 1),
        model=links.model,
        attention=links.attention,
        confidence=spread(links.confidence),
        linked=spread(links.linked),
        parts=spread(links.parts, 0),
        divided_into=links.divided_into,
        scales={scale: spread(seen, False) for scale, seen in links.scales.items()},
        twins={(own[a], own[b]): own[c] for (a, b), c in links.twins.items() if speaking[a, b]},
        log_odds=spread(links.log_odds),
        same_step=spread(links.same_step),
        detectable=spread(links.detectable),
        unoriented={
            (min(own[a], own[b]), max(own[a], own[b])): reason
            for (a, b), reason in links.unoriented.items()
            if speaking[a, b] or speaking[b, a]
        },
        echoes={
            (own[a], own[b]): reason for (a, b), reason in links.echoes.items() if speaking[a, b]
        },
        hidden_drivers=[
            [data.channels[number] for number in np.unique(channel[group])]
            for group in links.hidden_drivers
        ],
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
