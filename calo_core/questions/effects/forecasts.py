"""How far the fitted model can be trusted: its forecasts, and what it puts variation down to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, require_count
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent
from calo_core.causal import variants
from calo_core.causal.discovery import modelled
from calo_core.causal.graph import CausalGraph
from calo_core.causal.methods.registry import METHODS
from calo_core.causal.model import Model
from calo_core.causal.preprocessing.series import FEWEST_STEPS
from calo_core.causal.regression.basis import LINE, owners, reach, terms_of
from calo_core.causal.regression.least_squares import usable_rows
from calo_core.questions.effects.dynamics import coefficients_of, is_linear, longest_run, states_of
from calo_core.questions.effects.responses import ranks_of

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
    _, model, _ = modelled(data, graph)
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
    data: Any,
    graph: CausalGraph,
    horizon: int | None = None,
    *,
    order: Sequence[str] | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Whose innovations account for each channel's variation. Columns: source, target, share.

    This is the decomposition of the variance of forecast errors over steps 0 to `horizon`, by
    default in the long run. Curves are run from the data's states (Lanne and Nyberg 2016). An
    undirected link counts half each way. For "var", what channels share within one step goes to
    the earlier channel, as in a Cholesky ordering. Without an `order` it is that of the columns,
    and the further columns low and high give the shares with the source put first and last.

    Args:
        data: What `graph` was found from.
        graph: As `discover` returns it.
        horizon: The last step that counts. None is the long run.
        order: All channels, such that within one step none moves an earlier one.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    if horizon is not None:
        require_count("horizon", horizon, 0)
    graph, model, _ = modelled(data, graph)
    progress(0, "Following the surprises of each channel")
    series, textbook = model.series, METHODS[graph.method].textbook
    count, lines = len(series.signals), variants.by_signal(series, graph, graph.undirected)
    steps = 1 + (longest_run(model) if horizon is None else horizon)
    ranks = np.arange(count) if order is None else np.array(ranks_of(graph, series, order))
    with one_blas_thread():
        if textbook:
            shares = _cholesky_shares(model, steps, ranks, ranged=order is None)
        else:
            models = [variants.on_best_scale(variants.loosened(model))]
            if lines.any():
                ways = (1, -1) if order is None else (1,)
                models = [variants.oriented(models[0], lines, way * ranks) for way in ways]
            each = (_squares(m, steps, np.diag(m.covariance.diagonal() ** 0.5)) for m in models)
            shares = {"share": np.mean([x / (x.sum(axis=0) + 1e-300) for x in each], axis=0)}
    channels = [signal.channel or signal.name for signal in series.signals]

    def by_pair(matrix: np.ndarray) -> pd.Series:
        table = pd.DataFrame(matrix, channels, series.channels).loc[:, ~series.hidden]
        return table.groupby(level=0, sort=False).sum().stack()

    table = pd.DataFrame({name: by_pair(matrix) for name, matrix in shares.items()})
    return table.rename_axis(["source", "target"]).reset_index()


def _cholesky_shares(
    model: Model, steps: int, ranks: np.ndarray, ranged: bool
) -> dict[str, np.ndarray]:
    covariance = model.covariance + 1e-14 * np.eye(len(ranks))
    cells, shocks = np.ix_(*[ranks.argsort(kind="stable")] * 2), np.empty(covariance.shape)
    shocks[cells] = np.linalg.cholesky(covariance[cells])
    squares = _squares(model, steps, shocks, textbook=True)
    total = squares.sum(axis=0) + 1e-300
    if not ranged:
        return {"share": squares / total}
    # Put first, a signal gets all that it shares with others. Put last, it gets none of it.
    first = covariance / np.sqrt(covariance.diagonal())
    last = np.diag(np.linalg.inv(covariance).diagonal() ** -0.5)
    ends = [
        squares,
        *(_squares(model, steps, each, textbook=True) for each in (first, last)),
    ] / total
    return {"share": ends[0], "low": ends.min(axis=0), "high": ends.max(axis=0)}


def _squares(model: Model, steps: int, shocks: np.ndarray, textbook: bool = False) -> np.ndarray:
    """(source, target): the summed squares of the responses to each column of `shocks`."""
    series, count = model.series, len(shocks)
    pushes, squares = np.zeros((count, steps, count)), np.zeros((count, count))
    coefficients = coefficients_of(model, [*range(count)], textbook)[:, None]
    runs = 1 if is_linear(model, [*range(count)]) else _STATES
    for number, run in enumerate(states_of(series, series.rows(reach(model.terms)), runs, steps).T):
        pushes[:, 0] = shocks * (-1) ** number
        changes = model.simulate(pushes, coefficients, beside=np.tile(run, (count, 1)).T)
        squares += (changes**2).sum(axis=1).T
    return squares
