"""One push on one model: the response in the user's units, and its 95% interval."""

from functools import cached_property

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import ndtri

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.causal.model import Model
from calo_core.causal.regression.basis import LAG, SOURCE, reach
from calo_core.causal.variants import reached
from calo_core.questions.effects.dynamics import coefficients_of, is_plain, states_of

_Z = ndtri(0.975)
_DRAWS = 1000
"""An end of the interval is then off by about 4% of its distance from the estimate."""
_DRAWS_FROM_STATES, _STATES_A_DRAW, _STATES = 200, 12, 1024
_CELLS = 1_000_000
"""Of the paths that are run at once."""
_MOST_KEPT = 10_000_000
"""Cells of the draws' responses. A large model with a long horizon gets fewer draws."""
_USUAL = (0.01, 0.99)
"""The states of a compressed signal lie between these quantiles: a glitch is no state."""


class Push:
    """Results are (D, steps), over all the model's signals."""

    def __init__(
        self,
        model: Model,
        source: int,
        size: float,
        lasting: bool,
        steps: int,
        textbook: bool = False,
        states: int = _STATES,
    ) -> None:
        self.model, self.series, self.signals = model, model.series, reached(model, source)
        self.terms = np.vstack([model.of(row) for row in self.signals])
        self.coefficients = coefficients_of(model, self.signals, textbook)
        self.source, self.size, self.steps = source, size, steps
        self.held, self.depth = [source] * lasting, reach(self.terms)
        self.is_plain = is_plain(model, self.signals)
        usable = self.series.observed[source] & self.series.rows(self.depth)
        signal = self.series.signals[source]
        if signal.warp.log:
            usable &= self.series.raw[source] + size > 0
        self.states = states_of(self.series, usable, 1 if self.is_plain else states, steps)
        if not self.states.size:
            raise CaloError(f"A push of {size:g} takes {signal.name} below 0. Use a smaller one.")

    def response(self, coefficients: np.ndarray | None = None) -> np.ndarray:
        """The mean over the data's states; with (terms, n) coefficients, (D, steps, n)."""
        if coefficients is None:
            return self._estimate[0]
        return self._mean(coefficients, self.states)

    def interval(self, rng: np.random.Generator) -> np.ndarray:
        """(2, D, steps): the percentiles of the response over draws of the coefficients.

        Where it depends on the state, the draws run from a few states only, and give the distances
        from the estimate. To those is added the error of averaging over a sample of states.
        """
        model, count = self.model, _DRAWS if self.is_plain else _DRAWS_FROM_STATES
        count = min(count, max(_MOST_KEPT // (len(self.signals) * self.steps), _DRAWS_FROM_STATES))
        errors = [model.draws(r, count, rng) - model.equation(r).coefficients for r in self.signals]
        draws = (self.coefficients + np.hstack(errors)).T
        few = self.states[:, :: -(-self.states.shape[1] // _STATES_A_DRAW)]
        responses = self._mean(np.column_stack([self.coefficients, draws]), few)
        ends = np.quantile(responses[..., 1:], [0.025, 0.975], axis=2) - responses[..., 0]
        estimate, error = self._estimate
        return estimate + np.hypot(ends, _Z * error) * np.array([-1, 1])[:, None, None]

    def asymptotic_interval(self, progress: Progress = silent) -> np.ndarray:
        """For a full VAR, by the delta method (Lütkepohl 2005, section 3.7).

        The coefficients have the covariance S x V. With u(t) the regressors along the response and
        R(t) the responses to all shocks, the variance at step h is the sum over t and t' of
        u(t)' V u(t') times R(h - t) S R(h - t')'.
        """
        model, count, steps, estimate = self.model, len(self.signals), self.steps, self.response()
        shocks = np.zeros((count, steps, count))
        shocks[:, 0] = np.diag(~np.isin(self.signals, self.held))
        every = model.simulate(shocks, held=self.held)
        weighed = every @ model.covariance
        path = np.pad(estimate / self.series.scales[:, None], ((0, 0), (self.depth, 0)))
        terms, _, _, inverse, *_ = model.equation(0)
        along = path[terms[:, SOURCE, None], self.depth + np.arange(steps) - terms[:, LAG, None]]
        weights = along.T @ inverse @ along
        variances = np.zeros((count, steps))
        # Among the pairs with one gap between t and t', the sum is a convolution.
        for gap in range(steps):
            progress(1 - (1 - gap / steps) ** 2, "Working out the intervals")
            noise = np.vecdot(weighed[:, : steps - gap], every[:, gap:])
            sums = toeplitz(np.eye(1, steps - gap)[0] * weights[0, gap], weights.diagonal(gap))
            variances[:, gap:] += (2 if gap else 1) * noise @ sums
        margin = _Z * np.sqrt(variances.clip(0)) * self.series.scales[:, None]
        return np.array([estimate - margin, estimate + margin])

    @cached_property
    def _estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean over the states, and its standard error."""
        count = self.states.shape[1]
        sums = np.zeros((2, len(self.series.signals), self.steps))
        for states in np.array_split(self.states, self._parts(count), axis=1):
            each = self._run(self.coefficients[:, None], states)
            sums[:, self.signals] += each.sum(axis=2), np.vecdot(each, each)
        mean, squares = sums / count
        return mean, np.sqrt((squares - mean**2).clip(0) / count) * (count > 1)

    def _mean(self, coefficients: np.ndarray, states: np.ndarray) -> np.ndarray:
        sets, count = coefficients.shape[1], states.shape[1]
        means = np.zeros((len(self.series.signals), self.steps, sets))
        for part in np.array_split(np.arange(sets), min(self._parts(sets * count), sets)):
            each = self._run(coefficients[:, part].repeat(count, 1), np.tile(states, len(part)))
            each = each.reshape(len(each), self.steps, len(part), count)
            means[self.signals, :, part[0] : part[-1] + 1] = each.mean(axis=3)
        return means

    def _parts(self, paths: int) -> int:
        each = len(self.signals) * (self.steps + self.depth) + len(self.terms)
        return min(paths * each // _CELLS + 1, paths)

    def _run(self, coefficients: np.ndarray, states: np.ndarray) -> np.ndarray:
        """(reached signals, steps, paths), in the user's units."""
        series, source = self.series, self.source
        pushed = states[: None if self.held else 1]
        push, warp = self.size, series.signals[source].warp
        if source in self._levels:
            level = self._levels[source][pushed]
            # A lasting push may meet a level that it would take below 0, which has no logarithm.
            floor = 0.01 * level if warp.log and self.held else -np.inf
            push = warp.apply(np.maximum(level + self.size, floor)) - warp.apply(level)
        pushes = np.zeros((len(self.signals), *states.shape))
        pushes[self.signals.index(source), : len(pushed)] = push / series.scales[source]
        changes = self.model.simulate(
            pushes, coefficients, signals=self.signals, beside=states, held=self.held
        )
        changes *= series.scales[self.signals, None, None]
        for row, change in zip(self.signals, changes, strict=True):
            if row in self._levels:
                warp, level = series.signals[row].warp, self._levels[row][states]
                moved = (self._warped[row][states] + change).clip(*self._bounds[row])
                change[:] = np.where(change == 0, 0, warp.undo(moved) - level)
        return changes

    @cached_property
    def _levels(self) -> dict[int, np.ndarray]:
        """Of each warped signal, its (N,) states in the user's units."""
        levels = {}
        for row in self.signals:
            warp, raw = self.series.signals[row].warp, self.series.raw[row]
            if warp.log or warp.rounds:
                usual = np.nanquantile(raw, _USUAL if warp.rounds else (0, 1))
                levels[row] = np.nan_to_num(raw, nan=np.nanmedian(raw)).clip(*usual)
        return levels

    @cached_property
    def _warped(self) -> dict[int, np.ndarray]:
        return {row: self.series.signals[row].warp.apply(x) for row, x in self._levels.items()}

    @cached_property
    def _bounds(self) -> dict[int, np.ndarray]:
        """Undoing a compression grows faster than any power, so it ends where the data do."""
        bounds = {}
        for row in self._levels:
            warp, raw = self.series.signals[row].warp, self.series.raw[row]
            low, high, push = np.nanmin(raw), np.nanmax(raw), self.size * (row == self.source)
            ends = np.array([max(low + min(push, 0), 1e-300 if warp.log else -np.inf), high])
            ends[1] += max(push, 0)
            bounds[row] = warp.apply(ends) if warp.rounds else np.array([-np.inf, np.inf])
        return bounds
