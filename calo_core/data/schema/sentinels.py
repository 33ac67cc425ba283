"""Numbers such as -9999 that loggers write where they have no reading."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from calo_core.data.parsing.cells import number

_NINES = re.compile(r"-?(9{2,}(\.9+)?|[67]999|8{4,}|999\.25)|-3276[78]|65535|-?214748364[78]")
_ROUND = re.compile(r"-[1-9]0{2,}|-(\d)\1{2,}")
_HUGE = 1e20


def blank_sentinels(
    channels: dict[str, np.ndarray],
    given: Sequence[str | float] | None,
    earlier: Mapping[str, Sequence[str]],
) -> dict[str, Counter[str]]:
    """Turn sentinels into NaN, in place. Returns their counts by channel.

    Unless they are `given`, they are guessed, beginning with each channel's `earlier` ones.
    """
    found: dict[str, Counter[str]] = {name: Counter() for name in channels}

    def blank(name: str, value: float) -> None:
        hits = channels[name] == value
        if hits.any():
            channels[name][hits] = np.nan
            found[name][f"{value:.10g}"] += int(hits.sum())

    for name in channels:
        marks = earlier.get(name, ()) if given is None else given
        for read in filter(None, (number(str(word), ".") for word in marks)):
            blank(name, read[0])
    # A second round finds a second sentinel, and trusts those that other channels have shown.
    for _ in range(3 if given is None else 0):
        known = {word for words in found.values() for word in words}
        for name, values in channels.items():
            for value in _ends(values):
                if _is_sentinel(value, values, f"{value:.10g}" in known):
                    blank(name, value)
        if known == {word for words in found.values() for word in words}:
            break
    return found


def _ends(values: np.ndarray) -> tuple[float, float]:
    return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))


def _is_sentinel(value: float, values: np.ndarray, known: bool) -> bool:
    """A suspicious number at one end of a channel, and well apart from its real readings."""
    text = f"{value:.7g}" if abs(value) < 1e7 else f"{value:.10g}"
    nines = bool(_NINES.fullmatch(text))
    if not (nines or _ROUND.fullmatch(text) or abs(value) >= _HUGE):
        return False
    rest = values[(values != value) & ~np.isnan(values)]
    notorious = nines and value <= -999
    if not len(rest):
        return notorious or known
    low, high = _ends(rest)
    if abs(value) >= _HUGE:
        return abs(value) > 1e9 * np.median(np.abs(rest))
    gap = min(abs(value - low), abs(value - high))
    # The bulk, so that another sentinel or a spike doesn't hide this one.
    bulk = float(np.subtract(*np.quantile(rest, [0.9, 0.1])))
    if notorious or (known and value < 0):
        return gap > 0.5 * bulk or low >= 0
    repeats = np.count_nonzero(values == value)
    varied = len(np.unique(rest[:10_000])) > 5
    if nines and abs(value) >= 999:
        return varied and gap > (1 if repeats > 1 else 5) * (high - low)
    return (
        varied
        and (repeats > 2 or known)
        and gap > (0.5 if nines and value < 0 else 1) * (high - low)
    )
