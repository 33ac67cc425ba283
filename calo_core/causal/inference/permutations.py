"""A permutation test that a link's effect is the same in two groups.

The terms are chosen without a look at the groups, so every permutation is treated alike. Each
unit is reduced to its Gram matrix, and a permutation only adds those up another way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from calo_core.base.parallel import job_map
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.skeleton import find_skeleton
from calo_core.causal.method import Method
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import LINE, SOURCE, distinct, owners, terms_of
from calo_core.causal.regression.least_squares import design, partial_out
from calo_core.causal.regression.penalties import lag_weights
from calo_core.data.dataset import Dataset

_SOURCES = 12
_ENOUGH_WINS = 20
_MOST_PERMUTATIONS = 20_000
_LARGEST_BATCH = 500

Statistic = Callable[[np.ndarray, Any], np.ndarray]
"""From (arrangements, units) sides and an index of the pairs to their (arrangements, pairs)."""


@dataclass(frozen=True, eq=False)
class Units:
    """What is permuted: all the steps of one person (a case, subject or block) on one side."""

    of_column: np.ndarray
    """(N,): each column's unit, or -1."""
    sides: np.ndarray
    paired: np.ndarray
    """The first unit of each person who is on both sides. The next unit is the other."""
    name: str
    """"cases", "subjects" or "blocks"."""

    @classmethod
    def of(cls, persons: np.ndarray, sides: np.ndarray, name: str) -> "Units":
        """From each column's person and side, which is 0, 1, or -1 for neither."""
        inside, of_column = sides >= 0, np.full(len(sides), -1)
        codes, of_column[inside] = np.unique((2 * persons + sides)[inside], return_inverse=True)
        return cls(of_column, codes % 2, np.flatnonzero(np.diff(codes // 2) == 0), name)

    @classmethod
    def of_cases(cls, data: Dataset, series: Series, sides: np.ndarray) -> "Units":
        """The persons are the subjects, where the data name them."""
        if data.subjects is None:
            return cls.of(series.case, sides, "cases")
        return cls.of(
            np.unique(data.subjects, return_inverse=True)[1][series.case], sides, "subjects"
        )

    def columns(self, side: int) -> np.ndarray:
        return np.flatnonzero((self.of_column >= 0) & (self.sides[self.of_column] == side))

    def shuffled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, units) sides: swapped within those on both, and dealt anew among the rest."""
        sides = np.tile(self.sides, (count, 1))
        sides[:, self._single()] = rng.permuted(sides[:, self._single()], axis=1)
        sides[:, self.paired] = rng.integers(2, size=(count, len(self.paired)))
        sides[:, self.paired + 1] = 1 - sides[:, self.paired]
        return sides

    def smallest_p_value(self) -> float:
        single = self.sides[self._single()]
        mirrored = 2 * single.sum() == len(single)
        return (1 + int(mirrored)) / (comb(len(single), single.sum()) * 2 ** len(self.paired))

    def grams(self, table: np.ndarray, of_step: np.ndarray) -> np.ndarray:
        """(units, size, size) of a constant and the `table`'s rows, given each step's unit."""
        order = np.argsort(of_step, kind="stable")
        cuts = np.searchsorted(of_step[order], np.arange(len(self.sides)))
        parts = np.split(np.vstack([np.ones(len(order)), table])[:, order], cuts, axis=1)
        return np.array([part @ part.T for part in parts[1:]])

    def p_values(
        self, differences: Statistic, most: int, seed: Any, progress: Progress = silent
    ) -> np.ndarray:
        """Besag and Clifford's (1991): a pair is done once it has been beaten often enough."""
        observed = differences(self.sides[None], slice(None)) * (1 - 1e-6)
        (wins, drawn), done, rng = np.zeros((2, observed.shape[1])), 0, np.random.default_rng(seed)
        while done < most and len(undecided := np.flatnonzero(wins < _ENOUGH_WINS)):
            progress(done / most, "Permuting")
            batch = min(max(100, done), _LARGEST_BATCH, most - done)
            chance = differences(self.shuffled(batch, rng), undecided)
            wins[undecided] += (chance >= observed[:, undecided]).sum(axis=0)
            drawn[undecided] = done = done + batch
        return (wins + 1) / (drawn + 1)

    def _single(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.sides)), [self.paired, self.paired + 1])


def permutations_for(pairs: int, alpha: float) -> int:
    """Enough for one pair alone to pass the correction for all."""
    return int(np.clip(4 * pairs / alpha, 999, _MOST_PERMUTATIONS))


def fits_by_side(grams: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least squares on each side of each arrangement, from `Units.grams` with the target last.

    Gives the (2, arrangements, terms) slopes, the error variance, and the slopes' own variances.
    """
    size = grams.shape[1]
    sums = np.tensordot(np.array([1.0 - sides, sides]), grams, 1)
    samples = np.maximum(sums[..., 0, 0], 1)
    inverse = np.linalg.inv(
        sums[..., :-1, :-1] + 1e-11 * samples[..., None, None] * np.eye(size - 1)
    )
    slopes = np.vecdot(inverse, sums[..., None, -1, :-1])
    rss = np.maximum(sums[..., -1, -1] - np.vecdot(slopes, sums[..., -1, :-1]), 1e-15 * samples)
    variance = rss / np.maximum(samples - size, 1)
    return slopes[..., 1:], variance, variance[..., None] * inverse.diagonal(0, -2, -1)[..., 1:]


def difference_p_values(
    series: Series,
    units: Units,
    max_lag: int,
    method: Method,
    permutations: int | None,
    progress: Progress,
) -> tuple[np.ndarray, int]:
    """(D, D) p-values, NaN for the pairs not compared; and the most permutations drawn."""
    count, inside = len(series.channels), np.flatnonzero(units.of_column >= 0)
    most = permutations or permutations_for(count * min(count - 1, _SOURCES), method.alpha)
    if count < 2:
        return np.full((count, count), np.nan), most
    series, unit_of = series.part(inside), units.of_column[inside]
    max_lag = min(max_lag, max(1, series.typical_length() // 3))
    allowed = method.allowed(series)
    lagged = Lagged.fit(series, allowed, max_lag, True, within(progress, 0, 0.1))
    # Whichever way a link within one step points, both of its ends' equations show it change.
    present = allowed & find_skeleton(lagged.residuals, allowed | allowed.T, 1).adjacent

    def test(target: int) -> np.ndarray:
        column = np.full(count, np.nan)
        terms = _terms(series, target, lagged.sparse.fits[target].chosen, unit_of, max_lag)
        terms = terms[(allowed | series.siblings)[terms[:, SOURCE], target]]
        terms = np.vstack([terms, terms_of(target, LINE, np.flatnonzero(present[:, target]), 0)])
        steps, table = design(series, target, terms)
        if len(steps) <= 2 * len(table):
            return column
        grams = units.grams(table / (table.std(axis=1, keepdims=True) + 1e-12), unit_of[steps])
        channels = owners(terms)
        sources = np.unique(channels[channels >= 0])
        members = (channels[:, :, None] == sources).any(axis=1)

        def differences(sides: np.ndarray, pairs: Any) -> np.ndarray:
            """Squared and in standard errors, summed over each source's terms."""
            slopes, _, variances = fits_by_side(grams, sides)
            return (slopes[0] - slopes[1]) ** 2 / variances.sum(axis=0) @ members[:, pairs]

        column[sources] = units.p_values(differences, most, [method.seed, target])
        return column

    seconds = 1e-5 * most + 1e-8 * series.values.size * max_lag
    columns = job_map(test, range(count), seconds, within(progress, 0.1, 1), "Permuting")
    return np.column_stack(columns), most


def _terms(
    series: Series, target: int, pooled: np.ndarray, unit_of: np.ndarray, max_lag: int
) -> np.ndarray:
    """The pooled model, and each source at the lag where single units show it most.

    A link that is positive in one group and negative in the other is absent from the pool.
    """
    steps, table = design(series, target, pooled)
    usable = series.age[steps] >= max_lag
    if usable.sum() <= len(table):
        return pooled
    residuals, steps = partial_out(table[-1], table[:-1])[usable], steps[usable]
    runs = np.flatnonzero(np.diff(unit_of[steps], prepend=-1))
    support = np.empty((max_lag, len(series.channels)))
    for lag in range(1, max_lag + 1):
        products = series.values.take(steps - lag, axis=1) * residuals
        sums, squares = (np.add.reduceat(x, runs, axis=1) for x in (products, products**2))
        excess = (sums**2 / (squares + 1e-300) - 1).sum(axis=1) / np.sqrt(2 * len(runs))
        overall = sums.sum(axis=1) ** 2 / (squares.sum(axis=1) + 1e-300)
        support[lag - 1] = excess * np.abs(excess) + overall
    support += 2 * np.log(lag_weights(max_lag))[:, None]
    best = support.max(axis=0)
    known = np.setdiff1d(owners(pooled), -1)
    best[known] += 1e9
    best[target] = -np.inf
    sources = np.argsort(-best)[: min(max(_SOURCES, len(known)), len(best) - 1)]
    # A source that is in the model gets a second lag only where that stands out.
    sources = sources[~np.isin(sources, known) | (support.max(axis=0)[sources] > 4)]
    extra = terms_of(target, LINE, sources, support.argmax(axis=0)[sources] + 1)
    return distinct(np.vstack([pooled, extra]))
