"""How far the fitted model can be trusted: its forecasts, and what it puts variation down to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_count
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent
from calo_core.causal import variants
from calo_core.causal.graph import CausalGraph
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import FEWEST_STEPS
from calo_core.causal.regression.basis import LINE, owners, reach, terms_of
from calo_core.causal.regression.least_squares import usable_rows
from calo_core.data.loading import load
from calo_core.questions.effects.dynamics import coefficients_of, is_linear, longest_run, states_of

HELD_OUT = 0.2
_STATES = 16


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One step ahead, on the last fifth of the steps, by coefficients fitted on the rest."""

    channels: list[str]
    positions: np.ndarray
    """(steps,): each held-out step's time point in its case, short gaps in the clock counted."""
    actual: np.ndarray
    """(channels, steps), in the channels' units."""
    forecast: np.ndarray
    """Likewise; NaN where none can be made."""
    explained: np.ndarray
    """(channels,): R squared, of what is left once trends and seasons are removed."""
    explained_alone: np.ndarray
    """The same from each channel's own past."""

    def table(self) -> pd.DataFrame:
        """Columns: channel, explained, explained_alone, and error (root mean square)."""
        errors = pd.DataFrame((self.actual - self.forecast).T ** 2).mean() ** 0.5
        shares = {"explained": self.explained, "explained_alone": self.explained_alone}
        return pd.DataFrame({"channel": self.channels, **shares, "error": errors})


def held_out_forecasts(data: Any, graph: CausalGraph, *, progress: Progress = silent) -> Forecasts:
    """How well the graph's model forecasts steps that its coefficients have not seen.

    The links and the adjustments were chosen on all steps. Nothing of the step itself is used:
    a link within one step passes on its source's forecast, and hidden drivers are left out.

    Args:
        data: What `graph` was found from.
        graph: As `discover` returns it.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    _, model, _ = variants.modelled(load(data), graph)
    progress(0, "Forecasting held-out steps")
    series, read = model.series, owners(model.terms)
    first = round(len(series.age) * (1 - HELD_OUT))
    if len(series.age) - first < FEWEST_STEPS // 2:
        raise CaloError("There are too few time steps to hold some out for a test of forecasts.")
    early, seen = np.arange(len(series.age)) < first, np.flatnonzero(~series.hidden)
    unfitted = Model(series, model.terms, early)
    own = terms_of(seen[:, None], LINE, seen[:, None], np.arange(1, 3))
    with one_blas_thread():
        hidden = np.append(series.hidden, False)[read].any(axis=1)
        linked = _errors(unfitted.with_terms(model.terms[~hidden]), early)
        past = np.vstack([model.terms[(read < 0).all(axis=1)], own])
        alone = _errors(unfitted.with_terms(past), early)
    late = series.values[:, first:]
    unknown = np.isnan(linked + alone)

    def explained(errors: np.ndarray) -> np.ndarray:
        values, errors = (pd.DataFrame(np.where(unknown, np.nan, x).T) for x in (late, errors))
        return (1 - (errors**2).mean() / values.var(ddof=0).replace(0, np.nan)).to_numpy()[seen]

    with np.errstate(over="ignore"):
        forecast = series.in_user_units(late - linked, slice(first, None))
    return Forecasts(
        series.channels[: len(seen)],
        series.position[first:],
        series.raw[seen, first:],
        forecast[seen],
        explained(linked),
        explained(alone),
    )


def _errors(model: Model, early: np.ndarray) -> np.ndarray:
    """(D, later steps); NaN where an equation cannot be used."""
    series, later = model.series, np.flatnonzero(~early)
    rows = range(len(series.signals))
    known = np.array([usable_rows(series, row, model.of(row))[later] for row in rows])
    errors = series.values[:, later] - [model.predict(row, steps=later) for row in rows]
    mixing = np.eye(len(rows)) - model.lag_matrices()[0].T
    return np.where(known, np.linalg.solve(mixing, np.where(known, errors, 0)), np.nan)


def variance_shares(
    data: Any, graph: CausalGraph, horizon: int | None = None, *, progress: Progress = silent
) -> pd.DataFrame:
    """Whose innovations account for each channel's variation. Columns: source, target, share.

    This is the decomposition of the variance of forecast errors over steps 0 to `horizon`, by
    default in the long run. Curves are run from the data's states (Lanne and Nyberg 2016). An
    undirected link counts half each way. For "var", what channels share within one step goes to
    the earlier channel, as in a Cholesky ordering.

    Args:
        data: What `graph` was found from.
        graph: As `discover` returns it.
        horizon: The last step that counts. None is the long run.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    if horizon is not None:
        require_count("horizon", horizon, 0)
    graph, model, _ = variants.modelled(load(data), graph)
    progress(0, "Following the surprises of each channel")
    series, textbook = model.series, graph.method == "var"
    count, lines = len(series.signals), variants.by_signal(series, graph, graph.undirected)
    steps = 1 + (longest_run(model) if horizon is None else horizon)
    with one_blas_thread():
        models = [model if textbook else variants.on_best_scale(variants.loosened(model))]
        if lines.any():
            models = [
                variants.oriented(models[0], lines, way * np.arange(count)) for way in (1, -1)
            ]
        shares = np.mean([_shares(each, steps, textbook) for each in models], axis=0)
    channels = [signal.channel or signal.name for signal in series.signals]
    table = pd.DataFrame(shares, channels, series.channels).loc[:, ~series.hidden]
    table = table.groupby(level=0, sort=False).sum().rename_axis(index="source", columns="target")
    return table.stack().rename("share").reset_index()


def _shares(model: Model, steps: int, textbook: bool) -> np.ndarray:
    """(source, target)"""
    series, count, covariance = model.series, len(model.series.signals), model.covariance
    shocks = np.diag(np.sqrt(covariance.diagonal()))
    if textbook:
        shocks = np.linalg.cholesky(covariance + 1e-14 * np.eye(count))
    pushes, squares = np.zeros((count, steps, count)), np.zeros((count, count))
    coefficients = coefficients_of(model, [*range(count)], textbook)[:, None]
    runs = 1 if is_linear(model, [*range(count)]) else _STATES
    for number, run in enumerate(states_of(series, series.rows(reach(model.terms)), runs, steps).T):
        pushes[:, 0] = shocks * (-1) ** number
        changes = model.simulate(pushes, coefficients, beside=np.tile(run, (count, 1)).T)
        squares += (changes**2).sum(axis=1).T
    return squares / (squares.sum(axis=0) + 1e-300)
