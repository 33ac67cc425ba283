"""Links among on/off signals, whose evidence is in the timing of a few switches.

A target that is off may rise, and one that is on may fall. Each of the two has a background
hazard, and triggers with hazards of their own: a window of lags after a signal's rise or fall, or
a signal's state one step before. Triggers are chosen greedily by their binomial likelihood ratio
less 2 log(1 / prior weight). A source's statistic is what the penalised likelihood loses without
it, and exp(-statistic / 2) bounds its p-value (Chernoff).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import rel_entr

from calo_core.base.progress import Progress
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.penalties import lag_weights
from calo_core.causal.regression.stepwise import for_each

WINDOWS = np.array([1, 2, 3, 5])
"""How many neighbouring lags a trigger may span."""
_WIDTH_SHARES = np.array([0.45, 0.3, 0.15, 0.1])
STATE_SHARE = 0.005
"""Of a pair's weight. It is small because states that last are seldom independent."""
_MOST_TRIGGERS = 12
_REACH = 100
_MOST_COUNTED = 300_000
"""Switches times lags, which bounds the time of one search."""
SPILL = 1.5
"""In standard errors: three switches that spill over one way, and none the other."""


class Trigger(NamedTuple):
    signal: int
    rising: int
    """1 for the signal's rise or its being on, else 0."""
    lag: int
    width: int
    """0 for a state."""
    statistic: float
    """Less its penalty."""


def switch_links(
    series: Series, allowed: np.ndarray, max_lag: int | None, same_step: bool, progress: Progress
) -> tuple[np.ndarray, ...]:
    """Each pair's log p-value, information, lag and sign. `series` has on/off signals only.

    Switches are so few that long lags are cheap to search.
    """
    switches, count = _Switches(series, max_lag), len(allowed)
    together, leads = switches.same_step(allowed & same_step)

    def test(target: int) -> np.ndarray:
        # The first lag at which each source may act; -1 for never.
        first = np.where(allowed[:, target], 1 - leads[:, target], -1)
        first[series.siblings[target]] = 1
        ties = np.where(together[:, target] & ~leads[:, target] & ~leads[target], 0, -1)
        totals, lags, signs, strongest = np.zeros((4, count))
        for rising in (0, 1):
            chosen = switches.choose(target, rising, first, ties)
            used = np.isin(np.arange(count), [each.signal for each in chosen])
            whole = sum(each.statistic for each in chosen)
            for source in np.flatnonzero(used & ~series.siblings[target]):
                rest = (used | series.siblings[target]) & (np.arange(count) != source)
                without = switches.choose(target, rising, *np.where(rest, [first, ties], -1))
                totals[source] += max(whole - sum(each.statistic for each in without), 0)
                best = max((e for e in chosen if e.signal == source), key=lambda e: e.statistic)
                if best.statistic > strongest[source]:
                    strongest[source], lags[source] = best.statistic, best.lag
                    signs[source] = 1 if best.rising == rising else -1
        return np.array([totals, lags, signs])

    size = 20 * (len(switches.times) * switches.reach + series.values.size)
    found = for_each(test, range(count), size, progress, "Timing the switches")
    totals, lags, signs = np.stack(found, axis=2)
    return -totals * series.independent_share / 2, totals / (2 * len(series.age)), lags, signs


class _Switches:
    """Every signal's falls and rises. Kind 2 * signal + rising has times[edges[k]:edges[k + 1]]."""

    def __init__(self, series: Series, max_lag: int | None) -> None:
        self.on = series.raw > np.nanmin(series.raw, axis=1, keepdims=True)
        self.known = series.observed & np.roll(series.observed, 1, axis=1) & (series.age > 0)
        self.before = np.roll(self.on, 1, axis=1)
        changed = self.known & (self.on != self.before)
        kinds, self.times = np.nonzero(
            np.stack([changed & ~self.on, changed & self.on], 1).reshape(-1, len(series.age))
        )
        self.edges = np.searchsorted(kinds, np.arange(2 * len(self.on) + 1))
        self.stretch = np.cumsum(series.age == 0)
        affordable = int(np.clip(_MOST_COUNTED // (len(self.times) + 1), 10, _REACH))
        # A signal's own past is searched this far in any case: it explains a regular cycle.
        self.reach = max(min(series.typical_length() // 3, affordable), max_lag or 1)
        self.max_lag = max_lag or self.reach
        weights = np.append(0.2, 0.8 * lag_weights(self.reach))[:, None] * _WIDTH_SHARES
        # Four pairings of rise and fall share a pair's weight.
        self.penalties = -2 * np.log(weights / 4)
        self.crowd = 2 * np.log(max(len(self.on) - 1, 1))

    def risks(self, target: int, rising: int) -> np.ndarray:
        """(N,): 0 where the target cannot switch that way, 1 where it does not, 2 where it does."""
        able = self.known[target] & (self.before[target] != rising)
        return able * (1 + (self.on[target] == rising)).astype(np.int8)

    def counts(self, risks: np.ndarray, kinds: np.ndarray, reach: int) -> np.ndarray:
        return _counts(risks, self.times, self.edges, kinds, self.stretch, reach)

    def same_step(self, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the pairs that may act at lag 0, and of the [source, target] that leads.

        A delay shorter than a step sometimes crosses into the next one, and never into the one
        before. Failing that, a cause is followed by its effect more surely than the reverse.
        """
        count = len(allowed)
        hits, chances = np.zeros((2, 2 * count, 2 * count, 3))
        for kind in range(2 * count):
            found = self.counts(self.risks(kind // 2, kind % 2), np.arange(2 * count), 1)
            chances[:, kind], hits[:, kind] = found[..., 0], found[..., 1]
        sizes = np.diff(self.edges)
        expected = np.outer(sizes, sizes) / len(self.stretch)
        meet = hits[..., 1] >= 3 * expected + 1.5

        def total(values: np.ndarray) -> np.ndarray:
            return (values * meet).reshape(count, 2, count, 2).sum(axis=(1, 3))

        late = total(hits[..., 2] - expected).clip(0)
        missed = total(chances[..., 1] - hits[..., 1:].sum(axis=2)).clip(0)
        spill = (late - late.T) / np.sqrt(late + late.T + 0.5)
        surer = (missed.T - missed) / np.sqrt(missed + missed.T + 0.5)
        leads = np.where(np.abs(spill) > SPILL, spill, surer) > SPILL
        together = total(meet) > 0
        leads = np.where(allowed & allowed.T, leads | ~together, allowed)
        return together & (allowed | allowed.T), leads & together

    def choose(
        self, target: int, rising: int, first: np.ndarray, ties: np.ndarray
    ) -> list[Trigger]:
        """Ties have no direction, and states no sharp time, so they get what the others leave."""
        risks = self.risks(target, rising)
        chosen: list[Trigger] = []
        last = np.where(np.arange(len(first)) == target, self.reach, self.max_lag)
        for search in (
            partial(self._best_window, risks, target, first, last),
            partial(self._best_window, risks, target, ties, 0 * last),
            partial(self._best_state, risks, np.flatnonzero(first >= 0)),
        ):
            while len(chosen) < _MOST_TRIGGERS and (risks == 2).any() and (best := search()):
                chosen.append(best)
                if best.width:
                    kind = 2 * best.signal + best.rising
                    times = self.times[self.edges[kind] : self.edges[kind + 1], None]
                    steps = (times + best.lag + np.arange(best.width)).clip(max=len(risks) - 1)
                    risks[steps[self.stretch[steps] == self.stretch[times]]] = 0
                else:
                    risks[self.before[best.signal] == best.rising] = 0
        return chosen

    def _best_window(
        self, risks: np.ndarray, target: int, first: np.ndarray, last: np.ndarray
    ) -> Trigger | None:
        kinds = np.flatnonzero(first.repeat(2) >= 0)
        if not len(kinds):
            return None
        margins = _window_margins(
            self.counts(risks, kinds, self.reach), first[kinds // 2], last[kinds // 2],
            int(np.count_nonzero(risks)), int(np.count_nonzero(risks == 2)),
            self.penalties, WINDOWS,
        )  # fmt: skip
        excess = margins - np.where(kinds // 2 == target, 0, self.crowd)[:, None, None]
        row, lag, place = at = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        best = Trigger(*divmod(int(kinds[row]), 2), lag, int(WINDOWS[place]), margins[at])
        return best if excess[at] > 0 else None

    def _best_state(self, risks: np.ndarray, signals: np.ndarray) -> Trigger | None:
        """A state lasts, so its steps are compared only with others of the same stretch."""
        steps = np.flatnonzero(risks)
        stretch, switched = self.stretch[steps], risks[steps] == 2
        hazard = (np.bincount(stretch, switched) / np.maximum(np.bincount(stretch), 1))[stretch]
        states = self.before[signals].take(steps, axis=1)
        found, expected = states[:, switched].sum(axis=1), states @ hazard
        both = np.array([[found, switched.sum() - found], [expected, switched.sum() - expected]])
        margins = 2 * rel_entr(both[0], both[1].clip(1e-9)).sum(axis=0) + 2 * np.log(
            STATE_SHARE / 2
        )
        if not len(signals) or margins[best := margins.argmax()] <= self.crowd:
            return None
        return Trigger(int(signals[best]), int(found[best] > expected[best]), 1, 0, margins[best])


@njit(nogil=True, cache=True)
def _counts(
    risks: np.ndarray, times: np.ndarray, edges: np.ndarray, kinds: np.ndarray,
    stretch: np.ndarray, reach: int,
) -> np.ndarray:  # fmt: skip
    """(kinds, lags from -reach to reach, 2): the steps at risk there, and the target's switches."""
    counts = np.zeros((len(kinds), 2 * reach + 1, 2), np.int64)
    for row, kind in enumerate(kinds):
        for time in times[edges[kind] : edges[kind + 1]]:
            for t in range(max(time - reach, 0), min(time + reach + 1, len(risks))):
                if risks[t] and stretch[t] == stretch[time]:
                    counts[row, t - time + reach, 0] += 1
                    counts[row, t - time + reach, 1] += risks[t] == 2
    return counts


@njit(nogil=True, cache=True)
def _window_margins(
    counts: np.ndarray, first: np.ndarray, last: np.ndarray, steps: int, events: int,
    penalties: np.ndarray, widths: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """(kinds, lag, width): each window's statistic less its penalty.

    A window must stand out from all steps, and also from the other lags around the same switches:
    signals that are busy at the same hours meet often, but at no lag in particular.
    """
    centre = counts.shape[1] // 2
    margins = np.full((len(counts), last.max() + 1, len(widths)), -np.inf)
    for row in range(len(counts)):
        near_steps, near_events = counts[row, :, 0].sum(), counts[row, :, 1].sum()
        for lag in range(first[row], last[row] + 1):
            for place, width in enumerate(widths):
                if lag + width > last[row] + 1 or not counts[row, centre + lag, 1]:
                    break
                window = counts[row, centre + lag : centre + lag + width]
                n, k = window[:, 0].sum(), window[:, 1].sum()
                statistic = _likelihood_ratio(min(k, events), min(n, steps), events, steps)
                if (near_events - k) * steps > events * (near_steps - n):
                    statistic = min(statistic, _likelihood_ratio(k, n, near_events, near_steps))
                margins[row, lag, place] = statistic - penalties[lag, place]
    return margins


@njit(nogil=True, cache=True)
def _likelihood_ratio(k: int, n: int, events: int, steps: int) -> float:
    """That k of n steps have a higher hazard than the rest of all steps."""
    if k * steps <= n * events or n >= steps:
        return 0.0
    return 2 * (_binomial(k, n) + _binomial(events - k, steps - n) - _binomial(events, steps))


@njit(nogil=True, cache=True)
def _binomial(k: int, n: int) -> float:
    """The highest log likelihood of k events in n steps."""
    return 0.0 if k <= 0 or k >= n else k * np.log(k / n) + (n - k) * np.log1p(-k / n)
