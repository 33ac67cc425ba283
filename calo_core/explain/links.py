"""What each link of a case's causal graph adds to its prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.base.progress import Progress, silent
from calo_core.calonet.task import Number
from calo_core.explain.link_evidence import LinkEvidence, case_links
from calo_core.explain.maps import class_indices, unit_of
from calo_core.explain.methods import PATH_STEPS

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor


@dataclass(frozen=True, eq=False)
class CaseLinks:
    links: list[LinkEvidence]
    """The most influential first. Their evidence sums to what the margin loses without any."""
    answer: float
    """The explained class's probability, or the predicted number."""
    without_links: float

    def table(self, channels: list[str]) -> pd.DataFrame:
        rows = [
            (channels[one.source], channels[one.target], one.lag, one.form, one.bits, one.evidence)
            for one in self.links
        ]
        return pd.DataFrame(
            rows, columns=["source", "target", "lag", "form", "bits", "contribution"]
        )


def link_contributions(
    model: "Predictor", case: np.ndarray, target: Any = None, progress: Progress = silent
) -> CaseLinks:
    """Integrated Gradients from a graph without links to the case's own, with its values fixed.

    Args:
        model: A fitted `CaLoNetClassifier` or `CaLoNetRegressor`.
        case: (n_channels, n_timepoints).
        target: A class label. None is the predicted class.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    import torch
    from captum.attr import IntegratedGradients

    from calo_core.explain.margin import margin

    progress(0, "Weighing the links")
    network, asked = model.network_, class_indices(model.task_, target, 1)

    def logits(graphs: torch.Tensor) -> torch.Tensor:
        copies = [output.expand(len(graphs), -1, -1, -1) for output in outputs]
        return network.read_out(copies, None, graphs)

    def score(graphs: torch.Tensor) -> torch.Tensor:
        return margin(logits(graphs), graphs.new_full((len(graphs),), explained).long())

    with model.running():
        values, mask, graph = model.batch([case])
        with torch.no_grad():
            outputs = network.stem_outputs(values, mask)
            both = logits(torch.cat([graph, 0 * graph])).cpu().numpy()
        explained = int(both[0].argmax() if asked is None else asked[0])
        found = IntegratedGradients(score).attribute(
            graph, n_steps=PATH_STEPS, internal_batch_size=network.cases_at_once(case.shape[1])
        )
        features, parts, scaled = (one[0].detach().cpu().numpy() for one in (graph, found, values))
    task = model.task_
    links = case_links(features, parts * unit_of(task), scaled, np.isfinite(case), None)
    answers = (
        task.predictions(both)
        if isinstance(task, Number)
        else task.probabilities(both)[:, explained]
    )
    return CaseLinks(sorted(links, key=lambda link: -abs(link.evidence)), *answers.tolist())
