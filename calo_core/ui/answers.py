"""Any question on a page: its controls, its work, and its answer."""

from functools import partial
from typing import Any

import streamlit as st

from calo_core.causal.graph import CausalGraph
from calo_core.figures.answer import Answer
from calo_core.questions.question import Option
from calo_core.questions.registry import QUESTIONS
from calo_core.ui import widgets
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.state import kept, key_of, recall, remember
from calo_core.ui.text import escaped, notes, subhead


def tabs_of(page: str, analysis: Analysis, graph: CausalGraph) -> dict[str, Any]:
    """For `open_tab`: the questions that ask to be on that page."""
    questions = (each for each in QUESTIONS.values() if each.page == page)
    return {each.title: partial(question_tab, each.name, analysis, graph) for each in questions}


def question_tab(name: str, analysis: Analysis, graph: CausalGraph, **given: Any) -> None:
    """`given` are options that the page has its own controls for."""
    with widgets.row("bottom"):
        asked = controls(name, analysis, graph)
    if answer := answered(name, analysis, graph, **asked | given):
        subhead(answer.sentence, answer.detail)
        show_answer(answer)


def controls(name: str, analysis: Analysis, graph: CausalGraph | None) -> dict[str, Any]:
    """Draws them, and gives the options that are set."""
    question, asked, folded = QUESTIONS[name], dict[str, Any](), None
    offering: Any = getattr(question.module, "offers", lambda data, graph: {})
    offers = cached(("offers", name, analysis.key), lambda: offering(analysis.data, graph))
    for option in (each for each in question.options if each.label):
        offer = offers[option.name](asked) if option.name in offers else {}
        folded = folded or (widgets.menu("More", "more_horiz") if option.folded else None)
        with folded if folded and option.folded else st.container(width="content"):
            value = _control(f"{name.replace('-', '_')}.{option.name}", option, **offer)
        if value is not None and value is not False and value != []:
            asked[option.name] = value
    return asked


def _control(
    name: str,
    option: Option,
    options: Any = (),
    default: Any = None,
    label: str = "",
    of: str = "",
    whole: bool = False,
) -> Any:
    name, label = name + f".{of}" * bool(of), escaped(label or option.label)
    looks: dict[str, Any] = {"help": option.help, "placeholder": option.unset.capitalize()}
    if option.kind is bool:
        return st.toggle(label, help=option.help, **kept(name, False))
    if option.kind is int:
        return widgets.number(label, name, default, 1, width=220, **looks)
    if option.kind is float:
        return widgets.number(label, name, default, step=default, format="%g", width=120, **looks)
    if option.kind is str and not options:
        return st.text_input(label, None, width=210, **looks, **kept(name, default)) or None
    if option.kind is str:
        return widgets.select(label, name, options, default, width=210, **looks)
    chosen = widgets.several(label, name, options, width=380, **looks)
    return [*dict.fromkeys([*chosen, *options])] if chosen and whole else chosen


def result_of(
    name: str, analysis: Analysis, graph: CausalGraph | None, purpose: str = "", **asked: Any
) -> Any:
    """What the question computes; None while that runs in the background."""
    question = QUESTIONS[name]
    free = [option.name for option in question.options if option.free]
    variant = repr(sorted(item for item in asked.items() if item[0] not in free))
    task = partial(question.compute, analysis.data, graph, **asked)
    return analysis.result(purpose or name, task, question.runs, variant)


def answered(
    name: str, analysis: Analysis, graph: CausalGraph | None, **asked: Any
) -> Answer | None:
    """None while it is worked out in the background. The report then asks the same."""
    if recall(f"{name}.last") != (last := [key_of(name, analysis.data.digest), asked]):
        remember(f"{name}.last", last)
    if (result := result_of(name, analysis, graph, **asked)) is None:
        return None
    tell = partial(QUESTIONS[name].answer, result, analysis.data, graph, **asked)
    return cached(("answer", name, analysis.key, repr(asked)), tell)


def last_asked(name: str, analysis: Analysis) -> dict[str, Any]:
    """The options that a page last had for these data."""
    about, asked = recall(f"{name}.last", ["", {}])
    return asked if about == key_of(name, analysis.data.digest) else {}


def show_answer(answer: Answer) -> None:
    """All but its sentence, which a page may have as its headline."""
    for key, figure in answer.figures.items():
        show(figure, key)
    for name in answer.tables:
        show_table(answer, name)
    notes(answer.notes)


def show_table(answer: Answer, name: str) -> None:
    if len(answer.tables[name]):
        widgets.table(answer.in_words(name))
        widgets.download(
            "Download the table", answer.tables[name], name, key=f"table:{name}", type="tertiary"
        )
