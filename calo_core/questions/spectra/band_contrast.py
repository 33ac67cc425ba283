"""Which links differ between two classes in one band."""

from dataclasses import replace
from typing import Any

import numpy as np

from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.contrast import Contrast, class_sides
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.inference.permutations import Units, fits_by_side, permutations_for
from calo_core.causal.regression.least_squares import design
from calo_core.data.loading import load
from calo_core.questions.spectra.bands import Band
from calo_core.questions.spectra.links import spectra_of, spectral_links


def compare_in_band(
    data: Any,
    graph: CausalGraph,
    first: Any,
    second: Any,
    band: str | tuple[float, float] | Band,
    *,
    progress: Progress = silent,
) -> Contrast:
    """Whether each of the graph's arrows is stronger in a band in one class than in another.

    `graph` is that of all of `data`, so its links and lags were chosen without a look at the
    classes. Cases are permuted, or subjects where the data name them, until a link has been beaten
    often enough (Besag and Clifford 1991). The test is of the pair alone, so that a change in
    another of the source's links is not put down to this one.

    Args:
        data: What `graph` was found from: a `Dataset`, or anything that `load` takes.
        graph: From `discover`, on all classes.
        first: One class's label.
        second: The other's.
        band: Such as "alpha", "8-13 Hz", "12-48 h", or two frequencies.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    data = load(data)
    names, sides = class_sides(data, first, second)
    spectra = spectral_links(data, graph, progress=within(progress, 0, 0.2))
    graph, model, band = spectra.graph, spectra.model, spectra.rhythms.band(band)
    units = Units.of_cases(data, model.series, sides[model.series.case])
    pairs = [replace(pair, conveyed=0.0, noise=0.0) for pair in spectra.pairs.values()]
    cells = np.flatnonzero(shares := spectra.shares(band))
    most = permutations_for(len(pairs), graph.alpha or 1)
    with one_blas_thread():
        grams = {}
        for end in {end for pair in pairs for end in (pair.source, pair.target)}:
            steps, table = design(model.series, end, model.of(end))
            grams[end] = units.grams(table, units.of_column[steps])

        def differences(arrangements: np.ndarray, links: Any) -> np.ndarray:
            chosen = [pairs[i] for i in np.arange(len(pairs))[links]]
            needed = {end for pair in chosen for end in (pair.source, pair.target)}
            fits = {end: fits_by_side(grams[end], arrangements)[:2] for end in needed}
            each = [p.scores(fits[p.target], fits[p.source], cells) @ shares[cells] for p in chosen]
            return np.abs(np.diff(np.reshape(each, (-1, 2, len(arrangements))), axis=1)[:, 0]).T

        found = units.p_values(differences, most, graph.seed, within(progress, 0.2, 0.9))
        masks = (sides[model.series.case] == side for side in (0, 1))
        one, other = (
            replace(spectra_of(graph, replace(model, within=mask), []).band(band), model=None)
            for mask in masks
        )
    p_values, notes = graph.scores * np.nan, [*spectra.season_notes(band), *spectra.notes]
    p_values[graph.pairs()] = found
    alpha = graph.alpha or 0.05
    if units.smallest_p_value() * len(pairs) > alpha:
        notes.append(f"There are too few {units.name} for one link alone to be shown to differ.")
    return Contrast(names, (one, other), q_values(p_values), alpha, units.name, graph.seed, notes)
