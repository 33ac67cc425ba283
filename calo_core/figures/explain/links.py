"""Links in words and in pictures: one case's graph, and each class's usual links."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import shortened
from calo_core.entropy.lagged import FORMS
from calo_core.explain.link_evidence import LinkEvidence
from calo_core.explain.links import CaseLinks
from calo_core.figures.explain.explained import link_words, percent
from calo_core.figures.explain.heatmaps import AGAINST, FOR, Frame
from calo_core.figures.explain.trust import ranking_plot
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import (
    Drawing,
    Link,
    View,
    link_width,
    place_nodes,
    ranked_pairs,
)
from calo_core.figures.graph.plot import network_plot
from calo_core.figures.theme import class_name

MOST_LINKS = 10
_SLIGHT = 0.05
"""Of a margin. Less moves no probability by more than a point."""


def _link(row: tuple[int, int, int, str], evidence: float) -> LinkEvidence:
    return LinkEvidence(*row, evidence)


def class_links_finding(ranking: pd.DataFrame, frame: Frame) -> list[str]:
    """A sentence for each class that has a link of its own, the clearest first."""
    leading = [
        (_link(ranking[name].idxmax(), ranking[name].max()), name.removeprefix("for "))
        for name in ranking.columns[ranking.columns.str.startswith("for ")]
        if ranking[name].max() > _SLIGHT
    ]
    return [
        f"In {class_name(shortened(label, 40))}, {link_words(link, frame)}"
        for link, label in sorted(leading, key=lambda pair: -pair[0].evidence)
    ]


def class_links_figure(ranking: pd.DataFrame, frame: Frame) -> Figure:
    names = [frame.arrow(_link(link, 0)) for link in ranking.index]
    table = ranking.copy()
    table.insert(3, "delay", list(map(frame.delay, ranking["lag"])))
    plot = ranking_plot(ranking, names, "links")
    return Figure("The links that carry the evidence", plot, table)


def links_finding(links: CaseLinks, label: str) -> str:
    if not links.contributions.any():
        return "No link plays a part in this prediction"
    label = class_name(label)
    own, without = percent(links.probability), percent(links.without_links)
    if abs(links.probability - links.without_links) < 0.02:
        return f"The links hardly matter here: without them, {label} still gets {without}"
    return f"Without its links, this case's probability of {label} goes from {own} to {without}"


def links_figure(links: CaseLinks, frame: Frame, case: str, label: str) -> Figure:
    """The case's graph. Widths and colours are contributions; hovering gives the bits as well."""

    def plot() -> go.Figure:
        sizes, names = np.abs(links.contributions), [frame.name(c) for c in range(len(links.bits))]
        pairs = ranked_pairs(sizes > 0, sizes, MOST_LINKS)
        linked = sorted({channel for pair in pairs for channel in pair}) or list(range(len(names)))
        nodes, placed = place_nodes(
            [names[channel] for channel in linked],
            [(linked.index(source), linked.index(target)) for source, target in pairs],
            sizes.sum(1)[linked],
        )
        drawn = []
        for source, target in placed:
            pair = linked[source], linked[target]
            amount = float(links.contributions[pair])
            link = LinkEvidence(*pair, links.lags[pair], FORMS[links.forms[pair]], amount)
            tip = f"{link_words(link, frame)}\n{links.bits[pair]:.2g} bits, {amount:+.2g}"
            width = link_width(abs(amount), float(sizes.max()) or 1, len(nodes))
            color = FOR if amount > 0 else AGAINST
            words = f"{amount:+.2g} · {frame.delay(link.lag)}"
            drawn.append(Link(source, target, abs(amount), width, color, words, tip))
        name = shortened(class_name(label), 24)
        legend = {f"The link speaks for {name}": FOR, f"The link speaks against {name}": AGAINST}
        count = int(np.count_nonzero(sizes))
        remark = f"The {len(drawn)} most influential of {count:,} links." * (count > len(drawn))
        return network_plot([Drawing(nodes, drawn, legend, remark)], View(threshold=-1))

    title = f"What each link of case {case} adds to {label}"
    table = links.table(frame.channels)
    table.insert(3, "delay", table["lag"].map({lag: frame.delay(lag) for lag in set(table["lag"])}))
    return Figure(title, plot, table)
