"""The table of a run's predictions, and a sentence on it."""

from typing import Any

import numpy as np
import pandas as pd

from calo_core.data.dataset import Dataset
from calo_core.data.splits import has_label
from calo_core.data.wording import counted, listed


def predictions_table(
    cases: Dataset, classes: np.ndarray, probabilities: np.ndarray, reasons: np.ndarray
) -> pd.DataFrame:
    """`probabilities` has a row for each case whose reason for getting no class is ""."""
    table = pd.DataFrame({"case": list(map(cases.case_name, range(len(cases.cases))))})
    if cases.origins is not None:
        table = table.assign(**_places(cases))
    if cases.labels is not None:
        typed = {str(name): name for name in classes.tolist()}
        table["true"] = [typed.get(str(label), label) for label in cases.labels.tolist()]
    classed = np.flatnonzero(reasons == "")
    found = pd.DataFrame(probabilities, classed, [f"p({name})" for name in classes])
    found.insert(0, "confidence", probabilities.max(axis=1))
    predicted = classes[probabilities.argmax(axis=1)]
    # Beside a missing value, a plain column would turn the class 1 into 1.0.
    nullable = len(classed) < len(table) and predicted.dtype.kind in "iub"
    found.insert(0, "predicted", pd.array(predicted) if nullable else predicted)
    return table.join(found).assign(reason=reasons)


def _places(windows: Dataset) -> dict[str, Any]:
    """Each window's first and last reading, by the file's clock and by its rows."""
    places: dict[str, Any] = {}
    rows = windows.rows or [np.ones((2, case.shape[1]), int) for case in windows.cases]
    read = [spans[0] > 0 for spans in rows]
    if windows.times is not None:
        times = [
            all_[at] if at.any() else all_ for all_, at in zip(windows.times, read, strict=True)
        ]
        places["start"], places["end"] = (np.array([t[end] for t in times]) for end in (0, -1))
    if windows.rows is not None:
        for name, pick in (("first_row", np.min), ("last_row", np.max)):
            numbers = [pick(spans[spans > 0]) if spans.any() else None for spans in rows]
            places[name] = pd.array(numbers, dtype="Int64")
    return places


def predictions_summary(table: pd.DataFrame) -> str:
    """A sentence on the table that `Run.predict` returns."""
    noun = "window" if {"start", "first_row"} & set(table) else "case"
    classed = table[table["reason"] == ""]
    counts = classed["predicted"].value_counts()
    shares = listed(f"{count:,} as “{name}”" for name, count in counts.items())
    sentences = [f"{counted(len(table), noun)}{f', predicted: {shares}' if shares else ''}."]
    if refused := len(table) - len(classed):
        first = table[table["reason"] != ""].iloc[0]
        sentences.append(
            f"{refused:,} {'gets' if refused == 1 else 'get'} no class"
            f"{',' if refused == 1 else ', such as'} “{first['case']}”: {first['reason']}"
        )
    if "true" in table and len(known := classed[has_label(classed["true"].to_numpy())]):
        agreed = int((known["true"].astype(str) == known["predicted"].astype(str)).sum())
        share = f"{agreed / len(known):.1%}"
        sentences.append(
            f"{share} agree with the file's labels."
            if len(known) == len(table)
            else f"Of the {len(known):,} with both a class and a label in the file, {agreed:,} "
            f"({share}) {'agrees' if agreed == 1 else 'agree'}."
        )
    return " ".join(sentences)
