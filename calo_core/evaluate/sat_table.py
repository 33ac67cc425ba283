"""A row of the SAT paper's Table 1, on fresh systems from its set-up."""

from collections.abc import Sequence

import numpy as np

from calo_core.base.progress import Progress, silent
from calo_core.causal.discovery import discover
from calo_core.data.simulator import simulate_system
from calo_core.evaluate.truth import score_graph

SYSTEMS, WINDOW = 20, 20


def aurocs(variables: int, methods: Sequence[str], progress: Progress = silent) -> np.ndarray:
    """(SYSTEMS, methods). A system's row is its seed."""
    rows = []
    for seed in range(SYSTEMS):
        progress(seed / SYSTEMS, f"Repeating the paper's experiment on {SYSTEMS} systems")
        data = simulate_system(variables=variables, seed=seed)
        assert data.truth is not None
        graphs = (discover(data, method=method, max_lag=WINDOW) for method in methods)
        rows.append([score_graph(graph, data.truth).auroc for graph in graphs])
    return np.array(rows)
