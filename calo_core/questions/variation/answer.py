"""Shares of variation and held-out forecasts, as an answer."""

from typing import Any

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.data.wording import absent
from calo_core.figures.answer import Answer, Figures
from calo_core.questions.effects.forecasts import Forecasts, held_out_forecasts, variance_shares
from calo_core.questions.variation import figures

Found = tuple[pd.DataFrame, Forecasts | str]
"""The shares; and the forecasts, or why there are none."""


def offers(data: Dataset, graph: CausalGraph) -> dict[str, Any]:
    signals = graph.model.series.signals if graph.model else []
    return {"target": lambda asked: {"options": [each.name for each in signals if each.channel]}}


def compute(data: Dataset, graph: CausalGraph, **options: Any) -> Found:
    shares = variance_shares(data, graph)
    try:
        return shares, held_out_forecasts(data, graph)
    except CaloError as error:  # too few steps, which spoils nothing else
        return shares, str(error)


def answer(found: Found, data: Dataset, graph: CausalGraph, target: str | None = None) -> Answer:
    shares, forecasts = found
    own = shares.query("source == target").set_index("target")["share"]
    if (target := target or str(own.idxmin())) not in own:
        raise absent(data.name, "channel", target, own.index)
    sentence = figures.shares_sentence(shares, target)
    code = ["print(calo.variance_shares(chosen, graph))"]
    drawn, facts = {"shares": figures.shares_figure(shares, target)}, {"shares": shares}
    if isinstance(forecasts, Forecasts):
        drawn["forecasts"] = figures.forecast_figure(forecasts, target, data.units)
        code.append("print(calo.held_out_forecasts(chosen, graph).table())")
        facts["forecasts"], forecasts = (
            forecasts.table(),
            figures.forecast_sentence(forecasts, target),
        )
    return Answer(sentence[:-1], forecasts, figures=Figures(**drawn), code=code, facts=facts)
