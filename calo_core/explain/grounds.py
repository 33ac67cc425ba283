"""What a prediction rests on: a link, a stretch, a whole channel, or the absence of them all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from calo_core.base.progress import Progress, silent
from calo_core.calonet.task import Number, Task
from calo_core.explain.link_evidence import LinkEvidence
from calo_core.explain.link_timing import smooth_delays
from calo_core.explain.maps import Maps, margins_of, opened
from calo_core.explain.segments import Segment, top_segments

_MATTERS = 0.2
"""Of a margin, or of a number's deviation. Stretches of planted noise reach about an eighth."""
_HOTTEST = 4
_BEYOND_CHANCE = 4.5
"""Standard errors of Fisher's z. The closest of a thousand chance ties passes once in 150 cases."""
_LEAST = 0.5
"""Of the log-odds. Near a boundary, any noise holds a fifth of the margin."""


@dataclass(frozen=True)
class Ground:
    """With none of these, the evidence is spread too thinly to name a place."""

    link: LinkEvidence | None = None
    stretch: Segment | None = None
    amount: float = 0
    """The link's evidence, or what the margin loses when the stretch is erased."""
    absent: bool = False
    """Whether the class wins for lack of evidence for another."""


def least_evidence(task: Task, margin: float = 0) -> float:
    """What it takes to be named."""
    return _MATTERS * task.deviation if isinstance(task, Number) else max(_MATTERS * margin, _LEAST)


def grounds(model: Any, X: Any, maps: Maps, progress: Progress = silent) -> list[Ground]:
    """For each map, the first of these that matters: a link, its top segment, absence, a channel.

    A map only suggests a place. It is credited if the model, asked again with that place at its
    channel's mean, loses a fifth of its margin. A class wins by absence if a flat case gets it.

    Args:
        model: As for `explain`.
        X: The cases that `maps` explain.
        maps: From `explain`.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    model, cases, means = opened(model, X)
    found, timed = [], hasattr(model, "network_") and model.network_.design.link_lags
    for at, (case, heat) in enumerate(zip(cases, maps.values, strict=True)):
        progress(at / len(cases), "Erasing the evidence")
        net = heat.sum(1)
        row = int((np.abs(net) if maps.number else net).argmax())
        channel = Segment(row, 0, case.shape[1], 0)
        places = [*top_segments(heat, 1, signed=bool(maps.number)), channel]
        flat = np.broadcast_to(means[:, None], case.shape)
        erased = [np.where(_covered(place, heat), flat, case) for place in places]
        outputs = model.outputs([*erased, flat])
        *without, blank = margins_of(outputs, maps.targets[[at] * len(outputs)], maps.task)
        least = least_evidence(maps.task, maps.margins[at])

        credited = []
        for place, loss in zip(places, maps.margins[at] - np.array(without), strict=True):
            # Only a number's evidence counts either way.
            way = np.sign(heat[_covered(place, heat)].sum()) if maps.number else 1
            credited += [Ground(stretch=place, amount=float(loss))] * bool(way * loss >= least)
        best = next(iter(credited), Ground())
        whole = best.stretch is None or best.stretch is channel
        link = deciding_link(maps, at) if timed else None
        link = link or deciding_link(maps, at, _lead(model, case, maps, at))
        by_default = outputs[-1].argmax() == maps.targets[at] == maps.outputs[at].argmax()
        # Erasing part of a link's channel breaks the link too, and whatever else is read there.
        if link and (whole or 2 * abs(link.evidence) >= abs(best.amount)):
            best = Ground(link, amount=link.evidence)
        elif whole and not maps.number and by_default and blank >= least:
            best = Ground(absent=True)
        found.append(best)
    return found


def deciding_link(
    maps: Maps, place: int, among: Iterable[LinkEvidence] | None = None
) -> LinkEvidence | None:
    """The link with the most evidence, if that is enough to name it."""

    def weight(link: LinkEvidence) -> float:
        return abs(link.evidence) if maps.number else link.evidence

    link = max(among or maps.links[place], key=weight, default=None)
    return link if link and weight(link) >= least_evidence(maps.task, maps.margins[place]) else None


def _lead(model: Any, case: np.ndarray, maps: Maps, at: int) -> Iterator[LinkEvidence]:
    """The closest delayed copy among the hottest channels, which a model may read from the values.

    Its evidence is what the margin loses when the follower is moved back onto the leader, beside
    moving all channels. A looser pair may sway the model too, but is likely a chance rhythm.
    """
    known = np.isfinite(case)
    rows = np.argsort(-np.abs(maps.values[at]).sum(1))[:_HOTTEST]
    if len(rows) < 2 or not known.any(1).all():
        return
    pairs = np.array(list(combinations(rows, 2)))
    filled = np.where(known, case, np.nanmean(case, 1, keepdims=True))
    delays, ties = smooth_delays(filled, known, pairs.T)
    closest = ties.argmax()
    delay, tie = delays[closest], ties[closest]
    if abs(delay) > 0 and tie**2 * (case.shape[1] - abs(delay) - 3) > _BEYOND_CHANCE**2:
        (source, target), lag = pairs[closest, :: int(np.sign(delay))], abs(int(delay))
        every = np.pad(case[:, lag:], ((0, 0), (0, lag)), "reflect")
        one = np.where(np.arange(len(case))[:, None] == target, every, case)
        kept, lost = margins_of(model.outputs([every, one]), maps.targets[[at, at]], maps.task)
        yield LinkEvidence(int(source), int(target), lag, "linear", float(kept - lost))


def _covered(place: Segment, heat: np.ndarray) -> np.ndarray:
    """In the map's shape, so that a map over time covers all channels."""
    cells = np.zeros(heat.shape, bool)
    cells[place.row, place.start : place.stop] = True
    return cells
