"""Evidence across many cases: the channels' ranking and the deletion curve."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.data.wording import listed
from calo_core.explain.trust import JUDGED_SHARE, Deletion
from calo_core.figures.explain.heatmaps import FOR, Frame
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, PALETTE, faded, named_axis, plain

_MOST_BARS = 20
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}


def ranking_finding(ranking: pd.DataFrame, frame: Frame) -> str:
    shares = ranking["share"].cumsum()
    if shares.iloc[-1] == 0:
        return "No channel speaks for its cases' classes"
    count = min(int(np.searchsorted(shares, 0.5)) + 1, 4)
    names = listed(frame.name(row) for row in ranking.index[:count])
    return f"{names} hold{'s' * (count == 1)} {shares.iloc[count - 1]:.0%} of the evidence"


def channel_figure(ranking: pd.DataFrame, frame: Frame) -> Figure:
    plot = ranking_plot(ranking, list(map(frame.name, ranking.index)), "channels")
    return Figure("The channels that carry the evidence", plot, ranking)


def ranking_plot(ranking: pd.DataFrame, names: list[str], kind: str) -> go.Figure:
    """A bar for each row, and a dot for each class."""
    top = ranking.head(_MOST_BARS)
    by_class = top.iloc[:, list(top.columns).index("share") + 1 :]
    bars = go.Bar(
        x=top["evidence"],
        orientation="h",
        name="Mean over the classes",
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
    layout = {
        "height": 130 + 26 * len(top),
        "legend": _LEGEND,
        "xaxis": {"title": {"text": "Net evidence for a case's own class"}, "showgrid": True},
        "yaxis": named_axis(names[: len(top)], part, longest=60)
        | {"range": [len(top) - 0.5, -0.5]},
    }
    return go.Figure([bars, *dots], layout)


def deletion_figure(deletion: Deletion) -> Figure:
    shares, draws = deletion.shares, deletion.at_random
    band = go.Scatter(
        x=np.r_[shares, shares[::-1]],
        y=np.r_[draws.max(0), draws.min(0)[::-1]],
        mode="none",
        fill="toself",
        fillcolor=faded(GREY, 0.2),
        hoverinfo="skip",
        showlegend=False,
    )
    curves = [
        go.Scatter(x=shares, y=curve, name=name, mode="lines+markers", line={"color": color})
        for name, curve, color in (
            ("The map's top cells", deletion.by_map, FOR),
            ("The same segments, placed at random", draws.mean(0), GREY),
        )
    ]
    judged = {"type": "line", "x0": JUDGED_SHARE, "x1": JUDGED_SHARE, "y0": 0, "y1": 1}
    layout = {
        "height": 400,
        "legend": _LEGEND,
        "hovermode": "x unified",
        "shapes": [judged | {"line": {"color": GREY, "width": 1, "dash": "dot"}}],
        "xaxis": {"title": {"text": "Cells replaced by their channel's mean"}, "tickformat": ".0%"},
        "yaxis": {"title": {"text": "Probability of the explained class"}, "tickformat": ".0%"}
        | {"range": [-0.02, 1.04]},
    }
    return Figure("Deleting the evidence", go.Figure([band, *curves], layout), deletion.table)
