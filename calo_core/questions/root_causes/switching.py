"""On/off signals: the switches that were due and did not come, and those that came out of turn.

A rule says that one switch is always followed by another within a narrow range of delays, or
always preceded by one. Switches in a sequence have several rules each. The signal at fault breaks
most of its own, while its neighbours break only the one that involves it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from calo_core.causal.preprocessing.series import ages
from calo_core.questions.root_causes.charts import MISSED, NEVER, STRAY, Chart, quiet, worse
from calo_core.questions.root_causes.record import Record

_FEWEST_SWITCHES = 8
_EXCEPTIONS = 0.02
_JITTER = 1
"""A logger that polls its signals in turn can show an effect this many steps before its cause."""
_CHANCE = 0.25
"""A rule's range of delays must be so narrow that a random step would seldom meet it."""


class Switch(NamedTuple):
    row: int
    state: bool
    steps: np.ndarray


class Rule(NamedTuple):
    """`effect` comes `low` to `high` steps after `cause`."""

    cause: Switch
    effect: Switch
    usual: float
    low: int
    high: int
    seen: int


def switching_charts(
    record: Record, allowed: np.ndarray, known: np.ndarray
) -> tuple[dict[int, Chart], np.ndarray]:
    """A chart for each signal with rules, and the (D, D) mask of those that the incident broke.

    Where the user's graph `known` offers rules for a switch, no others are used.
    """
    series = record.series
    starts, stops = series.stretches()
    room = np.repeat(stops, stops - starts) - np.arange(len(series.age)) - 1
    rows = np.flatnonzero(series.on_off & ~record.constant).tolist()
    states = {row: series.values[row] > 0 for row in rows}
    switches = [
        Switch(row, state, np.flatnonzero(record.switches(row) & (states[row] == state)))
        for row in rows
        for state in (True, False)
    ]
    switches = [s for s in switches if np.searchsorted(s.steps, record.split) >= _FEWEST_SWITCHES]
    charts: dict[int, Chart] = {}
    broken = np.zeros(allowed.shape, bool)
    for kind, edge in ((MISSED, room), (STRAY, series.age)):
        by_effect: dict[tuple[int, bool], list[Rule]] = {}
        for rule in _rules(switches, record.split, edge, ahead=kind == MISSED):
            by_effect.setdefault((rule.effect.row, rule.effect.state), []).append(rule)
        for (row, state), rules in by_effect.items():
            latest = 2 * min(rule.usual for rule in rules) + 3
            rules = [r for r in rules if r.usual <= latest and allowed[r.cause.row, row]]
            rules = [rule for rule in rules if known[rule.cause.row, row]] or rules
            if not rules:
                continue
            votes = np.zeros(len(edge))
            for rule in rules:
                reached = states[row] == state
                if kind == MISSED:
                    vote = _lasting(_missed(rule, reached, edge), ~reached, series.age)
                else:
                    vote = _lasting(_stray(rule, edge), reached, series.age)
                broken[rule.cause.row, row] |= vote[record.split :].any()
                votes += vote
            # The odds against an exception are about the number of times that the rules held.
            odds = min(max(rule.seen for rule in rules) + 1, NEVER)
            chart = quiet(len(edge))
            chart.severity[:] = odds ** (votes / len(rules)) - 1
            chart.kind[:] = kind
            charts[row] = worse(charts.get(row, chart), chart)
    return charts, broken


def _rules(switches: list[Switch], split: int, edge: np.ndarray, ahead: bool) -> Iterator[Rule]:
    """Those that look ahead from each cause, or back from each effect, as far as the `edge`."""
    if not switches:
        return
    normal = [switch.steps[switch.steps < split] for switch in switches]
    sizes = np.array([len(steps) for steps in normal])
    anchors, firsts, way = np.concatenate(normal), np.cumsum(sizes) - sizes, 1 if ahead else -1
    for partner, steps in zip(switches, normal, strict=True):
        turned = np.append(np.sort(way * steps), np.inf)
        delays = turned[np.searchsorted(turned, way * anchors - _JITTER)] - way * anchors
        found = delays <= edge[anchors]
        widest, filled = _CHANCE * split / len(steps), np.where(found, delays, 0)
        counts = np.maximum(np.add.reduceat(found, firsts, dtype=int), 1)
        means = np.add.reduceat(filled, firsts) / counts
        for place in np.flatnonzero((counts >= _FEWEST_SWITCHES) & (means < 2 * widest)):
            anchor, at = switches[place], slice(firsts[place], firsts[place] + sizes[place])
            if anchor.row == partner.row:
                continue
            ranked = np.sort(delays[at][found[at]])
            ranked = ranked[: len(ranked) - int(_EXCEPTIONS * len(ranked))]
            slack = 1 + int(np.ptp(ranked) / 4 + ranked[-1] / 10)
            low, high = int(ranked[0]) - slack, int(ranked[-1]) + slack
            broken = np.count_nonzero((delays[at] > high) & (edge[anchors[at]] >= high))
            usual = float(ranked.mean())
            tight = high - low < widest and np.ptp(ranked) <= usual + 2 * _JITTER + 1
            if broken <= _EXCEPTIONS * sizes[place] and tight and usual >= 0:
                cause, effect = (anchor, partner) if ahead else (partner, anchor)
                yield Rule(cause, effect, usual, low, high, len(ranked))


def _lasting(broken: np.ndarray, wrong: np.ndarray, age: np.ndarray) -> np.ndarray:
    """A rule stays broken for as long as the signal stays in the wrong state."""
    return broken[np.arange(len(age)) - ages(broken | ~wrong | (age == 0))]


def _missed(rule: Rule, reached: np.ndarray, room: np.ndarray) -> np.ndarray:
    """(N,) mask of the steps at which the effect was overdue."""
    overdue, totals = np.zeros(len(room), bool), np.append(0, np.cumsum(reached))
    causes = rule.cause.steps[room[rule.cause.steps] >= rule.high]
    for step in causes[totals[causes + rule.high + 1] == totals[causes]]:
        overdue[step + round(rule.usual) : step + rule.high + 1] = True
    return overdue


def _stray(rule: Rule, age: np.ndarray) -> np.ndarray:
    """(N,) mask of the effects that had no cause."""
    stray, causes = np.zeros(len(age), bool), rule.cause.steps
    effects = rule.effect.steps[age[rule.effect.steps] > rule.high]
    first = np.searchsorted(causes, effects - rule.high)
    stray[effects[first == np.searchsorted(causes, effects - rule.low, "right")]] = True
    return stray
