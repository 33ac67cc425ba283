"""Scoring a graph against the true links. Self-links never count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.causal.graph import CausalGraph
from calo_core.data.link_lists import ADVICE, lags_in_steps, links_in, places_of
from calo_core.data.spreadsheets import read_cells


@dataclass(frozen=True, eq=False)
class GraphScore:
    """Every matrix is (D, D), indexed [source, target]."""

    channels: list[str]
    scores: np.ndarray
    ranking: np.ndarray
    """What the curves order the pairs by."""
    true: np.ndarray
    reported: np.ndarray | None
    """The arrows that the method itself decided on; None for bare scores."""
    right_lag: np.ndarray
    """1 or 0 where a true link's strongest lag is or isn't a true one; NaN where unknown."""
    undirected: np.ndarray
    """The pairs that it linked without a direction. Each counts as half an arrow each way."""

    @cached_property
    def curve(self) -> pd.DataFrame:
        """A row for each threshold, falling: false_positive_rate, recall and precision."""
        pairs = ~np.eye(len(self.true), dtype=bool)
        scores = np.where(np.isnan(self.ranking), -np.inf, self.ranking)[pairs]
        order = np.argsort(-scores, kind="stable")
        scores, true = scores[order], self.true[pairs][order]
        # Tied pairs pass a threshold together.
        last = np.append(scores[1:] != scores[:-1], True)
        hits, passed = np.cumsum(true)[last], np.flatnonzero(last) + 1
        return pd.DataFrame(
            {
                "threshold": np.append(np.inf, scores[last]),
                "false_positive_rate": np.append(0, passed - hits) / (np.sum(~true) or np.nan),
                "recall": np.append(0, hits) / (true.sum() or np.nan),
                "precision": np.append(1, hits / passed),
            }
        )

    @property
    def auroc(self) -> float:
        """NaN where all pairs, or none, are linked."""
        return float(np.trapezoid(self.curve.recall, self.curve.false_positive_rate))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.curve.recall) @ self.curve.precision[1:])

    def verdicts(self) -> dict[str, np.ndarray]:
        """Masks of the links that were found, missed and false. A line finds a link either way."""
        drawn = self._drawn > 0
        return {
            "found": drawn & self.true,
            "missed": ~drawn & self.true,
            "false": drawn & ~self.true & ~(self.undirected & self.true.T),
        }

    def counts(self) -> dict[str, float]:
        """What F1 counts: a line on a one-way link is half found, half missed and half false."""
        found = float(self._drawn[self.true].sum())
        missed, false = float(self.true.sum()) - found, float(self._drawn.sum()) - found
        return {"found": found, "missed": missed, "false": false}

    @property
    def _drawn(self) -> np.ndarray:
        return self.undirected / 2 + (0 if self.reported is None else self.reported)

    @property
    def precision(self) -> float:
        return self._share(1, "false")

    @property
    def recall(self) -> float:
        return self._share(1, "missed")

    @property
    def f1(self) -> float:
        """At the method's own decision, not at the best threshold."""
        return self._share(2, "false", "missed")

    @property
    def lag_accuracy(self) -> float:
        """The share of the found links whose strongest lag is a true one."""
        known = self.right_lag[self.verdicts()["found"] & ~np.isnan(self.right_lag)]
        return float(known.mean()) if len(known) else np.nan

    def links(self) -> pd.DataFrame:
        """source, target, score and verdict of every link that is true or reported."""
        names = np.array(self.channels, dtype=object)
        rows = [
            (names[source], names[target], self.scores[source, target], verdict)
            for verdict, mask in self.verdicts().items()
            for source, target in np.argwhere(mask)
        ]
        table = pd.DataFrame(rows, columns=["source", "target", "score", "verdict"])
        return table.sort_values("score", ascending=False, ignore_index=True)

    def _share(self, weight: int, *errors: str) -> float:
        counts = self.counts()
        found = weight * counts["found"]
        total = found + sum(counts[error] for error in errors)
        return found / total if total and self.reported is not None else np.nan


def score_graph(
    graph: CausalGraph | np.ndarray, truth: pd.DataFrame, channels: Sequence[str] = ()
) -> GraphScore:
    """Compare a graph with the true links. Pairs without a score rank last.

    Args:
        graph: As `discover` returns it, or bare (D, D) scores as [source, target].
        truth: A table like `Dataset.truth`: source, target and, if known, lag.
        channels: The names of the rows of bare scores.
    """
    if truth is None:
        raise CaloError("These data come without true links. Read some with read_truth.")
    names = graph.channels if isinstance(graph, CausalGraph) else list(channels)
    scores = np.asarray(graph.scores if isinstance(graph, CausalGraph) else graph, float)
    if scores.shape != (len(names),) * 2:
        raise CaloError(f"Scores of shape {scores.shape} need as many channels, not {len(names)}.")
    pairs = tuple(places_of(truth[end], names, "The graph") for end in ("source", "target"))
    true, right = np.zeros(scores.shape, bool), np.full(scores.shape, np.nan)
    true[pairs] = True
    np.fill_diagonal(true, False)
    if not isinstance(graph, CausalGraph):
        return GraphScore(names, scores, scores, true, None, right, np.zeros_like(true))
    if "lag" in truth:
        steps = lags_in_steps(truth, graph.step)
        first = steps.lag.to_numpy(float)
        last = np.fmax(first, steps.get("last_lag", steps.lag).to_numpy(float))
        inside = (first <= graph.lags[pairs]) & (graph.lags[pairs] <= last)
        np.fmax.at(right, pairs, np.where(first >= 0, inside, np.nan))
    return GraphScore(names, scores, graph.ranking, true, graph.holds(), right, graph.undirected)


def read_truth(path: str | PathLike[str], channels: Sequence[str]) -> pd.DataFrame:
    """A list of links or a source-by-target matrix, as a table like `Dataset.truth`.

    A bare lag is in steps. One with a unit, in its cell or its heading, stays text such as
    "45 min", which `score_graph` converts with the data's own step.

    Args:
        path: A CSV file or a workbook.
        channels: The data's, which the file must name.
    """
    name = Path(path).name
    links = links_in(read_cells(path, ADVICE), name)
    for end in ("source", "target"):
        places = places_of(links[end], channels, f"{name} does not fit the data, which")
        links[end] = np.array(channels, dtype=object)[places]
    return links
