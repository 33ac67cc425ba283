"""At which rhythms the links act, the graph of one band, and how classes differ in it."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.figures.theme import class_name
from calo_core.questions.spectra.band_contrast import compare_in_band
from calo_core.questions.spectra.bands import Band, Rhythms
from calo_core.questions.spectra.figures import band_sentence, spectra_figure, spectra_sentence
from calo_core.questions.spectra.links import SpectralLinks
from calo_core.ui.cache import cached
from calo_core.ui.causal.answers import spectra_of
from calo_core.ui.causal.compare_tab import class_controls, show_contrast
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.network import live_graph
from calo_core.ui.state import kept, recall, remember
from calo_core.ui.text import notes, subhead

_OWN = "Own range"
_ASKED = "frequency.asked"
_ROUND = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


def frequency_tab(analysis: Analysis, graph: CausalGraph) -> None:
    spectra = spectra_of(analysis, graph, "spectra")
    if spectra is None:
        return
    if not spectra.pairs:
        subhead(spectra_sentence(spectra))
        notes([*spectra.season_notes(), *spectra.notes])
        return
    band = _band_control(spectra)
    remember(_ASKED, [spectra.unit, band.low, band.high])
    key = analysis.key, band
    inside = cached(("band", key), lambda: spectra.band(band))
    finding = band_sentence(inside, band)
    subhead(
        finding, "A link's strength is its mean over the band. Its delay is that of the whole link."
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        live_graph(inside, key, "band", finding, like=spectra.graph)
    with right:
        figure = cached(("spectra figure", key), lambda: spectra_figure(spectra, band, 560))
        show(figure, "spectra", caption=spectra_sentence(spectra, inside))
    notes(inside.notes)
    labels = analysis.data.labels
    classes = [] if labels is None else sorted(set(labels.astype(str).tolist()))
    if len(classes) > 1 and st.toggle(
        "Compare classes in this band", **kept("frequency.compare", False)
    ):
        with st.container(horizontal=True, gap="medium"):
            sides = class_controls(classes)
        task = partial(compare_in_band, analysis.data, graph, *sides, band)
        if contrast := analysis.result("band contrast", task, 6, (sides, band)):
            contrast = replace(contrast, names=(class_name(sides[0]), class_name(sides[1])))
            show_contrast(analysis, contrast, (sides, band), inside.notes, band.where)


def last_band(graph: CausalGraph) -> tuple[float, float] | None:
    """The tab's band, if it fits this graph."""
    rhythms = Rhythms(graph.step)
    unit, low, high = recall(_ASKED, ["", 0, 0])
    return (low, high) if unit == rhythms.unit and low < rhythms.rate / 2 else None


def _band_control(spectra: SpectralLinks) -> Band:
    rhythms = spectra.rhythms
    if rhythms.eeg_bands:
        options = [_OWN, *rhythms.eeg_bands]
        choice = kept("frequency.named", _OWN, among=options)
        name = st.segmented_control(
            "Band", options, format_func=str.capitalize, required=True, **choice
        )
        if name and name != _OWN:
            return rhythms.band(name)
    stops = _stops(spectra)
    texts = list(stops)
    ends = texts[0], texts[-1]
    first, last = st.select_slider(
        "Frequencies" if rhythms.in_hertz else "Periods",
        texts,
        value=ends,
        **kept(f"frequency.range.{spectra.graph.step}", ends, among=texts),
    )
    if first == last:
        place = min(texts.index(first), len(texts) - 2)
        first, last = texts[place : place + 2]
    low, high = sorted([stops[first], stops[last]])
    return rhythms.band((low, high))


def _stops(spectra: SpectralLinks) -> dict[str, float]:
    """Round frequencies or periods, by their text, in the order of the figure's axis."""
    rhythms, highest = spectra.rhythms, spectra.rhythms.rate / 2
    size = rhythms.step.size if rhythms.step else 1
    round_numbers = np.outer(10.0 ** np.arange(-12, 13), _ROUND).ravel()
    frequencies = round_numbers if rhythms.in_hertz else rhythms.rate * size / round_numbers
    inside = frequencies[(frequencies > highest / 256) & (frequencies < 0.95 * highest)].tolist()
    if rhythms.in_hertz:
        return {rhythms.text(frequency): frequency for frequency in [0.0, *inside, highest]}
    return {rhythms.period_text(frequency): frequency for frequency in [highest, *inside]} | {
        "any longer": 0.0
    }
