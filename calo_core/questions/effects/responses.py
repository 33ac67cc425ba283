"""`effects`: what a push on one channel does to the others, in their own units."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
from scipy.special import ndtri

from calo_core.base.errors import CaloError, members_of, require_count
from calo_core.base.names import channel_label
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent, within
from calo_core.causal import variants
from calo_core.causal.discovery import modelled
from calo_core.causal.graph import CausalGraph
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import LAG, LINE, terms_of
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.loading import load
from calo_core.data.wording import listed
from calo_core.questions.effects.dynamics import LONGEST_RUN, SHORTEST_RUN, is_plain, longest_run
from calo_core.questions.effects.push import Push
from calo_core.questions.effects.result import (
    FADED,
    Effects,
    signal_named,
    spread_of,
    spreads_of,
)
from calo_core.questions.effects.weak_links import allowed_links, with_weak_links
from calo_core.questions.switches import switching_once

_VAST = 6
"""In deviations of the target, for a usual move of the source: nearly all the target's values."""
_LOOKS = 3
"""A response is smooth, so its steps amount to about this many tests."""
_MISSED = 0.01
"""The chance that errors go together by so much in some pair, where nothing links them."""
_CURVED = (
    "The response depends on the state of the system. This is its mean over the recording, and a "
    "push of another size need not act in proportion."
)
_TOGETHER = 0.2
"""A correlation of residuals at which a VAR's silence on one step is worth saying."""


def effects(
    data: Any,
    graph: CausalGraph,
    source: str,
    horizon: int | None = None,
    *,
    size: float = 1.0,
    lasting: bool = False,
    order: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Effects:
    """What a push on `source` does to each channel, through all paths, with 95% intervals.

    Args:
        data: What `graph` was found from.
        graph: As `discover` returns it.
        source: A channel or, for one with states in words, a state such as "wind = NW".
        horizon: The last step. None follows the response until it has run its course.
        size: Of the push, in the source's unit.
        lasting: Whether the source is held that much higher from step 0 on. Otherwise it is
            pushed once, and then follows its own dynamics.
        order: All channels, such that within one step none moves an earlier one. It settles the
            undirected links and, for "var", gives the responses of a Cholesky ordering.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    data = load(data)
    if not isinstance(size, Real) or not np.isfinite(size) or size == 0:
        raise CaloError(f"The size of a push must be a number other than 0, not {size!r}.")
    if horizon is not None:
        require_count("horizon", horizon, 0)
        if horizon > LONGEST_RUN:
            raise CaloError(f"The horizon can be {LONGEST_RUN:,} steps at most.")
    with one_blas_thread():
        graph, model, notes = modelled(data, graph)
        row = signal_named(model.series, source, data.channels)
        progress(0, "Following the push")
        models, lines = models_for(graph, model, row, order)
        last = _horizon(models[0], row, size, lasting) if horizon is None else horizon
        textbook, doubted = METHODS[graph.method].textbook, []
        linked = sorted({signal for each in models for signal in variants.reached(each, row)})
        curved = not is_plain(models[0], linked)
        drawn = [variants.wiring(each.terms, len(each.series.signals)) for each in models]
        if not textbook:
            trended = filter(None, (variants.with_trend(each, graph) for each in models))
            doubted = [with_weak_links(each, graph, row) for each in trended]
            models = [with_weak_links(each, graph, row) for each in models]
        pushes = [Push(each, row, size, lasting, last + 1, textbook) for each in models]
        wider = [
            *pushes,
            *(Push(each, row, size, lasting, last + 1, states=256) for each in doubted),
        ]
        rng, bounds, late = np.random.default_rng(graph.seed), [], within(progress, 0.5, 1)
        for push in wider:
            progress((len(bounds) + 1) / (len(wider) + 1), "Working out the intervals")
            exact = textbook and push.is_plain and push.model.is_full
            bounds.append(push.asymptotic_interval(late) if exact else push.interval(rng))
    series, seen = model.series, ~model.series.hidden
    responses = np.array([push.response()[seen] for push in pushes])
    ends = np.concatenate(bounds)[:, seen]
    targets = [signal.name for signal in series.signals if signal.channel]
    usual = spreads_of(series)[seen] * abs(size) / _usual_move(model, row)
    if (lost := _lost_at(responses.mean(axis=0), ends, usual)) is not None:
        notes.append(
            f"After {lag_text(lost, data.step)}, a response or its interval outgrows its channel's "
            "whole spread. The model is unstable, or the data can't tell what follows."
        )
        if horizon is None:
            kept = max(lost, SHORTEST_RUN) + 1
            responses, ends = responses[..., :kept], ends[..., :kept]
    notes += _notes(data, graph, pushes, lines, linked, order is not None)
    notes += [_CURVED] * curved
    effect, low, high = responses.mean(axis=0), ends.min(axis=0), ends.max(axis=0)
    units = data.units | {
        n: "%" for n, how in graph.knowledge.transforms.items() if how == "growth"
    }
    undrawn = ~np.isin(np.flatnonzero(seen), linked)
    moved = ~undrawn | _stand_out(effect, low, high, int(undrawn.sum()))
    # Discovery has weighed the links that it left out, so it may be right that there is none.
    low[undrawn], high[undrawn] = low[undrawn].clip(max=0), high[undrawn].clip(min=0)
    return Effects(
        series.channels[row], float(size), lasting, targets, effect, low, high,
        np.array([responses.min(axis=0), responses.max(axis=0)]),
        {name: units[name] for name in targets if name in units},
        data.step, notes, pushes, moved, drawn, lost,
    )  # fmt: skip


def usual_pushes(data: Dataset, graph: CausalGraph) -> dict[str, float]:
    """A round push of the size by which each channel moves; the furthest-reaching first."""
    graph, model, _ = modelled(data, graph)
    series, pushes, arrows = model.series, {}, graph.to_networkx()
    reach = {
        name: (len(nx.descendants(arrows, name)), arrows.out_degree(name, weight="score"))
        for name in arrows
    }
    for row, (signal, raw) in enumerate(zip(series.signals, series.raw, strict=True)):
        if signal.channel:
            spread = _usual_move(model, row)
            power = 10 ** np.floor(np.log10(spread))
            size = max(m for m in (1, 2, 5) if m <= spread / power + 1e-9) * power
            switch = signal.on_off or signal.name != signal.channel
            size = np.nanmax(raw) - np.nanmin(raw) if switch else size
            pushes[signal.name] = reach[signal.channel], float(f"{size:.6g}")
    order = sorted(pushes, key=lambda name: pushes[name][0], reverse=True)
    return {name: pushes[name][1] for name in order}


def models_for(
    graph: CausalGraph, model: Model, source: int, order: Sequence[str] | None = None
) -> tuple[list[Model], np.ndarray]:
    """The model to push or, where undirected links lie in the way, one for each extreme; and the
    (D, D) mask of those links."""
    series = model.series
    lines = variants.by_signal(series, graph, graph.undirected)
    if not METHODS[graph.method].textbook:
        model = variants.loosened(model)
        widest = variants.both_ways(model, lines, source)[0]
        moved = [row for row in variants.reached(widest, source) if row != source]
        model = variants.wandering(variants.on_best_scale(model, moved), source)
        model, lines = _with_missed_steps(model, graph, lines, source)
    if order is None:
        return variants.both_ways(model, lines, source), lines
    ranks = ranks_of(graph, series, order)
    every = ~series.siblings if METHODS[graph.method].textbook else lines
    return [variants.oriented(model, every, ranks)], lines


def ranks_of(graph: CausalGraph, series: Series, order: Sequence[str]) -> list[int]:
    """Each signal's place in the user's `order` of the channels. Hidden drivers come first."""
    order = [*map(str, members_of("order", order, "the channels by name"))]
    if sorted(order) != sorted(graph.channels):
        raise CaloError(f"order must name each channel once: {listed(graph.channels, 12)}.")
    return [order.index(signal.channel) if signal.channel else -1 for signal in series.signals]


def _with_missed_steps(
    model: Model, graph: CausalGraph, lines: np.ndarray, source: int
) -> tuple[Model, np.ndarray]:
    """A signal whose errors go with the source's has a link within one step that was not drawn.

    It is undirected, unless the user has ruled out one way.
    """
    errors, allowed = model.residuals, allowed_links(model, graph)
    products = errors * errors[source]
    scores = np.abs(products.sum(axis=1)) / np.sqrt(np.vecdot(products, products) + 1e-300)
    present = variants.wiring(model.terms[model.terms[:, LAG] == 0], len(lines))
    missed = (scores > -ndtri(_MISSED / 2 / len(lines))) & allowed[source] & ~lines[source]
    missed[[*nx.ancestors(present, source), *present[source]]] = False
    lines = lines.copy()
    lines[source] = lines[:, source] = lines[source] | (missed & allowed[:, source])
    settled = terms_of(np.flatnonzero(missed & ~allowed[:, source]), LINE, source, 0)
    return model.with_terms(np.vstack([model.terms, settled])), lines


def _usual_move(model: Model, row: int) -> float:
    """A signal's deviation or, as one that wanders gets there slowly, three of its innovations."""
    series, equation = model.series, model.equation(row)
    surprise = np.sqrt(equation.residuals @ equation.residuals / max(equation.rows.sum(), 1))
    return float(spread_of(series, row) * np.clip(3 * surprise, 1e-6, 1))


def _horizon(model: Model, source: int, size: float, lasting: bool) -> int:
    """Where every response that matters has faded or, for a lasting push, settled."""
    longest = longest_run(model)
    push = Push(model, source, size, lasting, longest + 1, states=32)
    course = push.response() / spreads_of(model.series)[:, None]
    course = np.abs(np.diff(course, prepend=0) if lasting else course)
    peaks = course.max(axis=1, keepdims=True)
    largest = np.delete(peaks, source).max(initial=0)
    alive = (course > FADED * np.maximum(peaks, 0.1 * largest)).any(axis=0)
    return int(np.clip(np.flatnonzero(alive).max(initial=0) + 2, SHORTEST_RUN, longest))


def _stand_out(effect: np.ndarray, low: np.ndarray, high: np.ndarray, count: int) -> np.ndarray:
    """Mask of the responses that chance would not give in any of `count` channels (Bonferroni)."""
    strict = ndtri(0.025 / _LOOKS / max(count, 1)) / ndtri(0.025)
    return (np.abs(effect) > strict * np.where(effect > 0, effect - low, high - effect)).any(axis=1)


def _lost_at(effect: np.ndarray, ends: np.ndarray, usual: np.ndarray) -> int | None:
    """The first step at which an interval is too wide to say anything, or a response runs away.

    A sum or a sum of sums grows fourfold at most while the time doubles.
    """
    widths, sizes, vast = np.ptp(ends, axis=0), np.abs(effect), _VAST * usual[:, None]
    halfway = np.maximum.accumulate(sizes, axis=1)[:, np.arange(sizes.shape[1]) // 2]
    away = (sizes > np.maximum(vast, 5 * halfway)) & (halfway > vast / _VAST)
    lost = np.flatnonzero((away | (widths > np.maximum(vast, 2 * sizes))).any(axis=0)[1:])
    return int(lost[0]) + 1 if len(lost) else None


def _notes(
    data: Dataset,
    graph: CausalGraph,
    pushes: list[Push],
    lines: np.ndarray,
    linked: list[int],
    ordered: bool,
) -> list[str]:
    push, notes = pushes[0], []
    series, row = push.series, push.source
    source, moved = series.signals[row].channel, {series.signals[r].channel for r in linked}
    if len(pushes) > 1:
        ends = (pair for pair in np.argwhere(np.triu(lines)).tolist() if {*pair} & {*linked})
        names = [*dict.fromkeys(" – ".join(series.named([end]) for end in pair) for pair in ends)]
        pairs = listed(names, 3)
        notes.append(
            f"The data can't say which way {pairs} {'points' if len(names) == 1 else 'point'}. "
            "The intervals span both ways, and the estimate lies midway."
        )
    if METHODS[graph.method].textbook and not ordered:
        covariance = push.model.covariance
        together = (
            covariance[row] ** 2 > _TOGETHER**2 * covariance[row, row] * covariance.diagonal()
        )
        if (together := together & ~series.siblings[row]).any():
            notes.append(
                f"{source} moves together with {series.named(together)} within one step. A VAR "
                "takes none of that as its effect, unless the channels are given an order."
            )
    for group in graph.hidden_drivers:
        if shared := [channel_label(name) for name in group if name in moved]:
            notes.append(
                f"Something unmeasured also moves {listed(shared, 4)}. It is allowed for by an "
                "estimate, whose error the intervals leave out."
            )
    if source in switching_once(data):
        notes.append(
            f"{source} switches only once, which is too little to learn its links from. Ask what "
            "that change did instead."
        )
    if abs(push.size) > np.nanmax(series.raw[row]) - np.nanmin(series.raw[row]):
        notes.append(f"The push is larger than the whole range of {source} in the data.")
    transforms = (graph.settings.get("knowledge") or {}).get("transforms", {})
    if changes := [channel_label(c) for c in data.channels if transforms.get(c, "log") != "log"]:
        notes.append(f"For {listed(changes, 4)}, the figures are changes from step to step.")
    return notes
