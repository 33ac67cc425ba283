"""The evidence for one link, beside the graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.causal.discovery import discover
from calo_core.causal.evidence import link_evidence, switch_timing
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.stability import Stability
from calo_core.causal.wording import pair_name
from calo_core.figures.causal.findings import link_verdict
from calo_core.figures.causal.link import (
    lag_profile_figure,
    pair_figure,
    response_figure,
    steps_used,
    timing_figure,
)
from calo_core.figures.figure import Figure
from calo_core.questions.effects.figures import direct_sentence, effect_sentence
from calo_core.questions.effects.responses import usual_pushes
from calo_core.questions.registry import QUESTIONS
from calo_core.questions.spectra.figures import spectrum_figure
from calo_core.ui.answers import result_of
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.causal.hints import asked_for
from calo_core.ui.causal.knowledge import link_actions
from calo_core.ui.export import show_kept
from calo_core.ui.text import duration, escaped, subhead
from calo_core.ui.work import progress_bar

_LAGS_SHOWN = 10
_UNASKED_SECONDS = 1.0


def link_panel(
    analysis: Analysis, graph: CausalGraph, pair: tuple[int, int], clicked: bool = False
) -> Stability | None:
    """Returns the links' stability once that is known. A click adds effect and spectrum."""
    names, lag = (graph.channels[pair[0]], graph.channels[pair[1]]), int(graph.as_drawn.lags[pair])
    subhead(pair_name(graph, pair), link_verdict(graph, pair))
    answering = clicked and graph.model and (graph.holds()[pair] or graph.undirected[pair])
    if answering:
        _effect(analysis, graph, *names)
    link_actions(graph, pair)
    key = analysis.key, pair
    show_kept("pair", key, lambda: pair_figure(steps_used(analysis.data, graph), *pair, lag))
    if timing := cached(("timing", key), lambda: switch_timing(analysis.data, graph, pair)):
        show_kept("switches", key, lambda: timing_figure(timing, graph.step))
    elif METHODS[graph.method].net:
        show_kept("lags", key, lambda: _one_way_profile(analysis, graph, names, lag))
    else:
        show_kept("lags", key, lambda: lag_profile_figure(graph, *pair))
    if issubclass(METHODS[graph.method], AdjustingMethod) and not timing:
        with _too_few_steps():
            evidence = partial(link_evidence, analysis.data, graph, *names)
            show_kept("response", key, lambda: response_figure(evidence(), graph.channels))
    spectra = answering and result_of("frequency", analysis, graph)
    if spectra and names in spectra.pairs:
        show_kept("spectrum", key, lambda: spectrum_figure(spectra, *names))
    return _stability(analysis, graph, pair) if graph.alpha and graph.drawn().any() else None


@contextmanager
def _too_few_steps() -> Iterator[None]:
    """Which is no fault here, and must not end the page."""
    try:
        yield
    except CaloError as error:
        st.caption(escaped(error))


def _effect(analysis: Analysis, graph: CausalGraph, source: str, target: str) -> None:
    """Of channels with states in words, the state that the target's equations read most."""
    model = graph.model
    assert model
    pushes = cached(("pushes", analysis.key), lambda: usual_pushes(analysis.data, graph))
    names, rows = model.series.channels, model.signals_of(target)
    others = {s: sum(len(model.of(t, without=s)) for t in rows) for s in model.signals_of(source)}
    pushed, targets = names[min(others, key=others.__getitem__)], [names[row] for row in rows]
    found = result_of("what-if", analysis, graph, "link effect", source=pushed, size=pushes[pushed])
    if found is not None:
        moved = next((name for name in found.peaks()["target"] if name in targets), targets[0])
        key = "link effect", analysis.key, pushed, moved
        direct = cached(key, lambda: direct_sentence(found, moved))
        st.markdown(escaped(f"{effect_sentence(found, moved)}. {direct}".strip()))


def _one_way_profile(
    analysis: Analysis, graph: CausalGraph, names: tuple[str, str], lag: int
) -> Figure:
    """The paper looks at one lag. More of them show whether that was the right one."""
    knowledge = graph.knowledge
    conditions = [what for what, *_ in knowledge.when if what in graph.channels]
    pair = analysis.data.select(channels=list(dict.fromkeys([*names, *conditions])))
    typical = int(np.median([values.shape[1] for _, _, values in pair.stretches()]))
    settings: dict[str, Any] = graph.settings | {"knowledge": knowledge.among(pair.channels)}
    settings["max_lag"] = max(graph.max_lag, min(_LAGS_SHOWN, typical // 5))
    with progress_bar() as progress:
        wider = discover(pair, progress=progress, **settings)
    figure = lag_profile_figure(replace(wider, lags=np.full_like(wider.lags, lag)), 0, 1)
    return figure.captioned("Transfer entropy this way, at each lag")


def _stability(analysis: Analysis, graph: CausalGraph, pair: tuple[int, int]) -> Stability | None:
    """A graph that says itself in how many parts a link shows is refitted only on request."""
    seconds, stability = QUESTIONS["stability"].runs * analysis.seconds, None
    label = f"Refit on each part of the data (about {duration(seconds)})"
    unasked = seconds <= _UNASKED_SECONDS and graph.parts is None
    if unasked or asked_for("graph.stability", analysis, label):
        with _too_few_steps():
            if stability := result_of("stability", analysis, graph):
                st.caption(stability.sentence(pair))
    return stability
