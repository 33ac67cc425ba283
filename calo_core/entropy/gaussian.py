"""The Gaussian estimator: half the log ratio of residual variances without and with the source."""

from itertools import combinations_with_replacement as pairs_among

import numpy as np

from calo_core.base.parallel import spread
from calo_core.base.progress import Progress, silent
from calo_core.entropy.samples import STEP, Samples

_NEGLIGIBLE = 1e-12  # share of a variance below which what is left of it is rounding error
_PAIRS_IN_CACHE = 2**14


def gaussian_information(samples: Samples, progress: Progress = silent) -> np.ndarray:
    """For standardised samples. A pair uses the samples on which all its terms are present."""
    sources, targets = _terms(samples.source), _terms(samples.past, samples.future[:, :, None])
    out = np.empty((*sources.shape[1:3], targets.shape[2]))
    width = max(1, _PAIRS_IN_CACHE // out[..., 0].size)

    def fill(first: int, last: int) -> None:
        for some in (slice(at * width, (at + 1) * width) for at in range(first, last)):
            out[..., some] = _information(sources, targets[:, :, some])

    spread(fill, -(-out.shape[2] // width), out.size * 6e-8, progress, STEP)
    return out


def _terms(*parts: np.ndarray) -> np.ndarray:
    """(terms, cases, rows, samples) behind a term of ones, all zero where any is missing."""
    ones = np.ones((*parts[0].shape[:2], 1, parts[0].shape[3]))
    terms = np.concatenate([part.transpose(2, 0, 1, 3) for part in (ones, *parts)])
    np.copyto(terms, 0.0, where=np.isnan(terms).any(axis=0))
    return terms


def _information(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Sweeps each pair's moments, which are in the order one, the past, the source, the future."""
    terms = [(1, x) for x in targets[:-1]] + [(0, x) for x in sources[1:]] + [(1, targets[-1])]
    present, moments, last = (sources[0], targets[0]), {}, len(terms) - 1
    complete = [each.all() for each in present]
    for i, j in pairs_among(range(len(terms)), 2):
        (side, x), (other_side, y) = terms[i], terms[j]
        if side == other_side and complete[1 - side]:
            moments[i, j] = np.expand_dims(np.vecdot(x, y), 2 - side)
            continue
        if side == other_side:
            x, y = x * y, present[1 - side]
        moments[i, j] = y @ x.mT if side else x @ y.mT
    floors = [_NEGLIGIBLE * np.maximum(moments[i, i], 1) for i in range(len(terms))]
    for pivot in range(last):
        if pivot == len(targets) - 1:
            without_source = moments[last, last]
        variance = np.where(moments[pivot, pivot] > floors[pivot], moments[pivot, pivot], np.inf)
        for i, j in pairs_among(range(pivot + 1, len(terms)), 2):
            moments[i, j] = moments[i, j] - moments[pivot, i] / variance * moments[pivot, j]
    ratios = np.maximum(without_source / np.maximum(moments[last, last], floors[last]), 1)
    return np.where(moments[0, 0] < len(terms), np.nan, np.log2(ratios) / 2)
