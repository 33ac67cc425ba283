"""What the user knows: which links cannot be or must be, which steps count, and on what scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError, members_of, require_choice
from calo_core.base.folders import write_atomically
from calo_core.causal.knowledge_file import read_parts, table_of
from calo_core.data.dataset import Dataset
from calo_core.data.spreadsheets import csv_bytes
from calo_core.data.wording import absent, listed

Pair = tuple[str, str]
Condition = tuple[str, float | str | None, float | None]

CALENDAR = ("month", "weekday", "hour")
"""What a condition may name besides a channel. Monday is weekday 1."""
TRANSFORMS = ("log", "change", "growth")


@dataclass(frozen=True)
class Knowledge:
    """Facts that the data cannot give. Channels go by name, and a pair is (source, target).

    Attributes:
        forbidden: Never drawn, and never used as a predictor.
        required: Always in the model, and drawn as assumed where the data do not show it.
        inputs: Nothing drives these.
        order: Tiers of channels. A later tier never drives an earlier one.
        possible: Where given, the only pairs that may be linked.
        when: The steps to use, as (channel or calendar field, lowest, highest); all must hold.
            None leaves an end open, ("month", 12, 2) is winter, and ("Mode", "run") is a state.
        transforms: By channel, "log"; "change" from one reading to the next; or "growth", which is
            100 times the change of its logarithm, and about a percentage.
    """

    forbidden: Sequence[Pair] = ()
    required: Sequence[Pair] = ()
    inputs: Sequence[str] = ()
    order: Sequence[Sequence[str]] = ()
    possible: Sequence[Pair] | None = None
    when: Sequence[Condition] = ()
    transforms: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {
            "forbidden": _pairs("forbidden", self.forbidden),
            "required": _pairs("required", self.required),
            "inputs": _names("inputs", self.inputs),
            "order": _tiers(self.order),
            "possible": None if self.possible is None else _pairs("possible", self.possible),
            "when": tuple(map(_condition, _entries("when", self.when, "a list of conditions"))),
            "transforms": _transforms(self.transforms),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        names = sorted(self.names())
        for source, target in np.argwhere(self.assumed(names) & ~self.allowed(names)):
            raise CaloError(
                f"{names[source]} → {names[target]} is both required and ruled out. Remove one."
            )

    def __bool__(self) -> bool:
        return bool(self.as_dict())

    @classmethod
    def of(cls, given: Any) -> "Knowledge":
        """From None, a `Knowledge`, its `as_dict()` or the path of its CSV."""
        if isinstance(given, str | PathLike):
            return cls.read(given)
        if isinstance(given, Mapping):
            known = [each.name for each in fields(cls)]
            for name in given.keys() - known:
                raise absent("Knowledge", "part", name, known)
            return cls(**given)
        if given is None or isinstance(given, cls):
            return given or cls()
        raise CaloError(f"knowledge must be a Knowledge or the path of its CSV, not {given!r}.")

    @classmethod
    def read(cls, path: str | PathLike[str], channels: Sequence[str] = ()) -> "Knowledge":
        """From a file like `to_csv`'s. A plain list of links, or a matrix, gives `possible`.

        A name that differs from one of `channels` only in case or spacing stands for it.
        """
        return cls(**read_parts(path, channels))

    def to_csv(self, path: str | PathLike[str] | None = None) -> bytes:
        """A row for each fact, also written to `path` if one is given."""
        content = csv_bytes(table_of(self.as_dict()))
        if path is not None:
            write_atomically(Path(path).expanduser(), content)
        return content

    def as_dict(self) -> dict[str, Any]:
        """The parts that say something, as plain JSON."""
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            name: _listed(value)
            for name, value in parts.items()
            if value or (name == "possible" and value is not None)
        }

    def names(self) -> set[str]:
        """The channels that it names, but for those of `when`."""
        groups = [*self.forbidden, *self.required, *(self.possible or ()), *self.order]
        return {name for group in (*groups, self.inputs, self.transforms) for name in group}

    def check(self, channels: Sequence[str]) -> None:
        """Refuse a name that the data lack: a misspelt fact would silently not hold."""
        asked = {what for what, *_ in self.when} - {*CALENDAR}
        for name in sorted((self.names() | asked) - {*channels}):
            raise absent("The data set", "channel", name, list(channels))

    def among(self, channels: Sequence[str]) -> "Knowledge":
        """What it says of these channels alone."""
        inside = {*channels}

        def within(pairs: Sequence[Pair]) -> list[Pair]:
            return [pair for pair in pairs if inside.issuperset(pair)]

        return replace(
            self,
            forbidden=within(self.forbidden),
            required=within(self.required),
            inputs=[name for name in self.inputs if name in inside],
            order=[kept for tier in self.order if (kept := [n for n in tier if n in inside])],
            possible=None if self.possible is None else within(self.possible),
            when=[each for each in self.when if each[0] in inside or each[0] in CALENDAR],
            transforms={name: kind for name, kind in self.transforms.items() if name in inside},
        )

    def allowed(self, channels: Sequence[str]) -> np.ndarray:
        """(D, D) mask of the links that may exist, [source, target]. A name may repeat."""
        names = np.array(channels, dtype=object)
        allowed = names[:, None] != names
        if self.possible is not None:
            allowed &= _mask(self.possible, channels)
        allowed &= ~_mask(self.forbidden, channels)
        allowed[:, [name in self.inputs for name in channels]] = False
        tiers = {name: tier for tier, group in enumerate(self.order) for name in group}
        ranks = np.array([tiers.get(name, np.nan) for name in channels], float)
        return allowed & ~(ranks[:, None] > ranks)

    def assumed(self, channels: Sequence[str]) -> np.ndarray:
        """(D, D) mask of the required links."""
        return _mask(self.required, channels)

    def chosen_steps(self, data: Dataset, values: np.ndarray) -> np.ndarray:
        """(N,) mask over `values`, the cases of `data` laid end to end."""
        chosen = np.ones(values.shape[1], bool)
        for what, low, high in self.when:
            if what in data.channels:
                readings = values[data.channels.index(what)]
            elif data.times is not None and data.times[0].dtype.kind == "M":
                clock = pd.DatetimeIndex(np.concatenate(data.times))
                readings = np.asarray(getattr(clock, what)) + (what == "weekday")
            else:
                raise CaloError(f"{data.name} has no dates, so steps cannot be chosen by {what}.")
            if isinstance(low, str):
                words = data.states.get(what, ())
                if low not in words:
                    raise absent(what, "state", low, list(words))
                low = high = words.index(low)
            low, high = -np.inf if low is None else low, np.inf if high is None else high
            above, below = readings >= low, readings <= high
            chosen &= above | below if what not in data.channels and low > high else above & below
        if self.when and not chosen.any():
            raise CaloError(
                f"No step of {data.name} meets the conditions on "
                f"{listed(what for what, *_ in self.when)}. Widen them, or remove one."
            )
        return chosen


def _entries(part: str, given: Any, takes: str) -> tuple[Any, ...]:
    return () if given is None else members_of(part, given, takes)


def _names(part: str, given: Any) -> tuple[str, ...]:
    names = [given] if isinstance(given, str) else _entries(part, given, "channels by name")
    return tuple(dict.fromkeys(map(str, names)))


def _pairs(part: str, given: Any) -> tuple[Pair, ...]:
    takes = "pairs of two channels, (source, target)"
    pairs = [members_of(part, pair, takes, 2) for pair in _entries(part, given, takes)]
    for pair in pairs:
        if pair[0] == pair[1]:
            raise CaloError(f"{part} takes {takes}, not {pair!r}.")
    return tuple(dict.fromkeys((str(source), str(target)) for source, target in pairs))


def _tiers(given: Any) -> tuple[tuple[str, ...], ...]:
    tiers = tuple(_names("order", tier) for tier in _entries("order", given, "a list of tiers"))
    firsts: dict[str, int] = {}
    for number, tier in enumerate(tiers, 1):
        for name in tier:
            if firsts.setdefault(name, number) != number:
                raise CaloError(f"{name} is in tiers {firsts[name]} and {number}. Keep it in one.")
    return tiers


def _transforms(given: Any) -> dict[str, str]:
    takes = 'a dictionary, such as {"Flow": "log"}'
    items = _entries("transforms", given.items() if hasattr(given, "items") else given, takes)
    kinds = dict(members_of("transforms", item, takes, 2) for item in items)
    for kind in kinds.values():
        require_choice("A transform", kind, TRANSFORMS)
    return {str(name): kind for name, kind in kinds.items()}


def _condition(given: Any) -> Condition:
    try:
        what, low, high = (*given, None) if len(given) == 2 and isinstance(given[1], str) else given
        low = low if low is None or isinstance(low, str) else float(low)
        return str(what), low, None if high is None else float(high)
    except (TypeError, ValueError):
        raise CaloError(
            f"when takes (channel, lowest, highest) or (channel, state), not {given!r}."
        ) from None


def _listed(value: Any) -> Any:
    return [_listed(each) for each in value] if isinstance(value, tuple) else value


def _mask(pairs: Sequence[Pair], channels: Sequence[str]) -> np.ndarray:
    if not pairs:
        return np.zeros((len(channels),) * 2, bool)
    places = {name: place for place, name in enumerate(dict.fromkeys(channels))}
    mask = np.zeros((len(places),) * 2, bool)
    for source, target in pairs:
        if source in places and target in places:
            mask[places[source], places[target]] = True
    rows = [places[name] for name in channels]
    return mask[np.ix_(rows, rows)]
