"""The causal graph that each case brings to the network."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.calonet.presets import Design, longest_lag
from calo_core.calonet.workers import Workers
from calo_core.entropy.lagged import lagged_links, lagged_products, link_terms, unit_rows
from calo_core.entropy.net import net_transfer_entropy

MOST_GRAPH_CELLS = 2**31
"""Cases times channels squared times edge features: 4 GB of graphs."""
_SHORTEST_FOR_GRAPH = 4
_SCANNED, _SCANNED_CELLS = 64, 2**26
"""The most cases in which `reaching` looks, and their pairs times steps: a few seconds' work."""
_CLEAR = 6
"""Standard errors. A million terms reach about as far by chance, since squares are skewed."""
_HIGHER = 2
"""Times the nearer lags' best. No UEA set of the benchmark passes this, so none is slowed."""


def reaching(design: Design, cases: Sequence[np.ndarray], scaled: Sequence[np.ndarray]) -> Design:
    """With lags enough for any link that the cases show at up to a third of their length.

    Lags cost time and add chance terms, so they are added only for a pair whose mean r² is clearly
    higher beyond the usual lags than within them. A rhythm's echoes are not. No label is read.
    """
    usual, far = design.link_lags, longest_lag(len(cases), design.n_channels, design.length)
    affordable = _SCANNED_CELLS // (design.n_channels**2 * design.length)
    order = np.random.default_rng(0).permutation(len(cases))
    some = [case for case in order if cases[case].shape[1] > 2 * far]
    some = some[: min(_SCANNED, affordable)]
    if not (some and 0 < usual < far and 4 * affordable >= _SCANNED):
        return design
    delays, others = np.abs(np.arange(-far, far + 1)), ~np.eye(design.n_channels, dtype=bool)
    power = np.zeros(())
    for case in some:
        values = scaled[case][:, : design.length]
        known = np.isfinite(cases[case][:, : design.length])
        # A smooth channel's innovations are mostly noise, so its values are compared as well.
        sent, received = (
            np.concatenate([terms, unit_rows(values, known)[None]])
            for terms in link_terms(values, known)
        )
        products = lagged_products(sent[:, :, None], received[:, None], far)[:, others]
        length = values.shape[1]
        power = power + np.square(length * products) / (length - delays) / len(some)
    # By chance, each case's n r² has a mean of 1 and a variance of 2.
    chance = 1 + _CLEAR * (2 / len(some)) ** 0.5
    near = power[..., (delays > 0) & (delays <= usual)].max(2, keepdims=True)
    beyond = delays[(power > np.maximum(_HIGHER * near, chance)).any((0, 1))].max(initial=0)
    # Delays vary from case to case.
    return replace(design, link_lags=max(usual, min(int(1.25 * beyond), far)))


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
