"""What removing curves leaves behind in the residuals of a smooth signal.

Curves fitted to a signal and then delayed are not quite those fitted to the delayed signal. The
difference is small beside the signal, but can be large beside its innovations. It lies in the
span of the curves, so projecting them out of each lagged column removes it (Frisch and Waugh).
"""

from dataclasses import replace

import numpy as np

from calo_core.base.parallel import thread_map
from calo_core.causal.preprocessing.deterministic import Curves, cut, equal_stretches
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import reach
from calo_core.causal.regression.least_squares import residuals_of

SMOOTH = 0.98


def biasing_curves(series: Series) -> Curves | None:
    """The series' curves, if some signal is smooth enough for their bias to count."""
    smooth = series.autocorrelation[~series.on_off & (series.periods == 1)] > SMOOTH
    return series.curves if series.curves and series.curves.size > 1 and smooth.any() else None


def detrend_gram(gram: np.ndarray, series: Series, curves: Curves, max_lag: int) -> None:
    """Project the curves out of every lagged column of a `lagged_gram`, in place."""
    parts, levels = [], []
    for columns in equal_stretches(series):
        length = columns.shape[1] - max_lag
        if length < 1:
            continue
        basis, block = curves.basis(length), cut(series.values, columns)
        sizes, directions = np.linalg.eigh(basis @ basis.T)
        kept = sizes > 1e-10 * sizes[-1]
        basis = (directions[:, kept] / np.sqrt(sizes[kept])).T @ basis
        flat = block.reshape(-1, block.shape[2])
        sums = [flat[:, max_lag - lag :][:, :length] @ basis.T for lag in range(max_lag + 1)]
        parts.append(np.reshape(sums, (len(gram), -1)))
        levels.append(np.tile(basis.sum(axis=1), len(columns)))
    shares, level = np.hstack(parts), np.concatenate(levels)
    # The Gram matrix has lost the overall mean already.
    shares -= np.outer(shares @ level / (level @ level), level)

    def project(start: int) -> None:
        gram[start : start + 256] -= shares[start : start + 256] @ shares.T

    thread_map(project, range(0, len(gram), 256))


def with_detrending_bias(
    series: Series, curves: Curves, equations: dict[int, tuple[np.ndarray, np.ndarray]]
) -> Series:
    """The series, knowing what of its curves is in each target's residuals."""
    residuals = np.array([residuals_of(series, row, *own) for row, own in equations.items()])
    rows = series.observed & [series.rows(reach(terms)) for terms, _ in equations.values()]
    bias = residuals - curves.residuals(replace(series, values=residuals, observed=rows))
    return replace(series, detrending_bias=np.where(rows, bias, np.nan))
