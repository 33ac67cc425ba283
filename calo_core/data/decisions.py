"""What was decided while reading a table, and the questions that only the user can answer."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.clock import Step
from calo_core.data.precedent import DIALECT, KEYS, TRIALS, Precedent


class Ambiguous(CaloError):
    """The file can be read in more than one way. Pass one of `choices` as `keyword`."""

    def __init__(self, question: str, keyword: str, choices: dict[str, Any]) -> None:
        ways = " or ".join(f"{value!r} ({words})" for words, value in choices.items())
        super().__init__(f"{question} Set {keyword} to {ways}.")
        self.question = question
        self.keyword = keyword
        self.choices = choices
        """Each answer in plain words, with the keyword's value for it."""

    def __reduce__(self) -> tuple:
        return type(self), (self.question, self.keyword, self.choices)


@dataclass
class Reading:
    """How a table was read. The readers fill it in as they go."""

    settings: dict[str, Any] = field(default_factory=dict)
    """By keyword of `load`, the value that was given or worked out."""
    sentences: list[str] = field(default_factory=list)
    """The decisions in plain words."""
    notes: list[str] = field(default_factory=list)
    """What was set aside, mended or found odd."""
    doubts: list[str] = field(default_factory=list)
    """The notes that deserve a look, since the file may be at fault. Health repeats them."""
    roles: dict[str, str] = field(default_factory=dict)
    """By column, in the file's order: "channel", "time", "label", "counter", "text" ..."""
    sheets: list[str] = field(default_factory=list)
    first_rows: list[list[str]] = field(default_factory=list)
    """The top of the file, cell by cell, as typed."""
    markers: dict[str, list[str]] = field(default_factory=dict)
    """By channel, the numbers that stood for a missing cell."""
    clock: Step | None = None
    """The step of the file's own clock, before any preparation. A row counter has none."""
    shifts: list[tuple[Any, Any]] = field(default_factory=list)
    """Where the file's clock changes: the steady time from which it is ahead, and by how much."""
    case_row: tuple[str, int] | None = None
    """Where each row is a case: the column of its label, and the number of columns."""
    states: dict[str, list[str]] = field(default_factory=dict)
    """As in `Dataset.states`."""
    lost: dict[str, tuple[float, str]] = field(default_factory=dict)
    """By column, the share of its cells that hold digits but no number, and the commonest."""
    spellings: dict[str, str] = field(default_factory=dict)
    """Where the encoding is only assumed: by each that can be meant, how a line then reads."""
    variables: list[str] = field(default_factory=list)
    """Those that the file offers."""
    paths: list[Path] = field(default_factory=list)
    given: dict[str, Any] = field(default_factory=dict)
    """With `paths`, the call of `load`, so that the files can be read again."""

    def steadied(self, own: np.ndarray, steady: np.ndarray) -> np.ndarray:
        """Keep the way back from `steady` times to the file's `own`."""
        order = np.argsort(steady)[: np.count_nonzero(~np.isnat(steady))]
        ahead = (own - steady)[order]
        changes = np.flatnonzero(ahead[1:] != ahead[:-1])[:1000] + 1
        self.shifts = list(zip(steady[order[changes]], ahead[changes], strict=True))
        return steady

    def precedent(self, channels: list[str]) -> Precedent:
        given = {name: self.given[name] for name in (*DIALECT, "missing") if name in self.given}
        if "missing" in given:
            given["missing"] = np.atleast_1d(given["missing"]).astype(str).tolist()
        return Precedent(
            channels=channels,
            roles=self.roles,
            keys={key: np.atleast_1d(self.settings.get(key) or []).tolist() for key in KEYS},
            dialect={name: self.settings[name] for name in DIALECT if name in self.settings},
            corrections=given,
            markers=self.markers,
            clock=self.clock,
            case_row=self.case_row,
            states=self.states,
            trials={name: self.given[name] for name in TRIALS if name in self.given},
        )

    def decide(self, sentence: str = "", **settings: Any) -> None:
        self.settings.update(settings)
        if sentence and sentence not in self.sentences:
            self.sentences.append(sentence)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def doubt(self, sentence: str) -> None:
        self.note(sentence)
        self.doubts.append(sentence)
