"""One drawing of a graph, which feeds both the live component and the exported figure."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from textwrap import fill
from typing import NamedTuple

import numpy as np

from calo_core.base.names import channel_label, short_names
from calo_core.causal.graph import (
    ARROW,
    ASSUMED,
    ECHO,
    EFFECTS,
    HIDDEN,
    LINE,
    SURE,
    CausalGraph,
    delay_text,
)
from calo_core.causal.wording import (
    chance,
    confidence_text,
    effect_of,
    ghost_names,
    pair_name,
    q_text,
    timing,
    weight,
)
from calo_core.data.wording import counted, listed
from calo_core.figures.graph import layout
from calo_core.figures.theme import BLUE, GREEN, GREY, ORANGE, PALETTE, PINK, RED, text_width

MAX_NODES = 120
MAX_LINKS = 300
_MAX_FAILED = 60
_MAX_UNLINKED = 28
_MOST_BENT = 120  # straight links draw twice as fast, which matters only where there are many
_SIGN_COLORS = {1: BLUE, -1: RED, 0: PINK}
EFFECT_COLORS = {effect: _SIGN_COLORS[int(np.sign(sign))] for sign, effect in EFFECTS.items()}
"""An effect that turns has the colour of its first move."""
NODE_COLOR = "#5b6b86"
GHOST_COLOR = PALETTE[7]
FAILED, MISSED = "failed", "missed"
_TIP_LETTERS, _TWIN_LETTERS = 56, 16


class Style(NamedTuple):
    """How a kind of link is drawn, on screen and on paper."""

    name: str = ""
    """In the legend; "" where the colour has a meaning of its own."""
    color: str = ""
    dashes: tuple[int, ...] = ()
    opacity: float = 0.85
    head: bool = True


STYLES = {
    ARROW: Style(),
    LINE: Style("direction unknown", NODE_COLOR, head=False),
    ASSUMED: Style("stated, not seen", GREEN, (9, 7)),
    HIDDEN: Style("hidden driver", GHOST_COLOR, (5, 5)),
    ECHO: Style("set aside", ORANGE, (3, 5), 0.8),
    FAILED: Style("", GREY, (2, 6), 0.45),
    MISSED: Style("Missed", GREY, (6, 6), 0.7),
}
DOUBTFUL = Style(f"under {SURE:.0%} sure", "#79849a", (8, 8), 0.6)
"""Such a link keeps its own colour, and its head if it has one."""


class Mark(NamedTuple):
    """What a page knows of a link's delay. It replaces the label, and is added to the tip."""

    label: str
    tip: str


@dataclass(frozen=True)
class Node:
    channel: int
    name: str
    label: str
    x: float
    y: float
    radius: float
    ghost: bool = False
    """A hidden driver. Its number follows those of the channels."""


@dataclass(frozen=True)
class Link:
    source: int
    target: int
    score: float
    width: float
    color: str
    lag: str
    tip: str
    kind: str = ARROW
    """A key of STYLES."""
    confidence: float | None = None
    lasting: bool = False
    """No threshold hides a link that the user stated, nor a hidden driver's."""

    @property
    def doubtful(self) -> bool:
        return self.kind in (ARROW, LINE) and self.confidence is not None and self.confidence < SURE

    @property
    def failed(self) -> bool:
        """It did not pass the test, and is drawn faintly on request."""
        return self.kind in (FAILED, ECHO)

    @property
    def style(self) -> Style:
        style = STYLES[self.kind]
        return DOUBTFUL._replace(name=style.name, head=style.head) if self.doubtful else style

    @property
    def labels(self) -> dict[str, str]:
        """By the choice of `View.labels`."""
        if self.kind in (FAILED, ECHO, HIDDEN):
            return {}
        sure = {} if self.confidence is None else {"confidence": chance(self.confidence)}
        return {"lag": self.lag.replace("under ", "<"), "weight": weight(self.score), **sure}


@dataclass(frozen=True)
class Drawing:
    nodes: list[Node]
    links: list[Link]
    """Strongest first."""
    legend: dict[str, str] = field(default_factory=dict)
    """What each colour of link means."""
    remark: str = ""
    """What was left out, if anything."""

    @property
    def font_size(self) -> int:
        return _font_size(len(self.nodes))

    def key(self, links: list[Link]) -> dict[str, Style]:
        """The entries of the legend that `links` need, each with its stroke."""
        styles, colors = {s.name: s for s in STYLES.values()}, {link.color for link in links}
        return {
            name: styles.get(name, Style())._replace(color=color)
            for name, color in self.legend.items()
            if color in colors
        } | ({DOUBTFUL.name: DOUBTFUL} if any(link.doubtful for link in links) else {})

    @cached_property
    def _held(self) -> set[tuple[int, int]]:
        return {(link.source, link.target) for link in self.links if not link.failed}

    def bend(self, link: Link) -> float:
        """How far it bows out, as a share of its length. Two-way links bow further, and part."""
        if link.kind == ECHO:  # It would lie along the path that accounts for it.
            return 0.3
        if (link.target, link.source) in self._held:
            return 0.2
        if link.kind == HIDDEN:
            return 0.0
        return 0.1 if len(self.links) <= _MOST_BENT else 0.0


@dataclass(frozen=True)
class View:
    """What the user has set in the live component."""

    threshold: float = 0.0
    labels: str = "lag"
    """One of "lag", "weight", "confidence" and "none"."""
    failed: bool = False
    echoes: bool = False
    hidden: bool = True
    """Whether hidden drivers have their arrows."""
    moved: Mapping[str, list[float]] = field(default_factory=dict)
    """Dragged nodes' positions, by channel number."""

    def places(self, drawing: Drawing) -> np.ndarray:
        """(n_nodes, 2): where the nodes stand now."""
        spots = [self.moved.get(str(node.channel), (node.x, node.y)) for node in drawing.nodes]
        return np.array(spots, float).reshape(-1, 2)

    def admits(self, link: Link) -> bool:
        """Whatever the threshold."""
        return {FAILED: self.failed, ECHO: self.echoes, HIDDEN: self.hidden}.get(link.kind, True)

    def shows(self, link: Link) -> bool:
        return (link.lasting or link.score > self.threshold) and self.admits(link)

    def label(self, link: Link) -> str:
        return link.labels.get(self.labels, "")


def _font_size(n_nodes: int) -> int:
    return 15 if n_nodes <= 16 else 13 if n_nodes <= 45 else 9


def link_width(score: float, strongest: float, n_nodes: int) -> float:
    widest = 6.0 if n_nodes <= 16 else 4.0 if n_nodes <= 45 else 2.5
    return round(1 + (widest - 1) * float(np.sqrt(max(score, 0) / strongest)), 2)


def link_of(graph: CausalGraph, pair: tuple[int, int], strongest: float, n_nodes: int) -> Link:
    """One pair of `graph` with its own kind and delay, and the colour of its own sign."""
    graph, kind = graph.as_drawn, graph.kind(pair) or FAILED
    score, lag = float(graph.scores[pair]), int(graph.lags[pair])
    effect = effect_of(graph, pair) if kind not in (LINE, ASSUMED) else ""
    tip = pair_name(graph, pair) + "\n"
    tip += f"{effect}, " * bool(effect) + f"{weight(score)} {graph.unit} {timing(lag, graph)}"
    tip += "" if graph.alpha is None else f", {q_text(graph.q_values[pair])}"
    for line in filter(None, [confidence_text(graph, pair), graph.reason(pair)]):
        tip += "\n" + fill(line, _TIP_LETTERS)
    color = STYLES[kind].color or EFFECT_COLORS.get(effect, BLUE)
    width = max(link_width(score, strongest, n_nodes), 2 * (kind == ASSUMED))
    delay = delay_text(lag, graph.step) if kind not in (LINE, ASSUMED) else ""
    if delay and pair in graph.twins:
        names = short_names(map(channel_label, graph.channels), _TWIN_LETTERS)
        delay += f", or from {names[graph.twins[pair]]}"
    stated = graph.required is not None and bool(graph.required[pair])
    confidence = float(graph.drawn_confidence[pair])
    known = None if np.isnan(confidence) else confidence
    return Link(*pair, score, width, color, delay, tip, kind, known, stated)


def legend_of(links: list[Link], signed: bool = True) -> dict[str, str]:
    """The meaning of each colour among `links`."""
    meanings = {EFFECTS[sign]: color for sign, color in _SIGN_COLORS.items() if signed}
    arrows = {link.color for link in links if link.kind == ARROW}
    kinds = {link.kind for link in links}
    return {name: color for name, color in meanings.items() if color in arrows} | {
        style.name: style.color for kind, style in STYLES.items() if kind in kinds and style.name
    }


def ranked_pairs(mask: np.ndarray, scores: np.ndarray, most: int) -> list[tuple[int, int]]:
    """The `most` strongest pairs of `mask`, strongest first."""
    if np.count_nonzero(mask) > most:  # spares sorting the million pairs of a thousand channels
        mask = mask & (scores >= np.partition(scores[mask], -most)[-most])
    order = np.argsort(-scores[mask], kind="stable")[:most]
    return [(source, target) for source, target in np.argwhere(mask)[order].tolist()]


def touching(n_channels: int, focus: int | None) -> np.ndarray:
    """(D, D) mask of the pairs that start or end at `focus`; of all pairs without one."""
    chosen = np.full(n_channels, True) if focus is None else np.arange(n_channels) == focus
    return chosen[:, None] | chosen


def place_nodes(
    channels: list[str], pairs: list[tuple[int, int]], sent: np.ndarray
) -> tuple[list[Node], list[tuple[int, int]]]:
    """Nodes sized by the strength that they have `sent`, and those of `pairs` that have room."""
    # A crowd of channels without a link would take the room from those that have one.
    unlinked = len(channels) - len({end for pair in pairs for end in pair})
    room_for_all = len(channels) <= MAX_NODES and (unlinked <= _MAX_UNLINKED or not pairs)
    shown = set(range(len(channels))) if room_for_all else set()
    fitting = []
    for pair in pairs:
        if len(shown.union(pair)) > MAX_NODES:
            break
        shown.update(pair)
        fitting.append(pair)
    order = {channel: index for index, channel in enumerate(sorted(shown))}
    links = [(order[a], order[b]) for a, b in fitting]
    labels = short_names(map(channel_label, channels), 24 if len(order) <= 45 else 14)
    widths = [text_width(labels[channel], _font_size(len(order))) for channel in order]
    points = layout.positions(len(order), links, max([1.0, *widths]))
    smallest = 9.0 if len(order) <= 16 else 6.5 if len(order) <= 45 else 4.0
    radii = (smallest * (1 + 0.9 * np.sqrt(sent / (sent.max() or 1)))).round(1)
    nodes = [
        Node(c, channels[c], labels[c], x, y, float(radii[c]))
        for c, (x, y) in zip(order, points.round(1).tolist(), strict=True)
    ]
    return nodes, fitting


def draw(
    graph: CausalGraph,
    focus: int | None = None,
    kinds: Mapping[str, tuple[np.ndarray, str]] | None = None,
    like: CausalGraph | None = None,
    marks: Mapping[tuple[int, int], Mark] | None = None,
) -> Drawing:
    """The graph's strongest links, or those of the channel `focus`.

    Links are coloured by their sign, or by `kinds`: a (D, D) mask and a colour for each meaning.
    A pair in one of those masks is drawn even if it failed its test, as a missed link must be.
    The nodes stand as in `like`, a graph with these links and more, if all of that fits.
    """
    graph, count = graph.as_drawn, len(graph.channels)
    scores, holds = graph.scores, graph.drawn()
    for mask, _ in (kinds or {}).values():
        holds = holds | (mask & np.isfinite(scores) & ~graph.undirected)
    wanted = touching(count, focus)
    # While the whole graph fits, a focus leaves the nodes where they are.
    whole = count <= MAX_NODES and holds.sum() <= MAX_LINKS
    hidden = [
        (count + number, graph.channels.index(name))
        for number, group in enumerate(graph.hidden_drivers)
        for name in group
    ]
    shaping = ranked_pairs(holds if whole else holds & wanted, scores, MAX_LINKS)
    shaping += [pair for pair in hidden if whole or focus in (None, pair[1])]
    if like and count <= MAX_NODES and like.drawn().sum() <= MAX_LINKS:
        shaping = ranked_pairs(like.drawn(), like.as_drawn.scores, MAX_LINKS)
    names = graph.channels + ghost_names(graph)
    sent = np.where(holds & ~graph.undirected, scores, 0).sum(axis=1)
    nodes, fitting = place_nodes(names, shaping, np.pad(sent, (0, len(names) - count)))
    placed = np.isin(np.arange(count), [node.channel for node in nodes])
    others = ~holds & ~graph.undirected & wanted & placed & placed[:, None] & (scores > 0)
    echoes = graph.mask_of(graph.echoes)
    held = [pair for pair in fitting if pair[0] < count and wanted[pair] and holds[pair]]
    failed = [p for m in (echoes, ~echoes) for p in ranked_pairs(others & m, scores, _MAX_FAILED)]

    strongest, links = float(np.nanmax(scores, initial=1e-12)), []
    for pair in sorted(held + failed, key=lambda pair: -scores[pair]):
        link = link_of(graph, pair, strongest, len(nodes))
        for mask, color in (kinds or {}).values():
            if holds[pair] and (mask[pair] or (link.kind == LINE and mask[pair[::-1]])):
                link = replace(link, color=color, kind=MISSED if link.failed else link.kind)
        if mark := (marks or {}).get(pair):
            link = replace(link, lag=mark.label, tip=f"{link.tip}\n{fill(mark.tip, _TIP_LETTERS)}")
        links.append(link)
    for ghost, channel in fitting:
        if ghost >= count and focus in (None, channel):
            tip = f"Something unmeasured moves {channel_label(names[channel])}"
            links.append(Link(ghost, channel, 0, 1.3, GHOST_COLOR, "", tip, HIDDEN, lasting=True))
    nodes = [node if node.channel < count else _ghost(node, graph) for node in nodes]
    colors = {link.color for link in links if not link.failed}
    legend = {name: color for name, (_, color) in (kinds or {}).items() if color in colors}
    usual = [link for link in links if not kinds or link.kind in (HIDDEN, ECHO)]
    legend |= legend_of(usual, graph.signs is not None)

    n_links, absent = int((holds & wanted).sum()), count - int(placed.sum())
    remark = ""
    if n_links > len(held):
        remark = f"Only the strongest links are drawn, {len(held)} of {n_links:,}. "
    if absent:
        why = "" if remark or focus is not None else " without a link"
        remark += f"Not drawn: {counted(absent, 'channel')}{why}."
    return Drawing(nodes, links, legend, remark.strip())


def _ghost(node: Node, graph: CausalGraph) -> Node:
    group = graph.hidden_drivers[node.channel - len(graph.channels)]
    name = fill(f"Something unmeasured moves {listed(map(channel_label, group), 12)}", _TIP_LETTERS)
    return replace(node, name=name, radius=1.4 * node.radius, ghost=True)
