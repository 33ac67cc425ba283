"""`plot`: from any result to its Plotly figure, for notebooks and papers."""

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import plotly.graph_objects as go

from calo_core.base.errors import CaloError, require_choice
from calo_core.data.loading import load
from calo_core.figures.chart import chart
from calo_core.figures.figure import Figure
from calo_core.figures.theme import named_axis, plain

# By the result's class, each view's function. Their modules are imported on use: some load torch.
_VIEWS = {
    "Dataset": {"series": "questions.plotting.series_figure"},
    "CausalGraph": {
        "graph": "figures.graph.network.graph_figure",
        "matrix": "figures.causal.matrix.links_matrix_figure",
        "drivers": "questions.drivers.figures.ranking_figure",
    },
    "LinkEvidence": {"response": "figures.causal.link.response_figure"},
    "Stability": {"matrix": "questions.stability.answer.stability_figure"},
    "SelfCheck": {"counts": "questions.self_check.answer.self_check_figure"},
    "PeriodGraphs": {"links": "questions.periods.figures.link_time_figure"},
    "Contrast": {"graphs": "questions.contrast.figures.contrast_figure"},
    "Effects": {
        "responses": "questions.effects.figures.responses_figure",
        "paths": "questions.effects.figures.paths_figure",
    },
    "Impact": {
        "impact": "questions.impact.answer.impact_figure",
        "placebos": "questions.impact.answer.placebos_figure",
    },
    "Forecast": {"fans": "questions.forecast.answer.fans_figure"},
    "DataFrame": {"shares": "questions.variation.figures.shares_figure"},
    "Forecasts": {"forecast": "questions.variation.figures.forecast_figure"},
    "SpectralLinks": {
        "spectra": "questions.spectra.figures.spectra_figure",
        "spectrum": "questions.spectra.figures.spectrum_figure",
    },
    "RootCauses": {
        "predictions": "questions.root_causes.timelines.prediction_figure",
        "onsets": "questions.root_causes.timelines.onset_figure",
        "spread": "questions.root_causes.spread.spread_figure",
    },
    "Sat": {
        "delay": "questions.lags.figures.delay_figure",
        "lags": "questions.lags.figures.lag_check_figure",
    },
    "GraphScore": {"roc": "questions.plotting.roc_figure"},
    "Run": {"confusion": "questions.plotting.run_figure"},
    "Grid": {"scores": "questions.plotting.grid_figure"},
    "ndarray": {"maps": "questions.plotting.maps_figure"},
}


def plot(result: Any, view: str | None = None, **keywords: Any) -> go.Figure:
    """A result as the dashboard draws it, with a title and in the colours for print.

    Args:
        result: What a function of `calo_core` returned.
        view: Which of its figures; by default the first. docs/python.md lists them.
        keywords: What that view needs, such as `target="Town flow"`.

    Example:
        calo.plot(calo.discover("River catchment"), threshold=0.05).write_html("graph.html")
    """
    if not (views := _VIEWS.get(type(result).__name__)):
        raise CaloError(f"There is no figure of a {type(result).__name__}.")
    require_choice("view", view := view or next(iter(views)), views)
    module, _, name = views[view].rpartition(".")
    draw: Callable[..., Figure] = getattr(import_module(f"calo_core.{module}"), name)
    try:
        signature(draw).bind(result, **keywords)
    except TypeError as error:
        takes = ", ".join(list(signature(draw).parameters)[1:]) or "no keyword"
        raise CaloError(f"The view {view!r} takes {takes}: {error}.") from None
    return draw(result, **keywords).plotly()


def series_figure(data: Any, case: int = 0, channels: list[str] | None = None) -> Figure:
    from calo_core.figures.data.series import case_figure

    return case_figure(data, case, channels or data.channels[:16])


def roc_figure(score: Any) -> Figure:
    from calo_core.questions.lags.rivals import curve_figure

    return curve_figure({"AUROC": score}, roc=True)


def run_figure(run: Any) -> Figure:
    from calo_core.figures.train.training import outcome_figure

    return outcome_figure(run.record)


def grid_figure(grid: Any, measure: str | None = None) -> Figure:
    scores = grid.table(measure := grid.measure(measure))
    names = list(map(str, scores.index))
    dots = [go.Scatter(x=scores[name], mode="markers", name=plain(name)) for name in scores]
    plot = chart(dots, 100 + 26 * len(names), str(measure), named_axis(names, ""))
    return Figure(f"Each method's {measure}", plot, scores.reset_index())


def maps_figure(maps: np.ndarray, data: Any) -> Figure:
    """Those of `grad_cam`, under the cases of `data` that they explain."""
    from calo_core.figures.explain.heatmaps import Frame, Panel, comparison_figure

    data = load(data)
    if maps.ndim != 3 or len(maps) != len(data.cases):
        raise CaloError("Give the maps of grad_cam, and as data the cases that they explain.")
    panels = [
        Panel([f"Case {data.case_name(number)}"], case, maps[number, :, : case.shape[1]], {})
        for number, case in enumerate(data.cases[:12])
    ]
    return comparison_figure(panels, Frame.of(data), "Evidence for each case's class")
