"""The table of a run's predictions, and a sentence on it."""

from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.calonet.task import Number, Task
from calo_core.data.dataset import Dataset
from calo_core.data.splits import has_label
from calo_core.data.wording import counted, listed
from calo_core.evaluate.record import Record


def predictions_table(
    cases: Dataset, task: Task, outputs: np.ndarray, reasons: np.ndarray
) -> pd.DataFrame:
    """`outputs` has a row for each case whose reason for getting no prediction is ""."""
    table = pd.DataFrame({"case": list(map(cases.case_name, range(len(cases.cases))))})
    if cases.origins is not None:
        table = table.assign(**_places(cases))
    answered, predicted = np.flatnonzero(reasons == ""), task.predictions(outputs)
    if isinstance(task, Number):
        true, found = (
            cases.labels,
            pd.DataFrame(task.interval(predicted), answered, ["low", "high"]),
        )
    else:
        typed = {str(name): name for name in task.names.tolist()}
        true = cases.labels
        if true is not None:
            true = np.array([typed.get(str(label), label) for label in true.tolist()], object)
        probabilities = task.probabilities(outputs)
        found = pd.DataFrame(probabilities, answered, [f"p({name})" for name in task.names])
        found.insert(0, "confidence", probabilities.max(axis=1))
    if true is not None:
        table["true"] = true.tolist()
    # Beside a missing value, a plain column would turn the class 1 into 1.0.
    nullable = len(answered) < len(table) and predicted.dtype.kind in "iub"
    found.insert(0, "predicted", pd.array(predicted) if nullable else predicted)
    return table.join(found).assign(reason=reasons)


def with_alarm(table: pd.DataFrame, record: Record, above: float | None) -> pd.DataFrame:
    """The alarm's class is predicted from that probability on, and else the likeliest other."""
    if above is None:
        return table
    if record.results.alarms is None:
        raise CaloError("This run has no rare class, and so no alarm with a threshold.")
    if not 0 < above < 1:
        raise CaloError(f"The alarm's threshold must lie between 0 and 1, not {above}.")
    table, answered = table.copy(), table["reason"] == ""
    chances = table.loc[answered, [f"p({name})" for name in record.classes]].to_numpy()
    alarm = list(map(str, record.classes)).index(record.results.alarms.name)
    ranks = chances.copy()
    ranks[:, alarm] = np.where(chances[:, alarm] >= above, 2, -1)
    chosen = ranks.argmax(axis=1)
    table.loc[answered, "predicted"] = np.array(record.classes)[chosen]
    table.loc[answered, "confidence"] = chances[np.arange(len(chosen)), chosen]
    return table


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
            numbers = [pick(spans[spans > 0]) if _in_order(spans[0]) else None for spans in rows]
            places[name] = pd.array(numbers, dtype="Int64")
    return places


def _in_order(rows: np.ndarray) -> bool:
    """Rows that were shuffled lie all over the file, which a first and a last one would hide."""
    moves = np.sign(np.diff(rows[rows > 0]))
    return bool(rows.any()) and abs(moves.sum()) >= 0.8 * np.count_nonzero(moves)


def predictions_summary(table: pd.DataFrame, number: Number | None = None) -> str:
    """A sentence on the table that `Run.predict` returns."""
    noun = "window" if {"start", "first_row"} & set(table) else "case"
    classed = table[table["reason"] == ""]
    counts = classed["predicted"].value_counts()
    shares = listed(f"{count:,} as “{name}”" for name, count in counts.items())
    if number and shares:
        ends = map(number.text, classed["predicted"].agg(["min", "max"]))
        shares = " to ".join(dict.fromkeys(ends))
    sentences = [f"{counted(len(table), noun)}{f', predicted: {shares}' if shares else ''}."]
    if refused := len(table) - len(classed):
        first = table[table["reason"] != ""].iloc[0]
        sentences.append(
            f"{refused:,} {'gets' if refused == 1 else 'get'} no {'number' if number else 'class'}"
            f"{',' if refused == 1 else ', such as'} “{first['case']}”: {first['reason']}"
        )
    known = classed[has_label(classed["true"].to_numpy())] if "true" in table else classed[:0]
    if len(known) and number:
        error = number.text(np.sqrt(np.square(known["true"] - known["predicted"]).mean()))
        sentences.append(f"Against the file's {len(known):,} values, the typical error is {error}.")
    elif len(known):
        agreed = int((known["true"].astype(str) == known["predicted"].astype(str)).sum())
        share = f"{agreed / len(known):.1%}"
        sentences.append(
            f"{share} agree with the file's labels."
            if len(known) == len(table)
            else f"Of the {len(known):,} with both a class and a label in the file, {agreed:,} "
            f"({share}) {'agrees' if agreed == 1 else 'agree'}."
        )
    return " ".join(sentences)
