"""The causal graph that each case brings to the network."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.calonet.presets import Design
from calo_core.calonet.workers import Workers
from calo_core.entropy.lagged import lagged_links
from calo_core.entropy.net import net_transfer_entropy

MOST_GRAPH_CELLS = 2**31
"""Cases times channels squared times edge features: 4 GB of graphs."""
_SHORTEST_FOR_GRAPH = 4


def case_graphs(
    cases: Sequence[np.ndarray],
    scaled: Sequence[np.ndarray],
    design: Design,
    threshold: float,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> Tensor:
    """(n_cases, source, target, edge feature), in half precision to save memory.

    The features are those of `lagged_links`, form by form. Without `design.link_lags` there is
    one: the net transfer entropy of Equations 3-4, in bits.
    """
    n_channels = design.n_channels
    shape = (len(cases), n_channels, n_channels, design.edge_features)
    if np.prod(shape) > MOST_GRAPH_CELLS:
        raise CaloError(
            f"The graphs of {len(cases):,} cases with {n_channels:,} channels need more than "
            "4 GB. Choose fewer channels or fewer cases."
        )
    graphs = torch.zeros(shape, dtype=torch.float16)
    if n_channels == 1 or design.ablation in ("local-only", "no-graph"):
        return graphs

    def measure(chosen: np.ndarray) -> None:
        if design.link_lags:
            known = np.isfinite([cases[i] for i in chosen])
            found = lagged_links(np.array([scaled[i] for i in chosen]), known, design.link_lags)
            if threshold:
                found = found * (np.square(found) > threshold)
        else:
            found = _net_entropy([cases[i] for i in chosen], design.preset, threshold)
        found = found.reshape(len(chosen), *shape[1:])
        if design.ablation == "shuffled-graph":
            _shuffle_links(found)
        graphs[chosen] = torch.from_numpy(found).half()

    lengths, parts = np.array([case.shape[1] for case in cases]), []
    for length in np.unique(lengths[lengths >= _SHORTEST_FOR_GRAPH]):
        alike = np.flatnonzero(lengths == length)
        # A megabyte an array stays in the processor's cache.
        at_once = max(1, 2**18 // (n_channels * max(n_channels * shape[3], 3 * length)))
        parts += np.split(alike, range(at_once, len(alike), at_once))
    (workers or Workers(1)).map(measure, parts, progress, "Measuring each case's causal graph")
    return graphs


def _net_entropy(cases: list[np.ndarray], preset: str, threshold: float) -> np.ndarray:
    from calo_core.entropy.transfer import transfer_entropy  # Only this graph needs numba.

    bins, binning = (50, "width") if preset == "paper" else (4, "frequency")
    entropy = transfer_entropy(cases, bins=bins, binning=binning)
    return np.nan_to_num(net_transfer_entropy(entropy, threshold), copy=False)


def _shuffle_links(graphs: np.ndarray) -> None:
    """Each graph seeds its own shuffle, so that no case's result depends on the other cases."""
    links = ~np.eye(graphs.shape[1], dtype=bool)
    for graph in graphs:
        seed = zlib.crc32(graph.astype(np.float16).tobytes())
        graph[links] = np.random.default_rng(seed).permutation(graph[links])
