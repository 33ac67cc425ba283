"""Groups of cases, found whatever they are called. The labels mean nothing: 0.5 is right."""

import numpy as np
import pandas as pd
import pytest

from calo_core.data.loading import load
from calo_core.data.splits import split_cases


def study(seed=0, people=24, trials=4, nested=True):
    """A row per step. Each person has a level of their own."""
    rng = np.random.default_rng(seed)
    person, trial, time = np.indices((people, trials, 12)).reshape(3, -1)
    x, y = 5 * rng.normal(size=(2, people))[:, person] + rng.normal(size=(2, len(time)))
    label = np.array(["ill", "well"])[person % 2 if nested else trial % 2]
    columns = {"sample_id": person * trials + trial, "time": time, "x": x, "y": y, "label": label}
    return pd.DataFrame(columns), person, trial


def assert_people_stay_whole(data, people=24):
    assert data.channels == ["x", "y"] and len(set(data.subjects)) == people
    split = split_cases(data)
    assert not set(data.subjects[split.train]) & set(data.subjects[split.test])
    assert "subjects" in split.how


@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize("spelling", ["{}", "P{:02}"])
@pytest.mark.parametrize("name", ["athlete", "child_id", "PID", "Kuh"])
def test_a_column_of_any_name(read, name, spelling, nested):
    table, person, _ = study(nested=nested)
    table[name] = [spelling.format(100 + one) for one in person]
    assert_people_stay_whole(read(table.to_csv(index=False)))


@pytest.mark.parametrize(
    "spelling", ["subject{:02}_trial{}", "cow {} take {}", "{1}-{0}", "a{}b{}"]
)
def test_a_part_of_the_files_names(saved, spelling):
    table, person, trial = study(people=12, trials=3)
    for (one, take, label), rows in table.groupby([person, trial, "label"]):
        text = rows[["x", "y"]].to_csv(index=False)
        path = saved(text, f"study/{label}/{spelling.format(one, take)}.csv")
    data = load(path.parents[1])
    assert_people_stay_whole(data, 12)
    assert "ties the cases together in 12 groups" in data.notes[-1]
    assert load(path.parents[1], subject=False).subjects is None


def test_a_part_of_the_ids():
    table, person, trial = study()
    ids = [f"rig{one}_{take}" for one, take in zip(person, trial, strict=True)]
    assert_people_stay_whole(load(table.assign(sample_id=ids)))


def test_people_who_follow_each_other_in_a_stream():
    table, person, _ = study(nested=False)
    stream = table[["x", "y", "label"]].assign(athlete=[f"no. {one}" for one in person])
    assert_people_stay_whole(load(stream, window=6))


@pytest.mark.parametrize("seed", range(5))
def test_a_setting_that_ties_nothing_stays_a_channel(seed):
    table, _, _ = study(seed, people=96, trials=1)
    data = load(table.assign(gear=np.random.default_rng(seed).integers(1, 6, 96).repeat(12)))
    assert (data.subjects, data.channels) == (None, ["x", "y", "gear"])


@pytest.mark.parametrize("columns", [["x", "y", "label"], ["sample_id", "x", "y", "label"]])
def test_the_label_again_as_a_number_is_no_channel(columns):
    table = study(nested=False)[0][columns]
    data = load(table.assign(activity_code=table.label.map({"ill": 7, "well": 3})))
    assert data.channels == ["x", "y"]
    assert "activity_code (the label again)" in " ".join(data.notes)
