"""What removing a baseline leaves behind in the errors of a smooth channel.

A baseline fitted to a channel and then delayed is not quite the one fitted to the delayed
channel. The difference is small beside the channel, but can be large beside its errors.
"""

from dataclasses import replace

import numpy as np

from calo_core.causal.preprocessing.deterministic import curves, cut, equal_stretches, fit_baseline
from calo_core.causal.preprocessing.series import Baseline, Series
from calo_core.causal.regression.refit import Model, errors

_SMOOTH = 0.98


def baseline_that_matters(series: Series) -> Baseline | None:
    """The series' baseline, if some channel is smooth enough for its leftovers to count."""
    baseline = series.baseline
    if not (series.whole and baseline and (baseline.degree or baseline.frequencies)):
        return None
    changes = np.diff(series.values) * (series.age[1:] > 0)
    memory = 1 - np.vecdot(changes, changes) / (2 * len(series.age))
    return baseline if memory.max() > _SMOOTH else None


def clear_gram(gram: np.ndarray, series: Series, baseline: Baseline, max_lag: int) -> None:
    """Take the baseline out of every lagged column of a `lagged_gram`, in place."""
    parts, levels = [], []
    for columns in equal_stretches(series):
        length = columns.shape[1] - max_lag
        if length < 1:
            continue
        basis, block = curves(length, *baseline), cut(series.values, columns)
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
    for start in range(0, len(gram), 256):
        gram[start : start + 256] -= shares[start : start + 256] @ shares.T


def with_leftovers(series: Series, baseline: Baseline, models: dict[int, Model]) -> Series:
    """The series, knowing what of its baseline is in each target's errors."""
    left = np.array([errors(series, target, model) for target, model in models.items()])
    rows = np.array([model.rows for model in models.values()])
    cleared, _ = fit_baseline(replace(series, values=left, observed=rows), *baseline)
    return replace(series, leftovers=np.where(rows, left - cleared, np.nan))
