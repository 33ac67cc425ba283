"""From a data set to a series: the usable channels, each read as the kind of signal that it is."""

from dataclasses import replace

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.base.names import channel_label
from calo_core.causal.knowledge import Knowledge
from calo_core.causal.preprocessing.sampling import is_on_off
from calo_core.causal.preprocessing.series import FEWEST_STEPS, Series, Signal, Warp, ages
from calo_core.data.dataset import Dataset, lag_text
from calo_core.data.health import unusable_channels
from calo_core.data.overlaps import distinct_share
from calo_core.data.wording import moment

_MOST_STATES = 8
"""Each state is one more signal to test, so only the commonest are."""
_NOTHING_KNOWN = Knowledge()


def gather(
    data: Dataset,
    knowledge: Knowledge = _NOTHING_KNOWN,
    *,
    inspect: bool = True,
    every: bool = False,
) -> Series:
    """Lay the cases end to end, setting aside by name the channels that cannot be used.

    With `inspect`, slower, held and interpolated channels count only at their real readings.
    With `every`, none is set aside.
    """
    lengths = np.array([case.shape[1] for case in data.cases])
    firsts, case = np.cumsum(lengths) - lengths, np.repeat(np.arange(len(lengths)), lengths)
    begins = np.zeros(lengths.sum(), bool)
    begins[firsts[lengths > 0]] = True
    for first, breaks in zip(firsts, data.breaks or (), strict=False):
        begins[first + breaks.astype(int)] = True
    position = np.arange(len(case)) - firsts[case]
    raw = np.concatenate(data.cases, axis=1, dtype=float)
    raw[np.isinf(raw)] = np.nan
    chosen = np.flatnonzero(knowledge.chosen_steps(data, raw))

    signals, notes = [Signal(name, name) for name in data.channels], []
    observed = ~np.isnan(raw)
    for row, name in enumerate(data.channels):
        if inspect and (slow := data.kinds[name].readings):
            observed[row], signals[row] = slow.steps, signals[row]._replace(period=slow.period)
            raw[row] = _held(raw[row], slow.steps, begins)
            notes.append(
                f"{channel_label(name)} has a new reading every {lag_text(slow.period, data.step)},"
                " so only those were used."
            )
        transform = knowledge.transforms.get(name)
        if transform in ("log", "growth") and np.any(raw[row] <= 0):
            raise CaloError(f"{name} has values of 0 or less, which have no logarithm.")
        if transform == "log":
            signals[row] = signals[row]._replace(warp=Warp(log=True))
        elif transform:
            levels = 100 * np.log(raw[row]) if transform == "growth" else raw[row]
            raw[row] = _changes(levels, observed[row], begins)
            observed[row] &= ~np.isnan(raw[row])
    if len(chosen) < len(case):
        notes.append(f"Only {len(chosen):,} of the {len(case):,} time steps were chosen.")
        begins = (np.diff(chosen, prepend=-2) != 1) | begins[chosen]
        raw, observed = raw.take(chosen, axis=1), observed.take(chosen, axis=1)
        case, position = case[chosen], position[chosen]
    age = ages(begins)
    if np.count_nonzero(age) < FEWEST_STEPS:
        raise CaloError(
            f"A graph needs at least {FEWEST_STEPS} time steps that each follow another, and "
            f"{data.name} has {np.count_nonzero(age)}. Use a longer recording or more cases."
        )

    reasons = {} if every else unusable_channels(Dataset([raw], data.channels))
    aside = [
        f"{channel_label(name)} {reason}, so its links are not estimable: set aside."
        for name, reason in reasons.items()
    ]
    if (usable := len(signals) - len(reasons)) < 2 and not every:
        raise CaloError(
            f"A graph needs at least two channels that vary, and {data.name} has {usable}. "
            + " ".join([*aside[:5], "Choose or add more channels."])
        )
    rows = [
        (signal, values, observed[row])
        for row, whole in enumerate(signals)
        if whole.name not in reasons
        for signal, values in _by_state(whole, raw[row], data.states.get(whole.name, ()))
    ]
    signals = [signal._replace(on_off=inspect and is_on_off(values)) for signal, values, _ in rows]
    if [signal.name for signal in signals] != data.channels:
        raw, observed = np.array([row[1] for row in rows]), np.array([row[2] for row in rows])
    values = raw.copy()
    for row in (row for row, signal in enumerate(signals) if signal.warp.log):
        values[row] = np.log(raw[row])
    series = Series(signals, values, raw, np.ones(len(raw)), observed, age, case, position)
    series = replace(series, independent_share=distinct_share(data))
    return series.with_values(values, *aside, *notes)


def time_text(data: Dataset, point: int) -> str:
    """A time point for a sentence: by the calendar where one recording has one."""
    if data.times is None or len(data.cases) > 1 or data.times[0].dtype.kind != "M":
        return f"step {point + 1:,}"
    return moment(data.times[0][point])


def _by_state(
    signal: Signal, codes: np.ndarray, words: tuple[str, ...]
) -> list[tuple[Signal, np.ndarray]]:
    """States have no order, so each but the commonest becomes a signal of 0 and 1."""
    if len(words) <= 2:
        return [(signal, codes)]
    counts = np.bincount(codes[~np.isnan(codes)].astype(int))
    common = np.argsort(-counts, kind="stable")[1 : min(np.count_nonzero(counts), _MOST_STATES)]
    return [
        (signal._replace(name=f"{signal.name} = {words[code]}"), (codes == code) + 0 * codes)
        for code in common
    ]


def _held(values: np.ndarray, fresh: np.ndarray, begins: np.ndarray) -> np.ndarray:
    """Each reading, kept until the next one of its stretch."""
    return np.where(fresh, values, np.nan)[np.arange(len(values)) - ages(fresh | begins)]


def _changes(values: np.ndarray, fresh: np.ndarray, begins: np.ndarray) -> np.ndarray:
    changes = np.where(begins, np.nan, np.diff(values, prepend=np.nan))
    return np.where(np.isnan(values), np.nan, _held(changes, fresh, begins))
