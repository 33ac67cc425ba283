"""Systems to order, with their true links: the SAT paper's generator, and harder relatives."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.data.dataset import Dataset
from calo_core.data.systems import Link, as_dataset

SIMULATION = "Simulation"
KINDS = {"linear": "Linear links", "nonlinear": "Nonlinear links", "lorenz96": "Lorenz-96"}
DELAYS = {"fixed": "Fixed", "random": "Random", "drifting": "Drifting", "switching": "Switching"}
LIMITS = {"variables": (2, 200), "steps": (30, 50_000), "max_lag": (1, 100), "jitter": (0, 20)}

_WARM_UP = 200
_RESPONSES = (
    lambda x, own: 1.5 * np.tanh(2 * x),
    lambda x, own: 2.5 * np.exp(-(x**2)) - 1.2,
    lambda x, own: 1.6 * np.sin(2 * x),
    lambda x, own: 1.5 * np.minimum(np.abs(x), 3) - 1.4,
    lambda x, own: 2.2 * np.tanh(x) * np.tanh(own),
)
"""Saturating, peaked, wavy, U-shaped, and gated by the target. Each spreads about as x does."""


@dataclass(frozen=True)
class System:
    """The recipe of a simulation. The same recipe gives the same data."""

    kind: str = "linear"
    variables: int = 5
    steps: int = 150
    max_lag: int = 10
    delays: str = "random"
    """ "fixed"; "random": up to `jitter` steps late, drawn anew at every step; "drifting": to and
    fro between 1 and `max_lag`; "switching": to another lag midway."""
    jitter: int = 2
    strength: float = 0.4
    """A link's typical weight. Each lies within 40% of it, unless that would be unstable."""
    noise: float = 0.0
    """Measurement noise, as a share of each channel's standard deviation."""
    forcing: float = 10.0
    """Of Lorenz-96."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("kind", self.kind, KINDS)
        require_choice("delays", self.delays, DELAYS)
        require_count("seed", self.seed, 0)
        for name, (least, _) in LIMITS.items():
            require_count(name, getattr(self, name), least)
        ranges = {"strength": (0, 2), "noise": (0, 10), "forcing": (1, 50), **LIMITS}
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not least <= float(value) <= most:
                raise CaloError(f"{name} must lie between {least} and {most:,}, not {value!r}.")
        if self.kind == "lorenz96" and self.variables < 4:
            raise CaloError("Lorenz-96 needs at least 4 variables. Raise their number.")

    @cached_property
    def pairs(self) -> np.ndarray:
        """(2, links): sources and targets. A pair has a link by a chance of 0.3, less if many."""
        count = self.variables
        if self.kind == "lorenz96":
            targets = np.repeat(np.arange(count), 3)
            return np.array([(targets + np.tile([-2, -1, 1], count)) % count, targets])
        draws = self._random(0).uniform(size=(count, count)) + np.eye(count)
        return np.array(np.nonzero(draws <= max(min(0.3, 2.7 / (count - 1)), draws.min())))

    @cached_property
    def lags(self) -> np.ndarray:
        """(links, steps): each link's true delay at each step."""
        rng, shape = self._random(1), (self.pairs.shape[1], self.steps)
        if self.kind == "lorenz96":
            return np.ones(shape, int)
        first = rng.integers(1, self.max_lag + 1, (shape[0], 1))
        time = np.linspace(0, 1, self.steps)
        if self.delays == "drifting":
            speed, phase = rng.uniform([0.5, 0], [1.5, 2], (shape[0], 1, 2)).transpose(2, 0, 1)
            swing = np.abs((speed * time + phase) % 2 - 1)
            return 1 + np.rint(swing * (self.max_lag - 1)).astype(int)
        if self.delays == "switching":
            return (first - 1 + (time > 0.5) * (self.max_lag // 2)) % self.max_lag + 1
        return first + rng.integers(0, 1 + self.jitter * (self.delays == "random"), shape)

    def run(self) -> Dataset:
        """The data. Every delay from the `truth`'s `lag` to its `last_lag` is a true one."""
        values = self._lorenz() if self.kind == "lorenz96" else self._lagged()
        spread = self.noise * values.std(axis=1, keepdims=True)
        values = values + spread * self._random(3).standard_normal(values.shape)
        links = [
            Link(source, target, int(lags.min()), 0)
            for source, target, lags in zip(*self.pairs, self.lags, strict=True)
        ]
        name = KINDS[self.kind] + (f", {self.delays} delays" if self.kind != "lorenz96" else "")
        data = as_dataset([values], links, f"Simulation: {name}")
        assert data.truth is not None
        return replace(data, truth=data.truth.assign(last_lag=self.lags.max(axis=1)))

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    def _lagged(self) -> np.ndarray:
        rng, (sources, targets) = self._random(2), self.pairs
        weights = self.strength * rng.uniform(0.6, 1.4, len(sources))
        weights *= rng.choice([-1, 1], len(sources))
        memory = rng.uniform(0.1, 0.4, self.variables)
        shapes = rng.integers(len(_RESPONSES), size=len(sources))
        noise = rng.standard_normal((_WARM_UP + self.steps, self.variables))
        lags = np.pad(self.lags, [(0, 0), (_WARM_UP, 0)], "symmetric").T
        while True:
            values = noise.copy()
            for step in range(lags.max(), len(values)):
                causes = values[step - lags[step], sources]
                if self.kind == "nonlinear":
                    own = values[step - 1, targets]
                    causes = np.choose(shapes, [shape(causes, own) for shape in _RESPONSES])
                values[step] += memory * values[step - 1]
                values[step] += np.bincount(targets, weights * causes, self.variables)
                if np.abs(values[step]).max() > 12 + 20 * self.strength:
                    break
            else:
                return np.ascontiguousarray(values[_WARM_UP:].T)
            weights *= 0.85

    def _lorenz(self) -> np.ndarray:
        """Sampled every 0.1 time units, by the classical Runge-Kutta method."""
        behind, before, ahead = self.pairs[0].reshape(-1, 3).T

        def slope(x: np.ndarray) -> np.ndarray:
            return (x[ahead] - x[behind]) * x[before] - x + self.forcing

        state = self._random(2).standard_normal(self.variables)
        values, parts = np.empty((self.variables, _WARM_UP + self.steps)), 3 + int(self.forcing / 5)
        step = 0.1 / parts
        for column in values.T:
            for _ in range(parts):
                first = slope(state)
                second = slope(state + step / 2 * first)
                third = slope(state + step / 2 * second)
                fourth = slope(state + step * third)
                state = state + step / 6 * (first + 2 * (second + third) + fourth)
            column[:] = state
        return values[:, _WARM_UP:]


def simulate_system(kind: str = "linear", **recipe: Any) -> Dataset:
    """A data set whose `.truth` lists its links.

    Args:
        kind: "linear", "nonlinear" or "lorenz96".
        recipe: The other fields of `System`, such as variables, steps, max_lag, delays and seed.
    """
    for name in recipe:
        require_choice("Each keyword of a simulation", name, System.__dataclass_fields__)
    return System(kind, **recipe).run()
