"""A graph in sentences, for the page, the command line and the report."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.names import channel_label
from calo_core.causal.diagnosis import LEFT_OUT
from calo_core.causal.drivers import drivers_of
from calo_core.causal.facts import facts_of
from calo_core.causal.graph import ARROW, ASSUMED, ECHO, LINE, CausalGraph, delay_text
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.methods.registry import METHODS
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import counted, listed
from calo_core.figures.graph.drawing import (
    STYLES,
    ghost_names,
    joined,
    q_text,
    ranked_pairs,
    timing,
    touching,
    weight,
)
from calo_core.figures.theme import class_name

_NAMED, _LONGEST_LIST = 3, 70
_SPREAD = 1.5


def graph_title(graph: CausalGraph, data_name: str) -> str:
    return f"{METHODS[graph.method].label} in {data_name}" + ", untested" * (graph.alpha is None)


def link_sentence(graph: CausalGraph, pair: tuple[int, int]) -> str:
    """What a drawn link claims, and no more."""
    source, target = (channel_label(graph.channels[end]) for end in pair)
    if graph.method == "net-te":
        return f"More information flows from {source} to {target} than back"
    if graph.kind(pair) == LINE:
        return f"{source} and {target} are linked, but the data can't say which leads"
    if graph.kind(pair) == ASSUMED:
        return f"You stated that {source} drives {target}, which the data do not show"
    doubtful = bool(unguarded_text(graph.settings))
    verb = "scores highest for" if graph.alpha is None else "may drive" if doubtful else "drives"
    # Within one step, the data may have had no say in the direction.
    given = graph.lags[pair] == 0 and np.isnan(graph.scores[pair[::-1]])
    sentence = f"{source} {verb} {target} {timing(graph.lags[pair], graph)}"
    back = pair[::-1]
    if graph.alpha is not None and graph.kind(back) == ARROW:
        sentence += f", and {'may be' if doubtful else 'is'} driven back "
        sentence += timing(graph.lags[back], graph)
    return sentence + ", given what you stated" * bool(given)


def main_finding(graph: CausalGraph) -> str:
    """The strongest arrow that the data gave; else the strongest line, or a hidden driver."""
    for found in (graph.holds() & ~graph.assumed, np.triu(graph.undirected)):
        for pair in ranked_pairs(found, graph.as_drawn.scores, 1):
            return link_sentence(graph, pair)
    for group in graph.hidden_drivers:
        return f"Something unmeasured moves {_named(group, 4)}"
    return "No channel is seen to drive another"


def _named(channels: Iterable[str], most: int) -> str:
    return listed(map(channel_label, channels), most)


def lags_together(graph: CausalGraph, pair: tuple[int, int]) -> float:
    """The strength of a link's lags from 1 on, where that is well above each one's; else 0."""
    if graph.lag_profiles is None or graph.same_step is None or graph.kind(pair) != ARROW:
        return 0.0
    lagged = float(graph.scores[pair] - graph.same_step[pair])
    return lagged * (_is_spread(graph, pair) and lagged > _SPREAD * graph.lag_profiles[pair].max())


def _is_spread(graph: CausalGraph, pair: tuple[int, int]) -> bool:
    """Whether an arrow is much stronger than it is at the lag that it names."""
    if graph.lag_profiles is None or graph.same_step is None or graph.kind(pair) != ARROW:
        return False
    strengths = [graph.same_step[pair], *graph.lag_profiles[pair]]
    return bool(graph.scores[pair] > _SPREAD * strengths[graph.lags[pair]])


def link_verdict(graph: CausalGraph, pair: tuple[int, int], timed: bool = True) -> str:
    """A pair's strength and lag, and what the test made of it."""
    graph, kind = graph.as_drawn, graph.kind(pair)
    measured = f"{weight(graph.scores[pair])} {graph.unit}"
    if timed:
        when = timing(graph.lags[pair], graph)
        measured += f" in all, {when} and at other lags" if _is_spread(graph, pair) else f" {when}"
    if graph.alpha is None:
        return f"{measured} · not tested"
    outcome = {"": "failed the test", ASSUMED: "failed the test", ECHO: "set aside as an echo"}
    verdict = f"{outcome.get(kind, 'passed the test')}, {q_text(graph.q_values[pair])}"
    return f"{measured} · {verdict}. {graph.reason(pair)}".removesuffix(". ")


def drivers_finding(graph: CausalGraph, target: int) -> str:
    """One channel's direct drivers that the data gave, strongest first."""
    into = graph.holds() & ~graph.assumed & (np.arange(len(graph.channels)) == target)
    name = channel_label(graph.channels[target])
    drivers = [
        f"{channel_label(graph.channels[pair[0]])} ({delay_text(graph.lags[pair], graph.step)})"
        for pair in ranked_pairs(into, graph.scores, len(graph.channels))
    ]
    if drivers:
        verb = "may be driven by" if unguarded_text(graph.settings) else "is driven by"
        verb = "gets information from" if graph.alpha is None else verb
        return f"{name} {verb} {listed(drivers, 4)}"
    if graph.channels[target] in Knowledge.of(graph.settings.get("knowledge")).inputs:
        return f"You stated that nothing drives {name}"
    return next(iter(other_ties(graph, target)), f"No channel is seen to drive {name}")


def other_ties(graph: CausalGraph, channel: int, threshold: float = 0.0) -> list[str]:
    """What may drive a channel besides its arrows: its lines and hidden drivers."""
    name, sentences = graph.channels[channel], []
    if partners := [graph.channels[n] for n in np.flatnonzero(graph.lines(threshold)[channel])]:
        sentences.append(
            f"{channel_label(name)} is linked with {_named(partners, 4)}, but the data can't say "
            "which leads"
        )
    for group in graph.hidden_drivers:
        if name in group:
            others = _named([other for other in group if other != name], 4)
            sentences.append(f"Something unmeasured moves {channel_label(name)}, with {others}")
    return sentences


def hidden_text(graph: CausalGraph, threshold: float, focus: int | None = None) -> str:
    """What a focus and a threshold leave out; "" if nothing."""
    wanted = touching(len(graph.channels), focus)
    held, shown = (int((graph.drawn(limit) & wanted).sum()) for limit in (0, threshold))
    sentences = []
    if focus is not None:
        sentences.append(f"Only links to and from {channel_label(graph.channels[focus])}.")
    if shown < held:
        sentences.append(
            f"The threshold of {threshold:g} {graph.unit} hides {held - shown:,} of "
            f"{counted(held, 'link')}."
        )
    return " ".join(sentences)


def weak_drivers_text(graph: CausalGraph, channel: str, threshold: float) -> str:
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


def unguarded_text(settings: Mapping[str, Any]) -> str:
    """The guards against false links that these keywords of `discover` leave out; "" if none."""
    left = [words for name, words in LEFT_OUT.items() if name in settings.get("skip", ())]
    if not left:
        return ""
    actions, cautions = zip(*left, strict=True)
    return f"You chose to {listed(actions, len(left))}. {' '.join(cautions)}"


def choices_text(settings: Mapping[str, Any]) -> str:
    """What an export must say of the keywords of `discover` behind it."""
    facts = facts_of(Knowledge.of(settings.get("knowledge")))
    steps = [f"{fact.sentence} were used." for fact in facts if fact.part == "when"]
    return " ".join([*steps, unguarded_text(settings)]).strip()


def scope_text(chosen: Dataset, selection: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    """Which part of the data `Dataset.select(**selection)` chose, and then `choices_text`."""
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
    return " ".join([*sentences, choices_text(settings)]).strip()


def links_in_words(graph: CausalGraph, links: pd.DataFrame) -> pd.DataFrame:
    """Rows of `graph.links()` or `edges()` for a reader: lags with their unit, no empty column."""
    table = links.assign(lag=links.delay).drop(columns="delay")
    table["q_value"] = ["< 0.001" if q < 0.001 else f"{q:.3f}" for q in links.q_value]
    if "kind" in table:
        names = table.pop("kind").map({kind: STYLES[kind].name for kind in (LINE, ASSUMED)})
        table["effect"] = names.fillna(table["effect"])
    if graph.alpha is None:
        table = table.drop(columns="q_value")
    empty = [name for name in ("effect", "reason") if name in table and (table[name] == "").all()]
    return table.drop(columns=empty)


def basis(graph: CausalGraph) -> str:
    """How many links the data gave, and what that rests on."""
    arrows, lines = int((graph.holds() & ~graph.assumed).sum()), int(graph.undirected.sum()) // 2
    found = counted(arrows + lines, "link")
    if lines:
        found += f" ({lines:,} without a direction)" if arrows else " without a direction"
    scope = f"{counted(len(graph.channels), 'channel')}, from {counted(graph.n_samples, 'step')}"
    if graph.alpha is None:
        return f"{found} among {scope}. None is tested, so noise draws links too."
    if arrows + lines == 0:
        longest = lag_text(graph.max_lag, graph.step)
        return f"No link passed the test among {scope}, with delays up to {longest}."
    rate = f"{graph.alpha * 100:g}%"
    if unguarded := unguarded_text(graph.settings):
        return f"{found} among {scope}, of which any may be false. {unguarded}"
    if not issubclass(METHODS[graph.method], AdjustingMethod):
        return f"{found} among {scope}, tested at {rate}. Trends and cycles can pass this test too."
    return (
        f"{found} among {scope}. The test keeps chance links to {rate} on average; "
        "it can't rule out every unmeasured cause."
    )


def kind_sentences(graph: CausalGraph) -> list[str]:
    """What the lines, ghost nodes and assumed arrows mean, and what was set aside."""
    sentences = []
    # An untested graph may have a million plain arrows, which need no table here.
    special = graph.undirected.any() or graph.assumed.any()
    table = graph.links(0 if special else np.inf).query("reason != ''")
    for reason, links in table.groupby("reason", sort=False):
        pairs = [
            joined((link.source, link.target), link.kind)
            for link in links.head(_NAMED).itertuples()
        ]
        if len(links) > _NAMED or (len(links) > 1 and len("".join(pairs)) > _LONGEST_LIST):
            pairs = [f"{pairs[0]} and {counted(len(links) - 1, 'more pair')}"]
        sentences.append(f"{', '.join(pairs)}: {reason}")
    return [*sentences, *hidden_sentences(graph), *_echo_sentences(graph)]


def hidden_sentences(graph: CausalGraph) -> list[str]:
    return [
        f"{ghost}: Something unmeasured moves {_named(group, 8)}. What they share through it is "
        "not drawn as links."
        for ghost, group in zip(ghost_names(graph), graph.hidden_drivers, strict=True)
    ]


def _echo_sentences(graph: CausalGraph) -> list[str]:
    if not (count := len(graph.echoes)):
        return []
    return [
        f"{counted(count, 'pair')} would pass a plain test, but stronger ties can account for "
        f"{'it: set aside as an echo' if count == 1 else 'them: set aside as echoes'}."
    ]
