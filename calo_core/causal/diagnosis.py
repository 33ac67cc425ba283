"""Why a graph is empty, thin or unsure of its directions, and what to try next."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import chdtri, chndtrinc

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent, within
from calo_core.causal.discovery import discover
from calo_core.causal.graph import ARROW, LINE, SURE, CausalGraph
from calo_core.causal.methods.registry import METHODS, method_of
from calo_core.causal.parts import Parts
from calo_core.causal.wording import joined, pair_name
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import counted

RATES = (0.001, 0.01, 0.05, 0.1, 0.2)
"""The shares of chance links that a user is offered. A miss is near if the last would pass it."""
_MOST_MISSES = 3
_POWER = 0.8
_REFIT_SECONDS = 3.0
"""For all the refits together, by the method's own estimate."""
_FIRST_LAGS = 2
_PERIODS, _MOST_CLASSES = 4, 12
_CLEAR = 0.001
"""The q-value that a link needs in one part. Every part is one more try for chance."""
OVER_TIME, CLASSES = "Over time", "Classes"
"""The views that a hint can lead to."""
# By the name that `skip` takes: what is done without it, and why that is not the default.
LEFT_OUT = {
    "trends": ("keep the trends", "Shared trends draw links by themselves."),
    "seasons": ("keep the cycles", "Shared cycles draw links by themselves."),
    "offsets": ("keep each case's level", "Cases that differ in level draw links by themselves."),
    "shared_response": ("keep the shared response", "A common stimulus draws links by itself."),
    "heavy_tails": ("keep extreme values as they are", "A few spikes can then decide a link."),
    "hidden_drivers": ("look for no hidden driver", "A hidden driver draws links by itself."),
    "echoes": ("keep the echoes", "Other links or chance can account for those."),
}


@dataclass(frozen=True)
class Hint:
    sentence: str
    action: str = ""
    """The next step, in a few words."""
    change: dict[str, Any] = field(default_factory=dict)
    """The keywords of `discover` that take that step."""
    pair: tuple[str, str] | None = None
    """The pair whose evidence to look at, where that is the step."""
    view: str = ""
    """OVER_TIME or CLASSES, where that is the step."""


def is_thin(graph: CausalGraph) -> bool:
    """Whether a test found no link, or left half of the usable channels tied to nothing."""
    found, tested = graph.found, np.isfinite(graph.scores)
    linked, usable = ((mask | mask.T).any(axis=0) for mask in (found, tested))
    linked |= np.isin(graph.channels, [name for group in graph.hidden_drivers for name in group])
    return graph.alpha is not None and (not found.any() or 2 * linked.sum() <= usable.sum())


def diagnose(data: Dataset, graph: CausalGraph, progress: Progress = silent) -> list[Hint]:
    """The settings that kept links out, the nearest misses, and the weakest link that could show.

    Settings are judged by refitting without them, as far as that is quick. Nothing is said of an
    untested graph.
    """
    if graph.alpha is None:
        return []
    deciding, others = _refits(data, graph, progress)
    passing = list(_passing_links(data, graph))
    return [*passing, *deciding, *_misses(graph, bool(passing)), *_sensitivity(graph), *others]


def likeliest_input(graph: CausalGraph, declined: Collection[str] = ()) -> tuple[str, int] | None:
    """The channel to ask about, and how many open directions are settled if nothing drives it.

    It is the one with most to settle, times the chance of a yes. None where no direction is open.
    """
    if graph.confidence is None or graph.linked is None:
        return None
    arrows, forward = graph.holds(), graph.claim_confidence / np.maximum(graph.linked, 1e-12)
    unsure = (arrows & ~graph.assumed & (forward < SURE)) | graph.undirected
    unsure |= unsure.T
    driven = (graph.assumed | (arrows & (graph.claim_confidence >= SURE))).any(axis=0)
    known = np.isin(graph.channels, [*graph.knowledge.inputs, *declined])
    askable = unsure.any(axis=1) & ~driven & ~known
    if not askable.any():
        return None
    undriven = np.nanprod(1 - graph.confidence, axis=0)
    best = int(np.where(askable, undriven * unsure.sum(axis=1), -1).argmax())
    return graph.channels[best], int(unsure[best].sum())


def _passing_links(data: Dataset, graph: CausalGraph) -> Iterator[Hint]:
    """A link that shows in some classes or periods, and cancels or thins out in the whole."""
    if method_of(graph.settings).seconds(data) > _REFIT_SECONDS:
        return
    parts = Parts.of(data, graph)
    splits = {OVER_TIME: np.array_split(np.argsort(parts.series.position, kind="stable"), _PERIODS)}
    if data.labels is not None and 1 < len(classes := np.unique(data.labels)) <= _MOST_CLASSES:
        labels = data.labels[parts.series.case]
        splits = {CLASSES: [np.flatnonzero(labels == label) for label in classes], **splits}
    absent = ~(graph.drawn() | graph.drawn().T)
    for view, pieces in splits.items():
        try:
            graphs = [each.as_drawn for each in parts.graphs([*map(np.sort, pieces)])]
        except CaloError:  # The parts are too short for this method.
            continue
        shown = np.array([g.found & (g.q_values <= _CLEAR) & absent for g in graphs])
        shown &= [~(g.drawn_confidence < SURE) for g in graphs]
        if not shown.any():
            continue
        strengths = np.where(shown, [g.scores for g in graphs], 0).sum(axis=0)
        source, target = np.unravel_index(strengths.argmax(), strengths.shape)
        there = [g for g, mask in zip(graphs, shown, strict=True) if mask[source, target]]
        signs = {np.sign(g.signs[source, target]) for g in there if g.signs is not None}
        kind = "classes" if view == CLASSES else "periods"
        how = f"shows in {len(there)} of {len(graphs)} {kind}, and not in the whole"
        if signs >= {-1, 1}:
            how = f"raises in some {kind} and lowers in others, which cancels in the whole"
        sentence = f"{pair_name(there[0], (int(source), int(target)))} comes and goes: it {how}."
        yield Hint(
            sentence, "Compare the classes" if view == CLASSES else "See it over time", view=view
        )
        return


def _misses(graph: CausalGraph, explained: bool) -> Iterator[Hint]:
    missed = np.isfinite(graph.q_values) & ~graph.holds() & ~graph.holds().T & ~graph.undirected
    # The q-values of distant pairs tie.
    p_values = graph.q_values if graph.p_values is None else graph.p_values
    order = np.lexsort((-graph.ranking[missed], p_values[missed]))[: 2 * _MOST_MISSES]
    seen: dict[frozenset[int], tuple[int, int]] = {}
    for source, target in np.argwhere(missed)[order].tolist():
        seen.setdefault(frozenset((source, target)), (source, target))
    for place, pair in enumerate(list(seen.values())[:_MOST_MISSES]):
        q, names = graph.q_values[pair], (graph.channels[pair[0]], graph.channels[pair[1]])
        text = joined(names, LINE if (min(pair), max(pair)) in graph.unoriented else ARROW)
        if pair in graph.echoes:
            sentence = f"{text} passes the test, but was set aside. {graph.echoes[pair]}"
        elif q <= RATES[-1]:
            rate = f"{np.ceil(100 * q):.0f}%"
            sentence = f"{text} just missed: it would pass if {rate} of links could be chance."
        elif place == 0 and not explained:
            sentence = f"There is no near miss: chance often gives as much as the closest, {text}."
        else:
            return
        yield Hint(sentence, "See its evidence", pair=names)


def weakest_findable(graph: CausalGraph) -> float:
    """The partial correlation of a lone link that the typical pair's test finds 4 times in 5.

    For a VAR, from the noncentral chi-squared of its joint test of all lags. NaN where unknown.
    """
    tested = np.isfinite(graph.scores)
    if graph.alpha is None or not tested.any():
        return np.nan
    if graph.detectable is not None:
        nats = np.median(graph.detectable[tested]) * np.log(2)
    elif METHODS[graph.method].textbook:
        limit = chdtri(graph.max_lag, graph.alpha / tested.sum())
        nats = np.log1p(chndtrinc(limit, graph.max_lag, 1 - _POWER) / graph.n_samples) / 2
    else:
        return np.nan
    return float(np.sqrt(-np.expm1(-2 * nats)))


def _sensitivity(graph: CausalGraph) -> Iterator[Hint]:
    if np.isnan(r := weakest_findable(graph)):
        return
    share = f"{float(f'{100 * r**2:.2g}'):g}%"
    yield Hint(
        f"The weakest link that these {counted(graph.n_samples, 'step')} would reliably show "
        f"explains {share} of what is otherwise noise in its target, a correlation of {r:.2g}. "
        "A weaker or slower one needs a longer recording."
    )


def _variants(data: Dataset, graph: CausalGraph) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The settings that may have decided the matter, the likeliest first, each with a caution."""
    if graph.settings.get("knowledge"):
        yield "set aside what you stated", {"knowledge": None}, ""
    made = [*graph.adjustments, *["hidden_drivers"] * bool(graph.hidden_drivers)]
    made += ["echoes"] * bool(graph.echoes)
    for name, (action, caution) in LEFT_OUT.items():
        if name in made and "skip" in graph.settings:
            yield action, {"skip": (*graph.settings["skip"], name)}, caution
    waiting = graph.q_values[graph.q_values > (graph.alpha or 0)].min(initial=1)
    if rate := next((rate for rate in RATES if rate >= waiting), None):
        yield f"allow {rate * 100:g}% chance links", {"alpha": rate}, ""
    length = int(np.median([values.shape[1] for _, _, values in data.stretches()]))
    longer = min(max(4 * graph.max_lag, 25), length // 3)
    if longer > graph.max_lag:
        yield f"search delays up to {lag_text(longer, graph.step)}", {"max_lag": longer}, ""
    if graph.max_lag > 2 * _FIRST_LAGS:
        action = f"search only delays up to {lag_text(_FIRST_LAGS, graph.step)}"
        yield action, {"max_lag": _FIRST_LAGS}, "A late link that is left out can pass for another."


def _refits(data: Dataset, graph: CausalGraph, progress: Progress) -> tuple[list[Hint], list[Hint]]:
    """The hints of the settings that kept a link out; and those of the rest."""
    variants, before = list(_variants(data, graph)), graph.holds() | graph.undirected
    deciding, untried, idle, left = [], [], [], _REFIT_SECONDS
    for done, (action, change, caution) in enumerate(variants):
        settings, button = graph.settings | change, action[0].upper() + action[1:]
        seconds = method_of(settings).seconds(data)
        if seconds > left:
            sentence = f"More may show if you {action}. That takes a while, so it was not tried."
            untried.append(Hint(f"{sentence} {caution}".strip(), button, change))
            continue
        left -= seconds
        share = within(progress, done / len(variants), (done + 1) / len(variants))
        try:
            other = discover(data, progress=share, **settings)
        except CaloError:  # The data cannot carry this setting, so it is no way forward.
            continue
        gained = other.drawn() & ~before & ~(before.T & other.undirected)
        if count := int(gained.sum()):
            best = np.argwhere(gained)[other.as_drawn.scores[gained].argmax()]
            links = f"{count:,} more links pass, such as" if count > 1 else "one more link passes:"
            sentence = f"If you {action}, {links} {pair_name(other, tuple(best))}. {caution}"
            deciding.append(Hint(sentence.strip(), button, change))
        else:
            idle.append(action)
    if idle:
        untried.insert(0, Hint(f"No link is gained if you {', or if you '.join(idle)}."))
    return deciding, untried
