"""One incident against normal running: every step of the comparison, by signal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import shortest_path

from calo_core.causal.graph import SURE, CausalGraph
from calo_core.causal.knowledge import Knowledge
from calo_core.questions.root_causes.departures import Departure, departures_of, novelty
from calo_core.questions.root_causes.expectation import Expectation, expectation_of
from calo_core.questions.root_causes.record import Record
from calo_core.questions.root_causes.switching import switching_charts


@dataclass(frozen=True, eq=False)
class Comparison:
    record: Record
    expectation: Expectation
    departures: list[Departure]
    known: np.ndarray
    """(D, D) mask of the links of the user's graph."""
    found: np.ndarray
    """(D, D) mask of the sure arrows that normal running shows, less those against the user's."""
    belief: np.ndarray
    """(D, D): the chance of each link, sure or not. The user's have 1."""
    broken: np.ndarray
    """(D, D) mask of the switches that did not follow each other as they always do."""
    symptom: np.ndarray
    """(D,) mask"""

    @cached_property
    def linked(self) -> np.ndarray:
        return self.known | self.found

    @cached_property
    def novelty(self) -> np.ndarray:
        """By step of the incident: above 1 where some signal is beyond what normal running does."""
        return novelty(self.record, self.departures, self.symptom)


def compare(
    record: Record,
    graph: CausalGraph | None,
    knowledge: Knowledge,
    symptom: str | None,
) -> Comparison:
    """Without a `graph`, each signal is judged by its own past alone."""
    allowed, known = knowledge.allowed(record.owners), knowledge.assumed(record.owners)
    if knowledge.possible is not None:
        known |= allowed
    upstream = np.isfinite(shortest_path(known, unweighted=True))
    allowed &= ~(upstream.T & ~upstream)
    found, belief = np.zeros(allowed.shape, bool), known * 1.0
    if graph is not None:
        rows = [graph.channels.index(name) for name in record.owners]
        # A doubtful arrow may point the wrong way, and would then excuse the true cause.
        sure = graph.holds() & (graph.assumed | ~(graph.drawn_confidence < SURE))
        found = sure[np.ix_(rows, rows)] & allowed
        belief = np.fmax(belief, np.asarray(graph.confidence)[np.ix_(rows, rows)] * allowed)
    expectation = expectation_of(record, graph, allowed)
    switching, broken = switching_charts(record, allowed, known)
    departures = departures_of(expectation, switching)
    masks = known, found, belief, broken, np.array(record.owners) == symptom
    return Comparison(record, expectation, departures, *masks)
