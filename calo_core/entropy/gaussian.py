"""The Gaussian estimator: half the log ratio of residual variances without and with the source."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from calo_core.base.parallel import spread
from calo_core.base.progress import Progress, silent
from calo_core.entropy.samples import STEP, Samples

_NEGLIGIBLE = 1e-12  # share of a variance below which what is left of it is rounding error
_MOMENTS_AT_ONCE = 4_000_000


def gaussian_information(samples: Samples, progress: Progress = silent) -> np.ndarray:
    """For standardised samples. A pair uses the samples on which all its terms are present."""
    source = _Side.of(samples.source)
    target = _Side.of(samples.past, samples.future[:, :, None])
    n_cases, n_sources, source_terms, n_samples = source.terms.shape
    n_targets, target_terms = target.terms.shape[1:3]
    flat_source = source.terms.reshape(n_cases, -1, n_samples).swapaxes(1, 2)

    out = np.empty((n_cases, n_sources, n_targets))
    width = max(1, _MOMENTS_AT_ONCE // (n_cases * n_sources * source_terms * target_terms))
    for lead in range(0, n_targets, width):
        cross = target.terms[:, lead : lead + width].reshape(n_cases, -1, n_samples) @ flat_source
        cross = cross.reshape(n_cases, -1, target_terms, n_sources, source_terms)
        fill = partial(_fill, out, cross, source, target, lead)
        spread(fill, n_cases * cross.shape[1], seconds=cross.size * 1e-8)
        progress(min(1.0, (lead + width) / n_targets), STEP)
    return out


class _Side(NamedTuple):
    """The sources or the targets."""

    terms: np.ndarray
    """Behind a row of ones, and all zero on the samples where any of them is missing."""
    moments: np.ndarray
    gaps: np.ndarray
    """The missing samples of all rows in one list."""
    starts: np.ndarray
    """Of each row's part of that list."""

    @classmethod
    def of(cls, *parts: np.ndarray) -> "_Side":
        ones = np.ones((*parts[0].shape[:2], 1, parts[0].shape[3]))
        terms = np.concatenate([ones, *parts], axis=2)
        missing = np.isnan(terms).any(axis=2, keepdims=True)
        if missing.any():
            np.copyto(terms, 0.0, where=missing)
        gaps, starts = np.flatnonzero(missing) % terms.shape[3], np.cumsum(missing.sum(axis=3))
        return cls(terms, terms @ terms.swapaxes(2, 3), gaps, np.r_[0, starts])


@njit(nogil=True, cache=True)
def _fill(
    out: np.ndarray,
    cross: np.ndarray,
    sources: _Side,
    targets: _Side,
    lead: int,
    first: int,
    last: int,
) -> None:
    source, source_own, source_gaps, source_starts = sources
    target, target_own, target_gaps, target_starts = targets
    n_sources, n_targets = out.shape[1:]
    # The moments are ordered: one, the past, the future, the source.
    n_own = target.shape[2]
    future, n_terms = n_own - 1, n_own + source.shape[2] - 1
    moments = np.empty((n_terms, n_terms))
    floor = np.empty(n_terms)

    for job in range(first, last):
        case, column = divmod(job, cross.shape[1])
        t = lead + column
        target_row = case * n_targets + t
        for s in range(n_sources):
            source_row = case * n_sources + s
            for i in range(n_own):
                for j in range(i + 1):
                    moment = target_own[case, t, i, j]
                    for gap in range(source_starts[source_row], source_starts[source_row + 1]):
                        n = source_gaps[gap]
                        moment -= target[case, t, i, n] * target[case, t, j, n]
                    moments[i, j] = moments[j, i] = moment
            for i in range(1, source.shape[2]):
                for j in range(n_own):
                    moments[future + i, j] = moments[j, future + i] = cross[case, column, j, s, i]
                for j in range(1, i + 1):
                    moment = source_own[case, s, i, j]
                    for gap in range(target_starts[target_row], target_starts[target_row + 1]):
                        n = target_gaps[gap]
                        moment -= source[case, s, i, n] * source[case, s, j, n]
                    moments[future + i, future + j] = moments[future + j, future + i] = moment

            if moments[0, 0] < n_terms:
                out[case, s, t] = np.nan
                continue
            for i in range(n_terms):
                floor[i] = _NEGLIGIBLE * max(moments[i, i], 1.0)
            without_source = 0.0
            for pivot in range(n_terms):
                if pivot == future:
                    without_source = moments[future, future]
                elif moments[pivot, pivot] > floor[pivot]:
                    rest = min(pivot + 1, future)
                    for i in range(rest, n_terms):
                        if i != pivot:
                            slope = moments[i, pivot] / moments[pivot, pivot]
                            for j in range(rest, n_terms):
                                moments[i, j] -= slope * moments[pivot, j]
            with_source = max(moments[future, future], floor[future])
            out[case, s, t] = 0.5 * np.log2(max(without_source / with_source, 1.0))
