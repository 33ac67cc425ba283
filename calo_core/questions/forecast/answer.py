"""What comes next, as an answer."""

from functools import partial
from itertools import zip_longest
from typing import Any

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label, short_names
from calo_core.base.progress import Progress
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.pieces import clock_of
from calo_core.data.wording import absent, listed
from calo_core.figures.answer import Answer, Figures, call
from calo_core.figures.chart import MOST_PANELS, curve, estimate, interval, panels
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE
from calo_core.questions.effects.figures import with_unit
from calo_core.questions.forecast.outlook import Forecast, forecast


def offers(data: Dataset, graph: CausalGraph) -> dict[str, Any]:
    return {"given": lambda asked: {"options": data.channels}}


def _futures(data: Dataset, given: Any = (), values: str = "") -> dict[str, list[Any]]:
    """A channel without values of its own stays at its last reading."""
    lists, futures = values.split(";") if values else [], {}
    if len(lists) > len(given):
        raise CaloError("There are more lists of values than channels. Choose the channel to set.")
    for name, typed in zip_longest(given, lists, fillvalue=""):
        if name not in data.channels:
            raise absent(data.name, "channel", name, data.channels)
        readings = pd.Series(data.cases[-1][data.channels.index(name)]).dropna()
        futures[name] = [
            word.strip() for word in typed.split(",") if word.strip()
        ] or readings.tolist()[-1:]
    return futures


def compute(
    data: Dataset, graph: CausalGraph, progress: Progress, horizon: int | None = None, **future: Any
) -> Forecast:
    return forecast(data, graph, horizon, _futures(data, **future), progress=progress)


def answer(
    found: Forecast, data: Dataset, graph: CausalGraph, horizon: int | None = None, **future: Any
) -> Answer:
    futures = _futures(data, **future)
    scenario = "".join(
        f" {channel_label(name)} is set to {', '.join(map(str, values))}."
        for name, values in futures.items()
    )
    code = call("calo.forecast", "chosen", "graph", str(found.horizon), repr(futures or None))
    return Answer(
        found.sentence,
        f"That is on held-out steps. Intervals are 95%.{scenario}",
        notes=found.notes,
        figures=Figures(fans=partial(fans_figure, found, data)),
        tables={"Errors on held-out steps": found.held_out()},
        code=[f"print({code}.table())"],
        facts={"forecasts": found.table(), "held_out": found.held_out()},
    )


def fans_figure(found: Forecast, data: Any = None) -> Figure:
    """The channels that are set, and those forecast best. With `data`, after their last steps."""
    best = found.held_out().sort_values("ratio").channel.tolist()
    shown, named = [n for n in [*found.given, *best] if n in found.channels][:MOST_PANELS], []
    data, before = data if data is None else load(data), slice(-2 * found.horizon, None)
    for name, label in zip(shown, short_names(map(channel_label, shown), 24), strict=True):
        at, color = found.channels.index(name), ORANGE if name in found.given else BLUE
        bounds = found.low[at], found.high[at]
        traces = interval(found.times, *bounds, color)
        traces.append(estimate(found.times, found.forecast[at], *bounds, color))
        if data is not None and name in data.channels:
            readings = data.cases[-1][data.channels.index(name), before]
            traces.append(curve(clock_of(data, len(data.cases) - 1)[before], readings, GREY, 1.4))
        named.append((with_unit(name, found.units, label), traces))
    note = f"Only {len(shown)} channels are drawn." * (len(shown) < len(found.channels))
    note += f" Set by you: {listed(found.given)}." * bool(found.given)
    return Figure("Each channel's next steps", panels(named, ""), found.table, note=note.strip())
