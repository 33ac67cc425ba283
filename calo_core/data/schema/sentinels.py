"""Numbers such as -9999 that loggers write where they have no reading."""

import re
from collections import Counter

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Ambiguous
from calo_core.data.kinds import ends
from calo_core.data.options import Options
from calo_core.data.parsing.cells import Kind, kind, number
from calo_core.data.parsing.table import Table
from calo_core.data.wording import counted

_NINES = re.compile(
    r"-?(9{2,}(\.9+)?|[67]999|8{4,}|999\.25)|-9\.9+|-3276[78]|65535|-?214748364[78]"
)
_ROUND = re.compile(r"-[1-9]0{2,}|-(\d)\1{2,}")
_HUGE = 1e20


def blank_sentinels(
    channels: dict[str, np.ndarray], options: Options, table: Table
) -> dict[str, Counter[str]]:
    """Turn sentinels into NaN, in place. Returns their counts by channel.

    Unless they are given, they are guessed, beginning with those of the precedent.
    """
    given, earlier = options.missing, options.like.markers if options.like else {}
    for word in () if options.like else map(str, given or ()):
        met = any(word in words for words in table.words.values())
        if not (met or number(word, ".") or kind(word) in (Kind.MISSING, Kind.EMPTY)):
            raise CaloError(
                f"{word!r} cannot mark missing cells: it is no number, and stands in no channel "
                f"of {table.name}. Give each marker on its own, such as -9999."
            )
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
    outer = {
        c: (not found[c] and table.ends.get(c)) or ends(channels[c])
        for c in channels
        if given is None
    }
    unsure: dict[str, str] = {}
    for _ in range(3):
        known = {word for words in found.values() for word in words}
        for name in outer:
            for value in outer[name]:
                verdict = _is_sentinel(value, channels[name], known)
                if verdict:
                    blank(name, value)
                    outer[name] = ends(channels[name])
                elif verdict is None and not options.like:
                    unsure[f"{value:.10g}"] = name
        if known == {word for words in found.values() for word in words}:
            break
    known = {word for words in found.values() for word in words}
    # Among a channel's real readings, another's marker shows by its rows or by how often it comes.
    for word in known if given is None else ():
        for name, values in channels.items():
            if len(rows := np.flatnonzero(values == float(word))):
                owners = (channels[other][rows] for other in found if word in found[other])
                together = np.any([np.isnan(own) for own in owners], axis=0).mean() > 0.9
                usual = np.median(np.unique(values[~np.isnan(values)], return_counts=True)[1])
                if together or (float(word) <= -999 and len(rows) > 5 * usual):
                    blank(name, float(word))
    for word, name in unsure.items():
        if word not in known:
            count = counted(int(np.sum(channels[name] == float(word))), "row")
            raise Ambiguous(
                f"In {table.name}, {name} is {word} in {count}, well above its other readings. "
                "What does that number mean?",
                "missing",
                {"A reading": sorted(known), "A missing cell": sorted({*known, word})},
            )
    return found


def _is_sentinel(value: float, values: np.ndarray, others: set[str]) -> bool | None:
    """A suspicious number at one end of a channel, and well apart from its real readings.

    `others` are those that the file is known to use. None is for one that may as well be real.
    """
    known = f"{value:.10g}" in others
    text = f"{value:.7g}" if abs(value) < 1e7 else f"{value:.10g}"
    nines = bool(_NINES.fullmatch(text))
    if not (nines or _ROUND.fullmatch(text) or abs(value) >= _HUGE):
        return False
    rest = values[(values != value) & ~np.isnan(values)]
    notorious = nines and value <= -999
    if not len(rest):
        return notorious or known
    low, high = ends(rest)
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
    margin = (0.5 if nines and value < 0 else 1) * (high - low)
    if not (varied and (repeats > 2 or known) and gap > margin):
        return False
    if value < 0 or others:
        return True
    if value % 1 and np.mean(np.isclose(rest % 1, value % 1)) > 0.3:
        return False  # A price among prices.
    return True if gap > 3 * (high - low) else None
