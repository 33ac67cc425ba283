"""One drawing of a graph, which feeds both the live component and the exported figure."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from calo_core.base.names import short_names
from calo_core.causal.graph import EFFECTS, CausalGraph
from calo_core.data.dataset import lag_text
from calo_core.data.wording import counted
from calo_core.figures.graph import layout
from calo_core.figures.theme import BLUE, GREY, PINK, RED

MAX_NODES = 120
MAX_LINKS = 300
_MAX_FAILED = 60
_MAX_UNLINKED = 28
_MOST_BENT = 120  # straight links draw twice as fast, which matters only where there are many
_SIGN_COLORS = {1: BLUE, -1: RED, 0: PINK}
EFFECT_COLORS = {EFFECTS[sign]: color for sign, color in _SIGN_COLORS.items()}
NODE_COLOR = "#5b6b86"
FAILED_OPACITY = 0.45


@dataclass(frozen=True)
class Node:
    channel: int
    name: str
    label: str
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class Link:
    source: int
    target: int
    score: float
    width: float
    color: str
    lag: str
    tip: str
    failed: bool = False
    """It did not pass the test, and is drawn faintly on request."""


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
        return 15 if len(self.nodes) <= 16 else 12 if len(self.nodes) <= 45 else 9

    @cached_property
    def _held(self) -> set[tuple[int, int]]:
        return {(link.source, link.target) for link in self.links if not link.failed}

    def bend(self, link: Link) -> float:
        """How far it bows out, as a share of its length. Two-way links bow further, and part."""
        if (link.target, link.source) in self._held:
            return 0.2
        return 0.1 if len(self.links) <= _MOST_BENT else 0.0


@dataclass(frozen=True)
class View:
    """What the user has set in the live component."""

    threshold: float = 0.0
    labels: str = "lag"
    """"lag", "weight" or "none"."""
    failed: bool = False
    moved: Mapping[str, list[float]] = field(default_factory=dict)
    """Dragged nodes' positions, by channel number."""

    def places(self, drawing: Drawing) -> np.ndarray:
        """(n_nodes, 2): where the nodes stand now."""
        spots = [self.moved.get(str(node.channel), (node.x, node.y)) for node in drawing.nodes]
        return np.array(spots, float).reshape(-1, 2)

    def shows(self, link: Link) -> bool:
        return link.score > self.threshold and (self.failed or not link.failed)

    def label(self, link: Link) -> str:
        return (
            ""
            if link.failed
            else {"lag": link.lag, "weight": weight(link.score)}.get(self.labels, "")
        )


def weight(score: float) -> str:
    return f"{score:.2g}"


def q_text(q_value: float) -> str:
    return "q < 0.001" if q_value < 0.001 else f"q = {q_value:.2g}"


def link_width(score: float, strongest: float, n_nodes: int) -> float:
    widest = 6.0 if n_nodes <= 16 else 4.0 if n_nodes <= 45 else 2.5
    return round(1 + (widest - 1) * float(np.sqrt(max(score, 0) / strongest)), 2)


def effect_of(graph: CausalGraph, pair: tuple[int, int]) -> str:
    """ "raises", "lowers" or "nonlinear"; "" where the method gives no sign."""
    return "" if graph.signs is None else EFFECTS.get(graph.signs[pair], "")


def link_of(graph: CausalGraph, pair: tuple[int, int], strongest: float, n_nodes: int) -> Link:
    """One pair of `graph` with its own delay, and the colour of its own sign."""
    score, lag = float(graph.scores[pair]), lag_text(int(graph.lags[pair]), graph.step)
    effect = effect_of(graph, pair)
    tip = f"{graph.channels[pair[0]]} → {graph.channels[pair[1]]}\n"
    tip += f"{effect}, " * bool(effect) + f"{weight(score)} {graph.unit} after {lag}"
    tip += "" if graph.alpha is None else f", {q_text(graph.q_values[pair])}"
    width = link_width(score, strongest, n_nodes)
    return Link(*pair, score, width, EFFECT_COLORS.get(effect, BLUE), lag, tip)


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
    points = layout.positions(len(order), links)
    smallest = 9.0 if len(order) <= 16 else 6.5 if len(order) <= 45 else 4.0
    radii = (smallest * (1 + 0.9 * np.sqrt(sent / (sent.max() or 1)))).round(1)
    labels = short_names(channels, 24 if len(order) <= 45 else 14)
    nodes = [
        Node(c, channels[c], labels[c], x, y, float(radii[c]))
        for c, (x, y) in zip(order, points.round(1).tolist(), strict=True)
    ]
    return nodes, fitting


def draw(
    graph: CausalGraph,
    focus: int | None = None,
    kinds: Mapping[str, tuple[np.ndarray, str]] | None = None,
) -> Drawing:
    """The graph's strongest links, or those of the channel `focus`.

    Links are coloured by their sign, or by `kinds`: a (D, D) mask and a colour for each meaning.
    A pair in one of those masks is drawn even if it failed its test, as a missed link must be.
    """
    scores, holds = graph.scores, graph.holds()
    for mask, _ in (kinds or {}).values():
        holds = holds | (mask & np.isfinite(scores))
    wanted = touching(len(scores), focus)
    # While the whole graph fits, a focus leaves the nodes where they are.
    shaping = holds if len(scores) <= MAX_NODES and holds.sum() <= MAX_LINKS else holds & wanted
    sent = np.where(holds, scores, 0).sum(axis=1)
    nodes, fitting = place_nodes(graph.channels, ranked_pairs(shaping, scores, MAX_LINKS), sent)
    placed = np.isin(np.arange(len(scores)), [node.channel for node in nodes])
    drawable = wanted & placed & placed[:, None]
    held = [pair for pair in fitting if wanted[pair]]
    failed = ranked_pairs(~holds & drawable & (scores > 0), scores, _MAX_FAILED)

    if kinds is None and graph.signs is not None:
        kinds = {EFFECTS[sign]: (graph.signs == sign, hue) for sign, hue in _SIGN_COLORS.items()}
    strongest = float(np.nanmax(scores, initial=1e-12))
    legend, links = {}, []
    for pair in sorted(held + failed, key=lambda pair: -scores[pair]):
        color = BLUE if holds[pair] and not kinds else GREY
        for name, (mask, kind_color) in (kinds or {}).items():
            if mask[pair] and holds[pair]:
                color = legend[name] = kind_color
        link = link_of(graph, pair, strongest, len(nodes))
        links.append(replace(link, color=color, failed=not holds[pair]))

    n_links = int((holds & wanted).sum())
    remark, absent = "", counted(len(scores) - len(nodes), "channel")
    if n_links > len(held):
        remark = f"Only the strongest links are drawn, {len(held)} of {n_links:,}. "
    if len(scores) > len(nodes):
        remark += f"Not drawn: {absent}{'' if remark or focus is not None else ' without a link'}."
    legend = {name: legend[name] for name in kinds or {} if name in legend}
    return Drawing(nodes, links, legend, remark.strip())
