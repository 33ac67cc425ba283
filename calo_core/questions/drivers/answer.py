"""The main drivers, or one channel's, as an answer."""

from functools import partial
from typing import Any

import pandas as pd

from calo_core.base.names import channel_label
from calo_core.base.progress import Progress
from calo_core.causal.drivers import driver_ranking, drivers_of
from calo_core.causal.graph import SURE, CausalGraph
from calo_core.causal.wording import chance, weight
from calo_core.data.dataset import Dataset
from calo_core.data.wording import counted, listed
from calo_core.figures.answer import Answer, Figures
from calo_core.figures.causal.findings import drivers_finding, hidden_text, other_ties
from calo_core.questions.drivers.figures import ranking_figure


def compute(data: Dataset, graph: CausalGraph, progress: Progress, **asked: Any) -> pd.DataFrame:
    target, threshold = asked.get("target"), asked.get("threshold", 0)
    return drivers_of(graph, target, threshold) if target else driver_ranking(graph, threshold)


def answer(table: pd.DataFrame, data: Dataset, graph: CausalGraph, **asked: Any) -> Answer:
    target, threshold = asked.get("target"), asked.get("threshold", 0)
    if target:
        return _drivers_of(table, graph, target, threshold)
    if not graph.holds(threshold).any():
        reason = "No link has a direction." if graph.undirected.any() else "There is no link."
        return Answer("There are no drivers to rank", hidden_text(graph, threshold) or reason)
    first, links = table.iloc[0], graph.edges(threshold)
    further = first.reaches - first.drives or "no"
    doubtful = (links.confidence[links.source == first.channel] < SURE).all()
    return Answer(
        f"{channel_label(first.channel)} {'may be' if doubtful else 'is'} the main driver",
        f"It drives {counted(first.drives, 'channel')} directly, and {further} more through those. "
        + hidden_text(graph, threshold)
        + " Links without a direction are not counted." * bool(graph.undirected.any()),
        figures=Figures(drivers=partial(ranking_figure, graph, threshold)),
        code=[f"print(calo.driver_ranking(graph, {threshold!r}))"],
    )


def _drivers_of(table: pd.DataFrame, graph: CausalGraph, target: str, threshold: float) -> Answer:
    row, name = graph.channels.index(target), f"Drivers of {target}"
    sentence = drivers_finding(graph, row)
    ties = [f"{tie}." for tie in other_ties(graph, row, threshold) if tie != sentence]
    shown = table[["source", "delay"]].assign(
        confidence=table.confidence.map(chance, na_action="ignore").fillna(""),
        through=table.through.replace("", "direct"),
        score=table.score,
    )
    return Answer(
        sentence,
        notes=[*_weak_drivers(graph, target, threshold), *ties],
        tables={name: table},
        worded={name: shown},
        code=[f"print(calo.drivers_of(graph, {target!r}, {threshold!r}))"],
    )


def _weak_drivers(graph: CausalGraph, channel: str, threshold: float) -> list[str]:
    """The direct drivers of `channel` that `threshold` hides."""
    weak = drivers_of(graph, channel).query("through == '' and score <= @threshold")
    names = [
        f"{channel_label(d.source)} ({weight(d.score)} {graph.unit})" for d in weak.itertuples()
    ]
    verb = "may drive" if (weak.confidence < SURE).any() else "drive" + "s" * (len(names) == 1)
    below = f"but below the threshold of {threshold:g} {graph.unit}"
    return [f"{listed(names, 4)} {verb} {channel_label(channel)}, {below}."] if names else []
