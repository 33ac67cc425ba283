"""The views under the graph."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.causal.discovery import discover
from calo_core.causal.graph import CausalGraph
from calo_core.figures.causal.matrix import matrix_figure
from calo_core.figures.graph.drawing import chance
from calo_core.questions.lags.captions import step_names, top_lags_sentence
from calo_core.questions.lags.figures import forecast_figure, forecast_sentence, window_figure
from calo_core.questions.lags.rivals import agreement_sentence, agreement_table, side_by_side_figure
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.state import kept
from calo_core.ui.text import escaped, fragment, subhead

if TYPE_CHECKING:
    from calo_core.sat.views import Sat

_RIVALS = {"te": "Transfer entropy", "var": "VAR"}
_MOST_ROWS = _MOST_STOPS = 2000


@fragment
def attention_tab(sat: "Sat", key: object, source: str, target: str) -> None:
    count, window = len(sat.steps), sat.graph.max_lag
    stops = range(0, count, count // _MOST_STOPS + 1)
    names = cached(("step names", key), lambda: step_names(sat, stops))
    left, right = st.columns(2, gap="large")
    with left:
        controls = st.columns([2, 1], gap="medium")
        step = controls[0].select_slider(
            "Time", stops, format_func=lambda stop: names.get(stop, ""),
            **kept("lags.step", stops[len(stops) // 2], among=stops),
        )  # fmt: skip
        k, marked = 1, sat.k if sat.graph.alpha is None else min(sat.k, 3)
        if window > 1:
            k = controls[1].slider(
                "k", 1, window, help=f"How many lags to list. The paper keeps {sat.k}.",
                **kept(f"lags.k.{sat.graph.method}", marked, among=range(1, window + 1)),
            )  # fmt: skip
        if sat.graph.alpha is None or sat.has_head(source, target):
            st.markdown(escaped(top_lags_sentence(sat, source, target, step, k)))
            figure = window_figure(sat, source, target, step, k)
            show(figure, "attention", caption=figure.title)
        else:
            st.info("No attention follows a link within one step, or into an on/off channel.")
    with right:
        whole = st.toggle("Average over all steps", **kept("lags.average", True))
        at = None if whole else step
        title = "Attention between channels" + ("" if whole else f" at {names[step]}")
        shares = cached(("channels", key, at), lambda: sat.variable_attention(at))
        figure = matrix_figure(shares, sat.graph.channels, title, "share", shares >= 0.005)
        show(figure, "channels", caption=title)
        st.caption("Each source's share of a target's forecast. The diagonal is its own past.")


def delays_tab(table: pd.DataFrame | None, links: int) -> None:
    if table is None:
        st.info("The paper's model has the same lags for all links. Choose SAT to see delays.")
    elif table.empty:
        st.info("No link passed the test, so there is no delay to follow.")
    else:
        columns = table[["source", "target", "delay"]].rename(columns=str.capitalize)
        columns["Sure"] = table.confidence.map(chance)
        st.dataframe(columns, hide_index=True, height=min(400, 35 * len(table) + 38))
        if links > len(table):
            st.caption(f"The strongest {len(table)} of {links:,} links. Choose others above.")


def causation_tab(sat: "Sat") -> None:
    channels, own = sat.graph.channels, sat.graph.alpha is not None
    steps = "held-out steps" if own else "the steps it trained on"
    st.caption(
        f"The information that a target's forecast loses, on {steps}, when a source is masked. "
        "Scaling makes the strongest pair 1 even on noise, so it is no test."
    )
    titles = "Granger index by masking, in bits", "Scaled from 0 to 1, as in the paper"
    for column, title, scale in zip(st.columns(2, gap="large"), titles, (False, True), strict=True):
        matrix = sat.causation(scale=scale).round(3)
        figure = matrix_figure(matrix, channels, title, "× the strongest" if scale else "bits")
        with column:
            show(figure, "scaled" if scale else "causation", caption=title)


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
    graphs = {"SAT" if graph.method == "sat" else "SAT (paper)": graph}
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


def methods_tab(graphs: dict[str, CausalGraph]) -> None:
    subhead(
        agreement_sentence(graphs),
        "SAT and transfer entropy read the same adjusted data. VAR reads them as they are.",
    )
    figure = side_by_side_figure(graphs)
    show(figure, "methods", caption=figure.title)
    table = agreement_table(graphs).head(_MOST_ROWS)
    delays = {name: table[f"{name}: delay"] for name in graphs}
    table = table[["source", "target", *graphs, "methods"]].assign(**delays)
    agreement = st.column_config.ProgressColumn(
        "Reported by", format=f"%d of {len(graphs)}", max_value=len(graphs), color="blue"
    )
    if len(table):
        st.dataframe(
            table,
            hide_index=True,
            height=min(400, 36 * len(table) + 38),
            column_config={"source": "Source", "target": "Target", "methods": agreement},
        )
