"""SAT's stages after the start: following the delays that move, and testing again at them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from calo_core.base.progress import Progress
from calo_core.causal.inference.pair_tests import refitted_tests
from calo_core.causal.inference.skeleton import find_skeleton
from calo_core.causal.regression.basis import LINE, SOURCE, terms_of
from calo_core.causal.regression.priors import OCCAM
from calo_core.causal.regression.refit import Fit, refit
from calo_core.causal.regression.robust_variance import robust_statistic, robust_terms
from calo_core.causal.structure.evidence import Evidence
from calo_core.causal.structure.views import View
from calo_core.sat.delays import design_of, source_of, without
from calo_core.sat.temporal_attention import (
    BOTH_SIDES,
    Design,
    Head,
    Source,
    first_guess,
    persistence,
)
from calo_core.sat.training import train

_ROUNDS, _TRIED = 3, 3
"""Each round offers a target this many new sources, as its noise falls with every head."""
_STEP = "Following each delay"

Heads = dict[int, dict[int, Head]]
"""By target and then source."""


@dataclass(frozen=True, eq=False)
class Search:
    """For the links whose delay moves. Each head is trained and tested given the others."""

    start: View
    max_lag: int
    nonlinear: bool
    device: torch.device
    heads: Heads = field(default_factory=dict)

    def run(self, progress: Progress) -> Heads:
        series, residuals = self.start.series, self.start.lagged.residuals.copy()
        # On/off targets have a test of their own.
        allowed = self.start.allowed & np.outer(~series.hidden, ~series.on_off) & (self.max_lag > 1)
        clear = self.start.tests.clear & allowed
        targets = np.flatnonzero(allowed.any(axis=0)).tolist()
        probes = np.vstack([source.features[1:] for source in self._sources])
        # Among more sources, chance reaches higher.
        bar = np.sqrt(2 * np.log(len(allowed))) - 1
        for turn in range(_ROUNDS):
            if not targets:
                break
            scores = persistence(probes, residuals[targets], self.max_lag)
            scores, changed = scores.reshape(len(allowed), -1, len(targets)), []
            for target, table in zip(targets, scores.transpose(2, 0, 1), strict=True):
                progress(1 - 0.5**turn * (1 - targets.index(target) / len(targets) / 2), _STEP)
                best, free = table.max(axis=1), allowed[:, target].copy()
                free[list(self.heads.get(target, {}))] = False
                new = np.flatnonzero(free & ~clear[:, target] & (best > bar))
                # A weak link that switches once shows only by its terms at both lags.
                terms = np.bincount(self._terms(target)[:, SOURCE], minlength=len(best))
                old = np.flatnonzero(free & clear[:, target] & ((best > bar) | (terms > 1)))
                rows = [*old.tolist(), *new[np.argsort(-best[new])[:_TRIED]].tolist()]
                offers = {
                    row: [table[row].argmax() + 1] + [0] * bool(terms[row] or turn) for row in rows
                }
                if self._offer(target, offers):
                    residuals[target] = self._design(target).residuals
                    changed.append(target)
            # Where some delays move, others are likely to: all targets get a closer second look.
            targets, bar = targets if changed and not turn else changed, -np.inf
        return {target: own for target, own in self.heads.items() if own}

    def _offer(self, target: int, offers: dict[int, list[int]]) -> bool:
        """Whether the target's heads change. Each source comes with the features to try first."""
        own = self.heads.setdefault(target, {})
        design, before, sources = self._design(target), set(own), self._sources
        guesses = {row: first_guess(design, sources[row], offers[row]) for row in offers}
        # A head may fail its test only because another is missing, so all are taken on trial.
        for row in sorted(guesses, key=lambda row: -guesses[row].log_ratio):
            guess = guesses[row]
            if set(own) != before and design.of(row).any():
                guess = first_guess(design, sources[row], offers[row])
            if guess.log_ratio > design.bar:
                own[row] = train(design, sources[row], guess.chain, guess.weights, self.device)
                design = self._design(target)
        if set(own) == before:
            return False
        newest = [*own][-1]
        for row in sorted(own, key=lambda row: -own[row].log_odds):
            if row != newest or (len(own) > 1 and not own[row].moves):
                design = self._design(target, row)
                begun = own[row] if own[row].moves else first_guess(design, sources[row])
                own[row] = train(design, sources[row], begun.chain, begun.weights, self.device)
            if not own[row].moves:
                del own[row]
        return set(own) != before

    def _terms(self, target: int) -> np.ndarray:
        return self.start.lagged.sparse.fits[target].chosen

    def _design(self, target: int, left_out: int = -1) -> Design:
        aligned = {row: head.aligned for row, head in self.heads[target].items() if row != left_out}
        return design_of(self.start.series, target, self._terms(target), aligned, self.max_lag)

    @cached_property
    def _sources(self) -> list[Source]:
        series = self.start.series
        return [source_of(series, row, self.nonlinear) for row in range(len(series.signals))]


def realigned(evidence: Evidence, heads: Heads) -> tuple[Evidence, dict[int, np.ndarray]]:
    """The evidence, and the other terms, once each moving source is re-timed to its usual lag.

    That strengthens the true links, and explains away the channels that stood in for them.
    """
    if not heads:
        return evidence, {}
    start = evidence.full
    series, lagged = start.series, start.lagged
    fits: dict[int, Fit] = {}
    residuals, robust = lagged.residuals.copy(), {}
    shares, signs = np.zeros(start.tests.profile.shape), np.zeros(start.allowed.shape)
    for target, own in heads.items():
        values, moving = series.values.copy(), list(own)
        for row, head in own.items():
            shares[row, target] = head.chain.posterior().smoothed().mean(axis=0)
            usual = shares[row, target].argmax() + 1
            values[row] = np.roll(head.aligned / head.aligned.std(), -usual)
            line, curves = head.weights[:2].sum(), head.weights[2:]
            signs[row, target] = np.sign(line) * (line**2 > curves @ curves)
        aligned = terms_of(target, LINE, np.array(moving), shares[moving, target].argmax(1) + 1)
        old, retimed = lagged.sparse.fits[target], replace(series, values=values)
        first = np.vstack([without(old.chosen, moving), aligned])
        fits |= refit(retimed, first, without(old.terms, moving), lagged.sparse.priors.common)
        robust[target] = robust_terms(retimed, target, fits[target], lagged.returns[target])
        residuals[target] = robust[target].residuals

    moves, tests = shares.sum(axis=2) > 0, refitted_tests(lagged.tests, lagged.sparse, fits, robust)
    tests.ratio[moves] *= BOTH_SIDES
    tests.profile[moves] = tests.statistic[moves, None] * shares[moves]
    tests.sign[moves] = signs[moves]
    # The start's Bayes factors are of the sources as they were.
    stale = moves | (start.tests.clear & start.allowed & moves.any(axis=0))
    support = robust_statistic(tests.statistic, tests.samples, tests.ratio) / 2 + tests.log_weight
    tests.log_factor[stale] = (support - OCCAM * tests.terms)[stale]

    # Two targets of one moving source seem linked within a step until it is aligned.
    skeleton = find_skeleton(residuals, start.skeleton.partial > 0, series.independent_share)
    full = replace(start, tests=tests, skeleton=skeleton)
    # The means are of the sources as they were, so they cannot vouch for a link by themselves.
    kept = tests.clear | moves | ~moves.any(axis=0)
    coarse = [replace(view, allowed=view.allowed & kept) for view in evidence.coarse]
    moves = moves[full.seen]
    evidence = replace(
        evidence,
        plain=full if start is evidence.plain else evidence.plain,
        full=full,
        coarse=coarse,
        own=evidence.own.where(moves, full.past),
        has_own=evidence.has_own | moves,
    )
    return evidence, {row: without(fit.chosen, list(heads[row])) for row, fit in fits.items()}
