"""All that the data say about each pair: in every view, and beside hidden drivers."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.progress import Progress, within
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.pair_tests import PairTests
from calo_core.causal.inference.skeleton import Skeleton
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.preprocessing.sampling import with_noise_floor
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.structure.hidden import FEWEST_MOVED, find_hidden_drivers, tangled
from calo_core.causal.structure.switches import switch_links
from calo_core.causal.structure.views import COARSE_LAGS, View, coarser_views, look, side_view

_FEWEST_LAGS = 5


@dataclass(frozen=True, eq=False)
class Evidence:
    """The views are of the measured signals. In the rest, the hidden drivers come after those."""

    plain: View
    """The data as they were prepared, step by step."""
    fine: View
    """The same, but a pair counts only as far as it also shows beside the hidden drivers."""
    coarse: list[View]
    unadjusted: View | None
    """None where the data needed no adjustment."""
    allowed: np.ndarray
    lagged: Lagged
    skeleton: Skeleton
    tests: PairTests
    """Of each pair's past, given also the present of the target's neighbours."""

    @property
    def series(self) -> Series:
        return self.lagged.sparse.series

    @property
    def seen(self) -> tuple[slice, slice]:
        """The pairs of measured signals."""
        return np.s_[: len(self.fine.past.log_p), : len(self.fine.past.log_p)]


def clear_links(tests: PairTests, allowed: np.ndarray) -> np.ndarray:
    """Those that would pass at 5% with one link a target. Other links are judged beside them."""
    return allowed & (tests.log_p() < np.log(0.05 / len(allowed)))


def gather_evidence(
    series: Series, method: AdjustingMethod, max_lag: int, progress: Progress
) -> Evidence:
    allowed, skip = method.allowed(series), method.skip
    lagged, skeleton = look(series, allowed, max_lag, skip, within(progress, 0, 0.6))
    plain = fine = View.of(series, lagged.tests, skeleton, allowed)
    if allowed[np.ix_(series.on_off, series.on_off)].any():
        _time_switches(plain, lagged, allowed, method, within(progress, 0.6, 0.65))
    if "hidden_drivers" not in skip:
        progress(0.65, "Looking for hidden drivers")
        drivers = _hidden_drivers(series, allowed, lagged, skeleton, method.seed)
        if len(drivers):
            series = series.with_hidden(drivers)
            allowed = method.allowed(series)
            lagged, skeleton = look(series, allowed, max_lag, skip, within(progress, 0.7, 0.85))
            fine = plain.weaker(View.of(series, lagged.tests, skeleton, allowed))
    progress(0.85, "Looking at coarser time scales")
    coarse, unadjusted = coarser_views(series, allowed, max_lag, method.max_lag, skip), None
    if {*series.adjustments} - {"heavy_tails"}:
        raw = with_noise_floor(series.unadjusted(), method.seed)
        unadjusted = side_view(raw, allowed, min(max_lag, COARSE_LAGS), skip)
    tests = lagged.given(skeleton.adjacent & allowed)
    return Evidence(plain, fine, coarse, unadjusted, allowed, lagged, skeleton, tests)


def _time_switches(
    view: View, lagged: Lagged, allowed: np.ndarray, method: AdjustingMethod, progress: Progress
) -> None:
    """Put the timing of their switches in the place of the tests among on/off signals."""
    series = lagged.sparse.series
    among, same_step = np.ix_(series.on_off, series.on_off), "same_step" not in method.skip
    timed = switch_links(
        series.without(~series.on_off), allowed[among], method.max_lag, same_step, progress
    )
    # Two alarms on one measured quantity follow each other, but not given that quantity.
    driven = clear_links(lagged.tests, allowed)[~series.on_off][:, series.on_off].any(axis=0)
    given = np.where(driven & (timed.lag > 0), view.past.log_p[among], -np.inf)
    view.past.lag[among] = np.where(timed.log_p < 0, timed.lag, view.past.lag[among])
    view.past.log_p[among] = np.maximum(timed.log_p, given)
    view.past.information[among], view.past.sign[among] = timed.information, timed.sign


def _hidden_drivers(
    series: Series, allowed: np.ndarray, lagged: Lagged, skeleton: Skeleton, seed: int
) -> np.ndarray:
    """Sought among the tangled signals and their parents, at the lags that most links have."""
    plain = ~series.on_off & (series.periods == 1)
    linked = clear_links(lagged.tests, allowed) & np.outer(plain, plain)
    movable = tangled(linked, skeleton.adjacent & np.outer(plain, plain))
    if movable.sum() < FEWEST_MOVED:
        return np.empty((0, len(series.age)))
    used = movable | linked[:, movable].any(axis=1)
    among, lags = np.ix_(used, used), np.append(lagged.tests.lag[linked], 0)
    max_lag = min(lagged.sparse.fixed.max_lag, max(_FEWEST_LAGS, int(np.quantile(lags, 0.9)) + 1))
    return find_hidden_drivers(
        series.without(~used),
        allowed[among],
        movable[used],
        max_lag,
        skeleton.adjacent[among],
        seed,
    )
