"""What every question gives. A page, a command and a report each show it in their own way."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from calo_core.figures.figure import Figure

Drawn = Figure | Callable[[], Figure]


class Figures(Mapping[str, Figure]):
    """By name, the main one first. A function in place of a figure is called on first use."""

    def __init__(self, *unnamed: Drawn, **named: Drawn) -> None:
        self._figures = {str(number): each for number, each in enumerate(unnamed)} | named

    def __getitem__(self, name: str) -> Figure:
        if callable(figure := self._figures[name]):
            figure = self._figures[name] = figure()
        return figure

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)


@dataclass(frozen=True, eq=False)
class Answer:
    """All its text is plain, and is escaped when written."""

    sentence: str
    detail: str = ""
    """What the sentence rests on."""
    findings: list[str] = field(default_factory=list)
    """Further sentences, which a page leaves to its figures."""
    notes: list[str] = field(default_factory=list)
    figures: Figures = field(default_factory=Figures)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    worded: dict[str, pd.DataFrame] = field(default_factory=dict)
    """What a reader sees in place of a table whose file holds plain numbers."""
    code: list[str] = field(default_factory=list)
    """Lines of Python that repeat it, given `data`, the part of it `chosen`, and `graph`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    """For a command's JSON, in place of the tables."""
    heading: str = ""
    """Of its section in a report."""

    @property
    def sentences(self) -> list[str]:
        return list(filter(None, [self.detail, *self.findings, *self.notes]))

    def in_words(self, name: str) -> pd.DataFrame:
        """A table for a reader, without its empty columns."""
        table = self.worded.get(name, self.tables[name])
        return table.loc[:, (table != "").any()]

    def within(self, scope: str) -> "Answer":
        """The same answer, with each figure saying which part of the data it is about."""

        def scoped(name: str) -> Figure:
            return self.figures[name].within(scope)

        return replace(self, figures=Figures(**{n: partial(scoped, n) for n in self.figures}))


def call(function: str, *arguments: str, **keywords: Any) -> str:
    """A call as Python. Keywords are written with `repr`, so users' text stays text."""
    return f"{function}({', '.join([*arguments, *(f'{k}={v!r}' for k, v in keywords.items())])})"


def column_title(column: object) -> str:
    words = {"q_value": "q-value", "score": "Strength"}.get(str(column), str(column))
    return words if words == "q-value" else (words[:1].upper() + words[1:]).replace("_", " ")
