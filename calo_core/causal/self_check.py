"""How many links the same analysis draws when there can be none."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calo_core.base.errors import require_count
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.discovery import graph_of
from calo_core.causal.graph import CausalGraph
from calo_core.causal.parts import Parts
from calo_core.causal.preprocessing.series import Series
from calo_core.data.wording import counted


@dataclass(frozen=True, eq=False)
class SelfCheck:
    found: int
    """Links in the real data."""
    chance_counts: np.ndarray
    """Links in each decoupled copy."""
    chance_scores: np.ndarray
    """The strengths of all those chance links."""
    seed: int

    @property
    def sentence(self) -> str:
        mean = self.chance_counts.mean()
        chance = f"{mean:.{2 if mean < 1 else 0}f} a copy" if mean else "none"
        return (
            f"Your data give {counted(self.found, 'link')}. "
            f"{len(self.chance_counts)} copies with the channels shifted apart, where no link is "
            f"real, give {chance}."
        )


def self_check(
    data: Any, graph: CausalGraph, copies: int = 20, progress: Progress = silent
) -> SelfCheck:
    """Repeat the analysis that drew `graph` on decoupled copies of `data`.

    Args:
        data: What `graph` was found from: a `Dataset`, or anything that `load` takes.
        graph: From `discover`.
        copies: How many to analyse.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    require_count("copies", copies, 2)
    # A search for longer delays would find the real links again, delayed by the shifts.
    analysis, rng = Parts.of(data, graph), np.random.default_rng(graph.seed)
    method, links = replace(analysis.method, max_lag=graph.max_lag), []
    for done in range(copies):
        share = within(progress, done / copies, (done + 1) / copies)
        copy = decoupled(analysis.series, rng)
        chance = graph_of(copy, analysis.data, method, share)
        links.append(chance.as_drawn.scores[chance.found])
    counts = np.array([len(scores) for scores in links])
    return SelfCheck(int(graph.found.sum()), counts, np.concatenate(links), graph.seed)


def decoupled(series: Series, rng: np.random.Generator) -> Series:
    """Each channel rotated by its own shift, keeping its memory. Equal trials are swapped whole."""
    count, steps = series.values.shape
    starts, stops = series.stretches()
    if len(starts) >= count and np.ptp(stops - starts) == 0:
        shifts = rng.choice(starts, count, replace=False)
    else:
        shifts = ((rng.permutation(count) + rng.uniform(0, 0.5, count)) * steps / count).astype(int)
    columns, begins = (np.arange(steps) - shifts[:, None]) % steps, series.age == 0
    values, raw, observed = (
        np.take_along_axis(rows, columns, 1)
        for rows in (series.values, series.raw, series.observed)
    )
    # Where two ends now meet there is a jump that never happened.
    observed &= begins | ~begins[columns]
    return replace(series, raw=raw, observed=observed, detrending_bias=None).with_values(values)
