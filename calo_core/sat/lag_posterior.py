"""A delay as a hidden Markov chain over lags. Its posterior is the temporal attention.

    response[t] = values[t - L[t]] + e[t]

From one step to the next, L moves to a neighbouring lag with probability `drift`, is drawn anew
with probability `jump`, and otherwise stays. The forward-backward recursions are Rabiner's (1989).
Tables are (N, max_lag), for lags 1, 2, ...
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

FREEDOM = 7
"""e is Student's t, so that no single step can buy a change of delay. With seven degrees of
freedom the density needs no exponential, and it is 96% efficient where the noise is normal."""

_kernel = njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


class Moments(NamedTuple):
    """Expectations under the posterior."""

    by_response: np.ndarray
    """(N,): the log likelihood's gradient, by Fisher's identity."""
    by_values: np.ndarray
    usage: np.ndarray
    """(N,): the attention that each of the source's steps receives, weighted by precision."""
    squared_error: float
    """The sum of precision * e^2."""
    drifts: float
    jumps: float


@dataclass(frozen=True, eq=False)
class LagChain:
    response: np.ndarray
    """(N,): the target, less all that is not this link."""
    values: np.ndarray
    """(N,): what the source adds to the target, once the delay has passed."""
    precision: np.ndarray
    """(N,): one over the noise's variance; zero at the steps that are not used."""
    age: np.ndarray
    """(N,): steps since the last break. A longer lag has the value zero."""
    max_lag: int
    drift: float
    jump: float

    def posterior(self) -> "Posterior":
        table = _densities(self.response, self.values, self.precision, self.age, self.max_lag)
        return Posterior(table, self.drift, self.jump)

    def attend(self, attention: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """(N,): the sum over lags l of attention[t, l] * values[t - l]."""
        return _attend(attention, self.values if values is None else values, self.age)

    def moments(self, posterior: "Posterior") -> Moments:
        tables = posterior.densities, posterior.forward, posterior.backward
        series = self.response, self.values, self.precision, self.age
        return Moments(*_moments(*series, *tables, self.drift, self.jump))


@dataclass(frozen=True, eq=False)
class Posterior:
    densities: np.ndarray
    """Of each step under each lag, up to a factor that all lags share."""
    drift: float
    jump: float

    @cached_property
    def _filtered(self) -> tuple[float, np.ndarray]:
        return _forward(self.densities, self.drift, self.jump, False)

    @property
    def log_likelihood(self) -> float:
        """Summed over all courses of the delay."""
        return self._filtered[0]

    @property
    def forward(self) -> np.ndarray:
        """P(L[t] | the steps before t): the attention of a forecast."""
        return self._filtered[1]

    @cached_property
    def backward(self) -> np.ndarray:
        """P(L[t] | the steps after t). The transitions are symmetric, so time can be reversed."""
        return _forward(self.densities, self.drift, self.jump, True)[1]

    def leave_one_out(self) -> np.ndarray:
        """P(L[t] | all steps but t). A regression may use it, as it has not seen its own answer."""
        return normalised(self.forward * self.backward)

    def smoothed(self) -> np.ndarray:
        """P(L[t] | all steps)."""
        return normalised(self.forward * self.backward * self.densities)


def normalised(table: np.ndarray) -> np.ndarray:
    return table / (table @ np.ones(table.shape[1]))[:, None]


def density(errors: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Student's, for a variance of 1 / precision, over its peak."""
    return np.square(np.square(1 / (1 + precision * errors**2 / (FREEDOM - 2))))


def log_likelihood(errors: np.ndarray, precision: np.ndarray) -> float:
    return float(np.log(density(errors, precision)).sum())


@_kernel
def _densities(
    response: np.ndarray, values: np.ndarray, precision: np.ndarray, age: np.ndarray, size: int
) -> np.ndarray:
    table, backwards = np.empty((len(response), size)), values[::-1].copy()
    for t in range(len(response)):
        scale, inside, past = precision[t] / (FREEDOM - 2), min(age[t], size), len(values) - t
        for lag in range(inside):
            error = response[t] - backwards[np.uint64(past + lag)]
            table[t, lag] = (1 / (1 + scale * error**2)) ** 4
        for lag in range(inside, size):
            table[t, lag] = (1 / (1 + scale * response[t] ** 2)) ** 4
    return table


@_kernel
def _forward(
    densities: np.ndarray, drift: float, jump: float, reverse: bool
) -> tuple[float, np.ndarray]:
    steps, size = densities.shape
    predicted, seen, ahead = np.empty((steps, size)), np.ones(size + 2), np.empty(size + 2)
    stay, total, log_scale = 1 - drift - jump, float(size), -np.log(size)
    for step in range(steps):
        t, anywhere, scale = steps - 1 - step if reverse else step, jump * total / size, 1 / total
        total = 0.0
        for lag in range(size):
            chance = stay * seen[lag + 1] + drift / 2 * (seen[lag] + seen[lag + 2]) + anywhere
            predicted[t, lag], ahead[lag + 1] = chance * scale, chance * densities[t, lag]
            total += ahead[lag + 1]
        seen, ahead = ahead, seen
        # A drift past either end stays where it is.
        seen[0], seen[size + 1] = seen[1], seen[size]
        if total < 1e-100:
            seen /= total
            log_scale, total = log_scale + np.log(total), 1.0
    return log_scale + np.log(total), predicted


@_kernel
def _attend(attention: np.ndarray, values: np.ndarray, age: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(values))
    for t in range(len(values)):
        for lag in range(min(age[t], attention.shape[1])):
            sums[t] += attention[t, lag] * values[np.uint64(t - 1 - lag)]
    return sums


@_kernel
def _moments(
    response: np.ndarray,
    values: np.ndarray,
    precision: np.ndarray,
    age: np.ndarray,
    densities: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    drift: float,
    jump: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float, float]:
    steps, size = densities.shape
    by_response, by_values, usage = np.zeros(steps), np.zeros(steps), np.zeros(steps)
    before, later = np.zeros(size + 2), np.empty(size)
    squares = drifts = jumps = 0.0
    for t in range(steps):
        total = near = anywhere = seen = 0.0
        for lag in range(size):
            later[lag] = backward[t, lag] * densities[t, lag]
            total += forward[t, lag] * later[lag]
            near += (before[lag] + before[lag + 2]) * later[lag]
            anywhere += later[lag]
            seen += forward[t, lag] * densities[t, lag]
        drifts += drift / 2 * near / total
        jumps += (t > 0) * jump / size * anywhere / total
        for lag in range(size):
            before[lag + 1] = forward[t, lag] * densities[t, lag] / seen
            inside, earlier = lag < age[t], np.uint64(max(t - 1 - lag, 0))
            error = response[t] - inside * values[earlier]
            weight = precision[t] * forward[t, lag] * later[lag] / total
            pull = weight * error * (FREEDOM + 1) / (FREEDOM - 2 + precision[t] * error**2)
            by_response[t] -= pull
            by_values[earlier] += inside * pull
            usage[earlier] += inside * weight
            squares += weight * error**2
        before[0], before[size + 1] = before[1], before[size]
    return by_response, by_values, usage, squares, drifts, jumps
