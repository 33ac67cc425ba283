"""Two hourly channels, and what the tests of their layouts share."""

import numpy as np
import pandas as pd
import pytest

from calo_core.data.decisions import Ambiguous

_RNG = np.random.default_rng(3)
A, B = _RNG.normal(20, 3, 120).round(2), _RNG.normal(5, 1, 120).round(2)
HOURS = pd.date_range("2024-03-01", periods=120, freq="h")
TABLE = pd.DataFrame({"time": HOURS, "a": A, "b": B})
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def csv(table, **keywords):
    return table.to_csv(index=False, **keywords)


def rows(*lines, separator=","):
    return [separator.join(map(str, line)) for line in lines]


def assert_ab(data, step="1 h", channels=("a", "b")):
    assert (data.channels, data.step and str(data.step), data.breaks) == ([*channels], step, None)
    np.testing.assert_allclose(data.cases, [[A, B]])


def answers(read, content, keyword, **keywords):
    """The readings that the choices of the question lead to."""
    with pytest.raises(Ambiguous) as asked:
        read(content, **keywords)
    assert asked.value.keyword == keyword
    return [read(content, **keywords, **{keyword: one}) for one in asked.value.choices.values()]
