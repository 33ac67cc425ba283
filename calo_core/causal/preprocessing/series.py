"""All cases laid end to end, the one form in which every method reads its data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.health import unusable_channels

FEWEST_STEPS = 20
MOST_NAMED = 4
"""Names that a note spells out."""


class Baseline(NamedTuple):
    """The curves that each stretch of every channel has lost."""

    degree: int
    frequencies: list[float]
    drift: bool


@dataclass(frozen=True, eq=False)
class Series:
    """The usable channels. Column t - L is L steps before column t only where age[t] >= L."""

    channels: list[str]
    values: np.ndarray
    """(D, N), centred and scaled. A missing cell holds a forecast from the channel's own past."""
    observed: np.ndarray
    """(D, N), False at missing cells."""
    age: np.ndarray
    """(N,) steps since the start of the case, or since the last gap in its clock."""
    case: np.ndarray
    """(N,) the case that each column comes from."""
    position: np.ndarray
    """(N,) each column's time point within its case."""
    notes: list[str] = field(default_factory=list)
    freedom: float = 1.0
    """The share of the samples that are independent. Tests count only these."""
    leak: float = 0.0
    """The correlation that fitting a baseline to each stretch can create by itself, roughly."""
    baseline: Baseline | None = None
    whole: bool = True
    """Whether the stretches are still those that the baseline was fitted to."""
    leftovers: np.ndarray | None = None
    """(D, N): what to take off each channel where it is a target; NaN where that is unknown."""

    @cached_property
    def any_holes(self) -> bool:
        return not self.observed.all()

    def samples(self, max_lag: int = 0) -> np.ndarray:
        """(D,): at how many of `rows(max_lag)` each channel is observed."""
        if self.any_holes:
            return np.count_nonzero(self.observed & self.rows(max_lag), axis=1)
        return np.full(len(self.channels), np.count_nonzero(self.rows(max_lag)))

    def rows(self, max_lag: int) -> np.ndarray:
        """(N,) mask of the time steps whose lags up to `max_lag` cross no break."""
        return self.age >= max_lag

    def stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """The first column of each unbroken run, and the column after its last."""
        return self._layout[:2]

    def typical_length(self) -> int:
        """The length of the stretch that the median time step lies in."""
        return self._layout[2]

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, int]:
        starts = np.flatnonzero(self.age == 0)
        stops = np.append(starts[1:], len(self.age))
        lengths = np.sort(stops - starts)
        return starts, stops, int(lengths[np.searchsorted(np.cumsum(lengths), len(self.age) / 2)])

    def with_values(self, values: np.ndarray, *notes: str) -> "Series":
        """The same layout with new values, which are standardised and filled in place."""
        return replace(
            self, values=_settle(values, self.observed, self.age), notes=[*self.notes, *notes]
        )

    def without(self, unwanted: np.ndarray, *notes: str) -> "Series":
        """The channels that the (D,) mask leaves."""
        kept = np.flatnonzero(~unwanted)
        return replace(
            self,
            channels=[self.channels[index] for index in kept],
            values=self.values[kept],
            observed=self.observed[kept],
            notes=[*self.notes, *notes],
        )

    def broken_at(self, columns: list[int]) -> "Series":
        """With a new stretch starting at each of the columns."""
        begins = self.age == 0
        begins[columns] = True
        return replace(self, age=_ages(begins))

    def part(self, columns: np.ndarray) -> "Series":
        """The given columns, ascending. No lag reaches across what is left out."""
        age = _ages((np.diff(columns, prepend=-2) != 1) | (self.age[columns] == 0))
        observed = self.observed[:, columns]
        values = _settle(self.values[:, columns], observed, age)
        case, position = self.case[columns], self.position[columns]
        return replace(
            self,
            values=values,
            observed=observed,
            age=age,
            case=case,
            position=position,
            notes=[],
            whole=False,
        )


def gather(data: Dataset) -> Series:
    """Lay the cases end to end, setting aside by name the channels that cannot be used."""
    reasons = unusable_channels(data)
    notes = [
        f"{name} {reason}, so its links are not estimable: set aside."
        for name, reason in reasons.items()
    ]
    kept = [index for index, name in enumerate(data.channels) if name not in reasons]
    if len(kept) < 2:
        raise CaloError(
            f"A graph needs at least two channels that vary, and {data.name} has {len(kept)}. "
            + " ".join([*notes[:5], "Choose or add more channels."])
        )
    lengths = np.array([case.shape[1] for case in data.cases])
    firsts = np.cumsum(lengths) - lengths
    begins = np.zeros(lengths.sum(), bool)
    begins[firsts[lengths > 0]] = True
    for first, breaks in zip(firsts, data.breaks or (), strict=False):
        begins[first + breaks.astype(int)] = True
    age = _ages(begins)
    if np.count_nonzero(age) < FEWEST_STEPS:
        raise CaloError(
            f"A graph needs at least {FEWEST_STEPS} time steps that each follow another, and "
            f"{data.name} has {np.count_nonzero(age)}. Use a longer recording or more cases."
        )
    values = np.concatenate([case[kept] for case in data.cases], axis=1, dtype=float)
    observed = np.isfinite(values)
    case = np.repeat(np.arange(len(lengths)), lengths)
    return Series(
        [data.channels[index] for index in kept],
        _settle(values, observed, age),
        observed,
        age,
        case,
        np.arange(len(age)) - firsts[case],
        notes,
        _distinct_share(data),
    )


def _distinct_share(data: Dataset) -> float:
    """Windows that overlap repeat their time steps, which must count only once."""
    if data.origins is None:
        return 1.0
    case, first, length = data.origins[np.lexsort(data.origins.T[1::-1])].T
    advance = np.where(np.diff(case) == 0, np.diff(first), length[:-1])
    return float((np.minimum(advance, length[:-1]).sum() + length[-1]) / length.sum())


def rarity(values: np.ndarray) -> np.ndarray:
    """Per centred row: 1 for a normal one, and about 1 / p for events on a share p of the steps."""
    squares = values * values
    spread = np.maximum(np.vecdot(values, values), 1e-15)
    return np.maximum(values.shape[1] * np.vecdot(squares, squares) / spread**2 - 2, 1)


def innovations(series: Series, order: int) -> np.ndarray:
    """What each channel's own past does not predict, by Burg's method; zero where unknown."""
    forward, backward = series.values.copy(), series.values.copy()
    for done in range(1, order + 1):
        ahead, behind = forward[:, done:], backward[:, :-done]
        early = np.flatnonzero(series.age[done:] < done)
        ahead[:, early] = behind[:, early] = 0
        power = np.vecdot(ahead, ahead) + np.vecdot(behind, behind)
        reflection = (2 * np.vecdot(ahead, behind) / np.maximum(power, 1e-300))[:, None]
        for front, back, share in zip(ahead, behind, reflection, strict=True):
            correction = share * front
            front -= share * back
            back -= correction
    forward *= series.observed & series.rows(order)
    return forward


def time_text(data: Dataset, point: int) -> str:
    """A time point for a sentence: by the calendar where one recording has one."""
    if data.times is None or len(data.cases) > 1 or data.times[0].dtype.kind != "M":
        return f"step {point + 1:,}"
    return str(np.datetime_as_string(data.times[0][point], "auto")).replace("T", " ")


def _ages(begins: np.ndarray) -> np.ndarray:
    columns = np.arange(len(begins))
    return columns - np.maximum.accumulate(np.where(begins, columns, 0))


def _settle(values: np.ndarray, observed: np.ndarray, age: np.ndarray) -> np.ndarray:
    """Standardise, then fill from the past alone: interpolating would leak the future."""
    values = np.ascontiguousarray(values)
    holed, counts = np.flatnonzero(~observed.all(axis=1)), np.full((len(values), 1), len(age))
    counts[holed, 0] = np.maximum(observed[holed].sum(axis=1), 1)
    for index in holed:
        values[index, ~observed[index]] = 0
    values -= values.sum(axis=1, keepdims=True) / counts
    for index in holed:
        values[index, ~observed[index]] = 0
    # Scaling by the peak first keeps the squares of very large or small units finite.
    peak = np.maximum(values.max(axis=1), -values.min(axis=1))
    values /= np.where(peak > 0, peak, 1)[:, None]
    spread = np.sqrt(np.einsum("dt,dt->d", values, values)[:, None] / counts)
    values /= np.where(spread > 0, spread, 1)
    for index in holed:
        _forecast(values[index], observed[index], age)
    return values


def _forecast(values: np.ndarray, observed: np.ndarray, age: np.ndarray) -> None:
    pairs = observed[1:] & observed[:-1] & (age[1:] > 0)
    before, after = values[:-1][pairs], values[1:][pairs]
    memory = before @ after / max(np.sqrt((before @ before) * (after @ after)), 1e-300)
    holes = np.flatnonzero(~observed)
    last = np.maximum.accumulate(np.where(observed, np.arange(len(age)), -1))[holes]
    reachable = holes - last <= age[holes]
    holes, last = holes[reachable], last[reachable]
    values[holes] = values[last] * memory ** (holes - last)
