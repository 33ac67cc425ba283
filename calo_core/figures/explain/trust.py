"""Evidence across many cases: the channels' ranking and the deletion curve."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.data.wording import listed
from calo_core.explain.trust import JUDGED_SHARE, Deletion
from calo_core.figures.chart import chart, curve, interval, titled, upright
from calo_core.figures.explain.heatmaps import FOR, Frame, in_unit
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, PALETTE, faded, named_axis, plain

_MOST_BARS = 20


def ranking_finding(ranking: pd.DataFrame, frame: Frame) -> str:
    shares = ranking["share"].cumsum()
    if shares.iloc[-1] == 0:
        return "No channel tells the cases apart"
    count = min(int(np.searchsorted(shares, 0.5)) + 1, 4)
    names = listed(frame.name(row) for row in ranking.index[:count])
    return f"{names} hold{'s' * (count == 1)} {shares.iloc[count - 1]:.0%} of the evidence"


def channel_figure(ranking: pd.DataFrame, frame: Frame) -> Figure:
    plot = ranking_plot(ranking, list(map(frame.name, ranking.index)), "channels", frame)
    return Figure("The channels that carry the evidence", plot, ranking)


def ranking_plot(ranking: pd.DataFrame, names: list[str], kind: str, frame: Frame) -> go.Figure:
    """A bar for each row, and a dot for each class."""
    top = ranking.head(_MOST_BARS)
    by_class = top.iloc[:, list(top.columns).index("share") + 1 :]
    bars = go.Bar(
        x=top["evidence"],
        orientation="h",
        name="High less low" if frame.number else "Mean over the classes",
        marker={"color": faded(GREY, 0.45)},
        customdata=top["share"],
        hovertemplate="%{x:+.2~g} (%{customdata:.0%} of the evidence)<extra></extra>",
    )
    few = by_class.shape[1] <= len(PALETTE)
    dots = [
        go.Scatter(
            x=amounts,
            mode="markers",
            name=plain(name, 34),
            showlegend=few,
            marker={"color": PALETTE[number] if few else faded(BLUE, 0.6), "size": 9 if few else 6},
            hovertemplate="%{x:+.2~g}",
        )
        for number, (name, amounts) in enumerate(by_class.items())
    ]
    part = f"The top {len(top)} of {len(ranking)} {kind}" * (len(top) < len(ranking))
    pushes = f"Push on the prediction, against the average case{in_unit(frame.number)}"
    x = titled(pushes if frame.number else "Net evidence for a case's own class", showgrid=True)
    y = named_axis(names[: len(top)], part, longest=60) | {"range": [len(top) - 0.5, -0.5]}
    return chart([bars, *dots], 100 + 26 * len(top), x, y)


def deletion_figure(deletion: Deletion) -> Figure:
    shares, draws = deletion.shares, deletion.at_random
    dots: dict[str, Any] = {"mode": "lines+markers", "hovertemplate": "%{y}"}
    traces = [
        *interval(shares, draws.min(0), draws.max(0), GREY),
        curve(shares, deletion.by_map, FOR, name="The map's top cells", **dots),
        curve(shares, draws.mean(0), GREY, name="The same segments, placed at random", **dots),
    ]
    x = titled("Cells replaced by their channel's mean", tickformat=".0%")
    y = titled("Probability of the explained class", tickformat=".0%", range=[-0.02, 1.04])
    if deletion.number:
        y = titled(f"How far the prediction moves{in_unit(deletion.number)}", rangemode="tozero")
    judged = upright(JUDGED_SHARE, JUDGED_SHARE, line={"color": GREY, "width": 1, "dash": "dot"})
    plot = chart(traces, 370, x, y, hovermode="x unified", shapes=[judged])
    return Figure("Deleting the evidence", plot, deletion.table)
