"""Graphs over time: the scrubber's drawing and the link-by-time heatmap."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import short_names
from calo_core.causal.graph import ARROW, HIDDEN, LINE, CausalGraph
from calo_core.causal.periods import PeriodGraphs
from calo_core.causal.wording import chance, joined, timing, weight
from calo_core.data.wording import counted, listed
from calo_core.figures.causal.matrix import strength_scale
from calo_core.figures.chart import COLORBAR, chart, swatch, titled
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import (
    EFFECT_COLORS,
    GHOST_COLOR,
    MAX_NODES,
    STYLES,
    Drawing,
    View,
    draw,
    legend_of,
    link_of,
)
from calo_core.figures.graph.network import graph_figure
from calo_core.figures.graph.slider import Slider
from calo_core.figures.theme import BLUE, GREY, faded, named_axis, plain

_MOST_ROWS = 30
_LONGEST_NAME = 20
_MARKS = {"not estimable": ("x-thin", faded(GREY, 0.9)), HIDDEN: ("circle-open", GHOST_COLOR)}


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
    """One layout for every link that holds at some time, and each period's own links."""
    holds = result.drawn()
    peaks = np.where(holds, [graph.as_drawn.scores for graph in result.graphs], 0).max(axis=0)
    first = result.graphs[0]
    drawing = draw(CausalGraph(first.channels, peaks, first.lags, first.q_values, "", None))
    if len(whole.channels) <= MAX_NODES and whole.drawn().sum() >= len(drawing.links) / 2:
        # Where the periods mostly repeat the `whole` graph, its nodes keep their places.
        nodes = [node for node in draw(whole).nodes if not node.ghost]
        if {*(node.channel for node in drawing.nodes)} <= {*(node.channel for node in nodes)}:
            drawing = replace(drawing, nodes=nodes)
    pairs = [(link.source, link.target) for link in drawing.links]
    frames = [
        [link_of(graph, pair, peaks.max(), len(drawing.nodes)) for pair in pairs if held[pair]]
        for graph, held in zip(result.graphs, holds, strict=True)
    ]
    legend = legend_of([link for links in frames for link in links], whole.signs is not None)

    counts = holds.sum(axis=(1, 2))
    known = np.isfinite(result.scores).any(axis=1)
    labels, captions = np.array(short_names(whole.channels, _LONGEST_NAME)), []
    for name, count, unknown, graph in zip(
        period_names(result), counts, known.any(0) & ~known, result.graphs, strict=True
    ):
        aside = f" · not estimable: {listed(labels[unknown], 2)}" if unknown.any() else ""
        moved = np.isin(whole.channels, [name for g in graph.hidden_drivers for name in g])
        aside += f" · a hidden driver moves {listed(labels[moved], 3)}" if moved.any() else ""
        captions.append(f"{name} · {counted(count, 'link')}{aside}")
    middles = result.periods["middle"].to_numpy()
    ticks = moment_texts(middles[[0, len(middles) // 2, -1]])
    bars = (counts / max(counts.max(), 1)).round(3).tolist()
    slider = Slider("Period", list(map(float, range(len(counts)))), captions, bars, ticks, frames)
    return replace(drawing, legend=legend), slider


def period_figure(
    result: PeriodGraphs, drawing: Drawing, slider: Slider, view: View, period: int, scope: str = ""
) -> Figure:
    """One period's graph on the common layout. Its HTML keeps the scrubber."""
    assert slider.frames is not None

    def page() -> bytes:
        from calo_core.figures.graph.live import network_page  # pyvis is slow to import

        return network_page("Links over time", drawing, slider, view, period, scope)

    title = f"Links from {period_names(result)[period]}"
    on_screen = replace(drawing, links=slider.frames[period]), view
    figure = graph_figure(result.graphs[period], title, on_screen=on_screen, scope=scope)
    figure.files["html"] = page
    return figure


def link_time_figure(result: PeriodGraphs) -> Figure:
    table, n_periods = result.table(), len(result.graphs)
    shown = table.head(_MOST_ROWS * n_periods)
    pairs = shown.iloc[::n_periods][["source", "target"]].to_numpy()
    channels = result.graphs[0].channels
    labels = dict(zip(channels, short_names(channels, _LONGEST_NAME), strict=True))
    states, effects = (
        shown[name].to_numpy(str).reshape(-1, n_periods) for name in ("state", "effect")
    )
    kinds = np.where((states == "link").any(axis=1), ARROW, LINE)
    names = [
        joined((labels[a], labels[b]), kind) for (a, b), kind in zip(pairs, kinds, strict=True)
    ]
    effects = np.where(states == LINE, STYLES[LINE].name, effects)
    linked = np.isin(states, ["link", LINE])
    scores = shown["score"].to_numpy().reshape(states.shape)
    unit, x = result.graphs[0].unit, result.periods["middle"].to_numpy()
    tips = [
        f"{plain(joined((row.source, row.target), row.state))}<br>"
        + (
            f"{effect or 'link'}, {weight(row.score)} {unit} "
            + plain(timing(row.lag, result.graphs[0]))
            + ("" if np.isnan(row.confidence) else f", {chance(row.confidence)} sure")
            if row.state in ("link", LINE)
            else row.state
        )
        for row, effect in zip(shown.itertuples(), effects.flat, strict=True)
    ]

    def layer(cells: np.ndarray, color: str, **keywords: Any) -> go.Heatmap:
        return go.Heatmap(
            x=x,
            z=np.where(cells, np.where(linked, scores, 0), np.nan),
            zmin=0,
            zmax=scores[linked].max(initial=1e-9),
            colorscale=strength_scale(color),
            hovertext=np.reshape(tips, states.shape),
            hovertemplate="%{hovertext}<br>%{x}<extra></extra>",
            hoverongaps=False,
            ygap=2,
            **keywords,
        )

    # The colour is the sign and its depth the strength, so the one scale is in neutral grey.
    traces = [layer(~linked, GREY, colorbar=titled(unit, **COLORBAR))]
    for effect, color in {**EFFECT_COLORS, STYLES[LINE].name: STYLES[LINE].color, "": BLUE}.items():
        if (cells := linked & (effects == effect)).any():
            traces.append(layer(cells, color, showscale=False, name=effect, legendgroup=effect))
            traces.append(swatch(effect, color, legendgroup=effect, showlegend=bool(effect)))
    for state, (symbol, color) in _MARKS.items():
        rows, columns = np.nonzero(states == state)
        marker = {
            "symbol": symbol,
            "size": 6,
            "color": color,
            "line": {"width": 1.5, "color": color},
        }
        key = {"mode": "markers", "name": state, "showlegend": True, "hoverinfo": "skip"}
        traces += [go.Scatter(x=x[columns], y=rows, marker=marker, **key)] if len(rows) else []
    part = f" (the strongest {_MOST_ROWS})" * (len(shown) < len(table))
    y = named_axis(names, f"Source → target{part}", longest=2 * _LONGEST_NAME + 3)
    y["range"], height = [len(names) - 0.5, -0.5], min(max(130 + 34 * len(names), 260), 520)
    plot = chart(traces, height, "Middle of the period", y, margin={"t": 10})
    return Figure("Link strength over time", plot, table)
