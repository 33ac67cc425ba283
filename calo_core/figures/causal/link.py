"""One link, up close."""

from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import short_names
from calo_core.causal.evidence import LinkEvidence
from calo_core.causal.graph import CausalGraph, delay_text
from calo_core.causal.knowledge import Knowledge
from calo_core.data.dataset import Dataset, Step, lag_text
from calo_core.entropy.samples import standardised
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, channel_label, faded, plain

_WINDOW = 200
_POINTS = 700
_MARGIN = {"l": 0, "r": 0, "t": 0, "b": 0}


def lag_axis(lags: np.ndarray, step: Step | None) -> tuple[np.ndarray, str]:
    """Lags in the data's own unit, and that axis's title."""
    if step is None:
        return lags, "Lag (steps)"
    return lags * step.size, f"Lag ({step.unit})" if step.unit else "Lag"


def lag_profile_figure(graph: CausalGraph, source: int, target: int, height: int = 150) -> Figure:
    assert graph.lag_profiles is not None
    strengths = graph.lag_profiles[source, target]
    lags = np.arange(1, len(strengths) + 1)
    if graph.same_step is not None:
        lags, strengths = np.r_[0, lags], np.r_[graph.same_step[source, target], strengths]
    x, axis_title = lag_axis(lags, graph.step)
    colors = [
        BLUE if lag == graph.as_drawn.lags[source, target] else faded(GREY, 0.6) for lag in lags
    ]
    delays = [delay_text(lag, graph.step) for lag in lags]
    bars = go.Bar(
        x=x,
        y=strengths,
        marker={"color": colors},
        hovertext=delays,
        hovertemplate=f"%{{hovertext}}: %{{y:.3g}} {graph.unit}<extra></extra>",
    )
    ticks = {"tickvals": x} if len(lags) <= 8 else {}
    layout = {
        "height": height,
        "margin": _MARGIN,
        "bargap": 0.2 if len(lags) > 4 else 0.7,
        "xaxis": {"title": {"text": plain(axis_title)}, **ticks},
        "yaxis": {"title": {"text": f"Strength ({graph.unit})"}},
    }
    names = graph.channels
    return Figure(
        f"Strength of {names[source]} → {names[target]} at each lag",
        go.Figure(bars, layout),
        pd.DataFrame({"lag": lags, "score": strengths, "delay": delays}),
    )


def steps_used(data: Dataset, graph: CausalGraph) -> Dataset:
    """`data`, blank at the steps that the user's conditions leave out."""
    knowledge = Knowledge.of(graph.settings.get("knowledge"))
    if not knowledge.when:
        return data
    values = np.hstack(data.cases)
    values = np.where(knowledge.chosen_steps(data, values), values, np.nan)
    stops = np.cumsum([case.shape[1] for case in data.cases])
    return replace(data, cases=np.split(values, stops[:-1], axis=1))


def pair_figure(data: Dataset, source: int, target: int, lag: int, height: int = 170) -> Figure:
    """Both series over a lively stretch, the source delayed so that cause and effect line up."""
    case, first, values = max(data.stretches(), key=lambda each: np.isfinite(each[2][target]).sum())
    lag = min(lag, values.shape[1] - 1)
    pair = np.array([values[source, : values.shape[1] - lag], values[target, lag:]])
    start = _liveliest(pair)
    pair = pair[:, start : start + _WINDOW]
    steps = first + lag + start + np.arange(pair.shape[1])
    x = steps if data.times is None else data.times[case][steps]
    names = [data.channels[source], data.channels[target]]
    labels = short_names(map(channel_label, data.channels), 24)
    delayed = f", {lag_text(lag, data.step)} earlier" if lag else ""
    traces = [
        go.Scatter(
            x=x,
            y=scaled,
            customdata=raw,
            name=plain(labels[channel] + suffix),
            mode="lines",
            line={"color": color, "width": 1.6},
            hovertemplate="%{customdata:.4g}",
        )
        for raw, scaled, channel, suffix, color in zip(
            pair, standardised(pair), (source, target), (delayed, ""), (ORANGE, BLUE), strict=True
        )
    ]
    where = f"Case {plain(data.case_name(case), 24)}" if len(data.cases) > 1 else ""
    layout = {
        "height": height,
        "margin": _MARGIN,
        "hovermode": "x unified",
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": {"title": {"text": where or ("Step" if data.times is None else "")}},
        "yaxis": {"title": {"text": "Standardised"}, "zeroline": False},
    }
    table = pd.DataFrame(dict(enumerate([x, *pair])))
    table.columns = ["time", names[0] + delayed, names[1]]
    return Figure(f"{names[0]} and {names[1]}", go.Figure(traces, layout), table)


def _liveliest(pair: np.ndarray) -> int:
    """Where the window starts in which both series move most."""
    n_windows = pair.shape[1] // _WINDOW
    if n_windows < 2:
        return 0
    windows = pair[:, : n_windows * _WINDOW].reshape(2, n_windows, _WINDOW)
    movement = np.nansum(np.abs(np.diff(windows)), axis=2).prod(axis=0)
    return int(movement.argmax()) * _WINDOW


def response_figure(evidence: LinkEvidence, channels: list[str], height: int = 170) -> Figure:
    """The target's response to the source, once everything else that predicts it is taken out."""
    points, curve = evidence.points.iloc[:: len(evidence.points) // _POINTS + 1], evidence.curve
    label = short_names(map(channel_label, channels), 26)[channels.index(evidence.source)]
    band = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    dots = {"size": 3, "color": faded(GREY, 0.4)}
    traces = [
        go.Scatter(
            x=points.source, y=points.response, mode="markers", marker=dots, hoverinfo="skip"
        ),
        go.Scatter(x=curve.source, y=curve.low, **band),
        go.Scatter(
            x=curve.source, y=curve.high, fill="tonexty", fillcolor=faded(BLUE, 0.25), **band
        ),
        go.Scatter(x=curve.source, y=curve.response, mode="lines", line={"color": BLUE}, name=""),
    ]
    layout = {
        "height": height,
        "margin": _MARGIN,
        "showlegend": False,
        "xaxis": {"title": {"text": f"{plain(label)} (standardised)"}},
        "yaxis": {"title": {"text": "Response"}, "zeroline": False},
    }
    title = f"How {evidence.target} responds to {evidence.source}"
    return Figure(title, go.Figure(traces, layout), curve)
