"""From a data set and a scenario to the models that forecast it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.causal.graph import CausalGraph
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.preprocessing.gathering import gather
from calo_core.causal.preprocessing.series import FEWEST_STEPS, Series, Signal
from calo_core.causal.regression.basis import FORM, LAG, LINE, SOURCE, distinct, terms_of
from calo_core.causal.variants import by_signal
from calo_core.data.clock import MONTHS, seconds_of
from calo_core.data.dataset import Dataset
from calo_core.data.pieces import clock_of
from calo_core.data.wording import absent, listed
from calo_core.questions.cycles import positions, waves_of
from calo_core.questions.forecast.ensemble import Ensemble

_LATEST = 20_000
"""Steps that are read. That is fifty for each weight of the largest equation."""
_MOST_COLUMNS, _MOST_SIGNALS = 400, 200
"""Of an equation, whose fit takes the cube of it; and the signals that then get two lags each."""
_SINGLE, _LONGEST, _THREE = 9, 36, 2
"""Lags have a weight each at first, and then one for three, which is that form of `basis`."""


@dataclass(frozen=True, eq=False)
class Setting:
    ensemble: Ensemble
    known: np.ndarray
    """(given, steps): the future of the ensemble's given signals."""
    centres: np.ndarray
    notes: list[str]

    @property
    def channels(self) -> list[str]:
        return self.ensemble.series.channels[: len(self.centres)]

    def in_user_units(self, values: np.ndarray) -> np.ndarray:
        """Of (targets, ...). What was never negative stays so, and a chance is at most 1."""
        series, found = self.ensemble.series, np.empty(values.shape)
        for row, (signal, raw) in enumerate(zip(series.signals, series.raw, strict=False)):
            found[row] = signal.warp.undo(values[row] * series.scales[row] + self.centres[row])
            if row not in self.ensemble.given and not np.any(raw < 0):
                is_chance = np.all((raw == 0) | (raw == 1) | np.isnan(raw))
                found[row] = found[row].clip(0, 1 if is_chance else np.inf)
        return found


def setting_of(
    data: Dataset, graph: CausalGraph | None, horizon: int, futures: dict[str, np.ndarray]
) -> Setting:
    if graph is not None and graph.channels != data.channels:
        raise CaloError("The graph has other channels than the data. Pass the data it came from.")
    data = data.with_gaps_filled()
    knowledge = Knowledge.of(graph.settings.get("knowledge") if graph else None)
    series, notes = _series(data, knowledge)
    count, length = series.values.shape
    warped = np.array([s.warp.apply(x) for s, x in zip(series.signals, series.raw, strict=True)])
    centres = np.nanmean(warped - series.values * series.scales[:, None], axis=1)
    given, known = [], []
    for name, future in futures.items():
        if name not in series.channels:
            raise absent("The forecast", "channel", name, series.channels)
        given.append(row := series.channels.index(name))
        if series.signals[row].warp.log and future.min() <= 0:
            raise CaloError(f"{name} is read as its logarithm, so its future must be above 0.")
        future = series.signals[row].warp.apply(
            future[np.arange(horizon).clip(max=len(future) - 1)]
        )
        known.append((future - centres[row]) / series.scales[row])
    # Each case has a phase of its own, so only a single one has cycles that can be carried on.
    waves = np.empty((0, length + horizon))
    if len(data.cases) == 1:
        steps = positions(data, 0)[-length:]
        waves = waves_of(series.values, data, np.append(steps, steps[-1] + 1 + np.arange(horizon)))
    columns, reads = _terms(series, graph, knowledge, given)
    clock = np.arange(count, count + len(waves))
    columns = np.vstack([columns, terms_of(0, LINE, clock, 0)])
    reads = np.pad(reads, ((0, 0), (0, len(waves))), constant_values=1)
    reads[given] = 0
    series = replace(
        series,
        signals=[*series.signals, *(Signal(f"Wave {row}", None) for row in clock)],
        values=np.vstack([series.values, waves[:, :length]]),
        observed=np.pad(series.observed, ((0, len(waves)), (0, 0)), constant_values=True),
    )
    ensemble = Ensemble(series, columns, reads, [*given, *clock.tolist()])
    return Setting(ensemble, np.vstack([*known, waves[:, length:]]), centres, notes)


def _series(data: Dataset, knowledge: Knowledge) -> tuple[Series, list[str]]:
    """The latest steps as they were recorded, with nothing removed."""
    if (steps := sum(stretch.shape[1] - 1 for *_, stretch in data.stretches())) < FEWEST_STEPS:
        raise CaloError(
            f"A forecast needs at least {FEWEST_STEPS} time steps that each follow another, and "
            f"{data.name} has {steps}. Use a longer recording."
        )
    logs = {name: how for name, how in knowledge.transforms.items() if how == "log"}
    series = gather(data, Knowledge(transforms=logs), inspect=False, every=True)
    series = series.part(np.arange(len(series.age))[-_LATEST:])
    empty = series.samples() < FEWEST_STEPS // 2
    if empty.all() or np.count_nonzero(~empty) > _MOST_SIGNALS:
        raise CaloError(
            f"A forecast takes 1 to {_MOST_SIGNALS} channels with at least {FEWEST_STEPS // 2} "
            f"readings, and {data.name} has {np.count_nonzero(~empty):,}. Choose other channels."
        )
    names = listed(channel_label(series.channels[row]) for row in np.flatnonzero(empty))
    return series.without(empty), [f"Too few readings to forecast: {names}."] * bool(names)


def _terms(
    series: Series, graph: CausalGraph | None, knowledge: Knowledge, given: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """An ensemble's `columns` and `reads`, without the waves."""
    signals = np.arange(len(series.signals))[:, None]
    longest, most = (
        np.clip(series.typical_length() // 8, 2, _LONGEST),
        _MOST_COLUMNS // len(signals),
    )
    single, triple = np.arange(1, min(longest, _SINGLE) + 1), np.arange(_SINGLE + 1, longest - 1, 3)
    forms = np.repeat([LINE, _THREE], [len(single), len(triple)])[:most]
    common = terms_of(0, forms, signals, np.append(single, triple)[:most])
    drawn, lags = np.zeros(series.siblings.shape, bool), np.zeros(series.siblings.shape, int)
    if graph is not None:
        drawn, lags = (by_signal(series, graph, x) for x in (graph.holds(), graph.lags.astype(int)))
    late = drawn & (lags > 0) & (lags < series.typical_length() // 4)
    own = terms_of(0, LINE, np.nonzero(late)[0], lags[late])
    columns = distinct(np.vstack([common, terms_of(0, LINE, np.array(given, int), 0), own]))
    sources, lag = columns[:, SOURCE], columns[:, LAG]
    linked = late[sources].T & (lag == lags[sources].T) & (columns[:, FORM] == LINE)
    # A given channel acts within the step, unless it is the other's effect.
    reads = np.where(lag > 0, np.arange(len(columns)) < len(common), ~drawn[:, sources])
    reads = np.maximum(reads * (1 + np.isin(sources, given)), 2 * linked)
    allowed = knowledge.allowed([signal.channel or "" for signal in series.signals])
    return columns, reads * (allowed | series.siblings)[sources].T


def future_times(data: Dataset, horizon: int) -> np.ndarray:
    """The times that follow the last case's, or the next step numbers where there is no clock."""
    times, ahead, step = clock_of(data, -1), np.arange(1, horizon + 1), data.step
    if times.dtype.kind == "M" and step and (step.unit in MONTHS or step.unit == "trading day"):
        last = pd.Timestamp(times[-1])
        months = round(step.size * MONTHS.get(step.unit, 0))
        offset = pd.offsets.MonthEnd(months) if last.is_month_end else pd.DateOffset(months=months)
        offset = offset if months else pd.offsets.BDay(round(step.size))
        return np.array([last + offset * int(count) for count in ahead], times.dtype)
    if times.dtype.kind == "M" and (seconds := seconds_of(step)):
        return times[-1] + (ahead * seconds * 1e6).round().astype("m8[us]")
    gaps = np.sort(np.concatenate([np.diff(clock_of(data, c)) for c in range(len(data.cases))]))
    return times[-1] + ahead * gaps[len(gaps) // 2]
