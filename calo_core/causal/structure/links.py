"""From the evidence to the links: what is left of each pair once its echoes are allowed for."""

from dataclasses import replace

import numpy as np
from scipy.special import log_expit, ndtri

from calo_core.base.progress import Progress
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.methods.base import AdjustingMethod, Links
from calo_core.causal.model import Model
from calo_core.causal.regression.basis import (
    LAG,
    LINE,
    SOURCE,
    TARGET,
    distinct,
    owners,
    terms_of,
)  # fmt: skip
from calo_core.causal.regression.priors import OCCAM, link_odds
from calo_core.causal.structure import echoes as ec
from calo_core.causal.structure.echoes import correlation_of, find_echoes, information_of
from calo_core.causal.structure.evidence import Evidence, clear_links
from calo_core.causal.structure.hidden import moved_by
from calo_core.causal.structure.switches import switch_links
from calo_core.data.dataset import lag_text

NATS = np.log(2)
"""In a bit."""
SHARED = 0.5
SLOW = "{name} has a reading only every {period}, and the link acts within that time."


def draw_links(evidence: Evidence, method: AdjustingMethod, progress: Progress) -> Links:
    series, tests, skeleton, present = (
        evidence.series,
        evidence.tests,
        evidence.skeleton,
        evidence.present,
    )
    count = np.count_nonzero(~series.hidden)
    seen = np.s_[:count, :count]
    lagged, at_once = np.maximum(tests.information, 0), skeleton.information * present
    lags = np.where(at_once > lagged, 0, tests.lag)
    plain = np.minimum(tests.log_p(), np.where(present, skeleton.log_p(), 0))

    clear = clear_links(tests, evidence.allowed)
    strength = correlation_of(lagged * clear + at_once)
    echoes = find_echoes(series, strength, np.where(clear, lags, 0), tests.lag, skeleton.together)
    echo, same_step_echo = echoes.size, skeleton.echo()
    if "echoes" in method.skip:
        echo = same_step_echo = 0 * echo
    by_past = tests.log_p(information_of(echo))
    if (first := evidence.without_drivers) and "echoes" not in method.skip:
        # An estimated driver is imperfect too, so a link must also show without it.
        together = first[1].together
        by_past[seen] = np.maximum(
            by_past[seen], first[0].log_p(information_of(ec.TOGETHER * together))
        )
        same_step_echo[seen] = np.maximum(same_step_echo[seen], SHARED * together)
    by_present = np.where(present, skeleton.log_p(same_step_echo), 0)
    log_p = np.minimum(by_past, by_present)
    lags = np.where(
        by_present < -10,
        np.where(by_past < -5, lags, 0),
        np.where(by_past < by_present, tests.lag, lags),
    )

    # An echo keeps only the odds that it has beyond its allowance.
    past_odds = link_odds(tests.log_factor + RANK * (tests.log_p() - by_past))
    tie = (
        skeleton.samples * np.maximum(skeleton.partial - same_step_echo, 0) ** 2 / 2
        - OCCAM
        - np.log(count)
        - TIE
    )
    chance = log_expit(tie) + log_expit(evidence.orientation.support.clip(-30, 30))
    present_odds = chance - np.log(-np.expm1(np.minimum(chance, -1e-15)))
    links = Links(
        scores=np.maximum(lagged + at_once, 1e-12)[seen] / NATS,
        lags=lags[seen],
        lag_profiles=(tests.profile / (2 * NATS * tests.samples[..., None]))[seen],
        p_values=np.exp(log_p[seen]),
        n_samples=int(
            np.count_nonzero(
                series.rows(tests.profile.shape[2]) & series.observed[:count].any(axis=0)
            )
        ),
        signs=np.where(lags == 0, np.sign(skeleton.correlation), tests.sign)[seen],
        log_odds=np.logaddexp(past_odds, present_odds)[seen],
        same_step=at_once[seen] / NATS,
        detectable=_detectable(evidence, method.alpha)[seen],
        unoriented=dict(evidence.orientation.reasons),
    )
    plain = np.exp(plain[seen])
    if np.count_nonzero(series.on_off) > 1:
        links = _with_switches(links, evidence, method, progress)
        plain = np.where(np.outer(series.on_off, series.on_off)[seen], links.p_values, plain)

    allowed = evidence.allowed[seen]
    passes, seems = (
        q_values(np.where(allowed, each, np.nan)) <= method.alpha
        for each in (links.p_values, plain)
    )
    for source, target in np.argwhere(passes & ~passes.T & (links.lags < series.periods[:count])):
        if links.lags[source, target] and allowed[target, source]:
            signal = series.signals[target]
            reason = SLOW.format(name=signal.name, period=lag_text(signal.period, None))
            links.unoriented[min(source, target), max(source, target)] = reason
    lines = np.zeros(passes.shape, bool)
    for pair in list(links.unoriented):
        lines[pair] = lines[pair[::-1]] = passes[pair] or passes[pair[::-1]]
    set_aside = np.argwhere(seems & ~passes & ~lines & (echo[seen] > 0)).tolist()
    model = _model(evidence, links, passes | method.required(series)[seen], lines)
    return replace(
        links,
        echoes={(s, t): echoes.reason(series, s, t) for s, t in set_aside},
        hidden_drivers=[moved_by(model.terms, row) for row in np.flatnonzero(series.hidden)],
        model=model,
    )


RANK, TIE = 0.75, 3


def _with_switches(
    links: Links, evidence: Evidence, method: AdjustingMethod, progress: Progress
) -> Links:
    """Pairs of on/off signals take the verdict of their own test."""
    series = evidence.series
    rows = np.flatnonzero(series.on_off)
    among, same_step = np.ix_(rows, rows), "same_step" not in method.skip
    found = switch_links(
        series.without(~series.on_off), evidence.allowed[among], method.max_lag, same_step, progress
    )
    # Two alarms on one measured quantity follow each other, but not given that quantity.
    driven = clear_links(evidence.tests, evidence.allowed)[~series.on_off][:, rows].any(axis=0)
    log_p = np.maximum(
        found.log_p, np.where(driven & (found.lag > 0), evidence.tests.log_p()[among], -np.inf)
    )
    bits, lags = found.information / NATS, found.lag.astype(int)
    longer = int(lags.max()) + 1 - links.lag_profiles.shape[2]
    profiles = np.pad(
        links.lag_profiles, ((0, 0), (0, 0), (0, 0 if method.max_lag else max(longer, 0)))
    )
    profiles[among] = bits[..., None] * (lags[..., None] == np.arange(1, profiles.shape[2] + 1))
    for values, new in (
        (links.scores, np.maximum(bits, 1e-12)),
        (links.lags, np.where(found.log_p < 0, lags, links.lags[among])),
        (links.p_values, np.exp(log_p)),
        (links.signs, found.sign),
        (links.log_odds, np.where(log_p < 0, -log_p, np.minimum(links.log_odds[among], 0))),
        (links.same_step, bits * (lags == 0)),
    ):
        values[among] = new
    links.unoriented.update({(rows[i], rows[j]): why for (i, j), why in found.unoriented.items()})
    return replace(links, lag_profiles=profiles)


def _detectable(evidence: Evidence, alpha: float) -> np.ndarray:
    """In bits: (z of the threshold + z of 80% power)^2 / 2n, for a lone linear link at lag 1."""
    weight = np.exp(evidence.lagged.sparse.fixed.log_weights(terms_of(0, LINE, 0, 1)))
    z = ndtri(0.8) - ndtri(alpha * weight / max(evidence.allowed.sum(), 1) / 2)
    return z**2 * evidence.tests.ratio / (2 * NATS * evidence.tests.samples)


def _model(evidence: Evidence, links: Links, linked: np.ndarray, lines: np.ndarray) -> Model:
    """Each signal's own past, the hidden drivers, and the terms of the links that were drawn."""
    series, count = evidence.series, len(linked)
    kept = series.siblings | series.hidden[:, None]
    kept[:count, :count] |= linked | lines
    first = evidence.lagged.sparse.fits
    # A line's present cannot be a term, so its ends need the lagged terms that stand for it.
    terms = np.vstack(
        [fit.chosen for fit in evidence.fits.values()]
        + [first[target].chosen for target in np.flatnonzero(lines.any(axis=0))]
    )
    sources = owners(terms)
    terms = terms[((sources < 0) | kept[sources, terms[:, TARGET, None]]).all(axis=1)]
    terms = terms[
        (terms[:, LAG] > 0) | evidence.orientation.arrows[terms[:, SOURCE], terms[:, TARGET]]
    ]
    has_terms, sources = np.zeros(kept.shape, bool), owners(terms)
    for side in sources.T:
        has_terms[side[side >= 0], terms[side >= 0, TARGET]] = True
    sources, targets = np.nonzero(linked & ~lines & ~has_terms[:count, :count])
    lags = np.maximum(links.lags[sources, targets], 1)
    return Model(series, distinct(np.vstack([terms, terms_of(targets, LINE, sources, lags)])))
