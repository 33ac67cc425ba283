"""What labels stand for: classes, each with one spelling, or a number."""

import re
from collections.abc import Iterable

import numpy as np

CLASSES, NUMBER = "classes", "number"
_FEW_VALUES, _MANY_VALUES = 10, 50
"""Digits and ratings have up to ten values. No set of the UEA archive has over 39 classes."""
_SHORTEST_WINDOW = 8
_WHOLE = re.compile(r"([+-]?\d+)[.,]0{1,2}|([+-]?\d+)\.0*")


def unified(labels: np.ndarray, classes: Iterable[object] = ()) -> np.ndarray:
    """1.0 and 1 are one class, spelled as in `classes`, or else in the shortest way that occurs.

    Whole numbers gain ".0" when a program saves a column with an empty cell. 01 stays apart from 1,
    as codes do. Labels that need no change keep their type; otherwise all become text.
    """
    import pandas as pd  # Every data set's module imports this one.

    rows, distinct = pd.factorize(labels)
    texts, known = np.asarray(distinct).astype(str).tolist(), [str(name) for name in classes]
    spellings: dict[str, str] = {}
    for text in (*known, *sorted(texts, key=len)):
        spellings.setdefault(_plain(text), text)
    spelled = [text if text in known else spellings[_plain(text)] for text in texts]
    return labels if spelled == texts else np.array([*spelled, ""])[rows]


def as_numbers(labels: np.ndarray) -> np.ndarray:
    """NaN stands for a label that is none."""
    import pandas as pd

    rows, distinct = pd.factorize(labels)
    texts = pd.Series(np.asarray(distinct).astype(str)).str.replace(",", ".")
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    return np.r_[np.where(np.isinf(numbers), np.nan, numbers), np.nan][rows]


def possible_kinds(labels: np.ndarray, *, of_rows: bool, named: bool | None) -> tuple[str, ...]:
    """What labels could be, the likelier first. Classes repeat, and in a stream they last.

    `named` says whether their name is one that classes go by; None if they have no name.
    """
    import pandas as pd

    distinct = pd.unique(labels).astype(str)
    distinct = distinct[distinct != ""]
    numbers = as_numbers(distinct)
    numbers = np.unique(numbers[~np.isnan(numbers)])
    if len(numbers) <= 2 or len(numbers) < 0.9 * (distinct != "nan").sum():
        return (CLASSES,)
    fleeting = of_rows and _SHORTEST_WINDOW * np.mean(labels[1:] != labels[:-1]) > 1
    if len(numbers) > _FEW_VALUES and (
        fleeting or (numbers % 1).any() or 2 * len(numbers) > len(labels)
    ):
        return (NUMBER,)
    if named:
        return (CLASSES,)
    many = named is not None and len(numbers) > _MANY_VALUES
    return (NUMBER, CLASSES) if many else (CLASSES, NUMBER)


def _plain(text: str) -> str:
    return whole[1] or whole[2] if (whole := _WHOLE.fullmatch(text)) else text
