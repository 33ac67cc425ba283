"""In how many subjects or cases each drawn link shows."""

from dataclasses import replace

import numpy as np

from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.skeleton import by_part
from calo_core.causal.preprocessing.series import FEWEST_STEPS
from calo_core.causal.regression.basis import owners
from calo_core.causal.regression.robust_variance import SHOWN
from calo_core.data.dataset import Dataset


def by_subject(links: CausalGraph, data: Dataset) -> CausalGraph:
    """With subjects in place of equal parts or, failing those, cases that are long enough."""
    if links.parts is None or links.model is None:
        return links
    model, series = links.model, links.model.series
    word = "cases" if data.subjects is None else "subjects"
    owner = series.case if data.subjects is None else data.subjects[series.case]
    firsts = np.flatnonzero(np.append(True, owner[1:] != owner[:-1]))
    names, group = np.unique(owner[firsts], return_inverse=True)
    if not 2 <= len(names) <= len(owner) / (5 * FEWEST_STEPS):
        return links
    edges = np.append(firsts, len(owner))

    def shown(z: np.ndarray) -> int:
        """A subject's runs are pooled by Stouffer's method."""
        pooled = np.bincount(group, z * np.sqrt(np.diff(edges)))
        return int(np.count_nonzero(pooled > SHOWN * np.sqrt(np.bincount(group, np.diff(edges)))))

    parts = np.zeros(series.siblings.shape, int)
    for target in range(len(links.parts)):
        sources = owners(model.of(target))
        if sources.max(initial=-1) >= 0:
            for own, z in zip(sources, model.sandwich(target, edges).parts, strict=True):
                np.maximum.at(parts[:, target], own[own >= 0], shown(z))
    for first, second in links.unoriented:
        at_once = shown(by_part(model.residuals[first], model.residuals[second], firsts))
        parts[first, second] = parts[second, first] = max(at_once, parts[first, second])
    count = len(links.parts)
    return replace(links, parts=parts[:count, :count], divided_into=f"{len(names)} {word}")
