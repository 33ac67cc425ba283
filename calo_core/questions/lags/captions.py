"""A link's delay in words."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from calo_core.base.names import channel_label
from calo_core.causal.wording import source_name, timing
from calo_core.data.dataset import lag_text
from calo_core.data.wording import listed, moment
from calo_core.figures.causal.findings import is_doubtful, leading_link, main_finding
from calo_core.figures.graph.drawing import Mark

if TYPE_CHECKING:
    from calo_core.sat.verdicts import Switch
    from calo_core.sat.views import Sat

_SWITCHES_NAMED, _MOST_JUDGED = 3, 60
_AROUND = 20
"""A switch that is in doubt for more steps is given as a span."""
_CELLS_JUDGED = 4_000_000
"""Steps times lags times links that can be judged in a second or two."""


def delay_sentence(sat: "Sat", source: str, target: str) -> str:
    """The link's verdict, with its lags and times in the data's own units."""
    verdict, pair = sat.verdict(source, target), _pair(sat, source, target)
    if not sat.graph.drawn()[pair] and not sat.graph.undirected[pair]:
        return "No link is seen, so no delay can be told"
    if not verdict.longest:
        return f"The link acts {timing(0, sat.graph)}, too fast for a delay to be followed"
    low, high = (lag_text(lag, sat.graph.step) for lag in (verdict.shortest, verdict.longest))
    if verdict.kind == "unclear":
        return f"Whether the delay holds can't be told. It is about {span_text([low, high])}"
    if verdict.kind == "holds":
        return "The delay holds" + (
            f" at {low}" if low == high else f", spread from {low} to {high}"
        )
    sentence = f"The delay {verdict.kind} between {low} and {high}"
    if verdict.kind == "jitters":
        sentence += ", from one step to the next"
    elif len(verdict.switches) > _SWITCHES_NAMED:
        sentence += f", {len(verdict.switches):,} times"
    elif verdict.switches:
        first = lag_text(verdict.switches[0].before, sat.graph.step)
        sentence = f"The delay switches from {first} " + ", then ".join(
            f"to {lag_text(switch.after, sat.graph.step)} {_when(sat, switch)}"
            for switch in verdict.switches
        )
    if verdict.follows is not None:
        way = "longer" if verdict.correlation > 0 else "shorter"
        sentence += f". It is {way} when {channel_label(verdict.follows)} is higher"
    return sentence


def _when(sat: "Sat", switch: "Switch") -> str:
    names = step_names(sat, (switch.step, switch.earliest, switch.latest))
    if switch.latest - switch.earliest <= _AROUND:
        return f"around {names[switch.step]}"
    return f"between {names[switch.earliest]} and {names[switch.latest]}"


def lags_finding(sat: "Sat") -> str:
    """The strongest sure link. One whose delay moves is not said to have a single delay."""
    graph, pair = sat.graph, leading_link(sat.graph)
    if pair and graph.alpha and graph.holds()[pair] and not is_doubtful(graph, pair):
        source, target = (graph.channels[end] for end in pair)
        if (verdict := sat.verdict(source, target)).moves:
            names = source_name(graph, pair), channel_label(target)
            return f"{' drives '.join(names)}, with a delay that {verdict.kind}"
    return main_finding(sat.graph)


def delay_table(sat: "Sat") -> pd.DataFrame:
    """The strongest links, as many as can be judged at once, each with its sentence."""
    most = np.clip(_CELLS_JUDGED // (len(sat.steps) * sat.graph.max_lag), 1, _MOST_JUDGED)
    table = sat.verdicts(int(most))
    pairs = zip(table.source, table.target, strict=True)
    table = table.assign(confidence=sat.graph.drawn_confidence[sat.graph.pairs_of(table)])
    return table.assign(delay=[delay_sentence(sat, *pair) for pair in pairs])


def delay_marks(sat: "Sat", table: pd.DataFrame) -> dict[tuple[int, int], Mark]:
    """For the arrows of `delay_table` whose delay moves: such as "10 → 5 steps"."""
    marks = {}
    for link in table.itertuples():
        if (verdict := sat.verdict(link.source, link.target)).moves:
            lags, sign = (verdict.shortest, verdict.longest), "–"
            if len(verdict.switches) == 1:
                lags, sign = (verdict.switches[0].before, verdict.switches[0].after), " → "
            label = span_text([lag_text(lag, sat.graph.step) for lag in lags], sign)
            marks[_pair(sat, link.source, link.target)] = Mark(label, link.delay)
    return marks


def span_text(ends: list[str], sign: str = "–") -> str:
    """Such as "3–5 h": a unit that both ends share is written once."""
    (number, _, unit), last = ends[0].partition(" "), ends[-1]
    shared = unit.rstrip("s") == last.partition(" ")[2].rstrip("s")
    return last if ends[0] == last else f"{number if shared else ends[0]}{sign}{last}"


def top_lags_sentence(sat: "Sat", source: str, target: str, step: int, k: int) -> str:
    shares = sat.window(source, target, step).mean(axis=0)
    lags = [
        f"{lag_text(lag, sat.graph.step)} "
        + (f"({shares[lag - 1]:.0%})" if shares[lag - 1] >= 0.005 else "(under 1%)")
        for lag in sat.top_lags(source, target, k, step).tolist()
    ]
    which = "lag with the most attention is" if k == 1 else f"{k} lags with the most attention are"
    return f"In the window up to {step_names(sat, [step])[step]}, the {which} {listed(lags, k)}."


def step_names(sat: "Sat", steps: Iterable[int]) -> dict[int, str]:
    """Each step as the time axes show it: by its date or time, where the data have them."""
    x, title = time_axis(sat.steps)
    return {step: f"{title.split(',')[0].lower()} {moment(x[step])}".strip() for step in steps}


def time_axis(steps: pd.DataFrame) -> tuple[np.ndarray, str]:
    if steps.case.nunique() > 1:
        return np.arange(len(steps)), "Step, with the cases end to end"
    times = steps.time.to_numpy()
    return times, {"M": "", "f": "Time"}.get(times.dtype.kind, "Step")


def _pair(sat: "Sat", source: str, target: str) -> tuple[int, int]:
    return sat.graph.channels.index(source), sat.graph.channels.index(target)
