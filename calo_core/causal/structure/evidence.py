"""All that the data say about each pair: its past, its present, and what hidden drivers do."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.progress import Progress, within
from calo_core.causal.inference.echoes import Echoes, correlation_of, find_echoes, information_of
from calo_core.causal.inference.lagged import Lagged
from calo_core.causal.inference.pair_tests import PairTests
from calo_core.causal.inference.skeleton import Skeleton, find_skeleton
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.refit import Fit
from calo_core.causal.structure.hidden import find_hidden_drivers, tangled
from calo_core.causal.structure.orientation import Orientation, orient

_FEWEST_LAGS = 5
TANGLE = 1.5
"""Linked pairs a signal, as when one driver moves four."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Signals are numbered as in `series`: the hidden drivers, if any, come last."""

    allowed: np.ndarray
    lagged: Lagged
    skeleton: Skeleton
    orientation: Orientation
    tests: PairTests
    """Of each pair's past, given the target's same-step parents."""
    fits: dict[int, Fit]
    """Likewise."""
    without_drivers: tuple[PairTests, Skeleton] | None
    """Where hidden drivers were found, the tests and the skeleton that were made before."""

    @property
    def series(self) -> Series:
        return self.lagged.sparse.series

    @property
    def present(self) -> np.ndarray:
        """(D, D) mask of the links within one step; both ways where the direction is unknown."""
        return self.skeleton.adjacent & ~self.orientation.arrows.T


def clear_links(
    tests: PairTests, allowed: np.ndarray, null: np.ndarray | float = 0.0
) -> np.ndarray:
    """Those that would pass at 5% with one link a target. Other links are judged beside them."""
    return allowed & (tests.log_p(null) < np.log(0.05 / len(allowed)))


def echoes_of(
    series: Series, tests: PairTests, skeleton: Skeleton, present: np.ndarray, allowed: np.ndarray
) -> Echoes:
    """Those of the clear lagged links, and of the links within one step that are `present`."""
    lagged = np.maximum(tests.information, 0) * clear_links(tests, allowed)
    at_once = skeleton.information * present
    delays = tests.lag * (lagged > at_once)
    return find_echoes(
        series, correlation_of(lagged + at_once), delays, tests.lag, skeleton.together
    )


def gather_evidence(
    series: Series, method: AdjustingMethod, max_lag: int, progress: Progress
) -> Evidence:
    allowed, lagged, skeleton = _first_look(series, method, max_lag, within(progress, 0, 0.8))
    first = None
    if "hidden_drivers" not in method.skip:
        progress(0.8, "Looking for hidden drivers")
        drivers = _hidden_drivers(series, allowed, lagged, skeleton, method.seed)
        if len(drivers):
            series, first = series.with_hidden(drivers), (lagged.tests, skeleton)
            allowed, lagged, skeleton = _first_look(
                series, method, max_lag, within(progress, 0.8, 0.9)
            )
    progress(0.9, "Orienting the links within one step")
    required = method.required(series)
    orientation = orient(skeleton, lagged, allowed & ~(required.T & ~required))
    present = skeleton.adjacent & ~orientation.arrows.T
    return Evidence(
        allowed, lagged, skeleton, orientation, *lagged.given(present, required & ~present), first
    )


def _first_look(
    series: Series, method: AdjustingMethod, max_lag: int, progress: Progress
) -> tuple[np.ndarray, Lagged, Skeleton]:
    allowed = method.allowed(series)
    lagged = Lagged.fit(series, allowed, max_lag, "nonlinear" not in method.skip, progress)
    # A driver's present is its lag 1, and two on/off signals have a test of their own.
    either = allowed | allowed.T
    either &= np.outer(~series.hidden, ~series.hidden) & ~np.outer(series.on_off, series.on_off)
    either &= "same_step" not in method.skip
    return allowed, lagged, find_skeleton(lagged.residuals, either, series.independent_share)


def _hidden_drivers(
    series: Series, allowed: np.ndarray, lagged: Lagged, skeleton: Skeleton, seed: int
) -> np.ndarray:
    """Sought among the tangled signals and their parents, at the lags that most links have."""
    plain = ~series.on_off & (series.periods == 1)
    linked = clear_links(lagged.tests, allowed) & np.outer(plain, plain)
    suspects = tangled(linked, skeleton.adjacent & np.outer(plain, plain))
    if suspects.any():
        # Where echoes already explain the tangle, as along a river, there is no call for more.
        echoes = echoes_of(series, lagged.tests, skeleton, skeleton.adjacent, allowed)
        beyond = linked & clear_links(lagged.tests, allowed, information_of(echoes.size))
        pairs = (beyond | beyond.T | skeleton.adjacent)[np.ix_(suspects, suspects)].sum() / 2
        suspects &= pairs >= TANGLE * suspects.sum()
    if not suspects.any():
        return np.empty((0, len(series.age)))
    suspects |= linked[:, suspects].any(axis=1)
    among, lags = np.ix_(suspects, suspects), np.append(lagged.tests.lag[linked], 0)
    max_lag = min(lagged.sparse.fixed.max_lag, max(_FEWEST_LAGS, int(np.quantile(lags, 0.9)) + 1))
    series = series.without(~suspects)
    return find_hidden_drivers(series, allowed[among], max_lag, skeleton.adjacent[among], seed)
