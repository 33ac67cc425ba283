"""What a link does: its sign or shape in a word, and the curve or the counts behind that word."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.causal.discovery import modelled
from calo_core.causal.graph import CausalGraph
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import FORM, LAG, LINE, PARTNER, PRODUCT, SOURCE, terms_of
from calo_core.causal.regression.least_squares import design, partial_out
from calo_core.causal.structure.switches import WINDOWS
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.kinds import two_levels
from calo_core.data.loading import load
from calo_core.data.wording import counted

SHAPES = {
    "positive": "When {source_up}, {target_up} {delay}.",
    "negative": "When {source_up}, {target_down} {delay}.",
    "U-shaped": "When {source} is high or low, {target_up} {delay}.",
    "peaked": "When {source} is high or low, {target_down} {delay}.",
    "wavy": "As {source} grows, {target} rises and falls by turns {delay}.",
    "conditional": "What {source} does to {target} {delay} depends on {partner}.",
    "copy": "{target} is a copy of {source}, {delay}. Check how it was recorded or worked out.",
    "ambiguous": "Whether {source} raises or lowers {target} depends on what else is held fixed.",
    "unclear": "{source} shows no clear effect on the level of {target} {delay}.",
}

_POINTS = 2_000
_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
_SIGNS = {"positive": 1, "negative": -1}
_PLAIN_STATES = ("off", "on", "low", "high")
_AROUND = 10  # lags on either side, which show how often two signals meet by chance


@dataclass(frozen=True, eq=False)
class LinkEvidence:
    """Both axes are in standard deviations of the channels after adjustment."""

    source: str
    target: str
    lag: int
    shape: str
    """A key of `SHAPES`."""
    sentence: str
    points: pd.DataFrame
    """source, response: the target `lag` steps later, less what else predicts it. A sample."""
    curve: pd.DataFrame
    """source, response, low, high: the average response and its 95% band."""
    states: tuple[str, ...] = ()
    """The words for the source's two values, if it has no more."""


class SwitchTiming(NamedTuple):
    cause: str
    """Such as "pump goes on"."""
    effect: str
    sentence: str
    counts: pd.DataFrame
    """lag, switches, in_window: how often the effect came that long after the cause."""


def link_evidence(data: Any, graph: CausalGraph, source: str, target: str) -> LinkEvidence:
    """How `target` responds to `source` at the pair's strongest lag, link or no link.

    Args:
        data: What `graph` was found from: a `Dataset`, or anything that `load` takes.
        graph: From `discover`.
        source: The channel that the link starts from.
        target: The one that it ends in.
    """
    data = load(data)
    model = modelled(data, graph)[1]
    series = model.series
    for name in (source, target):
        if not model.signals_of(name):
            reason = "was set aside" if name in graph.channels else "is not a channel of the graph"
            raise CaloError(f"{name} {reason}, so there is no evidence to show.")
    if source == target:
        raise CaloError("Choose two different channels.")
    pair = graph.channels.index(source), graph.channels.index(target)
    lag = int(graph.as_drawn.lags[pair])
    # Of the states of a channel in words, those that the model links.
    cause, effect = max(
        product(model.signals_of(source), model.signals_of(target)),
        key=lambda rows: len(model.of(rows[1])) - len(model.of(rows[1], without=rows[0])),
    )
    terms = model.of(effect)
    involved = (terms[:, SOURCE] == cause) | (terms[:, PARTNER] == cause)
    products = involved & (terms[:, FORM] == PRODUCT)
    # As the link was tested: a delay by itself, and the present given all of the past. Beside its
    # neighbouring lags, a slow source's curve would show their difference, often upside down.
    given = terms[~(products | involved & ((terms[:, LAG] == 0) | (lag > 0)))]
    _, table = design(
        series, effect, np.vstack([terms_of(effect, LINE, cause, lag), given, terms[products]])
    )
    if table.shape[1] < len(table) + len(_KNOTS) + 2:
        raise CaloError(f"{source} and {target} are seldom observed together: nothing to show.")
    x, others, y = table[0], table[1 : 1 + len(given)], table[-1]

    knots = np.unique(np.quantile(x, _KNOTS))
    hinges = _hinges(x, knots)
    centre = hinges.mean(axis=1, keepdims=True)
    free = partial_out(np.vstack([hinges - centre, table[1 + len(given) :]]), others)
    basis, mixed, residuals = free[: len(hinges)], free[len(hinges) : -1], free[-1]
    inverse = np.linalg.pinv(basis @ basis.T, rcond=1e-9, hermitian=True)
    slopes = inverse @ basis @ residuals
    noise = residuals - slopes @ basis
    cause_words, effect_words = (_words(data, series, row) for row in (cause, effect))
    tail = 0 if cause_words.states else 0.01
    grid = np.linspace(np.quantile(x, tail), np.quantile(x, 1 - tail), 41)
    at_grid = _hinges(grid, knots) - centre
    influence = inverse @ (basis * noise)
    margin = 1.96 * np.sqrt((at_grid * (influence @ influence.T @ at_grid)).sum(axis=0).clip(0))
    curve = slopes @ at_grid

    def statistic(rows: np.ndarray) -> float:
        floor = 1e-12 * (y @ y) + 1e-300
        after = partial_out(residuals, rows)
        return len(x) * np.log((residuals @ residuals + floor) / (after @ after + floor))

    straight, bent = statistic(basis[:1]), statistic(basis)
    partner = ""
    if len(mixed) and statistic(np.vstack([basis, mixed])) - bent > bent:
        shape = "conditional"
        strongest = terms[products][np.argmax([statistic(row[None]) for row in mixed])]
        other = strongest[PARTNER] if strongest[SOURCE] == cause else strongest[SOURCE]
        own = {
            cause: "its own earlier values",
            effect: f"the earlier level of {_words(data, series, effect).name}",
        }
        partner = own.get(other, series.channels[other])
    elif bent - straight > 15:
        shape = _shape_of(curve, margin)
    else:
        shape = (
            "unclear" if straight < 4 else "positive" if basis[0] @ residuals > 0 else "negative"
        )
    if (signs := graph.as_drawn.signs) is not None and _SIGNS.get(shape, 0) * signs[pair] < 0:
        shape = "ambiguous"
    if _is_copy(series, cause, effect, lag):
        shape = "copy"

    shown = slice(None, None, len(x) // _POINTS + 1)
    delay = f"{lag_text(lag, graph.step)} later" if lag else "within the same step"
    sentence = SHAPES[shape].format(
        source=cause_words.name,
        target=effect_words.name,
        source_up=cause_words.up,
        target_up=effect_words.tends_up,
        target_down=effect_words.tends_down,
        delay=delay,
        partner=partner,
    )
    points = pd.DataFrame({"source": x, "response": noise + slopes @ (hinges - centre)})[shown]
    band = {"source": grid, "response": curve, "low": curve - margin, "high": curve + margin}
    return LinkEvidence(
        source, target, lag, shape, sentence, points, pd.DataFrame(band), cause_words.states
    )


def switch_timing(data: Dataset, graph: CausalGraph, pair: tuple[int, int]) -> SwitchTiming | None:
    """When one on/off channel switches, counted from the other's switches. None for other pairs."""
    if graph.model is None or METHODS[graph.method].textbook:
        return None
    model, series, graph = graph.model, graph.model.series, graph.as_drawn
    rows = [row for end in pair for row in model.signals_of(graph.channels[end])]
    if len(rows) != 2 or not series.on_off[rows].all() or graph.signs is None:
        return None
    changes = np.sign(np.diff(series.raw[rows], prepend=np.nan)) * (series.age > 0)
    lag, stretch = int(graph.lags[pair]), np.cumsum(series.age == 0)
    lags = np.arange(-_AROUND, lag + _AROUND + 1)

    def followed(way: int, then: int) -> np.ndarray:
        """(the source's switches, lags): whether the target switches there."""
        times = np.flatnonzero(changes[0] == way)[:, None]
        steps = (times + lags).clip(0, len(stretch) - 1)
        within = (steps == times + lags) & (stretch[steps] == stretch[times])
        return within & (changes[1, steps] == then)

    def windows(hits: np.ndarray) -> np.ndarray:
        return np.array([hits[:, lag + _AROUND :][:, :n].any(axis=1).sum() for n in WINDOWS])

    ways = [(a, b) for a, b in product((1, -1), repeat=2) if a * b != -np.sign(graph.signs[pair])]
    way, then = max(ways, key=lambda each: windows(followed(*each)).sum())
    hits = followed(way, then)
    if not (found := windows(hits)).any():  # The link rests on a state, and not on a switch.
        return None
    last = lag + int(WINDOWS[(found >= 0.85 * found[-1]).argmax()]) - 1
    in_window = (lag <= lags) & (lags <= last)
    answered = hits[:, in_window].any(axis=1)
    levels = series.raw[rows[1]]
    was_on = levels[np.flatnonzero(changes[0] == way) - 1] > np.nanmin(levels)
    able = answered | (was_on == (then < 0))

    source, target = (_words(data, series, row) for row in rows)
    cause, effect = source.switch(way > 0), target.switch(then > 0)
    delay = f"{lag_text(last, graph.step)} later" if last else "in the same step"
    if last > lag:
        first = lag_text(lag, graph.step) if graph.step else lag
        delay = f"{first} to {delay}" if lag else f"up to {delay}"
    share = f"{answered.sum():,} of {counted(int(able.sum()), 'time')}"
    share += "" if able.all() else f" that it was {target.states[then < 0]}"
    counts = pd.DataFrame({"lag": lags, "switches": hits.sum(axis=0), "in_window": in_window})
    return SwitchTiming(cause, effect, f"When {cause}, {effect} {delay}: {share}.", counts)


def states_of(data: Dataset, channel: str, values: np.ndarray) -> dict[float, str]:
    """The word for each value of a channel that has states or just two values; else nothing."""
    if words := data.states.get(channel):
        return dict(enumerate(words))
    return two_levels(values)


class _Words(NamedTuple):
    label: str
    name: str
    up: str
    tends_up: str
    tends_down: str
    states: tuple[str, ...] = ()

    def switch(self, up: bool) -> str:
        return (
            f"{self.label} goes {'to ' * (self.states[up] not in _PLAIN_STATES)}{self.states[up]}"
        )


def _words(data: Dataset, series: Series, row: int) -> _Words:
    """A quantity is higher or lower; a state, or one of two values, more or less frequent."""
    signal, raw = series.signals[row], series.raw[row]
    channel = signal.channel or signal.name
    name = called = channel_label(channel)
    if signal.name != channel:
        state = signal.name.removeprefix(f"{channel} = ")
        other, called = f"not {state}", f"the chance that {name} is {state}"
    elif words := states_of(data, channel, raw):
        other, state = words[np.nanmin(raw)], words[np.nanmax(raw)]
    else:
        return _Words(name, name, f"{name} is higher", f"{name} is higher", f"{name} is lower")
    more, less = (f"{name} is {word} often {state}" for word in ("more", "less"))
    return _Words(name, called, f"{name} is {state}", more, less, (other, state))


def _is_copy(series: Series, cause: int, effect: int, lag: int) -> bool:
    """Whether one signal's changes are the other's, whatever its unit, on nearly every step."""
    steps = np.flatnonzero(series.age > lag)
    first, second = (
        series.raw[row, at] - series.raw[row, at - 1]
        for row, at in ((cause, steps - lag), (effect, steps))
    )
    moving = (np.abs(first) > 0) & np.isfinite(second)
    ratios = second[moving] / first[moving]
    gain = np.median(ratios) if len(np.unique(first[moving])) > 10 else 0
    return bool(gain and np.isclose(ratios, gain, rtol=1e-3).mean() > 0.9)


def _hinges(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.vstack([x, np.maximum(x - knots[:, None], 0)])


def _shape_of(curve: np.ndarray, margin: np.ndarray) -> str:
    """By the rises and falls that are more than noise, and more than a third of the whole."""
    change = curve - curve[:, None]
    clear = np.triu(np.abs(change) > np.maximum(np.ptp(curve) / 3, margin + margin[:, None]))
    turns: list[bool] = []
    anchor = 0
    for place in range(1, len(curve)):
        if turns and (curve[place] > curve[anchor]) == turns[-1]:
            anchor = place
        elif turns and clear[anchor, place]:
            turns.append(not turns[-1])
            anchor = place
        elif not turns and clear[:place, place].any():
            turns.append(bool(change[clear[:, place].argmax(), place] > 0))
            anchor = place
    names = {(): "unclear", (True,): "positive", (False,): "negative"}
    return (names | {(False, True): "U-shaped", (True, False): "peaked"}).get(tuple(turns), "wavy")
