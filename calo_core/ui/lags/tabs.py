"""The views under the attention."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.causal.discovery import discover
from calo_core.causal.graph import CausalGraph
from calo_core.causal.wording import chance
from calo_core.figures.causal.matrix import matrix_figure
from calo_core.figures.figure import Figure
from calo_core.questions.lags.captions import step_names
from calo_core.questions.lags.figures import forecast_figure, forecast_sentence
from calo_core.questions.lags.rivals import agreement_sentence, agreement_table, side_by_side_figure
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show, show_beside
from calo_core.ui.state import kept
from calo_core.ui.text import escaped, subhead
from calo_core.ui.widgets import bar, labelled, table

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

_RIVALS = {"te": "Transfer entropy", "var": "VAR"}
_MOST_STOPS = 2000


def channels_tab(sat: "Sat", key: object) -> None:
    step = None
    if not st.toggle("Average over all steps", **kept("lags.average", True)):
        stops = range(0, len(sat.steps), len(sat.steps) // _MOST_STOPS + 1)
        step = st.select_slider(
            "At", **labelled(step_names(sat, stops)), **kept("lags.at", 0, among=stops)
        )
    title = "Attention between channels" + (
        "" if step is None else f" at {step_names(sat, [step])[step]}"
    )
    shares = cached(("channels", key, step), lambda: sat.variable_attention(step))
    figure = matrix_figure(shares, sat.graph.channels, title, "share", shares >= 0.005)
    show(figure.captioned(), "channels")
    st.caption("Each source's share of a target's forecast. The diagonal is its own past.")


def delays_table(delays: pd.DataFrame | None, links: int) -> None:
    if delays is None:
        st.info("The paper's model has the same lags for all links. Choose SAT to see delays.")
    elif delays.empty:
        st.info("No link passed the test, so there is no delay to follow.")
    else:
        sure = delays.confidence.map(chance)
        table(delays[["source", "target"]].assign(confidence=sure, delay=delays.delay))
        if links > len(delays):
            st.caption(f"The strongest {len(delays)} of {links:,} links. Choose others above.")


def causation_tab(sat: "Sat") -> None:
    steps = "the steps it trained on" if sat.graph.alpha is None else "held-out steps"
    st.caption(
        f"The information that a target's forecast loses, on {steps}, when a source is masked. "
        "Scaling makes the strongest pair 1 even on noise, so it is no test."
    )

    def matrix(title: str, unit: str, scale: bool) -> Figure:
        values = sat.causation(scale=scale).round(3)
        return matrix_figure(values, sat.graph.channels, title, unit).captioned()

    show_beside(
        causation=matrix("Granger index by masking, in bits", "bits", False),
        scaled=matrix("Scaled from 0 to 1, as in the paper", "× the strongest", True),
    )


def forecast_tab(sat: "Sat", source: str, target: str) -> None:
    if sat.graph.alpha is None:
        st.info("The paper's model holds out no steps. Choose SAT to see forecasts.")
        return
    forecasts, errors = sat.forecasts(source, target), sat.held_out_errors().set_index("channel")
    start, trained = errors.loc[target]
    subhead(
        forecast_sentence(forecasts, source),
        "One step ahead, from the past alone, with weights that were fitted on other steps. For "
        f"{channel_label(target)}, the mean squared error is {trained:.3g}, and {start:.3g} at "
        "fixed delays.",
    )
    figure = forecast_figure(forecasts, source, target)
    show(figure, "forecast", caption="The stretch where the source matters most")


def rival_graphs(analysis: Analysis, graph: CausalGraph) -> dict[str, CausalGraph] | None:
    """SAT's graph and those of the other methods; None while one runs in the background."""
    graphs = {"SAT" if graph.alpha else "SAT (paper)": graph}
    for method, name in _RIVALS.items():
        options = {key: value for key, value in analysis.options.items() if key != "device"}
        options["method"] = method
        task = partial(discover, analysis.data, **options)
        try:
            rival = replace(analysis, options=options).result(f"rival {method}", task, runs=1)
        except CaloError as error:
            st.caption(f"{name} is left out. {escaped(error)}")
            continue
        if rival is None:
            return None
        graphs[name] = rival
    return graphs


def methods_tab(analysis: Analysis, graph: CausalGraph) -> None:
    if not (graphs := rival_graphs(analysis, graph)):
        return
    detail = "SAT and transfer entropy read the same adjusted data. VAR reads them as they are."
    subhead(agreement_sentence(graphs), detail)
    show(side_by_side_figure(graphs).captioned(), "methods")
    if len(links := agreement_table(graphs)):
        delays = {name: links[f"{name}: delay"] for name in graphs}
        reported = bar(f"%d of {len(graphs)}", len(graphs), "Reported by")
        table(
            links[["source", "target", *graphs, "methods"]].assign(**delays), {"methods": reported}
        )
