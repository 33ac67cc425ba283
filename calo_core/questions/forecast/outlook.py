"""`forecast`: what comes next, and how such forecasts did on steps that they had not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax, stdtrit

from calo_core.base.errors import CaloError, require_count
from calo_core.base.names import channel_label
from calo_core.base.parallel import one_blas_thread
from calo_core.base.progress import Progress, silent
from calo_core.causal.graph import CausalGraph
from calo_core.data.clock import Step
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.loading import load
from calo_core.data.wording import listed
from calo_core.questions.forecast.ensemble import PARTS, Ensemble
from calo_core.questions.forecast.setting import Setting, future_times, setting_of

USUAL_HORIZON, LONGEST_HORIZON = 12, 1000
_FOLDS = (8, 11, 14, 17, PARTS)
"""Parts. The steps from each to the next are forecast by models fitted on all before it."""
_STARTS, _MOST_CELLS = 60, 50_000
"""The forecasts that are tried in a fold, and a limit on their channels times steps in all."""
_SHARPNESS = 6
"""A member's weight falls with this power of its squared error. 4 to 16 did alike."""


@dataclass(frozen=True, eq=False)
class Forecast:
    """Arrays are (channels, horizon), each row in its channel's own unit."""

    channels: list[str]
    """One with states in words has a row for the chance of each but its commonest."""
    times: np.ndarray
    forecast: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: np.ndarray = field(repr=False)
    """The root mean square error of such forecasts on held-out steps; NaN where none was tried."""
    naive_error: np.ndarray = field(repr=False)
    """The same of repeating the last reading."""
    given: list[str]
    units: dict[str, str]
    step: Step | None
    notes: list[str]

    @property
    def horizon(self) -> int:
        return len(self.times)

    def table(self) -> pd.DataFrame:
        """Columns: channel, step (from 1), time, forecast, and low and high, its 95% interval."""
        return pd.DataFrame(
            {
                "channel": np.repeat(np.array(self.channels, object), self.horizon),
                "step": np.tile(np.arange(1, self.horizon + 1), len(self.channels)),
                "time": np.tile(self.times, len(self.channels)),
                **{name: getattr(self, name).ravel() for name in ("forecast", "low", "high")},
            }
        )

    def held_out(self) -> pd.DataFrame:
        """Over all steps ahead. Columns: channel, error, naive_error, and ratio, of the two."""
        errors = {name: _rms(getattr(self, name)) for name in ("error", "naive_error")}
        table = pd.DataFrame({"channel": self.channels, **errors})
        table["ratio"] = table["error"] / table["naive_error"].replace(0, np.nan)
        return table[~table["channel"].isin(self.given)].reset_index(drop=True)

    @property
    def sentence(self) -> str:
        ratios = self.held_out().set_index("channel")["ratio"].dropna()
        ahead = f"Up to {lag_text(self.horizon, self.step)} ahead"
        if not len(better := ratios[ratios < 0.9].sort_values()):
            return f"{ahead}, no channel is forecast clearly better than by its last reading"
        verb, gain = "is" if len(better) == 1 else "are", min(1 - better.iloc[0], 0.99)
        return (
            f"{ahead}, {listed(map(channel_label, better.index), 4)} {verb} forecast with "
            f"{'up to ' * (len(better) > 1)}{gain:.0%} less error than by the last reading"
        )


def forecast(
    data: Any,
    graph: CausalGraph | None = None,
    horizon: int | None = None,
    given: Mapping[str, Any] | pd.DataFrame | None = None,
    *,
    progress: Progress = silent,
) -> Forecast:
    """Each channel's next steps, with 95% intervals. The last case is the one that goes on.

    Args:
        data: Anything that `load` takes.
        graph: Found from `data`. Its links are favoured, whatever their delay, and what its
            knowledge rules out is left out. Without it, every channel may read every other.
        horizon: The steps to forecast. None is as many as are `given`, or else 12.
        given: By channel, its future: one value, or a value for each step. The last one holds.
        progress: Called with the share done and a few words. It cancels by raising.
    """
    data = load(data)
    futures = _futures(given, data)
    if horizon is None:
        longest = max(map(len, futures.values()), default=1)
        horizon = longest if longest > 1 else USUAL_HORIZON
    require_count("horizon", horizon)
    if horizon > LONGEST_HORIZON:
        raise CaloError(f"The horizon can be {LONGEST_HORIZON:,} steps at most.")
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        progress(0, "Finding the cycles")
        setting = setting_of(data, graph, horizon, futures)
        ensemble = setting.ensemble
        tried, actual, last = _held_out(ensemble, horizon, progress)
        end = np.array([len(ensemble.series.age)])
        members = ensemble.run(PARTS, end, setting.known[..., None])[..., 0]
        shares = _shares(tried - actual)
        path, tried = (shares * members).sum(axis=0), (shares[..., None] * tried).sum(axis=0)
        margin = _margin(tried - actual, end[0] - ensemble.edges[_FOLDS[0]])
        margin[ensemble.given[: len(futures)]] = 0
        middle, low, high = (setting.in_user_units(path + side * margin) for side in (0, -1, 1))
        actual = setting.in_user_units(actual)
        error, naive = (_rms(setting.in_user_units(each) - actual) for each in (tried, last))
    return Forecast(
        setting.channels, future_times(data, horizon), middle, low, high, error, naive, [*futures],
        {name: data.units[name] for name in setting.channels if name in data.units}, data.step,
        [*setting.notes, *_cautions(setting, futures, actual)],
    )  # fmt: skip


def _futures(
    given: Mapping[str, Any] | pd.DataFrame | None, data: Dataset
) -> dict[str, np.ndarray]:
    if not isinstance(given, Mapping | pd.DataFrame | None):
        raise CaloError(
            f"given takes future values by channel, such as {{'spend': 40}}, not {given!r}."
        )
    futures = {}
    for name, values in () if given is None else given.items():
        codes = {word: code for code, word in enumerate(data.states.get(str(name), ()))}
        try:
            cells = [codes.get(cell, cell) for cell in np.atleast_1d(values).tolist()]
            futures[str(name)] = future = np.array(cells, float)
        except (TypeError, ValueError):
            future = np.empty(0)
        if not len(future) or not np.isfinite(future).all():
            raise CaloError(f"The future of {name} must be a number, or a number for each step.")
    return futures


def _held_out(ensemble: Ensemble, horizon: int, progress: Progress) -> list[np.ndarray]:
    """Each member's forecasts from earlier steps, what came, and the last reading before.

    They are (members, targets, steps, starts), the same without members, and with one step.
    The given signals take the values that they really had.
    """
    series, count, folds = ensemble.series, len(ensemble.reads), []
    stops, most = series.stretches()[1], np.clip(_MOST_CELLS // (count * horizon), 4, _STARTS)
    for number, (parts, later) in enumerate(pairwise(_FOLDS)):
        progress((number + 1) / (len(_FOLDS) + 1), "Trying forecasts on earlier steps")
        first, stop = ensemble.edges[[parts, later]]
        starts = first + np.flatnonzero(series.age[first:stop] > 0)
        starts = starts[:: len(starts) // most + 1]
        steps = starts + np.arange(horizon)[:, None]
        ends = stops[np.searchsorted(stops, starts, "right")]
        within = np.minimum(steps, ends - 1)
        values, seen = series.values[:, within], (steps < ends) & series.observed[:count, within]
        tried = ensemble.run(parts, starts, values[ensemble.given])
        last = series.values[:count, None, starts - 1]
        folds.append((tried, np.where(seen, values[:count], np.nan), last))
    return [np.concatenate(each, axis=-1) for each in zip(*folds, strict=True)]


def _rms(errors: np.ndarray) -> np.ndarray:
    """Over the last axis, without NaN; NaN where there is nothing else."""
    counts = np.count_nonzero(~np.isnan(errors), axis=-1)
    return np.sqrt(np.nansum(errors**2, axis=-1) / np.where(counts, counts, np.nan))


def _shares(errors: np.ndarray) -> np.ndarray:
    """(members, targets, 1): by their held-out errors, with every step ahead counting alike."""
    logs = 2 * np.log(_rms(errors) + 1e-15)
    mean = np.nansum(logs, axis=-1) / np.count_nonzero(~np.isnan(logs), axis=-1).clip(1)
    return softmax(-_SHARPNESS * mean, axis=0)[..., None]


def _margin(errors: np.ndarray, span: int) -> np.ndarray:
    """(targets, steps). Forecasts h steps ahead overlap, so a `span` holds span / h apart.

    Further ahead than three of them could be tried, the error grows as a random walk's.
    """
    ahead, counts = np.arange(1, errors.shape[1] + 1), np.count_nonzero(~np.isnan(errors), axis=-1)
    apart = np.minimum(span / ahead, counts)
    margin = stdtrit(apart.clip(1), 0.975) * _rms(errors)
    known = np.maximum.accumulate(np.where(apart >= 3, ahead, 1), axis=1)
    return np.take_along_axis(margin, known - 1, axis=1) * np.sqrt(ahead / known)


def _cautions(setting: Setting, futures: dict[str, np.ndarray], actual: np.ndarray) -> list[str]:
    notes = []
    for name, future in futures.items():
        raw = setting.ensemble.series.raw[setting.channels.index(name)]
        if future.min() < np.nanmin(raw) or future.max() > np.nanmax(raw):
            notes.append(
                f"{channel_label(name)} is set outside its range in the data, so the intervals are "
                "too narrow."
            )
    if np.isnan(actual[:, -1]).all():
        notes.append("No forecast that far ahead could be tried, so the intervals are a guess.")
    return notes
