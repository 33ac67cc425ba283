"""What the fitted model says, for the tabs and the clicked link alike."""

from functools import partial
from typing import Any

import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.causal.variants import modelled
from calo_core.questions.effects.figures import direct_sentence, effect_sentence
from calo_core.questions.effects.responses import Effects, effects, usual_pushes
from calo_core.questions.spectra.figures import rhythm_text, spectrum_figure
from calo_core.questions.spectra.links import SpectralLinks, spectral_links
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.text import escaped, notes


def with_model(analysis: Analysis, graph: CausalGraph) -> CausalGraph | None:
    """The graph or, saying so, the one that answers for it. None while that is being found."""
    if graph.model:
        return graph
    found = analysis.result("modelled", partial(modelled, analysis.data, graph), 1)
    if found is None:
        return None
    notes(found[2])
    return found[0]


def pushes_of(analysis: Analysis, graph: CausalGraph) -> dict[str, float]:
    return cached(("pushes", analysis.key), lambda: usual_pushes(analysis.data, graph))


def effects_of(
    analysis: Analysis, graph: CausalGraph, source: str, keywords: dict[str, Any], purpose: str
) -> Effects | None:
    task = partial(effects, analysis.data, graph, source, **keywords)
    return analysis.result(purpose, task, 1, (source, repr(keywords)))


def spectra_of(analysis: Analysis, graph: CausalGraph, purpose: str) -> SpectralLinks | None:
    return analysis.result(purpose, partial(spectral_links, analysis.data, graph), 1)


def link_effect(analysis: Analysis, graph: CausalGraph, source: str, target: str) -> None:
    """Of channels with states in words, the state that the target's equations read most."""
    model, pushes = graph.model, pushes_of(analysis, graph)
    assert model
    names, rows = model.series.channels, model.signals_of(target)
    others = {s: sum(len(model.of(t, without=s)) for t in rows) for s in model.signals_of(source)}
    pushed, targets = names[min(others, key=others.__getitem__)], [names[row] for row in rows]
    found = effects_of(analysis, graph, pushed, {"size": pushes[pushed]}, "link effect")
    if found is not None:
        moved = next((name for name in found.peaks()["target"] if name in targets), targets[0])
        key = "link effect", analysis.key, pushed, moved
        direct = cached(key, lambda: direct_sentence(found, moved))
        st.markdown(escaped(f"{effect_sentence(found, moved)}. {direct}".strip()))


def link_spectrum(analysis: Analysis, graph: CausalGraph, source: str, target: str) -> None:
    spectra = spectra_of(analysis, graph, "link spectra")
    if spectra is not None and (source, target) in spectra.pairs:
        figure, text = cached(
            ("spectrum", analysis.key, source, target),
            lambda: (
                spectrum_figure(spectra, source, target),
                rhythm_text(spectra, source, target),
            ),
        )
        show(figure, "spectrum", caption=f"The link {text}.")
