"""Inside a Sparse Attention Transformer: a link's lags, its delay over time and its forecasts."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names
from calo_core.data.dataset import lag_text
from calo_core.figures.causal.link import lag_axis
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREEN, GREY, ORANGE, SEQUENTIAL, faded, plain
from calo_core.questions.lags.captions import delay_sentence, step_names, time_axis

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

_COLUMNS, _FORECAST_STEPS = 300, 80
_MARGIN = {"l": 0, "r": 0, "t": 0, "b": 0}
_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "font": {"size": 11}}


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

    layout = {
        "height": height,
        "margin": _MARGIN,
        "legend": _LEGEND,
        "hovermode": "x unified",
        "bargap": 0.2 if len(x) > 4 else 0.7,
        "xaxis": {
            "title": {"text": plain(title)},
            **({"tickvals": x} if len(x) <= 8 else {}),
        },
        "yaxis": {"tickformat": ".0%", "range": span(profile.attention, 0.1)},
        "yaxis2": {
            "title": {"text": "Bits"},
            "overlaying": "y",
            "side": "right",
            "tickmode": "auto",
            "showgrid": False,
            "zeroline": False,
            "range": span(profile.masked, 0.01),
        },
    }
    table = profile.assign(delay=[lag_text(lag, sat.graph.step) for lag in profile.lag])
    return Figure(f"Lags of {source} → {target}", go.Figure(traces, layout), table).captioned(
        "Attention on each lag, checked by masking it"
    )


def delay_figure(
    sat: "Sat", source: str, target: str, true_delays: np.ndarray | None = None, height: int = 210
) -> Figure:
    """The attention over time, the likeliest delay and its range. `true_delays` is (steps,)."""
    delays, attention = sat.delays(source, target), sat.attention(source, target)
    x, x_title = time_axis(delays)
    firsts = np.arange(0, len(x), len(x) // _COLUMNS + 1)
    means = np.add.reduceat(attention, firsts) / np.diff(firsts, append=len(x))[:, None]
    y, y_title = lag_axis(np.arange(1, attention.shape[1] + 1), sat.graph.step)

    def line(lags: np.ndarray, name: str, **style: Any) -> go.Scatter:
        return go.Scatter(
            x=x[firsts], y=lag_axis(lags, sat.graph.step)[0], name=name, mode="lines",
            line={"shape": "hv", **style}, hovertemplate="%{y}",
        )  # fmt: skip

    # The window is often far longer than the delay, which would then be a thin line at its foot.
    reach = np.quantile(delays.delay, 0.98) if true_delays is None else true_delays.max()
    top = y[0] * (min(len(y), max(1.5 * reach, np.quantile(delays.delay, 0.98), 8)) + 0.5)
    heatmap = go.Heatmap(
        x=x[firsts], y=y, z=means.T.round(3), zmin=0, colorscale=SEQUENTIAL, showscale=False,
        hovertemplate="Lag %{y}: %{z:.0%} of the attention<extra></extra>",
    )  # fmt: skip
    # Each column shows the widest range of its steps, over the whole height of a lag.
    low = line(np.minimum.reduceat(delays.low.to_numpy(), firsts) - 0.5, "", width=0)
    high = line(np.maximum.reduceat(delays.high.to_numpy(), firsts) + 0.5, "90% range", width=0)
    low.update(showlegend=False, hoverinfo="skip", hovertemplate=None)
    high.update(fill="tonexty", fillcolor=faded(ORANGE, 0.25), hoverinfo="skip", hovertemplate=None)
    traces = [heatmap, low, high]
    # A line through a delay that is drawn anew at every step would only hide the shading.
    if sat.verdict(source, target).kind != "jitters":
        traces.append(line(delays.delay.to_numpy()[firsts], "Likeliest", color=ORANGE, width=1.8))
    if true_delays is not None:
        traces.append(line(true_delays[firsts], "True", color=GREEN, width=1.8, dash="dot"))
        delays = delays.assign(true_delay=true_delays)
    layout = {
        "height": height,
        "margin": _MARGIN,
        "legend": _LEGEND | {"traceorder": "normal"},
        "xaxis": {"title": {"text": x_title}},
        "yaxis": {"title": {"text": plain(y_title)}, "showgrid": False, "range": [y[0] / 2, top]},
    }

    def table() -> pd.DataFrame:
        return delays.assign(in_words=[lag_text(lag, sat.graph.step) for lag in delays.delay])

    title, note = f"Delay of {source} → {target} over time", delay_sentence(sat, source, target)
    return Figure(
        title, go.Figure(traces, layout), table, note=f"{note}.", caption="The delay over time"
    )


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
    styles = {
        "observed": ("Observed", {"color": GREY, "width": 2.6}),
        "with_source": (f"With {plain(driver)}", {"color": BLUE, "width": 1.6}),
        "without_source": ("Without it", {"color": ORANGE, "width": 1.6, "dash": "dot"}),
    }
    traces = [
        go.Scatter(
            x=x[part], y=forecasts[column].iloc[part], name=name, mode="lines", line=line,
            hovertemplate="%{y:.3g}",
        )
        for column, (name, line) in styles.items()
    ]  # fmt: skip
    layout = {
        "height": height,
        "margin": _MARGIN,
        "legend": _LEGEND,
        "hovermode": "x unified",
        "xaxis": {"title": {"text": x_title}},
        "yaxis": {"title": {"text": f"{plain(driven)} (standardised)"}, "zeroline": False},
    }
    title = f"Held-out forecasts of {target}, with and without {source}"
    return Figure(title, go.Figure(traces, layout), forecasts)


def window_figure(sat: "Sat", source: str, target: str, step: int, k: int) -> Figure:
    """The temporal attention of one window, under its column sums with the top k marked."""
    window, top = sat.window(source, target, step), sat.top_lags(source, target, k, step)
    printed = sat.graph.method == "sat-paper"
    lags, sums = np.arange(1, window.shape[1] + 1), window.sum(axis=0)
    x, x_title = lag_axis(lags, sat.graph.step)
    back = np.arange(len(window))[::-1] + printed
    kept = np.isin(lags, top)
    traces = [
        go.Heatmap(
            x=x, y=back, z=window, zmin=0, colorscale=SEQUENTIAL, xgap=1, ygap=1,
            colorbar={"thickness": 10, "outlinewidth": 0, "len": 0.65, "y": 0.35},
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
    layout = {
        "height": 330,
        "margin": _MARGIN,
        "legend": _LEGEND,
        "showlegend": True,
        "xaxis": {"title": {"text": plain(x_title)}, "range": [x[0] / 2, x[-1] + x[0] / 2]},
        "yaxis": {
            "title": {"text": "Attending step (steps back)"},
            "domain": [0, 0.7],
            "showgrid": False,
            "zeroline": False,
        },
        "yaxis2": {"title": {"text": "Column sum"}, "domain": [0.74, 1], "rangemode": "tozero"},
    }
    rows = {f"{steps} steps back": row for steps, row in zip(back, window, strict=True)}
    table = pd.DataFrame({"lag": lags, "column_sum": sums, "in_top_k": kept, **rows})
    table["delay"] = [lag_text(lag, sat.graph.step) for lag in lags]
    whose = "all links" if printed else f"{source} → {target}"
    title = f"Temporal attention of {whose} at {step_names(sat, [step])[step]}"
    return Figure(title, go.Figure(traces, layout), table)
