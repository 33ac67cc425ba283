"""The links that speak in a case, and the cells in which they show."""

from dataclasses import dataclass

import numpy as np

from calo_core.entropy.lagged import FORMS, link_terms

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


def leading_terms(graph: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each pair's bits, lag and place in `FORMS`, from its edge features and their evidence.

    The leading term is the strongest of those that push the way of the whole pair.
    """
    if graph.shape[-1] == 1:
        return graph[..., 0], np.ones(graph.shape[:-1], int), np.zeros(graph.shape[:-1], int)
    pushing = parts * np.sign(parts.sum(-1, keepdims=True))
    leading = (np.abs(graph) * (pushing.clip(min=0) + 1e-12)).argmax(-1)
    form, lag = np.divmod(leading, graph.shape[-1] // len(FORMS))
    return np.take_along_axis(graph, leading[..., None], -1)[..., 0] ** 2, lag, form


def strongest_links(graph: np.ndarray, parts: np.ndarray) -> list[LinkEvidence]:
    """Of one case, the most evidence for the class first. Both are (source, target, feature)."""
    totals = parts.sum(2)
    places = np.argsort(-np.abs(totals), axis=None, kind="stable")[:MOST_LINKS]
    pairs = np.unravel_index(places[totals.flat[places] != 0], totals.shape)
    _, lags, forms = leading_terms(graph[pairs], parts[pairs])
    found = [
        LinkEvidence(int(source), int(target), int(lag), FORMS[form], float(totals[source, target]))
        for source, target, lag, form in zip(*pairs, lags, forms, strict=True)
    ]
    return sorted(found, key=lambda link: -link.evidence)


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
