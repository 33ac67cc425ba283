"""The true links: those of a simulation or an example, or an uploaded list."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.data.link_lists import lags_in_steps
from calo_core.data.simulator import System
from calo_core.evaluate.sat_table import SYSTEMS, mean_aurocs
from calo_core.evaluate.truth import read_truth, score_graph
from calo_core.questions.lags.rivals import causation_figure, curve_figure, scores_table
from calo_core.runs.uploads import upload_path
from calo_core.ui.cache import cached
from calo_core.ui.export import show
from calo_core.ui.state import recall, remember, workspace
from calo_core.ui.text import escaped, problems_shown
from calo_core.ui.work import computed

_MOST_ROWS = 2000
_FORMAT = (
    "A CSV with a row for each link, under the headings source, target and, if known, lag: "
    "in steps, or with its unit, as in 45 min. "
    "A matrix with the channels' names along both edges, sources in rows, works too."
)


@dataclass(frozen=True)
class Truth:
    links: pd.DataFrame
    upload: str | None
    """Where they came from, unless with the data."""


def current_truth(data: Dataset) -> Truth | None:
    upload = recall("lags.truth")
    if upload and upload_path(upload).exists():
        key = "truth", upload, tuple(data.channels)
        return Truth(cached(key, lambda: read_truth(upload_path(upload), data.channels)), upload)
    return None if data.truth is None else Truth(data.truth, None)


def truth_upload(data: Dataset, truth: Truth | None) -> None:
    if truth and truth.upload:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(f"The true links are from {escaped(upload_path(truth.upload).name)}.")
            st.button("Forget them", on_click=remember, args=("lags.truth", None))
        return
    place = st.expander("Score against a file of links instead") if truth else st.container()
    with place, problems_shown():
        st.caption(_FORMAT if truth else f"Upload the true links, or simulate a system. {_FORMAT}")
        if file := st.file_uploader("True links", label_visibility="collapsed", max_upload_size=50):
            upload = workspace().store(file.name, file.getvalue())
            lags_in_steps(read_truth(upload_path(upload), data.channels), data.step)
            remember("lags.truth", upload)
            st.rerun()


def ranking_view(graphs: dict[str, CausalGraph], truth: Truth) -> None:
    """As the paper shows it: the causation matrix, beside VAR's."""
    names = [name for name in graphs if name != "Transfer entropy"]
    for column, name in zip(st.columns(2, gap="large"), names, strict=False):
        figure = causation_figure(name, graphs[name], score_graph(graphs[name], truth.links))
        with column:
            show(figure, "matrix-var" if name == "VAR" else "matrix-sat", caption=figure.title)


def papers_result(system: System, method: str) -> tuple[str, str] | None:
    """A headline and its detail, from a row of the paper's Table 1; None while that is made."""
    task = partial(mean_aurocs, system.variables, (method, "var"))
    key = "paper's table", system.variables, method
    if (means := computed("paper's table", key, task, background=method != "sat")) is None:
        return None
    name = "SAT" if method == "sat" else "The paper's algorithm"
    return (
        f"{name} ranks the true links with an AUROC of {means[0]:.2f}, and VAR with {means[1]:.2f}",
        f"Means over {SYSTEMS} such systems, as in the paper; 0.5 is chance. One is shown here.",
    )


def truth_scores(graphs: dict[str, CausalGraph], truth: Truth, key: object) -> None:
    key = key, truth.upload, tuple(graphs)
    scores = cached(
        ("truth scores", key),
        lambda: {name: score_graph(graph, truth.links) for name, graph in graphs.items()},
    )
    name, first = next(iter(scores.items()))
    if pd.isna(first.auroc):
        st.info("Curves need at least one pair of channels with a link, and one without.")
    else:
        for column, roc in zip(st.columns(2, gap="large"), (True, False), strict=True):
            figure = cached(("curves", key, roc), partial(curve_figure, scores, roc=roc))
            with column:
                show(figure, "roc" if roc else "precision", caption=figure.title)
    left, right = st.columns(2, gap="large")
    with left:
        st.caption("F1 and the dots are at each method's own decision. Self-links don't count.")
        formats = {"AUROC": "%.3f", "F1": "%.2f", "Right lag": "percent"}
        config = {
            name: st.column_config.NumberColumn(format=form) for name, form in formats.items()
        }
        st.dataframe(
            scores_table(scores).round({"Right lag": 2}),
            hide_index=True,
            column_config=config,
            placeholder="–",
        )
    with right:
        st.caption(f"The links that {name} found, missed or got wrong")
        links = first.links().head(_MOST_ROWS).rename(columns=str.capitalize)
        st.dataframe(
            links,
            hide_index=True,
            height=min(300, 36 * len(links) + 38),
            column_config={"Score": st.column_config.NumberColumn(format="%.3f")},
        )
