"""The keywords of `load`. All but `like` are plain JSON, so that they can be stored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.data.precedent import Precedent

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
DECIMALS = {".": "point", ",": "comma"}
ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16 without a mark",
    "cp1252": "Western (Windows)",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1254": "Turkish",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
    "mac_roman": "Western (old Mac)",
    "cp850": "Western (DOS)",
}
AXES = ("case", "channel", "time")
KEY_ROLES = ("case", "label", "subject", "split", "tag")
_CHOICES: dict[str, Collection[str]] = {
    "decimal": DECIMALS,
    "date_order": DATE_ORDERS,
    "files": ("cases", "channels"),
    "repeats": ("last", "all"),
}

Column = str | Literal[False] | None
Columns = str | Sequence[str] | Literal[False] | None


@dataclass(frozen=True)
class Options:
    """None leaves a decision to the reader. False says that there is no such row or column."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    """The row that holds the column names, counted from 1."""
    transpose: bool | None = None
    """Whether a table has a column per time step, or an array has time before channels."""
    unfold: bool | None = None
    """Whether numbered columns, such as the months of a year or t0, t1, ..., are steps in time."""
    skip_rows: int | None = None
    """How many rows at the start of each case are no readings."""
    variable: Sequence[str] | None = None
    """Of a file that holds several arrays or tables, the ones to read."""
    axes: str | None = None
    """The order of such a variable's three axes, such as "channel time case"."""
    grid: str | None = None
    """Of a variable on a grid: "mean", "all" points, or the one nearest to "lat=50, lon=8"."""
    files: str | None = None
    """Whether files with the same dates and columns are "cases" or "channels"."""
    ignore: Sequence[str] | None = None
    """Channels to leave out. Any list, also an empty one, says that the others are right."""
    repeats: str | None = None
    """Of a channel's readings in one time step, whether to keep the "last" or "all"."""
    trim: bool | None = None
    """Whether to keep only the period that most channels share, where they start late."""
    missing: Sequence[str | float] | None = None
    """The numbers and words that mark a missing cell, in place of guessed numbers like -9999."""
    time: Columns = None
    date_order: str | None = None
    case: Columns = None
    label: Column = None
    subject: Column = None
    split: Column = None
    tag: Columns = None
    """In long form, the columns that name each row's channel."""
    like: Precedent | None = None
    """How an earlier file was read. It settles what the other keywords leave open."""

    step: str | None = None
    """The time between rows, such as "10 ms" or "128 Hz", where the clock doesn't give it."""
    channels: Sequence[str] | None = None
    period: Sequence[Any] | None = None
    """The first and the last time to keep. Either may be None."""
    resample: str | int | None = None
    """A longer step, such as "1 h", or a number of rows to average."""
    window: int | None = None
    stride: int | None = None
    events: str | None = None
    """Cut a trial around each event of this marker column, or of the file's "annotations"."""
    event_names: Sequence[str] | None = None
    """The kinds of event that begin a trial, if not all."""
    before: str | int | None = None
    after: str | int | None = None
    """How far a trial reaches from its event: a time such as "200 ms", or a number of steps."""

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            typed = "tab" if self.separator == r"\t" else self.separator
            require_choice("separator, unless it is one character,", typed, SEPARATORS)
            object.__setattr__(self, "separator", SEPARATORS[typed])
        if self.separator is not None and (self.separator in '"\r\n' or self.separator > "~"):
            raise CaloError(f"{self.separator!r} cannot separate cells. Choose another separator.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), choices)
        if self.header:
            require_count("header", self.header)
        for name in ("window", "stride"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least=2 if name == "window" else 1)
        if self.stride is not None and self.window is None:
            raise CaloError("stride moves a window along. Give window, its length, as well.")
        if self.skip_rows is not None:
            require_count("skip_rows", self.skip_rows, least=0)
        if self.axes is not None and sorted(self.axes.split()) != [*AXES]:
            raise CaloError(f"axes must order the words case, channel and time, not {self.axes!r}.")
        if self.events is None and (self.before, self.after, self.event_names) != (None,) * 3:
            raise CaloError("Trials are cut around events. Name their column, or annotations.")
        if self.events is not None and (self.after is None or self.window is not None):
            raise CaloError("Trials need a time after each event, such as '1 s', and no window.")
        if self.period is not None and (isinstance(self.period, str) or len(self.period) != 2):
            raise CaloError("period needs a start and an end, such as ('2024-01-01', None).")
        for name in ("missing", "channels", "variable", "ignore", "event_names"):
            if isinstance(getattr(self, name), str | int | float):
                object.__setattr__(self, name, [getattr(self, name)])

    def columns(self, role: str) -> list[str] | None:
        """The columns that were given for a role, or None where it is left to the reader."""
        given = getattr(self, role)
        if given is None or given is False:
            return None if given is None else []
        return [str(given)] if isinstance(given, str | int) else [str(name) for name in given]
