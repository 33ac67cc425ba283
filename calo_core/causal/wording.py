"""A link in words: its name, its delay, its strength and how sure it is."""

import numpy as np

from calo_core.base.names import channel_label
from calo_core.causal.graph import EFFECTS, LINE, SURE, CausalGraph, delay_text


def weight(score: float) -> str:
    return f"{round(score, 9):.2g}"  # A pair that shows nothing has a score of 1e-12.


def chance(confidence: float) -> str:
    """Rounded down, so that no doubtful link reads as a sure one, and none as certain."""
    return f"{min(int(100 * confidence + 1e-9), 99)}%"


def q_text(q_value: float) -> str:
    return "q < 0.001" if q_value < 0.001 else f"q = {q_value:.2g}"


def effect_of(graph: CausalGraph, pair: tuple[int, int]) -> str:
    """One of EFFECTS; "" where the method gives no sign."""
    return "" if graph.signs is None else EFFECTS.get(graph.signs[pair], "")


def timing(lag: float, graph: CausalGraph) -> str:
    """Such as "after 3 h" or "within 1 h"."""
    if not lag and graph.step is None:
        return "in the same step"
    return f"{'after' if lag else 'within'} {delay_text(lag or 1, graph.step)}"


def timed_effect(effect: str, when: str) -> str:
    """Such as "raises after 3 h, then lowers": the delay is that of the first move."""
    first, comma, rest = effect.partition(",")
    return f"{first} {when}{comma}{rest}".strip()


def source_name(graph: CausalGraph, pair: tuple[int, int]) -> str:
    """ "A", or "A or B" where the data cannot tell A from its near twin."""
    ends = [pair[0], graph.twins[pair]] if pair in graph.twins else [pair[0]]
    return " or ".join(channel_label(graph.channels[end]) for end in ends)


def joined(names: tuple[str, str], kind: str) -> str:
    return (" — " if kind == LINE else " → ").join(map(channel_label, names))


def pair_name(graph: CausalGraph, pair: tuple[int, int]) -> str:
    return joined((source_name(graph, pair), graph.channels[pair[1]]), graph.kind(pair))


def confidence_text(graph: CausalGraph, pair: tuple[int, int]) -> str:
    """Such as "96% sure: seen in 5 of 5 parts"; "" for a method without a confidence."""
    if np.isnan(confidence := graph.drawn_confidence[pair]):
        return ""
    text = chance(confidence) + (" sure of a link" if graph.undirected[pair] else " sure")
    if pair in graph.twins:
        text += f" of this source, and {chance(graph.claim_confidence[pair])} of one of the two"
    elif graph.linked is not None and confidence < SURE <= graph.linked[pair]:
        text += f" of this way, and {chance(graph.linked[pair])} of a link"
    return f"{text}: {graph.support(pair)}".removesuffix(": ")


def ghost_names(graph: CausalGraph) -> list[str]:
    """A name for each hidden driver, which no channel has."""
    count, stem = len(graph.hidden_drivers), "Hidden driver"
    while any(name.startswith(stem) for name in graph.channels):
        stem = f"({stem})"
    return [stem] if count == 1 else [f"{stem} {number + 1}" for number in range(count)]
