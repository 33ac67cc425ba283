"""A form with every decision of the reader, each open to correction."""

from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import Any

import streamlit as st

from calo_core.data.decisions import Reading
from calo_core.data.options import AXES, DATE_ORDERS, DECIMALS, ENCODINGS, SEPARATORS
from calo_core.data.preparation import KEYWORDS
from calo_core.data.wording import listed
from calo_core.runs.sources import difference
from calo_core.ui.state import key_of, prefilled

_NONE = "(none)"
_CHOICES: dict[str, tuple[str, dict[Any, str]]] = {
    "separator": ("Separator", {mark: word for word, mark in SEPARATORS.items()}),
    "decimal": ("Decimal mark", DECIMALS),
    "encoding": ("Encoding", ENCODINGS),
    "date_order": ("Order of dates", DATE_ORDERS),
    "transpose": ("Rows and columns", {False: "as they are", True: "swapped"}),
    "unfold": ("Numbered columns", {True: "steps in time", False: "channels"}),
    "files": ("The files are", {"cases": "separate cases", "channels": "one recording"}),
    "axes": ("Order of the axes", {" ".join(o): ", ".join(o) for o in permutations(AXES)}),
    "repeats": ("Readings in one step", {"last": "the last", "all": "all"}),
    "trim": ("Period", {True: "the one that most channels share", False: "all of it"}),
    "skip_rows": ("First row", {0: "a reading", 1: "left out"}),
}
_OF_ANY_TABLE = ("separator", "decimal", "encoding", "date_order", "transpose")
_COLUMNS = {
    "time": ("Time", "One column, or several such as a date and a time."),
    "case": ("Case", "Rows with the same value form one recording."),
    "label": ("Label", "The class or the number to predict, of each case or of each row."),
    "subject": ("Subject", "Training keeps each subject on one side of the split."),
    "split": ("Split", "A column that says train or test."),
    "tag": ("Channel names", "For long form, where each row has a time, a name and a value."),
}
_SEVERAL = ("time", "case")
_A_ROW = 4


def corrections_form(
    name: str,
    reading: Reading | None,
    options: dict[str, Any],
    apply: Callable[[dict[str, Any]], None],
) -> None:
    """An empty field is left to the reader, and shows what it found, if it got that far.

    `apply` gets the changes to `options`, which never touch the preparation.
    """
    options = without_preparation(options)
    found = reading.settings if reading else {}
    # The key follows the options, so that the fields start afresh with each reading.
    prefix = key_of(name, options, found)
    fields: dict[str, Callable[[str], Any]] = {}

    def automatic(keyword: str, words: dict[Any, str] | None = None) -> str:
        if keyword not in found or keyword in options:
            return "automatic"
        value = found[keyword]
        shown = listed(value) if isinstance(value, list) else (words or {}).get(value, value)
        return f"found: {shown or 'none'}"

    def select(keyword: str, label: str, words: dict[Any, str], help: str | None = None) -> None:
        given = options.get(keyword)
        words = words if given is None or given in words else words | {given: str(given)}
        fields[keyword] = lambda key: st.selectbox(
            label,
            list(words),
            index=None,
            format_func=words.__getitem__,
            placeholder=automatic(keyword, None if keyword in _COLUMNS else words),
            key=prefilled(key, given),
            help=help,
        )

    def columns(keyword: str, label: str, names: list[str], help: str) -> None:
        given = [_NONE] if options.get(keyword) in (False, []) else options.get(keyword, [])
        offered = names if keyword == "variable" else [_NONE, *names]
        fields[keyword] = lambda key: st.multiselect(
            label,
            offered,
            default=[name for name in given if name in offered],
            placeholder=automatic(keyword),
            key=key,
            help=help,
        )

    if reading and len(reading.variables) > 1:
        text = "Several are put side by side, if they share their times or state their rates."
        columns("variable", "Variables", reading.variables, text)
    if "ignore" in options:
        columns("ignore", "Channels left out", options["ignore"], "Choose none to keep them all.")
    names = list(reading.roles) if reading else []
    for keyword, (label, text) in _COLUMNS.items() if names else ():
        if keyword in _SEVERAL:
            columns(keyword, label, names, text)
        else:
            select(keyword, label, {False: _NONE} | {name: name for name in names}, text)
    if reading and len(reading.sheets) > 1:
        select("sheet", "Sheet", {sheet: sheet for sheet in reading.sheets})
    if reading is None or "header" in found:
        fields["header"] = lambda key: st.number_input(
            "Row of names",
            min_value=0,
            value=None,
            placeholder=automatic("header"),
            key=prefilled(key, options.get("header")),
            help="Counted from 1. Give 0 if the columns have no names.",
        )
    if reading is None or "missing" in found:
        fields["missing"] = lambda key: st.text_input(
            "Numbers that mean missing",
            " ".join(options["missing"] or ["none"]) if "missing" in options else "",
            placeholder=automatic("missing"),
            key=key,
            help="With spaces between them, or the word none.",
        )
    for keyword, (label, words) in _CHOICES.items():
        of_table = reading is None or (keyword == "transpose" and "header" in found)
        if keyword in found or keyword in options or (of_table and keyword in _OF_ANY_TABLE):
            select(keyword, label, words)
    if "grid" in found:
        fields["grid"] = lambda key: st.text_input(
            "Part of the grid",
            options.get("grid", ""),
            placeholder=automatic("grid"),
            key=key,
            help="mean, all, or a point such as lat=50, lon=8. The nearest one is taken.",
        )

    def submit() -> None:
        given = {
            keyword: _value(keyword, st.session_state[f"{prefix}-{keyword}"]) for keyword in fields
        }
        apply(difference(options, options | given))

    if fields:
        with st.form(prefix, border=False):
            for index, (keyword, draw) in enumerate(fields.items()):
                if index % _A_ROW == 0:
                    row = st.columns(_A_ROW, vertical_alignment="bottom")
                with row[index % _A_ROW]:
                    draw(f"{prefix}-{keyword}")
            with st.container(horizontal=True):
                st.form_submit_button("Read it this way", type="primary", on_click=submit)
                clear = partial(apply, dict.fromkeys(options))
                st.form_submit_button("Clear all corrections", on_click=clear, disabled=not options)


def without_preparation(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in KEYWORDS}


def _value(keyword: str, entered: Any) -> Any:
    if keyword in _SEVERAL:
        return False if _NONE in entered else entered or None
    if keyword in ("variable", "ignore", "grid"):
        return [] if _NONE in entered else entered or None
    if keyword == "missing":
        return [word for word in entered.split() if word != "none"] if entered.strip() else None
    return entered
