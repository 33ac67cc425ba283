"""Frequencies and bands, in the data's own units."""

import re
from typing import NamedTuple

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import Step
from calo_core.data.dataset import lag_text

EEG_BANDS = {
    "delta": (1.0, 4.0),
    "theta": (4.0, 8.0),
    "alpha": (8.0, 13.0),
    "beta": (13.0, 30.0),
    "gamma": (30.0, 45.0),
}
"""In Hz. Gamma ends below the mains."""
_SECONDS = {"s": 1.0, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_LONGER = {"min": 60.0, "h": 3600.0, "day": 86_400.0, "week": 604_800.0}
_MONTHS = {"month": 1.0, "quarter": 3.0, "year": 12.0}
_EEG_RATES = (60, 20_000)
_RANGE = re.compile(r"(\d*\.?\d+)\s*(?:-|–|to)\s*(\d*\.?\d+)\s*([^\d\s.].*)")


class Band(NamedTuple):
    """From `low` to `high`, in the unit of its `Rhythms`."""

    low: float
    high: float
    where: str
    """Such as "in the alpha band (8 to 13 Hz)" or "at periods of 12 h to 48 h"."""


class Rhythms(NamedTuple):
    """The frequencies that a step allows. Hz for a step in seconds or less, else cycles a unit."""

    step: Step | None

    @property
    def rate(self) -> float:
        """Steps in one unit of time."""
        return 1 / (self.step.size * _SECONDS.get(self.step.unit, 1)) if self.step else 1.0

    @property
    def unit(self) -> str:
        unit = "step" if self.step is None else self.step.unit or "time unit"
        return "Hz" if unit in _SECONDS else f"cycles per {unit}"

    @property
    def in_hertz(self) -> bool:
        """Whether people speak of these rhythms in Hz, and not by their periods."""
        return self.unit == "Hz" and self.rate > 1

    @property
    def eeg_bands(self) -> list[str]:
        fits = self.in_hertz and _EEG_RATES[0] <= self.rate <= _EEG_RATES[1]
        return [name for name, (low, _) in EEG_BANDS.items() if fits and low < self.rate / 2]

    def period_text(self, frequency: float, digits: int = 3) -> str:
        return lag_text(float(f"{self.rate / frequency:.{digits}g}"), self.step)

    def text(self, frequency: float, digits: int = 3) -> str:
        """Such as "10 Hz" or "a period of 24 h"."""
        if self.in_hertz:
            return f"{float(f'{frequency:.{digits}g}'):g} Hz"
        return f"a period of {self.period_text(frequency, digits)}"

    def band(self, given: "str | tuple[float, float] | Band") -> Band:
        """From (low, high), an EEG band's name, or text such as "8-13 Hz" or "12-48 h".

        It ends at half the sampling rate at most.
        """
        if isinstance(given, Band):
            return given
        name = given.lower() if isinstance(given, str) and given.lower() in EEG_BANDS else ""
        if name and not self.eeg_bands:
            step = f"is {self.step}" if self.step else "is not known"
            raise CaloError(
                f"The {name} band needs 60 or more readings a second, and the step of these "
                f"data {step}. Give the step, or the band's two ends."
            )
        if isinstance(given, str):
            given = EEG_BANDS[name] if name else self._read(given)
        ends, highest = np.ravel(given), self.rate / 2
        if ends.shape != (2,) or ends.dtype.kind not in "fiu" or not 0 <= ends[0] < ends[1]:
            raise CaloError(f"A band is two frequencies, the lower first, not {given!r}.")
        low, high = float(ends[0]), min(float(ends[1]), highest)
        if low >= highest:
            raise CaloError(
                f"These data hold no rhythm faster than {self.text(highest)}, which is half their "
                "sampling rate. Choose a slower band."
            )
        if self.in_hertz:
            hertz = f"{float(f'{low:.3g}'):g} to {self.text(high)}"
            return Band(low, high, f"in the {name} band ({hertz})" if name else f"at {hertz}")
        if not low:
            return Band(low, high, f"at periods of {self.period_text(high)} or more")
        shortest, longest = self.period_text(high), self.period_text(low)
        shortest = shortest.removesuffix(" " + longest.partition(" ")[2])
        return Band(low, high, f"at periods of {shortest} to {longest}")

    def _read(self, text: str) -> tuple[float, float]:
        if not (parts := _RANGE.fullmatch(text.strip())):
            raise CaloError(
                f"{text!r} is no band. Give frequencies such as '8-13 Hz', periods such as "
                "'12-48 h' or '4-10 steps', or delta, theta, alpha, beta or gamma."
            )
        (first, last), unit = sorted(map(float, parts.group(1, 2))), parts[3].lower()
        unit = unit.removesuffix("s") if len(unit) > 3 else unit
        own, size = (self.step.unit, self.step.size) if self.step else ("step", 1)
        # The length of a step in each unit that it can be told in.
        lengths = {own: size, "step": 1.0}
        for family in (_SECONDS | _LONGER, _MONTHS):
            if own in family:
                lengths |= {name: size * family[own] / each for name, each in family.items()}
        if ("s" if unit == "hz" else unit) not in lengths:
            raise CaloError(
                f"The step of these data, {self.step or 'one row'}, cannot be told in {parts[3]}. "
                "Give the step, or periods such as '4-10 steps'."
            )
        if unit == "hz":
            return first * self.rate * lengths["s"], last * self.rate * lengths["s"]
        slowest, fastest = (self.rate * lengths[unit] / max(end, 1e-300) for end in (last, first))
        return slowest, fastest
