"""How one file was read, kept so that later files of its kind are read in the same way."""

from dataclasses import dataclass, field
from typing import Any

from calo_core.data.clock import Step

DIALECT = (
    *("sheet", "encoding", "separator", "decimal", "header", "transpose", "date_order"),
    *("unfold", "skip_rows", "variable", "axes", "grid", "files", "repeats"),
)
"""The keywords of `load` that say how a file is written, as opposed to what it holds."""
KEYS = ("time", "case", "label", "subject", "tag")
"""Those that name columns. A split is told by its words, and new data may have others there."""
TRIALS = ("events", "event_names", "before", "after")


@dataclass(frozen=True)
class Precedent:
    """Plain JSON. All of it goes by name, so the order of a later file's columns is free."""

    channels: list[str]
    """Those that a later file must have."""
    roles: dict[str, str] = field(default_factory=dict)
    """By column, as in `Reading.roles`."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """By keyword in `KEYS`, its columns. One column may serve two, such as case and label."""
    dialect: dict[str, str | bool | int | list[str]] = field(default_factory=dict)
    """By keyword in `DIALECT`, what was given or worked out."""
    corrections: dict[str, Any] = field(default_factory=dict)
    """The keywords in `DIALECT`, and `missing`, that the user gave."""
    markers: dict[str, list[str]] = field(default_factory=dict)
    """By channel, the numbers that stood for a missing cell."""
    clock: Step | None = None
    """As in `Reading.clock`."""
    case_row: tuple[str, int] | None = None
    """As in `Reading.case_row`."""
    states: dict[str, list[str]] = field(default_factory=dict)
    """As in `Dataset.states`, so that a word keeps its code."""
    trials: dict[str, Any] = field(default_factory=dict)
    """The keywords in `TRIALS` that cut its cases."""

    def __post_init__(self) -> None:
        unknown = {*self.dialect, *self.corrections} - {*DIALECT, "missing"}
        if unknown := unknown | (set(self.keys) - set(KEYS)) | (set(self.trials) - set(TRIALS)):
            raise ValueError(f"{min(unknown)!r} is no way of reading a file")

    def columns(self, role: str) -> list[str]:
        return self.keys.get(role, [])
