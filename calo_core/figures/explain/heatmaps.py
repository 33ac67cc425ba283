"""Series drawn over their maps of evidence, side by side."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names
from calo_core.calonet.task import Number
from calo_core.data.clock import SECONDS, Step
from calo_core.data.dataset import Dataset, lag_text
from calo_core.explain.grounds import Ground
from calo_core.explain.link_evidence import LinkEvidence
from calo_core.explain.maps import padded
from calo_core.explain.segments import Segment, top_segments
from calo_core.figures.chart import heading
from calo_core.figures.data.series import peak_points
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREEN, INK, RED, faded, plain

FOR, AGAINST = RED, BLUE
ALL_CHANNELS = "All channels"
MOST_ROWS = 12
MOST_COLUMNS = 1_000
"""Longer maps are drawn with the strongest cell of each stretch. Their data keeps every cell."""
# Stops short of solid, so that the series reads on every cell.
_SCALE = [
    [0, faded(AGAINST, 0.85)],
    [0.5, faded(AGAINST, 0)],
    [0.5, faded(FOR, 0)],
    [1, faded(FOR, 0.85)],
]
_LARGER_UNIT = {"µs": "ms", "ms": "s", "s": "min", "min": "h"}
_LINE_ROOM, _AXIS_ROOM, _GAP = 17, 46, 0.022
_LETTERS = 132
"""About what fits across all panels in a window of 1,280 pixels."""
_WRONG = " ✕ wrong"


@dataclass(frozen=True, eq=False)
class Panel:
    heading: list[str]
    """Lines of plain text. The first is the title."""
    series: np.ndarray
    heat: np.ndarray
    """(n_channels, n_timepoints), or a single row for a map over time."""
    about: dict[str, Any]
    """What tells this panel apart in exported data."""
    wrong: bool = False
    name: str = ""
    """The case's, shortened for a sentence."""
    ground: Ground | None = None
    """What the prediction rests on. None makes no claim."""

    @property
    def link(self) -> LinkEvidence | None:
        return self.ground.link if self.ground else None

    @property
    def absent(self) -> bool:
        return bool(self.ground and self.ground.absent)

    @property
    def per_channel(self) -> bool:
        return len(self.heat) == len(self.series)


@dataclass(frozen=True)
class Frame:
    """The axes that panels share."""

    channels: list[str]
    step_size: float = 1
    unit: str = ""
    """Of time. Without one, time is counted in steps."""
    rows: Sequence[int] = ()
    """The channels to draw. If none, those with the most evidence."""
    span: tuple[int, int] | None = None
    step: Step | None = None
    number: Number | None = None
    """The target, where the maps are in its unit."""

    @classmethod
    def of(cls, data: Dataset) -> "Frame":
        broken = any(len(breaks) for breaks in data.breaks or [])
        if data.step is None or data.step.unit in ("step", "") or broken:
            return cls(data.channels, step=data.step)
        size, unit = data.step.size, data.step.unit
        longest = max(case.shape[1] for case in data.cases)
        while unit in _LARGER_UNIT and longest * size >= 5_000:
            size, unit = size * SECONDS[unit] / SECONDS[_LARGER_UNIT[unit]], _LARGER_UNIT[unit]
        return cls(data.channels, size, unit, step=data.step)

    @property
    def time_title(self) -> str:
        return f"Time into the case ({self.unit})" if self.unit else "Time step"

    def segments(self, panel: Panel, most: int = 6) -> list[Segment]:
        return top_segments(panel.heat, most, signed=bool(self.number))

    def showing(self, panels: Sequence[Panel], segments: int = 1) -> "Frame":
        """With `rows` and `span` settled. Each panel's top `segments` are among the rows."""
        weights = np.zeros(len(self.channels))
        for panel in panels:
            if panel.per_channel:
                own = np.square(panel.heat).sum(1)
                weights += own / (own.sum() or 1)
                weights[[segment.row for segment in self.segments(panel, segments)]] = np.inf
            if panel.link:
                weights[[panel.link.source, panel.link.target]] = np.inf
        rows = self.rows or sorted(np.argsort(-weights, kind="stable")[:MOST_ROWS].tolist())
        longest = max(panel.series.shape[1] for panel in panels)
        return replace(self, rows=rows, span=self.span or (0, longest))

    def name(self, row: int) -> str:
        return channel_label(self._short[row])

    def delay(self, lag: int) -> str:
        return lag_text(lag, self.step) if lag else "same step"

    def arrow(self, link: LinkEvidence) -> str:
        sign, form = "→" if link.lag else "–", f", {link.form}" * (link.form != "linear")
        pair = f"{self.name(link.source)} {sign} {self.name(link.target)}"
        return f"{pair}, {self.delay(link.lag)}{form}"

    @cached_property
    def _short(self) -> list[str]:
        return short_names(self.channels, 28)


def comparison_figure(
    panels: Sequence[Panel], frame: Frame, title: str, *, own_scales: bool = False
) -> Figure:
    """One colour scale, one scale for each channel's series, and one zoom.

    `own_scales` is for maps whose shapes can be compared, but not their sizes.
    """

    def plot() -> go.Figure:
        return go.Figure(*heat_plot(panels, frame.showing(panels), own_scales=own_scales))

    files = {"npz": lambda: _arrays(panels, frame)}
    return Figure(title, plot, lambda: _long_table(panels, frame), files)


def heat_plot(
    panels: Sequence[Panel], frame: Frame, *, own_scales: bool = False
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Traces and layout. Row r lies at y = r. A map over time gets a strip of its own below."""
    assert frame.span is not None
    names = [frame.name(row) for row in frame.rows]
    names += [ALL_CHANNELS] * any(not panel.per_channel for panel in panels)
    columns = len(panels) if len(panels) <= 4 else 3
    tiers = -(-len(panels) // columns)
    head = _LINE_ROOM * max(len(panel.heading) for panel in panels) + 8
    body = len(names) * int(np.clip((330 if tiers == 1 else 180) / len(names), 20, 90))
    height = tiers * (head + body + 26) - head - 26
    limit = colour_limit([panel.heat for panel in panels])
    joined = np.ma.masked_invalid(np.hstack([panel.series[list(frame.rows)] for panel in panels]))
    bounds = joined.min(1).filled(0), joined.max(1).filled(0)

    hidden = len(frame.channels) - len(frame.rows)
    layout: dict[str, Any] = {
        "height": height + head + _AXIS_ROOM,
        "margin": {"t": head, "b": _AXIS_ROOM, "l": 10, "r": 10},
        "coloraxis": _colour_axis(None if own_scales else limit, frame.number),
        "showlegend": False,
        "annotations": [],
        "shapes": [],
    }
    longest = _LETTERS // columns
    room = longest - len(_WRONG) * any(panel.wrong for panel in panels)
    titles = short_names((panel.heading[0] for panel in panels), room - room // 8)  # bold is wider
    traces, marks = [], []
    for place, panel in enumerate(panels):
        tier, column = divmod(place, columns)
        suffix = str(place + 1) if place else ""
        x, y = f"x{suffix}", f"y{suffix}"
        left, top = column * (1 + _GAP) / columns, 1 - tier * (head + body + 26) / height
        lowest = place + columns >= len(panels)
        layout[f"xaxis{suffix}"] = {
            "domain": [left, min(1, left + (1 + _GAP) / columns - _GAP)],
            "anchor": y,
            "matches": "x" if place else None,
            "range": [(edge - 0.5) * frame.step_size for edge in frame.span],
            "title": {
                "text": plain(frame.time_title) * lowest,
                "font": {"size": 12},
                "standoff": 4,
            },
            "tickfont": {"size": 11},
            "zeroline": False,
        }
        part = f"{len(frame.rows)} of {len(frame.channels)} channels" * (hidden > 0 and not column)
        layout[f"yaxis{suffix}"] = {
            "domain": [max(0, top - body / height), top],
            "anchor": x,
            "range": [len(names) - 0.5, -0.5],
            "fixedrange": True,
            "title": {"text": part, "font": {"size": 12}},
            "tickvals": list(range(len(names))),
            "ticktext": list(map(plain, names)),
            "showticklabels": column == 0,
            "ticks": "",
            "ticklabelstandoff": 6,
            "showgrid": False,
            "zeroline": False,
        }
        layout["annotations"].append(_heading(titles[place], panel, x, y, longest))
        layout["shapes"].append(_rules(len(names), x, y))
        if panel.link and {panel.link.source, panel.link.target} <= set(frame.rows):
            shapes, notes = _link_marks(panel.link, frame, x, y)
            layout["shapes"] += shapes
            marks += notes
        scale = colour_limit([panel.heat]) if own_scales else 1
        for trace in (_heat(panel, frame, scale), _lines(panel, frame, *bounds)):
            traces.append(trace | {"xaxis": x, "yaxis": y})
    layout["annotations"] += marks
    return traces, layout


def colour_limit(heats: Sequence[np.ndarray]) -> float:
    """The size at which colour saturates: the cells beyond it hold a third of the squares.

    A quantile of the cells would turn noise into colour wherever the evidence is brief.
    """
    sizes = np.sort(np.abs(np.concatenate([heat.ravel() for heat in heats])))[::-1]
    squares = np.square(sizes, dtype=float).cumsum()
    return float(sizes[np.searchsorted(squares, squares[-1] / 3)]) or 1.0


def _colour_axis(limit: float | None, number: Number | None) -> dict[str, Any]:
    """Without a `limit`, each map is on its own scale."""
    below, above, title = ("down", "up", "Push") if number else ("against", "for", "Evidence")
    if limit:
        below, above = f"{below}<br>−{limit:.2g}", f"{above}<br>+{limit:.2g}"
    title += f" per time step{in_unit(number)}" if limit else ", each on its own scale"
    limit = limit or 1
    return {
        "cmin": -limit,
        "cmax": limit,
        "colorscale": _SCALE,
        "colorbar": {
            "tickvals": [-limit, 0, limit],
            "ticktext": [below, "0", above],
            "title": {"text": plain(title), "side": "right", "font": {"size": 12}},
            "tickfont": {"size": 11},
            "thickness": 10,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 220,
            "x": 1.005,
            "xpad": 6,
        },
    }


def in_unit(number: Number | None) -> str:
    """For the end of an axis's title."""
    return f" ({number.unit})" if number and number.unit else ""


def _heading(title: str, panel: Panel, x: str, y: str, longest: int) -> dict[str, Any]:
    details = (plain(line, longest) for line in panel.heading[1:])
    mark = f'<span style="color:{RED}">{_WRONG}</span>' * panel.wrong
    text = "<br>".join([f"<b>{plain(title)}</b>{mark}", *details])
    within = {"xref": f"{x} domain", "yref": f"{y} domain"}
    return heading(text, 0, 1, "left", align="left", font={"size": 12}, **within)


def _link_marks(link: LinkEvidence, frame: Frame, x: str, y: str) -> tuple[list[dict], list[dict]]:
    """A box round both rows, and an arrow between them that carries the delay."""
    source, target = (list(frame.rows).index(end) for end in (link.source, link.target))
    across, toward = {"xref": f"{x} domain", "yref": y}, np.sign(target - source)
    line = {"color": GREEN, "width": 2}
    boxes = [
        across | {"x0": 0, "x1": 1, "y0": row - 0.47, "y1": row + 0.47, "line": line}
        for row in (source, target)
    ]
    arrow = {"x": 0.04, "y": target, "ax": 0.04, "ay": source, "axref": f"{x} domain", "ayref": y}
    look = {"arrowcolor": GREEN, "arrowwidth": 3, "arrowhead": 2 * bool(link.lag), "text": ""}
    label = {
        "text": f"<b>{plain(frame.delay(link.lag))}</b>",
        "font": {"color": "white", "size": 12},
        "bgcolor": "#006b4e",
        "borderpad": 2,
        "showarrow": False,
        "xanchor": "left",
        "xshift": 9,
    }
    return boxes, [across | arrow | look, across | label | {"x": 0.04, "y": source + toward / 2}]


def _rules(n_rows: int, x: str, y: str) -> dict[str, Any]:
    path = "".join(f"M0,{row - 0.5}L1,{row - 0.5}" for row in range(n_rows + 1))
    line = {"color": "rgba(138,147,163,0.35)", "width": 1}
    return {"type": "path", "path": path, "xref": f"{x} domain", "yref": y, "line": line}


def _heat(panel: Panel, frame: Frame, scale: float) -> dict[str, Any]:
    assert frame.span is not None
    rows = list(frame.rows) if panel.per_channel else [0]
    heat = panel.heat[rows, slice(*frame.span)] / scale
    size = -(-heat.shape[1] // MOST_COLUMNS) or 1
    cells = np.pad(heat, ((0, 0), (0, -heat.shape[1] % size))).reshape(len(rows), -1, size)
    strongest = np.take_along_axis(cells, np.abs(cells).argmax(2, keepdims=True), 2)[..., 0]
    return {
        "type": "heatmap",
        "z": strongest.astype(np.float32),
        "x0": (frame.span[0] + (size - 1) / 2) * frame.step_size,
        "dx": size * frame.step_size,
        "y0": 0 if panel.per_channel else len(frame.rows),
        "dy": 1,
        "coloraxis": "coloraxis",
        "hovertemplate": "%{y} at %{x:.6~g}<br>evidence %{z:+.2~g}<extra></extra>",
    }


def _lines(panel: Panel, frame: Frame, lows: np.ndarray, highs: np.ndarray) -> dict[str, Any]:
    """All rows as one trace, which redraws several times faster than a trace for each."""
    assert frame.span is not None
    parts = []
    for place, (row, low, high) in enumerate(zip(frame.rows, lows, highs, strict=True)):
        values = panel.series[row, slice(*frame.span)]
        points = peak_points(values, MOST_COLUMNS // 2)
        heights = place - 0.86 * (values[points] - (low + high) / 2) / (high - low or 1)
        parts += [[(frame.span[0] + points) * frame.step_size, heights], [[np.nan], [np.nan]]]
    x, y = np.hstack(parts).astype(np.float32)
    # A dense series would paint over its map.
    line = {"color": INK, "width": 1 if len(x) < 300 * len(frame.rows) else 0.4}
    return {"type": "scatter", "x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip"}


def _long_table(panels: Sequence[Panel], frame: Frame) -> pd.DataFrame:
    """A row for each cell of each map, drawn or not."""
    tables = []
    for panel in panels:
        n_rows, length = panel.heat.shape
        names = np.array(frame.channels if panel.per_channel else [ALL_CHANNELS], dtype=object)
        cells = {
            "channel": names.repeat(length),
            "step": np.tile(np.arange(length), n_rows),
            "value": panel.series.ravel() if panel.per_channel else np.nan,
            "evidence": panel.heat.ravel(),
        }
        tables.append(pd.DataFrame(panel.about | cells))
    return pd.concat(tables, ignore_index=True)


def _arrays(panels: Sequence[Panel], frame: Frame) -> bytes:
    """Plain arrays, which load without pickle. Maps over time are kept apart from the others."""
    arrays = {name: np.array([panel.about[name] for panel in panels]) for name in panels[0].about}
    arrays["channels"] = np.array(frame.channels)
    arrays["series"] = padded([panel.series for panel in panels], np.float64)
    for name, kind in (("maps", True), ("maps_over_time", False)):
        if any(panel.per_channel == kind for panel in panels):
            rows = len(frame.channels) if kind else 1
            arrays[name] = padded(
                [
                    panel.heat
                    if panel.per_channel == kind
                    else np.full((rows, panel.heat.shape[1]), np.nan)
                    for panel in panels
                ]
            )
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return file.getvalue()
