"""The parts that most plots share."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from calo_core.data.dataset import Step
from calo_core.figures.theme import LEGEND, faded, plain

Axis = str | dict[str, Any]
"""A title, or an axis in full."""
TIGHT = {"l": 0, "r": 0, "t": 0, "b": 0}
COLORBAR = {"thickness": 10, "outlinewidth": 0, "len": 0.8}


def titled(title: str, **more: Any) -> dict[str, Any]:
    """An axis or a colour bar."""
    return {"title": {"text": plain(title)}, **more}


def chart(traces: Any, height: int, x: Axis, y: Axis, **layout: Any) -> go.Figure:
    """Without margins, and with its legend on top, unless `layout` says otherwise."""
    xaxis, yaxis = (titled(axis) if isinstance(axis, str) else axis for axis in (x, y))
    usual = {"height": height, "xaxis": xaxis, "yaxis": yaxis, "margin": TIGHT, "legend": LEGEND}
    return go.Figure(traces, usual | layout)


def curve(x: Any, y: Any, color: str, width: float = 2, name: str = "", **more: Any) -> go.Scatter:
    look = {"color": color, "width": width, **more.pop("line", {})}
    usual = {"mode": "lines", "hovertemplate": "%{y:.4g}"}
    return go.Scatter(x=x, y=y, line=look, name=plain(name), **usual | more)


def interval(x: Any, low: Any, high: Any, color: str, **axes: str) -> list[go.Scatter]:
    edge = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False, **axes}
    fill = {"fill": "tonexty", "fillcolor": faded(color, 0.22)}
    return [go.Scatter(x=x, y=low, **edge), go.Scatter(x=x, y=high, **fill, **edge)]


def swatch(name: str, color: str, **more: Any) -> go.Scatter:
    """An entry of the legend for what has none of its own, such as a heatmap's colour."""
    marker = {"symbol": "square", "size": 12, "color": color}
    return go.Scatter(x=[None], y=[None], mode="markers", marker=marker, name=name, **more)


def heading(text: str, x: float, y: float, xanchor: str = "center", **more: Any) -> dict[str, Any]:
    """An annotation that stands on a point of the page, such as above a panel."""
    place = {"x": x, "y": y, "xref": "paper", "yref": "paper", "xanchor": xanchor}
    return {"text": text, **place, "yanchor": "bottom", "showarrow": False, **more}


def upright(x0: Any, x1: Any, **look: Any) -> dict[str, Any]:
    """A line, or with a `fillcolor` a band, over the plot's whole height."""
    band = {"type": "rect", "line": {"width": 0}} if "fillcolor" in look else {"type": "line"}
    return {"x0": x0, "x1": x1, "yref": "paper", "y0": 0, "y1": 1, "layer": "below", **band, **look}


def lag_axis(lags: np.ndarray, step: Step | None, title: str = "Lag") -> tuple[np.ndarray, str]:
    """Lags in the data's own unit, and that axis's title."""
    if step is None:
        return lags, f"{title} (steps)"
    return lags * step.size, f"{title} ({step.unit})" if step.unit else title
