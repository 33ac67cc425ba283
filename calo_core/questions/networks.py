"""The sections on what the two networks attend to. They load torch, so import this on use."""

from typing import TYPE_CHECKING

from calo_core.base.progress import Progress, silent
from calo_core.data.dataset import Dataset
from calo_core.explain.casebook import open_casebook
from calo_core.figures.causal.findings import basis, graph_title, links_in_words
from calo_core.figures.explain.explanations import explained_view
from calo_core.figures.explain.request import Request
from calo_core.figures.graph.network import graph_figure
from calo_core.figures.report.document import Section
from calo_core.questions.lags.captions import delay_table, lags_finding
from calo_core.questions.lags.figures import delay_figure, lag_check_figure
from calo_core.questions.sections import call
from calo_core.sat.views import Sat

if TYPE_CHECKING:
    from calo_core.evaluate.run import Run

_CASES_DRAWN, _DELAYS_TOLD = 4, 12


def lags_section(sat: Sat) -> Section:
    graph, links = sat.graph, sat.graph.edges()
    sentences, figures = [basis(graph)], [graph_figure(graph, graph_title(graph, sat.data.name))]
    if len(links):
        pair = links.source[0], links.target[0]
        delays = delay_table(sat).head(_DELAYS_TOLD).itertuples()
        sentences += [f"{link.source} → {link.target}: {link.delay}." for link in delays]
        if sat.has_head(*pair):
            figures += [lag_check_figure(sat, *pair), delay_figure(sat, *pair)]
    settings = {name: graph.settings[name] for name in ("max_lag", "alpha", "seed")}
    if graph.settings["knowledge"]:
        settings["knowledge"] = graph.settings["knowledge"]
    return Section(
        "Lags by attention",
        lags_finding(sat),
        sentences,
        figures,
        {"Links by attention": links},
        settings | {"max_lag": graph.max_lag},
        [
            f"sat = {call('calo.fit_sat', 'chosen', **settings)}",
            "print(sat.graph.edges())",
            "print(sat.verdicts())",
        ],
        {"Links by attention": links_in_words(graph, links)},
    )


def evidence_section(run: "Run", data: Dataset, progress: Progress = silent) -> Section:
    """Grad-CAM for a test case of each of the first classes, and across all classes."""
    book = open_casebook(run, data, progress=progress)
    chosen = book.pick("per-class", None)[:_CASES_DRAWN]
    request = Request(book, chosen, progress=progress)
    maps, channels = (explained_view(view, request) for view in ("maps", "channels"))
    cases = f"run.prepare(data).select(cases={list(map(int, chosen))}).cases"
    return Section(
        "Evidence",
        channels.sentences[0],
        maps.sentences,
        [maps.figure, channels.figure],
        code=[f"maps = calo.grad_cam(run.model, {cases})"],
    )
