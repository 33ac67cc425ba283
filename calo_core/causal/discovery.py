"""`discover`: from a data set to a causal graph, by any method."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from calo_core.base.errors import require_choice
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.significance import q_values
from calo_core.causal.methods.base import Links, Settings
from calo_core.causal.preprocessing.pipeline import prepare
from calo_core.causal.preprocessing.series import Series, gather
from calo_core.causal.regression.max_lag import check_max_lag, choose_max_lag
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.loading import load
from calo_core.data.wording import listed


class Method(NamedTuple):
    """Where a method's `(series, max_lag, settings, progress) -> Links` lives. It loads on use."""

    module: str
    function: str
    adjusted: bool
    """Whether it reads the data after `prepare`, or as they are."""
    usual_lag: int | None = None
    """Its maximum lag when the user gives none; None chooses one from the data."""


METHODS = {
    "te": Method("methods.te", "conditional_links", adjusted=True),
    "net-te": Method("methods.net_te", "net_links", adjusted=False, usual_lag=1),
    "var": Method("methods.var", "granger_links", adjusted=False),
    "sat": Method("methods.sat", "sat_links", adjusted=True),
    "sat-paper": Method("methods.sat", "paper_links", adjusted=False),
}
_SURROGATES = Method("inference.surrogates", "surrogate_links", adjusted=True)


def discover(
    data: Any,
    *,
    method: str = "te",
    max_lag: int | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    skip: Collection[str] = (),
    estimator: str | None = None,
    bins: int = 4,
    binning: str = "frequency",
    history: int = 1,
    neighbors: int = 4,
    surrogates: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> CausalGraph:
    """Find what drives what, and after how long. All cases are pooled.

    Args:
        data: A `Dataset`, or anything that `load` takes.
        method: "te" is transfer entropy, conditional on the other channels and tested. "net-te"
            is the CaLoNet paper's pairwise, untested measure. "var" is Granger causality.
            "sat" is a Sparse Attention Transformer, for delays that vary, and "sat-paper" that
            paper's algorithm as printed.
        max_lag: The longest delay to try, in steps. None chooses it from the data.
        alpha: The share of false links to allow among those reported.
        seed: For the methods that draw random numbers.
        skip: Adjustments to leave out: "heavy_tails", "shared_response", "offsets", "trends",
            "seasons" or "nonlinear".
        estimator: "gaussian" (the default of "te"), "binned" (that of "net-te") or "ksg".
        bins: For "binned".
        binning: "frequency" or "width", for "net-te".
        history: Steps of the target's own past, for "net-te".
        neighbors: For "ksg".
        surrogates: The most to draw for a pair, for "te" with "binned" or "ksg"; 200 if None.
        device: Where "sat" and "sat-paper" train: "auto", "cuda", "mps" or "cpu".
        progress: Called with the share done and a few words. It cancels by raising.
    """
    settings = settings_of(
        {"method": method, "max_lag": max_lag, "alpha": alpha, "seed": seed, "skip": skip}
        | {"estimator": estimator, "bins": bins, "binning": binning, "history": history}
        | {"neighbors": neighbors, "surrogates": surrogates, "device": device}
    )
    data = load(data)
    series = series_for(data, settings, within(progress, 0, 0.1))
    return graph_of(series, data, settings, within(progress, 0.1, 1))


def settings_of(keywords: Mapping[str, Any]) -> Settings:
    """Check the keywords of `discover`."""
    skip = keywords.get("skip", ())
    settings = Settings(**{**keywords, "skip": (skip,) if isinstance(skip, str) else tuple(skip)})
    require_choice("method", settings.method, METHODS)
    return settings


def series_for(data: Dataset, settings: Settings, progress: Progress = silent) -> Series:
    """The data as the method reads them."""
    progress(0, "Checking the channels")
    data = data.with_gaps_filled()
    with one_blas_thread():
        adjusted = METHODS[settings.method].adjusted
        return prepare(data, settings.skip, progress) if adjusted else gather(data)


def max_lag_for(series: Series, settings: Settings, progress: Progress = silent) -> int:
    """The user's maximum lag, the method's own, or one chosen from the data."""
    if len(series.channels) < 2:
        return 1
    max_lag = int(
        settings.max_lag or METHODS[settings.method].usual_lag or choose_max_lag(series, progress)
    )
    check_max_lag(series, max_lag)
    return max_lag


def find_links(series: Series, settings: Settings, progress: Progress = silent) -> Links:
    """Run the method on a series that is ready for it."""
    method, count = (
        _SURROGATES if settings.draws_surrogates else METHODS[settings.method],
        len(series.channels),
    )
    if count < 2:
        nothing = np.zeros((count, count))
        return Links(nothing, nothing, nothing[..., None], nothing + 1, 0)
    progress(0, "Choosing how far back to look")
    run = getattr(import_module(f"calo_core.causal.{method.module}"), method.function)
    # The work is spread over our own threads: the library's stall on a busy machine.
    with one_blas_thread():
        max_lag = max_lag_for(series, settings, within(progress, 0, 0.15))
        return run(series, max_lag, settings, within(progress, 0.15, 1))


def graph_of(
    series: Series, data: Dataset, settings: Settings, progress: Progress = silent
) -> CausalGraph:
    """Find the links, correct for their number and lay them out over all of `data`'s channels."""
    links = find_links(series, settings, progress)
    kept = [data.channels.index(name) for name in series.channels]
    diagonal = np.arange(len(data.channels))
    places = ... if len(kept) == len(diagonal) else np.ix_(kept, kept)

    def spread(values: np.ndarray, absent: float = np.nan) -> np.ndarray:
        full = np.full((len(data.channels),) * 2 + values.shape[2:], absent)
        full[places] = values
        full[diagonal, diagonal] = absent
        return full

    tested = links.p_values is not None
    p_values = spread(links.scores * np.nan if links.p_values is None else links.p_values)
    graph = CausalGraph(
        channels=list(data.channels),
        scores=spread(links.scores),
        lags=spread(links.lags, 0),
        q_values=q_values(p_values),
        method=settings.method,
        alpha=settings.alpha if tested else None,
        lag_profiles=spread(links.lag_profiles),
        n_samples=links.n_samples,
        unit=links.unit,
        step=data.step,
        seed=settings.seed,
        settings=asdict(settings),
        notes=[*series.notes, *links.notes],
        p_values=p_values,
        signs=None if links.signs is None else spread(links.signs),
        model=links.model,
    )
    if tested:
        graph.notes.extend(_edge_notes(graph))
    progress(1, "Done")
    return graph


def _edge_notes(graph: CausalGraph) -> list[str]:
    # A VAR's own criterion puts its last lag where the strongest late link is.
    if graph.method == "var" and graph.settings["max_lag"] is None:
        return []
    names = graph.channels
    late = np.argwhere(graph.holds() & (graph.lags == graph.max_lag))
    if not len(late):
        return []
    pairs = listed([f"{names[source]} → {names[target]}" for source, target in late], 3)
    return [
        f"The strongest lag of {pairs} is at the edge of the searched range, "
        f"{lag_text(graph.max_lag, graph.step)}. The true delay may be longer: "
        "raise the maximum lag."
    ]
