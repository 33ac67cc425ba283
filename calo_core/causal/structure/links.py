"""From the evidence to the links: what is left of each pair once its echoes are allowed for."""

from typing import Any

import numpy as np
from scipy.special import log_expit, ndtri

from calo_core.base.progress import Progress
from calo_core.causal.inference.echoes import DRIVEN, TOGETHER, Echoes, information_of
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.method import AdjustingMethod, Links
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
from calo_core.causal.structure.evidence import Evidence, clear_links, echoes_of
from calo_core.causal.structure.hidden import moved_by
from calo_core.causal.structure.switches import switch_links
from calo_core.data.dataset import lag_text

NATS = np.log(2)
"""In a bit."""
SHARED = 0.5
"""The share of two signals' correlation that an estimated driver may fail to take out."""
ECHO_DEMOTION = 0.75
"""How much of what its echo takes from a pair's test is taken from its odds. At 1, true links
among echoes rank below pairs that show nothing."""
LOG_ODDS_OF_PRESENT = -3
"""Of a link within one step, against a lagged one."""
SLOW = "{name} has a reading only every {period}, and the link acts within that time."


def draw_links(evidence: Evidence, method: AdjustingMethod, progress: Progress) -> Links:
    series, tests, skeleton = evidence.series, evidence.tests, evidence.skeleton
    count, present = int(np.count_nonzero(~series.hidden)), evidence.present
    seen = np.s_[:count, :count]
    echoes = echoes_of(series, tests, skeleton, present, evidence.allowed)
    by_past, by_present, same_step_echo = _beyond_echoes(evidence, echoes, "echoes" in method.skip)
    lagged, at_once = np.maximum(tests.information, 0), skeleton.information * present
    # The surer of the two parts gives the delay; where both are sure, the stronger.
    both = np.maximum(by_past, by_present) < np.log(method.alpha / count)
    lags = np.where(np.where(both, at_once > lagged, by_present < by_past), 0, tests.lag)
    log_p = np.minimum(by_past, by_present)
    if present.any() and not evidence.without_drivers:
        # A source's present stands in for its past, so what that showed alone counts too.
        alone = evidence.lagged.tests.log_p(information_of(echoes.size))
        np.minimum(log_p, alone, out=log_p, where=present)
    found = {
        "scores": np.maximum(lagged + at_once, 1e-12) / NATS,
        "lags": lags,
        "p_values": np.exp(log_p),
        "signs": np.where(lags == 0, _present_signs(evidence), tests.sign),
        "log_odds": _log_odds(evidence, by_past, same_step_echo),
        "same_step": at_once / NATS,
        "lag_profiles": tests.profile / (2 * NATS * tests.samples[..., None]),
        "detectable": _detectable(evidence, method.alpha),
        "plain": np.exp(np.minimum(tests.log_p(), np.where(present, skeleton.log_p(), 0))),
    }
    unoriented = dict(evidence.orientation.reasons)
    if evidence.allowed[np.ix_(series.on_off, series.on_off)].any():
        unoriented |= _time_switches(found, evidence, method, progress)
        echoes.kind[np.ix_(series.on_off, series.on_off)] = 0
    matrices: dict[str, Any] = {name: values[seen] for name, values in found.items()}

    allowed, lags = evidence.allowed[seen], matrices["lags"]
    passes, seems = (
        q_values(np.where(allowed, each, np.nan)) <= method.alpha
        for each in (matrices["p_values"], matrices.pop("plain"))
    )
    too_quick = passes & ~passes.T & allowed.T & (lags > 0) & (lags < series.periods[:count])
    for source, target in np.argwhere(too_quick & ~method.required(series)[seen]).tolist():
        name, period = series.named([target]), lag_text(series.periods[target], None)
        unoriented[min(source, target), max(source, target)] = SLOW.format(name=name, period=period)
    lines = np.zeros(passes.shape, bool)
    for pair in unoriented:
        lines[pair] = lines[pair[::-1]] = passes[pair] or passes[pair[::-1]]
    model = _model(evidence, lags, passes | method.required(series)[seen], lines)
    usable = series.rows(tests.profile.shape[2]) & series.observed[:count].any(axis=0)
    set_aside = np.argwhere(seems & ~passes & ~lines).tolist()
    return Links(
        **matrices,
        n_samples=int(np.count_nonzero(usable)),
        unoriented=unoriented,
        echoes={(s, t): echoes.reason(series, s, t) for s, t in set_aside},
        hidden_drivers=[moved_by(model.terms, row) for row in np.flatnonzero(series.hidden)],
        model=model,
    )


def _beyond_echoes(evidence: Evidence, echoes: Echoes, skip: bool) -> tuple[np.ndarray, ...]:
    """Log p-values of each pair's past and of its present; and the echo within one step."""
    tests, skeleton = evidence.tests, evidence.skeleton
    by_past = tests.log_p(0.0 if skip else information_of(echoes.size))
    same_step_echo = skeleton.echo() * (not skip)
    if evidence.without_drivers and not skip:
        # An estimated driver is imperfect too, so a link must also show without it.
        first, together = evidence.without_drivers[0], evidence.without_drivers[1].together
        seen = np.s_[: len(together), : len(together)]
        without = first.log_p(information_of(TOGETHER * together))
        echoes.kind[seen][without > by_past[seen]] = DRIVEN
        by_past[seen] = np.maximum(by_past[seen], without)
        same_step_echo[seen] = np.maximum(same_step_echo[seen], SHARED * together)
    return by_past, np.where(evidence.present, skeleton.log_p(same_step_echo), 0), same_step_echo


def _present_signs(evidence: Evidence) -> np.ndarray:
    """Those of the coefficients, which a target's other parents can turn against a correlation."""
    signs = np.sign(evidence.skeleton.correlation)
    for target in np.flatnonzero(evidence.orientation.arrows.any(axis=0)).tolist():
        fit = evidence.fits[target]
        now = fit.chosen[:, LAG] == 0
        signs[fit.chosen[now, SOURCE], target] = np.sign(fit.selection.coefficients[now])
    return signs


def _log_odds(evidence: Evidence, by_past: np.ndarray, same_step_echo: np.ndarray) -> np.ndarray:
    """Of a lagged link, plus those of a link within one step that points this way."""
    tests, skeleton = evidence.tests, evidence.skeleton
    past = link_odds(tests.log_factor + ECHO_DEMOTION * (tests.log_p() - by_past))
    factor = skeleton.samples * np.maximum(skeleton.partial - same_step_echo, 0) ** 2 / 2 - OCCAM
    chance = log_expit(factor - np.log(len(past)) + LOG_ODDS_OF_PRESENT)
    chance += log_expit(evidence.orientation.support.clip(-30, 30))
    return np.logaddexp(past, chance - np.log(-np.expm1(np.minimum(chance, -1e-15))))


def _time_switches(
    found: dict[str, np.ndarray], evidence: Evidence, method: AdjustingMethod, progress: Progress
) -> dict[tuple[int, int], str]:
    """Put the verdicts on pairs of on/off signals into `found`. Returns those without direction."""
    series, rows = evidence.series, np.flatnonzero(evidence.series.on_off)
    among, same_step = np.ix_(rows, rows), "same_step" not in method.skip
    timed = switch_links(
        series.without(~series.on_off), evidence.allowed[among], method.max_lag, same_step, progress
    )
    # Two alarms on one measured quantity follow each other, but not given that quantity.
    driven = clear_links(evidence.tests, evidence.allowed)[~series.on_off][:, rows].any(axis=0)
    given = np.where(driven & (timed.lag > 0), evidence.tests.log_p()[among], -np.inf)
    log_p, bits = np.maximum(timed.log_p, given), timed.information / NATS
    longer = 0 if method.max_lag else int(timed.lag.max()) + 1 - found["lag_profiles"].shape[2]
    found["lag_profiles"] = np.pad(found["lag_profiles"], ((0, 0), (0, 0), (0, max(longer, 0))))
    lags = np.arange(1, found["lag_profiles"].shape[2] + 1)
    verdicts = {
        "scores": np.maximum(bits, 1e-12),
        "lags": np.where(timed.log_p < 0, timed.lag, found["lags"][among]),
        "p_values": np.exp(log_p * ~(timed.faint & ("echoes" not in method.skip))),
        "plain": np.exp(log_p),
        "signs": timed.sign,
        "log_odds": np.where(log_p < 0, -log_p, np.minimum(found["log_odds"][among], 0)),
        "same_step": bits * (timed.lag == 0),
        "lag_profiles": bits[..., None] * (timed.lag[..., None] == lags),
    }
    for name, values in verdicts.items():
        found[name][among] = values
    return {(rows[i], rows[j]): reason for (i, j), reason in timed.unoriented.items()}


def _detectable(evidence: Evidence, alpha: float) -> np.ndarray:
    """In bits: (z of the threshold + z of 80% power)^2 / 2n, for a lone linear link at lag 1."""
    weight = np.exp(evidence.lagged.sparse.fixed.log_weights(terms_of(0, LINE, 0, 1)))
    z = ndtri(0.8) - ndtri(alpha * weight / max(evidence.allowed.sum(), 1) / 2)
    return z**2 * evidence.tests.ratio / (2 * NATS * evidence.tests.samples)


def _model(evidence: Evidence, lags: np.ndarray, linked: np.ndarray, lines: np.ndarray) -> Model:
    """Each signal's own past, the hidden drivers, and the terms of the links that were drawn."""
    series, count = evidence.series, len(linked)
    kept = series.siblings | (
        series.hidden[:, None] & clear_links(evidence.tests, evidence.allowed)
    )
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
    lags = np.maximum(lags[sources, targets], 1)
    return Model(series, distinct(np.vstack([terms, terms_of(targets, LINE, sources, lags)])))
