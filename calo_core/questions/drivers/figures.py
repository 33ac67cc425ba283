"""Which channels drive the rest."""

import plotly.graph_objects as go

from calo_core.causal.drivers import driver_ranking
from calo_core.causal.graph import CausalGraph
from calo_core.figures.causal.findings import hidden_text
from calo_core.figures.chart import chart, titled
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, faded, named_axis

_MOST_BARS = 20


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
    x = titled(f"Summed link strength ({graph.unit})", showgrid=True)
    y = named_axis(list(top["channel"]), "") | {"autorange": "reversed"}
    plot = chart(bars, 90 + 30 * len(top), x, y)
    return Figure("The main drivers", plot, ranking, note=hidden_text(graph, threshold))
