"""The UCR archive's tables: a row for each case of one channel, with its label at one end."""

from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from calo_core.data.arrays import from_cases
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.origins import split_of
from calo_core.data.parsing.table import Table
from calo_core.data.schema.calendar import is_whole

_SHORTEST = 12


def cases_in_rows(table: Table, reading: Reading) -> Dataset | None:
    """None unless a TRAIN or TEST file without names has a column of labels at one end.

    The rows of a recording resemble their neighbours above; here, cells resemble those beside.
    """
    bare = len(table.unnamed) == len(table.numbers) == len(table.order) > _SHORTEST
    if not bare or table.length < 4 or split_of(PurePosixPath(table.name)) is None:
        return None
    for column in (table.order[0], table.order[-1]):
        labels = table.codes(column)
        if not is_whole(table.numbers[column]) or not 1 < len(labels.texts) <= table.length / 2:
            continue
        values = np.array([table.numbers[other] for other in table.order if other != column]).T
        down, across = (np.nansum(np.abs(np.diff(values[:500], axis=axis))) for axis in (0, 1))
        if across < down:
            reading.decide(f"Each row is a case of one channel, with its label in column {column}.")
            data = from_cases(list(values.copy()[:, None]), table.name)
            return replace(data, labels=labels.texts[labels.rows])
    return None
