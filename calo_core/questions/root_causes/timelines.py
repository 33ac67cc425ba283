"""An incident in time: where it lies, each channel against its prediction, and who came first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.figures.chart import COLORBAR, chart, titled, upright
from calo_core.figures.data.series import case_figure, peak_points, stacked_layout
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, RED, faded, named_axis, plain
from calo_core.questions.root_causes.findings import CAUSE, FURTHER, POSSIBLE, Finding
from calo_core.questions.root_causes.result import RootCauses

MOST_ROWS = 6
NOTHING_TO_DRAW = "No channel is abnormal, so there is nothing to draw."
_MOST_ONSETS, _CELLS = 30, 500


def leading(found: RootCauses | None, channels: list[str]) -> list[str]:
    """The few channels to show: the likeliest causes and the symptom, else the first ones."""
    if found is None:
        return channels[:MOST_ROWS]
    names = [each.channel for each in found.abnormal if each.channel in channels] or channels
    symptom = [name for name in channels if name == found.symptom]
    shown = list(dict.fromkeys([*names[:1], *symptom, *names]))[:MOST_ROWS]
    onsets = {each.channel: each.onset or 0 for each in found.abnormal}
    return shown[:1] + sorted(shown[1:], key=lambda name: onsets.get(name, np.inf))


def color_of(finding: Finding) -> str:
    return {CAUSE: RED, FURTHER: RED, POSSIBLE: ORANGE}.get(finding.verdict, BLUE)


def recording_figure(
    data: Dataset, case: int, channels: list[str], found: RootCauses | None
) -> Figure:
    """A whole case, with the incident shaded and each channel's onset marked."""
    figure = case_figure(data, case, channels)
    plot = figure.plot
    assert isinstance(plot, go.Figure)
    plot.update_layout(margin_t=10)
    if found is None:
        return figure
    for other in found.others:
        if other.case == case:
            plot.add_shape(upright(other.start, other.end, fillcolor=faded(GREY, 0.3)))
    note = " Other episodes are grey." * bool(found.others)
    if found.period is None or found.case != case:
        return replace(figure, note=note.strip())
    plot.add_shape(upright(*found.period, fillcolor=faded(ORANGE, 0.18)))
    for shape in _onset_marks(found, channels, found.time):
        plot.add_shape(shape)
    for each in found.abnormal:
        if color_of(each) == RED and each.channel in channels:
            plot.data[channels.index(each.channel)].line.color = RED
    note = f"The incident is shaded, and a dotted line marks each onset.{note}"
    return replace(figure, note=note)


def prediction_figure(found: RootCauses, channels: Sequence[str] = ()) -> Figure:
    """Each channel through the incident, against its normal range and its drivers' prediction."""
    if found.comparison is None:
        raise CaloError(NOTHING_TO_DRAW)
    judged = [each.channel for each in found.findings]
    channels = [name for name in channels if name in judged] or leading(found, judged)
    tables = {name: found.trace(name) for name in channels}
    times, axis = _clock(found)
    traces: list[dict[str, Any]] = []
    for row, (name, table) in enumerate(tables.items()):
        at = peak_points(table["reading"].to_numpy())
        low, high = table.loc[0, ["low", "high"]]
        band = {"x": times[[0, -1, -1, 0]], "y": [low, low, high, high], "mode": "none"}
        band |= {"fill": "toself", "fillcolor": faded(GREY, 0.2), "hoverinfo": "skip"}
        expected = {"x": times[at], "y": table["expected"].to_numpy()[at], "mode": "lines"}
        expected["line"] = {"color": ORANGE, "width": 1.6, "dash": "dash"}
        reading = {"x": times[at], "y": table["reading"].to_numpy()[at]}
        dotted = len(at) < 30 or table["reading"].isna().mean() > 0.3
        reading |= {"mode": "lines+markers" if dotted else "lines", "marker": {"size": 4}}
        reading["line"] = {"color": BLUE, "width": 1.4}
        parts = {"Normal range": band, "Predicted from its drivers": expected, "Recorded": reading}
        for label, part in parts.items():
            shared = {"name": label, "legendgroup": label, "showlegend": name == channels[0]}
            traces.append({"type": "scatter", "yaxis": f"y{row + 1}", **shared, **part})
    layout = stacked_layout(found.comparison.record.incident, channels, traces, least_row=70)
    layout["xaxis"] |= axis
    layout["shapes"] = _onset_marks(found, channels, times.__getitem__)

    def stacked() -> pd.DataFrame:
        return pd.concat(tables, names=["channel"]).reset_index(level="channel")

    title = "Each channel against what its drivers predicted"
    return Figure(title, go.Figure(traces, layout), stacked, note=found.basis).captioned(
        "A cause leaves what its drivers predict. A channel that only follows keeps to it."
    )


def onset_figure(found: RootCauses) -> Figure:
    """A row for each abnormal channel, the earliest on top, shaded by how abnormal it is."""
    if found.comparison is None or not found.abnormal:
        raise CaloError(NOTHING_TO_DRAW)
    shown = sorted(found.abnormal[:_MOST_ONSETS], key=lambda each: each.onset or 0)
    times, axis = _clock(found)
    firsts = np.arange(0, len(times), -(-len(times) // _CELLS))
    severity = np.array([found.comparison.departures[each.row].severity for each in shown])
    severity = np.maximum.reduceat(severity, firsts, axis=1)
    ticks = {"tickvals": np.log10([1, 3, 10, 30]), "ticktext": ["1", "3", "10", "30+"], **COLORBAR}
    shades = {
        "type": "heatmap",
        "x": times[firsts],
        "z": np.where(severity > 1, np.log10(severity.clip(1, 30)), np.nan),
        "zmin": 0,
        "zmax": np.log10(30),
        "ygap": 6,
        "colorscale": [[0, faded(BLUE, 0.2)], [1, faded(BLUE, 1)]],
        "colorbar": {"title": {"text": "Times its alarm limit", "side": "right"}, **ticks},
        "hoverinfo": "skip",
    }
    onsets = {
        "type": "scatter",
        "x": times[[each.onset or 0 for each in shown]],
        "y": np.arange(len(shown)),
        "mode": "markers",
        "marker": {
            "symbol": "diamond",
            "size": 12,
            "color": list(map(color_of, shown)),
            "line": {"color": "white", "width": 1},
        },
        "hovertext": [plain(f"{e.change} from {found.time_text(e.onset or 0)}") for e in shown],
        "hoverinfo": "text",
        "cliponaxis": False,
    }
    rows = named_axis([each.channel for each in shown], "") | {"range": [len(shown) - 0.5, -0.5]}
    plot = chart([shades, onsets], max(80 + 32 * len(shown), 210), axis, rows)
    left = len(found.abnormal) - len(shown)
    note = "A diamond marks each onset." + f" {left:,} less likely channels are left out." * (
        left > 0
    )

    def table() -> pd.DataFrame:
        order = np.argsort([each.onset or 0 for each in found.abnormal], kind="stable")
        return found.table().iloc[order]

    return Figure("The order of onset", plot, table, note=note, caption=note)


def _clock(found: RootCauses) -> tuple[np.ndarray, dict[str, Any]]:
    """The incident's steps for a time axis. Several cases are laid end to end."""
    assert found.comparison is not None
    record = found.comparison.record
    if len(record.incident.cases) > 1:
        return np.arange(record.length), titled("Steps of all cases, end to end")
    if record.times.dtype.kind == "M":
        return record.times, {"type": "date"}
    if record.incident.step:
        return record.times, titled("Time")
    return record.times, {"title": {"text": "Step"}, "dtick": 1 if record.length < 12 else None}


def _onset_marks(found: RootCauses, channels: list[str], time: Any) -> list[dict[str, Any]]:
    marks = []
    for each in found.abnormal:
        if each.channel in channels:
            row, at = channels.index(each.channel), time(each.onset)
            at = str(at) if isinstance(at, np.datetime64) else float(at)
            place = {"x0": at, "x1": at, "yref": f"y{row + 1 if row else ''} domain"}
            line = {"color": RED if color_of(each) == RED else GREY, "width": 1.5, "dash": "dot"}
            marks.append({"type": "line", **place, "y0": 0, "y1": 1, "line": line})
    return marks
