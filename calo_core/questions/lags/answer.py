"""Each link's delay by attention, as an answer. It loads torch."""

from typing import Any

from calo_core.base.progress import Progress
from calo_core.causal.graph import CausalGraph
from calo_core.data.dataset import Dataset
from calo_core.figures.answer import Answer, Figures, call
from calo_core.figures.causal.findings import basis, graph_title, links_in_words
from calo_core.figures.graph.network import graph_figure
from calo_core.questions.lags.captions import delay_table, lags_finding
from calo_core.questions.lags.figures import delay_figure, lag_check_figure
from calo_core.sat.views import Sat, fit_sat

_TOLD = 12
_LINKS = "Links by attention"


def _settings(graph: CausalGraph) -> dict[str, Any]:
    names = "max_lag", "alpha", "seed", "knowledge"
    return {name: graph.settings[name] for name in names if graph.settings[name] is not None}


def compute(data: Dataset, graph: CausalGraph, progress: Progress) -> Sat:
    return fit_sat(data, progress=progress, **_settings(graph))


def answer(sat: Sat, data: Dataset, tested: CausalGraph) -> Answer:
    graph, links, settings = sat.graph, sat.graph.edges(), _settings(tested)
    figures = [graph_figure(graph, graph_title(graph, data.name))]
    if len(links) and sat.has_head(*(pair := (links.source[0], links.target[0]))):
        figures += [lag_check_figure(sat, *pair), delay_figure(sat, *pair)]
    delays = delay_table(sat).head(_TOLD).itertuples() if len(links) else ()
    fit = f"sat = {call('calo.fit_sat', 'chosen', **settings)}"
    return Answer(
        lags_finding(sat),
        basis(graph),
        [f"{link.source} → {link.target}: {link.delay}." for link in delays],
        figures=Figures(*figures),
        tables={_LINKS: links},
        worded={_LINKS: links_in_words(graph, links)},
        code=[fit, "print(sat.graph.edges())", "print(sat.verdicts())"],
        settings=settings | {"max_lag": graph.max_lag},
    )
