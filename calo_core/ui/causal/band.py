"""Choosing the band of frequencies that the graph is drawn for."""

from typing import Any

import numpy as np
import streamlit as st

from calo_core.questions.spectra.bands import Rhythms
from calo_core.ui.state import kept
from calo_core.ui.widgets import menu, switch

_WHOLE, _OWN = "Whole graph", "Own range"
_ROUND = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)


def band_control(rhythms: Rhythms) -> Any:
    """An EEG band's name, or the two ends; None for the whole graph."""
    with menu("Frequency", "graphic_eq"), st.container(width=600 if rhythms.eeg_bands else 420):
        named = {name: name.capitalize() for name in (_WHOLE, _OWN, *rhythms.eeg_bands)}
        name = switch("Draw the links that act in one band", "frequency.band", named)
        if name != _OWN:
            return None if name == _WHOLE else name
        texts = list(stops := _stops(rhythms))
        first, last = st.select_slider(
            "Frequencies" if rhythms.in_hertz else "Periods",
            texts,
            value=(ends := (texts[0], texts[-1])),
            **kept(f"frequency.range.{rhythms.step}", ends, among=texts),
        )
    if first == last:
        place = min(texts.index(first), len(texts) - 2)
        first, last = texts[place : place + 2]
    return sorted([stops[first], stops[last]])


def _stops(rhythms: Rhythms) -> dict[str, float]:
    """Round frequencies or periods, by their text, in the order of the figure's axis."""
    highest, size = rhythms.rate / 2, rhythms.step.size if rhythms.step else 1
    round_numbers = np.outer(10.0 ** np.arange(-12, 13), _ROUND).ravel()
    frequencies = round_numbers if rhythms.in_hertz else rhythms.rate * size / round_numbers
    inside = frequencies[(frequencies > highest / 256) & (frequencies < 0.95 * highest)].tolist()
    if rhythms.in_hertz:
        return {rhythms.text(frequency): frequency for frequency in [0.0, *inside, highest]}
    return {rhythms.period_text(frequency): frequency for frequency in [highest, *inside]} | {
        "any longer": 0.0
    }
