"""Looking at the data: one case, the classes, and its health."""

from typing import Any

import numpy as np
import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.data.health import Health
from calo_core.figures.data.classes import balance_figure, means_figure, side_by_side_figure
from calo_core.figures.data.series import BUCKETS, case_figure, case_title, shown_times
from calo_core.figures.theme import PALETTE
from calo_core.ui.cache import cached
from calo_core.ui.components import component
from calo_core.ui.export import show, show_to_drag
from calo_core.ui.state import recall, remember
from calo_core.ui.text import subhead
from calo_core.ui.widgets import QUIET, UNCHANGED, bar, row, select, several, switch, table

_MOST_CHANNELS = 30
_VIEWS = {
    "Means": (means_figure, "Each class's mean, in a band of one standard deviation."),
    "Side by side": (side_by_side_figure, "Up to five cases of each class, on one scale."),
}


def series_tab(data: Dataset) -> None:
    cases = range(len(data.cases))
    with row():
        case = 0
        if len(cases) > 1:
            titles = cached(
                ("titles", data.digest), lambda: {c: f"Case {case_title(data, c)}" for c in cases}
            )
            case = select("Case", "data.case", titles, **QUIET)
        channels = _some("data.channels", "channels", data.channels, 16, _MOST_CHANNELS)
        length = data.cases[case].shape[1]
        low, high = recall("data.spans", {}).get(str(case), (0, length))
        if zoomed := high - low < length:
            back: dict[str, Any] = {"on_click": remember, "args": ("data.spans", {})}
            st.button("Zoom out", "zoom-out", icon=":material/zoom_out:", **back)
            component("zoom_out")(key="double-click", width="content")
    key = f"series-{low}-{high}" if zoomed else "series"
    figure, times = case_figure(data, case, channels, (low, high)), shown_times(data, case)
    if high - low <= 2 * BUCKETS:
        show(figure, key, caption="Drag to zoom all channels. Double-click to go back.")
        return

    # The browser has only the peaks of a long series, so a zoom is drawn anew from the data.
    def zoom(*ends: Any) -> None:
        first, last = np.searchsorted(times, ends).tolist()
        remember("data.spans", {str(case): [max(first - 1, 0), min(last + 1, length)]})

    caption = f"{high - low:,} steps, thinned with every peak kept. Drag to zoom in on the detail."
    show_to_drag(figure.captioned(caption), key, times, zoom)


def classes_tab(data: Dataset, health: Health) -> None:
    with row():
        draw, caption = _VIEWS[switch("View", "data.view", list(_VIEWS), **QUIET)]
        classes = _some("data.classes", "classes", list(health.classes), 4, len(PALETTE))
        channels = _some("data.class_channels", "channels", data.channels, 6, 12)
    show(draw(data, classes, channels), "classes", caption=caption)


def health_tab(data: Dataset, health: Health) -> None:
    if not health.findings:
        subhead("Nothing is wrong", "No gaps, no missing cells, no constant or copied channels.")
    channels = health.channels[["channel", "unit", "problem", "missing", "min", "mean", "max"]]
    formats = {"missing": bar(), **dict.fromkeys(("min", "mean", "max"), "%.5g")}
    table(channels.loc[:, (channels != "").any()], formats)
    if len(health.gaps):
        subhead(
            "Gaps in the clock", "Short ones count as missing cells. No lag crosses a long one."
        )
        gaps = health.gaps.nlargest(1000, "absent").iloc[:, int(len(data.cases) == 1) :]
        titles = {"before": "Last row before", "after": "First row after", "absent": "Steps absent"}
        table(gaps.rename(columns=titles), dict.fromkeys(titles.values(), UNCHANGED))
    if health.classes:
        noun = "rows" if data.labels is None else "cases"
        show(balance_figure(data.name, health.classes, noun), "balance", caption="Class balance")


def _some(name: str, noun: str, options: list[str], usual: int, most: int) -> list[str]:
    """A choice among many, which is the first few until the user makes one."""
    count = f"All {len(options)}" if len(options) <= usual else f"First {usual} of {len(options):,}"
    looks = {"max_selections": most, "placeholder": f"{count} {noun}", **QUIET}
    return several(noun.capitalize(), name, options, **looks) or options[:usual]
