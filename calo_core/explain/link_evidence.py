"""The links that speak in a case, and the cells in which they show."""

from dataclasses import dataclass, replace

import numpy as np

from calo_core.entropy.lagged import FORMS, link_terms
from calo_core.explain.link_timing import smooth_delays

MOST_LINKS = 16
"""For each case. The rest stays in its head start."""


@dataclass(frozen=True)
class LinkEvidence:
    """A pair's evidence, with the lag and form of the term that carries most of it."""

    source: int
    target: int
    lag: int
    """0 where the two move together, in no direction."""
    form: str
    """One of `entropy.lagged.FORMS`."""
    evidence: float
    bits: float = 0
    """The transfer entropy that the network was given, in that term."""


def case_links(
    graph: np.ndarray, parts: np.ndarray, scaled: np.ndarray, known: np.ndarray, most: int | None
) -> list[LinkEvidence]:
    """Up to `most` links of one case, the most evidence for the class first.

    `graph` has its edge features and `parts` their evidence, both (source, target, feature). A
    pair's leading term is the strongest of those that push the way of the whole pair. Two channels
    with a `smooth_delays` have one link, which holds the evidence of both directions.
    """
    totals = parts.sum(2)
    places = np.argsort(-np.abs(totals), axis=None, kind="stable")[:most]
    sources, targets = pairs = np.array(np.divmod(places[totals.flat[places] != 0], len(totals)))
    features, amounts = graph[sources, targets], totals[sources, targets]
    pushing = (parts[sources, targets] * np.sign(amounts)[:, None]).clip(min=0)
    leading = (np.abs(features) * (pushing + 1e-12)).argmax(1)
    bits, delays = features[np.arange(len(leading)), leading], np.full(len(leading), np.nan)
    if graph.shape[2] == 1:  # The net transfer entropy has a single lag.
        forms, lags = leading, leading + 1
    else:
        bits, (forms, lags) = bits**2, np.divmod(leading, graph.shape[2] // len(FORMS))
        if len(leading):
            delays[:MOST_LINKS] = smooth_delays(scaled, known, np.sort(pairs[:, :MOST_LINKS], 0))[0]

    found: dict[tuple[int, int], LinkEvidence] = {}
    columns = (one.tolist() for one in (sources, targets, lags, forms, amounts, bits, delays))
    for source, target, lag, form, amount, size, delay in zip(*columns, strict=True):
        if not np.isnan(delay):
            source, target = sorted((source, target), reverse=delay < 0)
            lag, form = abs(int(delay)), 0
        link = LinkEvidence(source, target, lag, FORMS[form], 0, size)
        link = found.get((source, target), link)
        found[source, target] = replace(link, evidence=link.evidence + amount)
    return sorted(found.values(), key=lambda link: -link.evidence)


def on_cells(links: list[LinkEvidence], scaled: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(n_channels, n_timepoints): each link's evidence, half in its source and half in its target.

    A correlation is a sum over steps. Those that add to it share the evidence, by what they add.
    """
    heat = np.zeros(scaled.shape, np.float32)
    if not links:
        return heat
    sent, received = (terms[0] for terms in link_terms(scaled[None], known[None]))
    for link in links:
        form, stop = FORMS.index(link.form), scaled.shape[1] - link.lag
        products = sent[form, link.source, :stop] * received[form, link.target, link.lag :]
        shares = (products * np.sign(products.sum())).clip(min=0)
        shares *= link.evidence / 2 / (shares.sum() or 1)
        heat[link.source, :stop] += shares
        heat[link.target, link.lag :] += shares
    return heat
