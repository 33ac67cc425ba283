"""A drawing as the live graph: built with pyvis, and shown by assets/network.js."""

import json
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

from pyvis.network import Network

from calo_core.base.folders import ASSETS
from calo_core.causal.graph import ECHO
from calo_core.figures.graph.drawing import GHOST_COLOR, NODE_COLOR, STYLES, Drawing, Link, View
from calo_core.figures.graph.labels import LINK_TEXT, place_labels
from calo_core.figures.graph.slider import Slider

VIS_NETWORK = Path(Network().template_dir, "lib/vis-9.1.2/vis-network.min.js")
"""The script that pyvis's own pages include."""
_TEXT_SIZES = (1, 1.2, 1.45, 1.75)
"""Times the usual size. A picture that has to shrink takes larger text, to stay legible."""
_STRETCHES = (1, 1.25, 1.55)
"""Times the usual height. A picture takes the one that fills its canvas best."""
_OPTIONS = {
    "physics": False,
    "layout": {"improvedLayout": False},
    "interaction": {
        "hover": True,
        "tooltipDelay": 120,
        "zoomView": False,
        "selectConnectedEdges": False,
    },
    "nodes": {"borderWidth": 0, "borderWidthSelected": 0, "chosen": False},
    "edges": {"arrowStrikethrough": False, "hoverWidth": 1, "selectionWidth": 2},
}
_GHOST = {
    "color": {"border": GHOST_COLOR},  # The script fills it with the page's background.
    "borderWidth": 1.5,
    "shapeProperties": {"borderDashes": [4, 3]},
    "ghost": True,
}


def component_data(drawing: Drawing, slider: Slider, view: View, stop: int) -> dict[str, Any]:
    """What assets/network.js draws."""
    network = Network(directed=True)
    network.set_options(json.dumps(_OPTIONS))
    for node, (x, y) in zip(drawing.nodes, view.places(drawing).tolist(), strict=True):
        look = _GHOST if node.ghost else {"color": NODE_COLOR}
        network.add_node(
            node.channel, node.label, title=node.name, x=x, y=y, size=node.radius, **look
        )
    for link in reversed(drawing.links):
        bend = drawing.bend(link)
        smooth = bend > 0 and {"type": "curvedCW", "roundness": bend}
        network.add_edge(link.source, link.target, id=_id(link), smooth=smooth)
    nodes, edges, *_, options = network.get_network_data()
    frames = slider.frames or [drawing.links]
    return {
        "nodes": nodes,
        "edges": edges,
        "options": json.loads(options),
        "frames": [{_id(link): _state(link, drawing) for link in links} for links in frames],
        "framings": [
            [_framing(drawing, view, times, stretch) for stretch in _STRETCHES]
            for times in _TEXT_SIZES
        ],
        "legend": [
            {"name": name, "color": style.color, "dashed": bool(style.dashes)}
            | {"echo": name == STYLES[ECHO].name}
            for name, style in drawing.key([link for links in frames for link in links]).items()
        ],
        "remark": drawing.remark,
        "slider": {**vars(slider), "frames": slider.frames is not None},
        "view": {**asdict(view), "stop": stop},
    }


def _id(link: Link) -> str:
    return f"{link.source}-{link.target}"


def _state(link: Link, drawing: Drawing) -> dict[str, Any]:
    """What the slider and the choice of labels decide on, and the edge's options while it shows."""
    color = dict.fromkeys(("color", "hover", "highlight"), link.color)
    return {
        "score": link.score,
        "lasting": link.lasting,
        "kind": link.kind,
        "labels": link.labels,
        "look": {
            "width": link.width,
            "title": link.tip,
            "color": {**color, "opacity": link.style.opacity},
            "dashes": [round(dash * max(link.width / 3, 1)) for dash in link.style.dashes] or False,
            "arrows": {"to": {"enabled": link.style.head, "scaleFactor": drawing.font_size / 26}},
        },
    }


def _framing(drawing: Drawing, view: View, times: float, stretch: float) -> dict[str, Any]:
    """The labels at one size of text and one height of the picture."""
    size = round(times * drawing.font_size, 1)
    labels = place_labels(drawing, view, view.places(drawing) * [1, stretch], size)
    return {
        "times": times,
        "stretch": stretch,
        "size": size,
        "linkSize": round(LINK_TEXT * size, 1),
        "names": labels.names.tolist(),
        "links": {f"{a}-{b}": place for (a, b), place in labels.links.items()},
        "bounds": labels.bounds.round().tolist(),
    }


def network_page(
    title: str,
    drawing: Drawing,
    slider: Slider,
    view: View,
    stop: int | None = None,
    note: str = "",
) -> bytes:
    """The live component, slider included, as one file that requests nothing."""
    stop = slider.stop_at(view.threshold) if stop is None else stop
    data = component_data(drawing, slider, view, stop) | {"title": title, "note": note}
    page = Template((ASSETS / "network.html").read_text("utf-8")).substitute(
        STYLE=(ASSETS / "network.css").read_text("utf-8"),
        VIS=VIS_NETWORK.read_text(encoding="utf-8").partition("//# sourceMappingURL")[0],
        SCRIPT=(ASSETS / "network.js").read_text("utf-8"),
        DATA=json.dumps(data).replace("<", "\\u003c"),
    )
    return page.encode()
