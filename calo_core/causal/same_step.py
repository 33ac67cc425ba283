"""Channels that move together within one step, whether or not a direction can be told."""

from typing import Any

import numpy as np
import pandas as pd

from calo_core.causal.discovery import modelled
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.multiple_testing import q_values
from calo_core.causal.inference.skeleton import find_skeleton


def same_step_pairs(data: Any, graph: CausalGraph) -> pd.DataFrame:
    """first, second, correlation, q_value; the closest pair first.

    The correlation is between what the past does not predict of each. A pair is listed if that
    holds both as it is and given its other neighbours, so a chain does not join its ends.

    Args:
        data: What `graph` was found from: a `Dataset`, or anything that `load` takes.
        graph: From `discover`.
    """
    model = modelled(data, graph)[1]
    series, tested = model.series, ~model.series.siblings & ~model.series.hidden
    # u = e + B u, for the weights B at lag 0.
    mixing = np.eye(len(tested)) - model.lag_matrices()[0].T
    innovations = np.linalg.solve(mixing, model.residuals) * (model.residuals != 0)
    skeleton = find_skeleton(innovations, tested & tested.T, series.independent_share)
    first, second = np.nonzero(np.triu(tested & tested.T))
    q = q_values(np.exp(skeleton.log_p()[first, second]))
    names = np.array(series.channels, dtype=object)
    pairs = pd.DataFrame({"first": names[first], "second": names[second]})
    pairs = pairs.assign(correlation=skeleton.correlation[first, second], q_value=q)
    held = pairs[q <= graph.settings["alpha"]]
    return held.sort_values("correlation", key=np.abs, ascending=False, ignore_index=True)
