"""One link, up close."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names, shortened
from calo_core.causal.evidence import LinkEvidence, SwitchTiming, states_of
from calo_core.causal.graph import CausalGraph, delay_text
from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset, lag_text
from calo_core.entropy.samples import standardised
from calo_core.figures.causal.findings import lags_together
from calo_core.figures.chart import chart, curve, interval, lag_axis, titled
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, faded, plain

_WINDOW = 200
_POINTS = 700
_HEIGHT = 170


def lag_profile_figure(graph: CausalGraph, source: int, target: int, height: int = 150) -> Figure:
    assert graph.lag_profiles is not None
    strengths = graph.lag_profiles[source, target]
    lags = np.arange(1, len(strengths) + 1)
    if graph.same_step is not None:
        lags, strengths = np.r_[0, lags], np.r_[graph.same_step[source, target], strengths]
    x, axis_title = lag_axis(lags, graph.step)
    colors = np.where(lags == graph.as_drawn.lags[source, target], BLUE, faded(GREY, 0.6)).tolist()
    delays = [delay_text(lag, graph.step) for lag in lags.tolist()]
    bars = go.Bar(
        x=x,
        y=strengths,
        marker={"color": colors},
        hovertext=delays,
        hovertemplate=f"%{{hovertext}}: %{{y:.3g}} {graph.unit}<extra></extra>",
    )
    ticks = {"tickvals": x} if len(lags) <= 8 else {}
    gap, names = 0.2 if len(lags) > 4 else 0.7, graph.channels
    plot = chart(bars, height, titled(axis_title, **ticks), f"Strength ({graph.unit})", bargap=gap)
    if together := lags_together(graph, (source, target)):
        ends = x[lags > 0][[0, -1]]
        plot.add_scatter(
            x=ends,
            y=[together] * 2,
            text=["", "these lags together"],
            textposition="bottom left",
            mode="lines+markers+text",
            marker={"size": 9, "symbol": "line-ns-open"},
            line={"color": BLUE, "width": 1.5, "dash": "dot"},
            hovertemplate=f"%{{y:.3g}} {graph.unit}<extra></extra>",
        ).update_layout(showlegend=False)
    return Figure(
        f"Strength of {names[source]} → {names[target]} at each lag",
        plot,
        pd.DataFrame({"lag": lags, "score": strengths, "delay": delays}),
        caption="Strength of each lag by itself",
    )


def timing_figure(timing: SwitchTiming, step: Step | None) -> Figure:
    """The target's switches around those of the source, which stand at lag 0."""
    counts = timing.counts
    x, title = lag_axis(counts["lag"].to_numpy(), step, "Time")
    colors = np.where(counts["in_window"], BLUE, faded(GREY, 0.6)).tolist()
    plot = chart(
        go.Bar(x=x, y=counts["switches"], marker={"color": colors}, name=""),
        _HEIGHT,
        titled(f"{title} after {shortened(timing.cause, 36)}", zeroline=True, zerolinecolor=ORANGE),
        titled("Switches", tickformat=",d", dtick=1 if counts["switches"].max() < 5 else None),
    )
    return Figure(
        f"When {timing.effect}", plot, counts, note=timing.sentence, caption=timing.sentence
    )


def steps_used(data: Dataset, graph: CausalGraph) -> Dataset:
    """`data`, blank at the steps that the user's conditions leave out."""
    if not graph.knowledge.when:
        return data
    values = np.hstack(data.cases)
    values = np.where(graph.knowledge.chosen_steps(data, values), values, np.nan)
    stops = np.cumsum([case.shape[1] for case in data.cases])
    return replace(data, cases=np.split(values, stops[:-1], axis=1))


def pair_figure(data: Dataset, source: int, target: int, lag: int) -> Figure:
    """Both series over a lively stretch, the source delayed so that cause and effect line up."""
    case, first, values = max(data.stretches(), key=lambda each: np.isfinite(each[2][target]).sum())
    lag = min(lag, values.shape[1] - 1)
    pair = np.array([values[source, : values.shape[1] - lag], values[target, lag:]])
    states = [states_of(data, data.channels[end], values[end]) for end in (source, target)]
    start = _liveliest(pair)
    pair = pair[:, start : start + _WINDOW]
    steps = first + lag + start + np.arange(pair.shape[1])
    x = steps if data.times is None else data.times[case][steps]
    names = [data.channels[source], data.channels[target]]
    labels = short_names(map(channel_label, data.channels), 24)
    delayed = f", {lag_text(lag, data.step)} earlier" if lag else ""
    looks = (ORANGE, 1.6, labels[source] + delayed), (BLUE, 1.6, labels[target])
    traces = [
        curve(x, scaled, *look, customdata=raw, hovertemplate="%{customdata:.4g}")
        for raw, scaled, look in zip(pair, standardised(pair), looks, strict=True)
    ]
    where = f"Case {shortened(data.case_name(case), 24)}" if len(data.cases) > 1 else ""
    time = titled(where or ("Step" if data.times is None else ""))
    layout: dict[str, Any] = {"hovermode": "x unified"}
    if any(states):  # A state has no scale to share, so each channel gets a lane of its own.
        time["anchor"] = "y2"
        for lane, (trace, raw, words) in enumerate(zip(traces, pair, states, strict=True)):
            axis = {"domain": [0.58, 1] if lane == 0 else [0, 0.42], "zeroline": False}
            ticks = {"tickvals": list(words), "ticktext": [plain(w, 12) for w in words.values()]}
            layout[("yaxis", "yaxis2")[lane]] = axis | ticks if words else axis
            trace.update(y=raw, yaxis=("y", "y2")[lane], line_shape="hv" if words else "linear")
            trace.hovertemplate = "%{y}"
    table = pd.DataFrame(dict(enumerate([x, *pair])))
    table.columns = ["time", names[0] + delayed, names[1]]
    plot = chart(traces, _HEIGHT, time, titled("Standardised", zeroline=False), **layout)
    return Figure(f"{names[0]} and {names[1]}", plot, table, caption="Both series")


def _liveliest(pair: np.ndarray) -> int:
    """Where the window starts in which both series move most."""
    n_windows = pair.shape[1] // _WINDOW
    if n_windows < 2:
        return 0
    windows = pair[:, : n_windows * _WINDOW].reshape(2, n_windows, _WINDOW)
    movement = np.nansum(np.abs(np.diff(windows)), axis=2).prod(axis=0)
    return int(movement.argmax()) * _WINDOW


def response_figure(evidence: LinkEvidence, channels: Sequence[str] = ()) -> Figure:
    """The target's response to the source, once everything else that predicts it is taken out."""
    points, fit = evidence.points.iloc[:: len(evidence.points) // _POINTS + 1], evidence.curve
    label = short_names(map(channel_label, [evidence.source, *channels]), 26)[0]
    dots = {"mode": "markers", "marker": {"size": 3, "color": faded(GREY, 0.4)}}
    traces = [
        go.Scatter(x=points.source, y=points.response, hoverinfo="skip", **dots),
        *interval(fit.source, fit.low, fit.high, BLUE),
        curve(fit.source, fit.response, BLUE),
    ]
    # A few outlying points would flatten the curve.
    reach = 1.15 * max(points.response.abs().quantile(0.9), *fit[["low", "high"]].abs().max())
    x = titled(label + " (standardised)" * (not evidence.states))
    if evidence.states:
        ends = fit.source.iloc[[0, -1]].tolist()
        x |= {"tickvals": ends, "ticktext": [plain(state, 16) for state in evidence.states]}
    y = titled("Response", zeroline=False, range=[-reach, reach])
    title = f"How {evidence.target} responds to {evidence.source}"
    plot = chart(traces, _HEIGHT, x, y, showlegend=False)
    return Figure(title, plot, fit, caption=evidence.sentence)
