"""From the evidence to cues: a few numbers for each pair, which the model of confidence weighs.

A cue is a (D, D) matrix of what speaks for or against source -> target. Nearly all are bounded,
so that no length of record makes one of them decide alone. Sizes are partial correlations.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from calo_core.causal.inference.bivariate import bivariate
from calo_core.causal.inference.skeleton import SHARE
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.priors import link_odds
from calo_core.causal.structure.evidence import Evidence
from calo_core.causal.structure.orientation import orientation_cues
from calo_core.causal.structure.views import SHOWN, View

FAINT = 0.01
"""Added below a ratio of sizes, so that two that are next to nothing give no cue."""
HOPELESS = 0.3
"""The q-value beyond which a pair is spared the cues that cost time. They could not save it."""
STATIC = 0.25
"""The share of two signals' memory that may remain in their difference, before they stop looking
like sensors of one quantity. Chance leaves about half of that in 500 steps."""
_MANY_VALUES, _RANKED = 200, 4_000


class Cues(NamedTuple):
    by_name: dict[str, np.ndarray]
    noisy: np.ndarray
    """From 0 to 1: how well the two fit as noisy sensors of one quantity."""
    too_quick: np.ndarray
    """From 0 to 1: how surely the source acts between two readings of a slower target."""
    paths: np.ndarray
    """The signed sizes of all clear links, those of the hidden drivers included."""

    @property
    def trust(self) -> np.ndarray:
        """Symmetric: the weight of the cues for direction. Either rival can turn all of them."""
        left = (1 - self.noisy) * (1 - self.too_quick)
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


def correlation_of(information: np.ndarray) -> np.ndarray:
    """The partial correlation that carries so many nats."""
    return np.sqrt(-np.expm1(-2 * information))


def vote(log_p: np.ndarray, tries: float) -> np.ndarray:
    """A soft verdict, which is a half at p = 0.05 / tries and saturates a few decades away."""
    return expit((np.log(0.05 / tries) - log_p) / 1.5) * (log_p < 0)


def _votes(view: View, count: int) -> _Votes:
    past, present = vote(view.past.log_p, count), vote(view.present.log_p, count / SHARE)
    lagged = view.past.information * past
    parts = [expit(2 * (each.parts - SHOWN)).mean(axis=2) for each in (view.past, view.present)]
    return _Votes(
        past,
        np.maximum(past, present),
        correlation_of(lagged),
        correlation_of(lagged + view.present.information * present),
        np.log1p(-view.past.log_p / (2 + np.log(count))),
        parts[0],
        np.maximum(*parts),
    )


def cues_of(evidence: Evidence, q_values: np.ndarray) -> Cues:
    """`q_values` are of the measured signals' pairs; 1 where there is no test."""
    series, seen, count = evidence.series, evidence.seen, len(q_values)
    view = evidence.fine
    fine = _votes(view, count)
    unadjusted = _votes(evidence.unadjusted, count) if evidence.unadjusted else fine
    views = [fine, unadjusted, *(_votes(each, count) for each in evidence.coarse)]
    timed = np.outer(series.on_off, series.on_off)[seen]
    lagged = fine.lagged**2 > fine.size**2 / 2
    given = vote(evidence.tests.log_p()[seen], count) * evidence.tests.information[seen].clip(0)
    given = np.where(timed, fine.lagged, np.minimum(fine.lagged, correlation_of(given)))

    paths = correlation_of(evidence.tests.information.clip(0)) * series.hidden[:, None]
    paths *= vote(evidence.tests.log_p(), count) * evidence.allowed
    signs = np.where(lagged, view.past.sign, view.present.sign)
    paths[seen] = fine.size * np.where(signs, signs, 1)
    chains, forks = (np.abs(paths) @ np.abs(paths))[seen], (np.abs(paths.T) @ np.abs(paths))[seen]
    alike = (paths @ paths * np.sign(paths))[seen].clip(0)
    strongest = np.maximum(fine.size.max(axis=0), fine.size.max(axis=1))

    at_once = np.sqrt(np.maximum(fine.size**2 - fine.lagged**2, 0))
    blur = np.array(
        [
            f.selection.drop_one[
                (f.chosen[:, 2] == t) & ((f.chosen[:, 3] > 1) | (f.chosen[:, 1] > 0))
            ].sum()
            / f.samples
            for t, f in evidence.lagged.sparse.fits.items()
        ]
    )
    blurred = ((paths * np.tanh(100 * blur)) @ paths * np.sign(paths))[seen].clip(0)
    blurany = ((np.abs(paths) * np.tanh(100 * blur)) @ np.abs(paths))[seen]
    hopeful = np.minimum(q_values, q_values.T) < HOPELESS
    measured = series.without(series.hidden)
    alone = coarser = bivariate(measured, hopeful)
    if evidence.coarse:
        coarser = bivariate(measured.coarser(evidence.coarse[0].scale), hopeful)
    noisy = _one_quantity(measured, evidence.skeleton.adjacent[seen])
    too_quick = fine.past * (view.past.lag < measured.periods) * (measured.periods > 1)
    orientation = orientation_cues(evidence.skeleton, evidence.lagged)
    odds = np.where(
        timed, -view.past.log_p - np.log(count), link_odds(evidence.tests.log_factor)[seen]
    )

    def mean(values: list[np.ndarray]) -> np.ndarray:
        return np.mean(values, axis=0)

    cues = {
        "odds": np.arcsinh(odds / 3),
        "passes": vote(np.log(q_values), 1),
        "size": mean([np.sqrt(each.size) for each in views]),
        "unadjusted size": np.sqrt(unadjusted.size),
        "lagged size": mean([np.sqrt(each.lagged) for each in views]),
        "surprise": mean([each.surprise for each in views]),
        "parts": fine.parts,
        "lagged parts": mean([each.lagged_parts for each in views]),
        "hidden driver": _votes(evidence.plain, count).either - fine.either
        if series.hidden.any()
        else 0 * odds,
        "chain": fine.either * chains / (chains + fine.size + FAINT),
        "chain of its sign": fine.either * alike / (alike + fine.size + FAINT),
        "fork": fine.either * forks / (forks + fine.size + FAINT),
        "through": fine.past * (1 - (np.hypot(given, at_once) + FAINT) / (fine.size + FAINT)),
        "blurred": fine.either * blurred / (blurred + fine.size + FAINT),
        "blurany": fine.either * blurany / (blurany + fine.size + FAINT),
        "clearest": np.max([each.past for each in views[2:] or views[:1]], axis=0),
        "maxsize": np.max([np.sqrt(each.lagged) for each in views], axis=0),
        "maxparts": np.max([each.parts for each in views[:1] + views[2:]], axis=0),
        "meanparts": mean([each.parts for each in views]),
        "given": np.sqrt(np.hypot(given, at_once)),
        "lagshare": fine.lagged / (fine.size + FAINT),
        "leadgated": (alone.transfer - alone.transfer.T)
        / (alone.transfer + alone.transfer.T + 5 * alone.chance + view.present.information / 4),
        "ulead": (
            lambda b: (b.transfer - b.transfer.T) / (b.transfer + b.transfer.T + 5 * b.chance)
        )(bivariate(measured.unadjusted(), hopeful)),
        "held": hopeful * measured.held[:, None],
        "standing": fine.size / (np.minimum(strongest[:, None], strongest) + FAINT),
        "share": given / (fine.size.max(axis=0) + FAINT),
        "long delay": fine.past * lagged * np.log(np.maximum(view.past.lag, 1)),
        "lead": (alone.transfer - alone.transfer.T)
        / (alone.transfer + alone.transfer.T + 5 * alone.chance),
        "coarse lead": np.sqrt(correlation_of(coarser.transfer)),
        "inertia": correlation_of(coarser.dynamics),
        "setting": hopeful * -_variety(measured)[:, None],
        "shape": orientation.shape[seen],
        "sparsity": orientation.sparsity[seen],
        "collider": orientation.collider[seen],
    }
    return Cues(cues, noisy, too_quick, paths)


def _one_quantity(series: Series, adjacent: np.ndarray) -> np.ndarray:
    """(D, D) from 0 to 1: how well two signals fit as noisy sensors of one lasting quantity.

    The cleaner sensor then predicts the other, whichever is the cause. Ranks allow for curved
    sensors, such as a turbine's power of the wind.
    """
    if not adjacent.any():
        return np.zeros(adjacent.shape)
    sample = series.sample(_RANKED)
    ranks = sample.values.argsort(axis=1).argsort(axis=1)
    found = bivariate(sample.with_values(ndtri((ranks + 0.5) / ranks.shape[1])), adjacent)
    memory = correlation_of(np.minimum(found.memory, found.memory.T))
    return np.tanh(4 * memory) * np.exp(
        -((correlation_of(found.least) / (memory + FAINT) / STATIC) ** 2)
    )


def _variety(series: Series) -> np.ndarray:
    """(D,) from 0 to 1: how many values each signal takes. What someone sets takes few."""
    sample = np.sort(series.raw[:, :: len(series.age) // (20 * _MANY_VALUES) + 1], axis=1)
    distinct = 1 + np.count_nonzero(sample[:, 1:] > sample[:, :-1], axis=1)
    return np.log(np.minimum(distinct, _MANY_VALUES)) / np.log(_MANY_VALUES)
