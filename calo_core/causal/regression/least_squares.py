"""A target's design matrix, on the steps at which its terms were really observed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calo_core.causal.preprocessing.series import FEWEST_STEPS, Series
from calo_core.causal.regression.basis import LINE, WIDTHS, columns, reach

_LEAST_SHARE_OF_ROWS = 0.35
_CELLS_IN_CACHE = 2**16
_MOST_ROWS = 100_000

Block = tuple[slice, np.ndarray, np.ndarray]
"""Some steps; 1 or 0 for whether each is used; and that times each term and lastly the target."""


class Estimate(NamedTuple):
    """A least-squares fit of a target to some terms."""

    coefficients: np.ndarray
    inverse: np.ndarray
    """Of the centred terms' Gram matrix."""
    means: np.ndarray
    """Of the terms, and lastly of the target."""
    rows: np.ndarray
    """(N,) mask of the steps that were used."""


def usable_rows(series: Series, target: int, terms: np.ndarray, cells: bool = True) -> np.ndarray:
    """Mask of the steps where the target and the leading terms are observed, while enough are.

    Conditioning on a forecast in place of a missing cell would let a bystander stand in for it.
    """
    rows = series.rows(reach(terms)) & series.observed[target]
    if series.detrending_bias is not None:
        rows &= ~np.isnan(series.detrending_bias[target])
    if not (cells and series.any_missing):
        return rows
    enough = max(_LEAST_SHARE_OF_ROWS * np.count_nonzero(rows), FEWEST_STEPS)
    needed: dict[tuple[int, int], None] = {}
    for _, form, source, lag, partner, partner_lag in terms.tolist():
        needed |= dict.fromkeys((source, lag + extra) for extra in range(WIDTHS[form]))
        if partner >= 0:
            needed[partner, partner_lag] = None
    for signal, lag in needed:
        fewer = rows.copy()
        fewer[lag:] &= series.observed[signal, : len(rows) - lag]
        if np.count_nonzero(fewer) >= enough:
            rows = fewer
    return rows


def blocks(series: Series, target: int, terms: np.ndarray, rows: np.ndarray) -> Iterator[Block]:
    """The design matrix, in pieces that stay in the cache."""
    every = np.empty((len(terms) + 1, 6), np.int64)
    every[:-1], every[-1] = terms, (target, LINE, target, 0, -1, 0)
    first, size = int(rows.argmax()), max(_CELLS_IN_CACHE // len(every), 2048)
    for start in range(first if rows[first] else len(rows), len(rows), size):
        used = rows[start : start + size].astype(float)
        steps, table = slice(start, start + size), columns(series.values, every, used, start)
        if series.detrending_bias is not None:
            table[-1] -= np.where(rows[steps], series.detrending_bias[target, steps], 0)
        yield steps, used, table


def centred_gram(
    series: Series, target: int, terms: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Gram matrix and the means of the terms and, lastly, the target."""
    gram, sums = np.zeros((len(terms) + 1,) * 2), np.zeros(len(terms) + 1)
    for _, weights, table in blocks(series, target, terms, rows):
        gram += table @ table.T
        sums += table @ weights
    means = sums / max(int(np.count_nonzero(rows)), 1)
    return gram - sums[:, None] * means, means


def solve(gram: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Regress the later rows of a Gram matrix on its first `size`.

    Returns the (later rows, size) coefficients, and the inverse of the regressors' Gram matrix.
    Regressors that repeat each other share their weight.
    """
    inverse = np.linalg.pinv(gram[:size, :size], rcond=1e-13, hermitian=True)
    return gram[size:, :size] @ inverse, inverse


def residuals_of(
    series: Series,
    target: int,
    terms: np.ndarray,
    coefficients: np.ndarray,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """(N,), centred; zero outside `rows`, which by default are all that the terms reach."""
    if rows is None:
        rows = usable_rows(series, target, terms, cells=False)
    residuals, weights = np.zeros(len(rows)), np.append(-coefficients, 1)
    for steps, _, table in blocks(series, target, terms, rows):
        residuals[steps] = weights @ table
    residuals -= rows * (residuals.sum() / max(int(rows.sum()), 1))
    return residuals


def design(series: Series, target: int, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The usable steps, thinned if very many; there the terms and lastly the target, centred."""
    rows = usable_rows(series, target, terms)
    steps = np.flatnonzero(rows)
    if not len(steps):
        return steps, np.zeros((len(terms) + 1, 0))
    steps = steps[:: len(steps) // _MOST_ROWS + 1]
    rows = np.zeros_like(rows)
    rows[steps] = True
    table = np.hstack([part[:, rows[at]] for at, _, part in blocks(series, target, terms, rows)])
    return steps, table - table.mean(axis=1, keepdims=True)


def partial_out(rows: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The residuals of each of `rows` after regressing it on those of `given`."""
    return rows - np.linalg.lstsq(given @ given.T, given @ rows.T, rcond=1e-13)[0].T @ given
