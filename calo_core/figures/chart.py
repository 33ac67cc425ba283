"""The parts that most plots share."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from calo_core.data.clock import Step
from calo_core.figures.theme import LEGEND, faded, plain

Axis = str | dict[str, Any]
"""A title, or an axis in full."""
TIGHT = {"l": 0, "r": 0, "t": 0, "b": 0}
COLORBAR = {"thickness": 10, "outlinewidth": 0, "len": 0.8}
MOST_PANELS, _PANEL_HEIGHT = 12, 170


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


def interval(x: Any, low: Any, high: Any, color: str) -> list[go.Scatter]:
    edge = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    fill = {"fill": "tonexty", "fillcolor": faded(color, 0.22)}
    return [go.Scatter(x=x, y=low, **edge), go.Scatter(x=x, y=high, **fill, **edge)]


def estimate(x: Any, y: Any, low: Any, high: Any, color: str, **more: Any) -> go.Scatter:
    """The curve within an `interval`, whose ends it tells on hovering."""
    tip = "%{x}: %{y:.3g} (%{customdata[0]:.3g} to %{customdata[1]:.3g})"
    more |= {"customdata": np.column_stack([low, high]), "hovertemplate": tip}
    return curve(x, y, color, mode="lines" if len(x) > 1 else "markers", **more)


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


def panels(named: list[tuple[str, list[Any]]], x: str, columns: int = 4, **y: Any) -> go.Figure:
    """A grid of small plots, each with its name, its traces and a scale of its own."""
    columns = min(columns, len(named))
    rows = -(-len(named) // columns)
    height, traces = max(rows * _PANEL_HEIGHT, 220), []
    layout: dict[str, Any] = {"height": height + 20, "showlegend": False, "annotations": []}
    for place, (name, own) in enumerate(named):
        suffix = str(place + 1) * bool(place)
        left = place % columns / columns
        top = 1 - place // columns / rows
        across = [left + 0.04, left + 1 / columns - 0.015]
        up = [top - 1 / rows + 44 / height, top - 22 / height]
        title = {"text": plain(x) * (place + columns >= len(named)), "standoff": 4}
        layout[f"xaxis{suffix}"] = {"domain": across, "anchor": f"y{suffix}", "title": title}
        layout[f"yaxis{suffix}"] = {"domain": up, "anchor": f"x{suffix}", "nticks": 4, **y}
        layout["annotations"].append(heading(plain(name), across[0], up[1], "left"))
        traces += [trace.update(xaxis=f"x{suffix}", yaxis=f"y{suffix}") for trace in own]
    return go.Figure(traces, layout | {"margin": TIGHT | {"b": 20}})
