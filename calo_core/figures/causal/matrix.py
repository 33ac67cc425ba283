"""Source-by-target heatmaps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.causal.graph import CausalGraph
from calo_core.causal.wording import weight
from calo_core.figures.causal.findings import hidden_text
from calo_core.figures.chart import COLORBAR, chart, titled
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import touching
from calo_core.figures.theme import BLUE, faded, named_axis, plain

MAX_CHANNELS = 120
_NUMBERS_FIT = 14


def strength_scale(color: str) -> list[list[float | str]]:
    # Stops short of solid, so that the theme's text colour reads on every cell.
    return [[0, faded(color, 0.05)], [0.001, faded(color, 0.12)], [1, faded(color, 0.85)]]


def links_matrix_figure(
    graph: CausalGraph, threshold: float = 0.0, focus: int | None = None
) -> Figure:
    wanted = touching(len(graph.channels), focus)
    lines, title = graph.lines(threshold) & wanted, "Link strength by source and target"
    shown = (graph.holds(threshold) & wanted) | lines
    if lines.any():
        title += "; a link without a direction fills both cells"
    figure = matrix_figure(graph.as_drawn.scores, graph.channels, title, graph.unit, shown)
    return replace(figure, note=hidden_text(graph, threshold, focus))


def matrix_figure(
    scores: np.ndarray, channels: list[str], title: str, unit: str, shown: np.ndarray | None = None
) -> Figure:
    """`scores` as [source, target]. Pairs outside the mask `shown` are left blank."""
    shown = np.isfinite(scores) if shown is None else shown
    values = np.where(shown, scores, np.where(np.isnan(scores), np.nan, 0.0))

    def table() -> pd.DataFrame:
        frame = pd.DataFrame(np.where(shown, scores, np.nan), columns=channels)
        frame.insert(0, "source \\ target", channels, allow_duplicates=True)
        return frame

    strength = np.fmax.reduce(np.fmax(values, values.T), axis=0, initial=0)
    kept = np.sort(np.argsort(-strength, kind="stable")[:MAX_CHANNELS])
    names, drawn = [channels[index] for index in kept], values[np.ix_(kept, kept)]
    labels = [plain(name) for name in names]
    numbers = {}
    if len(kept) <= _NUMBERS_FIT:
        text = [[weight(v) if v and v == v else "" for v in row] for row in drawn.tolist()]
        size = 12 if len(kept) <= 10 else 10
        numbers = {"text": text, "texttemplate": "%{text}", "textfont": {"size": size}}
    gap = 2 if len(kept) <= 30 else 0
    heatmap = go.Heatmap(
        z=drawn.astype(np.float32),
        x=labels,
        y=labels,
        zmin=0,
        zmax=float(np.nanmax(drawn, initial=1e-9)),
        colorscale=strength_scale(BLUE),
        colorbar=titled(unit, **COLORBAR),
        hovertemplate=f"%{{y}} → %{{x}}<br>%{{z:.3g}} {unit}<extra></extra>",
        hoverongaps=False,
        showscale=bool(np.nanmax(drawn, initial=0)),
        xgap=gap,
        ygap=gap,
        **numbers,
    )
    part = f" (the {len(kept)} most linked of {len(channels)})" * (len(kept) < len(channels))
    x = named_axis(names, f"Target{part}") | {"type": "category"}
    y = named_axis(names, "Source") | {"type": "category", "autorange": "reversed"}
    return Figure(
        title, chart(heatmap, 460 if len(kept) <= 30 else 620, x, y, margin={"t": 10}), table
    )
