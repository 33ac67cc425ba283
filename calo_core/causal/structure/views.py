"""Views of one recording: the same tests at several time scales, and without the adjustments.

Their errors are nearly independent, so they can outvote each other, as in stability selection
(Meinshausen and Bühlmann 2010).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calo_core.base.progress import Progress, silent
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.pair_tests import PairTests
from calo_core.causal.inference.skeleton import Skeleton, find_skeleton
from calo_core.causal.preprocessing.series import FEWEST_STEPS, Series

SCALES = (4, 16, 64)
"""Steps that are averaged into one. Threes in place of fours score the same, and take longer."""
COARSE_LAGS = 6
"""With these, each scale begins within the reach of the one before."""


class Tested(NamedTuple):
    """What one kind of test says of the measured signals. All are (D, D), [source, target]."""

    log_p: np.ndarray
    information: np.ndarray
    """In nats."""
    lag: np.ndarray
    """In the recording's own steps."""
    sign: np.ndarray
    parts: np.ndarray
    """(D, D, parts): z-scores in each part of the record."""

    def where(self, pairs: np.ndarray, other: "Tested") -> "Tested":
        """These, but with the `other`'s for the pairs of a (D, D) mask."""
        return Tested(*(np.where(pairs.T, b.T, a.T).T for a, b in zip(self, other, strict=True)))

    def weaker(self, other: "Tested") -> "Tested":
        return self.where(other.log_p > self.log_p, other)


@dataclass(frozen=True, eq=False)
class View:
    """One analysis. Any hidden drivers come after the measured signals."""

    scale: int
    allowed: np.ndarray
    lagged: Lagged
    tests: PairTests
    skeleton: Skeleton

    @classmethod
    def of(
        cls,
        series: Series,
        allowed: np.ndarray,
        max_lag: int,
        skip: tuple[str, ...],
        scale: int = 1,
        progress: Progress = silent,
    ) -> "View":
        """Test each pair's past, and then what the past leaves."""
        lagged = Lagged.fit(series, allowed, max_lag, "nonlinear" not in skip, progress)
        # A driver's present is its lag 1, and two on/off signals have a test of their own.
        either = (allowed | allowed.T) & ("same_step" not in skip)
        either &= np.outer(~series.hidden, ~series.hidden) & ~np.outer(series.on_off, series.on_off)
        skeleton = find_skeleton(lagged.residuals, either, series.independent_share)
        return cls(scale, allowed, lagged, lagged.tests, skeleton)

    @property
    def series(self) -> Series:
        return self.lagged.sparse.series

    @cached_property
    def seen(self) -> tuple[slice, ...]:
        """The pairs of measured signals."""
        return (slice(np.count_nonzero(~self.series.hidden)),) * 2

    @cached_property
    def past(self) -> Tested:
        own = self.tests
        found = own.log_p, np.maximum(own.information, 0), self.scale * own.lag, own.sign
        return self._measured(found, own.parts)

    @cached_property
    def present(self) -> Tested:
        own = self.skeleton
        return self._measured(
            (own.log_p(), own.information, 0, np.sign(own.correlation)), own.parts
        )

    def _measured(self, found: tuple, parts: np.ndarray) -> Tested:
        log_p, information, lag, sign = ((each * self.allowed)[self.seen] for each in found)
        return Tested(log_p, information, lag, sign, parts[self.seen])

    def given(self, parents: np.ndarray, again: np.ndarray) -> "View":
        """With the pairs of `again` tested beside the `parents` that act within one step.

        Otherwise all that drives such a parent would seem to drive its child. A pair keeps the
        weaker of its two tests, so a wrong parent can hide a link but cannot make one up.
        """
        present, wanted = np.zeros((2, *self.allowed.shape), bool)
        present[self.seen], wanted[self.seen] = parents & again.any(axis=0), again
        # Means blur any short delay into the present.
        present &= self.skeleton.adjacent | (self.scale > 1)
        if not present.any():
            return self
        found, own = self.lagged.given(present), self.tests
        tests = own.where(
            wanted & ~present & present.any(axis=0) & (found.log_p > own.log_p), found
        )
        # A parent's past informs its own present, and that must not be counted twice.
        np.minimum(
            tests.information, found.information, out=tests.information, where=wanted & present
        )
        return replace(self, tests=tests)


def coarser_views(
    series: Series, allowed: np.ndarray, max_lag: int, longest: int | None, skip: tuple[str, ...]
) -> list[View]:
    """As many as the record has room for, and as the user's `longest` delay allows."""
    views, done = [], 1
    for scale in SCALES:
        length = series.typical_length() * done // scale
        lags = min(COARSE_LAGS, max_lag, length // 8, (longest or scale * max_lag) // scale)
        means = np.count_nonzero(series.rows(lags * scale // done)) * done // scale
        if lags < 1 or means < 2.5 * FEWEST_STEPS:
            break
        series, done = series.coarser(scale // done), scale
        views.append(View.of(series, allowed, lags, (*skip, "nonlinear"), scale))
    return views
