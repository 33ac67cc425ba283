"""The model, with each signal also read at the slower rates that its rhythms need.

A rhythm of 6 Hz rings for hundreds of steps at 1,000 Hz, and a weight for each would be mostly
noise. A slower copy of the signal, a triangular mean read once every `width` steps, reaches that
far with a few. The weights that it gives the signal's own lags are a linear spline.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from calo_core.base.progress import Progress, silent
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import Signal
from calo_core.causal.regression.basis import LAG, LINE, SOURCE, TARGET, distinct, reach, terms_of

_WIDTHS, _READINGS = (1, 3, 9, 27), 32
"""At one of these rates any rhythm has 4 to 12 readings a cycle, and is followed for about three
cycles or more. The slowest reaches back 890 steps."""
_ROUNDS = 4
_PLAIN, _FILTER = (2, 10), (1.5, 3)
"""What each reading, and the choice of a rate and a length, must gain in twice the log likelihood.
A source that is read at over `_FEW` lags passes a filter, and is doubted less."""
_FEW = 6
_MARGIN = 1.5
"""A filter's tail is too faint to pay for itself, but makes its peak sharp. With the plain costs
and no margin, the intervals of sharp filters held the truth at 43 to 79% of their frequencies."""
_NEGLIGIBLE = 1e-5
"""The share of the variance that a weight must explain. In long records every misfit is clear."""


@dataclass(frozen=True, eq=False)
class Multirate(Model):
    """Its terms are straight lines, and its last signals are slower copies of the others."""

    copies: tuple[tuple[int, int], ...] = ()
    """The signal and the width of each. A copy runs ahead, so its lag is the furthest it reads."""
    _error_weights: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def _rows(self) -> range:
        return range(len(self.series.signals) - len(self.copies))

    @cached_property
    def covariance(self) -> np.ndarray:
        """A faint ridge keeps it invertible where one signal gives another exactly."""
        own = super().covariance
        return own + np.diag(1e-10 * own.diagonal() + 1e-15)

    def taps(self, target: int, signal: int) -> np.ndarray:
        """(terms of the target, lags from 0): the weights of each term on one signal."""
        terms = self.of(target)
        signals, widths = np.array(self._origins)[terms[:, SOURCE]].T[..., None]
        away = np.abs(terms[:, LAG, None] + 1 - widths - np.arange(reach(terms) + 1))
        return (signals == signal) * np.maximum(widths - away, 0) / widths**2

    def error_weights(self, signal: int) -> np.ndarray:
        """(D, lags from 0): how each equation's error depends on one signal."""
        if signal not in self._error_weights:
            weights = np.zeros((len(self._rows), reach(self.terms) + 1))
            weights[signal, 0] = 1
            reads = np.array(self._origins)[self.terms[:, SOURCE], 0] == signal
            for target in np.unique(self.terms[reads, TARGET]).tolist():
                own = self.equation(target).coefficients @ self.taps(target, signal)
                weights[target, : len(own)] -= own
            self._error_weights[signal] = np.trim_zeros(weights, "b", axis=1)
        return self._error_weights[signal]

    @cached_property
    def _origins(self) -> list[tuple[int, int]]:
        return [*((signal, 1) for signal in self._rows), *self.copies]

    def reading(self, blocks: list[tuple[int, int, int, int]]) -> "Multirate":
        """With further terms, given as (target, signal, width, count of readings)."""
        series, known, terms = self.series, self._origins, [self.terms]
        new = sorted({block[1:3] for block in blocks} - {*known})
        for target, signal, width, count in blocks:
            lags = width * np.arange(2, count + 2) - 1
            terms.append(terms_of(target, LINE, [*known, *new].index((signal, width)), lags))
        if new:
            means = [np.convolve(series.values[s], _triangle(w))[2 * w - 2 :] for s, w in new]
            series = replace(
                series,
                signals=[*series.signals, *[Signal("Slower copy", None)] * len(new)],
                values=np.vstack([series.values, *means]),
                observed=np.pad(series.observed, ((0, len(new)), (0, 0)), constant_values=True),
            )
        return Multirate(series, distinct(np.vstack(terms)), copies=(*self.copies, *new))


def at_suitable_rates(
    model: Multirate, targets: set[int], progress: Progress = silent
) -> Multirate:
    """Those targets read their own past and their sources as far back as that pays.

    What an equation lacks shows in the correlations of its errors with its sources' earlier errors
    (Box and Jenkins 1970). Each round adds the readings that gain most over their cost.
    """
    series, steps = model.series, len(model.series.age)
    longest = min(series.typical_length() // 4, len(_basis(_WIDTHS[-1])))
    size = next_fast_len(steps + longest, real=True)
    sources = {
        target: [
            s for s in {target, *model.of(target)[:, SOURCE].tolist()} if series.periods[s] < 2
        ]
        for target in targets
    }
    samples, spectra = series.samples() * series.independent_share, {}
    read: dict[tuple[int, int, int], int] = {}
    stale = targets.union(*sources.values())
    for turn in range(_ROUNDS):
        for signal in stale:
            errors = model.equation(signal).residuals
            spectra[signal] = rfft(errors / (np.linalg.norm(errors) + 1e-300), size)
        blocks = []
        for done, target in enumerate(pending := sorted(stale & targets)):
            progress((turn + done / len(pending)) / _ROUNDS, "Finding each link's time scale")
            # A target may spend a tenth of its steps on unknowns.
            room = int(samples[target] / 10) - len(model.of(target))
            for source in sources[target]:
                shared = irfft(spectra[target] * spectra[source].conj(), size)[1 : longest + 1]
                had = [read.get((target, source, width), 0) for width in _WIDTHS]
                lags = sum(had) + np.count_nonzero(model.of(target)[:, SOURCE] == source)
                cost, choice = _FILTER if lags > _FEW else _PLAIN
                costs = max(cost, _NEGLIGIBLE * samples[target]), choice
                if best := _best_readings(shared * np.sqrt(samples[target]), had, room, *costs):
                    read[target, source, best[0]] = best[1]
                    blocks.append((target, source, *best))
                    room -= best[1]
        if not blocks:
            break
        model, stale = model.reading(blocks), {block[0] for block in blocks}
    return model


def _best_readings(
    scores: np.ndarray, had: list[int], room: int, cost: float, choice: float
) -> tuple[int, int] | None:
    """The width and the count that best explain z-scores at lags 1, 2, ..., if any pays."""
    best, most = None, choice
    for width, before in zip(_WIDTHS, had, strict=True):
        basis = _basis(width)[: len(scores), : max(min(len(scores) // width - 1, before + room), 0)]
        gains = np.cumsum((scores[: len(basis)] @ basis[:, before:]) ** 2 - cost)
        if gains.max(initial=0) > most:
            count = min(round(_MARGIN * (before + 1 + gains.argmax())), basis.shape[1])
            best, most = (width, count), gains.max()
    return best


def _triangle(width: int) -> np.ndarray:
    return np.convolve(np.ones(width), np.ones(width)) / width**2


@cache
def _basis(width: int) -> np.ndarray:
    """(lags from 1, readings): orthonormal columns, of which the first n span n readings."""
    knots = width * np.arange(1, _READINGS + 1)
    lags = np.arange(1, knots[-1] + width)
    return np.linalg.qr(np.maximum(width - np.abs(lags[:, None] - knots), 0))[0]
