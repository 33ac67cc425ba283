"""The parts of a `Knowledge` as a small table, with a row for each fact."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.link_lists import links_in
from calo_core.data.spreadsheets import numbers_in, read_cells
from calo_core.data.wording import absent, listed, loosely

_COLUMNS = ["fact", "channel", "target", "value", "up_to"]
_PAIRS = ("forbidden", "required", "possible")
_NEEDS = dict.fromkeys(_PAIRS, ("channel", "target")) | {
    "input": ("channel",),
    "tier": ("channel", "value"),
    "when": ("channel",),
    "state": ("channel", "value"),
    "log": ("channel",),
    "change": ("channel",),
    "growth": ("channel",),
}
_ADVICE = (
    f"Give a row for each fact, under the headings {listed(_COLUMNS, 5)}; or list the links that "
    "are possible, under source and target."
)


def table_of(parts: Mapping[str, Any]) -> pd.DataFrame:
    """From `Knowledge.as_dict()`."""
    rows: list[tuple] = [(part, *pair) for part in _PAIRS for pair in parts.get(part, ())]
    rows += [("possible",)] * (parts.get("possible") == [])
    rows += [("input", name) for name in parts.get("inputs", ())]
    for number, tier in enumerate(parts.get("order", ()), 1):
        rows += [("tier", name, "", number) for name in tier]
    for what, low, high in parts.get("when", ()):
        rows.append(("state" if isinstance(low, str) else "when", what, "", low, high))
    rows += [(kind, name) for name, kind in parts.get("transforms", {}).items()]
    cells = [["" if cell is None else _text(cell) for cell in row] for row in rows]
    return pd.DataFrame(
        [row + [""] * (len(_COLUMNS) - len(row)) for row in cells], columns=_COLUMNS
    )


def _text(cell: str | float) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def read_parts(path: str | PathLike[str], channels: Sequence[str]) -> dict[str, Any]:
    """The keywords of `Knowledge`."""
    name, cells = Path(path).name, read_cells(path, _ADVICE)
    headings = [loosely(cell).replace(" ", "_") for cell in cells.iloc[0]]
    if {"fact", "channel"} <= {*headings}:
        table = pd.DataFrame(
            {c: cells[headings.index(c)][1:] if c in headings else "" for c in _COLUMNS}
        )
    else:
        links = links_in(cells, name).query("source != target")
        if not len(links):
            raise CaloError(f"{name} lists no link. {_ADVICE}")
        table = pd.DataFrame({"fact": "possible", "channel": links.source, "target": links.target})
        table = table.reindex(columns=_COLUMNS, fill_value="")
    table["fact"] = table.fact.map(loosely)
    spelt = {loosely(channel): channel for channel in channels} | {c: c for c in channels}
    for end in ("channel", "target"):
        table[end] = [spelt.get(cell, spelt.get(loosely(cell), cell)) for cell in table[end]]
    return _parts(table, name)


def _parts(table: pd.DataFrame, name: str) -> dict[str, Any]:
    limited = (table.fact == "possible").any()
    # A bare "possible" says that no link is.
    table = table[(table.fact != "possible") | (table.channel + table.target != "")]
    for row in table.itertuples():
        if row.fact not in _NEEDS:
            raise absent(f"{name} does not fit: a knowledge file", "fact", row.fact, list(_NEEDS))
        if lacking := [column for column in _NEEDS[row.fact] if not getattr(row, column)]:
            raise CaloError(f"Row {row.Index + 1} of {name}, {row.fact}, lacks its {lacking[0]}.")

    def rows(*facts: str) -> pd.DataFrame:
        return table[table.fact.isin(facts)]

    def numbers(fact: str, column: str) -> pd.Series:
        return numbers_in(rows(fact)[column].astype(str), name, _ADVICE)

    scales = rows("log", "change", "growth")
    for channel, facts in scales.groupby("channel")["fact"].unique().items():
        if len(facts) > 1:
            raise CaloError(f"{name} has both {facts[0]} and {facts[1]} for {channel}. Remove one.")
    pairs = {part: rows(part)[["channel", "target"]].to_numpy().tolist() for part in _PAIRS}
    ends = {end: numbers("when", end).replace({np.nan: None}) for end in ("value", "up_to")}
    return pairs | {
        "possible": pairs["possible"] if limited else None,
        "inputs": list(rows("input").channel),
        "order": [list(tier) for _, tier in rows("tier").channel.groupby(numbers("tier", "value"))],
        "when": [
            (row.channel, row.value)
            if row.fact == "state"
            else (row.channel, ends["value"][row.Index], ends["up_to"][row.Index])
            for row in rows("when", "state").itertuples()
        ],
        "transforms": {row.channel: row.fact for row in scales.itertuples()},
    }
