"""Whether a link shows in every part of the data, or rests on one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_count
from calo_core.base.progress import Progress, silent
from calo_core.causal.graph import CausalGraph
from calo_core.causal.parts import SHORTEST_PART, Parts


@dataclass(frozen=True, eq=False)
class Stability:
    graph: CausalGraph
    scores: np.ndarray
    """(parts, D, D); NaN where a pair is not estimable."""
    found: np.ndarray
    """(parts, D, D): whether the pair passes its own test in that part."""
    share_driver: np.ndarray
    """(parts, D, D): whether a hidden driver moves both there."""

    @property
    def shares(self) -> np.ndarray:
        """(D, D): the share of the estimable parts in which each pair is found."""
        parts = np.isfinite(self.scores).sum(axis=0)
        return self.found.sum(axis=0) / np.where(parts, parts, np.nan)

    def sentence(self, pair: tuple[int, int]) -> str:
        """With a mark for each part: found, found the other way round, not found, not estimable."""
        found, known = self.found[:, *pair], np.isfinite(self.scores[:, *pair])
        turned = self.found[:, *pair[::-1]] & ~found & ~self.graph.holds()[pair[::-1]]
        marks = "".join(np.select([found, turned, known], ["●", "◐", "○"], "×"))
        rest = f", and the other way round in {turned.sum()}" * bool(turned.any())
        hidden = int((self.share_driver[:, *pair] & ~found & ~turned).sum())
        rest += f"; in {hidden}, a hidden driver moves both" * bool(hidden)
        count = f"{found.sum()} of {known.sum()}"
        return f"{marks} Found in {count} consecutive parts of the data{rest}"

    def edges(self, threshold: float = 0.0) -> pd.DataFrame:
        """`graph.edges()` with found_in, parts (the estimable ones) and stability, their ratio."""
        return self._with_counts(self.graph.edges(threshold))

    def links(self, threshold: float = 0.0) -> pd.DataFrame:
        """The same for `graph.links()`, which has the lines too."""
        return self._with_counts(self.graph.links(threshold))

    def _with_counts(self, links: pd.DataFrame) -> pd.DataFrame:
        pairs = self.graph.pairs_of(links)
        return links.assign(
            found_in=self.found.sum(axis=0)[pairs],
            parts=np.isfinite(self.scores).sum(axis=0)[pairs],
            stability=self.shares[pairs],
        )


def link_stability(
    data: Any, graph: CausalGraph, parts: int = 5, progress: Progress = silent
) -> Stability:
    """Repeat the analysis on consecutive parts of the data; on fewer, if they would be short.

    Args:
        data: What `graph` was found from: a `Dataset`, or anything that `load` takes.
        graph: From `discover`.
        parts: How many, each of at least 40 steps.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    require_count("parts", parts, 2)
    analysis = Parts.of(data, graph)
    steps = len(analysis.series.age)
    if steps < 2 * SHORTEST_PART:
        raise CaloError(
            f"Checking stability needs at least {2 * SHORTEST_PART} time steps, and "
            f"{analysis.data.name} has {steps}."
        )
    pieces = np.array_split(np.arange(steps), min(parts, steps // SHORTEST_PART))
    graphs = analysis.graphs(pieces, progress)
    # The whole data set has already paid for the number of pairs.
    found = np.array([np.array(g.p_values) <= g.alpha if g.alpha else g.holds() for g in graphs])
    found |= found.mT & graph.undirected
    scores = np.array([part.scores for part in graphs])
    return Stability(graph, scores, found, np.array([part.share_driver for part in graphs]))
