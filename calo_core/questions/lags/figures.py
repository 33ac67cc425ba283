"""Inside a Sparse Attention Transformer: a link's lags, its delay over time and its forecasts."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names
from calo_core.data.dataset import lag_text
from calo_core.figures.chart import COLORBAR, chart, curve, lag_axis, titled
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREEN, GREY, LEGEND, ORANGE, SEQUENTIAL, faded
from calo_core.questions.lags.captions import delay_sentence, step_names, time_axis

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

_COLUMNS, _FORECAST_STEPS = 300, 80


def lag_check_figure(sat: "Sat", source: str, target: str, height: int = 170) -> Figure:
    """Where a link's attention lies, beside what the forecast loses when each lag is masked."""
    profile = sat.lag_profile(source, target)
    x, title = lag_axis(profile.lag.to_numpy(), sat.graph.step)
    traces = [
        go.Bar(
            x=x, y=profile.attention, name="Attention", marker={"color": BLUE},
            hovertemplate="%{y:.0%}",
        ),
        go.Scatter(
            x=x, y=profile.masked, name="Lost when masked", mode="markers", yaxis="y2",
            marker={"color": ORANGE, "size": 7, "symbol": "diamond"},
            hovertemplate="%{y:.3g} bits",
        ),
    ]  # fmt: skip

    def span(values: pd.Series, least: float) -> list[float]:
        return [-0.15 * (top := max(values.max(), least)), 1.12 * top]

    bits = titled("Bits", range=span(profile.masked, 0.01), overlaying="y", side="right")
    plot = chart(
        traces,
        height,
        titled(title, tickvals=x if len(x) <= 8 else None),
        {"tickformat": ".0%", "range": span(profile.attention, 0.1)},
        yaxis2=bits | {"tickmode": "auto", "showgrid": False, "zeroline": False},
        hovermode="x unified",
        bargap=0.2 if len(x) > 4 else 0.7,
    )
    table = profile.assign(delay=[lag_text(lag, sat.graph.step) for lag in profile.lag])
    caption = "Attention on each lag, checked by masking it"
    return Figure(f"Lags of {source} → {target}", plot, table, caption=caption)


def delay_figure(
    sat: "Sat", source: str, target: str, true_delays: np.ndarray | None = None, height: int = 210
) -> Figure:
    """The attention over time, the likeliest delay and its range. `true_delays` is (steps,)."""
    delays, attention = sat.delays(source, target), sat.attention(source, target)
    x, x_title = time_axis(delays)
    firsts = np.arange(0, len(x), len(x) // _COLUMNS + 1)
    means = np.add.reduceat(attention, firsts) / np.diff(firsts, append=len(x))[:, None]
    y, y_title = lag_axis(np.arange(1, attention.shape[1] + 1), sat.graph.step)

    def line(lags: np.ndarray, color: str, width: float, name: str, **style: str) -> go.Scatter:
        y = lag_axis(lags, sat.graph.step)[0]
        return curve(x[firsts], y, color, width, name, line={"shape": "hv", **style})

    # The window is often far longer than the delay, which would then be a thin line at its foot.
    reach = np.quantile(delays.delay, 0.98) if true_delays is None else true_delays.max()
    top = y[0] * (min(len(y), max(1.5 * reach, np.quantile(delays.delay, 0.98), 8)) + 0.5)
    heatmap = go.Heatmap(
        x=x[firsts], y=y, z=means.T.round(3), zmin=0, colorscale=SEQUENTIAL, showscale=False,
        hovertemplate="Lag %{y}: %{z:.0%} of the attention<extra></extra>",
    )  # fmt: skip
    # Each column shows the widest range of its steps, over the whole height of a lag.
    low = line(np.minimum.reduceat(delays.low.to_numpy(), firsts) - 0.5, ORANGE, 0, "")
    high = line(np.maximum.reduceat(delays.high.to_numpy(), firsts) + 0.5, ORANGE, 0, "90% range")
    low.update(showlegend=False, hoverinfo="skip", hovertemplate=None)
    high.update(fill="tonexty", fillcolor=faded(ORANGE, 0.25), hoverinfo="skip", hovertemplate=None)
    traces = [heatmap, low, high]
    # A line through a delay that is drawn anew at every step would only hide the shading.
    if sat.verdict(source, target).kind != "jitters":
        traces.append(line(delays.delay.to_numpy()[firsts], ORANGE, 1.8, "Likeliest"))
    if true_delays is not None:
        traces.append(line(true_delays[firsts], GREEN, 1.8, "True", dash="dot"))
        delays = delays.assign(true_delay=true_delays)
    lags = titled(y_title, showgrid=False, range=[y[0] / 2, top])
    plot = chart(traces, height, x_title, lags, legend=LEGEND | {"traceorder": "normal"})

    def table() -> pd.DataFrame:
        return delays.assign(in_words=[lag_text(lag, sat.graph.step) for lag in delays.delay])

    title, note = f"Delay of {source} → {target} over time", delay_sentence(sat, source, target)
    return Figure(title, plot, table, note=f"{note}.", caption="The delay over time")


def forecast_sentence(forecasts: pd.DataFrame, source: str) -> str:
    whole, masked = (
        np.sqrt(((forecasts[column] - forecasts.observed) ** 2).mean())
        for column in ("with_source", "without_source")
    )
    source = channel_label(source)
    if masked < 1.005 * whole:
        return f"Held-out forecasts are no worse without “{source}”"
    return f"Held-out error is {masked / whole - 1:.0%} larger without “{source}”"


def forecast_figure(forecasts: pd.DataFrame, source: str, target: str, height: int = 300) -> Figure:
    """`Sat.forecasts`, over the stretch where the source makes most difference either way."""
    effect = (forecasts.with_source - forecasts.without_source).abs()
    last = int(effect.rolling(min(_FORECAST_STEPS, len(effect))).sum().idxmax())
    part = slice(max(last + 1 - _FORECAST_STEPS, 0), last + 1)
    x, x_title = time_axis(forecasts)
    driver, driven = short_names(map(channel_label, [source, target]), 22)
    x, shown = x[part], forecasts.iloc[part]
    traces = [
        curve(x, shown.observed, GREY, 2.6, "Observed"),
        curve(x, shown.with_source, BLUE, 1.6, f"With {driver}"),
        curve(x, shown.without_source, ORANGE, 1.6, "Without it", line={"dash": "dot"}),
    ]
    y = titled(f"{driven} (standardised)", zeroline=False)
    plot = chart(traces, height, x_title, y, hovermode="x unified")
    title = f"Held-out forecasts of {target}, with and without {source}"
    return Figure(title, plot, forecasts)


def window_figure(sat: "Sat", source: str, target: str, step: int, k: int) -> Figure:
    """The temporal attention of one window, under its column sums with the top k marked."""
    window, top = sat.window(source, target, step), sat.top_lags(source, target, k, step)
    printed = sat.graph.alpha is None
    lags, sums = np.arange(1, window.shape[1] + 1), window.sum(axis=0)
    x, x_title = lag_axis(lags, sat.graph.step)
    back = np.arange(len(window))[::-1] + printed
    kept = np.isin(lags, top)
    traces = [
        go.Heatmap(
            x=x, y=back, z=window, zmin=0, colorscale=SEQUENTIAL, xgap=1, ygap=1,
            colorbar=COLORBAR | {"len": 0.65, "y": 0.35},
            hovertemplate="Lag %{x}, %{y} steps back: %{z:.1%}<extra></extra>",
        ),
        go.Bar(
            x=x, y=sums, yaxis="y2", showlegend=False,
            marker={"color": np.where(kept, ORANGE, faded(GREY, 0.6))},
            hovertemplate="Lag %{x}: %{y:.3g}<extra></extra>",
        ),
        # A lag can be among the top k with a sum too small to see.
        go.Scatter(
            x=x[kept], y=sums[kept], yaxis="y2", mode="markers", name=f"Top {len(top)}",
            marker={"color": ORANGE, "size": 8}, hoverinfo="skip", cliponaxis=False,
        ),
    ]  # fmt: skip
    across = titled(x_title, range=[x[0] / 2, x[-1] + x[0] / 2])
    up = titled("Attending step (steps back)", domain=[0, 0.7], showgrid=False, zeroline=False)
    above = titled("Column sum", domain=[0.74, 1], rangemode="tozero")
    plot = chart(traces, 330, across, up, yaxis2=above, showlegend=True)
    rows = {f"{steps} steps back": row for steps, row in zip(back, window, strict=True)}
    table = pd.DataFrame({"lag": lags, "column_sum": sums, "in_top_k": kept, **rows})
    table["delay"] = [lag_text(lag, sat.graph.step) for lag in lags]
    whose = "all links" if printed else f"{source} → {target}"
    title = f"Temporal attention of {whose} at {step_names(sat, [step])[step]}"
    return Figure(title, plot, table)
