import numpy as np
import pandas as pd
import pytest

from calo_core.base.errors import CaloError
from calo_core.data.loading import load
from calo_core.data.splits import split_cases

X = np.random.default_rng(0).normal(size=600).round(3)
ONSETS = np.arange(3, 600, 30)
TRIALS = {"events": "cue", "before": "100 ms", "after": "0.4 s"}


def recording(kinds, idle, held=1):
    cue = np.full(600, idle, object)
    for offset in range(held):
        cue[ONSETS + offset] = kinds * 10
    return pd.DataFrame({"time (s)": np.arange(600) / 50, "x": X, "cue": cue})


@pytest.mark.parametrize("held", [1, 12])
@pytest.mark.parametrize(
    ("kinds", "idle"), [([1, 2], 0), ([1, 2], ""), (["left", "right"], ""), (["go", "no"], "rest")]
)
def test_a_trial_around_each_marker(read, kinds, idle, held):
    data = read(recording(kinds, idle, held).to_csv(index=False), **TRIALS)
    np.testing.assert_array_equal(data.cases, [[X[row - 5 : row + 20]] for row in ONSETS[1:]])
    assert data.labels.tolist() == [str(kind) for kind in kinds * 10][1:]
    assert "lack of room: 1 event" in data.notes[-1]


def test_trials_that_overlap_stay_on_one_side():
    data = load(recording([1, 2], 0).infer_objects(), events="cue", after=50)
    split = split_cases(data)
    assert not {*np.ravel([data.origins[i, 1] + np.arange(50) for i in split.train])} & {
        *np.ravel([data.origins[i, 1] + np.arange(50) for i in split.test])
    }


def test_a_later_file_is_cut_in_the_same_way(read):
    text = recording(["left", "right"], "").to_csv(index=False)
    data = read(text, **TRIALS)
    np.testing.assert_array_equal(read(text, like=data.reading.precedent(["x"])).cases, data.cases)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"events": "queue"}, "no marker column named 'queue'"),
        ({"events": "x"}, "x is a measurement"),
        ({"event_names": ["3"]}, "no event named '3'"),
        ({"after": "1 min"}, "has room"),
        ({"after": None}, "time after each event"),
    ],
)
def test_messages(keywords, message):
    with pytest.raises(CaloError, match=message):
        load(recording([1, 2], 0), **TRIALS | keywords)


def test_a_trigger_whose_lines_switch_a_step_apart():
    table = recording([5, 12], 0, held=6).infer_objects()
    table.loc[ONSETS[::3], "cue"], table.loc[ONSETS[1::4] + 5, "cue"] = 4, 4
    data = load(table, **TRIALS)
    np.testing.assert_array_equal(data.cases, [[X[row - 5 : row + 20]] for row in ONSETS[1:]])
    assert set(data.labels) == {"5", "12"}
    table.loc[ONSETS, "cue"] = 2  # None of their bits, so a marker of its own.
    assert set(load(table, **TRIALS).labels) == {"2", "5", "12"}
