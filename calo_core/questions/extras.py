"""Further analyses that a report can take in, for the dashboard and `calo report` alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from calo_core.base.progress import Progress
from calo_core.causal.contrast import Contrast, compare_periods
from calo_core.causal.graph import CausalGraph
from calo_core.causal.periods import PeriodGraphs, graphs_over_time
from calo_core.causal.self_check import SelfCheck, self_check
from calo_core.causal.stability import Stability, link_stability
from calo_core.data.dataset import Dataset
from calo_core.data.wording import counted
from calo_core.figures.causal.findings import links_in_words
from calo_core.figures.report.document import Section
from calo_core.questions.answers import effects_section, spectra_and_band, spectra_section
from calo_core.questions.contrast.figures import (
    contrast_figure,
    contrast_sentence,
    hidden_sentences,
)
from calo_core.questions.drivers.figures import self_check_figure
from calo_core.questions.periods.figures import link_time_figure


class Extra(NamedTuple):
    label: str
    runs: int
    """Its cost, in graphs."""
    compute: Callable[..., Any]
    """`(data, graph, progress=)`, fit for a background job."""
    section: Callable[[Any], Section]


def _stability_section(stability: Stability) -> Section:
    links, parts = stability.links(), len(stability.scores)
    steady = int((links["stability"] == 1).sum())
    return Section(
        "Stability",
        f"{steady:,} of {counted(len(links), 'link')} can be seen in every part of the data",
        [f"The data were cut into {parts} parts. A weak link can miss a part by chance."],
        tables={"Stability of the links": links},
        code=["print(calo.link_stability(chosen, graph).links())"],
        worded={"Stability of the links": links_in_words(stability.graph, links)},
    )


def _check_section(check: SelfCheck) -> Section:
    return Section(
        "Self-check",
        check.sentence,
        figures=[self_check_figure(check)],
        code=["print(calo.self_check(chosen, graph).sentence)"],
    )


def _over_time(data: Dataset, graph: CausalGraph, progress: Progress) -> PeriodGraphs:
    return graphs_over_time(data, progress=progress, **graph.settings)


def _time_section(result: PeriodGraphs) -> Section:
    holds = result.drawn()
    always, ever = int(holds.all(axis=0).sum()), int(holds.any(axis=0).sum())
    return Section(
        "Over time",
        f"{counted(ever, 'link')} in some of {len(holds)} periods, and {always or 'none'} in all",
        result.notes[-1:],
        [link_time_figure(result)] if ever else [],
        code=["periods = calo.graphs_over_time(chosen, **graph.settings)"],
    )


def _halves(data: Dataset, graph: CausalGraph, progress: Progress) -> Contrast:
    contrast = compare_periods(data, progress=progress, **graph.settings)
    return replace(contrast, names=("the first half", "the second half"))


def _halves_section(contrast: Contrast) -> Section:
    return Section(
        "First and second half",
        contrast_sentence(contrast),
        [f"Tested by permuting {contrast.permuted}.", *hidden_sentences(contrast)],
        [contrast_figure(contrast)],
        code=["print(calo.compare_periods(chosen, **graph.settings).table())"],
    )


def _attention(data: Dataset, graph: CausalGraph, progress: Progress) -> Any:
    from calo_core.sat.views import fit_sat

    settings = {name: graph.settings[name] for name in ("max_lag", "alpha", "seed", "knowledge")}
    return fit_sat(data, progress=progress, **settings)


def _attention_section(sat: Any) -> Section:
    from calo_core.questions.networks import lags_section

    return lags_section(sat)


def _as_it_is(section: Section) -> Section:
    return section


EXTRAS = {
    "what-if": Extra("What if", 3, effects_section, _as_it_is),
    "frequency": Extra("Frequency", 1, spectra_and_band, spectra_section),
    "stability": Extra("Stability", 2, link_stability, _stability_section),
    "self-check": Extra("Self-check", 20, self_check, _check_section),
    "over-time": Extra("Over time", 8, _over_time, _time_section),
    "halves": Extra("First and second half", 6, _halves, _halves_section),
    "lags": Extra("Lags by attention", 30, _attention, _attention_section),
}
