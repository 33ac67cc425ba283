"""How well the model forecasts one channel, and what it puts that channel's variation down to."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label, shortened
from calo_core.data.wording import absent
from calo_core.figures.chart import chart, curve, titled
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, faded, named_axis
from calo_core.questions.effects.figures import with_unit
from calo_core.questions.effects.forecasts import Forecasts

_STEPS_DRAWN, _MOST_BARS, _HEIGHT = 200, 7, 220
_NEGLIGIBLE = 0.005


def percent(share: float) -> str:
    """Never 100% for less than all, nor less than none."""
    return f"{min(share, 0.999):.1%}" if share >= 0.99 else f"{max(share, 0):.0%}"


def forecast_sentence(forecasts: Forecasts, channel: str) -> str:
    row, name = forecasts.channels.index(channel), channel_label(channel)
    explained, alone = forecasts.explained[row], forecasts.explained_alone[row]
    if np.isnan(explained):
        return f"{name} has too few changes in the last fifth of the steps to test forecasts on."
    if explained <= 0:
        return f"On held-out steps, the model forecasts {name} no better than its mean."
    return (
        f"One step ahead, the model forecasts {percent(explained)} of the variation of {name} on "
        f"held-out steps. Its own past alone gives {percent(alone)}."
    )


def forecast_figure(
    forecasts: Forecasts, channel: str, units: dict[str, str] | None = None
) -> Figure:
    if channel not in forecasts.channels:
        raise absent("The model", "channel", channel, forecasts.channels)
    row = forecasts.channels.index(channel)
    table = pd.DataFrame({"actual": forecasts.actual[row], "forecast": forecasts.forecast[row]})
    table.insert(0, "held_out_step", np.arange(1, len(table) + 1))
    first = max(int((table["actual"].diff().abs() > 0).argmax()) - _STEPS_DRAWN // 4, 0)
    shown = table.iloc[first : first + _STEPS_DRAWN]  # from where something happens
    traces = [
        curve(shown["held_out_step"], shown[column], color, width, column.capitalize())
        for column, color, width in (("actual", BLUE, 2), ("forecast", ORANGE, 1.3))
    ]
    y = titled(shortened(with_unit(channel, units or {}), 30), zeroline=False)
    plot = chart(traces, _HEIGHT, "Held-out step", y, hovermode="x unified")
    cut = f" The first {len(shown)} of {len(table):,} steps are drawn." * (len(shown) < len(table))
    note = forecast_sentence(forecasts, channel) + cut
    return Figure(f"Forecasts of {channel}", plot, table, note=note)


def shares_sentence(shares: pd.DataFrame, target: str) -> str:
    """For the table of `variance_shares`."""
    own = shares[shares["target"] == target].set_index("source")["share"]
    others, name = own.drop(target, errors="ignore"), channel_label(target)
    if others.max() < _NEGLIGIBLE:
        return f"No other channel is seen to account for the variation of {name}."
    main, rest = channel_label(str(others.idxmax())), others.sum() - others.max()
    more = f", and the other drivers for {percent(rest)}" * bool(rest >= _NEGLIGIBLE)
    return f"{main} accounts for {percent(others.max())} of the variation of {name}{more}."


def shares_figure(shares: pd.DataFrame, target: str) -> Figure:
    if not {"source", "target", "share"} <= set(shares) or target not in set(shares["target"]):
        raise CaloError("Give the table of variance_shares, and one of its targets.")
    table = shares[shares["target"] == target].sort_values("share", ascending=False)
    shown = table[table["share"] >= _NEGLIGIBLE].head(_MOST_BARS)
    names = ["Its own noise" if name == target else channel_label(name) for name in shown["source"]]
    bars = go.Bar(
        x=shown["share"],
        y=np.arange(len(shown)),
        orientation="h",
        text=shown["share"].map(percent),
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
        marker={"color": np.where(shown["source"] == target, faded(GREY, 0.6), BLUE)},
    )
    x = titled("Share of the variance", tickformat=".0%", range=[0, 1.1])
    y = named_axis(names, "") | {"range": [max(len(shown), 4) - 0.5, -0.5]}
    note = f"{shares_sentence(shares, target)} Trends and seasons that were removed don't count."
    title = f"What accounts for the variation of {target}"
    return Figure(title, chart(bars, _HEIGHT, x, y), table, note=note)
