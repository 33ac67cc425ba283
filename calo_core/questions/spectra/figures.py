"""At which rhythms the links act."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names
from calo_core.causal.graph import CausalGraph
from calo_core.data.wording import counted
from calo_core.figures.chart import chart, curve, interval, titled, upright
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, LEGEND_BELOW, ORANGE, PALETTE, faded
from calo_core.questions.spectra.bands import Band, Rhythms
from calo_core.questions.spectra.links import SpectralLinks


def rhythm_text(spectra: SpectralLinks, source: str, target: str) -> str:
    """Where a link is strongest. Only what its interval bears out is called a peak."""
    link, rhythms = spectra.link(source, target), spectra.rhythms
    score, frequency = link["score"].to_numpy(), link["frequency"].to_numpy()
    top = int(score.argmax())
    lower = (score < score[top] / 2) & (link["high"] < score[top]) & (score < link["low"][top])
    slower, faster = np.flatnonzero(lower[:top]), top + np.flatnonzero(lower[top:])
    if len(slower) and len(faster):
        return f"is strongest at {rhythms.text(frequency[top])}"
    if len(faster):
        return f"is strongest at rhythms slower than {_edge(rhythms, frequency[faster[0]])}"
    if len(slower):
        return f"is strongest at rhythms faster than {_edge(rhythms, frequency[slower[-1]])}"
    return "has no clear rhythm"


def _edge(rhythms: Rhythms, frequency: float) -> str:
    return rhythms.text(frequency, 2).removeprefix("a period of ")


def link_name(source: str, target: str) -> str:
    return f"{channel_label(source)} → {channel_label(target)}"


def link_rhythm(spectra: SpectralLinks, source: str, target: str) -> str:
    return f"{link_name(source, target)} {rhythm_text(spectra, source, target)}"


def spectra_sentence(spectra: SpectralLinks, graph: CausalGraph | None = None) -> str:
    """About the strongest link, or that of a band's `graph` if it has one."""
    first = [] if graph is None else graph.edges()[["source", "target"]].to_numpy().tolist()
    for ends in first or spectra.pairs:
        return link_rhythm(spectra, *ends)
    return "The graph has no arrow, so there is no spectrum"


def band_sentence(graph: CausalGraph, band: Band) -> str:
    """For the graph of `SpectralLinks.band`."""
    links, where = graph.edges(), band.where
    if links.empty:
        return f"No link is seen {where}"
    first = link_name(*links.loc[0, ["source", "target"]])
    if len(links) == 1:
        return f"{first} is the only link {where}"
    return f"{first} is the strongest of {counted(len(links), 'link')} {where}"


def in_units(table: pd.DataFrame, spectra: SpectralLinks) -> pd.DataFrame:
    """Rows that have a frequency, with its unit and its period in words."""
    periods = {f: spectra.rhythms.period_text(f) for f in table["frequency"].unique()}
    return table.assign(frequency_unit=spectra.unit, period=table["frequency"].map(periods))


def spectrum_figure(
    spectra: SpectralLinks, source: str, target: str, band: Band | None = None, height: int = 170
) -> Figure:
    """One link's strength at each frequency, with its interval."""
    link = spectra.link(source, target)
    x = _places(spectra.rhythms, spectra.frequencies)
    traces = [
        *interval(x, link["low"], link["high"], BLUE),
        _line(spectra, link["score"], BLUE, ""),
    ]
    return Figure(
        f"Strength of {source} → {target} at each frequency",
        _chart(traces, spectra, band, height, showlegend=False),
        in_units(link, spectra),
        note=" ".join(["The interval is 95%.", *spectra.season_notes()]),
        caption=f"The link {rhythm_text(spectra, source, target)}.",
    )


def spectra_figure(spectra: SpectralLinks, band: Band | None = None, height: int = 360) -> Figure:
    """The strongest links together; with a band, those that are strongest in it."""
    order = np.arange(len(spectra.pairs))
    if band:
        order = np.argsort(-spectra.scores @ spectra.shares(band))
    shown, names = order[: len(PALETTE)], [link_name(*ends) for ends in spectra.pairs]
    labels = short_names([names[link] for link in shown], 44)
    traces = [
        _line(spectra, spectra.scores[link], color, label)
        for link, label, color in zip(shown, labels, PALETTE, strict=False)
    ]
    cut = [f"The {len(shown)} strongest of {len(order):,} links are drawn."] * (
        len(shown) < len(order)
    )
    return Figure(
        "Each link's strength at each frequency",
        _chart(traces, spectra, band, height, showlegend=True, legend=LEGEND_BELOW),
        in_units(spectra.table(), spectra),
        note=" ".join([*cut, *spectra.season_notes(), *spectra.notes]),
    )


def _places(rhythms: Rhythms, frequencies: np.ndarray) -> np.ndarray:
    """On the axis: Hz, or periods in the step's unit."""
    if rhythms.in_hertz:
        return frequencies
    return rhythms.rate / frequencies * (rhythms.step.size if rhythms.step else 1)


def _line(spectra: SpectralLinks, scores: Any, color: str, name: str) -> go.Scatter:
    x = _places(spectra.rhythms, spectra.frequencies)
    return curve(x, scores, color, name=name, hovertemplate="%{x:.3g}: %{y:.3g} bits")


def _chart(
    traces: list[Any], spectra: SpectralLinks, band: Band | None, height: int, **layout: Any
) -> go.Figure:
    rhythms, step, lowest = spectra.rhythms, spectra.graph.step, spectra.frequencies[0]
    unit, x = "steps" if step is None else step.unit, titled("Frequency (Hz)")
    if not rhythms.in_hertz:
        scale = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
        x = titled("Period" + f" ({unit})" * bool(unit), **scale)
    dotted = {"color": GREY, "width": 1, "dash": "dot"}
    shapes = [upright(at, at, line=dotted) for at in _places(rhythms, np.array(spectra.seasons))]
    if band and (band.low or band.high < rhythms.rate / 2):
        left, right = _places(rhythms, np.array([max(band.low, lowest), band.high]))
        shapes.append(upright(left, right, fillcolor=faded(ORANGE, 0.15)))
    y = titled("Strength (bits)", rangemode="tozero")
    return chart(traces, height, x, y, shapes=shapes, **layout)
