"""The result of every discovery method."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.data.dataset import Step, lag_text

if TYPE_CHECKING:
    import networkx as nx

EFFECTS = {1: "raises", -1: "lowers", 0: "nonlinear"}
"""What a source does to its target, by the link's sign."""


@dataclass(frozen=True, eq=False)
class CausalGraph:
    """Directed links between channels. Every matrix is (D, D) and indexed [source, target]."""

    channels: list[str]
    scores: np.ndarray
    """Strength of every pair, significant or not; NaN on the diagonal and where set aside."""
    lags: np.ndarray
    """Each pair's strongest lag, in steps."""
    q_values: np.ndarray
    """NaN throughout for a method that does not test."""
    method: str
    alpha: float | None
    """The false discovery rate that links are held to; None for a method that does not test."""
    lag_profiles: np.ndarray | None = None
    """(D, D, max_lag): each pair's strength at lags 1, 2, ..."""
    n_samples: int = 0
    """Time steps that could be used."""
    unit: str = "bits"
    step: Step | None = None
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    p_values: np.ndarray | None = None
    """Corrected for the lags and shapes tried for a pair, but not for the number of pairs."""
    signs: np.ndarray | None = None
    """At the strongest lag: 1 where the source raises the target, -1 lowers, 0 not one way."""
    model: Any = field(default=None, repr=False)
    """What the method fitted, for the views that explain a link."""

    @property
    def max_lag(self) -> int:
        """The longest lag that was searched."""
        return int(self.lags.max()) if self.lag_profiles is None else self.lag_profiles.shape[2]

    def holds(self, threshold: float = 0.0) -> np.ndarray:
        """(D, D) mask of the links that pass the test, if any, and exceed `threshold`."""
        strong = self.scores > threshold
        return strong if self.alpha is None else strong & (self.q_values <= self.alpha)

    def pairs(self, threshold: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The sources and the targets of the links that hold, as indices, strongest first."""
        sources, targets = np.nonzero(self.holds(threshold))
        order = np.argsort(-self.scores[sources, targets], kind="stable")
        return sources[order], targets[order]

    def in_words(self, pairs: tuple[np.ndarray, ...]) -> dict[str, list[str]]:
        """Each pair's delay, such as "45 min", and its effect, one of EFFECTS; "" if unknown."""
        known = np.isfinite(self.scores[pairs])
        lags = np.where(known, self.lags[pairs], np.nan)
        signs = np.where(known, np.nan if self.signs is None else self.signs[pairs], np.nan)
        delays = {lag: lag_text(lag, self.step) for lag in set(lags[known].tolist())}
        return {
            "delay": [delays.get(lag, "") for lag in lags.tolist()],
            "effect": [EFFECTS.get(sign, "") for sign in signs.tolist()],
        }

    def edges(self, threshold: float = 0.0) -> pd.DataFrame:
        """The links that hold, strongest first.

        Columns: source, target, lag (steps), score, q_value, then delay and effect, in words.
        """
        pairs = self.pairs(threshold)
        names = np.array(self.channels, dtype=object)
        return pd.DataFrame(
            {
                "source": names[pairs[0]],
                "target": names[pairs[1]],
                "lag": self.lags[pairs].astype(int),
                "score": self.scores[pairs],
                "q_value": self.q_values[pairs],
                **self.in_words(pairs),
            }
        )

    def to_networkx(self, threshold: float = 0.0) -> "nx.DiGraph":
        """Every channel as a node, and each link that holds with the columns of `edges`."""
        import networkx as nx

        network = nx.DiGraph(method=self.method)
        network.add_nodes_from(self.channels)
        for link in self.edges(threshold).to_dict("records"):
            network.add_edge(link.pop("source"), link.pop("target"), **link)
        return network
