"""What a change did, as an answer."""

from functools import partial
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy.special import ndtri

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label, shortened
from calo_core.base.progress import Progress
from calo_core.data.dataset import Dataset
from calo_core.data.wording import listed
from calo_core.figures.answer import Answer, Figures, call
from calo_core.figures.chart import chart, curve, interval, titled, upright
from calo_core.figures.data.series import case_figure, peak_points
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, plain
from calo_core.questions.effects.figures import with_unit
from calo_core.questions.impact.changes import Impact, impact
from calo_core.questions.switches import switching_once

_NONE = "none"
_NO_START = "Give the time of the change, on the data's own clock."


def _outcomes(data: Dataset) -> list[str]:
    if len(data.cases) == 1:
        return sorted(data.channels, key=switching_once(data).__contains__)
    cases = map(data.case_name, range(len(data.cases)))
    return [f"{case}: {channel}" for case in cases for channel in data.channels]


def offers(data: Dataset, graph: Any) -> dict[str, Any]:
    outcomes, cases = _outcomes(data), range(len(data.cases))
    others = data.channels if len(cases) == 1 else list(map(data.case_name, cases))
    return {
        "outcome": lambda asked: {"options": outcomes, "default": outcomes[0]},
        "controls": lambda asked: {"options": [_NONE, *others]},
    }


def check(data: Dataset, **options: Any) -> None:
    if _keywords(data, **options)["start"] is None:
        raise CaloError(f"{_NO_START} Add --start.")


def _keywords(
    data: Dataset, outcome: str = "", start: Any = None, controls: Any = None
) -> dict[str, Any]:
    """Those of `impact`."""
    start = next(iter(switching_once(data)), None) if start is None else start
    chosen = {} if controls is None else {"controls": [c for c in controls if c != _NONE]}
    return {"outcome": outcome or _outcomes(data)[0], "start": start, **chosen}


def compute(data: Dataset, graph: Any, progress: Progress, **options: Any) -> Impact | str:
    keywords = _keywords(data, **options)
    return _NO_START if keywords["start"] is None else impact(data, progress=progress, **keywords)


def answer(found: Impact | str, data: Dataset, graph: Any, **options: Any) -> Answer:
    if isinstance(found, str):
        outcome = _keywords(data, **options)["outcome"]
        shown = [outcome] if outcome in data.channels else data.channels[:1]
        return Answer(
            "No change has been named", found, figures=Figures(series=case_figure(data, 0, shown))
        )
    names = listed(map(channel_label, found.controls), 4)
    controls = f", and from {names}, which the change must not have touched" * bool(names)
    summary = found.summary().reset_index(names="measure")
    return Answer(
        found.sentence,
        f"What would have been comes from its own past{controls}.",
        notes=found.notes,
        figures=Figures(impact=impact_figure(found), placebos=partial(placebos_figure, found)),
        tables={"The effect": summary},
        code=[f"print({call('calo.impact', 'chosen', **_keywords(data, **options))}.sentence)"],
        facts={"summary": summary, "steps": found.table(), "controls": found.controls},
    )


def impact_figure(found: Impact) -> Figure:
    table = found.table()
    rows = table.iloc[peak_points(table["actual"].to_numpy())]
    after = rows[rows.time >= found.start]
    traces = [
        *interval(after.time, after.low, after.high, ORANGE),
        curve(rows.time, rows.expected, ORANGE, 1.6, "Without the change", line={"dash": "dash"}),
        curve(rows.time, rows.actual, BLUE, 1.6, "What happened"),
    ]
    start = str(found.start) if isinstance(found.start, np.datetime64) else float(found.start)
    y = shortened(with_unit(found.outcome, {found.outcome: found.unit}), 40)
    mark = upright(start, start, line={"color": GREY, "width": 1.5, "dash": "dot"})
    plot = chart(traces, 340, "", y, shapes=[mark], hovermode="x unified")
    return Figure(f"{found.outcome}, with and without the change", plot, table, note=found.sentence)


def placebos_figure(found: Impact) -> Figure:
    """Each pretended change has a true effect of 0, so their spread is that of chance."""
    rows, own = found.placebos, found.placebos.channel == found.outcome
    error = (found.high - found.low) / (2 * ndtri(0.975))
    kinds = {"The change": ([found.effect / error], [found.outcome], BLUE)}
    for name, part in (("Pretended earlier", rows[own]), ("Pretended in a control", rows[~own])):
        kinds[name] = part.effect / part.error, part.channel, GREY
    dots = [
        go.Scatter(x=x, y=[name] * len(x), hovertext=list(map(plain, tips)), marker_color=color)
        for name, (x, tips, color) in kinds.items()
    ]
    x = titled("Mean effect, in standard errors", zeroline=True)
    plot = chart(dots, 150, x, {"autorange": "reversed"}, showlegend=False)
    plot.update_traces(
        mode="markers", marker_size=9, hovertemplate="%{hovertext}: %{x:.3g}", name=""
    )
    return Figure("The change, beside pretended ones that did nothing", plot, rows).captioned()
