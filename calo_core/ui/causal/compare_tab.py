"""Which links differ between two classes or two periods."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from calo_core.causal.contrast import Contrast, compare_classes, compare_periods, period_marks
from calo_core.causal.graph import ARROW
from calo_core.causal.knowledge import Knowledge
from calo_core.figures.graph.drawing import STYLES, chance, q_text, timed_effect, timing, weight
from calo_core.figures.theme import class_name
from calo_core.questions.contrast.figures import (
    contrast_figure,
    contrast_sentence,
    hidden_sentences,
)
from calo_core.questions.periods.figures import moment_texts
from calo_core.ui.cache import cached
from calo_core.ui.causal.controls import Analysis
from calo_core.ui.export import show
from calo_core.ui.state import kept
from calo_core.ui.text import notes, subhead

_RUNS = 6
_MARKS = 40


def compare_tab(analysis: Analysis, shared_notes: list[str]) -> None:
    data = analysis.data
    classes = [] if data.labels is None else sorted(set(data.labels.astype(str).tolist()))
    compare: Callable[..., Contrast]
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        if len(classes) > 1 and _by_class():
            compare, sides = compare_classes, class_controls(classes)
            names = class_name(sides[0]), class_name(sides[1])
        else:
            compare, (sides, names) = compare_periods, _periods(analysis)
    task = partial(compare, data, *sides, **analysis.options)
    contrast = analysis.result("contrast", task, _RUNS, sides)
    if contrast is None:
        return
    show_contrast(analysis, replace(contrast, names=names), sides, shared_notes)
    if compare is compare_classes and not contrast.differs().any():
        st.caption(
            "Classes can also differ in each channel's own course. See the class means on the Data "
            "page, and the class averages on the Explain page."
        )


def show_contrast(
    analysis: Analysis, contrast: Contrast, key: Hashable, shared_notes: list[str], where: str = ""
) -> None:
    """`where` names the band, if the comparison is of one."""
    subhead(
        f"{contrast_sentence(contrast)} {where}".strip(),
        f"Tested by permuting {contrast.permuted}, which keeps chance differences to "
        f"{contrast.alpha * 100:g}% on average. A link seen on one side only need not differ.",
    )
    figure = cached(("contrast figure", analysis.key, key), lambda: contrast_figure(contrast))
    figure = replace(figure, title=f"{figure.title} {where}".strip())
    show(figure, "contrast")
    if len(table := figure.data()):
        _links_table(table, contrast)
    notes([*hidden_sentences(contrast), *(n for n in contrast.notes if n not in shared_notes)])


def _links_table(table: pd.DataFrame, contrast: Contrast) -> None:
    table = table.iloc[np.argsort(~(table["link_1"] | table["link_2"]).to_numpy(), kind="stable")]
    shown = table[["source", "target"]].copy()
    headings = {"source": "Source", "target": "Target", "differs": "Differs", "q_value": "Test"}
    for side, (name, graph) in enumerate(zip(contrast.names, contrast.graphs, strict=True), 1):
        cells = table[
            [f"{column}_{side}" for column in ("kind", "effect", "lag", "score", "confidence")]
        ]
        headings[f"side_{side}"] = name
        shown[f"side_{side}"] = [
            (
                timed_effect(effect, timing(lag, graph))
                if kind == ARROW
                else (STYLES[kind].name if kind else "no link")
            )
            + f" · {weight(score)} {graph.unit}" * bool(np.isfinite(score))
            + (f" · {chance(sure)} sure" if kind and np.isfinite(sure) else "")
            for kind, effect, lag, score, sure in cells.itertuples(index=False)
        ]
    shown = shown.assign(differs=table["differs"], q_value=table["q_value"].map(q_text))
    st.dataframe(shown, hide_index=True, column_config=headings)


def _by_class() -> bool:
    choice = kept("compare.by", "Classes")
    return (
        st.segmented_control("Compare", ["Classes", "Periods"], required=True, **choice)
        == "Classes"
    )


def class_controls(classes: list[str]) -> tuple[Any, Any]:
    first = st.selectbox("First class", classes, **kept("compare.first", classes[0], among=classes))
    others = [name for name in classes if name != first]
    choice = kept("compare.second", others[0], among=others)
    return first, st.selectbox("Second class", others, **choice)


def _periods(analysis: Analysis) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """The two periods as (start, stop), and in words."""
    data, knowledge = analysis.data, Knowledge.of(analysis.options.get("knowledge"))
    edges = cached(("marks", analysis.key), lambda: period_marks(data, knowledge, _MARKS))
    marks, (start, middle, stop) = np.unique(edges), edges[:: _MARKS // 2]
    timed = data.times is not None and len(data.cases) == 1
    moments = data.times[0][np.minimum(marks, stop - 1)] if data.times and timed else marks
    texts = dict(zip(marks.tolist(), moment_texts(moments), strict=True))
    if len(set(texts.values())) < len(texts):  # the control tells its stops apart by their text
        texts = {mark: f"step {mark:,}" for mark in texts}
    first, second = (
        st.select_slider(
            f"{name} period",
            list(texts),
            value=default,
            format_func=texts.__getitem__,
            **kept(f"compare.{name}.{stop - start}", default, among=texts),
        )
        for name, default in (("First", (start, middle)), ("Second", (middle, stop)))
    )
    unit = "" if timed or texts[0].startswith("step") else "steps "
    names = [unit + " – ".join(map(texts.__getitem__, period)) for period in (first, second)]
    return (first, second), (names[0], names[1])
