"""The same analysis on decoupled copies of the user's own data."""

from functools import partial

from calo_core.causal.graph import CausalGraph
from calo_core.causal.self_check import self_check
from calo_core.figures.graph.drawing import weight
from calo_core.questions.drivers.figures import self_check_figure
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.text import subhead

_COPIES = 20


def check_tab(analysis: Analysis, graph: CausalGraph) -> None:
    check = analysis.result("check", partial(self_check, analysis.data, graph, _COPIES), _COPIES)
    if check is not None:
        detail = "Each copy keeps every channel's own memory, and breaks the ties between them."
        detail += " That counts the links due to chance, and not those due to an unmeasured cause."
        if len(check.chance_scores):
            strongest = f"{weight(check.chance_scores.max())} {graph.unit}"
            detail += f" The strongest link that chance drew has {strongest}."
        subhead(check.sentence, detail)
        show(self_check_figure(check), "check")
