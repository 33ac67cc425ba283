"""All cases laid end to end: the one form in which every method reads its data."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit

from calo_core.base.names import channel_label
from calo_core.data.wording import listed

if TYPE_CHECKING:
    from calo_core.causal.preprocessing.deterministic import Curves

FEWEST_STEPS = 20
MOST_NAMED = 4
"""Names that a note spells out."""


class Warp(NamedTuple):
    """A rising map g of a channel: the logarithm if `log`, then asinh((x - centre) / width)."""

    log: bool = False
    centre: float = 0.0
    width: float = 1.0
    rounds: int = 0
    """How many times asinh is applied."""

    def apply(self, values: np.ndarray) -> np.ndarray:
        values = ((np.log(values) if self.log else values) - self.centre) / self.width
        for _ in range(self.rounds):
            values = np.arcsinh(values)
        return values

    def undo(self, values: np.ndarray) -> np.ndarray:
        for _ in range(self.rounds):
            values = np.sinh(values)
        values = values * self.width + self.centre
        return np.exp(values) if self.log else values


class Signal(NamedTuple):
    """What one row of a series is. A channel of states in words has a row for each state."""

    name: str
    channel: str | None
    """The data set's channel that it comes from; None for a hidden driver."""
    warp: Warp = Warp()
    period: int = 1
    """The steps from one reading to the next."""
    on_off: bool = False
    """Whether its information lies in the times at which it switches."""
    filtered: bool = False
    """Whether it is so smooth that it needs a noise floor."""


@dataclass(frozen=True, eq=False)
class Series:
    """The usable signals. Column t - L is L steps before column t only where age[t] >= L.

    values = (g(raw) - baseline) / scale, where g is the signal's warp and the baseline is all that
    was removed: its level, trends, seasons and the response that trials share.
    """

    signals: list[Signal]
    values: np.ndarray
    """(D, N), centred and scaled. A missing cell holds a forecast from the signal's own past."""
    raw: np.ndarray
    """(D, N) in the user's units; NaN where missing."""
    scales: np.ndarray
    """(D,)"""
    observed: np.ndarray
    """(D, N), False at missing cells and between the readings of a slower signal."""
    age: np.ndarray
    """(N,) steps since the last break."""
    case: np.ndarray
    """(N,) the case that each column comes from."""
    position: np.ndarray
    """(N,) each column's time point within its case, short gaps in the clock counted."""
    notes: list[str] = field(default_factory=list)
    adjustments: tuple[str, ...] = ()
    """Those that were made, by the names that `skip` takes."""
    independent_share: float = 1.0
    """Degrees of freedom for each observed step. Overlaps and fitted baselines lower it."""
    cycles: tuple[float, ...] = ()
    """The frequencies of the seasons that were removed, in cycles a step."""
    curves: "Curves | None" = None
    """Those that each stretch has lost; None once the stretches are no longer the same."""
    detrending_bias: np.ndarray | None = None
    """(D, N): what to take off each signal where it is a target; NaN where that is unknown."""

    @cached_property
    def channels(self) -> list[str]:
        """The signals' names."""
        return [signal.name for signal in self.signals]

    @cached_property
    def channel_of(self) -> np.ndarray:
        """(D,): the name of each signal's channel, or of the hidden driver that it is."""
        return np.array([signal.channel or signal.name for signal in self.signals], object)

    @cached_property
    def on_off(self) -> np.ndarray:
        return np.array([signal.on_off for signal in self.signals], bool)

    @cached_property
    def filtered(self) -> np.ndarray:
        return np.array([signal.filtered for signal in self.signals], bool)

    @cached_property
    def periods(self) -> np.ndarray:
        return np.array([signal.period for signal in self.signals], int)

    @cached_property
    def hidden(self) -> np.ndarray:
        return np.array([signal.channel is None for signal in self.signals], bool)

    @cached_property
    def siblings(self) -> np.ndarray:
        """(D, D) mask of the signals that come from one channel, each with itself included."""
        codes = np.unique(self.channel_of, return_inverse=True)[1]
        return codes[:, None] == codes

    @cached_property
    def held(self) -> np.ndarray:
        """(D,): the share of its readings that repeat the one before."""
        repeats = (self.raw[:, 1:] == self.raw[:, :-1]) & self.observed[:, 1:]
        return np.count_nonzero(repeats, axis=1) / np.maximum(self.samples(), 1)

    @cached_property
    def any_missing(self) -> bool:
        return not self.observed.all()

    @cached_property
    def autocorrelation(self) -> np.ndarray:
        """(D,) at lag 1, within stretches."""
        values, firsts = self.values, self.stretches()[0][1:]
        products = np.vecdot(values[:, 1:], values[:, :-1])
        products -= np.vecdot(values[:, firsts], values[:, firsts - 1])
        pairs = max(len(self.age) - len(firsts) - 1, 1)
        means = np.maximum(np.vecdot(values, values), 1e-300) / len(self.age)
        return np.clip(products / pairs / means, -1, 1)

    def named(self, which: np.ndarray | list[int]) -> str:
        """The channels of the signals in a mask or a list, for a sentence."""
        return listed(dict.fromkeys(map(channel_label, self.channel_of[which])), MOST_NAMED)

    def samples(self, max_lag: int = 0) -> np.ndarray:
        """(D,): at how many of `rows(max_lag)` each signal is observed."""
        if self.any_missing:
            return np.count_nonzero(self.observed & self.rows(max_lag), axis=1)
        return np.full(len(self.signals), np.count_nonzero(self.rows(max_lag)))

    def rows(self, max_lag: int) -> np.ndarray:
        """(N,) mask of the time steps whose lags up to `max_lag` cross no break."""
        return self.age >= max_lag

    def stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """The first column of each unbroken run, and the column after its last."""
        return self._layout[:2]

    def typical_length(self) -> int:
        """The length of the stretch that the median time step lies in."""
        return self._layout[2]

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, int]:
        starts = np.flatnonzero(self.age == 0)
        stops = np.append(starts[1:], len(self.age))
        lengths = np.sort(stops - starts)
        return starts, stops, int(lengths[np.searchsorted(np.cumsum(lengths), len(self.age) / 2)])

    def in_user_units(self, values: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        """Undo the preprocessing of (..., D, steps) values that stand at those columns.

        The result is NaN where the data have no reading, as the baseline is not known there.
        """
        changes = (values - self.values[:, columns]) * self.scales[:, None]
        restored = np.empty(changes.shape)
        for row, (signal, raw) in enumerate(zip(self.signals, self.raw[:, columns], strict=True)):
            restored[..., row, :] = signal.warp.undo(signal.warp.apply(raw) + changes[..., row, :])
        return restored

    def with_values(self, values: np.ndarray, *notes: str, adjustment: str = "") -> "Series":
        """The same layout with new values, which are standardised and filled in place."""
        values = np.ascontiguousarray(values)
        spreads = _standardise(values, self.observed, self.age, self.periods > 1)
        return replace(
            self,
            values=values,
            scales=self.scales * spreads,
            notes=[*self.notes, *notes],
            adjustments=self.adjustments + (adjustment,) * bool(adjustment),
        )

    def without(self, unwanted: np.ndarray, *notes: str) -> "Series":
        """The signals that the (D,) mask leaves."""
        if not unwanted.any():
            return self
        kept = np.flatnonzero(~unwanted)
        arrays = {
            name: getattr(self, name)[kept] for name in ("values", "raw", "scales", "observed")
        }
        signals = [self.signals[index] for index in kept]
        arrays["detrending_bias"] = None
        return replace(self, signals=signals, notes=[*self.notes, *notes], **arrays)

    def with_hidden(self, drivers: np.ndarray) -> "Series":
        """With the (K, N) estimates of hidden drivers as further signals."""
        drivers = drivers - drivers.mean(axis=1, keepdims=True)
        drivers /= drivers.std(axis=1, keepdims=True) + 1e-300
        names = [Signal(f"Hidden driver {number + 1}", None) for number in range(len(drivers))]
        return replace(
            self,
            signals=[*self.signals, *names],
            values=np.vstack([self.values, drivers]),
            raw=np.vstack([self.raw, drivers]),
            scales=np.append(self.scales, np.ones(len(drivers))),
            observed=np.vstack([self.observed, np.ones(drivers.shape, bool)]),
            detrending_bias=None,
        )

    def broken_at(self, columns: list[int]) -> "Series":
        """With a new stretch starting at each of the columns."""
        begins = self.age == 0
        begins[columns] = True
        return replace(self, age=ages(begins))

    def part(self, columns: np.ndarray) -> "Series":
        """The given columns, ascending. No lag reaches across what is left out."""
        part = replace(
            self,
            raw=self.raw.take(columns, axis=1),
            observed=self.observed.take(columns, axis=1),
            age=ages((np.diff(columns, prepend=-2) != 1) | (self.age[columns] == 0)),
            case=self.case[columns],
            position=self.position[columns],
            notes=[],
            curves=None,
            detrending_bias=None,
        )
        return part.with_values(self.values.take(columns, axis=1))

    def coarser(self, scale: int) -> "Series":
        """Means over `scale` steps, within each stretch."""
        last = np.flatnonzero(self.age % scale == scale - 1)
        columns = last - np.arange(scale)[:, None]
        means = reduce(np.add, (self.values.take(each, axis=1) for each in columns)) / scale
        # Curves cost as many degrees of freedom as before, of fewer steps.
        spent = self.curves.size * len(self.stretches()[0]) if self.curves else 0
        share = self.independent_share * max(1 - spent * (scale - 1) / len(self.age), 1 / scale)
        signals = [each._replace(period=-(-each.period // scale)) for each in self.signals]
        seen = self.observed[:, columns].any(axis=1) if self.any_missing else self.observed[:, last]
        clock = self.age[last] // scale, self.case[last], self.position[last] // scale
        coarse = Series(signals, means, means, self.scales, np.array(seen, order="C"), *clock)
        coarse = replace(coarse, adjustments=self.adjustments, independent_share=share)
        return coarse.with_values(means)

    def unadjusted(self) -> "Series":
        """With its levels, trends, seasons and shared response back in."""
        values = np.array(
            [s.warp.apply(raw) for s, raw in zip(self.signals, self.raw, strict=True)]
        )
        plain = replace(self, adjustments=(), curves=None, detrending_bias=None)
        return plain.with_values(values)

    def sample(self, most: int, pieces: int = 8) -> "Series":
        """At most that many columns, in pieces that are spread evenly over the series."""
        if len(self.age) <= most:
            return self
        firsts = np.linspace(0, len(self.age) - most // pieces, pieces).astype(int)
        return self.part((firsts[:, None] + np.arange(most // pieces)).ravel())


def ages(begins: np.ndarray) -> np.ndarray:
    """The steps since the last True."""
    columns = np.arange(len(begins))
    return columns - np.maximum.accumulate(np.where(begins, columns, 0))


def kurtosis(values: np.ndarray) -> np.ndarray:
    """E[x^4] / E[x^2]^2 of each centred row: 3 if normal, about 1 / p for events at a rate p."""
    squares = values * values
    total = np.maximum(np.vecdot(values, values), 1e-15)
    return values.shape[-1] * np.vecdot(squares, squares) / total**2


def bartlett_ratios(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How much wider the correlations of two sets of centred rows vary for their memory.

    That is 1 + 2 sum_k a_k b_k, at least 1, for their autocorrelations a and b (Bartlett 1935).
    """

    def autocorrelations(rows: np.ndarray) -> np.ndarray:
        rows = np.pad(rows[:, :4000], ((0, 0), (0, 20)))
        windows = np.lib.stride_tricks.sliding_window_view(rows, rows.shape[1] - 20, axis=1)
        sums = np.vecdot(windows, windows[:, :1])
        return sums[:, 1:] / (sums[:, :1] + 1e-30)

    own = autocorrelations(first)
    return np.maximum(1 + 2 * own @ (own if second is first else autocorrelations(second)).T, 1)


def innovations(series: Series, order: int) -> np.ndarray:
    """(D, N): the errors of each signal's own autoregression, by Burg's method; 0 where unknown."""
    errors = series.values.copy()
    _burg(errors, series.age, order)
    errors *= series.observed & series.rows(order)
    return errors


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _burg(errors: np.ndarray, age: np.ndarray, order: int) -> None:
    """Each stage takes k = 2 <f, b> / (<f, f> + <b, b>) of the backward errors off the forward."""
    for row in range(len(errors)):
        backward = errors[row].copy()
        for stage in range(1, order + 1):
            ahead, behind, old = errors[row, stage:], backward[:-stage], age[stage:]
            product = power = 0.0
            for t in range(len(ahead)):
                inside = old[t] >= stage
                product += inside * ahead[t] * behind[t]
                power += inside * (ahead[t] ** 2 + behind[t] ** 2)
            reflection = 2 * product / max(power, 1e-300)
            for t in range(len(ahead)):
                front, back = ahead[t], behind[t]
                ahead[t], behind[t] = front - reflection * back, back - reflection * front


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _standardise(
    values: np.ndarray, observed: np.ndarray, age: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """Centre and scale in place, and return the scales.

    A missing cell is filled from its past alone, as interpolating would leak the future.
    """
    scales, steps = np.ones(len(values)), len(age)
    for row in range(len(values)):
        x, seen = values[row], observed[row]
        count, total = 0, 0.0
        for t in range(steps):
            count += seen[t]
            total += x[t] if seen[t] else 0.0
        mean, size, squares = total / max(count, 1), 0.0, 0.0
        for t in range(steps):
            x[t] = x[t] - mean if seen[t] else 0.0
            size += abs(x[t])
        if size == 0:
            continue
        # Scaling by the size first keeps the squares of very large or small units finite.
        for t in range(steps):
            squares += (x[t] * (1 / size)) ** 2
        scales[row] = size * np.sqrt(squares / count)
        for t in range(steps):
            x[t] *= 1 / scales[row]
        if count == steps:
            continue
        product = power = 0.0
        for t in range(1, steps):
            if seen[t] and seen[t - 1] and age[t] > 0:
                product += x[t] * x[t - 1]
                power += (x[t] ** 2 + x[t - 1] ** 2) / 2
        memory = 1.0 if held[row] else product / max(power, 1e-300)
        for t in range(1, steps):
            if not seen[t] and age[t] > 0:
                x[t] = memory * x[t - 1]
    return scales
