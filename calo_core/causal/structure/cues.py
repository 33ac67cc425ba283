"""From the evidence to cues: a few numbers for each pair, which the model of confidence weighs.

A cue is a (D, D) matrix of what speaks for or against source -> target. Nearly all are bounded,
so that no length of record makes one of them decide alone. Sizes are partial correlations.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from calo_core.causal.inference.bivariate import correlation_of
from calo_core.causal.inference.skeleton import SHARE
from calo_core.causal.regression.basis import SOURCE
from calo_core.causal.regression.robust_variance import SHOWN
from calo_core.causal.structure.evidence import Evidence
from calo_core.causal.structure.orientation import FAINT, Orientation
from calo_core.causal.structure.views import Tested


class Cues(NamedTuple):
    by_name: dict[str, np.ndarray]
    rivals: dict[str, np.ndarray]
    """From 0 to 1, each an account of a pair under which the cues for direction mean nothing."""
    paths: np.ndarray
    """The signed sizes of all clear links, those of the hidden drivers included."""

    @property
    def trust(self) -> np.ndarray:
        """Symmetric: the weight of the cues for direction."""
        left = np.prod([1 - rival for rival in self.rivals.values()], axis=0)
        return np.minimum(left, left.T)


class _Votes(NamedTuple):
    """What one view says."""

    past: np.ndarray
    """From 0 to 1."""
    either: np.ndarray
    lagged: np.ndarray
    """The size of the past's effect, as far as it is clear."""
    size: np.ndarray
    """With the present's."""
    surprise: np.ndarray
    """Of the past: log(1 - log p), scaled."""
    lagged_parts: np.ndarray
    """The share of the parts in which the past shows."""
    parts: np.ndarray


def vote(log_p: np.ndarray, tries: float) -> np.ndarray:
    """A soft verdict, which is a half at p = 0.05 / tries and saturates a few decades away."""
    return expit((np.log(0.05 / tries) - log_p) / 1.5) * (log_p < 0)


def _votes(past: Tested, present: Tested) -> _Votes:
    count = len(past.log_p)
    earlier, now = vote(past.log_p, count), vote(present.log_p, count / SHARE)
    lagged = past.information * earlier
    parts = [expit(2 * (each.parts - SHOWN)).mean(axis=2) for each in (past, present)]
    return _Votes(
        earlier,
        np.maximum(earlier, now),
        correlation_of(lagged),
        correlation_of(lagged + present.information * now),
        np.log1p(-past.log_p / (2 + np.log(count))),
        parts[0],
        np.maximum(*parts),
    )


def cues_of(evidence: Evidence, orientation: Orientation, q_values: np.ndarray) -> Cues:
    """`q_values` are of the measured signals' pairs; 1 where there is no test."""
    series, full, past, count = evidence.series, evidence.full, evidence.past, len(q_values)
    fine, seen, raw = _votes(past, evidence.present), full.seen, evidence.unadjusted
    unadjusted = _votes(raw.past, raw.present) if raw else fine
    views = [fine, unadjusted, *(_votes(each.past, each.present) for each in evidence.coarse)]
    plain = fine if full is evidence.plain else _votes(evidence.plain_past, evidence.plain.present)
    lagged = fine.lagged**2 > fine.size**2 / 2

    paths = correlation_of(full.tests.information.clip(0)) * series.hidden[:, None]
    paths *= vote(full.tests.log_p, count) * full.allowed
    signs = np.where(lagged, past.sign, evidence.present.sign)
    paths[seen] = fine.size * np.where(signs, signs, 1)
    chains, forks = (np.abs(paths) @ np.abs(paths))[seen], (np.abs(paths.T) @ np.abs(paths))[seen]
    # A noisy sensor leaves an echo of its path's own sign. A link of several terms has none.
    signed = paths * (full.tests.terms == 1)
    opposed = (-signed @ signed * np.sign(signed))[seen].clip(0)

    def echo(size: np.ndarray) -> np.ndarray:
        return fine.either * size / (size + fine.size + FAINT)

    # A noisy or averaged cause needs many lags of itself, and its effect then helps to predict it.
    fits = full.lagged.sparse.fits
    own = [np.count_nonzero(fits[row].chosen[:, SOURCE] == row) for row in range(count)]
    # What each of the two sends to its other neighbours, beyond what it receives from them.
    flow = fine.lagged - fine.lagged.T
    net, gross = (each.sum(axis=1, keepdims=True) - each for each in (flow, np.abs(flow)))
    at_once = (fine.size**2 - fine.lagged**2) / (np.maximum(fine.size, fine.size.T) ** 2 + FAINT**2)
    # These two suppose a link within one step, and mislead as far as it is not one.
    fitting = np.maximum(at_once, at_once.T) ** 2
    cues = orientation.cues | {
        "shape": orientation.cues["shape"] * fitting,
        "sparsity": orientation.cues["sparsity"] * fitting,
        "passes": vote(np.log(q_values), 1),
        "size": np.mean([np.sqrt(each.size) for each in views], axis=0),
        "unadjusted size": np.sqrt(unadjusted.size),
        "lagged size": np.sqrt(fine.lagged),
        "surprise": np.mean([each.surprise for each in views], axis=0),
        "parts": fine.parts,
        "lagged parts": np.mean([each.lagged_parts for each in views], axis=0),
        "hidden driver": plain.either - fine.either * (fine.size + FAINT) / (plain.size + FAINT),
        "chain": echo(chains - opposed),
        "fork": echo(forks),
        "at once": at_once,
        "plain": fine.past / np.maximum(own, 1),
        "quick": fine.past / np.sqrt(np.maximum(past.lag, 1)),
        "upstream": net / (gross + 10 * FAINT),
    }
    periods = series.periods[seen[0]]
    rivals = {
        "one quantity": orientation.noisy,
        "between readings": fine.past * fine.either.T * (past.lag < periods) * (periods > 1),
        # With more than a third, right arrows are lost faster than wrong ones.
        "no model fits": fitting * orientation.misfit / 3,
    }
    return Cues(cues, rivals, paths)
