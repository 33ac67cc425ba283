"""From the evidence to the links: each pair's test, confidence, strength, delay and terms."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from calo_core.causal.graph import SURE, CausalGraph
from calo_core.causal.inference.multiple_testing import harmonic_mean_p, q_values
from calo_core.causal.inference.skeleton import SHARE
from calo_core.causal.method import AdjustingMethod
from calo_core.causal.model import Model
from calo_core.causal.regression.basis import LINE, TARGET, distinct, owners, terms_of
from calo_core.causal.regression.priors import link_odds
from calo_core.causal.regression.robust_variance import PARTS, SHOWN
from calo_core.causal.structure.confidence import Beliefs, beliefs_of
from calo_core.causal.structure.cues import Cues, cues_of
from calo_core.causal.structure.evidence import Evidence
from calo_core.causal.structure.hidden import moved_by
from calo_core.causal.structure.orientation import orient
from calo_core.causal.structure.signs import signs_and_lags
from calo_core.causal.structure.verdicts import LIKELY, decide, why_a_line, why_set_aside
from calo_core.causal.structure.views import Tested

NATS_A_BIT = np.log(2)
COARSE_SHARE = 0.05
"""The share of a pair's error rate that goes to each coarser view. Most links are quick."""
HOPELESS = 0.3
"""The q-value beyond which a pair is spared the cues that cost time. They could not save it."""


class Weighed(NamedTuple):
    evidence: Evidence
    """Given each target's parents within one step."""
    q_values: np.ndarray
    cues: Cues
    beliefs: Beliefs


def pair_p_values(evidence: Evidence, present: np.ndarray | bool = True) -> np.ndarray:
    """That a source tells nothing of a target: not at any scale, nor at once where `present`."""
    plain = evidence.plain
    # The timing of switches reaches far already, and their means are too few to be normal.
    averaged = ~np.outer(plain.series.on_off, plain.series.on_off)
    tests = [evidence.plain_past.log_p, plain.present.log_p * present]
    tests += [view.past.log_p * averaged for view in evidence.coarse]
    shares = [COARSE_SHARE] * len(evidence.coarse)
    p_values = harmonic_mean_p(tests, [1 - SHARE - sum(shares), SHARE, *shares])
    return np.where(plain.allowed, p_values, np.nan)


def weigh(first: Evidence, method: AdjustingMethod) -> Weighed:
    """Twice: the first beliefs say whose present to take in, as in PCMCI+ (Runge 2020)."""
    required = method.required(first.plain.series)
    possible = first.plain.allowed & ~(required.T & ~required)

    def q_of(evidence: Evidence) -> np.ndarray:
        return np.nan_to_num(q_values(pair_p_values(evidence)), nan=1)

    def weighed(evidence: Evidence, q: np.ndarray) -> Weighed:
        cues = cues_of(evidence, orientation, q)
        return Weighed(evidence, q, cues, _knowing(beliefs_of(cues.by_name, cues.trust), possible))

    q = q_of(first)
    orientation = orient(first, np.minimum(q, q.T) < HOPELESS)
    found = weighed(first, q)
    arrows = decide(found.beliefs, q <= method.alpha)[0]
    second = first.given(arrows & ~arrows.T, found.beliefs.confidence > SURE)
    return found if second is first else weighed(second, q_of(second))


def draw_links(evidence: Evidence, method: AdjustingMethod) -> CausalGraph:
    evidence, q, cues, beliefs = weigh(evidence, method)
    series, seen = evidence.series, evidence.full.seen
    required, passes = method.required(series)[seen], q <= method.alpha
    keeps_echoes = "echoes" in method.skip
    arrows, lines = decide(beliefs, passes, 0 if keeps_echoes else LIKELY)
    adjacent = evidence.full.skeleton.adjacent[seen]
    _break_cycles(arrows, lines, adjacent, beliefs, series.siblings[seen].copy())
    # What two signals share within one step belongs to the arrow between them.
    present = adjacent & ~arrows.T
    p_values = pair_p_values(evidence, ~(adjacent & arrows.T & ~arrows))
    passes = q_values(p_values) <= method.alpha
    # An arrow that then just fails its test, while the pair passes the other way, is a line.
    lost = arrows & ~arrows.T & ~passes & passes.T
    arrows, lines = arrows & ~lost, lines | lost | lost.T
    if keeps_echoes:
        arrows |= passes & ~lines
    speaking, at_once = _speaking(evidence, present, method.alpha)
    model = _model(evidence, speaking.lag, (arrows & passes) | required, lines)
    tests = evidence.full.tests
    views = {1: evidence} | {view.scale: view for view in evidence.coarse}
    usable = series.rows(tests.profile.shape[2]) & series.observed[: len(q)].any(axis=0)
    set_aside = map(tuple, np.argwhere(passes & ~arrows & ~lines & ~required).tolist())
    signs, lags = signs_and_lags(model, speaking)
    twins = {
        (s, t): int(tests.twin[s, t])
        for s, t in np.argwhere(arrows & (tests.twin[seen] >= 0)).tolist()
    }
    confidence = beliefs.confidence
    for (source, target), twin in twins.items():
        confidence[[source, twin], target] = confidence[source, target] / 2
    drivers = (moved_by(model.terms, row) for row in np.flatnonzero(series.hidden).tolist())
    return method.graph(
        series,
        np.maximum(speaking.information, 1e-12) / NATS_A_BIT,
        lags,
        lag_profiles=_profiles(evidence, speaking, arrows | lines),
        p_values=p_values,
        n_samples=int(np.count_nonzero(usable)),
        signs=signs,
        model=model,
        confidence=confidence,
        linked=beliefs.linked,
        log_odds=link_odds(tests.log_factor)[seen],
        same_step=at_once / NATS_A_BIT,
        detectable=_detectable(evidence, method.alpha),
        parts=np.count_nonzero(speaking.parts > SHOWN, axis=2),
        divided_into=f"{PARTS} parts",
        scales={
            scale: np.minimum(view.past.log_p, view.present.log_p) < np.log(0.01)
            for scale, view in views.items()
        },
        unoriented={
            (i, j): why_a_line(
                series, cues, (i, j), not (speaking.lag[i, j] and speaking.lag[j, i])
            )
            for i, j in np.argwhere(np.triu(lines)).tolist()
        },
        echoes={(s, t): why_set_aside(series, cues, (s, t), arrows[t, s]) for s, t in set_aside},
        twins=twins,
        hidden_drivers=[[*dict.fromkeys(series.channel_of[moved])] for moved in drivers],
    )


def _knowing(beliefs: Beliefs, possible: np.ndarray) -> Beliefs:
    """A pair that can be linked one way only points that way."""
    either = possible == possible.T
    return beliefs._replace(
        both_ways=np.where(either, beliefs.both_ways, -np.inf),
        forward=np.where(either, beliefs.forward, np.where(possible, np.inf, -np.inf)),
    )


def _break_cycles(
    arrows: np.ndarray,
    lines: np.ndarray,
    adjacent: np.ndarray,
    beliefs: Beliefs,
    reaches: np.ndarray,
) -> None:
    """In place, the least sure arrow of a cycle within one step becomes a line.

    At first each state of a channel `reaches` the others, or it could drive its own driver.
    """
    pairs = np.argwhere(arrows & ~arrows.T & adjacent).tolist()
    for i, j in sorted(pairs, key=lambda pair: -beliefs.forward[*pair]):
        if reaches[j, i]:
            arrows[i, j], lines[i, j], lines[j, i] = False, True, True
        else:
            reaches[reaches[:, i]] |= reaches[j]


def _speaking(evidence: Evidence, present: np.ndarray, alpha: float) -> tuple[Tested, np.ndarray]:
    """The test that gives each pair its delay and sign; and the information within one step.

    That is the finest view in which the pair is clear, unless a surer one has a delay beyond its
    reach. The surer of past and present speaks or, if both are sure, the stronger.
    The information is that of both together.
    """
    past, now, lagged = evidence.past, evidence.present, evidence.past.information
    timed = np.outer(evidence.plain.series.on_off, evidence.plain.series.on_off)
    clear, at_once = np.log(alpha / len(present)), now.information * present
    by_present = np.where(present, now.log_p - np.log(SHARE), 0)
    both = np.maximum(past.log_p, by_present) < clear
    speaking = past.where(np.where(both, at_once > lagged, by_present < past.log_p), now)
    speaking = speaking._replace(information=lagged + at_once)
    reach = evidence.full.tests.profile.shape[2]
    for view in evidence.coarse:
        surer = view.past.log_p - np.log(COARSE_SHARE) < np.minimum(speaking.log_p, clear)
        beyond = view.past.lag - view.scale > np.maximum(reach, speaking.lag)
        speaking = speaking.where(surer & ((speaking.log_p > clear) | beyond) & ~timed, view.past)
    return speaking, np.where(speaking.lag, at_once, np.maximum(at_once, lagged * timed))


def _profiles(evidence: Evidence, speaking: Tested, drawn: np.ndarray) -> np.ndarray:
    """In bits at lags 1, 2, ... A link that switches or means showed stands at its own lag."""
    tests, seen, series = evidence.full.tests, evidence.full.seen, evidence.series
    profiles = tests.profile[seen] / (2 * tests.samples[seen][..., None])
    timed = np.outer(series.on_off, series.on_off)[seen]
    profiles[timed] = 0
    own = np.nonzero((timed | (speaking.lag != evidence.past.lag)) & drawn & (speaking.lag > 0))
    longer = speaking.lag[own].max(initial=0) + 1 - profiles.shape[2]
    if longer > 1:
        profiles = np.pad(profiles, ((0, 0), (0, 0), (0, longer)))
    profiles[*own, speaking.lag[own] - 1] = speaking.information[own]
    return profiles / NATS_A_BIT


def _detectable(evidence: Evidence, alpha: float) -> np.ndarray:
    """In bits: (z of the threshold + z of 80% power)^2 / 2n, for a lone linear link at lag 1."""
    weight = np.exp(evidence.full.lagged.sparse.fixed.log_weights(terms_of(0, LINE, 0, 1)))
    z = ndtri(0.8) - ndtri(alpha * weight / max(evidence.full.allowed.sum(), 1) / 2)
    tests = evidence.full.tests
    return (z**2 * tests.ratio / (2 * NATS_A_BIT * tests.samples))[evidence.full.seen]


def _model(evidence: Evidence, lags: np.ndarray, arrows: np.ndarray, lines: np.ndarray) -> Model:
    """Each signal's own past, the hidden drivers, and the terms of the links that were drawn."""
    series, seen, first = evidence.series, evidence.full.seen, evidence.full.lagged.sparse.fits
    kept = series.hidden[:, None] & evidence.full.tests.clear & evidence.full.allowed
    kept |= series.siblings
    kept[seen] |= arrows | lines
    present = np.zeros_like(kept)
    present[seen] = evidence.full.skeleton.adjacent[seen] & arrows & ~arrows.T & ~lines
    fits = first | evidence.full.lagged.with_present(present)
    terms = np.vstack([fit.chosen for fit in fits.values()])
    sources = owners(terms)
    terms = terms[((sources < 0) | kept[sources, terms[:, TARGET, None]]).all(axis=1)]
    has_terms = np.zeros(kept.shape, bool)
    for side in owners(terms).T:
        has_terms[side[side >= 0], terms[side >= 0, TARGET]] = True
    sources, targets = np.nonzero(arrows & ~lines & ~has_terms[seen])
    lags = np.maximum(lags[sources, targets], 1)
    return Model(series, distinct(np.vstack([terms, terms_of(targets, LINE, sources, lags)])))
