"""Looking deeper into one map, and across many: where each view goes on the page."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from calo_core.base.names import short_names
from calo_core.explain.casebook import MOST_COMPARED
from calo_core.figures.explain.explanations import Explained, explained_view
from calo_core.figures.explain.heatmaps import Panel
from calo_core.ui.explain.subject import Pending, Subject
from calo_core.ui.export import show, show_beside
from calo_core.ui.state import kept
from calo_core.ui.text import escaped, subhead
from calo_core.ui.widgets import QUIET, several, switch, table

_MOST_CHECKED = 60
_CHECKS = {"deletion": "Delete what it marks", "randomised": "Randomise the weights"}
_VERDICTS = {
    True: (st.success, ":material/check_circle:"),
    False: (st.warning, ":material/warning:"),
    None: (st.info, ":material/help:"),
}


def one_of(subject: Subject, panels: list[Panel]) -> Subject:
    """The map that a tab looks into."""
    each = subject.each()
    titles = dict(enumerate(map(escaped, short_names((one.heading[0] for one in panels), 32))))
    return each[switch("Map", "explain.map", titles, **QUIET) if len(each) > 1 else 0]


def local_tab(one: Subject) -> None:
    show(_headed("local", one).figure, "local")
    attends = one.model.network_.design.ablation != "causal-only"
    if attends and st.toggle("Show the attention and CBAM", **kept("explain.inner", False)):
        views = {name: explained_view(name, one) for name in ("attention", "cbam")}
        show_beside(
            [3, 2], **{name: each.figure.captioned(each.detail) for name, each in views.items()}
        )


def links_tab(one: Subject) -> None:
    view = _headed("links", one)
    picture, numbers = st.columns([2, 1], gap="large")
    with picture:
        show(view.figure, "case-links")
    with numbers:
        links = view.facts["links"].filter(
            ["contribution", "source", "target", "delay", "form", "bits"]
        )
        table(links, {"bits": "%.3f", "contribution": "%+.4f"})


def class_averages(subject: Subject) -> None:
    labels = sorted(set(subject.book.groups), key=subject.book.classes.index)
    if len(labels) > MOST_COMPARED:
        usual, looks = labels[:MOST_COMPARED], {"max_selections": MOST_COMPARED, **QUIET}
        labels = several("Classes to average", "explain.averaged", labels, usual, **looks) or usual
    view = explained_view("averages", replace(subject, labels=labels))
    show(view.figure, "averages", caption=view.detail)
    linked = explained_view("class-links", subject)
    if linked.facts["telling"]:
        subhead(". ".join(linked.sentences[:4]), linked.detail)
        show(linked.figure, "class-links")
    if view.panels[0].per_channel:
        channels_tab(subject)


def channels_tab(subject: Subject) -> None:
    show(_headed("channels", subject).figure, "channels")


def opinions_tab(one: Subject) -> None:
    show(_headed("opinions", one, "The same case by four methods").figure, "opinions")


def trust_tab(one: Subject) -> None:
    if st.toggle(
        f"Check up to {_MOST_CHECKED} cases of all kinds instead",
        help="One case's verdict is noisy. This tells you about the method on these data.",
        **kept("explain.check_many", False),
    ):
        one = replace(one, chosen=one.book.spread_over_classes(_MOST_CHECKED), labels=None)
    one.maps("checked")
    for (name, title), column in zip(_CHECKS.items(), st.columns(2, gap="large"), strict=True):
        with column, suppress(Pending):
            subhead(title)
            view = explained_view(name, one)
            say, icon = _VERDICTS[view.facts["passed"]]
            say(escaped(view.sentences[0]), icon=icon)
            show(view.figure, name)


def _headed(name: str, subject: Subject, title: str = "") -> Explained:
    view = explained_view(name, subject)
    subhead(title or view.sentences[0], view.detail)
    return view
