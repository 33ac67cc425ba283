"""Two graphs side by side on one layout."""

from dataclasses import replace

import numpy as np

from calo_core.causal.contrast import Contrast
from calo_core.causal.graph import drawn_alike
from calo_core.causal.wording import effect_of
from calo_core.data.wording import counted, listed
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import (
    MAX_LINKS,
    Drawing,
    View,
    link_of,
    place_nodes,
    ranked_pairs,
)
from calo_core.figures.graph.plot import network_plot
from calo_core.figures.theme import GREY, ORANGE

_LEGEND = {"differs": ORANGE, "no clear difference": GREY}
_MOST_LABELS = 12  # a side


def _differing(contrast: Contrast) -> tuple[int, int]:
    """How many of the pairs that differ are a link on some side, and how many on neither."""
    differs, linked = contrast.differs(), drawn_alike(contrast.graphs).any(axis=0)
    return int((differs & linked).sum()), int((differs & ~linked).sum())


def contrast_sentence(contrast: Contrast) -> str:
    (links, others), between = _differing(contrast), " and ".join(contrast.names)
    if links:
        return f"{counted(links, 'link')} differ{'s' * (links == 1)} between {between}"
    if others:
        return f"Only pairs that are not seen to be linked differ between {between}"
    return f"No link is seen to differ between {between}"


def hidden_sentences(contrast: Contrast) -> list[str]:
    """What the figure leaves out: pairs that differ without being links, and hidden drivers."""
    others = _differing(contrast)[1]
    unlinked = (
        f"Not drawn: {counted(others, 'pair')} that differ{'s' * (others == 1)} without being a "
        "link on either side. That may be a weak link, or the echo of a change elsewhere."
    )
    return [unlinked] * bool(others) + [
        f"{name}: something unmeasured moves {listed(group)}."
        for name, graph in zip(contrast.names, contrast.graphs, strict=True)
        for group in graph.hidden_drivers
    ]


def contrast_figure(contrast: Contrast) -> Figure:
    differs, channels = contrast.differs(), contrast.graphs[0].channels
    shown, graphs = drawn_alike(contrast.graphs), [graph.as_drawn for graph in contrast.graphs]
    scores = [np.where(mask, g.scores, 0) for mask, g in zip(shown, graphs, strict=True)]
    either = np.maximum(*scores)
    strongest = max(either.max(), 1e-12)
    ranked = ranked_pairs(shown[0] | shown[1], either + strongest * differs, MAX_LINKS // 3)
    nodes, pairs = place_nodes(channels, ranked, np.zeros(len(channels)))

    # Where labels would crowd, those of the links that differ come first.
    labelled = (
        pairs if len(pairs) <= _MOST_LABELS else [p for p in pairs[:_MOST_LABELS] if differs[p]]
    )

    drawings, n_pairs = [], int((shown[0] | shown[1]).sum())
    remark = f"Only {len(pairs)} of {n_pairs:,} links are drawn." * (len(pairs) < n_pairs)
    for graph, mask in zip(graphs, shown, strict=True):
        links = []
        for pair in filter(mask.__getitem__, pairs):
            link = link_of(graph, pair, strongest, len(nodes))
            color = _LEGEND["differs" if differs[pair] else "no clear difference"]
            effect = link.style.name if not link.style.head else effect_of(graph, pair)
            label = ", ".join(filter(None, [effect, link.lag])) * (pair in labelled)
            links.append(replace(link, color=color, lag=label))
        drawings.append(Drawing(nodes, links, _LEGEND, remark))
    plot = network_plot(drawings, View(), list(contrast.names))
    return Figure(contrast_sentence(contrast), plot, contrast.table)
