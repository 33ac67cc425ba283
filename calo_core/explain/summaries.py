"""Many maps at once: each class's average, and the rankings of channels and links."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.explain.maps import Maps


@dataclass(frozen=True, eq=False)
class ClassAverage:
    label: str
    n_cases: int
    heat: np.ndarray
    series: np.ndarray


def stretched(values: np.ndarray, length: int) -> np.ndarray:
    """Each row over `length` equal parts of its time, as their means. Missing cells are skipped."""
    if values.shape[1] == length:
        return values
    edges = np.linspace(0, values.shape[1], length + 1)
    cell = np.minimum(edges.astype(int), values.shape[1] - 1)
    known = np.isfinite(values)
    both = np.stack([np.where(known, values, 0), known]).astype(float)
    sums, counts = np.diff((both.cumsum(2) - both)[..., cell] + both[..., cell] * (edges - cell))
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 1e-9)


def class_averages(cases: Sequence[np.ndarray], maps: Maps) -> list[ClassAverage]:
    """By `maps.groups`. Cases are stretched to the median length, and keep their evidence."""
    length = int(np.median([case.shape[1] for case in cases]))
    averages = []
    for target in np.unique(maps.groups):
        members = np.flatnonzero(maps.groups == target).tolist()
        heats = [maps.values[member] for member in members]
        heat = np.mean([stretched(one, length) * one.shape[1] / length for one in heats], 0)
        series = np.ma.masked_invalid([stretched(cases[member], length) for member in members])
        name = str(maps.classes[target])
        averages.append(ClassAverage(name, len(members), heat, series.mean(0).filled(np.nan)))
    return averages


def channel_ranking(maps: Maps, channels: Sequence[str]) -> pd.DataFrame:
    """A row per channel, the most telling first, indexed by its place in `channels`.

    `evidence` is its net evidence for the explained class, averaged within and then over the
    classes. A loud channel that sways the model at random cancels out. `share` is its part of all
    channels' positive `evidence`. A column for each class follows.

    For a number, the columns are the thirds of the predictions, each less the mean of all cases.
    `evidence` is then how far the channel sets the high third above the low one.

    Args:
        maps: From `explain`.
        channels: Their names.
    """
    if not maps.per_channel:
        raise CaloError("Maps over time cannot rank channels. Choose the default Grad-CAM.")
    net = np.array([one.sum(1, dtype=float) for one in maps.values])
    return _ranked(pd.DataFrame({"channel": channels}), net, maps)


def link_ranking(maps: Maps, channels: Sequence[str]) -> pd.DataFrame:
    """As `channel_ranking`, with a row for each link, indexed by source, target, lag and form.

    A pair has a row for each class whose cases most often show it at another lag or in another
    form.
    """
    votes: dict[tuple, Counter] = defaultdict(Counter)
    for links, explained in zip(maps.links, maps.groups, strict=True):
        for link in links:
            votes[explained, link.source, link.target][link.lag, link.form] += 1
    usual = {key: (*key[1:], *vote.most_common(1)[0][0]) for key, vote in votes.items()}
    places = {row: place for place, row in enumerate(dict.fromkeys(usual.values()))}
    net = np.zeros((len(maps.links), len(places)))
    for case, (links, explained) in enumerate(zip(maps.links, maps.groups, strict=True)):
        for link in links:
            net[case, places[usual[explained, link.source, link.target]]] = link.evidence
    rows = [(channels[source], channels[target], *term) for source, target, *term in places]
    index = pd.Index(list(places), tupleize_cols=False)
    return _ranked(pd.DataFrame(rows, index, ["source", "target", "lag", "form"]), net, maps)


def _ranked(names: pd.DataFrame, net: np.ndarray, maps: Maps) -> pd.DataFrame:
    """`net` is each case's evidence in each row of `names`."""
    groups, net = maps.groups, net - net.mean(0) if maps.number else net
    by_class = {f"for {maps.classes[one]}": net[groups == one].mean(0) for one in np.unique(groups)}
    means = np.array(list(by_class.values()))
    evidence = means[-1] - means[0] if maps.number else means.mean(0)
    share = evidence.clip(min=0) / (evidence.clip(min=0).sum() or 1)
    table = names.assign(evidence=evidence, share=share, **by_class)
    return table.sort_values("evidence", ascending=False, kind="stable")
