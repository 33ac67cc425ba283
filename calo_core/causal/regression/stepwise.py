"""Choosing the terms that predict one target, on a Gram matrix, with the sweep operator.

The search minimises n log(RSS) plus the chosen terms' penalties, by adding, dropping and swapping
one term at a time. A term's likelihood-ratio statistic, n log(RSS without it / RSS with it), is
about chi-squared under no effect, and is 2 n times a conditional mutual information in nats.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import njit

from calo_core.base.parallel import job_map
from calo_core.base.progress import Progress

Result = TypeVar("Result")

MOST_TERMS = 40
_SECONDS_A_NUMBER = 3e-9
_COLLINEAR = 1e-10
EXACT = 1e-11

_kernel = njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


class Selection(NamedTuple):
    chosen: np.ndarray
    """The terms in the model."""
    coefficients: np.ndarray
    inverse: np.ndarray
    """Of the chosen terms' Gram matrix."""
    drop_one: np.ndarray
    """Per chosen term, the statistic that would be lost with it."""
    statistics: np.ndarray
    """(terms, 2): each term's statistic over the best model without its first, or second, channel.
    It carries the sign of the term's effect."""
    joint: np.ndarray
    """Per channel, the statistic of all its chosen terms over the best model without it."""
    substitutes: np.ndarray
    """Mask of the terms that enter when a channel is left out."""
    rss: float
    """The residual sum of squares."""


class Candidates(NamedTuple):
    """Terms as sums of a Gram matrix's columns: j weighs column taps[w, j] by weights[w, j]."""

    gram: np.ndarray
    taps: np.ndarray
    weights: np.ndarray
    variances: np.ndarray

    @classmethod
    def plain(cls, gram: np.ndarray, size: int) -> "Candidates":
        """The first `size` columns as they are."""
        return cls(gram, np.arange(size)[None], np.ones((1, size)), gram.diagonal()[:size].copy())


def select(
    candidates: Candidates,
    target: int,
    penalties: np.ndarray,
    owners: np.ndarray,
    channels: int,
    samples: float,
    *,
    start: int = 0,
    most: int = MOST_TERMS,
) -> Selection:
    """Choose terms for the Gram matrix's column `target`.

    `owners` is (terms, 2): the channels that a term is evidence for, or -1. A term of negative
    penalty is always taken. The search begins with the first `start` terms in the model.
    """
    size, most = len(penalties), max(2, min(most, int(samples) // 5))
    # Leaving a channel out lets others in, and then puts its own terms back.
    room = 2 * most + 2
    state = np.empty((2, room + 2, size + 1 + room))
    chosen, drop_one = np.zeros((2, room), np.int64), np.zeros(room)
    statistics, joint, substitutes = np.zeros((size, 2)), np.zeros(channels), np.zeros(size, bool)
    # On the scale of the RSS, a penalty is a factor.
    factors = np.exp(np.maximum(np.minimum(penalties / max(samples - 3, 1), 60), -5))
    work, found = (
        (state, chosen, np.zeros((3, size + 1))),
        (drop_one, statistics, joint, substitutes),
    )
    count = _search(
        tuple(candidates), target, factors, owners, float(samples), most, start, work, found
    )
    solved = state[0, 2 : 2 + count, size : size + 1 + count]
    return Selection(
        chosen[0, :count],
        solved[:, 0].copy(),
        solved[:, 1:].copy(),
        drop_one[:count],
        statistics,
        joint,
        substitutes,
        state[0, 1, size],
    )


def for_each(
    work: Callable[[int], Result], targets: Sequence[int], size: int, progress: Progress, step: str
) -> list[Result]:
    """Work on every target, where each passes over about `size` numbers."""
    return job_map(work, targets, size * _SECONDS_A_NUMBER, progress, step)


# A state has a column for each term, one for the target, then the chosen terms' inverse Gram.
# Row 0 is what remains of each variance, row 1 of each covariance with the target, and row 2 + i
# holds the coefficients on the i-th chosen term.


@_kernel
def _search(
    candidates: tuple,
    target: int,
    factors: np.ndarray,
    owners: np.ndarray,
    n_rows: float,
    most: int,
    start: int,
    work: tuple,
    found: tuple,
) -> np.int64:
    """The caller makes the arrays of `work` and `found`: numba is slow to compile that."""
    gram, taps, weights, variances = candidates
    states, picks, scratch = work
    drop_one, statistics, joint, substitutes = found
    state, trial, chosen, tried = states[0], states[1], picks[0], picks[1]
    floors, allowed, size = scratch[1], scratch[2], len(factors)
    given = gram, target, taps, weights, scratch[0]
    for j in range(size):
        state[0, j], state[1, j], state[2, j] = variances[j], 0.0, 0.0
        floors[j] = _COLLINEAR * variances[j] + 1e-12 * n_rows
        allowed[j] = factors[j]
        for a in range(len(taps)):
            state[1, j] += weights[a, j] * gram[target, taps[a, j]]
    state[0, size] = state[2, size] = 0.0
    state[1, size] = gram[target, target]
    floors[size] = exact = EXACT * max(state[1, size], n_rows, 1.0)

    # Add while it pays; then offer each term's place to the best other term, or to none.
    none: Any = np.int64(0)
    count = settled = turn = none
    for term in range(start):
        if count < most and state[0, term] > 1e3 * floors[term]:
            count = _add(given, state, chosen, count, term)
    for _ in range(12 * most):
        slot = none - 1 if settled == 0 else turn % count
        term = _best(state, slot, allowed, floors, count < most or slot >= 0)
        if slot >= 0:
            turn += 1
        if term == (chosen[slot] if slot >= 0 else -1):
            settled += 1
            if settled > count:
                break
            continue
        settled = none
        if slot >= 0:
            count = _remove(state, chosen, count, slot, size)
        if term >= 0:
            count = _add(given, state, chosen, count, term)

    rss = max(state[1, size], 0.0) + exact
    for i in range(count):
        lost = state[2 + i, size] ** 2 / state[2 + i, size + 1 + i]
        drop_one[i] = (n_rows - count - 1.5) * np.log(1 + max(lost, 0.0) / rss)
    _statistics(state, none - 1, owners, floors, n_rows - count - 2.5, 1.0, statistics)

    for channel in range(len(joint)):
        terms = 0
        for i in range(count):
            terms += owners[chosen[i], 0] == channel or owners[chosen[i], 1] == channel
        if terms == 0:
            continue
        for i in range(count + 2):
            for j in range(size + 1 + count):
                trial[i, j] = state[i, j]
        for i in range(count):
            tried[i] = chosen[i]
        for j in range(size):
            banned = owners[j, 0] == channel or owners[j, 1] == channel
            allowed[j] = 1e30 if banned else factors[j]
        kept = count
        for i in range(count - 1, -1, -1):
            if allowed[tried[i]] == 1e30:
                kept = _remove(trial, tried, kept, i, size)
        # Others may now do this channel's work. Only what they cannot do counts for it.
        for _ in range(min(terms + 2, most)):
            term = _best(trial, none - 1, allowed, floors, kept <= count + 1)
            if term < 0:
                break
            substitutes[term] = True
            kept = _add(given, trial, tried, kept, term)
        # Terms that pay their way only thanks to this channel are charged to it.
        before, charge = max(trial[1, size], 0.0) + exact, 1.0
        for i in range(kept):
            lost = trial[2 + i, size] ** 2 / trial[2 + i, size + 1 + i]
            charge *= max(factors[tried[i]] / (1 + max(lost, 0.0) / before), 1.0)
        _statistics(trial, channel, owners, floors, n_rows - kept - 2.5, charge, statistics)
        for i in range(count):
            if allowed[chosen[i]] == 1e30 and trial[0, chosen[i]] > floors[chosen[i]]:
                kept = _add(given, trial, tried, kept, chosen[i])
        after = max(trial[1, size], 0.0) + exact
        joint[channel] = (n_rows - kept + terms / 2 - 2) * np.log(max(before / after / charge, 1.0))
    return count


@_kernel
def _best(state: np.ndarray, slot: int, factors: np.ndarray, floors: np.ndarray, room: bool) -> int:
    """The term that best fills a new place or, for `slot` >= 0, that term's place; -1 for none."""
    size = len(factors) - 1
    own = state[2 + max(slot, 0)]
    share = 1 / own[size + 1 + slot] if slot >= 0 else 0.0
    rss = max(state[1, size] + own[size] ** 2 * share, 0.0)
    best, lowest = -1, rss + floors[size]
    for j in range(size if room else 0):
        variance = state[0, j] + own[j] ** 2 * share
        covariance = state[1, j] + own[j] * own[size] * share
        loss = (max(rss - covariance**2 / max(variance, floors[j]), 0) + floors[size]) * factors[j]
        if loss < lowest and variance > floors[j]:
            best, lowest = j, loss * (1 - 1e-9)
    return best


@_kernel
def _add(given: tuple, state: np.ndarray, chosen: np.ndarray, count: int, term: int) -> int:
    gram, target, taps, weights, row = given
    size = len(row) - 1
    for j in range(size + 1):
        row[j] = 0.0
    for a in range(len(taps)):
        weight, products = weights[a, term], gram[taps[a, term]]
        if weight != 0:
            row[size] += weight * products[target]
            for b in range(len(taps)):
                for j in range(size):
                    row[j] += weight * weights[b, j] * products[np.uint64(taps[b, j])]
    new = state[2 + count]
    for j in range(size + 1):
        new[j] = row[j]
    for i in range(count):
        old, overlap = state[2 + i], row[chosen[i]]
        for j in range(size + 1):
            new[j] -= overlap * old[j]
    variance, covariance = state[0, term], state[1, term]
    for i in range(count):
        new[size + 1 + i] = -state[2 + i, term]
        state[2 + i, size + 1 + count] = 0.0
    new[size + 1 + count] = 1.0
    for j in range(size + 2 + count):
        new[j] /= variance
    for j in range(size + 1):
        state[0, j] -= variance * new[j] ** 2
        state[1, j] -= covariance * new[j]
    for i in range(count):
        old, overlap = state[2 + i], state[2 + i, term]
        for j in range(size + 2 + count):
            old[j] -= overlap * new[j]
    state[0, term] = 0.0
    chosen[count] = term
    return count + 1


@_kernel
def _remove(state: np.ndarray, chosen: np.ndarray, count: int, slot: int, size: int) -> int:
    gone, last = state[2 + slot], count - 1
    share = 1 / gone[size + 1 + slot]
    for j in range(size + 1):
        state[0, j] += gone[j] ** 2 * share
        state[1, j] += gone[j] * gone[size] * share
    for i in range(count):
        if i != slot:
            old = state[2 + i]
            overlap = old[size + 1 + slot] * share
            for j in range(size + 1 + count):
                old[j] -= overlap * gone[j]
    for j in range(size + 1 + count):
        gone[j] = state[2 + last, j]
    for i in range(last):
        state[2 + i, size + 1 + slot] = state[2 + i, size + 1 + last]
    chosen[slot] = chosen[last]
    return last


@_kernel
def _statistics(
    state: np.ndarray,
    channel: int,
    owners: np.ndarray,
    floors: np.ndarray,
    freedom: float,
    charge: float,
    statistics: np.ndarray,
) -> None:
    """Write the statistics of one channel's terms or, for -1, of all terms."""
    size = len(statistics)
    rss = max(state[1, size], 0.0)
    for j in range(size):
        for side in range(2):
            if owners[j, side] == channel or (channel < 0):
                statistics[j, side] = 0.0
                if owners[j, side] >= 0 and state[0, j] > floors[j]:
                    after = max(rss - state[1, j] ** 2 / state[0, j], 0.0) + floors[size]
                    statistic = freedom * np.log(max((rss + floors[size]) / after / charge, 1.0))
                    statistics[j, side] = statistic if state[1, j] > 0 else -statistic
