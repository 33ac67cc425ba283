"""Graphs over time: the scrubber's drawing and the link-by-time heatmap."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.causal.graph import CausalGraph
from calo_core.causal.periods import PeriodGraphs
from calo_core.data.wording import counted
from calo_core.figures.causal.matrix import STRENGTH_SCALE
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import MAX_NODES, Drawing, View, draw, link_width
from calo_core.figures.graph.network import graph_figure, network_page
from calo_core.figures.graph.slider import Slider
from calo_core.figures.theme import GREY, faded, named_axis, plain, shortened

_MOST_ROWS = 30


def moment_texts(moments: Any) -> list[str]:
    """Clock readings, no more precise than is needed to tell them apart."""
    moments = pd.Index(moments)
    if not isinstance(moments, pd.DatetimeIndex):
        return [f"{moment:,.6g}" if moment % 1 else f"{moment:,.0f}" for moment in moments]
    seconds = (moments.max() - moments.min()).total_seconds()
    days, minutes = seconds > 40 * 86_400, seconds > 3 * 3600
    form = "%d %b %Y" if days else "%d %b %H:%M" if minutes else "%H:%M:%S"
    return list(moments.strftime(form))


def period_names(result: PeriodGraphs) -> list[str]:
    texts = moment_texts(np.concatenate([result.periods["first"], result.periods["last"]]))
    return [f"{a} to {b}" for a, b in zip(texts, texts[len(result.graphs) :], strict=False)]


def scrubber(result: PeriodGraphs, whole: CausalGraph) -> tuple[Drawing, Slider]:
    """One layout for every link that holds at some time, and its width in each period."""
    holds = result.holds()
    held = np.where(holds, result.scores, 0)
    peak = held.argmax(axis=0)[None]

    def at_peak(name: str) -> Any:
        stack = [getattr(graph, name) for graph in result.graphs]
        if all(matrix is None for matrix in stack):
            return None
        stack = [held[0] * np.nan if matrix is None else matrix for matrix in stack]
        return np.take_along_axis(np.array(stack), peak, axis=0)[0]

    peaks = {name: at_peak(name) for name in ("lags", "q_values", "signs")}
    drawing = draw(replace(result.graphs[0], scores=held.max(axis=0), **peaks))
    if len(whole.channels) <= MAX_NODES and whole.holds().sum() >= len(drawing.links) / 2:
        # Where the periods mostly repeat the `whole` graph, its nodes keep their places.
        drawing = replace(drawing, nodes=draw(whole).nodes)
    links = [replace(link, tip=f"{link.tip}, at its strongest") for link in drawing.links]
    strongest, n_nodes = held.max(), len(drawing.nodes)
    widths = [
        [link_width(score, strongest, n_nodes) if score else 0 for score in scores]
        for scores in (held[:, link.source, link.target] for link in links)
    ]

    counts = holds.sum(axis=(1, 2))
    known = np.isfinite(result.scores).any(axis=1)
    captions = []
    for name, count, unknown in zip(
        period_names(result), counts, known.any(0) & ~known, strict=True
    ):
        flat = ", ".join(np.array(result.graphs[0].channels)[unknown])
        aside = f" · not estimable: {shortened(flat, 40)}" if flat else ""
        captions.append(f"{name} · {counted(count, 'link')}{aside}")
    middles = result.periods["middle"].to_numpy()
    ticks = moment_texts(middles[[0, len(middles) // 2, -1]])
    bars = (counts / max(counts.max(), 1)).round(3).tolist()
    slider = Slider("Period", list(map(float, range(len(counts)))), captions, bars, ticks, widths)
    return replace(drawing, links=links), slider


def period_figure(
    result: PeriodGraphs, drawing: Drawing, slider: Slider, view: View, period: int
) -> Figure:
    """One period's graph on the common layout. Its HTML keeps the scrubber."""
    assert slider.widths is not None
    links = [
        replace(link, width=widths[period])
        for link, widths in zip(drawing.links, slider.widths, strict=True)
        if widths[period]
    ]
    title = f"Links from {period_names(result)[period]}"
    figure = graph_figure(
        result.graphs[period], title, on_screen=(replace(drawing, links=links), view)
    )
    figure.files["html"] = lambda: network_page("Links over time", drawing, slider, view, period)
    return figure


def link_time_figure(result: PeriodGraphs) -> Figure:
    table, n_periods = result.table(), len(result.graphs)
    shown = table.head(_MOST_ROWS * n_periods)
    pairs = shown.iloc[::n_periods][["source", "target"]].to_numpy()
    names = [f"{shortened(source, 16)} → {shortened(target, 16)}" for source, target in pairs]
    states = shown["state"].to_numpy(str).reshape(-1, n_periods)
    strengths = np.where(states == "link", shown["score"].to_numpy().reshape(states.shape), 0)
    unit, x = result.graphs[0].unit, result.periods["middle"].to_numpy()
    tips = [
        [f"{plain(name)}<br>{state}" for state in row]
        for name, row in zip(names, states, strict=True)
    ]
    heatmap = go.Heatmap(
        x=x,
        z=strengths,
        zmin=0,
        colorscale=STRENGTH_SCALE,
        colorbar={"title": {"text": unit}, "thickness": 10, "outlinewidth": 0, "len": 0.8},
        hovertext=tips,
        hovertemplate=f"%{{hovertext}}, %{{z:.3g}} {unit}<br>%{{x}}<extra></extra>",
        ygap=2,
    )
    rows, columns = np.nonzero(states == "not estimable")
    unknown = go.Scatter(
        x=x[columns],
        y=rows,
        mode="markers",
        name="not estimable",
        marker={"symbol": "x-thin", "size": 6, "line": {"width": 1.5, "color": faded(GREY, 0.9)}},
        showlegend=True,
        hoverinfo="skip",
    )
    part = f" (the strongest {_MOST_ROWS})" * (len(shown) < len(table))
    layout = {
        "height": min(130 + 34 * len(names), 520),
        "margin": {"t": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": {"title": {"text": "Middle of the period"}},
        "yaxis": {
            **named_axis(names, f"Source → target{part}", longest=36),
            "range": [len(names) - 0.5, -0.5],
        },
    }
    traces = [heatmap, unknown] if len(rows) else [heatmap]
    return Figure("Link strength over time", go.Figure(traces, layout), table)
