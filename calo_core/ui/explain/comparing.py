"""The page's main control and picture: cases, classes or runs side by side."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from calo_core.base.names import short_names
from calo_core.data.dataset import Dataset
from calo_core.evaluate.record import Record
from calo_core.explain.casebook import MOST_COMPARED, Casebook
from calo_core.ui.cache import cached
from calo_core.ui.explain.subject import Subject, opened_run
from calo_core.ui.state import recall, remember
from calo_core.ui.widgets import QUIET, labelled, select, several

CASES = "explain.cases"
MODES = {
    "cases": "Cases",
    "averages": "Class averages",
    "classes": "One case, by class",
    "runs": "One case, by run",
}
_MOST_LISTED = 5_000
_PICK_HELP = {
    "per-class": "A typical case of each class.",
    "mistakes": "The misclassified cases, the most confident first.",
    "least-certain": "The cases with the lowest confidence.",
    "nearest": "The first case, beside the most similar one of another class.",
}
_NUMBER_HELP = {
    "per-class": "A typical case of the low, the middle and the high predictions.",
    "mistakes": "The cases whose prediction is furthest from the truth.",
    "nearest": "The first case, beside the most similar one in another third of the predictions.",
}
_FEW = {"max_selections": MOST_COMPARED, **QUIET}


def modes_for(record: Record, rivals: dict[str, Record]) -> dict[str, str]:
    modes = MODES | {"averages": "Averages"} if record.number else MODES
    absent = {"runs": not rivals, "classes": record.number}
    return {mode: text for mode, text in modes.items() if not absent.get(mode)}


def chosen_cases(book: Casebook) -> list[int]:
    """The remembered cases, where this run has them; else one of each class."""
    chosen = recall(CASES)
    known = chosen is not None and all(case in book.table.index for case in chosen)
    return chosen if known else book.pick("per-class")


def compare_cases(subject: Subject, controls: Any) -> Subject:
    """Each of these three draws its `controls`, and gives what they ask for."""
    chosen = chosen_cases(subject.book)
    names = _case_labels(subject, chosen)
    with controls:
        chosen = several(
            "Cases", CASES, names, chosen, placeholder="Choose up to six cases", **_FEW
        )
    return replace(subject, chosen=chosen)


def compare_classes(subject: Subject, controls: Any) -> Subject:
    book, case = subject.book, _one_case(subject, controls)
    chances = cached(
        ("explain.chances", subject.key, case),
        lambda: subject.model.probabilities(book.cases([case]))[0],
    )
    first, *rivals = (book.classes[place] for place in (-chances).argsort(kind="stable"))
    second = book.groups[case] if book.groups[case] != first else rivals[0]
    with controls:
        name = f"explain.classes.{case}"
        labels = several(
            "Classes", name, book.classes, [first, second], placeholder="Choose classes", **_FEW
        )
    return replace(subject, chosen=[case] * bool(labels), labels=labels)


def compare_runs(
    subject: Subject, controls: Any, rivals: dict[str, Record], data: Dataset
) -> Subject:
    case = _one_case(subject, controls)
    with controls:
        titles = {id: f"Against {record.title}" for id, record in rivals.items()}
        rival = select("Second run", "explain.rival", titles, **QUIET)
    return replace(subject, chosen=[case], rival=subject.book.under(opened_run(rival), data))


def pick_buttons(book: Casebook, *, single: bool) -> None:
    """Pressing a button again gives the next cases. With `single`, the next one."""

    def pick(how: str) -> None:
        """Whatever follows the cases on show, in the order of this pick."""
        chosen = chosen_cases(book)
        first = next(iter(chosen), None)
        turn = st.session_state.get("explain.turn", {}).get(how, 0)
        picked = book.pick(how, first, turn)
        if single and first in picked[:-1]:
            place = picked.index(first) + 1
            picked = picked[place:] + picked[:place]
        else:
            again = first == picked[-1] if single else chosen == picked
            turn = turn + 1 if again else 0
            picked = book.pick(how, first, turn)
        st.session_state["explain.turn"] = {how: turn}
        remember(CASES, picked)

    helps = _NUMBER_HELP if book.number else _PICK_HELP
    mistakes = int(np.count_nonzero(book.misses))
    classes = book.groups.nunique()
    impossible = {"mistakes": not mistakes, "nearest": classes < 2}
    counts = {
        "mistakes": f" ({mistakes:,})" * bool(not book.number and book.table["true"].any()),
        "per-class": f" ({MOST_COMPARED} of {classes})" * (classes > MOST_COMPARED and not single),
    }
    for how, label in book.picks.items():
        if not (single and how == "nearest"):
            st.button(
                label + counts.get(how, ""),
                key=f"pick-{how}",
                help=f"{helps[how]} Press again for the next.",
                disabled=impossible.get(how, False),
                on_click=pick,
                args=(how,),
            )


def _one_case(subject: Subject, controls: Any) -> int:
    """The first of the chosen cases, so that it stays on show when the comparison changes."""
    chosen = chosen_cases(subject.book) or subject.book.pick("per-class")
    names, key = _case_labels(subject, chosen), "explain.case"

    def put_first() -> None:
        case = st.session_state[key]
        remember(CASES, [case, *(other for other in chosen[1:] if other != case)])

    st.session_state[key] = chosen[0]
    options = {"key": key, "on_change": put_first, "width": 240, **QUIET}
    return controls.selectbox("Case", **labelled(names), **options)


def _case_labels(subject: Subject, chosen: list[int]) -> dict[int, str]:
    """Of a very large set, the first few thousand and whichever were picked."""
    book = subject.book

    def labels(cases: list[int]) -> dict[int, str]:
        twice = book.table["case"].duplicated(keep=False)
        names, groups = short_names(book.names[cases], 20), short_names(book.groups[cases], 16)
        columns = names, groups, twice[cases], book.wrong[cases]
        return {
            case: f"{name}{f' (#{case + 1})' * again} · {group}{' (wrong)' * wrong}"
            for case, name, group, again, wrong in zip(cases, *columns, strict=True)
        }

    first = cached(
        ("explain.labels", subject.key), lambda: labels(book.table.index[:_MOST_LISTED].tolist())
    )
    beyond = [case for case in chosen if case not in first]
    return first | labels(beyond) if beyond else first
