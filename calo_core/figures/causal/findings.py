"""A graph in sentences, for the page, the command line and the report."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.names import channel_label, short_names
from calo_core.causal.diagnosis import LEFT_OUT, likeliest_input
from calo_core.causal.facts import facts_of
from calo_core.causal.graph import ARROW, ASSUMED, ECHO, LINE, SURE, CausalGraph, delay_text
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.wording import (
    chance,
    confidence_text,
    ghost_names,
    joined,
    q_text,
    source_name,
    timing,
    weight,
)
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import counted, listed
from calo_core.figures.graph.drawing import STYLES, ranked_pairs, touching
from calo_core.figures.theme import class_name

_NAMED, _LONGEST_LIST = 3, 70
_SPREAD = 1.5
_NO_LEAD = ", but the data can't say which leads"


def graph_title(graph: CausalGraph, data_name: str) -> str:
    return f"{METHODS[graph.method].label} in {data_name}" + ", untested" * (graph.alpha is None)


def is_doubtful(graph: CausalGraph, pair: tuple[int, int]) -> bool:
    """Whether a link is to be stated with a "may"."""
    return bool(graph.claim_confidence[pair] < SURE or unguarded_text(graph.settings))


def link_sentence(graph: CausalGraph, pair: tuple[int, int]) -> str:
    """What a drawn link claims, and no more."""
    source, target = source_name(graph, pair), channel_label(graph.channels[pair[1]])
    doubtful, back, when = is_doubtful(graph, pair), pair[::-1], timing(graph.lags[pair], graph)
    if METHODS[graph.method].net:
        return f"More information flows from {source} to {target} than back"
    if graph.kind(pair) == LINE:
        verb = "may be" if doubtful else "is"
        return f"{source} {verb} tied to {target}{_NO_LEAD}"
    if graph.kind(pair) == ASSUMED:
        return f"You stated that {source} drives {target}, which the data do not show"
    if graph.linked is not None and graph.claim_confidence[pair] < SURE <= graph.linked[pair]:
        return f"{source} is tied to {target}, and may drive it {when}"
    verb = "scores highest for" if graph.alpha is None else "may drive" if doubtful else "drives"
    sentence = f"{source} {verb} {target} {when}"
    if graph.alpha and graph.kind(back) == ARROW and is_doubtful(graph, back) == doubtful:
        sentence += f", and {'may be' if doubtful else 'is'} driven back "
        sentence += timing(graph.lags[back], graph)
    # Within one step, the data may have had no say in the direction.
    given = graph.lags[pair] == 0 and np.isnan(graph.scores[back])
    return sentence + ", given what you stated" * bool(given)


def leading_link(graph: CausalGraph) -> tuple[int, int] | None:
    """The strongest sure arrow that the data gave; else the strongest sure tie, if there is one.

    An arrow goes first if a delay, or what the user stated, bears its direction out.
    """
    found = graph.found
    tied = found if graph.linked is None else found & (graph.linked >= SURE)
    sure = found & ~graph.undirected & ~(graph.claim_confidence < SURE)
    for mask in (sure & ((graph.lags > 0) | np.isnan(graph.scores.T)), sure, tied):
        for pair in ranked_pairs(mask, graph.as_drawn.scores, 1):
            return pair
    return None


def main_finding(graph: CausalGraph) -> str:
    if pair := leading_link(graph):
        return link_sentence(graph, pair)
    if count := int(graph.found.sum()):
        return f"No link is sure, though {'one is' if count == 1 else f'{count:,} are'} possible"
    for group in graph.hidden_drivers:
        return f"Something unmeasured moves {_named(group, 4)}"
    return "No channel is seen to drive another"


def _named(channels: Iterable[str], most: int) -> str:
    return listed(map(channel_label, channels), most)


def lags_together(graph: CausalGraph, pair: tuple[int, int]) -> float:
    """The strength of a link's lags from 1 on, where that is well above each one's; else 0."""
    if graph.lag_profiles is None or graph.same_step is None:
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
    outcome = {"": "failed the test", ASSUMED: "failed the test", ECHO: "set aside"}
    verdict = f"{outcome.get(kind, 'passed the test')}, {q_text(graph.q_values[pair])}"
    sure = confidence_text(graph, pair) if kind else ""
    parts = [f"{measured} · {verdict}", sure, graph.reason(pair)]
    return ". ".join(part.removesuffix(".") for part in parts if part) + "." * any(parts[1:])


def drivers_finding(graph: CausalGraph, target: int) -> str:
    """One channel's sure direct drivers, strongest first; without any, the doubtful ones."""
    into = graph.holds() & ~graph.assumed & (np.arange(len(graph.channels)) == target)
    name = channel_label(graph.channels[target])
    pairs = ranked_pairs(into, graph.scores, len(graph.channels))
    sure = [pair for pair in pairs if not is_doubtful(graph, pair)]
    if pairs:
        drivers = [
            f"{source_name(graph, pair)} ({delay_text(graph.lags[pair], graph.step)})"
            for pair in sure or pairs
        ]
        verb = "is driven by" if sure else "may be driven by"
        verb = "gets information from" if graph.alpha is None else verb
        more = f", and perhaps by {len(pairs) - len(sure)} more" * (0 < len(sure) < len(pairs))
        return f"{name} {verb} {listed(drivers, 4)}{more}"
    if graph.channels[target] in graph.knowledge.inputs:
        return f"You stated that nothing drives {name}"
    return next(iter(other_ties(graph, target)), f"No channel is seen to drive {name}")


def other_ties(graph: CausalGraph, channel: int, threshold: float = 0.0) -> list[str]:
    """What may drive a channel besides its arrows: its lines and hidden drivers."""
    name, sentences = graph.channels[channel], []
    lines, doubtful = graph.lines(threshold)[channel], graph.drawn_confidence[channel] < SURE
    for verb, mask in (("is", lines & ~doubtful), ("may be", lines & doubtful)):
        if mask.any():
            partners = _named(np.array(graph.channels)[mask].tolist(), 4)
            sentences.append(f"{channel_label(name)} {verb} tied to {partners}{_NO_LEAD}")
    for group in graph.hidden_drivers:
        if name in group:
            others = _named([other for other in group if other != name], 4)
            sentences.append(f"Something unmeasured moves {channel_label(name)}, with {others}")
    return sentences


def input_text(graph: CausalGraph, channel: str, settled: int) -> str:
    """The question of `likeliest_input`."""
    name = short_names(map(channel_label, graph.channels), 36)[graph.channels.index(channel)]
    return (
        f"Is {name} an input, which no other channel drives? "
        f"That would settle {counted(settled, 'direction')}."
    )


def input_sentences(graph: CausalGraph) -> list[str]:
    """The same where there is no button to answer with."""
    asked = likeliest_input(graph)
    return [f"{input_text(graph, *asked)} If so, state it as knowledge."] if asked else []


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


def with_twins(graph: CausalGraph, links: pd.DataFrame) -> pd.DataFrame:
    """With the column or_from, if a link of the graph may as well come from its source's twin."""
    if not graph.twins:
        return links
    twins = (graph.twins.get(pair) for pair in zip(*graph.pairs_of(links), strict=True))
    return links.assign(or_from=["" if twin is None else graph.channels[twin] for twin in twins])


def links_in_words(graph: CausalGraph, links: pd.DataFrame) -> pd.DataFrame:
    """Rows of `graph.links()` or `edges()` for a reader: lags with their unit, no empty column."""
    table = with_twins(graph, links).assign(lag=links.delay).drop(columns="delay")
    table["confidence"] = ["" if np.isnan(each) else chance(each) for each in links.confidence]
    if graph.twins:
        table["source"] += table.pop("or_from").map(lambda twin: twin and f" or {twin}")
    table["q_value"] = ["< 0.001" if q < 0.001 else f"{q:.3f}" for q in links.q_value]
    if "kind" in table:
        names = table.pop("kind").map({kind: STYLES[kind].name for kind in (LINE, ASSUMED)})
        table["effect"] = names.fillna(table["effect"])
    if graph.alpha is None:
        table = table.drop(columns="q_value")
    first = [name for name in ("source", "target", "lag", "effect", "confidence") if name in table]
    table = table[[*first, *table.columns.drop(first)]]
    return table.loc[:, (table != "").any() | table.empty]


def basis(graph: CausalGraph) -> str:
    """How many links the data gave, and what that rests on."""
    arrows, lines = int((graph.holds() & ~graph.assumed).sum()), int(graph.undirected.sum()) // 2
    found = counted(arrows + lines, "link")
    doubtful = int((graph.found & (graph.drawn_confidence < SURE)).sum())
    kinds = [f"{doubtful:,} in doubt"] * bool(doubtful)
    if kinds := kinds + [f"{lines:,} without a direction"] * bool(lines):
        found += f" ({', '.join(kinds)})"
    scope = f"{counted(len(graph.channels), 'channel')}, from {counted(graph.n_samples, 'step')}"
    if graph.alpha is None:
        return f"{found} among {scope}. None is tested, so noise draws links too."
    if arrows + lines == 0:
        longest = lag_text(graph.max_lag, graph.step)
        outcome = "is likely" if graph.echoes else "passed the test"
        return f"No link {outcome} among {scope}, with delays up to {longest}."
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
    special = graph.undirected.any() or graph.assumed.any() or graph.twins
    table = graph.links(0 if special else np.inf).query("reason != ''")
    for reason, links in table.groupby("reason", sort=False):
        pairs = [
            joined((link.source, link.target), link.kind)
            for link in links.head(_NAMED).itertuples()
        ]
        if len(links) > _NAMED or (len(links) > 1 and len("".join(pairs)) > _LONGEST_LIST):
            pairs = [f"{pairs[0]} and {counted(len(links) - 1, 'more pair')}"]
        sentences.append(f"{', '.join(pairs)}: {reason}")
    aside = f"Set aside: {counted(len(graph.echoes), 'pair')} that passed the test, but may be no "
    return [*sentences, *hidden_sentences(graph), *[f"{aside}direct link."] * bool(graph.echoes)]


def hidden_sentences(graph: CausalGraph) -> list[str]:
    return [
        f"{ghost}: Something unmeasured moves {_named(group, 8)}. What they share through it is "
        "not drawn as links."
        for ghost, group in zip(ghost_names(graph), graph.hidden_drivers, strict=True)
    ]
