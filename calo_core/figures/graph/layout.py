"""Where a graph's nodes stand."""

import networkx as nx
import numpy as np

from calo_core.base.parallel import one_blas_thread

WIDTH, HEIGHT = 860, 420
"""The box that positions fill, in pixels, with y pointing down."""
_TIDY_NODES = 60  # above this, Kamada and Kawai's layout takes seconds
_ROOMY_NODES = 30
_LINKS_PER_NODE = 2
_LABEL_ASPECT = 1.5
_WIDEST_GAP = 115  # room for a name, an arrowhead and a link's label between two nodes


def positions(n_nodes: int, links: list[tuple[int, int]]) -> np.ndarray:
    """(n_nodes, 2) for `links`, strongest first: causes lie left, and unlinked nodes below."""
    network = nx.DiGraph(links[: _LINKS_PER_NODE * n_nodes])
    network.add_edges_from(link for link in links if not all(map(network.has_node, link)))
    linked = sorted(network)
    apart = [node for node in range(n_nodes) if node not in network]
    placed = np.zeros((n_nodes, 2))
    per_row = 8 if n_nodes <= 40 else 14
    n_rows = -(-len(apart) // per_row)
    row_height = min(60, HEIGHT / (2 if linked else 1) / max(n_rows, 1))
    room = HEIGHT - n_rows * row_height if linked else (HEIGHT - (n_rows + 1) * row_height) / 2
    if linked:
        placed[linked] = _fitted(_left_to_right(_spread(network, linked), network, linked), room)
    if len(linked) > _ROOMY_NODES:
        placed[linked] = _evened(placed[linked], room)
    elif linked:
        placed[linked] = _spaced(placed[linked], room)
    for row in range(n_rows):
        nodes = apart[row * per_row : (row + 1) * per_row]
        offsets = np.arange(len(nodes)) - (len(nodes) - 1) / 2
        placed[nodes, 0] = WIDTH / 2 + offsets * WIDTH / max(min(len(apart), per_row) - 1, 3)
        placed[nodes, 1] = room + (row + 1) * row_height
    return placed


def _spread(network: nx.DiGraph, nodes: list[int]) -> np.ndarray:
    plain = nx.Graph()
    plain.add_nodes_from(nodes)
    plain.add_edges_from(network.edges)
    if len(nodes) > _TIDY_NODES:
        found = nx.spring_layout(plain, iterations=80, seed=0)
    elif nx.density(plain) > 0.5:
        # On a circle no link runs through a node.
        found = nx.circular_layout(plain)
    else:
        steps = dict(nx.shortest_path_length(plain))
        far = max(max(row.values()) for row in steps.values()) / 2 + 1
        # The root bends chains, whose nodes would otherwise hide the links that skip them.
        distances = {a: {b: steps[a].get(b, far) ** 0.85 for b in nodes} for a in nodes}
        with one_blas_thread():  # On a busy machine, its threads make this ten times slower.
            found = nx.kamada_kawai_layout(plain, dist=distances)
    return np.array([found[node] for node in nodes])


def _spaced(points: np.ndarray, height: float) -> np.ndarray:
    """Push apart the nodes that have much less than their share of the box. Labels are wide."""
    shape = np.array([_LABEL_ASPECT, 1])
    wanted = min(_WIDEST_GAP, 0.8 * np.sqrt(WIDTH * height / _LABEL_ASPECT / len(points)))
    for _ in range(60):
        apart = (points[:, None] - points) / shape
        distances = np.hypot(*apart.T)[..., None] + 1e-9
        pushes = apart / distances * np.maximum(wanted - distances, 0)
        points = np.clip(points + 0.3 * pushes.sum(axis=1) * shape, 0, [WIDTH, height])
    return points


def _evened(points: np.ndarray, height: float) -> np.ndarray:
    """Move each node to a place of its own on a staggered grid, so that no label is covered."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    n_rows = int(np.ceil(np.sqrt(1.2 * len(points) * 1.8 * height / WIDTH)))
    n_columns = int(np.ceil(1.2 * len(points) / n_rows))
    rows, columns = np.divmod(np.arange(n_rows * n_columns), n_columns)
    # No two rows line up, or a link would run through the nodes between its ends.
    x = (columns + rows * 0.618 % 1) / n_columns * WIDTH
    places = np.column_stack([x, rows / max(n_rows - 1, 1) * height])
    return places[linear_sum_assignment(np.square(points[:, None] - places).sum(axis=2))[1]]


def _left_to_right(points: np.ndarray, network: nx.DiGraph, nodes: list[int]) -> np.ndarray:
    """Turn the long axis level, and point it the way that most links run."""
    centred = points - points.mean(axis=0)
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    inflow = np.array([network.in_degree(node) - network.out_degree(node) for node in nodes])
    flow = inflow @ centred
    if lengths[1] > 0.8 * lengths[0] and np.hypot(*flow) > 1e-6:
        along = flow / np.hypot(*flow)
    else:
        along = axes[0] if flow @ axes[0] >= 0 else -axes[0]
    return centred @ np.array([along, [-along[1], along[0]]]).T


def _fitted(points: np.ndarray, height: float) -> np.ndarray:
    extent = np.ptp(points, axis=0)
    # A few nodes are not flung to the corners, and a chain is not stretched into a zigzag.
    box = np.array([WIDTH, height]) * min(1.0, 0.3 + 0.12 * len(points))
    scale = box / np.maximum(extent, 0.3 * extent.max())
    return (points - points.min(axis=0) - extent / 2) * scale + [WIDTH / 2, height / 2]
