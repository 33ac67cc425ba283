"""`spectral_links`: at which rhythms each link acts.

With B(f) the source's weights in the target's equation, A(f) one minus its weights in its own, and
v the variances of the two equations' errors,

    score(f) = log2(1 + |B(f)|^2 v_source / (|A(f)|^2 v_target)) / 2.

For two channels this is half of Geweke's (1982) spectral Granger causality, and its mean over f is
the link's transfer entropy. Among more, it is that of the pair with all other links cut (isolated
effective coherence, Pascual-Marqui et al. 2014), so that no rhythm is credited to a link that
only stands beside it.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent
from calo_core.causal import variants
from calo_core.causal.discovery import modelled
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.model import Model
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    LINE,
    SOURCE,
    TARGET,
    owners,
    reach,
    terms_of,
)
from calo_core.data.wording import counted, listed
from calo_core.questions.spectra.bands import Band, Rhythms

HALF_POWER = 0.5
"""The share of its best strength at which a link's band ends, as a filter's does. Every filter
leaks into all bands, and enough steps make any leak significant."""
_FREQUENCIES, _IN_A_BAND, _DRAWS, _FEW_DRAWS = 256, 48, 400, 60
_DOUBT = 0.1
"""The share of draws that keeps a link in a band, so that noise cuts no holes in a flat one."""
_WIDEST_FILLED, _MARGIN = 64, 2


@dataclass(frozen=True, eq=False)
class Pair:
    """One link of a linear model. Frequencies are in cycles a step."""

    model: Model
    source: int
    target: int

    def filters(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each term adds to B, and to 1 - A: (terms of that equation, frequencies)."""
        into, own = (
            np.exp(-2j * np.pi * terms[:, LAG, None] * frequencies)
            * (terms[:, SOURCE, None] == self.source)
            for terms in (self.model.of(self.target), self.model.of(self.source))
        )
        return into, own

    def scores(self, frequencies: np.ndarray, *fits: Any) -> np.ndarray:
        """In bits. `fits` may give other (..., terms) coefficients and (...) error variances, for
        the target and then for the source."""
        (b, v_target), (a, v_source) = fits or map(self.fit, (self.target, self.source))
        into, own = self.filters(frequencies)
        gain = np.abs(b @ into) ** 2 / (np.abs(1 - a @ own) ** 2 + 1e-18)
        return np.log2(1 + gain * np.asarray(v_source / v_target)[..., None]) / 2

    def fit(self, signal: int) -> tuple[np.ndarray, float]:
        _, coefficients, _, _, rows, residuals = self.model.equation(signal)
        freedom = max(np.count_nonzero(rows) - len(coefficients) - 1, 1)
        return coefficients, residuals @ residuals / freedom + 1e-15

    def drawn(self, frequencies: np.ndarray, count: int, seed: int) -> np.ndarray:
        """(count, frequencies) scores that the data allow."""
        rng, ends = np.random.default_rng(seed), (self.target, self.source)
        fits = [(self.model.draws(end, count, rng), self.fit(end)[1]) for end in ends]
        return self.scores(frequencies, *fits)

    def whitening(self, frequencies: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """The factor that takes out the source's slope towards slow frequencies, which nearly all
        signals have and which is no rhythm: one over the spectrum of its best AR(1)."""
        power = 1 / (np.abs(1 - self.fit(self.source)[0] @ self.filters(grid)[1]) ** 2 + 1e-18)
        memory = np.clip(power @ np.cos(2 * np.pi * grid) / power.sum(), 0, 0.999)
        return (1 + memory**2 - 2 * memory * np.cos(2 * np.pi * frequencies)) / (1 - memory**2)

    def p_value(self, frequencies: np.ndarray) -> float:
        """That B is zero there. Its power is then a sum of weighted squares (Satterthwaite)."""
        into, own = self.filters(frequencies)
        into = into / (np.abs(1 - self.fit(self.source)[0] @ own) + 1e-9)
        power, b = (into @ into.conj().T).real, self.fit(self.target)[0]
        chance = power @ self.model.uncertainty(self.target)
        mean, spread = np.trace(chance), np.trace(chance @ chance)
        return float(chdtrc(mean**2 / spread, b @ power @ b * mean / spread)) if spread > 0 else 1.0


@dataclass(frozen=True, eq=False)
class SpectralLinks:
    """The spectrum of each arrow of a graph, strongest arrow first."""

    graph: CausalGraph
    model: Model = field(repr=False)
    frequencies: np.ndarray
    """Evenly spaced up to half the sampling rate, in `unit`."""
    scores: np.ndarray
    """(links, frequencies), in bits."""
    pairs: dict[tuple[str, str], Pair] = field(repr=False)
    seasons: list[float]
    """The frequencies of the fixed cycles that discovery removed."""
    notes: list[str]

    @property
    def rhythms(self) -> Rhythms:
        return Rhythms(self.graph.step)

    @property
    def unit(self) -> str:
        """Of the frequencies: "Hz", or such as "cycles per h"."""
        return self.rhythms.unit

    def table(self) -> pd.DataFrame:
        """Columns: source, target, frequency (in `unit`), score (bits)."""
        names = np.array(list(self.pairs), object).reshape(-1, 2).repeat(len(self.frequencies), 0)
        return pd.DataFrame(
            {
                "source": names[:, 0],
                "target": names[:, 1],
                "frequency": np.tile(self.frequencies, len(self.pairs)),
                "score": self.scores.ravel(),
            }
        )

    def peaks(self) -> pd.DataFrame:
        """The row of `table` at which each link is strongest, and `mean`, over all frequencies."""
        rows = np.arange(len(self.pairs)) * len(self.frequencies) + self.scores.argmax(axis=1)
        return self.table().iloc[rows].assign(mean=self.scores.mean(axis=1)).reset_index(drop=True)

    @one_blas_thread()
    def link(self, source: str, target: str) -> pd.DataFrame:
        """One link's spectrum. Columns: frequency, score, and low and high, its 95% interval."""
        if (source, target) not in self.pairs:
            raise CaloError(f"The graph has no arrow from {source} to {target}, so no spectrum.")
        pair, cycles = self.pairs[source, target], self.frequencies / self.rhythms.rate
        score, drawn = pair.scores(cycles), pair.drawn(cycles, _DRAWS, self.graph.seed)
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
        bounds = {"low": np.minimum(low, score), "high": np.maximum(high, score)}
        return pd.DataFrame({"frequency": self.frequencies, "score": score, **bounds})

    @one_blas_thread()
    def band(
        self, band: str | tuple[float, float] | Band, least: float = HALF_POWER
    ) -> CausalGraph:
        """The graph of the links that act in a band, each with its mean strength there.

        `band` is (low, high) in `unit`, or "delta", "theta", "alpha", "beta" or "gamma". A link
        must pass a test there. It is left out if, in most draws of its coefficients, it has less
        than the share `least` of its strength in its best band of that width, once the source's
        slope towards slow frequencies is taken out.
        """
        band, graph, rate = self.rhythms.band(band), self.graph, self.rhythms.rate
        cycles, grid = self.cycles(band), self.frequencies / rate
        both = np.append(grid, cycles)
        width = max(round(2 * (band.high - band.low) / rate * len(grid)), 1)
        scores, p_values = np.where(np.isnan(graph.scores), np.nan, 0), graph.scores * np.nan
        strong = np.zeros(scores.shape, bool)
        for pair, *at in zip(self.pairs.values(), *graph.pairs(), strict=True):
            scores[*at], p_values[*at] = pair.scores(cycles).mean(), pair.p_value(cycles)
            gains = 4 ** pair.drawn(both, _FEW_DRAWS, graph.seed) - 1
            drawn = np.log1p(gains * pair.whitening(both, grid))
            sums = np.cumsum(np.pad(drawn[:, : len(grid)], ((0, 0), (1, 0))), axis=1)
            best = (sums[:, width:] - sums[:, :-width]).max(axis=1) / width
            strong[*at] = np.mean(drawn[:, len(grid) :].mean(axis=1) >= least * best) > _DOUBT
        q = np.fmax(q_values(p_values), graph.q_values)
        notes = [*self.season_notes(band), *self.notes]
        if faint := int((~strong & ~np.isnan(p_values) & (q <= (graph.alpha or 0))).sum()):
            notes.append(
                f"Left out: {counted(faint, 'link')} whose own rhythm lies in another band."
            )
        q = np.where(strong, q, 1)
        return replace(
            graph,
            scores=scores,
            q_values=np.where(np.isnan(scores), np.nan, q),
            p_values=p_values,
            unit="bits",
            confidence=None,
            linked=None,
            parts=None,
            scales={},
            log_odds=None,
            same_step=None,
            detectable=None,
            unoriented={},
            echoes={},
            hidden_drivers=[],
            required=None,
            notes=notes,
        )

    def cycles(self, band: Band) -> np.ndarray:
        """Frequencies that cover a band evenly, in cycles a step."""
        count = max(int((self.frequencies < band.high - band.low).sum()), _IN_A_BAND)
        return (band.low + (band.high - band.low) * _midpoints(count)) / self.rhythms.rate

    def season_notes(self, band: Band | None = None) -> list[str]:
        inside = [f for f in self.seasons if band is None or band.low <= f <= band.high]
        if not inside:
            return []
        cycles = [self.rhythms.text(f).removeprefix("a period of ") for f in sorted(inside)]
        return [
            f"Fixed cycles were removed as seasons ({listed(cycles, 3)}), so a link that acts only "
            "through them does not show. To keep them, leave out the adjustment for seasons."
        ]


def spectral_links(data: Any, graph: CausalGraph, *, progress: Progress = silent) -> SpectralLinks:
    """The strength of each of the graph's arrows at each frequency.

    Args:
        data: What `graph` was found from: a `Dataset`, or anything that `load` takes.
        graph: From `discover`.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    graph, model, notes = modelled(data, graph)
    textbook = METHODS[graph.method].textbook
    with one_blas_thread():
        if not textbook:
            model = variants.on_best_scale(variants.loosened(model))
        curved = variants.is_curve(model.terms)
        if bent := _links_with(graph, model, model.terms[curved]):
            notes.append(f"A spectrum holds only the straight-line part of {listed(bent, 3)}.")
        if not textbook:
            model = _filled(model.with_terms(model.terms[~curved]))
        return spectra_of(graph, model, [*notes, *_notes(graph, model)], progress)


def spectra_of(
    graph: CausalGraph, model: Model, notes: list[str], progress: Progress = silent
) -> SpectralLinks:
    """Of a channel with states in words, the strongest state speaks for all."""
    series, rate = model.series, Rhythms(graph.step).rate
    cycles = _midpoints(max(_FREQUENCIES, 4 * reach(model.terms))) / 2
    links, scores = graph.edges()[["source", "target"]].to_numpy().tolist(), []
    pairs: dict[tuple[str, str], Pair] = {}
    for source, target in links:
        progress(len(pairs) / len(links), "Working out each link's spectrum")
        ends = [(a, b) for a in model.signals_of(source) for b in model.signals_of(target)]
        spectra = [Pair(model, *each).scores(cycles) for each in ends]
        best = int(np.argmax(np.mean(spectra, axis=1)))
        pairs[source, target] = Pair(model, *ends[best])
        scores.append(spectra[best])
    seasons = [frequency * rate for frequency in series.cycles]
    table = np.reshape(scores, (len(pairs), len(cycles)))
    return SpectralLinks(graph, model, cycles * rate, table, pairs, seasons, notes)


def _midpoints(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _filled(model: Model) -> Model:
    """Where a signal is read at several lags, also at those between and just beyond them.

    The small weights that selection drops are what makes a filter's edges sharp.
    """
    series, more = model.series, [model.terms]
    lines = pd.DataFrame(model.terms[model.terms[:, FORM] == LINE])
    spans = lines.groupby([TARGET, SOURCE])[LAG].agg(["min", "max", "size"]).reset_index()
    # Filling may take a tenth of a target's steps as unknowns.
    room = series.samples() / 10 - np.bincount(
        model.terms[:, TARGET], minlength=len(series.signals)
    )
    for target, source, first, last, size in spans.to_numpy().tolist():
        lags = np.arange(
            max(first - _MARGIN, 1), min(last + _MARGIN, series.typical_length() // 3) + 1
        )
        if (
            size > 2
            and series.periods[source] == 1
            and len(lags) <= min(_WIDEST_FILLED, room[target])
        ):
            more.append(terms_of(target, LINE, source, lags))
            room[target] -= len(lags)
    return model.with_terms(np.vstack(more))


def _links_with(graph: CausalGraph, model: Model, terms: np.ndarray) -> list[str]:
    """The graph's arrows that some of `terms` belong to."""
    names, read = [signal.channel for signal in model.series.signals], owners(terms)
    rows = zip(read[read >= 0], terms[np.nonzero(read >= 0)[0], TARGET], strict=True)
    pairs = {(names[source], names[target]) for source, target in rows}
    arrows = graph.edges()[["source", "target"]].itertuples(index=False, name=None)
    return [" → ".join(map(channel_label, pair)) for pair in arrows if pair in pairs]


def _notes(graph: CausalGraph, model: Model) -> list[str]:
    notes = []
    if lines := len(graph.undirected_edges()):
        notes.append(f"{counted(lines, 'link')} without a direction can have no spectrum.")
    if (slower := model.series.periods > 1).any():
        notes.append(
            f"The readings of {model.series.named(slower)} are too far apart to show fast rhythms."
        )
    return notes
