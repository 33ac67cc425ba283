"""From confidence to the drawing: arrows, lines, and pairs that are set aside with a reason."""

import numpy as np

from calo_core.causal.preprocessing.series import Series
from calo_core.causal.structure.confidence import Beliefs
from calo_core.causal.structure.cues import Cues
from calo_core.data.dataset import lag_text

LIKELY = 0.4
"""The confidence from which a link is drawn. F1 is highest at half of its best value (Lipton et al.
2014), which is about 0.8."""
ONE_WAY = 2 / 3
"""The chance of a direction from which a link is an arrow, and not a line."""

_WEAK = "They move together within one step, and too little shows which moves first."
_SPLIT = "Each tells of the other's future, and the signs of which drives disagree."
_NOISY = (
    "They follow each other at once, like two sensors of one quantity. The cleaner sensor then "
    "seems to lead, whichever is the cause."
)
_MISFIT = "They move together within one step, and neither direction fits the data."
_SLOW = "{name} has a reading only every {period}, and the link acts within that time."
_FAINT = "It is faint, or shows in too few parts of the record and at too few time scales."
_REVERSE = "{target} more likely drives {source}, and this is the echo of that."
_CHAIN = "{source} drives {middle}, which drives {target}. That path can account for it."
_FORK = "{middle} drives both, and can account for it."
_DRIVEN = "A hidden driver moves both, and can account for it."


def decide(beliefs: Beliefs, passes: np.ndarray, likely: float = LIKELY) -> tuple[np.ndarray, ...]:
    """The arrows and the lines. They must pass their test, which so bounds the chance links."""
    confidence = beliefs.confidence
    linked = (np.maximum(confidence, confidence.mT) > likely) & (passes | passes.mT)
    arrows = linked & passes & (beliefs.this_way > ONE_WAY)
    return arrows, linked & ~arrows & ~arrows.mT


def why_a_line(series: Series, cues: Cues, pair: tuple[int, int], at_once: bool) -> str:
    for source, target in (pair, pair[::-1]):
        name = series.named([target])
        if cues.rivals["between readings"][source, target] > 0.5:
            return _SLOW.format(name=name, period=lag_text(series.periods[target], None))
    if cues.rivals["one quantity"][pair] > 0.5:
        return _NOISY
    if cues.rivals["no model fits"][pair] > 0.5 / 3:
        return _MISFIT
    return _WEAK if at_once else _SPLIT


def why_set_aside(series: Series, cues: Cues, pair: tuple[int, int], turned: bool) -> str:
    """The largest echo speaks, if it is larger than the pair's own size."""
    (source, target), sizes = pair, np.abs(cues.paths)
    chains, forks = sizes[source] * sizes[:, target], sizes[:, source] * sizes[:, target]
    middle = int(np.maximum(chains, forks).argmax())
    if turned:
        reason = _REVERSE
    elif cues.by_name["hidden driver"][pair] > 0.5:
        reason = _DRIVEN
    elif max(chains[middle], forks[middle]) < sizes[pair] / 4 + 1e-3:
        reason = _FAINT
    elif series.hidden[middle]:
        reason = _DRIVEN
    else:
        reason = _CHAIN if chains[middle] >= forks[middle] else _FORK
    names = (series.named([row]) for row in (source, target, middle))
    return reason.format(**dict(zip(("source", "target", "middle"), names, strict=True)))
