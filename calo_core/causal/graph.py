"""The result of every discovery method."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.causal.knowledge import Knowledge
from calo_core.data.clock import Step
from calo_core.data.dataset import lag_text
from calo_core.data.wording import listed

if TYPE_CHECKING:
    import networkx as nx

    from calo_core.causal.model import Model

EFFECTS = {
    1: "raises",
    -1: "lowers",
    0: "nonlinear",
    2: "raises, then lowers",
    -2: "lowers, then raises",
}
"""What a source does to its target, by the link's sign."""
ARROW, ASSUMED, LINE, ECHO, HIDDEN = "arrow", "assumed", "undirected", "echo", "hidden driver"
"""The kinds of link, as tables and files name them."""
SURE = 0.8
"""The confidence from which a link is stated without a "may"."""
_VOUCHED = "You stated this link. The data do not show it."
_TWIN = "It may as well come from {}, which is nearly the same channel."


def delay_text(lag: float, step: Step | None) -> str:
    """Such as "3 h" or, for a link within one step, "under 1 h"."""
    return lag_text(lag, step) if lag else f"under {lag_text(1, step)}"


@dataclass(frozen=True, eq=False)
class CausalGraph:
    """Links between channels. Every matrix is (D, D) and indexed [source, target]."""

    channels: list[str]
    scores: np.ndarray
    """Strength of every pair, significant or not; NaN on the diagonal, for a channel that was set
    aside and for a link that was ruled out."""
    lags: np.ndarray
    """Each pair's strongest lag, in steps; 0 for a link within one step."""
    q_values: np.ndarray
    """NaN throughout for a method that does not test."""
    method: str
    alpha: float | None
    """The false discovery rate of the test, which bounds the links due to chance, and not those
    due to an unmeasured cause; None for a method that does not test."""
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
    """1 where the source raises the target, -1 lowers, 0 not one way; 2 and -2 where that first
    move is then mostly undone."""
    model: "Model | None" = field(default=None, repr=False)
    """The fitted dynamics; None for a method without coefficients."""
    attention: Any = field(default=None, repr=False)
    """What a Sparse Attention Transformer learnt. `fit_sat` gives the views of it."""
    confidence: np.ndarray | None = None
    """The chance that the source acts on the target directly; None for a method without one."""
    linked: np.ndarray | None = None
    """Symmetric: the chance of a direct link, whichever way."""
    parts: np.ndarray | None = None
    """In how many parts of the record each pair shows."""
    divided_into: str = ""
    """What those parts are, such as "5 parts" or "20 subjects"."""
    scales: dict[int, np.ndarray] = field(default_factory=dict)
    """By the steps that were averaged into one, the mask of the pairs that show at that scale."""
    twins: dict[tuple[int, int], int] = field(default_factory=dict)
    """The links that may as well come from another channel, each with that near twin."""
    log_odds: np.ndarray | None = None
    """Of a link at some lag, by its Bayes factor alone. See `ranking`."""
    same_step: np.ndarray | None = None
    """The part of each pair's strength that falls within one step."""
    detectable: np.ndarray | None = None
    """The weakest link at lag 1 that each pair's test would find four times in five."""
    unoriented: dict[tuple[int, int], str] = field(default_factory=dict)
    """Why the direction of a pair cannot be told, should it be linked. The lower index is first."""
    echoes: dict[tuple[int, int], str] = field(default_factory=dict)
    """The pairs that pass a plain test but were set aside, each with what accounts for it."""
    hidden_drivers: list[list[str]] = field(default_factory=list)
    """Groups of channels that something unmeasured moves. They are not links."""
    required: np.ndarray | None = None
    """Mask of the links that the user vouches for."""
    adjustments: tuple[str, ...] = ()
    """Those that were made, by the names that `skip` takes."""

    def __repr__(self) -> str:
        return f"<CausalGraph by {self.method}, of {listed(self.channels)}: see edges()>"

    @property
    def ranking(self) -> np.ndarray:
        """What orders the pairs best, the likeliest link highest. It has no unit.

        That is the confidence and, among doubtful pairs, the odds of a lagged link.
        """
        if self.log_odds is None or self.confidence is None:
            return self.scores
        faint = 0.5 + np.arctan(self.log_odds) / np.pi
        return np.where((self.confidence > 0.6) | self.undirected, 1 + self.confidence, faint)

    @cached_property
    def knowledge(self) -> Knowledge:
        """What the user stated."""
        return Knowledge.of(self.settings.get("knowledge"))

    @cached_property
    def found(self) -> np.ndarray:
        """(D, D): `drawn`, less the links that are only assumed."""
        return self.drawn() & ~self.assumed

    @cached_property
    def assumed(self) -> np.ndarray:
        """(D, D) mask of the required links that the data do not show."""
        return self._vouched_for() & ~self._passes()

    @cached_property
    def undirected(self) -> np.ndarray:
        """(D, D) symmetric mask of the pairs that are linked in a direction that cannot be told."""
        mask = self.mask_of(self.unoriented)
        linked, vouched = self._passes(), self._vouched_for()
        return (mask | mask.T) & (linked | linked.T) & ~(vouched | vouched.T)

    @property
    def share_driver(self) -> np.ndarray:
        """(D, D) mask of the pairs that one hidden driver moves."""
        members = np.array([np.isin(self.channels, group) for group in self.hidden_drivers], float)
        members = members.reshape(-1, len(self.channels))
        return members.T @ members > 0

    @cached_property
    def as_drawn(self) -> "CausalGraph":
        """The same graph, in which the surer direction of each undirected pair speaks for both."""
        if not self.undirected.any():
            return self
        weaker = self.undirected & ~(self.q_values <= np.fmin(self.q_values, self.q_values.T))
        weaker |= np.tril(self.undirected & ~weaker.T)

        present = np.zeros_like(weaker) if self.same_step is None else self.same_step > 0
        at_once = self.undirected & (present | present.T)

        def mirrored(values: np.ndarray) -> np.ndarray:
            return np.where(weaker, values.T, values)

        return replace(
            self,
            scores=np.where(self.undirected, np.fmax(self.scores, self.scores.T), self.scores),
            lags=np.where(at_once, 0, mirrored(self.lags)),
            q_values=mirrored(self.q_values),
            signs=None if self.signs is None else mirrored(self.signs),
            parts=None if self.parts is None else mirrored(self.parts),
            scales={scale: mirrored(seen) for scale, seen in self.scales.items()},
        )

    @cached_property
    def drawn_confidence(self) -> np.ndarray:
        """(D, D): `confidence`, but for a line the chance of a link either way; NaN without one."""
        if self.confidence is None or self.linked is None:
            return np.full(self.scores.shape, np.nan)
        return np.where(self.undirected, self.linked, self.confidence)

    @cached_property
    def claim_confidence(self) -> np.ndarray:
        """`drawn_confidence`, but for a link from one of two twins, that it is from either."""
        confidence = self.drawn_confidence.copy()
        for (source, target), twin in self.twins.items():
            if self.confidence is not None:
                confidence[source, target] += np.nan_to_num(self.confidence[twin, target])
        return confidence

    def support(self, pair: tuple[int, int]) -> str:
        """Such as "seen in 5 of 5 parts, at every time scale"; "" for a method without views."""
        drawn = self.as_drawn
        if drawn.parts is None:
            return ""
        text = f"seen in {drawn.parts[pair]:.0f} of {self.divided_into}"
        shown = sum(bool(seen[pair]) for seen in drawn.scales.values())
        if len(self.scales) < 2:
            return text
        if shown == len(self.scales):
            return f"{text}, at every time scale"
        return f"{text}, at {shown} of {len(self.scales)} time scales"

    @property
    def max_lag(self) -> int:
        """The longest lag that was searched."""
        return int(self.lags.max()) if self.lag_profiles is None else self.lag_profiles.shape[2]

    def holds(self, threshold: float = 0.0) -> np.ndarray:
        """(D, D) mask of the arrows: those found that exceed `threshold`, and those required."""
        return (self._passes() & ~self.undirected & (self.scores > threshold)) | self._vouched_for()

    def lines(self, threshold: float = 0.0) -> np.ndarray:
        """(D, D) symmetric mask of the undirected links that exceed `threshold`."""
        return self.undirected & (self.as_drawn.scores > threshold)

    def drawn(self, threshold: float = 0.0) -> np.ndarray:
        """(D, D) mask with a cell for each arrow and, above the diagonal, for each line."""
        return self.holds(threshold) | np.triu(self.lines(threshold))

    def kind(self, pair: tuple[int, int]) -> str:
        """ARROW, ASSUMED, LINE or ECHO; "" for a pair that is none of them."""
        if self.undirected[pair] or self.assumed[pair]:
            return LINE if self.undirected[pair] else ASSUMED
        passes = self.scores[pair] > 0 if self.alpha is None else self.q_values[pair] <= self.alpha
        return ECHO if pair in self.echoes else ARROW if passes else ""

    def reason(self, pair: tuple[int, int]) -> str:
        """Why the pair is not a plain arrow, where there is more to say than that it failed."""
        reasons = {
            LINE: self.unoriented.get((min(pair), max(pair))),
            ECHO: self.echoes.get(pair),
            ASSUMED: _VOUCHED,
            ARROW: _TWIN.format(self.channels[self.twins[pair]]) if pair in self.twins else "",
        }
        return reasons.get(self.kind(pair)) or ""

    def _passes(self) -> np.ndarray:
        passes = self.scores > 0 if self.alpha is None else self.q_values <= self.alpha
        return passes & ~self.mask_of(self.echoes)

    def _vouched_for(self) -> np.ndarray:
        return ~np.isnan(self.scores) & (False if self.required is None else self.required)

    def pairs(self, threshold: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The sources and the targets of the links that hold, as indices, strongest first."""
        return self._strongest_first(self.holds(threshold))

    def _strongest_first(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sources, targets = np.nonzero(mask)
        order = np.argsort(-self.scores[sources, targets], kind="stable")
        return sources[order], targets[order]

    def pairs_of(self, links: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The sources and the targets of a table's rows, as indices."""
        numbers = pd.Index(self.channels)
        return numbers.get_indexer(links.source), numbers.get_indexer(links.target)

    def mask_of(self, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
        mask = np.zeros(self.scores.shape, bool)
        mask[*np.array([*pairs], int).reshape(-1, 2).T] = True
        return mask

    def edges(self, threshold: float = 0.0) -> pd.DataFrame:
        """The links that hold, strongest first.

        Columns: source, target, lag (steps), score, q_value, then delay and effect, in words, and
        confidence, which is NaN for a method without one.
        """
        return self.table(self.pairs(threshold))

    def links(self, threshold: float = 0.0) -> pd.DataFrame:
        """The arrows and the lines in one table: the columns of `edges`, then kind and reason.

        kind is "arrow", "assumed" or "undirected". A line's ends are in the channels' order.
        """
        pairs = self.as_drawn._strongest_first(self.drawn(threshold))
        kinds = np.select([self.undirected[pairs], self.assumed[pairs]], [LINE, ASSUMED], ARROW)
        reasons = np.full(len(kinds), "", object)
        for row in np.flatnonzero((kinds != ARROW) | bool(self.twins)):
            reasons[row] = self.reason((pairs[0][row], pairs[1][row]))
        return self.as_drawn.table(pairs).assign(kind=kinds, reason=reasons)

    def undirected_edges(self, threshold: float = 0.0) -> pd.DataFrame:
        """The pairs that are linked, though the data cannot say which way; strongest first.

        Columns: first, second, reason, score, q_value, confidence. No pair is also in `edges`.
        """
        links = self.links(threshold).rename(columns={"source": "first", "target": "second"})
        columns = ["first", "second", "reason", "score", "q_value", "confidence"]
        return links.loc[links.kind == LINE, columns].reset_index(drop=True)

    def echo_edges(self) -> pd.DataFrame:
        """The pairs that were set aside as echoes: the columns of `edges`, and the reason."""
        pairs = self._strongest_first(self.mask_of(self.echoes))
        return self.table(pairs).assign(reason=[self.echoes[p] for p in zip(*pairs, strict=True)])

    def table(self, pairs: tuple[np.ndarray, ...]) -> pd.DataFrame:
        """The columns of `edges` for any sources and targets. Words that are unknown are ""."""
        names, known = np.array(self.channels, dtype=object), np.isfinite(self.scores[pairs])
        lags = np.where(known, self.lags[pairs], np.nan)
        signs = np.where(known, np.nan if self.signs is None else self.signs[pairs], np.nan)
        delays = {lag: delay_text(lag, self.step) for lag in set(lags[known].tolist())}
        return pd.DataFrame(
            {
                "source": names[pairs[0]],
                "target": names[pairs[1]],
                "lag": self.lags[pairs].astype(int),
                "score": self.scores[pairs],
                "q_value": self.q_values[pairs],
                "delay": [delays.get(lag, "") for lag in lags.tolist()],
                "effect": [EFFECTS.get(sign, "") for sign in signs.tolist()],
                "confidence": self.drawn_confidence[pairs],
            }
        )

    def to_networkx(self, threshold: float = 0.0) -> "nx.DiGraph":
        """Every channel as a node, and each link with the columns of `links`.

        An undirected link is an edge each way. A node's `hidden_drivers`, if it has any, are the
        numbers of its groups, such as "1" or "1, 2".
        """
        import networkx as nx

        network = nx.DiGraph(method=self.method)
        network.add_nodes_from(self.channels)
        for name in {name for group in self.hidden_drivers for name in group}:
            numbers = [str(n) for n, group in enumerate(self.hidden_drivers, 1) if name in group]
            network.nodes[name]["hidden_drivers"] = ", ".join(numbers)
        for link in self.links(threshold).to_dict("records"):
            source, target = link.pop("source"), link.pop("target")
            network.add_edge(source, target, **link)
            if link["kind"] == LINE:
                network.add_edge(target, source, **link)
        return network


def drawn_alike(graphs: Sequence[CausalGraph], threshold: float = 0.0) -> np.ndarray:
    """(graphs, D, D): each one's `drawn`, with a line in the cell where others have an arrow."""
    arrows = np.array([graph.holds(threshold) for graph in graphs])
    votes = arrows.sum(axis=0)
    cells = (votes > votes.T) | np.triu(votes == votes.T)
    return arrows | (np.array([graph.lines(threshold) for graph in graphs]) & cells)
