"""Which links differ between two classes in one band."""

from dataclasses import replace
from typing import Any

import numpy as np

from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.contrast import Contrast, class_sides
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.inference.permutations import Units
from calo_core.causal.model import Model
from calo_core.causal.regression.least_squares import design
from calo_core.data.loading import load
from calo_core.questions.spectra.bands import Band
from calo_core.questions.spectra.links import spectra_of, spectral_links

_FIRST, _BATCH, _MOST, _ENOUGH_WINS = 100, 500, 20_000, 20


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
    often enough (Besag and Clifford 1991).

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
    persons, permuted = np.arange(len(sides)), "cases"
    if data.subjects is not None:
        persons, permuted = np.unique(data.subjects, return_inverse=True)[1], "subjects"
    units = Units.of(persons[model.series.case], sides[model.series.case])
    pairs, cycles = list(spectra.pairs.values()), spectra.cycles(band)
    most = int(np.clip(4 * len(pairs) / (graph.alpha or 1), 999, _MOST))
    with one_blas_thread():
        ends = {end for pair in pairs for end in (pair.source, pair.target)}
        grams = {end: _grams(model, end, units) for end in ends}

        def differences(arrangements: np.ndarray, links: np.ndarray) -> np.ndarray:
            both, chosen = np.array([1.0 - arrangements, arrangements]), [pairs[i] for i in links]
            needed = {end for pair in chosen for end in (pair.source, pair.target)}
            fits = {end: _fits(grams[end], both) for end in needed}
            each = [p.scores(cycles, fits[p.target], fits[p.source]).mean(axis=2) for p in chosen]
            return np.array([np.abs(one - other) for one, other in each])

        rng, done = np.random.default_rng(graph.seed), 0
        observed = differences(units.sides[None], np.arange(len(pairs))) * (1 - 1e-9)
        wins, drawn = np.zeros((2, len(pairs)))
        while done < most and len(undecided := np.flatnonzero(wins < _ENOUGH_WINS)):
            progress(0.2 + 0.7 * done / most, "Permuting")
            batch = min(max(_FIRST, done), _BATCH, most - done)
            chance = differences(units.shuffled(batch, rng), undecided)
            wins[undecided] += (chance >= observed[undecided]).sum(axis=1)
            drawn[undecided] = done = done + batch
        masks = (sides[model.series.case] == side for side in (0, 1))
        one, other = (
            replace(spectra_of(graph, replace(model, within=mask), []).band(band), model=None)
            for mask in masks
        )
    p_values, notes = graph.scores * np.nan, [*spectra.season_notes(band), *spectra.notes]
    p_values[graph.pairs()] = (wins + 1) / (drawn + 1)
    alpha = graph.alpha or 0.05
    if units.smallest_p_value() * len(pairs) > alpha:
        notes.append(f"There are too few {permuted} for one link alone to be shown to differ.")
    return Contrast(names, (one, other), q_values(p_values), alpha, permuted, graph.seed, notes)


def _grams(model: Model, target: int, units: Units) -> np.ndarray:
    """(units, size, size): of a constant, the target's terms and lastly the target."""
    steps, table = design(model.series, target, model.of(target))
    table, unit_of = np.vstack([np.ones(len(steps)), table]), units.of_column[steps]
    order = np.argsort(unit_of, kind="stable")
    cuts = np.searchsorted(unit_of[order], np.arange(len(units.sides)))
    return np.array([part @ part.T for part in np.split(table[:, order], cuts, axis=1)[1:]])


def _fits(grams: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the error variance of each (..., units) group."""
    size = grams.shape[1]
    sums = (members @ grams.reshape(len(grams), -1)).reshape(*members.shape[:-1], size, size)
    samples = np.maximum(sums[..., 0, 0], 1)
    ridge = 1e-11 * samples[..., None, None] * np.eye(size - 1)
    slopes = np.linalg.solve(sums[..., :-1, :-1] + ridge, sums[..., :-1, -1:])[..., 0]
    residuals = sums[..., -1, -1] - np.vecdot(slopes, sums[..., -1, :-1])
    return slopes[..., 1:], np.maximum(residuals, 1e-15 * samples) / np.maximum(samples - size, 1)
