"""Numbers as people type them, and the words that they type where there is none."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from itertools import islice, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calo_core.data.clock import SECONDS, time_unit
from calo_core.data.parsing.dates import is_stamp
from calo_core.data.parsing.names import is_unit

Row = list[str]

_MISSING = re.compile(
    r"(?i)[-–—?.*/_]+|:( \w{1,2})?|[+-]?(nan|inf|infinity|∞)|n[./]?[ad]\.?|<na>|\\n|nat|null|none|"
    r"nil|missing|bad( input)?|err(or)?|no ?data|invalid|undefined|unknown|m|mm|k\.a\.|"
    r"#[^ ]+[!?]|#n/?[av]|#+"
)
_PLAIN = re.compile(r"-?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")
_SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "wahr": 1.0, "falsch": 0.0}
_DRESSED = re.compile(
    r"(?P<bound>[<>~≈≤≥]=? ?)?(?P<open>\()?(?P<sign>[+-]?)\s?"
    r"(?:(?P<money>[A-Z]{0,2}[$€£¥₹₽₺₩]|EUR|USD|GBP|CHF|JPY|[SND][EOK]K|PLN|Rs\.?|kr\.?) ?)?"
    r"(?P<late_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,]|['’ ](?=\d{3}))*)(?:[eEdD](?P<power>[+-]?\d+))?"
    r"(?P<minus>-?) ?(?P<unit>[^\d\s(),;|.:/+*#†‡\[-][^\d\s(),;|*#†‡]{0,7}[23]?)?(?(open)\))"
    r"(?P<mark> ?(?:[*#†‡]+|[(\[]\w[)\]]))?",
    re.ASCII,
)
_MULTIPLES = {"": 1.0, "K": 1e3, "M": 1e6, "B": 1e9}
_PREFIXES = {"": 1.0, "G": 1e9, "M": 1e6, "k": 1e3, "K": 1e3, "h": 100.0, "c": 0.01, "m": 1e-3}
_PREFIXES |= {"μ": 1e-6, "u": 1e-6, "n": 1e-9}
_MARKED = re.compile(r"^[<>~≈≤≥]|[*#†‡\]]$|\([^\W\d]\)$")
_PROBE = 400
_VOTES = 50


class Kind(Enum):
    EMPTY = auto()
    MISSING = auto()
    NUMBER = auto()
    STAMP = auto()
    TEXT = auto()


@dataclass
class Numbers:
    values: np.ndarray
    words: Counter[str] = field(default_factory=Counter)
    """The cells that held something else, by their text."""
    unit: str = ""
    converted: list[str] = field(default_factory=list)
    """The other units that cells were given in."""
    marked: Counter[str] = field(default_factory=Counter)
    """The cells that were read without a flag or a footnote's mark, by their text."""


@lru_cache(maxsize=1 << 14)
def kind(cell: str) -> Kind:
    if not cell:
        return Kind.EMPTY
    if _PLAIN.fullmatch(cell):
        return Kind.NUMBER
    if _MISSING.fullmatch(cell):
        return Kind.MISSING
    read = number(cell, ".")
    if read and (read[1] in _MULTIPLES or is_unit(read[1])):
        return Kind.NUMBER
    if is_stamp(cell):
        return Kind.STAMP
    return Kind.NUMBER if read and re.search(r"\d [a-z]{1,2}$", cell) else Kind.TEXT  # A flag.


def number(cell: str, decimal: str) -> tuple[float, str] | None:
    """The value and any unit after it. `decimal` settles only the likes of 1,234 and 1.234."""
    if cell.lower() in _SWITCHES:
        return _SWITCHES[cell.lower()], ""
    parts = _dressed(cell)
    if parts is None:
        return None
    mark = _decimal_mark(parts["digits"]) or decimal
    whole, _, fraction = parts["digits"].partition(mark)
    # India groups by two above the thousands.
    if not re.fullmatch(r"\d*|[1-9]\d{0,2}(\D\d{2,3})*\D\d{3}", whole) or (
        fraction and not fraction.isdigit()
    ):
        return None
    value = float(f"0{re.sub('[^0-9]', '', whole)}.{fraction}e{parts['power'] or 0}")
    negative = parts["open"] or "-" in parts["sign"] + parts["late_sign"] + parts["minus"]
    return -value if negative else value, parts["unit"] or parts["money"] or ""


def decimal_votes(cells: Iterable[str]) -> Counter[str]:
    """How many cells can only have a decimal point, and how many only a decimal comma."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    numbers = (_dressed(cell) for cell in marked if kind(cell) is Kind.NUMBER)
    marks = (_decimal_mark(parts["digits"]) for parts in numbers if parts)
    return Counter(islice(filter(None, marks), _VOTES))


def probe(cells: pa.Array | pa.ChunkedArray) -> list[str]:
    """Filled cells from all over a column."""
    if len(cells) <= _PROBE:
        return [cell for cell in cells.to_pylist() if cell]
    filled = np.flatnonzero(pc.binary_length(cells).to_numpy())
    return cells.take(filled[:: max(1, len(filled) // _PROBE) | 1]).to_pylist()


def holds_numbers(cells: list[str]) -> bool:
    """A status word may fill most of a column, so distinct values count as well as cells."""
    counts = Counter(cell for cell in cells if kind(cell) not in (Kind.MISSING, Kind.STAMP))
    read = [cell for cell in counts if kind(cell) is Kind.NUMBER]
    stamps = sum(kind(cell) is Kind.STAMP for cell in cells)
    numeric = sum(counts[cell] for cell in read)
    varied = len(read) >= 3 * (len(counts) - len(read))
    return stamps <= numeric and (varied or 2 * numeric > counts.total())


def read_numbers(cells: pa.Array, decimal: str) -> Numbers:
    """Arrow converts the plain cells. Each distinct other cell is looked at once."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return Numbers(cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True))
    mark = re.escape(decimal)
    plain = pc.match_substring_regex(cells, rf"^-?(\d+{mark}?\d*|{mark}\d+)([eE][+-]?\d+)?$")
    pointed = pc.replace_substring(pc.if_else(plain, cells, None), ",", ".")
    values = pointed.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)

    others = cells.filter(pc.invert(plain)).dictionary_encode()
    texts, codes = others.dictionary.to_pylist(), others.indices.to_numpy()
    counts = np.bincount(codes, minlength=len(texts)).tolist()
    read = [number(text, decimal) for text in texts]
    units = Counter({"": len(cells) - len(codes)})
    for parts, count in zip(read, counts, strict=True):
        units[parts[1] if parts else ""] += count if parts else 0
    unit, scales = _scales(units)
    found = np.array([p[0] * scales.get(p[1], np.nan) if p else np.nan for p in read])
    values[~np.asarray(plain)] = found[codes]
    lost = {texts[index]: counts[index] for index in np.flatnonzero(np.isnan(found))}
    flags = set(scales) - {*_MULTIPLES} if not unit else set()
    marked = {
        text: count
        for text, count, parts in zip(texts, counts, read, strict=True)
        if parts and (parts[1] in flags or _MARKED.search(text))
    }
    converted = sorted(own for own, scale in scales.items() if unit and scale != 1)
    words = Counter({text: count for text, count in lost.items() if text})
    return Numbers(values, words, unit, converted, Counter(marked))


def _scales(units: Counter[str]) -> tuple[str, dict[str, float]]:
    """A column's unit, and the factors that lead to it from what follows its numbers."""
    if set(units) <= set(_MULTIPLES) and not {"M", "B"}.isdisjoint(units):  # A lone K is kelvin.
        return "", _MULTIPLES
    # Letters such as E for an estimate are flags, unless they may be thousands or millions.
    letters = {own for own in units if re.fullmatch(r"[a-zA-Z]{1,2}", own)}
    flags = letters - {*"kKmMB", *"b" * ("m" in letters)}
    known = [own for own in units if own not in flags or is_unit(own) or not units[""]]
    unit = max(known, key=lambda own: units[own] * (1 if own else 0.5))
    scales = {unit: 1.0, "": 1.0}
    for other in set(units) - set(scales):
        if not unit and other in flags:
            scales[other] = 1.0
        elif (mine := time_unit(unit)) in SECONDS and (theirs := time_unit(other)) in SECONDS:
            scales[other] = SECONDS[theirs] / SECONDS[mine]
        for (mine, size), (theirs, factor) in product(_PREFIXES.items(), repeat=2):
            base = unit.removeprefix(mine)
            # A prefix on m2 or m3 is squared or cubed along with it.
            if unit == mine + base and other == theirs + base and re.fullmatch(r"\D+", base):
                scales.setdefault(other, factor / size)
    return unit, scales


def _dressed(cell: str) -> re.Match[str] | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    return _DRESSED.fullmatch(cell.lstrip("'"))


def _decimal_mark(digits: str) -> str | None:
    """The decimal mark, where the digits leave no doubt about it."""
    marks = re.findall(r"[.,]", digits)
    if not marks:
        return None
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return None if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits) else marks[-1]
