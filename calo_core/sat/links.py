"""Methods "sat" and "sat-paper": from the data to the links.

"sat" has three stages. The start is the default method's evidence. Heads then follow the delays
that move. Lastly each target with such a link is fitted again, on its aligned sources.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch

from calo_core.base.devices import choose_device, holding, torch_threads
from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, within
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import AdjustingMethod, Method
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.structure.evidence import gather_evidence
from calo_core.causal.structure.links import draw_links, weigh
from calo_core.sat.delays import MOST_CELLS
from calo_core.sat.paper import PaperFindings, PaperModel, fit_paper
from calo_core.sat.realignment import Heads, Search, realigned
from calo_core.sat.soft_heads import soft_log_factors

MOST_CHANNELS, MOST_LAGS, MOST_STEPS, _FEWEST_STEPS = 300, 250, 50_000, 30
_STRETCHES = 24

PAPER_NOTE = (
    "This is the paper's algorithm as printed. Its temporal attention gets no gradient and picks "
    "the oldest lags, so on the paper's own kind of system it ranks links no better than chance."
)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A `CausalGraph.attention`. Signals are numbered as in `series`."""

    series: Series
    steps: np.ndarray
    """The columns that are predicted."""


@dataclass(frozen=True, eq=False)
class Trained(Fitted):
    heads: Heads
    """Of the pairs whose delay moves."""
    terms: dict[int, np.ndarray]
    """By target, the terms at fixed delays."""
    start_terms: dict[int, np.ndarray]
    start_scores: np.ndarray
    """(D, D) log Bayes factors."""
    log_p: np.ndarray


@dataclass(frozen=True, eq=False)
class AsPrinted(Fitted):
    model: PaperModel
    findings: PaperFindings


def sat_links(
    series: Series, max_lag: int, method: AdjustingMethod, wanted: str, progress: Progress
) -> CausalGraph:
    series, notes = _within_limits(series, 1, max_lag)
    # The recursions run on the CPU, and the rest is too small to gain from a GPU.
    with _device("cpu" if wanted == "auto" else wanted) as device:
        start = gather_evidence(series, method, max_lag, within(progress, 0, 0.45))
        # What reaches a target through a parent's present needs no head of its own.
        view, direct = start.full, weigh(start, method).evidence.full.tests.clear
        view = replace(view, allowed=view.allowed & (direct | ~view.tests.clear))
        search = Search(view, max_lag, "nonlinear" not in method.skip, device)
        heads = search.run(within(progress, 0.45, 0.9))
    progress(0.9, "Testing each link at its own delays")
    evidence, terms = realigned(start, heads)
    links = draw_links(evidence, method)
    start_terms = {target: fit.chosen for target, fit in start.full.lagged.sparse.fits.items()}
    found = Trained(
        start.series, np.flatnonzero(series.rows(1)), heads, start_terms | terms, start_terms,
        start.full.tests.log_factor, evidence.full.tests.log_p,
    )  # fmt: skip
    odds = soft_log_factors(series, start.plain.allowed, max_lag)
    return replace(links, notes=[*notes, *links.notes], attention=found, log_odds=odds)


def paper_links(
    series: Series, max_lag: int, method: Method, wanted: str, progress: Progress
) -> CausalGraph:
    """`max_lag` is the window, 2k."""
    series, notes = _within_limits(series, max_lag, max_lag)
    steps = np.flatnonzero(series.rows(max_lag))
    # A GPU's launches cost more than a batch of so few numbers does.
    small = wanted == "auto" and len(series.signals) * max_lag < 2_000
    with _device("cpu" if small else wanted) as device:
        model, findings = fit_paper(
            series.values, series.observed, steps, method.allowed(series), max_lag, method.seed,
            device, progress,
        )  # fmt: skip
    scores = scaled(findings.index)
    return method.graph(
        series,
        scores,
        np.full(scores.shape, max_lag - findings.picks[::-1].argmax()),
        lag_profiles=scores[..., None] * findings.picks / findings.picks.sum(),
        n_samples=len(steps),
        unit="× the strongest",
        notes=[*notes, PAPER_NOTE],
        attention=AsPrinted(series, steps, model, findings),
    )


def scaled(index: np.ndarray) -> np.ndarray:
    """The last line of Algorithm 1. The strongest pair becomes 1, even on noise."""
    return index / np.nanmax(index, initial=1e-12)


def _within_limits(series: Series, least_age: int, max_lag: int) -> tuple[Series, list[str]]:
    """The series or, of a long one, stretches that are spread evenly over it."""
    count, steps = len(series.channels), np.count_nonzero(series.rows(least_age))
    if count > MOST_CHANNELS:
        raise CaloError(
            f"SAT takes up to {MOST_CHANNELS} channels, and there are {count:,}. "
            "Choose fewer, or use transfer entropy."
        )
    if max_lag > MOST_LAGS:
        raise CaloError(
            f"SAT takes a maximum lag of up to {MOST_LAGS}, not {max_lag}. Lower it, or resample."
        )
    if steps < _FEWEST_STEPS:
        raise CaloError(
            f"SAT needs at least {_FEWEST_STEPS} steps to predict, and there are {steps}. "
            "Use a longer recording, more cases or a lower maximum lag."
        )
    part = series.sample(min(MOST_STEPS, MOST_CELLS // max_lag), _STRETCHES)
    note = (
        f"SAT learnt from {len(part.age):,} of the {len(series.age):,} steps, in {_STRETCHES} "
        "stretches spread evenly over the data."
    )
    return part, [note] * (part is not series)


@contextmanager
def _device(request: str) -> Iterator[torch.device]:
    advice = "Choose fewer channels or a lower maximum lag."
    with holding(choose_device(request).name, advice) as device, torch_threads(1):
        yield device
