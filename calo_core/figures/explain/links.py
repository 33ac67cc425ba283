"""Links in words and in pictures: one case's graph, and each class's usual links."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import shortened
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


def class_links_finding(ranking: pd.DataFrame, frame: Frame, least: float) -> list[str]:
    """A sentence for each class, or for a number, whose best link has `least` evidence."""
    columns = [name for name in ranking.columns if name.startswith("for ")]
    best = ranking[["evidence"] if frame.number else columns].max()
    sentences = []
    for name, amount in best[best >= least].sort_values(ascending=False).items():
        words = link_words(_link(ranking[name].idxmax()), frame)
        sentences.append(
            f"High and low predictions differ by {frame.number.text(amount)} in how {words}"
            if frame.number
            else f"In {class_name(shortened(name.removeprefix('for '), 40))}, {words}"
        )
    return sentences


def _link(term: tuple[int, int, int, str]) -> LinkEvidence:
    return LinkEvidence(*term, 0)


def class_links_figure(ranking: pd.DataFrame, frame: Frame) -> Figure:
    names = [frame.arrow(_link(link)) for link in ranking.index]
    plot = ranking_plot(ranking, names, "links", frame)
    return Figure("The links that carry the evidence", plot, _with_delays(ranking, frame))


def _with_delays(links: pd.DataFrame, frame: Frame) -> pd.DataFrame:
    table = links.copy()
    table.insert(3, "delay", table["lag"].map({lag: frame.delay(lag) for lag in set(table["lag"])}))
    return table


def links_finding(links: CaseLinks, frame: Frame, label: str) -> str:
    if not links.links:
        return "No link plays a part in this prediction"
    text, scale = (frame.number.text, frame.number.deviation) if frame.number else (percent, 1)
    what = "prediction" if frame.number else f"probability of {class_name(label)}"
    own, without = text(links.answer), text(links.without_links)
    if abs(links.answer - links.without_links) < 0.02 * scale:
        return f"The links hardly matter here: without them, the {what} is {without}"
    return f"Without its links, this case's {what} goes from {own} to {without}"


def links_figure(links: CaseLinks, frame: Frame, case: str, label: str) -> Figure:
    """The case's graph. Widths and colours are contributions; hovering gives the bits as well."""

    def plot() -> go.Figure:
        by_pair = {(link.source, link.target): link for link in links.links}
        names = [frame.name(row) for row in range(len(frame.channels))]
        sizes = np.zeros((len(names), len(names)))
        for pair, link in by_pair.items():
            sizes[pair] = abs(link.evidence)
        pairs = ranked_pairs(sizes > 0, sizes, MOST_LINKS)
        linked = sorted({channel for pair in pairs for channel in pair}) or list(range(len(names)))
        nodes, placed = place_nodes(
            [names[channel] for channel in linked],
            [(linked.index(source), linked.index(target)) for source, target in pairs],
            sizes.sum(1)[linked],
        )
        drawn = []
        for source, target in placed:
            link = by_pair[linked[source], linked[target]]
            amount = link.evidence
            tip = f"{link_words(link, frame)}\n{link.bits:.2g} bits, {amount:+.2g}"
            width = link_width(abs(amount), float(sizes.max()) or 1, len(nodes))
            color = FOR if amount > 0 else AGAINST
            words = f"{amount:+.2g} · {frame.delay(link.lag)}"
            drawn.append(Link(source, target, abs(amount), width, color, words, tip))
        name = shortened(class_name(label), 24)
        ways = ("raises", "lowers") if frame.number else ("speaks for", "speaks against")
        legend = {f"The link {ways[0]} {name}": FOR, f"The link {ways[1]} {name}": AGAINST}
        count = len(by_pair)
        remark = f"The {len(drawn)} most influential of {count:,} links." * (count > len(drawn))
        return network_plot([Drawing(nodes, drawn, legend, remark)], View(threshold=-1))

    title = f"What each link of case {case} adds to {label}"
    return Figure(title, plot, _with_delays(links.table(frame.channels), frame))
