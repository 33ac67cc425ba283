"""The links' stability, as an answer."""

from calo_core.causal.graph import CausalGraph
from calo_core.causal.stability import Stability, link_stability
from calo_core.data.dataset import Dataset
from calo_core.data.wording import counted
from calo_core.figures.answer import Answer
from calo_core.figures.causal.findings import links_in_words
from calo_core.figures.causal.matrix import matrix_figure
from calo_core.figures.figure import Figure

_TITLE = "Stability of the links"

compute = link_stability


def answer(found: Stability, data: Dataset, graph: CausalGraph) -> Answer:
    links = found.links()
    steady = int((links["stability"] == 1).sum())
    return Answer(
        f"{steady:,} of {counted(len(links), 'link')} can be seen in every part of the data",
        f"The data were cut into {len(found.scores)} parts. A weak link can miss a part by chance.",
        tables={_TITLE: links},
        worded={_TITLE: links_in_words(graph, links)},
        code=["print(calo.link_stability(chosen, graph).links())"],
    )


def stability_figure(found: Stability) -> Figure:
    return matrix_figure(found.shares, found.graph.channels, _TITLE, "share", found.graph.drawn())
