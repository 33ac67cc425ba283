"""Looking at the data: one case, the classes, and its health."""

import numpy as np
import streamlit as st

from calo_core.data.dataset import Dataset
from calo_core.data.health import Health
from calo_core.data.preparation import clock_of
from calo_core.figures.data.classes import balance_figure, means_figure, side_by_side_figure
from calo_core.figures.data.series import BUCKETS, case_figure, case_title
from calo_core.figures.theme import PALETTE
from calo_core.ui.cache import cached
from calo_core.ui.export import show
from calo_core.ui.state import kept, recall, remember
from calo_core.ui.text import subhead

_MOST_CHANNELS = 30
_VIEWS = {"Means": means_figure, "Side by side": side_by_side_figure}


def series_tab(data: Dataset) -> None:
    cases = range(len(data.cases))
    with st.container(horizontal=True, vertical_alignment="center"):
        case = 0
        if len(cases) > 1:
            titles = cached(("titles", data.digest), lambda: [case_title(data, c) for c in cases])
            case = st.selectbox(
                "Case",
                cases,
                format_func=lambda case: f"Case {titles[case]}",
                label_visibility="collapsed",
                **kept("data.case", 0, among=cases),
            )
        channels = _some("data.channels", "channels", data.channels, 16, _MOST_CHANNELS)
        length = data.cases[case].shape[1]
        low, high = recall("data.spans", {}).get(str(case), (0, length))
        if high - low < length:
            st.button(
                "Zoom out", icon=":material/zoom_out:", on_click=remember, args=("data.spans", {})
            )

    key = "series" if high - low == length else f"series-{low}-{high}"
    figure = case_figure(data, case, channels, (low, high))
    if high - low <= 2 * BUCKETS:
        show(figure, key, caption="Drag to zoom all channels. Double-click to go back.")
        return

    # The browser has only the peaks of a long series, so a zoom is drawn anew from the data.
    def zoom() -> None:
        for box in st.session_state[f"plot-{key}"].selection.box[-1:]:
            times = clock_of(data, case)
            ends = np.sort(np.array(box["x"], "M8[us]" if times.dtype.kind == "M" else float))
            first, last = np.searchsorted(times, ends).tolist()
            remember("data.spans", {str(case): [max(first - 1, 0), min(last + 1, length)]})

    figure.plot.update_layout(dragmode="select", selectdirection="h")  # type: ignore[union-attr]
    caption = f"{high - low:,} steps, thinned with every peak kept. Drag to zoom in on the detail."
    show(figure, key, caption=caption, on_select=zoom, selection_mode="box")


def classes_tab(data: Dataset, health: Health) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        view = st.segmented_control(
            "View",
            list(_VIEWS),
            required=True,
            label_visibility="collapsed",
            **kept("data.view", "Means", among=_VIEWS),
        )
        classes = _some("data.classes", "classes", list(health.classes), 4, len(PALETTE))
        channels = _some("data.class_channels", "channels", data.channels, 6, 12)
    caption = {
        "Means": "Each class's mean, in a band of one standard deviation.",
        "Side by side": "Up to five cases of each class, on one scale.",
    }
    show(_VIEWS[view](data, classes, channels), "classes", caption=caption[view])


def health_tab(data: Dataset, health: Health) -> None:
    if not health.findings:
        subhead("Nothing is wrong", "No gaps, no missing cells, no constant or copied channels.")
    number = st.column_config.NumberColumn(format="%.5g")
    st.dataframe(
        health.channels.loc[:, (health.channels != "").any()].rename(columns=str.capitalize),
        hide_index=True,
        column_order=["Channel", "Unit", "Problem", "Missing", "Min", "Mean", "Max"],
        column_config={
            "Missing": st.column_config.ProgressColumn(format="percent", min_value=0, max_value=1),
            **dict.fromkeys(("Min", "Mean", "Max"), number),
        },
    )
    if len(health.gaps):
        subhead(
            "Gaps in the clock", "Short ones count as missing cells. No lag crosses a long one."
        )
        gaps = health.gaps.nlargest(1000, "absent")
        titles = {"case": "Case", "before": "Last row before", "after": "First row after"}
        st.dataframe(
            gaps.iloc[:, int(len(data.cases) == 1) :].rename(
                columns=titles | {"absent": "Steps absent"}
            ),
            hide_index=True,
        )
    if health.classes:
        noun = "rows" if data.labels is None else "cases"
        show(balance_figure(data.name, health.classes, noun), "balance", caption="Class balance")


def _some(name: str, noun: str, options: list[str], usual: int, most: int) -> list[str]:
    """A choice among many, which is the first few until the user makes one."""
    count = f"All {len(options)}" if len(options) <= usual else f"First {usual} of {len(options):,}"
    chosen = st.multiselect(
        noun.capitalize(),
        options,
        max_selections=most,
        placeholder=f"{count} {noun}",
        label_visibility="collapsed",
        **kept(name, [], among=options),
    )
    return chosen or options[:usual]
