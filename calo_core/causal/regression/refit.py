"""The final models, fitted on the time steps at which their terms were really observed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calo_core.base.progress import Progress
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    LINE,
    PARTNER_LAG,
    TARGET,
    WIDTHS,
    columns,
    distinct,
    owners,
    spans,
)
from calo_core.causal.regression.penalties import Prices
from calo_core.causal.regression.stepwise import EXACT, Menu, for_each, select

_LEAST_SHARE_OF_ROWS = 0.35
_CELLS_IN_CACHE = 2**16
_SPELLS, _SHORTEST_SPELL, _LONGEST_SPELL, _MOST_LASTING = 80, 25, 512, 4
_HEAVY = 1.3
"""An inflation rests on few steps and is itself uncertain, so it is raised to this power."""


class Model(NamedTuple):
    terms: np.ndarray
    coefficients: np.ndarray
    rows: np.ndarray
    """(N,) mask of the steps that it speaks for."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A target's model, among the terms that were offered to it."""

    terms: np.ndarray
    gains: np.ndarray
    """(terms, 2): each one's gain over the best model without its source, or its partner."""
    joint: np.ndarray
    """(D,): the gain of all of a channel's chosen terms."""
    chosen: np.ndarray
    """Row numbers in `terms`."""
    coefficients: np.ndarray
    worth: np.ndarray
    inverse: np.ndarray
    means: np.ndarray
    """Of the chosen terms, and lastly of the target."""
    rows: np.ndarray
    """(N,) mask of the steps that were used."""
    samples: float
    left: float
    """The sum of squared errors."""

    def model(self) -> Model:
        return Model(self.terms[self.chosen], self.coefficients, self.rows)


def usable_rows(series: Series, target: int, terms: np.ndarray) -> np.ndarray:
    """Mask of the steps where the target and the leading terms are observed, while enough are.

    Conditioning on a forecast in place of a missing cell would let a bystander stand in for it.
    """
    rows = series.rows(reach(terms)) & series.observed[target]
    if series.leftovers is not None:
        rows &= ~np.isnan(series.leftovers[target])
    if not series.any_holes:
        return rows
    enough = max(_LEAST_SHARE_OF_ROWS * np.count_nonzero(rows), 20)
    cells: dict[tuple[int, int], None] = {}
    for _, form, source, lag, partner, partner_lag in terms.tolist():
        cells |= dict.fromkeys((source, lag + extra) for extra in range(WIDTHS[form]))
        if partner >= 0:
            cells[partner, partner_lag] = None
    for channel, lag in cells:
        fewer = rows.copy()
        fewer[lag:] &= series.observed[channel, :-lag]
        if np.count_nonzero(fewer) >= enough:
            rows = fewer
    return rows


def reach(terms: np.ndarray) -> int:
    """The longest lag that any of the terms reads."""
    last = terms[:, LAG] + WIDTHS.take(terms[:, FORM]) - 1
    return max([1, *last.tolist(), *terms[:, PARTNER_LAG].tolist()])


def tables(
    series: Series, target: int, terms: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Block by block: the steps, `rows` as numbers, and those times each term and the target."""
    every = np.empty((len(terms) + 1, 6), np.int64)
    every[:-1], every[-1] = terms, (target, LINE, target, 0, -1, 0)
    first, block = int(rows.argmax()), max(_CELLS_IN_CACHE // len(every), 2048)
    for start in range(first if rows[first] else len(rows), len(rows), block):
        used = rows[start : start + block].astype(float)
        steps, table = slice(start, start + block), columns(series.values, every, used, start)
        if series.leftovers is not None:
            table[-1] -= np.where(rows[steps], series.leftovers[target, steps], 0)
        yield steps, used, table


def errors(series: Series, target: int, model: Model) -> np.ndarray:
    """(N,): what the model leaves of the target, centred; zero outside its rows."""
    terms, coefficients, rows = model
    left = np.zeros(len(rows))
    for steps, _, table in tables(series, target, terms, rows):
        left[steps] = table[-1] - coefficients @ table[:-1]
    left -= rows * (left.sum() / max(np.count_nonzero(rows), 1))
    return left


def refit(
    series: Series, start: np.ndarray, others: np.ndarray, prices: Prices, progress: Progress
) -> dict[int, Fit]:
    """Choose among both tables of terms, beginning with those of `start` in the models.

    Some terms only help together. Within a target, the most important terms come first.
    """
    start = distinct(start)
    pool, starts = distinct(np.vstack([start, others])), np.bincount(start[:, TARGET])
    count = len(series.channels)
    places, channels = spans(pool, count), owners(pool)
    costs = np.where(channels.max(axis=1) < 0, prices.own_costs(pool), prices.costs(pool))

    def fit(target: int) -> Fit:
        place = places[target]
        terms = pool[place]
        rows = usable_rows(series, target, terms)
        gram, sums = np.zeros((len(terms) + 1,) * 2), np.zeros(len(terms) + 1)
        for _, weights, table in tables(series, target, terms, rows):
            gram += table @ table.T
            sums += table @ weights
        used = max(int(np.count_nonzero(rows)), 1)
        means = sums / used
        gram -= sums[:, None] * means
        samples = used * series.freedom
        menu = Menu.plain(gram, len(terms))
        found = select(
            menu, len(terms), costs[place], channels[place], count, samples, start=starts[target]
        )
        return Fit(
            terms, np.abs(found.gains), found.joint, found.chosen, found.coefficients, found.worth,
            found.inverse, means[[*found.chosen.tolist(), -1]], rows, samples, found.left,
        )  # fmt: skip

    targets = np.unique(pool[:, TARGET]).tolist()
    size = len(pool) * len(series.age) // max(len(targets), 1)
    return dict(
        zip(targets, for_each(fit, targets, size, progress, "Testing each link"), strict=True)
    )


def inflation(series: Series, target: int, fit: Fit) -> np.ndarray:
    """Per chosen term, how far uneven noise widens its estimate beyond the textbook formula."""
    (uneven, narrow, lasting), total = np.zeros((3, len(fit.chosen))), 1e-300
    spell = min(len(fit.rows) // _SPELLS, _LONGEST_SPELL)
    for _, weights, table in tables(series, target, fit.terms[fit.chosen], fit.rows):
        table -= fit.means[:, None]
        left = (table[-1] - fit.coefficients @ table[:-1]) * weights
        influence = fit.inverse @ table[:-1]
        leverage = np.einsum("kt,kt->t", influence, table[:-1])
        if spell >= _SHORTEST_SPELL:
            # Cycles that swell and fade push an estimate one way for a whole spell.
            pushes = np.add.reduceat(influence * left, np.arange(0, len(left), spell), axis=1)
            lasting += np.vecdot(pushes, pushes)
        # Each error as it would be had its own step been left out (HC3).
        uneven += np.square(influence, out=influence) @ (left / np.maximum(1 - leverage, 1e-3)) ** 2
        total += left @ left
        # A term that rests on a few steps fits them exactly, and their errors then say nothing.
        np.square(influence, out=influence)
        narrow += np.square(influence, out=influence) @ weights
    used, scale = int(np.count_nonzero(fit.rows)), np.maximum(fit.inverse.diagonal(), 1e-60)
    even = scale * (total + EXACT * used) * used / max(used - len(fit.chosen), 1) ** 2
    widest = np.maximum(uneven / even, np.clip(lasting / even, 1, _MOST_LASTING))
    return widest**_HEAVY + fit.coefficients**2 * narrow / scale**4 / even
