"""Views of one recording: the same tests at several time scales, and without the adjustments.

Their errors are nearly independent, so they can outvote each other, as in stability selection
(Meinshausen and Bühlmann 2010).
"""

from typing import NamedTuple

import numpy as np

from calo_core.base.progress import Progress, silent
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.pair_tests import PairTests
from calo_core.causal.inference.skeleton import Skeleton, find_skeleton
from calo_core.causal.preprocessing.series import Series

SCALES = (4, 16, 64)
"""Steps that are averaged into one. Threes in place of fours score the same, and take longer."""
COARSE_LAGS = 6
"""With these, each scale begins within the reach of the one before."""
SHOWN = 1.645
"""The z-score from which a link counts as seen in a part: a one-sided test at 5%."""
_FEWEST_MEANS = 50


class Tested(NamedTuple):
    """What one kind of test says of every pair. All are (D, D), indexed [source, target]."""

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


class View(NamedTuple):
    scale: int
    past: Tested
    present: Tested
    """Symmetric."""

    @classmethod
    def of(
        cls,
        series: Series,
        tests: PairTests,
        skeleton: Skeleton,
        allowed: np.ndarray,
        scale: int = 1,
    ) -> "View":
        """Of the measured signals. A pair that is not allowed shows nothing."""
        past = tests.log_p(), np.maximum(tests.information, 0), scale * tests.lag, tests.sign
        now = skeleton.log_p(), skeleton.information, 0 * tests.lag, np.sign(skeleton.correlation)
        seen = (slice(np.count_nonzero(~series.hidden)),) * 2
        return cls(
            scale,
            Tested(*((each * allowed)[seen] for each in past), tests.parts[seen]),
            Tested(*((each * allowed)[seen] for each in now), skeleton.parts[seen]),
        )

    def weaker(self, other: "View") -> "View":
        """Each pair with the less clear of its two tests."""
        past, present = (
            a.where(b.log_p > a.log_p, b) for a, b in zip(self[1:], other[1:], strict=True)
        )
        return View(self.scale, past, present)


def look(
    series: Series,
    allowed: np.ndarray,
    max_lag: int,
    skip: tuple[str, ...],
    progress: Progress = silent,
) -> tuple[Lagged, Skeleton]:
    """Test each pair's past, and then what the past leaves."""
    lagged = Lagged.fit(series, allowed, max_lag, "nonlinear" not in skip, progress)
    # A driver's present is its lag 1, and two on/off signals have a test of their own.
    either = (allowed | allowed.T) & ("same_step" not in skip)
    either &= np.outer(~series.hidden, ~series.hidden) & ~np.outer(series.on_off, series.on_off)
    return lagged, find_skeleton(lagged.residuals, either, series.independent_share)


def side_view(
    series: Series, allowed: np.ndarray, max_lag: int, skip: tuple[str, ...], scale: int = 1
) -> View:
    """A view beside the first. It looks for straight links only."""
    lagged, skeleton = look(series, allowed, max_lag, (*skip, "nonlinear"))
    return View.of(series, lagged.tests, skeleton, allowed, scale)


def coarser_views(
    series: Series, allowed: np.ndarray, max_lag: int, longest: int | None, skip: tuple[str, ...]
) -> list[View]:
    """As many as the record has room for, and as the user's `longest` delay allows."""
    views, done = [], 1
    for scale in SCALES:
        length = series.typical_length() * done // scale
        lags = min(COARSE_LAGS, max_lag, length // 8, (longest or scale * max_lag) // scale)
        if (
            lags < 1
            or np.count_nonzero(series.rows(lags * scale // done)) < _FEWEST_MEANS * scale // done
        ):
            break
        series, done = series.coarser(scale // done), scale
        views.append(side_view(series, allowed, lags, skip, scale))
    return views
