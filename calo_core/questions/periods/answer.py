"""The links over time, as an answer."""

from functools import partial
from typing import Any

from calo_core.causal.graph import CausalGraph
from calo_core.causal.periods import PeriodGraphs, graphs_over_time
from calo_core.data.dataset import Dataset
from calo_core.data.wording import counted
from calo_core.figures.answer import Answer, Figures, call
from calo_core.questions.periods.figures import link_time_figure


def compute(data: Dataset, graph: CausalGraph, **options: Any) -> PeriodGraphs:
    return graphs_over_time(data, **options, **graph.settings)


def answer(found: PeriodGraphs, data: Dataset, graph: CausalGraph, **options: Any) -> Answer:
    holds = found.drawn()
    always, ever = int(holds.all(axis=0).sum()), int(holds.any(axis=0).sum())
    code = [f"periods = {call('calo.graphs_over_time', 'chosen', '**graph.settings', **options)}"]
    if not ever:
        return Answer(
            "No link is seen in any period", "Longer periods find weaker links.", code=code
        )
    return Answer(
        f"{counted(ever, 'link')} in some of {len(holds)} periods, and {always or 'none'} in all",
        notes=[note for note in found.notes if note not in graph.notes],
        figures=Figures(link_time=partial(link_time_figure, found)),
        code=code,
        facts={"links": found.table()},
    )
