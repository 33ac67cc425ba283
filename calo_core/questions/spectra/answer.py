"""The links' spectra and the graph of one band, as an answer."""

from functools import partial
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.causal.contrast import Contrast
from calo_core.causal.graph import SURE, CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.data.wording import listed
from calo_core.figures.answer import Answer, Figures
from calo_core.figures.causal.findings import links_in_words
from calo_core.figures.graph.network import graph_figure
from calo_core.questions.registry import QUESTIONS
from calo_core.questions.spectra import figures
from calo_core.questions.spectra.bands import Rhythms
from calo_core.questions.spectra.links import SpectralLinks, spectral_links

_TOLD = 40
_IN_THE_BAND = "Links in the band"


def check(data: Dataset, band: Any = None, compare: Any = None) -> None:
    if band is not None:
        Rhythms(data.step).band(band)
    elif compare:
        raise CaloError("Classes are compared in one band. Add --band.")


def compute(
    data: Dataset, graph: CausalGraph, progress: Progress, band: Any = None, compare: Any = None
) -> SpectralLinks | Contrast:
    if compare:
        return QUESTIONS["halves"].compute(data, graph, progress, classes=compare, band=band)
    return spectral_links(data, graph, progress=progress)


def answer(
    found: SpectralLinks | Contrast,
    data: Dataset,
    graph: CausalGraph,
    band: Any = None,
    compare: Any = None,
) -> Answer:
    if isinstance(found, Contrast):
        return QUESTIONS["halves"].answer(found, data, graph, classes=compare, band=band)
    code = ["spectra = calo.spectral_links(chosen, graph)", "print(spectra.table())"]
    if band is None:
        return Answer(
            figures.spectra_sentence(found),
            findings=[figures.link_rhythm(found, *ends) for ends in list(found.pairs)[1:_TOLD]],
            notes=[*_doubts(found.graph, found.graph), *found.season_notes(), *found.notes],
            figures=Figures(spectra=partial(figures.spectra_figure, found)),
            code=code,
            facts={"links": figures.in_units(found.table(), found)},
        )
    chosen = found.rhythms.band(band)
    inside = found.band(chosen)
    sentence, links = figures.band_sentence(inside, chosen), inside.edges()
    return Answer(
        sentence,
        "A link's strength is its mean over the band. Its delay is that of the whole link.",
        notes=[*_doubts(found.graph, inside), *inside.notes],
        figures=Figures(
            band=graph_figure(inside, sentence),
            spectra=lambda: figures.spectra_figure(found, chosen, 400).captioned(
                figures.spectra_sentence(found, inside)
            ),
        ),
        tables={_IN_THE_BAND: links},
        worded={_IN_THE_BAND: links_in_words(inside, links)},
        code=[*code, f"print(spectra.band({band!r}).edges())"],
        facts={"links": inside.links()},
    )


def _doubts(whole: CausalGraph, shown: CausalGraph) -> list[str]:
    pairs = np.argwhere(shown.holds() & ~whole.assumed & (whole.drawn_confidence < SURE))
    names = [figures.link_name(whole.channels[a], whole.channels[b]) for a, b in pairs]
    return [f"In doubt as a link at all: {listed(names, 4)}."] if names else []
