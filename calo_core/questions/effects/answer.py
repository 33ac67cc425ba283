"""What a push does, as an answer."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import shortest_path

from calo_core.causal.graph import SURE, CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.data.wording import absent
from calo_core.figures.answer import Answer, Figures, call
from calo_core.questions.effects import figures
from calo_core.questions.effects.responses import effects, usual_pushes
from calo_core.questions.effects.result import Effects

_TOLD = 20


def offers(data: Dataset, graph: CausalGraph) -> dict[str, Any]:
    pushes = usual_pushes(data, graph)

    def size(source: str) -> dict[str, Any]:
        unit = data.units.get(source)
        return {
            "default": pushes[source],
            "label": f"By, in {unit}" if unit else "By",
            "of": source,
        }

    return {
        "source": lambda asked: {"options": list(pushes), "default": next(iter(pushes))},
        "size": lambda asked: size(asked["source"]),
        "target": lambda asked: {"options": [name for name in pushes if name != asked["source"]]},
        "order": lambda asked: {"options": graph.channels, "whole": True},
    }


def compute(
    data: Dataset, graph: CausalGraph, source: str | None = None, target: Any = None, **push: Any
) -> Effects:
    """Without a `source`, the usual push on the main driver."""
    if source is None:
        source, size = next(iter(usual_pushes(data, graph).items()))
        push = {"size": size, **push}
    return effects(data, graph, source, **push)


def answer(
    found: Effects, data: Dataset, graph: CausalGraph, target: str | None = None, **push: Any
) -> Answer:
    if target is not None and target not in found.targets:
        raise absent(data.name, "channel", target, found.targets)
    moved, doubted = found.peaks()["target"].tolist(), _reached_in_doubt(found, graph)
    target = target or next(iter(moved), None)

    def sentence(name: str | None) -> str:
        doubt = ", by a link that is in doubt" * (name in moved and name in doubted)
        return figures.effect_sentence(found, name) + doubt

    others = [f"{sentence(name)}." for name in moved[:_TOLD] if name != target]
    if len(moved) > _TOLD:
        others.append(f"It moves {len(moved) - _TOLD:,} more, which the table has.")
    push = {name: value for name, value in push.items() if name != "source"} | {"size": found.size}
    drawn = {"responses": partial(figures.responses_figure, found)}
    code = [f"effects = {call('calo.effects', 'chosen', 'graph', repr(found.source), **push)}"]
    code.append("print(effects.table())")
    if target in moved:
        drawn["paths"] = partial(figures.paths_figure, found, str(target))
        code.append(f"print(effects.paths({target!r}))")
    facts = {"effects": figures.in_units(found.table(), found), "source": found.source}
    return Answer(
        sentence(target),
        figures.effect_basis(found),
        others,
        found.notes,
        Figures(**drawn),
        code=code,
        facts=facts | {"size": found.size, "lasting": found.lasting, "order": push.get("order")},
    )


def _reached_in_doubt(found: Effects, graph: CausalGraph) -> list[str]:
    """The targets to which every path has a doubtful link."""
    rows = {name: graph.channels.index(owner) for name, owner in found.owners.items() if owner}
    links = graph.holds() | graph.undirected
    sure = links & (graph.assumed | ~(graph.drawn_confidence < SURE))
    every, surely = (shortest_path(each, indices=rows[found.source]) for each in (links, sure))
    return [name for name, row in rows.items() if np.isfinite(every[row]) and np.isinf(surely[row])]
