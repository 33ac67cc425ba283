"""Two graphs side by side on one layout."""

from dataclasses import replace

import numpy as np

from calo_core.causal.contrast import Contrast
from calo_core.causal.graph import ARROW, drawn_alike
from calo_core.data.wording import counted, listed
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import (
    MAX_LINKS,
    Drawing,
    View,
    effect_of,
    link_of,
    place_nodes,
    ranked_pairs,
)
from calo_core.figures.graph.plot import network_plot
from calo_core.figures.theme import GREY, ORANGE, faded

_LEGEND = {"differs": ORANGE, "no clear difference": faded(GREY, 0.6)}
_MOST_LABELS = 12  # a side


def contrast_sentence(contrast: Contrast) -> str:
    count, between = int(contrast.differs().sum()), " and ".join(contrast.names)
    if count == 0:
        return f"No link is seen to differ between {between}"
    return f"{counted(count, 'link')} differ{'s' * (count == 1)} between {between}"


def hidden_sentences(contrast: Contrast) -> list[str]:
    """The hidden drivers of each side, which the figure leaves out."""
    return [
        f"{name}: something unmeasured moves {listed(group)}."
        for name, graph in zip(contrast.names, contrast.graphs, strict=True)
        for group in graph.hidden_drivers
    ]


def contrast_figure(contrast: Contrast) -> Figure:
    differs, channels = contrast.differs(), contrast.graphs[0].channels
    # A pair can differ without passing on either side. It is then drawn where it is stronger.
    drawn, graphs = drawn_alike(contrast.graphs), [graph.as_drawn for graph in contrast.graphs]
    stronger = np.array([contrast.differences >= 0, contrast.differences < 0])
    shown = drawn | (differs & ~drawn.any(axis=0) & stronger)
    scores = [np.where(mask, g.scores, 0) for mask, g in zip(shown, graphs, strict=True)]
    either = np.maximum(*scores)
    strongest = max(either.max(), 1e-12)
    ranked = ranked_pairs(shown[0] | shown[1], either + strongest * differs, MAX_LINKS // 3)
    nodes, pairs = place_nodes(channels, ranked, np.zeros(len(channels)))

    # Where labels would crowd, those of the links that differ come first.
    labelled = (
        pairs if len(pairs) <= _MOST_LABELS else [p for p in pairs[:_MOST_LABELS] if differs[p]]
    )

    drawings = []
    for graph, mask in zip(graphs, shown, strict=True):
        links = []
        for pair in filter(mask.__getitem__, pairs):
            link = link_of(graph, pair, strongest, len(nodes))
            color = _LEGEND["differs" if differs[pair] else "no clear difference"]
            effect = link.style.name if not link.style.head else effect_of(graph, pair)
            label = ", ".join(filter(None, [effect, link.lag])) * (pair in labelled)
            link = replace(link, kind=ARROW if link.failed else link.kind)
            links.append(replace(link, score=max(link.score, 1e-12), color=color, lag=label))
        n_pairs = int((shown[0] | shown[1]).sum())
        remark = f"Only {len(pairs)} of {n_pairs:,} links are drawn." * (len(pairs) < n_pairs)
        drawings.append(Drawing(nodes, links, _LEGEND, remark))
    plot = network_plot(drawings, View(), list(contrast.names))
    return Figure(contrast_sentence(contrast), plot, contrast.table)
