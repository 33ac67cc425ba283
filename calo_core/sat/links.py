"""Methods "sat" and "sat-paper": from the data to the links.

"sat" has three stages. The start is the default method's evidence. Heads then follow the delays
that move. Lastly each target with such a link is fitted again, on its aligned sources.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch

from calo_core.base.devices import choose_device, holding, torch_threads
from calo_core.base.errors import CaloError
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, within
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import AdjustingMethod, Method
from calo_core.causal.preprocessing.series import MOST_NAMED, Series
from calo_core.causal.regression.basis import LINE, terms_of
from calo_core.causal.structure.evidence import gather_evidence
from calo_core.causal.structure.links import draw_links, weigh
from calo_core.sat.delays import MOST_CELLS, design_of, source_of
from calo_core.sat.excursions import excursion
from calo_core.sat.paper import PaperFindings, PaperModel, fit_paper
from calo_core.sat.realignment import Heads, Search, realigned
from calo_core.sat.soft_heads import soft_log_factors
from calo_core.sat.temporal_attention import Design, first_guess, lag_beyond

MOST_CHANNELS, MOST_LAGS, MOST_STEPS, _FEWEST_STEPS = 300, 250, 50_000, 30
_STRETCHES = 24
_FITS = 0, 0.7, 0.9, 1
"""The shares of the work between which each fit runs."""
_SCANNED, _MOST_COLUMNS = 50_000_000, 12_000
"""Links times steps times lags in the look beyond the window, and signals times lags in a fit."""
_WORTH_A_LOOK = 0.2
"""Confidence. A link that lies mostly beyond the window is faint within it."""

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

    @property
    def reach(self) -> int:
        """The longest lag that the window may be widened to."""
        longest = min(
            MOST_LAGS, self.series.typical_length() // 3, MOST_CELLS // len(self.series.age)
        )
        return min(longest, _MOST_COLUMNS // len(self.series.signals))

    def design(self, cause: int, effect: int, lag: int, max_lag: int) -> Design:
        """All that drives the target, with this link at its fixed terms and at `lag`."""
        terms = np.vstack([self.terms[effect], terms_of(effect, LINE, cause, lag)])
        heads = self.heads.get(effect, {})
        aligned = {row: head.aligned for row, head in heads.items() if row != cause}
        return design_of(self.series, effect, np.unique(terms, axis=0), aligned, max_lag)


@dataclass(frozen=True, eq=False)
class AsPrinted(Fitted):
    model: PaperModel
    findings: PaperFindings


def sat_links(
    series: Series, max_lag: int, method: AdjustingMethod, wanted: str, progress: Progress
) -> CausalGraph:
    """Unless the user chose it, the window is widened while a link is seen to act beyond it."""
    for begun, ended in pairwise(_FITS):
        links = _fitted(series, max_lag, method, wanted, within(progress, begun, ended))
        beyond = _beyond(links)
        if method.max_lag or not beyond:
            break
        # A drift's last lags are too briefly held to show.
        max_lag = min(int(1.25 * max(beyond.values())) + 1, links.attention.reach)
    notes = [
        f"The delay of {' → '.join(series.named([end]) for end in pair)} reaches about "
        f"{lag} steps, and is not followed that far. Raise the maximum lag."
        for pair, lag in beyond.items()
    ]
    return replace(links, notes=[*links.notes, *notes[:MOST_NAMED]])


def _beyond(links: CausalGraph) -> dict[tuple[int, int], int]:
    """The links that act past the window, each with its lag there."""
    model, size = links.attention, links.max_lag
    series, reach = model.series, model.reach

    def lag_past_window(cause: int, effect: int) -> int:
        lag = min(int(links.lags[cause, effect]), size)
        design, head = (
            model.design(cause, effect, lag, size),
            model.heads.get(effect, {}).get(cause),
        )
        odds, lag = excursion(design, series.values[cause], lag, np.arange(size, reach) + 1)
        # A chain over so many lags is slow, but it also follows a delay that holds none for long.
        if head is None and odds > 0:
            head = first_guess(replace(design, max_lag=reach), source_of(series, cause, False))
        followed = lag_beyond(design, head.chain, reach) if head else 0
        return followed or lag * (odds > design.bar)

    drawn = (np.asarray(links.confidence) > _WORTH_A_LOOK) & (links.lags > 0) & (reach > size)
    drawn &= ~series.on_off[~series.hidden]
    pairs = sorted(np.argwhere(drawn).tolist(), key=lambda pair: -links.scores[*pair])
    pairs = pairs[: _SCANNED // (len(series.age) * max(reach, 1))]
    with one_blas_thread():
        return {(a, b): lag for a, b in pairs if (lag := lag_past_window(a, b))}


def _fitted(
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
