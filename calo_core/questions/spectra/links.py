"""`spectral_links`: at which rhythms each link acts."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal import variants
from calo_core.causal.discovery import modelled
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.model import Model
from calo_core.causal.regression.basis import TARGET, owners, reach
from calo_core.data.wording import counted, listed
from calo_core.questions.spectra.bands import Band, Rhythms
from calo_core.questions.spectra.geweke import Pair, conditional
from calo_core.questions.spectra.rates import Multirate, at_suitable_rates

HALF_POWER = 0.5
"""The share of its best power at which a link's band ends, as a filter's does. Every filter
leaks into all bands, and enough steps make any leak significant."""
_FREQUENCIES, _DRAWS, _FEW_DRAWS = 256, 400, 60
_DOUBT = 0.05
"""The share of draws that keeps a link in a band, so that noise cuts no holes in a flat one."""
_TOGETHER = 4
"""Standard errors from which two equations' errors count as correlated."""


@dataclass(frozen=True, eq=False)
class SpectralLinks:
    """The spectrum of each arrow of a graph, strongest arrow first."""

    graph: CausalGraph
    model: Multirate = field(repr=False)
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
        pair = self.pairs[source, target]
        score, drawn = pair.spectrum, pair.drawn(_DRAWS, self.graph.seed)
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
        bounds = {"low": np.minimum(low, score), "high": np.maximum(high, score)}
        return pd.DataFrame({"frequency": self.frequencies, "score": score, **bounds})

    @one_blas_thread()
    def band(
        self, band: str | tuple[float, float] | Band, least: float = HALF_POWER
    ) -> CausalGraph:
        """The graph of the links that act in a band, each with its mean strength there.

        `band` is (low, high) in `unit`, or "delta", "theta", "alpha", "beta" or "gamma". A link
        must pass a test there. It is left out if it clearly has less than the share `least` of its
        power, over the noise, in another band of that width: both with and without the source's
        slope towards slow frequencies.
        """
        band, graph = self.rhythms.band(band), self.graph
        shares = self.shares(band)
        scores, p_values = np.where(np.isnan(graph.scores), np.nan, 0), graph.scores * np.nan
        strong = np.zeros(scores.shape, bool)
        for pair, *at in zip(self.pairs.values(), *graph.pairs(), strict=True):
            scores[*at], p_values[*at] = pair.spectrum @ shares, pair.p_value(shares)
            power = 4 ** np.vstack([pair.spectrum, pair.drawn(_FEW_DRAWS, graph.seed)]) - 1
            strong[*at] = any(_keeps_up(power * by, shares, least) for by in (1, pair.whitening()))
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

    def shares(self, band: Band) -> np.ndarray:
        """For each of `frequencies`, the share of a band that lies in its cell."""
        edges = np.linspace(0, self.rhythms.rate / 2, len(self.frequencies) + 1)
        return np.diff(edges.clip(band.low, band.high)) / (band.high - band.low)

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
            model = variants.loosened(model)
        curved = variants.is_curve(model.terms)
        if bent := _links_with(graph, model, model.terms[curved]):
            notes.append(f"A spectrum holds only the straight-line part of {listed(bent, 3)}.")
        rated = Multirate(model.series, model.terms[~curved])
        if not textbook:
            arrows = variants.by_signal(model.series, graph, graph.holds())
            ends = {*np.argwhere(arrows).ravel().tolist()}
            rated = at_suitable_rates(rated, ends, within(progress, 0, 0.5))
        return spectra_of(graph, rated, [*notes, *_notes(graph, model)], within(progress, 0.5, 1))


def spectra_of(
    graph: CausalGraph, model: Multirate, notes: list[str], progress: Progress = silent
) -> SpectralLinks:
    """Of a channel with states in words, the strongest state speaks for all."""
    series, rate = model.series, Rhythms(graph.step).rate
    size, covariance = max(_FREQUENCIES, 2 * reach(model.terms)), model.covariance
    spreads = np.sqrt(covariance.diagonal() / (len(series.age) * series.independent_share))
    together = np.abs(covariance) > _TOGETHER * np.outer(spreads, np.sqrt(covariance.diagonal()))

    def pair(source: int, target: int) -> Pair:
        weights = model.error_weights(source)
        involved = np.flatnonzero(weights.any(axis=1) | together[[source, target]].any(axis=0))
        return conditional(Pair(model, source, target, size, covariance), weights, involved)

    links = graph.edges()[["source", "target"]].to_numpy().tolist()
    pairs: dict[tuple[str, str], Pair] = {}
    for source, target in links:
        progress(len(pairs) / len(links), "Working out each link's spectrum")
        ends = product(model.signals_of(source), model.signals_of(target))
        pairs[source, target] = max((pair(*each) for each in ends), key=lambda p: p.spectrum.mean())
    seasons = [frequency * rate for frequency in series.cycles]
    table = np.reshape([each.spectrum for each in pairs.values()], (len(pairs), size))
    frequencies = (np.arange(size) + 0.5) / size * rate / 2
    return SpectralLinks(graph, model, frequencies, table, pairs, seasons, notes)


def _keeps_up(spectra: np.ndarray, shares: np.ndarray, least: float) -> bool:
    """Whether a spectrum may have, in a band, the share `least` of what it has in every other.

    `spectra` are its estimate and then its draws. Noise adds power to the one, and again to
    the others.
    """
    drawn, width = spectra[1:] - 2 * (spectra.mean(axis=0) - spectra[0]), round(1 / shares.max())
    sums = np.cumsum(np.pad(drawn, ((0, 0), (1, 0))), axis=1)
    others = (sums[:, width:] - sums[:, :-width]) / width
    return not least or ((drawn @ shares)[:, None] >= least * others).mean(axis=0).min() > _DOUBT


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
