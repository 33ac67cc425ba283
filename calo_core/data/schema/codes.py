"""Questions put to columns of keys."""

import numpy as np
import pandas as pd

from calo_core.data.parsing.table import Codes
from calo_core.data.schema import calendar


def combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each pair of numbers, in order of first appearance."""
    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]


def filled_down(codes: Codes) -> Codes:
    """An id that is written only on the first row of its case holds for the rows below."""
    blank = (codes.texts == "")[codes.rows]
    rows = calendar.filled_down(np.where(blank, np.nan, codes.rows))
    return Codes(np.where(np.isnan(rows), codes.rows, rows).astype(np.int64), codes.texts)


def is_constant_within(codes: Codes, groups: np.ndarray) -> bool:
    filled = (codes.texts != "")[codes.rows]
    rows, groups = codes.rows[filled], groups[filled]
    one = np.zeros(groups.max(initial=0) + 1, rows.dtype)
    one[groups] = rows
    return bool((one[groups] == rows).all())


def pair_off(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each value of one column always meets the same value of the other, and vice versa."""
    numbers = [pd.factorize(values, use_na_sentinel=False)[0] for values in (first, second)]
    return np.array_equal(*numbers)
