"""One spelling for each class."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

_WHOLE = re.compile(r"([+-]?\d+)[.,]0{1,2}|([+-]?\d+)\.0*")


def unified(labels: np.ndarray, classes: Iterable[object] = ()) -> np.ndarray:
    """1.0 and 1 are one class, spelled as in `classes`, or else in the shortest way that occurs.

    Whole numbers gain ".0" when a program saves a column with an empty cell. 01 stays apart from 1,
    as codes do. Labels that need no change keep their type; otherwise all become text.
    """
    rows, distinct = pd.factorize(labels)
    texts, known = np.asarray(distinct).astype(str).tolist(), [str(name) for name in classes]
    spellings: dict[str, str] = {}
    for text in (*known, *sorted(texts, key=len)):
        spellings.setdefault(_plain(text), text)
    spelled = [text if text in known else spellings[_plain(text)] for text in texts]
    return labels if spelled == texts else np.array([*spelled, ""])[rows]


def _plain(text: str) -> str:
    return whole[1] or whole[2] if (whole := _WHOLE.fullmatch(text)) else text
