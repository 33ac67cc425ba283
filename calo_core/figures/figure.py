"""A figure together with its data, and the files that can be made of it."""

import html
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import plotly.io as pio

from calo_core.data.spreadsheets import csv_bytes
from calo_core.figures.theme import LEGEND_BELOW, TEMPLATE, plain

PLOTLY = Path(pio.__file__).parents[1] / "package_data/plotly.min.js"
"""The script that Plotly ships, so that nothing is fetched from the internet."""
IMAGES = ("png", "svg", "pdf")
"""The formats that a browser draws."""
_TITLE_ROOM, _LEGEND_ROOM, _NOTE_LINE, _NOTE_LETTERS = 44, 30, 19, 150
_LOWEST = 340  # a plot made for a narrow column would be a thin strip at the width of a page


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    """Plain text. It heads the export and names its file; a page writes its own heading."""
    plot: go.Figure | Callable[[], go.Figure]
    table: pd.DataFrame | Callable[[], pd.DataFrame]
    """The numbers behind the plot. Its index is not exported."""
    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    """Further formats by suffix, such as "graphml" or "npz"."""
    note: str = ""
    """What was hidden or chosen. It stands under the title of an export, which has no controls."""
    caption: str = ""
    """What a page writes above it."""

    def captioned(self, caption: str = "") -> "Figure":
        """By default with its title."""
        return replace(self, caption=caption or self.title)

    def within(self, scope: str) -> "Figure":
        """The same figure, saying first which part of the data it is about."""
        return replace(self, note=f"{scope} {self.note.removeprefix(scope).strip()}".strip())

    def spec(self, *, titled: bool = True) -> dict[str, Any]:
        """The plot as Plotly's JSON, in the colours for print."""
        spec = (self.plot() if callable(self.plot) else self.plot).to_dict()
        layout = spec["layout"]
        layout["template"] = TEMPLATE
        if titled:
            margin = {**TEMPLATE["layout"]["margin"], **layout.get("margin", {})}
            layout["margin"] = {side: max(room, 20) for side, room in margin.items()}
            lines = textwrap.wrap(self.note, _NOTE_LETTERS)
            room = _TITLE_ROOM + _NOTE_LINE * len(lines)
            layout["margin"]["t"] += room
            if layout.get("legend", {}).get("yanchor") == "bottom":  # It would lie on the title.
                layout["legend"] |= LEGEND_BELOW
                room += _LEGEND_ROOM
            layout["height"] = max(layout.get("height", 450), _LOWEST) + room
            place = {"x": 0, "y": 1, "yanchor": "top", "pad": {"t": 18, "l": 20}}
            layout["title"] = {"text": plain(self.title, 110), "font": {"size": 16}, **place}
            if lines:
                note = "<br>".join(map(plain, lines))
                layout["title"]["subtitle"] = {"text": note, "font": {"size": 13}}
        return spec

    def plotly(self) -> go.Figure:
        """As it is exported."""
        plot = self.plot() if callable(self.plot) else self.plot
        return go.Figure(plot.data, replace(self, plot=plot).spec()["layout"])

    def data(self) -> pd.DataFrame:
        return self.table() if callable(self.table) else self.table

    @property
    def writers(self) -> dict[str, Callable[[], bytes]]:
        """The formats that need no browser, by suffix."""
        return {"html": self.page, "csv": lambda: csv_bytes(self.data()), **self.files}

    def element(self, plotly: bool | str = False) -> str:
        """HTML for a page. Plotly is included if True, or lies beside the page if "directory"."""
        return pio.to_html(
            self.spec(),
            config={"displaylogo": False, "showSendToCloud": False},
            include_plotlyjs=plotly,
            full_html=False,
            validate=False,
        )

    def page(self, plotly: bool | str = True) -> bytes:
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8"><link rel="icon" href="data:,">'
            f"<title>{html.escape(self.title)}</title>{self.element(plotly)}</html>"
        ).encode()
