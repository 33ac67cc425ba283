"""From a data set to a study: the outcome, its controls and the step of the change."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, members_of
from calo_core.base.names import channel_label
from calo_core.data.dataset import Dataset
from calo_core.data.pieces import clock_of
from calo_core.data.preparation import choose_period
from calo_core.data.wording import absent, counted, listed, moment
from calo_core.entropy.samples import standardised
from calo_core.questions.cycles import positions
from calo_core.questions.switches import switching_once

FEWEST_BEFORE = 8
"""Readings. A level, a trend and the errors' size take three, and leave five to judge them by."""
_MOST_CONTROLS = 60
"""The time grows with the cube of their number, and a synthetic control uses a handful."""
_LEAST_FILLED = 0.8
"""The share of a control's cells that must be there, on each side of the change."""


class Study(NamedTuple):
    names: list[str]
    """The outcome, then the controls."""
    values: np.ndarray
    """(names, steps). Only the outcome has missing cells."""
    times: np.ndarray
    positions: np.ndarray
    split: int
    """The first changed step."""
    unit: str
    notes: list[str]


def study_of(data: Dataset, outcome: str, start: Any, controls: Sequence[str] | None) -> Study:
    data, notes, outcome = data.with_gaps_filled(), list[str](), str(outcome)
    if len(data.cases) > 1:
        data, outcome, notes = _side_by_side(data, outcome)
    if controls is None:
        names = [name for name in data.channels if len(data.states.get(name, ())) <= 2]
    else:
        controls = [controls] if isinstance(controls, str) else controls
        names = [*map(str, members_of("controls", controls, "channels by name"))]
        if outcome in names:
            raise CaloError(f"{outcome} is the outcome, and cannot be its own control.")
    chosen = data.select(channels=[*dict.fromkeys([outcome, *names])])
    if words := [name for name, states in chosen.states.items() if len(states) > 2]:
        raise CaloError(f"{words[0]} has states in words, which have no mean. Choose a number.")
    values, split = chosen.cases[0].astype(float), _split(data, start)
    values[np.isinf(values)] = np.nan
    before, after = (side[~np.isnan(side)] for side in np.split(values[0], [split]))
    if len(before) < FEWEST_BEFORE or not len(after):
        raise CaloError(
            f"{outcome} needs at least {FEWEST_BEFORE} readings before the change and one from it "
            f"on. It has {len(before):,} and {len(after):,}. Choose another start."
        )
    if not np.ptp(before):
        raise CaloError(
            f"{outcome} never moves before the change, so nothing tells how it would have varied."
        )
    rows, reasons = _usable(values, split)
    notes += [
        f"Not controls ({reason}): {listed(channel_label(chosen.channels[row]) for row in out)}."
        for reason, out in reasons.items()
        if out
    ]
    for row in (values[row] for row in rows if np.isnan(values[row]).any()):
        there = np.flatnonzero(~np.isnan(row))
        row[:] = np.interp(np.arange(len(row)), there, row[there])
    return Study(
        [chosen.channels[row] for row in (0, *rows)], values[[0, *rows]],
        clock_of(data, 0), positions(data, 0), split, data.units.get(outcome, ""), notes,
    )  # fmt: skip


def _split(data: Dataset, start: Any) -> int:
    times = clock_of(data, 0)
    if isinstance(start, str) and start in data.channels:
        if (time := switching_once(data).get(start)) is None:
            raise CaloError(f"{start} does not switch just once. Give the time of the change.")
        return int(np.searchsorted(times, time))
    if start is None:
        raise CaloError(f"Give the time of the change, from {moment(times[0])} on.")
    # On a calendar, a bare number is a year.
    start = str(start) if isinstance(start, Integral) and times.dtype.kind == "M" else start
    return len(times) - choose_period(data, start, None).cases[0].shape[1]


def _usable(values: np.ndarray, split: int) -> tuple[list[int], dict[str, list[int]]]:
    """The rows that can be controls, and the others by reason."""
    before, rows = values[:, :split], np.arange(1, len(values))
    filled = np.minimum(*(np.isfinite(side).mean(axis=1) for side in np.split(values, [split], 1)))
    flat = ~(np.fmax.reduce(before, axis=1) > np.fmin.reduce(before, axis=1))
    changes = np.nan_to_num(standardised(np.diff(before)))
    likeness = np.abs(changes @ changes[0])
    reasons = {
        "constant before the change": rows[flat[1:]].tolist(),
        "too many missing cells": rows[~flat[1:] & (filled[1:] < _LEAST_FILLED)].tolist(),
    }
    rows = rows[~flat[1:] & (filled[1:] >= _LEAST_FILLED)]
    rows = rows[np.argsort(-likeness[rows], kind="stable")].tolist()
    reasons[f"less like the outcome than {_MOST_CONTROLS} others"] = rows[_MOST_CONTROLS:]
    return sorted(rows[:_MOST_CONTROLS]), reasons


def _side_by_side(data: Dataset, outcome: str) -> tuple[Dataset, str, list[str]]:
    """A panel's cases as the channels of one. The outcome is "case" or "case: channel"."""
    cases = [data.case_name(case) for case in range(len(data.cases))]
    names = {f"{case}: {channel}": (case, channel) for case in cases for channel in data.channels}
    names |= {case: (case, data.channels[0]) for case in cases}
    if outcome in data.channels and outcome not in names:
        raise CaloError(
            f"{data.name} has {counted(len(cases), 'case')}. Name the one that was changed, as in "
            f"'{cases[0]}: {outcome}'. The others are its controls."
        )
    if outcome not in names:
        raise absent(data.name, "case", outcome, cases)
    case, channel = names[outcome]
    row, own = data.channels.index(channel), cases.index(case)
    times = clock_of(data, own)
    columns = [pd.Series(each[row], clock_of(data, at)) for at, each in enumerate(data.cases)]
    table = np.array([each[~each.index.duplicated()].reindex(times) for each in columns])
    alone = data.select(cases=[own])
    wide = Dataset(
        [table], cases, name=data.name, times=alone.times, step=data.step, breaks=alone.breaks,
        skipped=alone.skipped, units=dict.fromkeys(cases, data.units.get(channel, "")),
        states=dict.fromkeys(cases, data.states[channel]) if channel in data.states else {},
    )  # fmt: skip
    return wide, case, [f"The cases are compared by their {channel}."] * (len(data.channels) > 1)
