"""Channels that move together within one step, where the data cannot give a direction."""

import numpy as np
import pandas as pd

from calo_core.causal.graph import CausalGraph
from calo_core.causal.inference.significance import log_p_value, partial_gains, q_values
from calo_core.causal.models import default_models
from calo_core.causal.regression.basis import spans
from calo_core.causal.regression.refit import Model, errors, usable_rows
from calo_core.data.dataset import Dataset


def same_step_pairs(data: Dataset, graph: CausalGraph) -> pd.DataFrame:
    """first, second, correlation, q_value; the closest pair first.

    The correlation is between what the past does not predict of each. A pair is listed if that
    holds both as it is and given all the other channels, so a chain does not join its ends.
    """
    series, models = default_models(data, graph)
    count = len(series.channels) if len(models.terms) else 0
    surprises = np.zeros((count, len(series.age)))
    for target, place in enumerate(spans(models.terms, count)):
        terms = models.terms[place]
        rows = usable_rows(series, target, terms)
        surprises[target] = errors(series, target, Model(terms, models.coefficients[place], rows))
    surprises /= np.sqrt(np.vecdot(surprises, surprises))[:, None] + 1e-300

    first, second = np.triu_indices(count, 1)
    products, squares = surprises @ surprises.T, surprises**2
    both = squares @ (surprises != 0).T
    correlations = (products / np.sqrt(both * both.T + 1e-300))[first, second]
    # Scaling by the products' own spread allows for noise that swells in both at once.
    gains = (products**2 / (squares @ squares.T + 1e-300))[first, second] * series.freedom

    samples = np.count_nonzero(surprises.any(axis=0)) * series.freedom
    gains = np.minimum(gains, partial_gains(products, samples)[first, second])
    q = q_values(np.exp(log_p_value(gains)))
    names = np.array(series.channels, dtype=object)
    pairs = pd.DataFrame(
        {"first": names[first], "second": names[second], "correlation": correlations, "q_value": q}
    )
    held = pairs[q <= graph.settings["alpha"]]
    return held.sort_values("correlation", key=np.abs, ascending=False, ignore_index=True)
