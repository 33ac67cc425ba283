"""Plain least squares on a table of terms."""

import numpy as np

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.refit import tables, usable_rows

_MOST_ROWS = 100_000


def design(series: Series, target: int, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The usable steps, thinned if very many; there the terms and lastly the target, centred."""
    rows = usable_rows(series, target, terms)
    steps = np.flatnonzero(rows)
    if not len(steps):
        return steps, np.zeros((len(terms) + 1, 0))
    steps = steps[:: len(steps) // _MOST_ROWS + 1]
    rows = np.zeros_like(rows)
    rows[steps] = True
    table = np.hstack([part[:, rows[at]] for at, _, part in tables(series, target, terms, rows)])
    return steps, table - table.mean(axis=1, keepdims=True)


def remainder(rows: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What is left of each of `rows` after regressing it on those of `given`."""
    return rows - np.linalg.lstsq(given @ given.T, given @ rows.T, rcond=1e-13)[0].T @ given
