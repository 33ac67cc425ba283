"""Which channels drive the rest, and how many links chance alone draws."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.causal.drivers import driver_ranking
from calo_core.causal.graph import CausalGraph
from calo_core.causal.self_check import SelfCheck
from calo_core.figures.causal.findings import hidden_text
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, faded, named_axis

_MOST_BARS = 20
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}


def ranking_figure(graph: CausalGraph, threshold: float = 0.0) -> Figure:
    ranking = driver_ranking(graph, threshold)
    top = ranking.head(_MOST_BARS)
    bars = [
        go.Bar(
            x=top[column],
            orientation="h",
            name=name,
            marker={"color": color},
            customdata=top[count],
            hovertemplate=f"%{{x:.3g}} {graph.unit}, links: %{{customdata}}",
        )
        for column, count, name, color in (
            ("sent", "drives", "Drives others", BLUE),
            ("received", "driven_by", "Is driven", faded(GREY, 0.55)),
        )
    ]
    layout = {
        "height": 120 + 30 * len(top),
        "legend": _LEGEND,
        "xaxis": {"title": {"text": f"Summed link strength ({graph.unit})"}, "showgrid": True},
        "yaxis": {**named_axis(list(top["channel"]), ""), "autorange": "reversed"},
    }
    note = hidden_text(graph, threshold)
    return Figure("The main drivers", go.Figure(bars, layout), ranking, note=note)


def self_check_figure(check: SelfCheck) -> Figure:
    counts = np.r_[check.found, check.chance_counts]
    names = ["Your data", *(f"Copy {n}" for n in range(1, len(counts)))]
    bars = go.Bar(
        y=counts,
        text=counts,
        textposition="outside",
        cliponaxis=False,
        marker={"color": [BLUE] + [ORANGE] * len(check.chance_counts)},
        hoverinfo="skip",
    )
    layout = {
        "height": 320,
        "xaxis": named_axis(names, ""),
        "yaxis": {"title": {"text": "Links found"}, "range": [0, 1.1 * max(counts.max(), 4)]},
    }
    table = pd.DataFrame({"data": names, "links": counts})
    return Figure("Links in the data and in decoupled copies", go.Figure(bars, layout), table)
