"""aeon's critical-difference diagram and pairwise scatter, as figures of ours.

aeon draws them with Matplotlib, so their images need no browser.
"""

import base64
import io
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import plotly.graph_objects as go

from calo_core.base.names import short_names
from calo_core.evaluate.bench.comparison import Comparison
from calo_core.figures.figure import IMAGES, Figure
from calo_core.figures.theme import BLUE, GREY, RED

# Users' names are not TeX, and the same results should give the same files.
_STYLE: Any = {"text.parse_math": False, "text.usetex": False, "svg.hashsalt": "calo"}
_LONGEST = 32
_PIXELS_AN_INCH = 80


def critical_difference_figure(comparison: Comparison, ours: list[str]) -> Figure | None:
    """None for fewer than three methods, or two data sets, with complete results."""
    ranked = comparison.ranked
    if ranked.shape[1] < 3 or len(ranked) < 2:
        return None

    def draw() -> Any:
        from aeon.visualisation import plot_critical_difference

        labels = short_names(ranked.columns, _LONGEST)
        return plot_critical_difference(
            ranked.to_numpy(),
            labels,
            {label: BLUE for name, label in zip(ranked, labels, strict=True) if name in ours},
            lower_better=comparison.lower_is_better,
            width=9,
        )[0]

    title = f"Mean rank by {comparison.measure} on {len(ranked)} data sets"
    return _figure(title, draw, comparison.ranks.reset_index())


def scatter_figure(comparison: Comparison, first: str, second: str) -> Figure:
    both = comparison.scores[[first, second]].dropna()

    def draw() -> Any:
        from aeon.visualisation import plot_pairwise_scatter

        drawing, axes = plot_pairwise_scatter(
            *both.to_numpy().T,
            *short_names((first, second), _LONGEST),
            metric=comparison.measure,
            lower_better=comparison.lower_is_better,
            # Its own p-values are one-sided and uncorrected, and would contradict our table's.
            statistic_tests=False,
            figsize=(6.5, 6.5),
            color_palette=[RED, GREY, BLUE],
        )
        # Its note on the medians would cover an axis title, and its frame half of a perfect score.
        axes.artists[0].set_visible(False)
        axes.set_title("A point is a data set. Dashed lines are medians.", fontsize=10, pad=10)
        for points in axes.collections:
            points.set_clip_on(False)
        return drawing

    return _figure(f"{first} against {second}", draw, both.reset_index(allow_duplicates=True))


def _figure(title: str, draw: Callable[[], Any], table: Any) -> Figure:
    @cache
    def image(suffix: str) -> tuple[bytes, float]:
        """The file, and the drawing's height in inches."""
        import matplotlib.pyplot as plt

        with plt.rc_context(_STYLE), warnings.catch_warnings():
            # They concern ties, which the figure shows, and letters that the font lacks.
            warnings.simplefilter("ignore")
            drawing, file = draw(), io.BytesIO()
            try:
                drawing.savefig(file, format=suffix, dpi=200, bbox_inches="tight")
            finally:
                plt.close(drawing)
        return file.getvalue(), drawing.get_figheight()

    def plot() -> go.Figure:
        svg, inches = image("svg")
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
        place = {"x": 0.5, "y": 0.5, "sizex": 1, "sizey": 1, "xanchor": "center"}
        hidden = {"visible": False, "fixedrange": True}
        layout = {"xaxis": hidden, "yaxis": hidden, "height": int(inches * _PIXELS_AN_INCH) + 50}
        return go.Figure(
            layout={"images": [{"source": source, "yanchor": "middle", **place}], **layout}
        )

    files = {suffix: partial(lambda suffix: image(suffix)[0], suffix) for suffix in IMAGES}
    return Figure(title, plot, table, dict(files))
