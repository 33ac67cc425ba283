"""Inside one prediction: its segments and their ties, the attention and CBAM."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.data.wording import counted
from calo_core.explain.segments import Attention, Segment, Tie
from calo_core.explain.summaries import stretched
from calo_core.figures.chart import COLORBAR, chart, heading, titled
from calo_core.figures.explain.explained import place
from calo_core.figures.explain.heatmaps import (
    ALL_CHANNELS,
    Frame,
    Panel,
    comparison_figure,
    heat_plot,
)
from calo_core.figures.figure import Figure
from calo_core.figures.theme import GREEN, PALETTE, SEQUENTIAL, faded, plain

_MOST_CELLS = 256


def local_finding(
    segments: list[Segment], ties: list[Tie], attention: Attention
) -> tuple[str, str]:
    """The finding, and how to read the figure."""
    if not segments:
        return "No segment stands out", "The map has no evidence for the prediction."
    share = sum(segment.share for segment in segments)
    finding = f"{counted(len(segments), 'segment')} hold{'s' * (len(segments) == 1)} {share:.0%}"
    if ties:
        arcs = "Arcs join those that the sparse attention ties together; thicker is stronger."
    elif not attention.blocks:
        arcs = "This network has no attention to tie them."
    else:
        arcs = "The sparse attention ties no two of them across time." * (len(segments) > 1)
    return f"{finding} of the evidence", f"Boxes are numbered by importance. {arcs}"


def local_figure(panel: Panel, frame: Frame, segments: list[Segment], ties: list[Tie]) -> Figure:
    """The paper's Figure 13: the series over its map, with boxes and arcs."""
    shown = frame.showing([panel], len(segments))
    if panel.per_channel:
        shown = replace(shown, rows=sorted({*shown.rows, *(one.row for one in segments)}))

    def plot() -> go.Figure:
        traces, layout = heat_plot([panel], shown)
        anchors = []
        for number, segment in enumerate(segments, 1):
            row = list(shown.rows).index(segment.row) if panel.per_channel else len(shown.rows)
            left, right = ((edge - 0.5) * frame.step_size for edge in (segment.start, segment.stop))
            anchors.append(np.array([(left + right) / 2, row - 0.47]))
            box = {"x0": left, "x1": right, "y0": row - 0.47, "y1": row + 0.47}
            layout["shapes"].append(box | {"line": {"color": GREEN, "width": 2, "dash": "dash"}})
            layout["annotations"].append(
                {"x": left, "y": row + 0.47, "xanchor": "left", "yanchor": "bottom"}
                | {"text": f"<b>{number}</b>", "font": {"color": "white", "size": 14}}
                | {"bgcolor": "#006b4e", "borderpad": 3}
                | {"showarrow": False, "hovertext": plain(place(segment, panel, frame))}
            )
        arcs = [_arc(anchors[tie.first], anchors[tie.second], tie, ties[0]) for tie in ties]
        layout["yaxis"]["range"][1] = min([-0.5, *(arc["y"].min() - 0.08 for arc in arcs)])
        return go.Figure(traces + arcs, layout)

    title = f"Local correlations of case {panel.name}"
    files = comparison_figure([panel], frame, title).files
    return Figure(title, plot, segment_table(panel, frame, segments, ties), files)


def _arc(start: np.ndarray, end: np.ndarray, tie: Tie, strongest: Tie) -> dict[str, Any]:
    control = np.array([(start[0] + end[0]) / 2, min(start[1], end[1]) - 0.9])
    t = np.linspace(0, 1, 31)[:, None]
    x, y = ((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end).T
    return {
        "type": "scatter",
        "x": x,
        "y": y,
        "mode": "lines+markers",
        "line": {
            "color": faded(GREEN, 0.8),
            "width": 0.8 + 2.2 * tie.strength / strongest.strength,
        },
        "marker": {"color": GREEN, "size": [7, *[0] * 29, 7], "opacity": 1, "line": {"width": 0}},
        "hoverinfo": "text",
        "hovertext": f"{tie.first + 1} and {tie.second + 1}: {tie.strength:.0%} of the attention",
    }


def segment_table(
    panel: Panel, frame: Frame, segments: list[Segment], ties: list[Tie]
) -> pd.DataFrame:
    rows = []
    for index, segment in enumerate(segments):
        others = [
            f"{tie.first + tie.second - index + 1} ({tie.strength:.0%})"
            for tie in ties
            if index in (tie.first, tie.second)
        ]
        channel = frame.channels[segment.row] if panel.per_channel else ALL_CHANNELS
        span = segment.start, segment.stop - 1
        rows.append((index + 1, channel, *span, segment.share, ", ".join(others)))
    columns = ["segment", "channel", "first_step", "last_step", "share", "tied_to"]
    return pd.DataFrame(rows, columns=columns)


def attention_figure(attention: Attention, frame: Frame, case: str) -> Figure:
    def plot() -> go.Figure:
        traces, tokens = [], len(attention.blocks[0])
        cells = min(tokens, _MOST_CELLS)
        width = attention.patch * frame.step_size * tokens / cells
        layout: dict[str, Any] = {
            "height": 330,
            "margin": {"t": 26},
            "annotations": [],
            "grid": {"rows": 1, "columns": len(attention.blocks), "xgap": 0.08},
            "coloraxis": {
                "colorscale": SEQUENTIAL,
                "cmin": 0,
                "colorbar": titled("Weight", **COLORBAR),
            },
            "yaxis": {"title": {"text": "Query"}, "autorange": "reversed", "showgrid": False},
        }
        cell: dict[str, Any] = {
            "x0": width / 2,
            "dx": width,
            "y0": width / 2,
            "dy": width,
            "hoverongaps": False,
        }
        cell["hovertemplate"] = "%{y:.4~g} attends to %{x:.4~g}: %{z:.2f}<extra></extra>"
        for number, block in enumerate(attention.blocks):
            suffix = str(number + 1) if number else ""
            weights = stretched(stretched(block, cells).T, cells).T * tokens / cells
            z = np.where(weights > 1e-9, weights, np.nan).astype("f4")
            traces.append(go.Heatmap(z=z, xaxis=f"x{suffix}", coloraxis="coloraxis", **cell))
            layout[f"xaxis{suffix}"] = titled(f"Key: {frame.time_title.lower()}")
            text = f"Block {number + 1}" + ", windows shifted" * (number % 2)
            layout["annotations"].append(heading(text, 0, 1, "left", xref=f"x{suffix} domain"))
        return go.Figure(traces, layout)

    def table() -> pd.DataFrame:
        blocks = np.array(attention.blocks)
        block, query, key = np.nonzero(blocks)
        steps = {"query_step": query * attention.patch, "key_step": key * attention.patch}
        return pd.DataFrame({"block": block + 1, **steps, "weight": blocks[block, query, key]})

    return Figure(f"Sparse attention of case {case}", plot, table)


def cbam_figure(attention: Attention, frame: Frame, case: str) -> Figure:
    traces, tables = [], []
    for number, (tokens, features) in enumerate(
        zip(attention.cbam_tokens, attention.cbam_features, strict=True)
    ):
        steps = np.arange(len(tokens)) * attention.patch
        look = {"name": f"Block {number + 1}", "marker": {"color": PALETTE[number]}}
        look |= {"legendgroup": str(number), "hovertemplate": "%{x}: %{y:.2f}<extra></extra>"}
        times = (steps + (attention.patch - 1) / 2) * frame.step_size
        traces.append(go.Scatter(x=times, y=tokens, mode="lines", **look))
        traces.append(go.Bar(y=features, x0=1, xaxis="x2", yaxis="y2", showlegend=False, **look))
        for over, at, weights in (
            ("step", steps, tokens),
            ("feature", np.arange(len(features)) + 1, features),
        ):
            tables.append(
                pd.DataFrame({"layer": number + 1, "over": over, "at": at, "weight": weights})
            )
    weight = titled("Weight", range=[0, 1.02], tickvals=[0, 0.5, 1])
    below = {
        "xaxis2": titled("Learned feature", anchor="y2"),
        "yaxis2": weight | {"domain": [0, 0.38], "anchor": "x2"},
    }
    plot = chart(traces, 330, frame.time_title, weight | {"domain": [0.66, 1]}, **below)
    plot.update_layout(showlegend=len(attention.cbam_tokens) > 1, xaxis_title_standoff=2)
    return Figure(f"CBAM weights of case {case}", plot, pd.concat(tables))
