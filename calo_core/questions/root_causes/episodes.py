"""The episodes of one recording, and the normal running that they leave.

No part is known to be healthy, and a fault that is taken for normal hides every other like it. So
the search starts from the most typical parts, and then takes back whatever does not stand out from
the rest, until nothing changes (as the concentration steps of Rousseeuw and Van Driessen 1999).
"""

import numpy as np
from scipy.spatial.distance import cdist

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.causal.knowledge import Knowledge
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.wording import counted
from calo_core.questions.root_causes.comparison import Comparison, compare
from calo_core.questions.root_causes.record import FEWEST_NORMAL, record_of, too_little_normal
from calo_core.questions.root_causes.spans import Span, case_at, cut, edges, outside, runs

_BLOCKS, _TYPICAL = 12, 5
"""The most that still lie in one state when a recording changes half-way."""
_ROUNDS = 5
_LINGERS = 0.5
"""An episode lasts while its novelty stays above this."""
_LEAD_IN = 15
_STILL = 0.02
"""The share of still steps that rounding may add to a block."""


def search(data: Dataset, marked: Span | None, progress: Progress) -> dict[Span, float]:
    """In order, each with a few steps before it and with its total log novelty.

    That is infinite for a fault that lasts through most of the recording.
    """
    free = outside(data, [marked])
    if len(free) < 2 * FEWEST_NORMAL:
        if marked:
            return {}
        raise CaloError(
            f"{data.name} has {counted(len(free), 'step')}, too few to find an incident in. Mark "
            "the incident, or give a recording of normal running."
        )
    blocks = np.array_split(free, min(_BLOCKS, len(free) * _TYPICAL // FEWEST_NORMAL))
    distances = _distances(data, blocks)
    centre = distances[np.sort(distances)[:, _TYPICAL - 1].argmin()]
    nearest = np.sort(np.argsort(centre, kind="stable")[:_TYPICAL])
    typical = np.concatenate([blocks[number] for number in nearest])
    found = _settled(data, typical, marked, progress)
    # A fault that lasts is what is most typical. Then it is the opening that stands out, and it is
    # steady enough for the rest to stand out from it in turn. A start-up is not.
    first = min(found, default=Span(free[-1], 0))
    opening = free[free < 0.75 * first.stop]  # An episode's alarms linger past its end.
    if first.start <= free[0] and len(opening) >= FEWEST_NORMAL:
        record = record_of(data, cut(data, runs(opening)), Knowledge())
        turned = compare(record, None, Knowledge(), None)
        worst = np.max([each.severity for each in turned.departures], axis=0)
        if np.median(worst[columns(turned) >= first.stop]) > 1:
            return {Span(int(opening[-1]) + 1, int(edges(data)[-1])): np.inf}
    return found


def normal_running(data: Dataset, found: dict[Span, float], marked: Span | None) -> Dataset:
    if len(columns := outside(data, [*found, marked])) < FEWEST_NORMAL:
        raise too_little_normal(len(columns))
    return cut(data, runs(columns))


def notes_on(data: Dataset, found: dict[Span, float], marked: Span | None) -> list[str]:
    notes, total = [], int(edges(data)[-1])
    if marked and (after := [s.stop for s in found if s.start <= marked.stop < s.stop]):
        notes.append(
            f"The {lag_text(after[0] - marked.stop, data.step)} after the incident were still "
            "abnormal, and do not count as normal running."
        )
    if not marked and (2 * len(outside(data, found)) < total or min(found).start == 0):
        notes.append(
            "The data cannot say which of the two states is the healthy one. If it is the rest "
            "that is at fault, mark that as the incident."
        )
    return notes


def columns(comparison: Comparison) -> np.ndarray:
    """Of the incident's steps in its recording."""
    record = comparison.record
    cases = record.case_at(np.arange(record.length))
    return edges(record.incident)[cases] + record.series.position[record.split :]


def shown_by(comparison: Comparison) -> dict[Span, float]:
    """The episodes within a comparison's incident, as `search` gives them."""
    data, found, earliest = comparison.record.incident, {}, 0
    novelty = np.zeros(edges(data)[-1])
    novelty[columns(comparison)] = comparison.novelty
    for start, stop in runs(np.flatnonzero(novelty > _LINGERS), 2 * _LEAD_IN):
        if mass := float(np.log(np.maximum(novelty[start:stop], 1)).sum()):
            lead_in = max(_LEAD_IN, min(stop - start, start) // 8)
            case_start = int(edges(data)[case_at(data, start)])
            found[Span(max(start - lead_in, earliest, case_start), stop)], earliest = mass, stop
    return found


def _settled(
    data: Dataset, normal: np.ndarray, marked: Span | None, progress: Progress
) -> dict[Span, float]:
    """From these columns as normal running. Each channel is judged by its own past alone."""
    found: dict[Span, float] = {}
    for number in range(_ROUNDS):
        progress(number / _ROUNDS, "Looking for episodes")
        record = record_of(data, cut(data, runs(normal)), Knowledge())
        before, found = found, shown_by(compare(record, None, Knowledge(), None))
        normal = outside(data, [*found, marked])
        if len(found) in (0, len(before)) or len(normal) < FEWEST_NORMAL:
            break
    return found


def _distances(data: Dataset, blocks: list[np.ndarray]) -> np.ndarray:
    """Between blocks: the largest gap in a channel's level, spread or share of still steps.

    Each is measured by its usual step from one block to the next, which a few shifts leave alone.
    """
    features = []
    for row in range(len(data.channels)):
        values = np.concatenate([case[row] for case in data.cases], dtype=float)
        known = np.isfinite(values)
        values = np.where(known, values, np.median(values[known]) if known.any() else 0)
        values /= np.abs(values).max() + 1e-300
        still = np.diff(values, prepend=np.inf) == 0
        features.append([(values[b].mean(), values[b].std(), still[b].mean()) for b in blocks])
    table = np.concatenate(features, axis=1)
    usual = np.median(np.abs(np.diff(table, axis=0)), axis=0) + np.ptp(table, axis=0) / 50
    usual[2::3] += _STILL
    table /= usual + 1e-12
    return cdist(table, table, "chebyshev")
