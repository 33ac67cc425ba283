"""Echoes: the small links that averaging, sensor noise and hidden drivers leave beside strong ones.

With enough steps every echo is significant. So a pair is not tested against no effect, but
against the largest echo that its neighbourhood could give it. Sizes are partial correlations,
which multiply along a path (Wright): a path through an imperfectly measured signal m leaves
at most r(s, m) r(m, t), at about the sum of the two delays.
"""

from dataclasses import dataclass

import numpy as np

from calo_core.causal.preprocessing.series import Series

PATH, NEAR_PATH = 1.3, 0.6
"""The share of a path's product that can leak at exactly its delay, and a step or two off."""
FORK = 0.7
DRIVER = 0.35
REVERSE = 0.25
TOGETHER = 0.25
_LONGEST_MEAN = 60

_REASONS = (
    "It is so faint beside their other links that any flaw of the model can account for it.",
    "{target} drives {source} far more strongly, and this may be the echo of that.",
    "The two move together within one step far more than one follows the other.",
    "{source} drives {middle}, which drives {target}. That path can account for it.",
    "{middle} drives both, and can account for it.",
    "A hidden driver moves both, and can account for it.",
    "{target} is logged slowly or smoothed, so {source}, which it drives, shows its changes first.",
)
_FAINT, _REVERSE, _TOGETHER, _CHAIN, _FORK, _DRIVER, _BLURRED = range(len(_REASONS))


@dataclass(frozen=True, eq=False)
class Echoes:
    """All are (D, D)."""

    size: np.ndarray
    kind: np.ndarray
    middle: np.ndarray

    def reason(self, series: Series, source: int, target: int) -> str:
        names = (series.channels[row] for row in (source, target, self.middle[source, target]))
        roles = dict(zip(("source", "target", "middle"), names, strict=True))
        return _REASONS[self.kind[source, target]].format(**roles)

    def _offer(self, sizes: np.ndarray, kind: int, middle: int = 0, at: tuple = (...,)) -> None:
        larger = sizes > self.size[at]
        for values, new in ((self.size, sizes), (self.kind, kind), (self.middle, middle)):
            values[at] = np.where(larger, new, values[at])


def correlation_of(information: np.ndarray) -> np.ndarray:
    """The partial correlation that carries so many nats."""
    return np.sqrt(-np.expm1(-2 * np.maximum(information, 0)))


def information_of(correlation: np.ndarray) -> np.ndarray:
    return -np.log1p(-(np.minimum(correlation, 1 - 1e-15) ** 2)) / 2


FAINT, MOST_FAINT = 0.15, 0.05


def faint(strength: np.ndarray) -> np.ndarray:
    """No link is modelled exactly, and what is missed of one spills onto both of its ends."""
    strength = strength * ~np.eye(len(strength), dtype=bool)
    strongest = np.maximum(strength.max(axis=0), strength.max(axis=1))
    return np.minimum(FAINT * np.minimum(strongest[:, None], strongest), MOST_FAINT)


def find_echoes(
    series: Series, strength: np.ndarray, delays: np.ndarray, lags: np.ndarray, together: np.ndarray
) -> Echoes:
    """`strength` and `delays` are those of the clear links, zero elsewhere.

    `lags` are every pair's best lag from 1 on, and `together` the innovations' correlations.
    """
    echoes = Echoes(np.zeros(strength.shape), *np.zeros((2, *strength.shape), int))
    echoes._offer(faint(np.maximum(strength, together)), _FAINT)
    echoes._offer(REVERSE * strength.T, _REVERSE)
    echoes._offer(TOGETHER * together, _TOGETHER)
    for middle in np.flatnonzero(strength.any(axis=1)):
        parents, children = np.flatnonzero(strength[:, middle]), np.flatnonzero(strength[middle])
        for kind, sources, first, delay in (
            (_CHAIN, parents, strength[parents, middle], delays[parents, middle]),
            (_FORK, children, FORK * strength[middle, children], -delays[middle, children]),
        ):
            at = np.ix_(sources, children)
            off = lags[at] - np.maximum(delay[:, None] + delays[middle, children], 1)
            share = np.where(off == 0, PATH, NEAR_PATH * ((off >= -1) & (off <= 2)))
            if series.hidden[middle]:
                kind, share = _DRIVER, np.full(off.shape, DRIVER / FORK)
            # No echo is stronger than the weaker link of its path.
            ends = first[:, None], strength[middle, children]
            echoes._offer(
                np.minimum(share * ends[0] * ends[1], CAP * np.minimum(*ends)), kind, middle, at
            )

    two_way = (strength > 0) & (strength.T > 0) & (delays > 0) & (delays.T > 0)
    blurred = np.array([two_way[row].any() and is_blurred(series, row) for row in range(len(lags))])
    echoes._offer(two_way & blurred & (~blurred[:, None] | (strength < strength.T)), _BLURRED)
    return echoes


CAP = 0.9


def is_blurred(series: Series, row: int) -> bool:
    """Whether a reading tells of earlier times: it is held, filtered or a trailing mean.

    The changes of a mean over w steps correlate by -1/2 at lag w, in a sharp dip. An oscillation
    dips too, but smoothly.
    """
    if series.signals[row].period > 1 or series.signals[row].filtered:
        return True
    changes = np.diff(series.values[row, :20_000])
    lags = range(min(_LONGEST_MEAN, len(changes) // 10) + 2)
    r = np.array([changes[lag:] @ changes[: len(changes) - lag] for lag in lags])
    r /= r[0] + 1e-300
    width = 3 + int(r[3:-1].argmin()) if len(r) > 4 else 0
    dip = (r[width - 1] + r[width + 1]) / 2 - r[width]
    return bool(r[width] < -0.35 and dip > 0.05 + (1 - np.cos(np.pi / width)) * -r[width])
