"""All that the data say about each pair: in every view, and beside hidden drivers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calo_core.base.progress import Progress, within
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.preprocessing.sampling import with_noise_floor
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.structure.hidden import FEWEST_MOVED, find_hidden_drivers, tangled
from calo_core.causal.structure.switches import switch_links
from calo_core.causal.structure.views import COARSE_LAGS, Tested, View, coarser_views


@dataclass(frozen=True, eq=False)
class Evidence:
    plain: View
    """The data as they were prepared, step by step."""
    full: View
    """The same beside the hidden drivers; `plain` itself where there are none."""
    coarse: list[View]
    unadjusted: View | None
    """None where the data needed no adjustment."""
    own: Tested
    """Tests that take the place of the regression's: of switches, or at delays that move."""
    has_own: np.ndarray

    @property
    def series(self) -> Series:
        return self.full.series

    @cached_property
    def plain_past(self) -> Tested:
        return self.plain.past.where(self.has_own, self.own)

    @cached_property
    def past(self) -> Tested:
        """Step by step. A pair counts as far as it shows both with and without hidden drivers."""
        if self.full is self.plain:
            return self.plain_past
        return self.plain.past.weaker(self.full.past).where(self.has_own, self.own)

    @cached_property
    def present(self) -> Tested:
        return self.plain.present.weaker(self.full.present)

    def given(self, arrows: np.ndarray, sure: np.ndarray) -> "Evidence":
        """With each pair tested beside the target's parents in a (D, D) mask: see `View.given`."""
        plain = self.plain.given(arrows, ~self.has_own)
        full = plain if self.full is self.plain else self.full.given(arrows, ~self.has_own)
        # Means take in all parents, and a wrong one hides more there, so it must be a sure one.
        parents = arrows & (plain.tests.clear | plain.skeleton.adjacent | self.has_own)
        coarse = [
            each.given(parents & sure, each.tests.clear[each.seen] & ~parents)
            for each in self.coarse
        ]
        views = zip((plain, *coarse), (self.plain, *self.coarse), strict=True)
        if full is self.full and all(new is old for new, old in views):
            return self
        return replace(self, plain=plain, full=full, coarse=coarse)


def gather_evidence(
    series: Series, method: AdjustingMethod, max_lag: int, progress: Progress
) -> Evidence:
    allowed, skip = method.allowed(series), method.skip
    plain = full = View.of(series, allowed, max_lag, skip, progress=within(progress, 0, 0.6))
    timed = np.outer(series.on_off, series.on_off) & allowed
    own = _time_switches(plain, method, within(progress, 0.6, 0.65)) if timed.any() else plain.past
    if "hidden_drivers" not in skip:
        progress(0.65, "Looking for hidden drivers")
        if len(drivers := _hidden_drivers(series, plain, method.seed)):
            series = series.with_hidden(drivers)
            allowed = method.allowed(series)
            full = View.of(series, allowed, max_lag, skip, progress=within(progress, 0.7, 0.85))
    progress(0.85, "Looking at coarser time scales")
    coarse, unadjusted = coarser_views(series, allowed, max_lag, method.max_lag, skip), None
    if {*series.adjustments} - {"heavy_tails"}:
        raw = with_noise_floor(series.unadjusted(), method.seed)
        unadjusted = View.of(raw, allowed, min(max_lag, COARSE_LAGS), (*skip, "nonlinear"))
    return Evidence(plain, full, coarse, unadjusted, own, timed)


def _time_switches(view: View, method: AdjustingMethod, progress: Progress) -> Tested:
    """The view's tests of the past, with the timing of their switches among on/off signals."""
    series, past = view.series, Tested(*(each.copy() for each in view.past))
    among, same_step = np.ix_(series.on_off, series.on_off), "same_step" not in method.skip
    log_p, information, lags, signs = switch_links(
        series.without(~series.on_off), view.allowed[among], method.max_lag, same_step, progress
    )
    # Two alarms on one measured quantity follow each other, but not given that quantity.
    driven = (view.tests.clear & view.allowed)[~series.on_off][:, series.on_off].any(axis=0)
    given = np.where(driven & (lags > 0), past.log_p[among], -np.inf)
    past.lag[among] = np.where(log_p < 0, lags, past.lag[among])
    past.log_p[among] = np.maximum(log_p, given)
    past.information[among], past.sign[among] = information, signs
    return past


def _hidden_drivers(series: Series, view: View, seed: int) -> np.ndarray:
    """Sought among the tangled signals and their parents, at the lags that most links have."""
    even = ~series.on_off & (series.periods == 1)
    linked = view.tests.clear & view.allowed & np.outer(even, even)
    adjacent = view.skeleton.adjacent
    movable = tangled(linked, adjacent & np.outer(even, even))
    if movable.sum() < FEWEST_MOVED:
        return np.empty((0, len(series.age)))
    used = movable | linked[:, movable].any(axis=1)
    among, usual = np.ix_(used, used), np.quantile(np.append(view.tests.lag[linked], 0), 0.9)
    max_lag = min(view.lagged.sparse.fixed.max_lag, max(COARSE_LAGS - 1, int(usual) + 1))
    return find_hidden_drivers(
        series.without(~used), view.allowed[among], movable[used], max_lag, adjacent[among], seed
    )
