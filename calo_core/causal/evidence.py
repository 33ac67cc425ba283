"""What a link does: its sign or shape in a word, and the curve behind that word."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.causal.discovery import model_of
from calo_core.causal.graph import CausalGraph
from calo_core.causal.preprocessing.series import Series
from calo_core.causal.regression.basis import (
    FORM,
    LAG,
    LINE,
    PARTNER,
    PRODUCT,
    SOURCE,
    WIDTHS,
    terms_of,
)
from calo_core.causal.regression.least_squares import design, partial_out
from calo_core.data.dataset import Dataset, lag_text

SHAPES = {
    "positive": "When {source_up}, {target_up} {delay}.",
    "negative": "When {source_up}, {target_down} {delay}.",
    "U-shaped": "When {source} is high or low, {target_up} {delay}.",
    "peaked": "When {source} is high or low, {target_down} {delay}.",
    "wavy": "As {source} grows, {target} rises and falls by turns {delay}.",
    "conditional": "What {source} does to {target} {delay} depends on {partner}.",
    "unclear": "{source} shows no clear effect on the level of {target} {delay}.",
}

_POINTS = 2_000
_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)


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


def link_evidence(data: Dataset, graph: CausalGraph, source: str, target: str) -> LinkEvidence:
    """How `target` responds to `source` at the pair's strongest lag, link or no link."""
    model = model_of(data, graph)
    series = model.series
    for name in (source, target):
        if not model.signals_of(name):
            reason = "was set aside" if name in graph.channels else "is not a channel of the graph"
            raise CaloError(f"{name} {reason}, so there is no evidence to show.")
    if source == target:
        raise CaloError("Choose two different channels.")
    lag = int(graph.as_drawn.lags[graph.channels.index(source), graph.channels.index(target)])
    # Of the states of a channel in words, those that the model links.
    cause, effect = max(
        product(model.signals_of(source), model.signals_of(target)),
        key=lambda pair: len(model.of(pair[1])) - len(model.of(pair[1], without=pair[0])),
    )
    terms = model.of(effect)
    involved = (terms[:, SOURCE] == cause) | (terms[:, PARTNER] == cause)
    products = involved & (terms[:, FORM] == PRODUCT)
    at_lag = involved & (terms[:, LAG] <= lag) & (lag < terms[:, LAG] + WIDTHS[terms[:, FORM]])
    given = terms[~(at_lag | products)]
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
    grid = np.linspace(np.quantile(x, 0.01), np.quantile(x, 0.99), 41)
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
        shape, strongest = (
            "conditional",
            terms[products][np.argmax([statistic(row[None]) for row in mixed])],
        )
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

    shown = slice(None, None, len(x) // _POINTS + 1)
    delay = f"{lag_text(lag, graph.step)} later" if lag else "within the same step"
    cause_words, effect_words = (_words(data, series, row) for row in (cause, effect))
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
    return LinkEvidence(source, target, lag, shape, sentence, points, pd.DataFrame(band))


class _Words(NamedTuple):
    name: str
    up: str
    tends_up: str
    tends_down: str


def _words(data: Dataset, series: Series, row: int) -> _Words:
    """A quantity is higher or lower; a state, or one of two values, more or less frequent."""
    signal, raw = series.signals[row], series.raw[row]
    channel = signal.channel or signal.name
    name = f"channel {channel}" if channel.isdigit() else channel
    low, high = np.nanmin(raw), np.nanmax(raw)
    if np.any((low < raw) & (raw < high)):
        return _Words(name, f"{name} is higher", f"{name} is higher", f"{name} is lower")
    if signal.name != channel:
        state = signal.name.removeprefix(f"{channel} = ")
        called = f"the chance that {name} is {state}"
    else:
        words = data.states.get(channel)
        state = words[int(high)] if words else "on" if (low, high) == (0, 1) else "high"
        called = name
    more, less = (f"{name} is {word} often {state}" for word in ("more", "less"))
    return _Words(called, f"{name} is {state}", more, less)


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
