"""The page's controls, which together say what to analyse and how."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from calo_core.causal.diagnosis import RATES
from calo_core.causal.discovery import discover
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import ADJUSTMENTS
from calo_core.causal.methods.registry import METHODS, method_of
from calo_core.data.dataset import Dataset
from calo_core.figures.causal.findings import scope_text
from calo_core.ui.cache import cached
from calo_core.ui.causal.knowledge import IN_USE, known
from calo_core.ui.causal.knowledge_panel import knowledge_control
from calo_core.ui.state import kept, remember, set_page_scope
from calo_core.ui.work import computed

Result = TypeVar("Result")
_BACKGROUND_SECONDS = 3  # the guess can be short by a factor of three
_METHODS = {name: METHODS[name].label for name in ("te", "net-te", "var")}
_ESTIMATORS = {"gaussian": "Gaussian", "binned": "Binned", "ksg": "Nearest neighbours (KSG)"}
_METHOD_HELP = (
    "**Tested links** allow for the other channels, find each delay and limit chance links. "
    "**Net transfer entropy** is the CaLoNet paper's pairwise measure, with no test. "
    "**Granger** is the classical linear test, on the data as they are."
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

    def graph(self) -> CausalGraph | None:
        return self.result("graph", partial(discover, self.data, **self.options), runs=1)

    def result(
        self, purpose: str, task: Callable[..., Result], runs: int, variant: Hashable = None
    ) -> Result | None:
        """Of a task that costs about `runs` graphs; None while it runs in the background."""
        slow = runs * self.seconds > _BACKGROUND_SECONDS
        return computed(purpose, (self.key, variant), task, background=slow)


def analysis_controls(data: Dataset) -> Analysis:
    method = st.segmented_control(
        "Method",
        list(_METHODS),
        format_func=_METHODS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **kept("graph.method", "te", among=_METHODS),
    )
    selection = _selection(data)
    key = "selection", data.digest, repr(selection)
    chosen = cached(key, lambda: data.select(**selection)) if selection else data
    knowledge_control(data, chosen.channels)
    with st.popover("Settings", icon=":material/tune:"):
        st.caption(_METHOD_HELP)
        options = _net_settings() if method == "net-te" else _tested_settings(method)
    if knowledge := known(chosen):
        options["knowledge"] = knowledge.as_dict()
    set_page_scope(scope_text(chosen, selection, options))
    return Analysis(chosen, {"method": method, **options}, selection)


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


def rate_control(name: str, help: str) -> Any:
    return st.select_slider(
        "Chance links allowed",
        RATES,
        format_func=lambda rate: f"{rate * 100:g}%",
        help=help,
        **kept(name, 0.05),
    )


def _selection(data: Dataset) -> dict[str, Any]:
    cases: list[int] | None = None
    with st.popover(
        "Channels and cases" if len(data.cases) > 1 else "Channels", icon=":material/filter_list:"
    ):
        channels = st.multiselect(
            "Channels",
            data.channels,
            placeholder="All channels",
            help="Links are judged given the chosen channels only.",
            width=380,
            **kept("graph.channels", [], among=data.channels),
        )
        if len(data.cases) > 1:
            cases = _cases(data)
    if len(channels) == 1:
        st.caption("Choose a second channel. Until then, all are shown.")
    # A channel by which the steps are chosen has to be there.
    wanted = {*channels, *(what for what, *_ in known(data).when)}
    names = [name for name in data.channels if name in wanted] if len(channels) > 1 else None
    return {name: value for name, value in (("channels", names), ("cases", cases)) if value}


def _cases(data: Dataset) -> list[int] | None:
    scopes = ["All cases", *(["One class"] if data.labels is not None else []), "One case"]
    scope = st.segmented_control(
        "Cases", scopes, required=True, **kept("graph.scope", scopes[0], among=scopes)
    )
    if scope == "One class" and data.labels is not None:
        labels = data.labels.astype(str).tolist()
        classes = sorted(set(labels))
        label = st.selectbox("Class", classes, **kept("graph.class", classes[0], among=classes))
        return [case for case, other in enumerate(labels) if other == label]
    if scope == "One case":

        def describe(case: int) -> str:
            label = "" if data.labels is None else f" · {data.labels[case]}"
            return data.case_name(case) + label

        numbers = range(len(data.cases))
        choice = kept("graph.case", 0, among=numbers)
        return [st.selectbox("Case", numbers, format_func=describe, **choice)]
    return None


def _tested_settings(method: str | None) -> dict[str, Any]:
    options: dict[str, Any] = {
        "max_lag": st.number_input(
            "Maximum lag, in steps",
            min_value=1,
            value=None,
            step=1,
            placeholder="Chosen from the data",
            help="The longest delay to look for.",
            **kept("graph.max_lag", None),
        ),
        "alpha": rate_control(
            "graph.alpha", "The test's false discovery rate. It does not cover unmeasured causes."
        ),
    }
    if method == "te":
        help = "Gaussian is exact and quick. The others assume less, and are tested on surrogates."
        options |= _estimator("graph.te", "gaussian", help)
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
        options["binning"] = st.selectbox(
            "Binning",
            list(binnings),
            format_func=binnings.__getitem__,
            help="The paper's authors used 50 bins of equal width.",
            **kept("graph.net.binning", "frequency"),
        )
    options["max_lag"] = st.number_input(
        "Maximum lag, in steps",
        1,
        100,
        help="The paper uses 1. With more, each pair shows its strongest lag.",
        **kept("graph.net.max_lag", 1),
    )
    options["history"] = st.number_input(
        "Target history, in steps",
        1,
        20,
        help="How much of the target's own past is allowed for.",
        **kept("graph.net.history", 1),
    )
    return options


def _estimator(name: str, default: str, help: str) -> dict[str, Any]:
    estimator = st.selectbox(
        "Estimator",
        list(_ESTIMATORS),
        format_func=_ESTIMATORS.__getitem__,
        help=help,
        **kept(f"{name}.estimator", default),
    )
    options: dict[str, Any] = {} if estimator == default else {"estimator": estimator}
    if estimator == "binned":
        help = "More bins see finer shapes, and need far more data."
        options["bins"] = st.number_input("Bins", 2, 100, help=help, **kept(f"{name}.bins", 4))
    if estimator == "ksg":
        help = "More neighbours give a steadier, smoother estimate."
        choice = kept(f"{name}.neighbors", 4)
        options["neighbors"] = st.number_input("Neighbours", 1, 50, help=help, **choice)
    return options
