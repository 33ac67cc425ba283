"""The links in decoupled copies, as an answer."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.causal.graph import CausalGraph
from calo_core.causal.self_check import SelfCheck, self_check
from calo_core.causal.wording import weight
from calo_core.data.dataset import Dataset
from calo_core.figures.answer import Answer, Figures
from calo_core.figures.chart import chart, titled
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, ORANGE, named_axis

compute = self_check


def answer(found: SelfCheck, data: Dataset, graph: CausalGraph) -> Answer:
    detail = (
        "Each copy keeps every channel's own memory, and breaks the ties between them. That counts "
        "the links due to chance, and not those due to an unmeasured cause."
    )
    if len(found.chance_scores):
        strongest = f"{weight(found.chance_scores.max())} {graph.unit}"
        detail += f" The strongest link that chance drew has {strongest}."
    figures, code = Figures(check=self_check_figure(found)), "calo.self_check(chosen, graph)"
    return Answer(found.sentence, detail, figures=figures, code=[f"print({code}.sentence)"])


def self_check_figure(check: SelfCheck) -> Figure:
    counts = np.r_[check.found, check.chance_counts]
    names = ["Your data", *(f"Copy {n}" for n in range(1, len(counts)))]
    bars = go.Bar(y=counts, text=counts, textposition="outside", cliponaxis=False, hoverinfo="skip")
    bars.marker.color = [BLUE] + [ORANGE] * len(check.chance_counts)
    found = titled("Links found", range=[0, 1.1 * max(counts.max(), 4)])
    plot = chart(bars, 260, named_axis(names, ""), found)
    table = pd.DataFrame({"data": names, "links": counts})
    return Figure("Links in the data and in decoupled copies", plot, table)
