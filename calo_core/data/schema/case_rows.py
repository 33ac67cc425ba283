"""The UCR archive's tables: a row for each case of one channel, with its label at one end."""

from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from calo_core.data.arrays import from_cases
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.kinds import is_whole, roughness
from calo_core.data.origins import split_of
from calo_core.data.parsing.table import Table
from calo_core.data.precedent import Precedent

_SHORTEST = 12


def cases_in_rows(table: Table, like: Precedent | None, reading: Reading) -> Dataset | None:
    """None unless a TRAIN or TEST file without names has a column of labels at one end.

    The rows of a recording resemble their neighbours above; here, cells resemble those beside.
    """
    bare = len(table.unnamed) == len(table.numbers) == len(table.order) > _SHORTEST
    if bare and like and like.case_row:
        column, width = like.case_row
        if len(table.order) in (width, width - 1):
            return _cases(table, column if len(table.order) == width else None, reading)
    if not bare or table.length < 4 or split_of(PurePosixPath(table.name)) is None:
        return None
    for column in (table.order[0], table.order[-1]):
        labels = table.codes(column)
        if not is_whole(table.numbers[column]) or not 1 < len(labels.texts) <= table.length / 2:
            continue
        top = np.array([table.numbers[other][:500] for other in table.order if other != column])
        across, down = roughness(top)
        if across < down:
            return _cases(table, column, reading)
    return None


def _cases(table: Table, label: str | None, reading: Reading) -> Dataset:
    values = np.column_stack([table.numbers[column] for column in table.order if column != label])
    data = from_cases(list(values[:, None]), table.name)
    if label is None:
        reading.decide("Each row is a case of one channel.")
        return data
    reading.decide(f"Each row is a case of one channel, with its label in column {label}.")
    reading.case_row = label, len(table.order)
    labels = table.codes(label)
    return replace(data, labels=labels.texts[labels.rows])
