"""At which rhythms the links act."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names
from calo_core.causal.graph import CausalGraph
from calo_core.data.wording import counted
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, PALETTE, faded, plain
from calo_core.questions.effects.figures import interval_traces
from calo_core.questions.spectra.bands import Band, Rhythms
from calo_core.questions.spectra.links import SpectralLinks

_MARGIN = {"l": 0, "r": 0, "t": 0, "b": 0}
_BELOW = {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"}


def rhythm_text(spectra: SpectralLinks, source: str, target: str) -> str:
    """Where a link is strongest. Only what its interval bears out is called a peak."""
    curve, rhythms = spectra.link(source, target), spectra.rhythms
    score, frequency = curve["score"].to_numpy(), curve["frequency"].to_numpy()
    top = int(score.argmax())
    lower = (score < score[top] / 2) & (curve["high"] < score[top]) & (score < curve["low"][top])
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
    curve = spectra.link(source, target)
    x = _places(spectra.rhythms, spectra.frequencies)
    traces = [
        *interval_traces(x, curve["low"].to_numpy(), curve["high"].to_numpy(), BLUE),
        _line(spectra, curve["score"].to_numpy(), BLUE, ""),
    ]
    return Figure(
        f"Strength of {source} → {target} at each frequency",
        go.Figure(traces, _layout(spectra, band, height) | {"showlegend": False}),
        in_units(curve, spectra),
        note=" ".join(["The interval is 95%.", *spectra.season_notes()]),
        caption=f"The link {rhythm_text(spectra, source, target)}.",
    )


def spectra_figure(spectra: SpectralLinks, band: Band | None = None, height: int = 360) -> Figure:
    """The strongest links together; with a band, those that are strongest in it."""
    order = np.arange(len(spectra.pairs))
    if band and len(order):
        cycles = spectra.cycles(band)
        order = np.argsort([-pair.scores(cycles).mean() for pair in spectra.pairs.values()])
    shown, names = order[: len(PALETTE)], [link_name(*ends) for ends in spectra.pairs]
    labels = short_names([names[link] for link in shown], 44)
    traces = [
        _line(spectra, spectra.scores[link], color, plain(label))
        for link, label, color in zip(shown, labels, PALETTE, strict=False)
    ]
    cut = [f"The {len(shown)} strongest of {len(order):,} links are drawn."] * (
        len(shown) < len(order)
    )
    return Figure(
        "Each link's strength at each frequency",
        go.Figure(traces, _layout(spectra, band, height) | {"showlegend": True, "legend": _BELOW}),
        in_units(spectra.table(), spectra),
        note=" ".join([*cut, *spectra.season_notes(), *spectra.notes]),
    )


def _places(rhythms: Rhythms, frequencies: np.ndarray) -> np.ndarray:
    """On the axis: Hz, or periods in the step's unit."""
    if rhythms.in_hertz:
        return frequencies
    return rhythms.rate / frequencies * (rhythms.step.size if rhythms.step else 1)


def _line(spectra: SpectralLinks, scores: np.ndarray, color: str, name: str) -> go.Scatter:
    return go.Scatter(
        x=_places(spectra.rhythms, spectra.frequencies),
        y=scores,
        name=name,
        mode="lines",
        line={"color": color, "width": 2},
        hovertemplate="%{x:.3g}: %{y:.3g} bits",
    )


def _layout(spectra: SpectralLinks, band: Band | None, height: int) -> dict[str, Any]:
    rhythms, step, lowest = spectra.rhythms, spectra.graph.step, spectra.frequencies[0]
    unit = "steps" if step is None else step.unit
    axis: dict[str, Any] = {"title": {"text": "Frequency (Hz)"}}
    if not rhythms.in_hertz:
        title = plain("Period" + f" ({unit})" * bool(unit))
        axis = {
            "title": {"text": title},
            "type": "log",
            "dtick": "D2",
            "minorloglabels": "complete",
        }
    tall = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    dashed = {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dot"}, **tall}
    shapes = [{"x0": x, "x1": x, **dashed} for x in _places(rhythms, np.array(spectra.seasons))]
    if band and (band.low or band.high < rhythms.rate / 2):
        left, right = _places(rhythms, np.array([max(band.low, lowest), band.high]))
        shade = {"fillcolor": faded(ORANGE, 0.15), "line": {"width": 0}}
        shapes.append({"type": "rect", "x0": left, "x1": right, **shade, **tall})
    return {
        "height": height,
        "margin": _MARGIN,
        "shapes": shapes,
        "xaxis": axis,
        "yaxis": {"title": {"text": "Strength (bits)"}, "rangemode": "tozero"},
    }
