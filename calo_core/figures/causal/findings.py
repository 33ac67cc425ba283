"""A graph in sentences, for the page, the command line and the report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from calo_core.causal.drivers import drivers_of
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import counted, listed
from calo_core.figures.graph.drawing import q_text, ranked_pairs, touching, weight
from calo_core.figures.theme import channel_label, class_name

NAMED_PAIRS = 3
METHOD_NAMES = {
    "te": "Tested transfer entropy",
    "net-te": "Net transfer entropy (untested)",
    "var": "Granger causality (VAR)",
    "sat": "Sparse Attention Transformer",
    "sat-paper": "Sparse Attention Transformer (paper)",
}


def graph_title(graph: CausalGraph, data_name: str) -> str:
    return f"{METHOD_NAMES[graph.method]} in {data_name}"


def link_sentence(graph: CausalGraph, source: str, target: str, lag: int) -> str:
    source, target = channel_label(source), channel_label(target)
    if graph.method == "net-te":
        return f"More information flows from {source} to {target} than back"
    verb = "scores highest for" if graph.alpha is None else "drives"
    return f"{source} {verb} {target} after {lag_text(lag, graph.step)}"


def main_finding(graph: CausalGraph) -> str:
    for source, target in ranked_pairs(graph.holds(), graph.scores, 1):
        lag = int(graph.lags[source, target])
        return link_sentence(graph, graph.channels[source], graph.channels[target], lag)
    return "No channel is seen to drive another"


def link_verdict(graph: CausalGraph, pair: tuple[int, int]) -> str:
    """A pair's strength and lag, and what the test made of it."""
    lag = lag_text(int(graph.lags[pair]), graph.step)
    measured = f"{weight(graph.scores[pair])} {graph.unit} after {lag}"
    if graph.alpha is None:
        return f"{measured} · not tested"
    outcome = "passed" if graph.holds()[pair] else "failed"
    return f"{measured} · {outcome} the test, {q_text(graph.q_values[pair])}"


def drivers_finding(graph: CausalGraph, target: int) -> str:
    """One channel's direct drivers, strongest first."""
    into = graph.holds() & (np.arange(len(graph.channels)) == target)
    name = channel_label(graph.channels[target])
    drivers = [
        f"{channel_label(graph.channels[pair[0]])} ({lag_text(int(graph.lags[pair]), graph.step)})"
        for pair in ranked_pairs(into, graph.scores, len(graph.channels))
    ]
    if not drivers:
        return f"No channel is seen to drive {name}"
    verb = "gets information from" if graph.alpha is None else "is driven by"
    return f"{name} {verb} {listed(drivers, 4)}"


def hidden_text(graph: CausalGraph, threshold: float, focus: int | None = None) -> str:
    """What a focus and a threshold leave out; "" if nothing."""
    wanted = touching(len(graph.channels), focus)
    held, shown = (int((graph.holds(limit) & wanted).sum()) for limit in (0, threshold))
    sentences = []
    if focus is not None:
        sentences.append(f"Only links to and from {channel_label(graph.channels[focus])}.")
    if shown < held:
        sentences.append(
            f"The threshold of {threshold:g} {graph.unit} hides {held - shown:,} of "
            f"{counted(held, 'link')}."
        )
    return " ".join(sentences)


def hidden_drivers_text(graph: CausalGraph, channel: str, threshold: float) -> str:
    """The direct drivers of `channel` that `threshold` hides; "" if none."""
    weak = drivers_of(graph, channel).query("through == '' and score <= @threshold")
    names = [
        f"{channel_label(driver.source)} ({weight(driver.score)} {graph.unit})"
        for driver in weak.itertuples()
    ]
    if not names:
        return ""
    return (
        f"{listed(names, 4)} drive{'s' * (len(names) == 1)} {channel_label(channel)}, but below "
        f"the threshold of {threshold:g} {graph.unit}."
    )


def scope_text(chosen: Dataset, selection: Mapping[str, Any]) -> str:
    """Which part of the data `chosen` is, the result of `Dataset.select(**selection)`."""
    sentences, cases = [], selection.get("cases", [])
    classes = set() if chosen.labels is None else set(chosen.labels.astype(str).tolist())
    label = classes.pop() if len(classes) == 1 else ""
    if len(cases) == 1:
        name = cases[0] + 1 if chosen.case_ids is None else chosen.case_name(0)
        sentences.append(f"Only case {name}{f' ({class_name(label)})' * bool(label)} was analysed.")
    elif cases:
        sentences.append(
            f"Only {len(cases):,} cases{f' of class {label}' * bool(label)} were analysed."
        )
    if "channels" in selection:
        sentences.append(f"Only {counted(len(chosen.channels), 'channel')} were chosen.")
    return " ".join(sentences)


def links_in_words(graph: CausalGraph, links: pd.DataFrame) -> pd.DataFrame:
    """Rows of `graph.edges()` for a reader: lags with their unit, and no empty column."""
    table = links.assign(lag=links.delay).drop(columns="delay")
    table["q_value"] = ["< 0.001" if q < 0.001 else f"{q:.3f}" for q in links.q_value]
    if graph.signs is None:
        table = table.drop(columns="effect")
    return table if graph.alpha is not None else table.drop(columns="q_value")


def link_indices(graph: CausalGraph, links: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    numbers = {name: number for number, name in enumerate(graph.channels)}
    return links.source.map(numbers).to_numpy(int), links.target.map(numbers).to_numpy(int)


def basis(graph: CausalGraph) -> str:
    """How many links there are, and what that rests on."""
    n_links = int(graph.holds().sum())
    scope = f"{counted(len(graph.channels), 'channel')}, from {counted(graph.n_samples, 'step')}"
    if graph.alpha is None:
        return (
            f"{counted(n_links, 'link')} among {scope}. None is tested, so noise draws links too."
        )
    if n_links == 0:
        return (
            f"No link passed the test among {scope}, with delays up to "
            f"{lag_text(graph.max_lag, graph.step)}. That is a normal result."
        )
    return (
        f"{counted(n_links, 'link')} among {scope}, at a false discovery rate of "
        f"{graph.alpha * 100:g}%."
    )


def same_step_sentences(pairs: pd.DataFrame) -> list[str]:
    """For the table of `same_step_pairs`; no sentence where it is empty."""
    named = [f"{pair.first} and {pair.second}" for pair in pairs.head(NAMED_PAIRS).itertuples()]
    if len(pairs) > len(named):
        named.append(counted(len(pairs) - len(named), "more pair"))
    start = "These move together within one step, too fast to tell which leads"
    return [f"{start}: {'; '.join(named)}."] if named else []
