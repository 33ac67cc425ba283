"""Method "var": conditional Granger causality in a vector autoregression."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.causal.graph import CausalGraph
from calo_core.causal.method import Method
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import LINE, terms_of
from calo_core.causal.regression.gram import lagged_gram

_RIDGE = 1e-12
_RIDGE_WHEN_SHORT = 1e-2
_MOST_UNKNOWNS = 5_000
"""In one equation. Their Gram matrix takes some seconds to invert."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Granger(Method):
    """The F-test that all of a source's lags can be left out of a target's equation.

    With b the source's coefficients and V their block of (X'X)^-1, leaving them out adds
    b' V^-1 b to the RSS. The score, log2(RSS without / RSS with) / 2, is half of Geweke's index.
    """

    name, label = "var", "Granger (VAR)"
    textbook = True

    def find(self, series: Series, max_lag: int, progress: Progress) -> CausalGraph:
        count, order = len(series.signals), max_lag if self.max_lag else _order(series, max_lag)
        if count * order > _MOST_UNKNOWNS:
            raise CaloError(
                f"A VAR takes up to {_MOST_UNKNOWNS:,} channels times lags, and this one has "
                f"{count:,} times {order:,}. Lower the maximum lag, or use the default method."
            )
        gram, rows = lagged_gram(series, order, progress), int(series.rows(order).sum())
        used = self.allowed(series) | series.siblings
        freedom = series.samples(order) - used.sum(axis=0) * order - 1
        short = freedom.min() < 1
        past = np.arange(count, len(gram))
        gram[past, past] += (_RIDGE_WHEN_SHORT if short else _RIDGE) * rows
        lost = np.zeros((count, count))
        alone, slopes = np.zeros((2, count, count, order))
        # Targets with the same sources share one inverse.
        masks, groups = np.unique(used.T, axis=0, return_inverse=True)
        for group, mask in enumerate(masks):
            targets, sources = np.flatnonzero(groups == group), np.flatnonzero(mask)
            columns = (sources[:, None] + count * np.arange(1, order + 1)).ravel()
            inverse = np.linalg.inv(gram[np.ix_(columns, columns)])
            products = gram[np.ix_(columns, targets)]
            solved = inverse @ products
            rss = np.maximum(gram[targets, targets] - np.vecdot(solved.T, products.T), 1e-10 * rows)
            solved, own = solved.reshape(len(sources), order, -1), np.arange(len(sources))
            blocks = inverse.reshape(len(own), order, len(own), order)[own, :, own]
            cells = np.ix_(sources, targets)
            lost[cells] = (solved * np.linalg.solve(blocks, solved)).sum(axis=1).clip(0) / rss
            alone[cells] = (solved**2 / blocks.diagonal(0, 1, 2)[..., None] / rss).mT
            slopes[cells] = solved.mT

        notes, p_values = [], np.ones((count, count))
        if short:
            notes.append(
                f"{count} channels at {order} lags are too many for {rows} time steps, "
                "so no link could be tested. Lower the maximum lag, or use the default method."
            )
        else:
            p_values = fdtrc(order, freedom, lost * freedom / order)
        strongest = alone.argmax(axis=2)
        targets, sources = np.nonzero(used.T)
        terms = terms_of(targets[:, None], LINE, sources[:, None], np.arange(1, order + 1))
        return self.graph(
            series,
            np.log2(1 + lost) / 2,
            strongest + 1,
            lag_profiles=np.log2(1 + alone) / 2,
            p_values=p_values,
            n_samples=rows,
            notes=notes,
            signs=np.sign(np.take_along_axis(slopes, strongest[..., None], axis=2)[..., 0]),
            model=None if short else Model(series, terms),
        )

    def _seconds(self, count: int, steps: int, lags: int) -> float:
        columns = min(count * lags, np.inf if self.max_lag else steps / 2)
        return 1e-10 * count**2 * steps * lags + 3e-11 * columns**3 + 1e-7 * count * steps


def _order(series: Series, max_lag: int) -> int:
    """The order with the lowest Akaike criterion, among those that the samples can carry."""
    count = len(series.channels)
    while max_lag > 1 and count * (max_lag + 1) > np.count_nonzero(series.rows(max_lag)) / 2:
        max_lag -= 1
    if max_lag == 1:
        return 1
    samples = np.count_nonzero(series.rows(max_lag))
    gram = lagged_gram(series, max_lag)
    gram[np.diag_indices_from(gram)] += 1e-9 * samples
    # With the present last, the factor's last rows hold what each further lag explains.
    factor = np.linalg.cholesky(np.roll(gram, -count, axis=(0, 1)))[-count:]
    criteria = [
        np.linalg.slogdet(factor[:, order * count :] @ factor[:, order * count :].T)[1]
        + 2 * order * count**2 / samples
        for order in range(1, max_lag + 1)
    ]
    return int(np.argmin(criteria)) + 1
