"""Echoes: the small links that averaging, sensor noise and hidden drivers leave beside strong ones.

With enough steps every echo is significant. So a pair is not tested against no effect, but
against the largest echo that its neighbourhood could give it. Sizes are partial correlations,
which multiply along a path (Wright): a path through an imperfectly measured signal m leaves
about r(s, m) r(m, t), at about the sum of the two delays. The shares below were set on
simulated and measured systems; docs/benchmarks/discovery.md has what they earn together.
"""

from typing import NamedTuple

import numpy as np

from calo_core.causal.preprocessing.series import Series

PATH, NEAR_PATH = 1.3, 0.6
"""Multiples of a chain's product, at exactly its delay and from one step before to two after."""
FORK = 0.7
"""Of that, where the middle signal drives both ends."""
DRIVER = 0.35
"""Of the product, at any delay, where a hidden driver does."""
REVERSE = 0.25
"""Of the link the other way, and as much again of what the two share within one step."""
TOGETHER = 0.25
"""Of the correlation within one step."""
FAINT, MOST_FAINT = 0.15, 0.043
"""Of the strongest link at either end, up to a limit that is less one standard error."""
CAP = 0.7
"""Of the weaker link of a path. Strong nonlinear links would else echo each other away."""
_LONGEST_MEAN = 60

TOO_FAINT = "It is so faint beside their other links that a flaw of the model can account for it."
_REASONS = (
    TOO_FAINT,
    "{target} drives {source} far more strongly, and this may be the echo of that.",
    "The two move together within one step far more than one follows the other.",
    "{target} is logged slowly or smoothed, so {source}, which it drives, shows its changes first.",
    "{source} drives {middle}, which drives {target}. That path can account for it.",
    "{middle} drives both, and can account for it.",
    "A hidden driver moves both, and can account for it.",
)
_CHAIN, _FORK, DRIVEN = range(4, 7)


class Echoes(NamedTuple):
    """Each pair's largest. All are (D, D)."""

    size: np.ndarray
    kind: np.ndarray
    middle: np.ndarray

    def reason(self, series: Series, source: int, target: int) -> str:
        names = (series.named([row]) for row in (source, target, self.middle[source, target]))
        roles = dict(zip(("source", "target", "middle"), names, strict=True))
        return _REASONS[self.kind[source, target]].format(**roles)


def correlation_of(information: np.ndarray) -> np.ndarray:
    """The partial correlation that carries so many nats."""
    return np.sqrt(-np.expm1(-2 * np.maximum(information, 0)))


def information_of(correlation: np.ndarray) -> np.ndarray:
    return -np.log1p(-(np.minimum(correlation, 1 - 1e-15) ** 2)) / 2


def ends(strength: np.ndarray, pick: np.ufunc) -> np.ndarray:
    """(D, D): of the strongest links at the two ends of each pair, the one that `pick` takes."""
    strength = strength * ~np.eye(len(strength), dtype=bool)
    strongest = np.maximum(strength.max(axis=0, initial=0), strength.max(axis=1, initial=0))
    return pick(strongest[:, None], strongest)


def faint(strongest: np.ndarray, steps: int) -> np.ndarray:
    """No link is modelled exactly, and what is missed of one spills onto its ends."""
    return np.minimum(FAINT * strongest, max(MOST_FAINT - 1 / np.sqrt(steps), 0))


def two_link_paths(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """Sources, middles and targets, wherever first[source, middle] and second[middle, target]."""
    (sources, middles), (starts, targets) = first.nonzero(), second.nonzero()
    edges = np.searchsorted(starts, np.arange(len(second) + 1))
    counts = np.diff(edges)[middles]
    onward = np.arange(counts.sum()) + (edges[middles] - np.cumsum(counts) + counts).repeat(counts)
    return sources.repeat(counts), middles.repeat(counts), targets[onward]


def find_echoes(
    series: Series, strength: np.ndarray, delays: np.ndarray, lags: np.ndarray, together: np.ndarray
) -> Echoes:
    """`strength` and `delays` are those of the clear links, zero elsewhere.

    `lags` are every pair's best lag from 1 on, and `together` the innovations' correlations.
    """
    two_way = (strength > 0) & (strength.T > 0) & (delays > 0) & (delays.T > 0)
    blurred = np.zeros(len(lags), bool)
    for row in np.flatnonzero(two_way.any(axis=0)):
        blurred[row] = is_blurred(series, row)
    blurring = two_way & blurred & (~blurred[:, None] | (strength < strength.T))
    floor = faint(ends(np.maximum(strength, together), np.maximum), len(series.age))
    reverse = REVERSE * (strength.T + together) * (strength.T > 0)
    sizes = np.array([floor, reverse, TOGETHER * together, blurring])
    echoes = Echoes(sizes.max(axis=0), sizes.argmax(axis=0), np.zeros(lags.shape, int))

    for kind, first, delay in ((_CHAIN, strength, delays), (_FORK, FORK * strength.T, -delays.T)):
        sources, middles, targets = two_link_paths(first, strength)
        one, other, hidden = (
            first[sources, middles],
            strength[middles, targets],
            series.hidden[middles],
        )
        expected = np.maximum(delay[sources, middles] + delays[middles, targets], 1)
        off = lags[sources, targets] - expected
        share = np.where(off == 0, PATH, NEAR_PATH * ((off >= -1) & (off <= 2)))
        size = np.where(hidden, DRIVER / FORK, share) * one * other
        size = np.minimum(size, CAP * np.minimum(one, other))
        np.maximum.at(echoes.size, (sources, targets), size)
        largest = (size == echoes.size[sources, targets]) & (size > 0)
        pairs = sources[largest], targets[largest]
        echoes.kind[pairs], echoes.middle[pairs] = (
            np.where(hidden, DRIVEN, kind)[largest],
            middles[largest],
        )
    return echoes


def is_blurred(series: Series, row: int) -> bool:
    """Whether a reading tells of earlier times: it is held, filtered or a trailing mean.

    The changes of a mean over w steps correlate by -1/2 at lag w, in a sharp dip. An oscillation
    of period 2w dips there too, but only by 1 - cos(pi / w) of its depth from one lag to the next.
    """
    if series.signals[row].period > 1 or series.signals[row].filtered:
        return True
    changes = np.diff(series.values[row, :20_000])
    lags = range(min(_LONGEST_MEAN, len(changes) // 10) + 2)
    r = np.array([changes[lag:] @ changes[: len(changes) - lag] for lag in lags])
    if len(r) < 5 or not r[0]:
        return False
    r, width = r / r[0], 3 + int(r[3:-1].argmin())
    dip = (r[width - 1] + r[width + 1]) / 2 - r[width]
    return bool(r[width] < -0.35 and dip > 0.05 - (1 - np.cos(np.pi / width)) * r[width])
