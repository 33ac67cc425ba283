"""The true links: those of a simulation or an example, or an uploaded list."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.data.link_lists import lags_in_steps
from calo_core.data.simulator import System
from calo_core.evaluate.sat_table import SYSTEMS, aurocs
from calo_core.evaluate.truth import read_truth, score_graph
from calo_core.questions.lags.rivals import causation_figure, curve_figure, scores_table
from calo_core.runs.uploads import upload_path
from calo_core.ui.cache import cached
from calo_core.ui.export import show_beside, show_kept
from calo_core.ui.state import recall, remember, workspace
from calo_core.ui.text import escaped, problems_shown
from calo_core.ui.widgets import halves, row, table
from calo_core.ui.work import computed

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
        with row():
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
    sat, *_ = graphs
    show_beside(
        **{
            key: causation_figure(name, graphs[name], score_graph(graphs[name], truth.links))
            for key, name in {"matrix-sat": sat, "matrix-var": "VAR"}.items()
            if name in graphs
        }
    )


def _papers_aurocs(variables: int, method: str) -> np.ndarray | None:
    """(systems, 2): those of the method and of VAR; None while they are worked out."""
    task = partial(aurocs, variables, (method, "var"))
    return computed("paper's table", (variables, method), task, background=method != "sat")


def typical_system() -> System:
    """Of the paper's set-up, the one on which SAT and VAR come nearest to their mean AUROCs."""
    scores = _papers_aurocs(System().variables, "sat")
    assert scores is not None
    return System(
        seed=int(np.nanargmin(np.square(scores - np.nanmean(scores, axis=0)).sum(axis=1)))
    )


def papers_result(system: System, method: str) -> tuple[str, str] | None:
    """A headline and its detail, from a row of the paper's Table 1; None while that is made."""
    if (scores := _papers_aurocs(system.variables, method)) is None:
        return None
    name, means = "SAT" if method == "sat" else "The paper's algorithm", np.nanmean(scores, axis=0)
    return (
        f"{name} ranks the true links with an AUROC of {means[0]:.2f}, and VAR with {means[1]:.2f}",
        f"Means over {SYSTEMS} such systems, as in the paper; 0.5 is chance. One is shown here. "
        "It is too short for most links to pass a test.",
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
        for column, curve in zip(halves(), ("roc", "precision"), strict=True):
            with column:
                show_kept(curve, key, partial(curve_figure, scores, roc=curve == "roc"))
    left, right = halves()
    with left:
        st.caption("F1 and the dots are at each method's own decision. Self-links don't count.")
        formats = {"AUROC": "%.3f", "F1": "%.2f", "Right lag": "percent"}
        table(scores_table(scores).round({"Right lag": 2}), formats, placeholder="–")
    with right:
        st.caption(f"The links that {name} found, missed or got wrong")
        table(first.links())
