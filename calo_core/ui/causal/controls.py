"""The page's controls, which together say what to analyse and how."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import streamlit as st

from calo_core.base.errors import CaloError
from calo_core.causal.diagnosis import RATES
from calo_core.causal.discovery import discover, modelled
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import ADJUSTMENTS
from calo_core.causal.methods.registry import METHODS, method_of
from calo_core.data.dataset import Dataset
from calo_core.figures.causal.findings import scope_text
from calo_core.figures.data.series import case_title
from calo_core.questions.question import Question
from calo_core.ui.cache import cached
from calo_core.ui.causal.knowledge import IN_USE, known
from calo_core.ui.causal.knowledge_panel import knowledge_control
from calo_core.ui.data.upload import open_question
from calo_core.ui.state import kept, remember, set_page_scope
from calo_core.ui.text import duration, headline, notes
from calo_core.ui.widgets import labelled, menu, number, select, several, switch
from calo_core.ui.work import computed, has_stopped

Result = TypeVar("Result")
_BACKGROUND_SECONDS = 3  # the guess can be short by a factor of three
_METHODS = {name: METHODS[name].label for name in ("te", "net-te", "var")}
_ESTIMATORS = {"gaussian": "Gaussian", "binned": "Binned", "ksg": "Nearest neighbours (KSG)"}
_METHOD_HELP = (
    "**Tested links** allow for the other channels, find each delay and limit chance links. "
    "**Net transfer entropy** is the CaLoNet paper's pairwise measure, with no test. "
    "**Granger** is the classical linear test, on the data as they are."
)


class Work(NamedTuple):
    """A page's search for links: its job's purpose, and its headlines."""

    purpose: str
    running: str
    stopped: str
    failed: str


_SEARCH = Work(
    "graph", "Looking for links", "The search for links was stopped", "No graph can be drawn"
)


@dataclass(frozen=True)
class Analysis:
    data: Dataset
    """The chosen channels of the chosen cases."""
    options: dict[str, Any]
    """Keywords of `discover`."""
    selection: dict[str, Any]
    """The keywords of `Dataset.select` that gave `data`."""

    @property
    def key(self) -> tuple[str, str]:
        return self.data.digest, repr(sorted(self.options.items()))

    @property
    def seconds(self) -> float:
        """A rough guess at how long the graph takes."""
        return method_of(self.options).seconds(self.data)

    def scope(self, question: Question) -> str:
        """What its exports must say."""
        return scope_text(self.data, self.selection, {} if question.every_step else self.options)

    def graph(self, purpose: str = "graph") -> CausalGraph | None:
        return self.result(purpose, partial(discover, self.data, **self.options), runs=1)

    def result(
        self, purpose: str, task: Callable[..., Result], runs: int, variant: Hashable = None
    ) -> Result | None:
        """Of a task that costs about `runs` graphs; None while it runs in the background."""
        slow = runs * self.seconds > _BACKGROUND_SECONDS
        return computed(purpose, (self.key, variant), task, background=slow)


def analysis_controls(data: Dataset) -> Analysis:
    selection = _selection(data)
    key = "selection", data.digest, repr(selection)
    chosen = cached(key, lambda: data.select(**selection)) if selection else data
    knowledge_control(data, chosen.channels)
    with menu("Settings", "tune"), st.container(width=480):
        method = switch("Method", "graph.method", _METHODS)
        st.caption(_METHOD_HELP)
        options = _net_settings() if METHODS[method].net else _tested_settings(method)
    return analysis_of(chosen, {"method": method, **options}, selection)


def analysis_of(data: Dataset, options: dict[str, Any], selection: dict[str, Any]) -> Analysis:
    """With what the user has stated. The page's exports then say what was chosen."""
    if knowledge := known(data):
        options = options | {"knowledge": knowledge.as_dict()}
    set_page_scope(scope_text(data, selection, options))
    return Analysis(data, options, selection)


def found_graph(analysis: Analysis, heading: Any, work: Work = _SEARCH) -> CausalGraph:
    """Until it is there, `heading` says why not, and the page ends here."""
    name, wait = analysis.data.name, f"takes roughly {duration(analysis.seconds)}"
    with st.container():
        open_question()
        try:
            graph = analysis.graph(work.purpose)
        except CaloError:
            headline(work.failed, name, heading)
            raise
    if graph is None:
        stopped = has_stopped(work.purpose)
        detail = (
            f"{name} · {'It' if stopped else 'This'} {wait}, and goes on if you leave the page."
        )
        headline(work.stopped if stopped else work.running, detail, heading)
        st.stop()
    return graph


def with_model(analysis: Analysis, graph: CausalGraph) -> CausalGraph | None:
    """The graph or, saying so, the one that answers for it. None while that is being found."""
    if graph.model:
        return graph
    if found := analysis.result("modelled", partial(modelled, analysis.data, graph), 1):
        notes(found[2])
    return found[0] if found else None


def change_settings(keywords: dict[str, Any]) -> None:
    """Set the controls to those keywords of `discover`, from a callback."""
    for keyword, value in keywords.items():
        if keyword == "skip":
            for name in value:
                remember(f"graph.adjust.{name}", False)
        elif keyword == "knowledge":
            remember(IN_USE, False)
        else:
            remember(f"graph.{keyword}", value)


def limit_controls(page: str) -> dict[str, Any]:
    """The longest delay and the share of chance links, which each page keeps for itself."""
    max_lag = number(
        "Maximum lag, in steps",
        f"{page}.max_lag",
        None,
        1,
        placeholder="Chosen from the data",
        help="The longest delay to look for.",
    )
    alpha = st.select_slider(
        "Chance links allowed",
        **labelled({rate: f"{rate * 100:g}%" for rate in RATES}),
        help="The test's false discovery rate. It does not cover unmeasured causes.",
        **kept(f"{page}.alpha", 0.05),
    )
    return {"max_lag": max_lag, "alpha": alpha}


def classes_of(data: Dataset) -> list[str]:
    if data.labels is None or data.has_numbers:
        return []
    return sorted(set(data.labels.astype(str).tolist()))


def _selection(data: Dataset) -> dict[str, Any]:
    with menu("Channels and cases" if len(data.cases) > 1 else "Channels", "filter_list"):
        help = "Links are judged given the chosen channels only."
        channels = several(
            "Channels",
            "graph.channels",
            data.channels,
            placeholder="All channels",
            help=help,
            width=380,
        )
        cases = _cases(data) if len(data.cases) > 1 else None
    if len(channels) == 1:
        st.caption("Choose a second channel. Until then, all are shown.")
    # A channel by which the steps are chosen has to be there.
    wanted = {*channels, *(what for what, *_ in known(data).when)}
    names = [name for name in data.channels if name in wanted] if len(channels) > 1 else None
    return {name: value for name, value in (("channels", names), ("cases", cases)) if value}


def _cases(data: Dataset) -> list[int] | None:
    classes, cases = classes_of(data), range(len(data.cases))
    scope = switch(
        "Cases", "graph.scope", ["All cases", *["One class"] * bool(classes), "One case"]
    )
    if scope == "One class" and data.labels is not None:
        label = select("Class", "graph.class", classes)
        return np.flatnonzero(data.labels.astype(str) == label).tolist()
    if scope == "One case":
        return [select("Case", "graph.case", {case: case_title(data, case) for case in cases})]
    return None


def _tested_settings(method: str) -> dict[str, Any]:
    options, own = limit_controls("graph"), METHODS[method].options()
    if "estimator" in own:
        help = "Gaussian is exact and quick. The others assume less, and are tested on surrogates."
        options |= _estimator("graph.te", "gaussian", help)
    if "skip" in own:
        st.caption("Adjustments, each made only where the data call for it")
        options["skip"] = tuple(
            name
            for name, label in ADJUSTMENTS.items()
            if not st.checkbox(label, **kept(f"graph.adjust.{name}", True))
        )
    return options


def _net_settings() -> dict[str, Any]:
    options = _estimator("graph.net", "binned", "How each pair's transfer entropy is estimated.")
    if "bins" in options:
        binnings = {"frequency": "Equal frequency", "width": "Equal width"}
        help = "The paper's authors used 50 bins of equal width."
        options["binning"] = select("Binning", "graph.net.binning", binnings, help=help)
    help = "The paper uses 1. With more, each pair shows its strongest lag."
    options["max_lag"] = number("Maximum lag, in steps", "graph.net.max_lag", 1, 1, 100, help=help)
    help = "How much of the target's own past is allowed for."
    history = number("Target history, in steps", "graph.net.history", 1, 1, 20, help=help)
    return options | {"history": history}


def _estimator(name: str, default: str, help: str) -> dict[str, Any]:
    estimator = select("Estimator", f"{name}.estimator", _ESTIMATORS, default, help=help)
    options: dict[str, Any] = {} if estimator == default else {"estimator": estimator}
    if estimator == "binned":
        help = "More bins see finer shapes, and need far more data."
        options["bins"] = number("Bins", f"{name}.bins", 4, 2, 100, help=help)
    if estimator == "ksg":
        help = "More neighbours give a steadier, smoother estimate."
        options["neighbors"] = number("Neighbours", f"{name}.neighbors", 4, 1, 50, help=help)
    return options
