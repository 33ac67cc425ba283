"""Colours and text rules for every figure.

A figure sets no background, text or grid colour. The dashboard supplies those for its light or dark
theme, and exports get `TEMPLATE`. The colours here read on both and are colour-blind safe.
"""

import html
from typing import Any
from unicodedata import east_asian_width

from calo_core.base.names import printable, short_names, shortened

BLUE, ORANGE, GREEN, RED, PINK, *_ = PALETTE = (
    "#2b83ce",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#a39b2a",
    "#7466d4",
)
"""Okabe and Ito's hues, shifted where theirs would vanish on white or on black."""
GREY = "#8a93a3"
INK = "#1c2330"
FONT = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"


def faded(color: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(color.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity:g})"


# It fades into the background where there is nothing to see, whichever colour that is.
SEQUENTIAL = [[0, faded(BLUE, 0.06)], [1, faded(BLUE, 1)]]

_AXIS = {
    "gridcolor": "#e6e9ef",
    "linecolor": "#c4cad4",
    "zerolinecolor": "#c4cad4",
    "automargin": True,
    "title": {"standoff": 10},
}
TEMPLATE: dict[str, Any] = {
    "layout": {
        "colorway": PALETTE,
        "font": {"family": FONT, "size": 13, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 20, "r": 20, "t": 30, "b": 20},
        "xaxis": {**_AXIS, "showgrid": False},
        "yaxis": _AXIS,
        "hoverlabel": {"namelength": -1},
    }
}


LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
LEGEND_BELOW = LEGEND | {"y": 0, "yref": "container"}


def plain(text: object, longest: int | None = None) -> str:
    """Users' text for a label or a hover text, where Plotly would read tags, TeX and %{fields}."""
    shown = shortened(str(text), longest) if longest else str(text)
    return html.escape(printable(shown), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def named_axis(names: list[str], title: str, most: int = 40, longest: int = 26) -> dict[str, Any]:
    """An axis for positions 0, 1, ... that shows names, even "1" and "01", as they were typed."""
    positions = list(range(0, len(names), -(-len(names) // most) or 1))
    labels = short_names(names, longest)
    return {
        "title": {"text": title},
        "tickvals": positions,
        "ticktext": [plain(labels[position]) for position in positions],
        "showgrid": False,
        "zeroline": False,
    }


def text_width(text: str, font_size: float) -> float:
    """In pixels: a little above what Helvetica needs."""
    return font_size * sum(
        1 if east_asian_width(letter) in "WF" else 0.68 if letter.isupper() else 0.54
        for letter in text
    )


def class_name(label: str) -> str:
    """In a sentence, a bare number would not read as a class."""
    return f"class {label}" if label.lstrip("-").replace(".", "").isdigit() else label
