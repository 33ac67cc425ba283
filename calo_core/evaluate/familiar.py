"""Whether a new case is like some training case. If not, it gets no prediction.

A softmax is surest far from its training data (Hein et al. 2019), so confidence cannot tell. Nor
can the network's features: they are learned to ignore whatever does not separate the classes.
So each case gets a signature of its own, and is judged by its nearest training cases (Sun et al.
2022). docs/benchmarks/classification.md has the error rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit

from calo_core.data.dataset import Dataset
from calo_core.data.splits import hold_out
from calo_core.data.wording import listed

Signatures = tuple[np.ndarray, np.ndarray]
"""The shapes and the amounts."""

_MOST_KEPT, _MOST_CELLS = 2048, 2**20
_NEIGHBOURS = 3
_MARGINS = np.log([1.6, 1.8, 2, 2])
"""For the four of `_departures`. They turn away under 1% of twelve UEA sets' test cases."""
_ANOTHER_UNIT = np.log(4)
"""A window that spans a change of state is easily three times the size of its neighbours."""
_FAINT = 0.01
"""Of a quiet case's deviation. Smaller moves count as none, or rounding would be a shape."""
_SLIGHT = 0.03
"""A difference in a feature that a few missing cells can make."""
_NO_LEVEL = 1e6
_CHECK = "Check the units and the sensors."


@dataclass(frozen=True, eq=False)
class Familiar:
    """The training cases' signatures. No series can be rebuilt from them."""

    lags: np.ndarray
    scales: np.ndarray
    """(3, n_channels): the mean, the deviation and the least move that counts."""
    shapes: np.ndarray
    """(n_cases, n_channels, n_features), times `weights`."""
    weights: np.ndarray
    """One over each feature's usual difference between neighbours."""
    amounts: np.ndarray
    """(n_cases, 2): the logarithms of size and of order."""
    limits: np.ndarray

    def __post_init__(self) -> None:
        count, channels = len(self.shapes), self.scales.shape[-1]
        features = (channels, 2 * len(self.lags) + 2)
        found = [one.shape for one in (self.shapes, self.weights, self.amounts, self.limits)]
        fits = found == [(count, *features), features, (count, 2), (4,)] and len(self.scales) == 3
        if not (fits and count and self.lags.dtype == np.int64 and (self.lags > 0).all()):
            raise ValueError("its training cases' signatures are damaged")

    @classmethod
    def of(cls, train: Dataset) -> "Familiar":
        """Each half is measured against the other, which has other subjects or other times."""
        length = np.median([case.shape[1] for case in train.cases])
        lags = 2 ** np.arange(int(np.log2(max(length / 3, 2))) + 1, dtype=np.int64)
        kept = _spread_over_labels(train, _MOST_CELLS // (len(train.channels) * 2 * len(lags)))
        train = train.select(cases=kept.tolist())
        scales = _scales(train.cases)
        shapes, amounts = _signatures(train.cases, lags, scales)
        split = hold_out(train, 0.5, 0)
        apart = np.zeros((len(kept),) * 2, bool)
        apart[np.ix_(split.train, split.test)] = True
        apart = apart | apart.T if apart.any() else ~np.eye(len(kept), dtype=bool)
        rows = np.flatnonzero(apart.any(axis=1))

        def distances(weights: np.ndarray) -> np.ndarray:
            return np.where(apart, _distances(shapes * weights, shapes * weights), np.inf)[rows]

        nearest = distances(_inverse(shapes.std(axis=0))).argmin(axis=1)
        weights = _inverse(np.sqrt(np.square(shapes[rows] - shapes[nearest]).mean(axis=0)))
        shapes = (shapes * weights).astype(np.float32)
        own = _departures(distances(np.ones(1)), (shapes[rows], amounts[rows]), (shapes, amounts))
        # The margins count from all but the two farthest cases, or the farthest fiftieth.
        usual = np.quantile(np.abs(own), np.clip(1 - 2 / len(own), 0.9, 0.98), axis=0)
        limits = np.maximum(usual + _MARGINS, [0, 0, _ANOTHER_UNIT, 0])
        return cls(lags, scales, shapes, weights, amounts, limits)

    def objections(self, cases: Sequence[np.ndarray], channels: Sequence[str]) -> list[str]:
        """For each case, why it gets no prediction, or "" if it gets one."""
        found = []
        for start in range(0, len(cases), _MOST_KEPT):
            some = cases[start : start + _MOST_KEPT]
            shapes, amounts = _signatures(some, self.lags, self.scales)
            distances = _distances(shapes := shapes * self.weights, self.shapes)
            departures = _departures(distances, (shapes, amounts), (self.shapes, self.amounts))
            beyond = np.abs(departures) > self.limits
            found += [""] * len(some)
            for at in np.flatnonzero(beyond.any(axis=1)).tolist():
                odd = np.square(shapes[at] - self.shapes[distances[at].argmin()])
                found[start + at] = self._why(some[at], channels, departures[at] * beyond[at], odd)
        return found

    def _why(
        self, case: np.ndarray, channels: Sequence[str], excess: np.ndarray, odd: np.ndarray
    ) -> str:
        """`excess` has the departures past their limit, and `odd` each feature's squared gap."""
        *shape, size, order = excess
        rows = np.flatnonzero(odd.sum(axis=1) >= odd.sum(axis=1).max() / 2)
        if np.isnan(case).all():
            return "It has no values."
        if case.shape[1] <= self.lags[-1]:
            return "It is far shorter than the training cases."
        if len(empty := rows[np.isnan(case[rows]).mean(axis=1) > 0.5]):
            amount = "no" if np.isnan(case[empty]).all() else "too few"
            return f"It has {amount} values of {listed(np.take(channels, empty).tolist(), 4)}."
        if any(shape) and (not size or len(rows) < len(case) / 2):
            names = listed(np.take(channels, rows).tolist(), 4)
            return f"It is unlike every training case, most of all in {names}. {_CHECK}"
        if size:
            times = float(f"{np.exp(abs(size)):.1g}")
            much = "far" if times > 30 else f"about {times:,.0f} times"
            way = f"varies {much} {'more' if size > 0 else 'less'}"
        else:
            way = "is far more regular" if order > 0 else "is far more like noise"
        return f"It {way} than the training cases that it resembles most. {_CHECK}"


def _spread_over_labels(train: Dataset, most: int) -> np.ndarray:
    """Each class's cases in turn, so that a rare one is kept."""
    shuffled = np.random.default_rng(0).permutation(len(train.cases))
    if not train.has_numbers:
        labels = pd.Series(np.asarray(train.labels)[shuffled])
        shuffled = shuffled[labels.groupby(labels).cumcount().argsort(kind="stable")]
    return np.sort(shuffled[: np.clip(most, 16, _MOST_KEPT)])


def _scales(cases: Sequence[np.ndarray]) -> np.ndarray:
    """A channel that never moved taught the run nothing, and its deviation is infinite."""
    frames = [np.ma.masked_invalid(case).astype(float) for case in cases]
    means, deviations = (
        np.ma.array([each(case, axis=1) for case in frames]) for each in (np.mean, np.std)
    )
    deviation = np.sqrt(means.var(axis=0) + np.square(deviations).mean(axis=0)).filled(0)
    deviation[deviation == 0] = np.inf
    quiet = np.quantile(deviations.filled(0), 0.25, axis=0) / deviation
    return np.array([means.mean(axis=0).filled(0), deviation, _FAINT * (quiet + _FAINT)])


def _signatures(cases: Sequence[np.ndarray], lags: np.ndarray, scales: np.ndarray) -> Signatures:
    """The shapes, which a change of unit leaves alone but for the level, and the amounts.

    A channel's shape is its level, its share of the size, and at each lag the log variogram and
    how much of that comes in bursts. The order is n times the mean squared correlation, of each
    channel with its past and with the others, which is 1 for white noise.
    """
    live = np.isfinite(scales[1])
    levels, moves, orders = np.empty((len(cases), len(live))), [], []
    for at, case in enumerate(cases):
        scaled = ((case - scales[0, :, None]) / scales[1, :, None]).clip(-1e30, 1e30)
        levels[at], found, order = _moments(np.ascontiguousarray(scaled), lags)
        moves.append(found)
        orders.append(order)
    mean, rms = np.log(np.array(moves) + scales[2, :, None, None]).transpose(3, 0, 1, 2)
    sizes = rms.mean(axis=2, keepdims=True)
    size = sizes[:, live if live.any() else ~live].mean(axis=1, keepdims=True)
    shapes = np.dstack([np.arcsinh(levels), sizes - size, rms - sizes, mean - rms])
    return shapes * live[:, None], np.c_[size.ravel(), np.log(np.maximum(orders, 1))]


@njit(cache=True, nogil=True)
def _moments(case: np.ndarray, lags: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each channel's mean; the mean and RMS size of its moves over each lag; and the order."""
    count, length = case.shape
    levels, moves = np.zeros(count), np.zeros((count, len(lags), 2))
    unit, order, terms = np.zeros(case.shape), 0.0, count * len(lags)
    for row in range(count):
        seen = ~np.isnan(case[row])
        levels[row] = case[row][seen].mean() if seen.any() else _NO_LEVEL
        centred = np.where(seen, case[row] - levels[row], 0)
        unit[row] = centred / (np.sqrt(centred @ centred) + 1e-100)
        for at, lag in enumerate(lags):
            known, total, squares, product = 0, 0.0, 0.0, 0.0
            for t in range(lag, length):
                product += unit[row, t] * unit[row, t - lag]
                if seen[t] and seen[t - lag]:
                    move = abs(case[row, t] - case[row, t - lag])
                    known, total, squares = known + 1, total + move, squares + move * move
            moves[row, at, 0] = total / max(known, 1)
            moves[row, at, 1] = np.sqrt(squares / max(known, 1))
            order += product**2
        for other in range(max(row - 8, 0), row):  # The nearest few keep the cost linear.
            order, terms = order + (unit[row] @ unit[other]) ** 2, terms + 1
    return levels, moves, length * order / terms


def _inverse(spreads: np.ndarray) -> np.ndarray:
    """The floor keeps a feature that hardly varied in training from deciding alone."""
    return 1 / (spreads + 0.2 * spreads.mean() + _SLIGHT)


def _distances(shapes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Root mean squares."""
    a, b = (one.reshape(len(one), -1).astype(float) for one in (shapes, known))
    squares = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * a @ b.T
    return np.sqrt(squares.clip(min=0) / a.shape[1])


def _departures(distances: np.ndarray, new: Signatures, known: Signatures) -> np.ndarray:
    """(n_cases, 4) logarithms, each the least over a case's neighbours in shape.

    They are the distance; the widest gap in one channel's level or size, which many channels would
    dilute; and the gaps in size and in order.
    """
    count = min(_NEIGHBOURS, distances.shape[1])
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    widest = np.abs(new[0][:, None, :, :2] - known[0][..., :2][near]).max(axis=(2, 3))
    far = np.dstack([np.take_along_axis(distances, near, 1), widest])
    gaps = np.dstack([np.log(np.maximum(far, 1)), new[1][:, None] - known[1][near]])
    gaps[np.isinf(far[..., 0])] = np.inf
    return np.take_along_axis(gaps, np.abs(gaps).argmin(axis=1, keepdims=True), 1)[:, 0]
