"""Choosing each target's terms again, from a short list and on the steps that were observed."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.progress import Progress, silent
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import LAG, TARGET, distinct, owners, spans
from calo_core.causal.regression.least_squares import Estimate, centred_gram, usable_rows
from calo_core.causal.regression.penalties import BARRED, Penalties
from calo_core.causal.regression.stepwise import Candidates, Selection, for_each, select


@dataclass(frozen=True, eq=False)
class Fit:
    """A target's model, among the terms that were offered to it."""

    terms: np.ndarray
    selection: Selection
    means: np.ndarray
    """Of the chosen terms, and lastly of the target."""
    rows: np.ndarray
    """(N,) mask of the steps that were used."""
    samples: float

    @property
    def chosen(self) -> np.ndarray:
        return self.terms[self.selection.chosen]

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.selection.coefficients, self.selection.inverse, self.means, self.rows)


def tested_sources(terms: np.ndarray) -> np.ndarray:
    """(n, 2): the signals whose past each term is evidence for, or -1."""
    return np.where(terms[:, LAG, None] > 0, owners(terms), -1)


def refit(
    series: Series,
    start: np.ndarray,
    others: np.ndarray,
    penalties: Penalties,
    progress: Progress = silent,
) -> dict[int, Fit]:
    """Choose among both tables of terms, beginning with those of `start` in the models.

    Some terms only help together. Within a target, the most important terms come first.
    """
    start, others = (terms[penalties.of(terms) < BARRED] for terms in (distinct(start), others))
    pool, starts = distinct(np.vstack([start, others])), np.bincount(start[:, TARGET])
    count = len(series.signals)
    places, sources, each = spans(pool, count), tested_sources(pool), penalties.of(pool)

    def fit(target: int) -> Fit:
        place = places[target]
        terms = pool[place]
        rows = usable_rows(series, target, terms)
        gram, means = centred_gram(series, target, terms, rows)
        samples = np.count_nonzero(rows) * series.independent_share
        candidates = Candidates.plain(gram, len(terms))
        found = select(
            candidates, len(terms), each[place], sources[place], count, samples,
            start=starts[target],
        )  # fmt: skip
        return Fit(terms, found, means[[*found.chosen.tolist(), -1]], rows, max(samples, 1))

    targets = np.flatnonzero(starts).tolist()
    size = len(pool) * len(series.age) // max(len(targets), 1)
    fits = for_each(fit, targets, size, progress, "Testing each link")
    return dict(zip(targets, fits, strict=True))
