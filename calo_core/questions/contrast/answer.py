"""Two classes or periods side by side, as an answer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress
from calo_core.causal.contrast import Contrast, compare_classes, compare_periods
from calo_core.causal.graph import ARROW, CausalGraph
from calo_core.causal.wording import chance, q_text, timed_effect, timing, weight
from calo_core.data.dataset import Dataset
from calo_core.figures.answer import Answer, Figures, call
from calo_core.figures.graph.drawing import STYLES
from calo_core.figures.theme import class_name
from calo_core.questions.contrast.figures import (
    contrast_figure,
    contrast_sentence,
    hidden_sentences,
)
from calo_core.questions.spectra.band_contrast import compare_in_band
from calo_core.questions.spectra.bands import Rhythms

_COMPARED = "Links on either side"
_OWN_COURSE = (
    "Classes can also differ in each channel's own course. See the class means on the Data page, "
    "and the class averages on the Explain page."
)


def check(data: Dataset, classes: Any = None, periods: Any = None, band: Any = None) -> None:
    if (classes and periods) or (band and not classes):
        raise CaloError("Give either --classes, with or without --band, or --periods.")


def compute(data: Dataset, graph: CausalGraph, progress: Progress, **asked: Any) -> Contrast:
    classes, band = asked.get("classes"), asked.get("band")
    if classes and band:
        return compare_in_band(data, graph, classes[0], classes[1], band, progress=progress)
    compare: Any = compare_classes if classes else compare_periods
    return compare(data, *_sides(**asked), progress=progress, **graph.settings)


def _sides(classes: Any = None, periods: Any = (), band: Any = None) -> list[Any]:
    return classes or list(zip(periods[::2], periods[1::2], strict=True))


def answer(found: Contrast, data: Dataset, graph: CausalGraph, **asked: Any) -> Answer:
    classes, band, sides = asked.get("classes"), asked.get("band"), [*map(repr, _sides(**asked))]
    names = [class_name(name) if classes else name.replace(" to ", " – ") for name in found.names]
    first, second = names if sides else ("the first half", "the second half")
    found = replace(found, names=(first, second))
    sentence, table = contrast_sentence(found), found.table()
    function = "calo.compare_classes" if classes else "calo.compare_periods"
    code = call(function, "chosen", *sides, "**graph.settings")
    if band:
        sentence += f" {Rhythms(graph.step).band(band).where}"
        code = call("calo.compare_in_band", "chosen", "graph", *sides, repr(band))
    notes = [*hidden_sentences(found), *(note for note in found.notes if note not in graph.notes)]
    return Answer(
        sentence,
        f"Tested by permuting {found.permuted}, which keeps chance differences to "
        f"{found.alpha * 100:g}% on average. A link seen on one side only need not differ.",
        notes=notes + [_OWN_COURSE] * bool(classes and not found.differs().any()),
        figures=Figures(contrast=lambda: replace(contrast_figure(found), title=sentence)),
        tables={_COMPARED: table},
        worded={_COMPARED: _in_words(table, found)},
        code=[f"print({code}.table())"],
        facts={"links": table},
    )


def _in_words(table: pd.DataFrame, contrast: Contrast) -> pd.DataFrame:
    table = table.iloc[np.argsort(~(table["link_1"] | table["link_2"]).to_numpy(), kind="stable")]
    shown = table[["source", "target"]].copy()
    for side, (name, graph) in enumerate(zip(contrast.names, contrast.graphs, strict=True), 1):
        columns = (f"{each}_{side}" for each in ("kind", "effect", "lag", "score", "confidence"))
        cells = []
        for kind, effect, lag, score, sure in table[list(columns)].itertuples(index=False):
            other = STYLES[kind].name if kind else "no link"
            parts = [timed_effect(effect, timing(lag, graph)) if kind == ARROW else other]
            parts += [f"{weight(score)} {graph.unit}"] if np.isfinite(score) else []
            parts += [f"{chance(sure)} sure"] if kind and np.isfinite(sure) else []
            cells.append(" · ".join(parts))
        shown[f"in {name}"] = cells
    return shown.assign(differs=table["differs"], test=table["q_value"].map(q_text))
