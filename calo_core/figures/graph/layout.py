"""Where a graph's nodes stand."""

import networkx as nx
import numpy as np

from calo_core.base.parallel import one_blas_thread

WIDTH, HEIGHT = 860, 420
"""The box that positions fill, in pixels, with y pointing down."""
_TIDY_NODES = 60  # above this, Kamada and Kawai's layout takes seconds
_ROOMY_NODES, _RING_NODES = 40, 16
_LINKS_PER_NODE = 2
_SHAPE = np.array([1.5, 1])  # of the room that a node needs: names are wide
_WIDEST_GAP = 135  # room for a name, an arrowhead and a link's label between two nodes
_CLEARANCE = 0.5  # of that gap, between a node and a link that passes it
_STARTS, _ROUNDS = 8, 60


def positions(n_nodes: int, links: list[tuple[int, int]], name_width: float) -> np.ndarray:
    """(n_nodes, 2) for `links`, strongest first: causes lie left, and unlinked nodes below."""
    if not links and n_nodes <= _RING_NODES:  # where links that failed can be drawn between them
        turns = np.linspace(np.pi, 3 * np.pi, n_nodes, endpoint=False)
        ring = np.column_stack([np.cos(turns), np.sin(turns)]) * min(1.0, 0.3 + 0.06 * n_nodes)
        return (1 + ring) * [WIDTH / 2, HEIGHT / 2]
    network = nx.DiGraph(links[: _LINKS_PER_NODE * n_nodes])
    network.add_edges_from(link for link in links if not all(map(network.has_node, link)))
    linked = sorted(network)
    apart = [node for node in range(n_nodes) if node not in network]
    placed = np.zeros((n_nodes, 2))
    pitch = 1.1 * name_width + 45
    n_columns = int(np.clip((WIDTH + 100) // pitch, 3, 12))
    n_rows = -(-len(apart) // n_columns)
    row_height = min(28 if linked else 70, HEIGHT / (2.5 if linked else 1) / max(n_rows, 1))
    room = HEIGHT - (n_rows + 1.6 * bool(apart)) * row_height
    if linked:
        # A few nodes are not flung to the corners.
        box = np.array([WIDTH, room]) * min(1.0, 0.3 + 0.12 * len(linked))
        parts = sorted(map(sorted, nx.weakly_connected_components(network)), key=len, reverse=True)
        for nodes, corner, size in _cells(parts, np.zeros(2), box):
            placed[nodes] = corner + _fitted(_spread(network, nodes), size)
        if len(linked) > _ROOMY_NODES:
            placed[linked] = _evened(placed[linked], box)
        else:
            ends = np.searchsorted(linked, list(network.edges))
            placed[linked] = _relaxed(placed[linked], ends, box)
        placed[linked] += [(WIDTH - box[0]) / 2, room - placed[linked, 1].max()]
    if apart:
        rows, columns = np.divmod(np.arange(len(apart)), -(-len(apart) // n_rows))
        placed[apart, 0] = (WIDTH - name_width) / 2 + (columns - columns.max() / 2) * pitch
        placed[apart, 1] = room + (rows + 2.6) * row_height
    return placed


def _cells(
    parts: list[list[int]], corner: np.ndarray, size: np.ndarray
) -> list[tuple[list[int], np.ndarray, np.ndarray]]:
    """A treemap: each part with the corner and the size of its share of the box."""
    if len(parts) == 1:
        return [(parts[0], corner, size)]
    shares = np.cumsum([len(part) for part in parts]) / sum(map(len, parts))
    cut = int(np.abs(shares[:-1] - 0.5).argmin()) + 1
    along = np.eye(2)[(size / _SHAPE).argmax()]
    gutter = along * min(_WIDEST_GAP, 0.25 * size @ along)
    first = (size - gutter) * (1 - along * (1 - shares[cut - 1]))
    passed = along * first + gutter
    return _cells(parts[:cut], corner, first) + _cells(parts[cut:], corner + passed, size - passed)


def _spread(network: nx.DiGraph, nodes: list[int]) -> np.ndarray:
    """One connected part, with its long axis level and most links running to the right."""
    plain = nx.Graph()
    plain.add_nodes_from(nodes)
    plain.add_edges_from(network.edges(nodes))
    if len(nodes) > _TIDY_NODES:
        found = nx.spring_layout(plain, iterations=80, seed=0)
    elif nx.density(plain) > 0.5:
        # On a circle no link runs through a node.
        found = nx.circular_layout(plain)
    else:
        steps = dict(nx.shortest_path_length(plain))
        # The root bends chains, whose nodes would otherwise hide the links that skip them.
        distances = {a: {b: steps[a][b] ** 0.85 for b in nodes} for a in nodes}
        with one_blas_thread():  # On a busy machine, its threads make this ten times slower.
            found = nx.kamada_kawai_layout(plain, dist=distances)
    centred = np.array([found[node] for node in nodes])
    centred -= centred.mean(axis=0)
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    flow = [network.in_degree(node) - network.out_degree(node) for node in nodes] @ centred
    if lengths[1] > 0.8 * lengths[0] and np.hypot(*flow) > 1e-6:
        along = flow / np.hypot(*flow)
    else:
        along = axes[0] if flow @ axes[0] >= 0 else -axes[0]
    return centred @ np.array([along, [-along[1], along[0]]]).T


def _fitted(points: np.ndarray, size: np.ndarray) -> np.ndarray:
    points = points[:, ::-1] if size[1] > size[0] else points
    extent = np.ptp(points, axis=0)
    # A straight chain is not stretched into a zigzag.
    scale = size / np.maximum(extent, 0.2 * extent.max())
    return (points - points.min(axis=0) - extent / 2) * scale + size / 2


def _relaxed(points: np.ndarray, ends: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Push nodes off each other and off links, from several starts, and keep the tidiest result.

    Points are complex numbers here, (starts, nodes), in a plane where a node's room is round.
    """
    width, height = box / _SHAPE
    gap = min(_WIDEST_GAP, 1.05 * np.sqrt(width * height / len(points)))
    shaken = np.random.default_rng(0).normal(size=(_STARTS, *points.shape)) @ [1, 1j]
    z = points / _SHAPE @ [1, 1j] + shaken * gap * np.linspace(0, 0.7, _STARTS)[:, None] ** 2
    sources, targets = np.eye(len(points))[ends.T]
    passing = 1 - sources - targets
    # Links bow to their left, and two-way links twice as far.
    bows = -0.17j * (1 + (sources @ targets.T * (targets @ sources.T)).sum(axis=1, keepdims=True))
    stiffness = 0.1 * min(1, len(points) / len(ends)) ** 2  # or a dense graph would shrivel
    for _ in range(_ROUNDS):
        crowding = _shortfall(z[:, :, None] - z[:, None], gap)
        start, link = z[:, ends[:, 0], None], (z[:, ends[:, 1]] - z[:, ends[:, 0]])[..., None]
        seen = (z[:, None] - start) / (link + 1e-9)  # each node, where a link runs from 0 to 1
        t = seen.real.clip(0, 1)
        grazing = passing * _shortfall((seen - t - bows * t * (1 - t)) * link, _CLEARANCE * gap)
        pulls = stiffness * (link * np.maximum(1 - 1.5 * gap / (abs(link) + 1e-9), 0))[..., 0]
        pushes = crowding.sum(axis=2) + grazing.sum(axis=1)
        pushes += (pulls - grazing.sum(axis=2) / 2) @ sources
        pushes -= (pulls + grazing.sum(axis=2) / 2) @ targets
        z += 0.2 * pushes
        z = z.real.clip(0, width) + 1j * z.imag.clip(0, height)
    sides = np.sign(seen.imag) * passing
    parted = sides[..., ends[:, 0]] * sides[..., ends[:, 1]] < 0
    crossings = (parted & parted.mT).sum(axis=(1, 2)) / 2
    strain = sum(np.square(abs(each) / gap).sum(axis=(1, 2)) for each in (crowding, 4 * grazing))
    best = z[(crossings + strain + np.linspace(0, 0.5, _STARTS)).argmin()]
    points = np.column_stack([best.real, best.imag]) * _SHAPE
    extent = np.ptp(points, axis=0)
    scale = box / np.maximum(extent, 0.7 * box)
    return (points - points.min(axis=0) - extent / 2) * scale + box / 2


def _shortfall(apart: np.ndarray, wanted: float) -> np.ndarray:
    """What would lengthen each of `apart` to `wanted`."""
    lengths = abs(apart)
    return apart * (np.maximum(wanted - lengths, 0) / (lengths + 1e-9))


def _evened(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Move each node to a place of its own on a staggered grid, so that no label is covered."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    n_rows = int(np.ceil(np.sqrt(1.2 * len(points) * 1.8 * box[1] / box[0])))
    n_columns = int(np.ceil(1.2 * len(points) / n_rows))
    rows, columns = np.divmod(np.arange(n_rows * n_columns), n_columns)
    # No two rows line up, or a link would run through the nodes between its ends.
    x = (columns + rows * 0.618 % 1) / n_columns
    places = np.column_stack([x, rows / max(n_rows - 1, 1)]) * box
    return places[linear_sum_assignment(np.square(points[:, None] - places).sum(axis=2))[1]]
