"""Classes beside each other: their sizes, their means, and some of their cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import short_names
from calo_core.data.dataset import Dataset
from calo_core.figures.chart import chart, heading
from calo_core.figures.data.series import (
    add_marks,
    class_color,
    peak_points,
    stacked_layout,
    times_from_event,
)
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, faded, named_axis, plain

_BUCKETS = 300
_CASES_A_CLASS = 5
_STEP = "Step"


def balance_figure(name: str, counts: dict[str, int], noun: str) -> Figure:
    bars = go.Bar(
        y=list(counts.values()),
        marker={"color": BLUE},
        hovertext=[plain(label) for label in counts],
        hovertemplate=f"%{{hovertext}}: %{{y:,}} {noun}<extra></extra>",
    )
    gap = 0.2 if len(counts) > 4 else 0.6
    plot = chart(bars, 220, named_axis(list(counts), "Class"), noun.capitalize(), bargap=gap)
    table = pd.DataFrame(counts.items(), columns=["class", noun])
    return Figure(f"Class balance of {name}", plot, table)


def class_profile(data: Dataset, label: str, channel: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation at each step, of the cases that reach it."""
    row = data.channels.index(channel)
    series = [data.cases[case][row] for case in _members(data, label)]
    steps = np.concatenate([np.arange(len(values)) for values in series])
    values = np.concatenate(series)
    present = ~np.isnan(values)
    counts = np.bincount(steps, present)
    counts[counts == 0] = np.nan
    mean = np.bincount(steps, np.where(present, values, 0)) / counts
    squares = np.bincount(steps, np.where(present, values - mean[steps], 0) ** 2)
    return mean, np.sqrt(squares / counts)


def means_figure(data: Dataset, classes: Sequence[str], channels: Sequence[str]) -> Figure:
    """Each class's mean, in a band of one standard deviation."""
    bands, lines, tables, (x, title) = [], [], [], _axis(data)
    for row, channel in enumerate(channels):
        for label, name in zip(classes, short_names(classes, 24), strict=True):
            mean, spread = class_profile(data, label, channel)
            keys = {"class": label, "channel": channel, **_places(data, len(mean))}
            tables.append(pd.DataFrame({**keys, "mean": mean, "sd": spread}))
            color = class_color(classes, label)
            shared = {"yaxis": f"y{row + 1}", "legendgroup": str(classes.index(label))}
            upper, lower = (
                (points := peak_points(edge, _BUCKETS))[~np.isnan(edge[points])]
                for edge in (mean + spread, mean - spread)
            )
            bands.append(
                {
                    "type": "scatter",
                    "x": x[np.r_[upper, lower[::-1]]],
                    "y": np.r_[(mean + spread)[upper], (mean - spread)[lower[::-1]]],
                    "mode": "none",
                    "fill": "toself",
                    "fillcolor": faded(color, 0.14),
                    "hoverinfo": "skip",
                    "showlegend": False,
                    **shared,
                }
            )
            line = _line(x, mean, color, 1.8) | {"name": plain(name), "showlegend": row == 0}
            lines.append(line | shared | {"hovertemplate": "%{y:.4g}"})
    layout = stacked_layout(data, channels, bands, least_row=80)
    layout["hoversubplots"] = "single"
    layout["xaxis"]["title"] = {"text": title}
    if title != _STEP:
        add_marks(layout, np.zeros(1), np.array(["event"]))
    plot = go.Figure([*bands, *lines], layout)
    return Figure(f"Class means of {data.name}", plot, lambda: pd.concat(tables))


def side_by_side_figure(data: Dataset, classes: Sequence[str], channels: Sequence[str]) -> Figure:
    """A column for each class with a few of its cases. The panels of a row share their scale."""
    traces, tables, (x, title) = [], [], _axis(data)
    for column, label in enumerate(classes):
        members = _members(data, label)
        shown = members[np.unique(np.linspace(0, len(members) - 1, _CASES_A_CLASS).astype(int))]
        for row, channel in enumerate(channels):
            for case in shown:
                values = data.cases[case][data.channels.index(channel)]
                name = data.case_name(case)
                keys = {"class": label, "case": name, "channel": channel}
                tables.append((keys, values))
                traces.append(
                    _line(x, values, faded(class_color(classes, label), 0.6), 1.1)
                    | {"xaxis": f"x{column + 1}", "yaxis": f"y{row + 1}", "showlegend": False}
                    | {"hovertemplate": f"Case {plain(name)}: %{{y:.4g}}<extra></extra>"}
                )

    layout = stacked_layout(data, channels, traces, least_row=80)
    layout["hovermode"] = "closest"
    axis = layout.pop("xaxis")
    for column, name in enumerate(short_names(classes, 22)):
        left, right = column / len(classes), (column + 0.94) / len(classes)
        layout[f"xaxis{column + 1}" if column else "xaxis"] = axis | {
            "domain": [left, right],
            "title": {"text": title},
            "matches": "x" if column else None,
        }
        if title != _STEP:
            add_marks(layout, np.zeros(1), np.array(["event"]), f"x{column + 1}" if column else "x")
        layout["annotations"].append(heading(plain(name), (left + right) / 2, 1))

    def table() -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame({**keys, **_places(data, len(values)), "value": values})
            for keys, values in tables
        )

    return Figure(f"Cases of {data.name} by class", go.Figure(traces, layout), table)


def _members(data: Dataset, label: str) -> np.ndarray:
    assert data.labels is not None
    return np.flatnonzero(data.labels.astype(str) == label)


def _axis(data: Dataset) -> tuple[np.ndarray, str]:
    length = max(case.shape[1] for case in data.cases)
    return times_from_event(data, length) or (np.arange(length), _STEP)


def _places(data: Dataset, length: int) -> dict[str, np.ndarray]:
    """The columns of an export that say where each value stands."""
    found = times_from_event(data, length)
    return {"step": np.arange(length)} | ({found[1].lower(): found[0]} if found else {})


def _line(x: np.ndarray, values: np.ndarray, color: str, width: float) -> dict[str, Any]:
    points = peak_points(values, _BUCKETS)
    line = {"color": color, "width": width}
    return {"type": "scatter", "x": x[points], "y": values[points], "mode": "lines", "line": line}
