"""How a fault spread, drawn on the graph."""

import numpy as np
import plotly.graph_objects as go

from calo_core.base.errors import CaloError
from calo_core.causal.graph import ARROW, LINE
from calo_core.causal.wording import joined
from calo_core.data.dataset import lag_text
from calo_core.figures.figure import Figure
from calo_core.figures.graph.drawing import MAX_LINKS, Drawing, Link, View, place_nodes
from calo_core.figures.graph.plot import network_plot
from calo_core.figures.theme import BLUE, GREY, PINK, plain
from calo_core.questions.root_causes.result import RootCauses
from calo_core.questions.root_causes.timelines import NOTHING_TO_DRAW, color_of

_MOST_NODES = 40
_SPREAD, _CHANGED, _OTHER = "the fault's path", "acts differently", "other links"
_LOOKS = {_SPREAD: (BLUE, 3.5), _CHANGED: (PINK, 3.5), _OTHER: (GREY, 1.0)}


def spread_figure(found: RootCauses) -> Figure:
    """The abnormal channels and their neighbours. A label is the time from onset to onset."""
    if found.comparison is None or not found.abnormal:
        raise CaloError(NOTHING_TO_DRAW)
    linked, step = found.comparison.linked, found.comparison.record.incident.step
    rows = [each.row for each in found.abnormal]
    near = {*rows, *np.nonzero((linked | linked.T)[rows])[1].tolist()}
    shown = [each for each in found.findings if each.row in near][:_MOST_NODES]
    names, rows = [each.channel for each in shown], [each.row for each in shown]
    changed = {
        (link.source, link.target): link.change for link in found.changed_links().itertuples()
    }
    drawn = linked[np.ix_(rows, rows)] | [[(a, b) in changed for b in names] for a in names]
    lines, sure = np.zeros(drawn.shape, bool), np.ones(drawn.shape)
    if found.graph is not None:
        numbers = [found.graph.channels.index(name) for name in names]
        lines = np.triu(found.graph.undirected[np.ix_(numbers, numbers)] & ~drawn & ~drawn.T)
        learnt = found.graph.drawn() & ~found.graph.assumed
        sure = np.where(learnt, found.graph.drawn_confidence, 1)[np.ix_(numbers, numbers)]
    pairs = [(source, target) for source, target in np.argwhere(drawn | lines).tolist()][:MAX_LINKS]
    nodes, pairs = place_nodes(
        names, pairs, np.array([e.confidence * bool(e.change) for e in shown])
    )

    links = []
    for pair in pairs:
        source, target = (shown[end] for end in pair)
        kind, delay = _OTHER, ""
        if target.follows == source.channel:
            steps = (target.onset or 0) - (source.onset or 0)
            kind, delay = _SPREAD, f"+{lag_text(steps, step)}" if steps > 0 else ""
        change = changed.get((source.channel, target.channel), "")
        form = LINE if lines[pair] else ARROW
        color, width = _LOOKS[_CHANGED if change else kind]
        tip = f"{joined((source.channel, target.channel), form)}\n{change}".strip()
        links.append(Link(*pair, width, width, color, delay, tip, form, float(sure[pair])))
    links.sort(key=lambda link: -link.width)
    drawing = Drawing(nodes, links, {name: color for name, (color, _) in _LOOKS.items()})

    def plot() -> go.Figure:
        figure = network_plot([drawing], View(), on_paper=False)
        verdicts: dict[tuple[str, str], list[int]] = {}
        for place, node in enumerate(nodes):
            each = shown[node.channel]
            look = (color_of(each), each.verdict) if each.change else (GREY, each.verdict)
            verdicts.setdefault((BLUE, "abnormal") if look[0] == BLUE else look, []).append(place)
        for (color, verdict), places in verdicts.items():
            group = [nodes[place] for place in places]
            figure.add_scatter(
                x=[node.x for node in group],
                y=[node.y for node in group],
                name=verdict,
                mode="markers",
                marker={"color": color, "size": [2 * n.radius + 1 for n in group], "opacity": 1},
                hovertext=[plain(f"{n.name} {shown[n.channel].change}") for n in group],
                hoverinfo="text",
            )
        return figure

    left = len(found.abnormal) - sum(bool(shown[node.channel].change) for node in nodes)
    note = "A label is the time from one channel's onset to the next one's."
    if not any(link.lag for link in links):
        note = "No delay is seen along the links between abnormal channels."
    if found.links().empty:
        note = "No arrow of normal running joins two abnormal channels."
    note += f" Abnormal channels left out: {left:,}." * (left > 0)
    return Figure("How the fault spread", plot, found.links, note=note, caption=note)
