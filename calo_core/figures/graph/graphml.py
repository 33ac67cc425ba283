"""A graph as GraphML that strict readers, such as Gephi and Cytoscape, accept."""

import io
import math
from typing import Any

import networkx as nx

from calo_core.base.names import printable


def graphml_bytes(network: nx.DiGraph) -> bytes:
    """An unknown value is left out, since Java reads no "nan"; XML has no control characters."""
    clean = nx.DiGraph(**_known(network.graph))
    clean.add_nodes_from((printable(name), _known(facts)) for name, facts in network.nodes.items())
    for (source, target), facts in network.edges.items():
        clean.add_edge(printable(source), printable(target), **_known(facts))
    file = io.BytesIO()
    nx.write_graphml(clean, file)
    return file.getvalue()


def _known(facts: dict[str, Any]) -> dict[str, Any]:
    return {
        name: printable(value) if isinstance(value, str) else value
        for name, value in facts.items()
        if (value if isinstance(value, str) else math.isfinite(value))
    }
