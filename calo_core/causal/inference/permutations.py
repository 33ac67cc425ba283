"""A permutation test that a link's effect is the same in two groups.

The terms are chosen without a look at the groups, so every permutation is treated alike. Each
unit is reduced to its Gram matrix, and a permutation only adds those up another way.
"""

from dataclasses import dataclass
from math import comb

import numpy as np

from calo_core.base.parallel import job_map
from calo_core.base.progress import Progress, within
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.skeleton import find_skeleton
from calo_core.causal.method import Method
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import LINE, SOURCE, distinct, owners, terms_of
from calo_core.causal.regression.least_squares import design, partial_out
from calo_core.causal.regression.penalties import lag_weights

_SOURCES = 12
_ENOUGH_WINS = 20
_MOST_PERMUTATIONS = 20_000
_LARGEST_BATCH = 500


@dataclass(frozen=True, eq=False)
class Units:
    """What is permuted: all the steps of one person (a case, subject or block) on one side."""

    of_column: np.ndarray
    """(N,): each column's unit, or -1."""
    sides: np.ndarray
    paired: np.ndarray
    """The first unit of each person who is on both sides. The next unit is the other."""

    @classmethod
    def of(cls, persons: np.ndarray, sides: np.ndarray) -> "Units":
        """From each column's person and side, which is 0, 1, or -1 for neither."""
        inside, of_column = sides >= 0, np.full(len(sides), -1)
        codes, of_column[inside] = np.unique((2 * persons + sides)[inside], return_inverse=True)
        return cls(of_column, codes % 2, np.flatnonzero(np.diff(codes // 2) == 0))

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

    def _single(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.sides)), [self.paired, self.paired + 1])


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
    compared = count * min(count - 1, _SOURCES)
    most = permutations or int(np.clip(4 * compared / method.alpha, 999, _MOST_PERMUTATIONS))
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
        order = np.argsort(unit_of[steps], kind="stable")
        cuts = np.searchsorted(unit_of[steps][order], np.arange(1, len(units.sides)))
        table = np.vstack([np.ones(len(steps)), table / (table.std(axis=1, keepdims=True) + 1e-12)])
        grams = np.array([part @ part.T for part in np.split(table[:, order], cuts, axis=1)])
        channels = owners(terms)
        sources = np.unique(channels[channels >= 0])
        members = (channels[:, :, None] == sources).any(axis=1)
        rng = np.random.default_rng([method.seed, target])
        column[sources] = _permute(grams, members, units, most, rng)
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


def _permute(
    grams: np.ndarray, members: np.ndarray, units: Units, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Besag and Clifford's sequential p-values: a pair is done once it has been beaten enough."""
    observed = _differences(grams, units.sides[None]) @ members
    wins, drawn = np.zeros((2, members.shape[1]))
    done = 0
    while done < most and (undecided := wins < _ENOUGH_WINS).any():
        batch = min(max(100, done), _LARGEST_BATCH, most - done)
        chance = _differences(grams, units.shuffled(batch, rng)) @ members
        done += batch
        wins += undecided * (chance >= observed * (1 - 1e-6)).sum(axis=0)
        drawn[undecided] = done
    return (wins + 1) / (drawn + 1)


def _differences(grams: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """(arrangements, terms): each coefficient's squared difference, in standard errors."""
    size = grams.shape[1]
    both = (np.array([1.0 - sides, sides]) @ grams.reshape(len(grams), -1)).reshape(
        2, -1, size, size
    )
    samples = np.maximum(both[..., 0, 0], 1)
    inverse = np.linalg.inv(
        both[..., :-1, :-1] + 1e-8 * samples[..., None, None] * np.eye(size - 1)
    )
    slopes = np.vecdot(inverse, both[..., None, -1, :-1])
    residuals = np.maximum(
        both[..., -1, -1] - np.vecdot(slopes, both[..., -1, :-1]), 1e-10 * samples
    )
    variances = (residuals / np.maximum(samples - size, 1))[..., None] * inverse.diagonal(0, -2, -1)
    return ((slopes[0] - slopes[1]) ** 2 / variances.sum(axis=0))[:, 1:]
