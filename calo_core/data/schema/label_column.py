"""The column of labels: which one it is, and what its cells say of each case or row."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from calo_core.data.decisions import Reading
from calo_core.data.kinds import levels
from calo_core.data.labels import NUMBER, as_numbers, possible_kinds, unified
from calo_core.data.options import Options
from calo_core.data.parsing import names
from calo_core.data.parsing.cells import Kind, kind
from calo_core.data.parsing.table import Codes, Table
from calo_core.data.schema.codes import is_constant_within
from calo_core.data.schema.sentinels import blank_sentinels
from calo_core.data.schema.states import is_yes_or_no
from calo_core.data.wording import loosely

_MOST_CLASSES = 200
SHORTEST_UNNAMED_RUN = 30


def is_named_label(table: Table, column: str, codes: Codes | None) -> bool:
    """`codes` is None for a column that could hold no classes."""
    if not names.suggests_label(column):
        return False
    if codes is None:
        return "label" in names.bare_words(column) and _count_amounts(table, column) > 1
    if table.is_text(column) or {"label", "class"} & set(names.bare_words(column)):
        return len(codes.texts) <= max(_MOST_CLASSES, table.length / 5)
    # "Activity" may as well be a count from a wrist sensor.
    return len(codes.texts) <= _MOST_CLASSES and codes.runs < table.length / 5


def may_be_label(table: Table, column: str) -> bool:
    last_unnamed = column == table.order[-1] and column in table.unnamed
    return last_unnamed or table.is_text(column) or names.suggests(column, names.LIKELY_LABEL)


def labels_cases(table: Table, column: str, codes: Codes | None, groups: np.ndarray) -> bool:
    """Whether a column has one class or amount for each of the `groups` of rows."""
    cases = groups.max() + 1
    if _has_classes(codes) and codes:
        fits = names.suggests(column, names.LIKELY_LABEL) or len(codes.texts) <= cases / 2
    else:  # Counting first spares a measurement the spelling of all its values.
        fits = names.suggests(column, names.AMOUNT) and 1 < _count_amounts(table, column) <= cases
    if not fits or cases < 2:
        return False
    return is_constant_within(_without_blanks(table, column, groups)[0], groups)


def labels_rows(table: Table, column: str, codes: Codes) -> bool:
    """Whether a column has classes that last."""
    numbered_name = names.suggests(column, names.NUMBERED_LABEL)
    if not _has_classes(codes):
        return False
    if table.is_text(column):
        # Words of a machine's state are a signal, unless the column is named as a class.
        if ("mode" in names.bare_words(column) or is_yes_or_no(codes)) and not numbered_name:
            return False
    else:
        small = column in table.unnamed and codes.runs > 2 and max(map(len, codes.texts)) <= 2
        # Classes are numbered from about 0. A target of 18 to 25 is a set point.
        values = table.numbers[column]
        numbered = np.nanmin(values) <= 1 and np.nanmax(np.abs(values)) <= 3 * len(codes.texts)
        if not (small or (numbered and numbered_name)):
            return False
    if names.suggests(column, names.LIKELY_LABEL):
        return 5 * codes.runs <= table.length
    return SHORTEST_UNNAMED_RUN * codes.runs <= table.length and "" not in codes.texts


def _has_classes(codes: Codes | None) -> bool:
    return codes is not None and bool(1 < np.sum(codes.texts != "") <= _MOST_CLASSES)


def _count_amounts(table: Table, column: str) -> int:
    return pd.Series(table.numbers.get(column)).nunique()


def read_labels(
    table: Table, column: str, groups: np.ndarray, options: Options
) -> tuple[Codes, Counter[str], Counter[str]]:
    """With "" for a missing label; and the counts of the words and numbers that stood for one."""
    codes, words = _without_blanks(table, column, groups)
    if column not in table.numbers:
        return codes, words, Counter()
    numbers = as_numbers(codes.texts)
    # A label stands on every row of its case, but is one reading.
    readings = numbers[codes.rows[np.diff(codes.rows, prepend=-1) != 0]]
    if not _are_amounts(table, column, groups):  # A class may be 99, or a channel's marker.
        readings, options = levels(numbers), replace(options, missing=options.missing and None)
    markers = blank_sentinels({column: readings}, options, replace(table, ends={}))[column]
    codes, marked = _blanked(codes, np.isin(numbers, list(map(float, markers))))
    return codes, words, marked


def _are_amounts(table: Table, column: str, groups: np.ndarray) -> bool:
    each = pd.Series(table.numbers[column]).groupby(groups)
    of_rows = bool((each.min() < each.max()).any())
    labels = table.numbers[column] if of_rows else each.first().to_numpy()
    return possible_kinds(labels, of_rows=of_rows, named=names.suggests_label(column))[0] == NUMBER


def _without_blanks(table: Table, column: str, groups: np.ndarray) -> tuple[Codes, Counter[str]]:
    """Among classes, a word such as "none" or "error" is one, and so is NA beside the code EU."""
    codes = table.codes(column)
    blank = np.array([kind(text) is Kind.MISSING for text in codes.texts.tolist()])
    if table.is_text(column) or not (blank.any() and _are_amounts(table, column, groups)):
        abbreviated = np.isin(codes.texts, ["NA", "NaN", "nan", "NAN", "NULL"])
        blank &= abbreviated | ~np.strings.isalpha(codes.texts)
        coded = (text for text in codes.texts[~blank] if re.fullmatch(r"[A-Z+]+|0\d+", text))
        blank &= ~np.isin(np.strings.str_len(codes.texts), list(map(len, coded)))
    return _blanked(codes, blank)


def _blanked(codes: Codes, blank: np.ndarray) -> tuple[Codes, Counter[str]]:
    counts = np.bincount(codes.rows, minlength=len(blank))[blank].tolist()
    words = Counter(dict(zip(codes.texts[blank].tolist(), counts, strict=True)))
    return Codes(codes.rows, np.where(blank, "", codes.texts)), words


def label_fields(
    codes: Codes, column: str, groups: np.ndarray, starts: np.ndarray, reading: Reading
) -> dict[str, Any]:
    """Those of a Dataset whose cases begin at the rows `starts`."""
    # One row that says "walk" doesn't turn a case of "Walk" into a stream.
    spelled = unified(codes.texts).tolist()
    merged, plain = pd.factorize(np.array([loosely(text) for text in spelled]))
    if not is_constant_within(Codes(merged[codes.rows], plain), groups):
        reading.decide(f"{column} gives the label of each row.")
        return {"labels": None, "row_labels": np.split(codes.texts[codes.rows], starts[1:])}
    reading.decide(f"{column} gives the label of each case.")
    filled = (codes.texts != "").astype(float)
    counts = (np.bincount(rows, filled[rows]) for rows in np.split(codes.rows, starts[1:]))
    return {"labels": np.array([codes.texts[n.argmax()] if n.any() else "" for n in counts])}
