"""One case: its channels stacked on one time axis."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names
from calo_core.data.clock import SECONDS, Step
from calo_core.data.dataset import Dataset
from calo_core.data.health import class_counts
from calo_core.data.kinds import OFF_AND_ON
from calo_core.data.labels import as_numbers
from calo_core.data.parsing.names import unit_in
from calo_core.data.pieces import clock_of
from calo_core.data.trials import event_step
from calo_core.figures.chart import heading, upright
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, LEGEND, PALETTE, faded, plain

BUCKETS = 1_500
"""About the width of a screen in pixels. Each keeps its lowest and its highest point."""
_MOST_BANDS, _MOST_NAMED_MARKS = 200, 24
_FILL = 0.84
"""The share of a row that its channel takes. The rest is the space below it."""


def peak_points(values: np.ndarray, buckets: int = BUCKETS) -> np.ndarray:
    """The time points to draw, in order: both ends, and the extremes of each bucket.

    A bucket without any value keeps one NaN, so that a hole stays a hole.
    """
    if len(values) <= 2 * buckets:
        return np.arange(len(values))
    size = -(-len(values) // buckets)
    rows = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    missing = np.isnan(rows)
    ends = [np.where(missing, np.inf, rows).argmin(1), np.where(missing, -np.inf, rows).argmax(1)]
    points = np.array(ends) + size * np.arange(len(rows))
    return np.unique([0, *points.ravel(), len(values) - 1])


def case_figure(
    data: Dataset, case: int, channels: Sequence[str], span: tuple[int, int] | None = None
) -> Figure:
    """`span` is the first and the end of the time points to show. The export has every one."""
    part = slice(*span or (0, data.cases[case].shape[1]))
    from_event = times_from_event(data, data.cases[case].shape[1])
    times = shown_times(data, case)[part]
    series = [data.cases[case][data.channels.index(name), part] for name in channels]
    breaks = np.empty(0, int) if data.breaks is None else data.breaks[case] - part.start
    breaks = breaks[(breaks > 0) & (breaks < len(times))]
    positions = _positions(times)
    # Only a gap that is wider than a bucket can be seen.
    pixel = (positions[-1] - positions[0]) / BUCKETS
    breaks = breaks[positions[breaks] - positions[breaks - 1] >= pixel]

    traces = []
    for row, (name, values) in enumerate(zip(short_names(channels, 40), series, strict=True)):
        points = np.union1d(peak_points(values), np.r_[breaks - 1, breaks])
        cuts = np.searchsorted(points, breaks)
        drawn = np.insert(values[points], cuts, np.nan)
        # A line needs two readings in a row, so a sparse channel gets dots as well.
        sparse = np.mean(np.isnan(drawn)) > 0.3
        traces.append(
            {
                "type": "scatter",
                "x": np.insert(positions[points], cuts, positions[breaks]),
                "y": drawn,
                "yaxis": f"y{row + 1}",
                "name": plain(name),
                "mode": "lines+markers" if sparse else "lines",
                "line": {"color": BLUE, "width": 1.1},
                "marker": {"size": 2.5},
                "showlegend": False,
                "hovertemplate": "%{y:.6~g}",
            }
        )
    layout = stacked_layout(data, channels, traces, least_row=50)
    layout["xaxis"] |= {"type": "date"} if times.dtype.kind == "M" else {}
    title = _clock_title(data) if from_event is None else from_event[1]
    layout["xaxis"] |= {"title": {"text": title}, "range": positions[[0, -1]].tolist()}
    if len(channels) > 8:  # Its foot is below the first screen, so the clock goes on top.
        layout["xaxis"] |= {"anchor": "y", "side": "top"}
        layout["legend"] |= {"y": 0, "yanchor": "top"}
    if data.row_labels is not None and not data.has_numbers:
        bands = _label_bands(data, data.row_labels[case][part], positions)
        layout["shapes"] = [band | {"y0": (1 - _FILL) / len(channels)} for band in bands]
    if from_event is not None:
        add_marks(layout, np.zeros(1), np.array(["event"]))
    elif data.events is not None:
        events = data.events[case]
        events = events[(events["time"] >= times[0]) & (events["time"] <= times[-1])]
        add_marks(layout, _positions(events["time"]), events["kind"])

    def table() -> pd.DataFrame:
        frame = pd.DataFrame(dict(enumerate([times, *series])))
        return frame.set_axis(["step" if data.times is None else "time", *channels], axis=1)

    title = data.name if len(data.cases) == 1 else f"{data.name}, case {case_title(data, case)}"
    return Figure(title, go.Figure(traces, layout), table)


def shown_times(data: Dataset, case: int) -> np.ndarray:
    """Where the figure of a case puts each of its steps."""
    from_event = times_from_event(data, data.cases[case].shape[1])
    return clock_of(data, case) if from_event is None else from_event[0]


def times_from_event(data: Dataset, length: int) -> tuple[np.ndarray, str] | None:
    """Of trials, each step's time from the event, and a title for that axis. Else None."""
    if (onset := event_step(data)) is None:
        # Trials that a file has cut already count from before their event.
        firsts = {times[0] for times in data.times or () if times.dtype.kind == "f"}
        if not data.times or len(data.cases) < 2 or len(firsts) != 1 or min(firsts) >= 0:
            return None
        longest = max(data.times, key=len)
        if longest[-1] < 0:
            return None
        onset = -longest[0] / np.median(np.diff(longest))
    step = data.step or Step(1, "step")
    unit = step.unit if step.unit in SECONDS else f"{step.unit}s"
    return (np.arange(length) - onset) * step.size, f"Time from the event ({unit})"


def add_marks(layout: dict[str, Any], places: np.ndarray, kinds: np.ndarray, x: str = "x") -> None:
    """A dotted line for each event, named where there is room. Of very many, an even choice."""
    every = len(places) // _MOST_BANDS + 1
    foot = min(axis["domain"][0] for name, axis in layout.items() if name.startswith("yaxis"))
    for place, kind in zip(places[::every].tolist(), kinds[::every].tolist(), strict=True):
        line = {"type": "line", "xref": x, "x0": place, "x1": place, "yref": "paper", "y0": foot}
        line |= {"y1": 1, "line": {"color": GREY, "width": 1, "dash": "dot"}}
        if len(places) <= _MOST_NAMED_MARKS:
            text = {"text": plain(kind, 20), "textangle": 0, "font": {"size": 11}}
            line["label"] = text | {"textposition": "end", "xanchor": "left", "yanchor": "top"}
        layout.setdefault("shapes", []).append(line)


def case_title(data: Dataset, case: int) -> str:
    """A case's id or number, with its class or target and its split."""
    parts = [data.case_name(case)]
    if data.labels is not None and (label := str(data.labels[case])):
        if data.has_numbers:
            parts.append(f"{data.label_name or 'target'} {as_numbers(np.array([label]))[0]:.6g}")
        else:
            parts.append(f"class {label}")
    return " · ".join(parts if data.splits is None else [*parts, data.splits[case]])


def stacked_layout(
    data: Dataset, channels: Sequence[str], traces: Sequence[dict[str, Any]], least_row: int
) -> dict[str, Any]:
    """A row for each channel, named at its left. All rows zoom together, along time only."""
    rows = len(channels)
    titles = [_wrapped(plain(name)) for name in short_names(map(channel_label, channels), 32)]
    widest = max(len(line) for title in titles for line in html.unescape(title).split("<br>"))
    layout: dict[str, Any] = {
        "height": max(least_row * rows, min(170 * rows, 400)) + 70,
        "margin": {"l": 56 + round(6.6 * min(max(widest, 4), 32)), "r": 10, "t": 30, "b": 40},
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "legend": dict(LEGEND),
        "xaxis": {"anchor": f"y{rows}" if rows > 1 else "y", "zeroline": False},
        "annotations": [],
    }
    for row, name in enumerate(channels):
        top, bottom = 1 - row / rows, 1 - (row + _FILL) / rows
        drawn = np.concatenate([trace["y"] for trace in traces if trace["yaxis"] == f"y{row + 1}"])
        switch = data.kinds[name].words == OFF_AND_ON and not data.units.get(name)
        words = data.states.get(name) or (list(OFF_AND_ON.values()) if switch else None)
        layout[f"yaxis{row + 1}" if row else "yaxis"] = {
            **(_state_scale(words, rows < 7) if words else _value_scale(drawn, tall=rows < 7)),
            "domain": [bottom, top],
            "fixedrange": True,
            "zeroline": False,
            "automargin": False,
            "tickfont": {"size": 10},
        }
        unit = None if unit_in(name) else data.units.get(name)
        text = titles[row] + (f"<br>({plain(unit, 10)})" if unit else "")
        beside = {"xshift": -44, "align": "right", "yanchor": "middle", "font": {"size": 12}}
        layout["annotations"].append(heading(text, 0, (top + bottom) / 2, "right", **beside))
    return layout


def class_color(classes: Sequence[str], label: str) -> str:
    return PALETTE[classes.index(label) % len(PALETTE)]


def _state_scale(words: Sequence[str], tall: bool) -> dict[str, Any]:
    """The words in place of their codes: all of a few, or else the first and the last."""
    codes = list(range(len(words))) if tall and len(words) <= 5 else [0, len(words) - 1]
    texts = [plain(words[code], 6) for code in codes]
    return {"tickvals": codes, "ticktext": texts, "range": [-0.2, len(words) - 0.8]}


def _value_scale(values: np.ndarray, tall: bool) -> dict[str, Any]:
    """Round ticks at both ends of the values. In a low row, Plotly's own are often just one."""
    values = values[np.isfinite(values)]
    if not len(values):
        return {"tickvals": []}
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-12 * abs(high):
        return {"tickvals": [low]}
    power = 10 ** np.floor(np.log10((high - low) / 4))
    step = power * max(size for size in (1, 2, 5) if size == 1 or size * power <= (high - low) / 4)
    first, last = round(low / step), round(high / step)
    middle = 0 if abs(first + last) <= (last - first) / 2 else (first + last) // 2
    places = (first, middle, last) if tall else (first, last)
    marks = [float(f"{place * step:.14g}") for place in places]
    low, high = min(low, marks[0]), max(high, marks[-1])
    room = 0.07 * (high - low)
    return {"tickvals": marks, "range": [low - room, high + room]}


def _wrapped(name: str) -> str:
    spaces = [place for place, letter in enumerate(name) if letter == " "]
    if len(name) <= 16 or not spaces:
        return name
    middle = min(spaces, key=lambda place: abs(place - len(name) / 2))
    return f"{name[:middle]}<br>{name[middle + 1 :]}"


def _positions(times: np.ndarray) -> np.ndarray:
    """Dates as milliseconds, which travel as binary and not as text."""
    dated = times.dtype.kind == "M"
    return times.astype("M8[us]").astype(np.int64) / 1000 if dated else times.astype(float)


def _clock_title(data: Dataset) -> str:
    if data.times is None:
        return "Step"
    if data.times[0].dtype.kind == "M":
        return ""
    columns = data.reading.settings.get("time") if data.reading else None
    return plain(columns[0], 40) if columns else "Time"


def _label_bands(data: Dataset, labels: np.ndarray, positions: np.ndarray) -> list[dict[str, Any]]:
    """Behind the lines, a tint for each run of one label; of very many runs, the longest."""
    classes = list(class_counts(data))
    firsts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
    ends = np.r_[firsts[1:], len(labels) - 1]
    bands, named, names = [], set(), short_names(classes, 24)
    for run in np.sort(np.argsort(firsts - ends, kind="stable")[:_MOST_BANDS]):
        if label := str(labels[firsts[run]]):
            place, color = classes.index(label), faded(class_color(classes, label), 0.17)
            band = upright(positions[firsts[run]], positions[ends[run]], fillcolor=color)
            key = {"name": plain(names[place]), "legendgroup": str(place)}
            bands.append(band | key | {"showlegend": label not in named})
            named.add(label)
    return bands
