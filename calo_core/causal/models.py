"""The models behind the views that explain a graph."""

from dataclasses import replace

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.causal.discovery import find_links, series_for, settings_of
from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.pair_tests import Models
from calo_core.causal.preprocessing.series import Series
from calo_core.data.dataset import Dataset


def default_models(data: Dataset, graph: CausalGraph) -> tuple[Series, Models]:
    """The prepared data, and the default method's models of them, whichever method drew `graph`."""
    if graph.channels != data.channels:
        raise CaloError("The graph has other channels than the data. Pass the data it came from.")
    settings = replace(settings_of(graph.settings), method="te", estimator=None)
    series = series_for(data, settings)
    if isinstance(graph.model, Models):
        return series, graph.model
    models = find_links(series, settings).model
    return series, models or Models(np.empty((0, 6), np.int64), np.empty(0))
