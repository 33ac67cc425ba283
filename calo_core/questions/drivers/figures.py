"""Which channels drive the rest."""

import plotly.graph_objects as go

from calo_core.causal.drivers import driver_ranking
from calo_core.causal.graph import CausalGraph
from calo_core.figures.causal.findings import hidden_text
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, faded, named_axis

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
