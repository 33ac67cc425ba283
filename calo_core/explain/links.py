"""What each link of a case's causal graph adds to its prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.base.progress import Progress, silent
from calo_core.entropy.lagged import FORMS
from calo_core.explain.link_evidence import leading_terms
from calo_core.explain.maps import class_indices
from calo_core.explain.methods import PATH_STEPS

if TYPE_CHECKING:
    from calo_core.calonet.predictor import Predictor


@dataclass(frozen=True, eq=False)
class CaseLinks:
    """Matrices are [source, target]."""

    bits: np.ndarray
    """The transfer entropy that the network was given, in each pair's leading term."""
    lags: np.ndarray
    forms: np.ndarray
    """Places in `entropy.lagged.FORMS`."""
    contributions: np.ndarray
    """To the margin. They sum to what the margin loses without any link."""
    probability: float
    without_links: float

    def table(self, channels: list[str]) -> pd.DataFrame:
        """The links, the most influential first."""
        sources, targets = np.nonzero(self.bits)
        names = np.array(channels, dtype=object)
        table = pd.DataFrame(
            {
                "source": names[sources],
                "target": names[targets],
                "lag": self.lags[sources, targets],
                "form": np.array(FORMS)[self.forms[sources, targets]],
                "bits": self.bits[sources, targets],
                "contribution": self.contributions[sources, targets],
            }
        )
        return table.sort_values("contribution", key=lambda c: -c.abs(), ignore_index=True)


def link_contributions(
    model: "Predictor", case: np.ndarray, target: Any = None, progress: Progress = silent
) -> CaseLinks:
    """Integrated Gradients from a graph without links to the case's own, with its values fixed.

    Args:
        model: A fitted `CaLoNetClassifier`.
        case: (n_channels, n_timepoints).
        target: A class label. None is the predicted class.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    import torch
    from captum.attr import IntegratedGradients

    from calo_core.explain.margin import margin

    progress(0, "Weighing the links")
    network, asked = model.network_, class_indices(model.classes_, target, 1)

    def logits(graphs: torch.Tensor) -> torch.Tensor:
        copies = [output.expand(len(graphs), -1, -1, -1) for output in outputs]
        return network.read_out(copies, None, graphs)

    def score(graphs: torch.Tensor) -> torch.Tensor:
        return margin(logits(graphs), graphs.new_full((len(graphs),), explained).long())

    with model.running():
        values, mask, graph = model.batch([case])
        with torch.no_grad():
            outputs = network.stem_outputs(values, mask)
            both = logits(torch.cat([graph, 0 * graph])).softmax(1).cpu()
        explained = int(both[0].argmax() if asked is None else asked[0])
        found = IntegratedGradients(score).attribute(
            graph, n_steps=PATH_STEPS, internal_batch_size=network.cases_at_once(case.shape[1])
        )
        features, parts = graph[0].cpu().numpy(), found[0].detach().cpu().numpy()
    bits, lags, forms = leading_terms(features, parts)
    return CaseLinks(bits, lags, forms, parts.sum(2), *both[:, explained].tolist())
