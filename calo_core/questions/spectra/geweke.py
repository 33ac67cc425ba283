"""One link's conditional spectral Granger causality (Geweke 1984), halved and in bits.

Let e be the target's error given everything, and e* its error without the source's past. Then

    score(f) = -log2(coherence of e* and e at f) / 2,

and its mean over f is log2(var e* / var e) / 2, the link's linear transfer entropy. e* is worked
out from the one fitted model: fitting a second would bias it (Stokes and Purdon 2017).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.fft import rfft
from scipy.linalg import solveh_banded
from scipy.special import chdtrc

from calo_core.causal.regression.basis import LAG, SOURCE
from calo_core.questions.spectra.rates import Multirate

_PAST = 4096
"""Steps of the source that count as unknown. What a link of b nats says of them fades in 1 / b."""
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Pair:
    """One link, at the middles of `size` equal cells of frequency up to half a cycle a step.

    B(f) holds the source's weights in the target's equation, and A(f) is one minus those in its
    own. A `fit` is an equation's (..., terms) coefficients and its (...) error variances.
    """

    model: Multirate
    source: int
    target: int
    size: int
    covariance: np.ndarray
    """(D, D), of the equations' errors."""
    conveyed: Any = 0.0
    """The part of B that the other channels convey as well."""
    noise: Any = 0.0
    """The power that reading them instead of the source adds to the target's error."""

    @cached_property
    def spectrum(self) -> np.ndarray:
        return self.scores(*map(self.fit, (self.target, self.source)))

    def fit(self, signal: int) -> tuple[np.ndarray, float]:
        return self.model.equation(signal).coefficients, self.covariance[signal, signal]

    def drawn(self, count: int, seed: int) -> np.ndarray:
        """(count, size) scores that the data allow."""
        rng, model = np.random.default_rng(seed), self.model
        samples = model.equation(self.target).rows.sum() * model.series.independent_share + 1
        slips = rng.normal(size=(3, count)) / np.sqrt(samples)
        fits = [
            (model.draws(end, count, rng), self.fit(end)[1] * np.exp(np.sqrt(2) * slip))
            for end, slip in ((self.target, slips[0]), (self.source, slips[1]))
        ]
        return self.scores(fits[0], fits[1], slip=slips[2, :, None])

    def filter(
        self, target: int, signal: int, weights: np.ndarray, cells: Any = _ALL
    ) -> np.ndarray:
        """(..., cells): what an equation with those coefficients makes of a signal's rhythms."""
        taps = self.model.taps(target, signal)
        if weights.ndim == 1:
            return _transform(weights @ taps, self.size)[cells]
        return weights @ _transform(taps, self.size)[:, cells]

    def scores(
        self, target_fit: Any, source_fit: Any, cells: Any = _ALL, slip: Any = 0.0
    ) -> np.ndarray:
        """(..., cells). `slip` is added to Fisher's z of the errors' correlation."""
        (b, v_target), (a, v_source), source = target_fit, source_fit, self.source
        variances = self.covariance.diagonal()[[source, self.target]]
        together = self.covariance[source, self.target] / np.sqrt(variances.prod())
        together = np.tanh(np.arctanh(together) + slip)
        gain = self.filter(self.target, source, b, cells) - self.conveyed
        gain *= np.sqrt(v_source / v_target)[..., None] / (
            1 - self.filter(source, source, a, cells)
        )
        passed = np.abs(gain) ** 2 * (1 - together**2) + self.noise / variances[1]
        return np.log2(1 + passed / np.abs(1 + together * gain) ** 2) / 2

    def whitening(self) -> np.ndarray:
        """The factor that takes out the source's slope towards slow frequencies, which nearly all
        signals have and which is no rhythm: one over the spectrum of its best AR(1)."""
        power = np.abs(self._own) ** -2
        cosines = np.cos(np.pi * (np.arange(self.size) + 0.5) / self.size)
        memory = np.clip(power @ cosines / power.sum(), 0, 0.999)
        return 1 + memory**2 - 2 * memory * cosines

    def p_value(self, shares: np.ndarray) -> float:
        """That B is zero in the cells with `shares`. Its power is then a sum of weighted squares
        (Satterthwaite)."""
        b = self.fit(self.target)[0]
        into = self.filter(self.target, self.source, np.eye(len(b))) * np.sqrt(shares) / self._own
        power = (into @ into.conj().T).real
        chance = power @ self.model.uncertainty(self.target)
        mean, spread = np.trace(chance), np.trace(chance @ chance)
        return float(chdtrc(mean**2 / spread, b @ power @ b * mean / spread)) if spread > 0 else 1.0

    @property
    def _own(self) -> np.ndarray:
        return 1 - self.filter(self.source, self.source, self.fit(self.source)[0])


def conditional(pair: Pair, weights: np.ndarray, involved: np.ndarray) -> Pair:
    """The pair, given the past of the other channels and the present of the target's parents.

    `weights` (D, lags from 0) are how each equation's error depends on the source. Without the
    source, the errors of the `involved` equations are noisy readings of its past x, and least
    squares gives x an error u whose precision J is banded. With b the target's weights on x,
    e* = e + b'u. Regressing e* on the pair's own errors, at each frequency, gives the rest.
    """
    ends, covariance, depth = [pair.target, pair.source], pair.covariance, weights.shape[1]
    terms = pair.model.of(pair.target)
    present = np.union1d(terms[terms[:, LAG] == 0, SOURCE], [pair.source])
    now, earlier = (
        np.linalg.solve(covariance[np.ix_(rows, rows)], weights[rows])
        for rows in (present, involved)
    )
    # Each step back adds the same block to J, one place further along its diagonal.
    first, later = _diagonals(weights[present].T @ now), _diagonals(weights[involved].T @ earlier)
    bands = np.pad(later.cumsum(axis=1), ((0, 0), (0, _PAST)), "edge")
    bands[:, :depth] += first - later
    bands[0] += 1e-12 * bands[0].max()  # An equation that amplifies its errors makes J singular.
    b = np.pad(-weights[pair.target], (0, _PAST))
    pull = solveh_banded(bands, b, lower=True, check_finite=False)

    # The covariances of e* with the two errors, at lags 0, 1, ...
    lagged = np.array([np.correlate(pull, weights[end], "valid") for end in ends])
    lagged[:, 0] = covariance[ends, pair.target] + covariance[ends][:, present] @ now @ pull[:depth]
    variance = 2 * lagged[0, 0] - covariance[pair.target, pair.target] + b @ pull
    crosses = _transform(lagged, pair.size)
    slopes = np.linalg.solve(covariance[np.ix_(ends, ends)], crosses)
    rest = variance - np.vecdot(crosses.T, slopes.T).real
    into, own = _transform(weights[ends], pair.size)
    conveyed, noise = -into - own * slopes[1] / slopes[0], rest.clip(0) / np.abs(slopes[0]) ** 2
    return replace(pair, conveyed=conveyed, noise=noise)


def _diagonals(matrix: np.ndarray) -> np.ndarray:
    """Row d holds matrix[d + i, i], then zeros: LAPACK's layout for a band."""
    places = np.arange(len(matrix))
    return np.pad(matrix, ((0, len(matrix)), (0, 0)))[places[:, None] + places, places]


def _transform(weights: np.ndarray, size: int) -> np.ndarray:
    """The sum over lags l of weights[..., l] exp(-2 pi i f l), at the middle f of each cell."""
    finer = weights.shape[-1] // (4 * size) + 1
    return rfft(weights, 4 * size * finer)[..., finer :: 2 * finer]
