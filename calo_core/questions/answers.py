"""The sections of a report that say how much, and at which rhythm."""

from typing import Any

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.figures.causal.findings import links_in_words
from calo_core.figures.graph.network import graph_figure
from calo_core.figures.report.document import Section
from calo_core.questions.effects import figures as pushed
from calo_core.questions.effects.forecasts import held_out_forecasts, variance_shares
from calo_core.questions.effects.responses import effects, usual_pushes
from calo_core.questions.sections import call
from calo_core.questions.spectra import figures as rhythms
from calo_core.questions.spectra.bands import Band
from calo_core.questions.spectra.links import SpectralLinks, spectral_links
from calo_core.questions.variation import figures as foreseen

_TOLD = 8


def effects_section(
    data: Dataset,
    graph: CausalGraph,
    source: str | None = None,
    target: str | None = None,
    progress: Progress = silent,
    **keywords: Any,
) -> Section:
    """`keywords` are those of `effects`. By default, the usual push on the main driver."""
    if source is None:
        source, keywords["size"] = next(iter(usual_pushes(data, graph).items()))
    found = effects(data, graph, source, progress=progress, **keywords)
    moved = found.peaks()["target"].tolist()
    target = target if target in moved else next(iter(moved), None)
    told = [f"{pushed.effect_sentence(found, name)}." for name in moved[:_TOLD] if name != target]
    sentences, figures = [pushed.effect_basis(found), *told], [pushed.responses_figure(found)]
    code = [f"effects = {call('calo.effects', 'chosen', 'graph', repr(source), **keywords)}"]
    code.append("print(effects.table())")
    if target:
        shares = variance_shares(data, graph)
        figures += [pushed.paths_figure(found, target), foreseen.shares_figure(shares, target)]
        code += [f"print(effects.paths({target!r}))", "print(calo.variance_shares(chosen, graph))"]
        try:
            forecasts = held_out_forecasts(data, graph)
        except CaloError as error:  # too few steps, which spoils nothing else
            sentences.append(str(error))
        else:
            figures.append(foreseen.forecast_figure(forecasts, target, found.units))
            code.append("print(calo.held_out_forecasts(chosen, graph).table())")
    finding = pushed.effect_sentence(found, target)
    return Section("What if", finding, [*sentences, *found.notes], figures, code=code)


def spectra_and_band(
    data: Dataset,
    graph: CausalGraph,
    band: tuple[float, float] | str | None = None,
    progress: Progress = silent,
) -> tuple[SpectralLinks, Band | None]:
    spectra = spectral_links(data, graph, progress=progress)
    return spectra, None if band is None else spectra.rhythms.band(band)


def spectra_section(found: tuple[SpectralLinks, Band | None]) -> Section:
    spectra, chosen = found
    finding, notes = rhythms.spectra_sentence(spectra), [*spectra.season_notes(), *spectra.notes]
    told = [
        f"{rhythms.link_name(*ends)} {rhythms.rhythm_text(spectra, *ends)}."
        for ends in list(spectra.pairs)[chosen is None : _TOLD]
    ]
    figures = [rhythms.spectra_figure(spectra, chosen)] if spectra.pairs else []
    code = ["spectra = calo.spectral_links(chosen, graph)", "print(spectra.table())"]
    tables: dict[str, pd.DataFrame] = {}
    worded = {}
    if chosen:
        inside = spectra.band(chosen)
        finding, notes = rhythms.band_sentence(inside, chosen), inside.notes
        figures.insert(0, graph_figure(inside, finding))
        tables["Links in the band"] = inside.edges()
        worded["Links in the band"] = links_in_words(inside, inside.edges())
        code.append(f"print(spectra.band({chosen[:2]!r}).edges())")
    return Section("Frequency", finding, [*told, *notes], figures, tables, {}, code, worded)
