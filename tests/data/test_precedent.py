"""A later file is read as an earlier one was."""

import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.data.decisions import Ambiguous
from calo_core.data.labels import unified


def table(ids=("007", "9", "3"), steps=20):
    values = np.random.default_rng(0).normal(size=(len(ids) * steps, 3)).round(3)
    keys = {"pump": np.repeat(ids, steps), "time": np.tile(np.arange(steps) / 10, len(ids))}
    return pd.DataFrame(keys | dict(zip("abc", values.T, strict=True)))


@pytest.fixture
def like(tmp_path):
    def read(first, later, **corrections):
        (tmp_path / "first.csv").write_text(first, "utf-8")
        (tmp_path / "later.csv").write_text(later, "utf-8")
        data = calo.load(tmp_path / "first.csv", **corrections)
        return calo.load(tmp_path / "later.csv", like=data.reading.precedent(data.channels))

    return read


def csv(frame, **keywords):
    return frame.to_csv(index=False, **keywords)


def test_columns_keep_their_roles_wherever_they_stand(like):
    data = like(csv(table()), csv(table()[["c", "b", "time", "a", "pump"]]))
    assert data.case_ids.tolist() == ["007", "9", "3"] and data.channels == ["c", "b", "a"]


def test_dates_written_as_numbers_stay_dates_in_another_place(like):
    days = pd.date_range("2024-01-20", periods=20).strftime("%Y%m%d")
    first = table(["p"]).assign(pump=days).rename(columns={"pump": "DT8"}).drop(columns="time")
    data = like(csv(first), csv(first[["a", "b", "DT8", "c"]]))
    assert (str(data.step), data.breaks) == ("1 day", None)


def test_shuffled_times_of_day_stay_on_their_day(like):
    first = table(steps=24).assign(time=[f"{hour:02}:00:00" for hour in range(24)] * 3)
    data = like(csv(first), csv(first.sample(frac=1, random_state=0)), case="pump")
    case = data.cases[data.case_ids.tolist().index("007")]
    assert np.array_equal(case.T, first[["a", "b", "c"]][:24])


def test_a_channel_stays_one_even_where_it_looks_like_a_key(like):
    first = table().assign(state=np.random.default_rng(1).normal(size=60))
    later = table().assign(state=np.repeat([0, 1, 0], 20))
    assert "state" in like(csv(first), csv(later)).channels


def test_a_lacking_id_column_is_named_and_another_is_found(like):
    later = table().rename(columns={"pump": "asset"})[["c", "b", "time", "a", "asset"]]
    data = like(csv(table()), csv(later))
    assert data.case_ids.tolist() == ["7", "9", "3"]
    assert "In training, the case came from pump, which later.csv lacks." in data.notes


def test_markers_hold_for_their_own_channel_and_corrections_for_all(like):
    first, later = table(), table()
    first.loc[:4, "a"] = later.loc[0, "a"] = later.loc[0, "b"] = 99
    assert np.isnan(like(csv(first), csv(later)).cases[0][0, 0])
    first.loc[:4, "a"] = later.loc[0, "a"] = -9999
    assert like(csv(first), csv(later), missing=[]).cases[0][0, 0] == -9999


def test_a_corrected_dialect_gives_way_to_a_file_that_is_written_otherwise(like):
    first = "u;v;w;x;y\n" + csv(table(), sep=";", decimal=",")
    expected = table()[["a", "b", "c"]].to_numpy()[:20].T
    for later in (first, csv(table()), csv(table(), sep=";", decimal=",")):
        assert np.array_equal(like(first, later, header=2, decimal=",").cases[0], expected)


def test_an_open_question_has_the_earlier_answer(like, tmp_path):
    later = "day,a\n" + "".join(f"{n:02}/01/2024,{n % 3}.5\n" for n in range(1, 11))
    assert str(like(later + "13/01/2024,1.5\n", later).step) == "1 day"
    with pytest.raises(Ambiguous):
        calo.load(tmp_path / "later.csv")


def test_cases_in_rows_need_neither_their_label_nor_the_archives_name(tmp_path):
    series = np.random.default_rng(0).normal(size=(8, 30)).cumsum(axis=1)
    np.savetxt(tmp_path / "a_TRAIN.txt", np.c_[np.arange(8) % 2, series])
    np.savetxt(tmp_path / "new.txt", series)
    first = calo.load(tmp_path / "a_TRAIN.txt")
    later = calo.load(tmp_path / "new.txt", like=first.reading.precedent(first.channels))
    assert np.array_equal(later.cases, first.cases) and later.labels is None


def test_each_time_point_knows_its_rows():
    frame = table(["p"], 6).iloc[[5, 4, 3, 1, 0]]
    assert calo.load(frame).rows[0].tolist() == [[5, 4, 3, 2, 1]] * 2
    assert calo.load(frame, resample=2).rows[0].tolist() == [[4, 3, 1], [5, 3, 2]]
    long_form = table(["p"], 6).drop(columns="pump").melt("time", var_name="tag")
    assert calo.load(long_form, period=(0.4, None)).rows[0].tolist() == [[5, 6], [17, 18]]


def test_a_whole_number_is_one_class_with_or_without_its_point():
    labels = np.array(["1.0", "1", "01", "2.0", "1.10", "1.1", ""])
    assert unified(labels).tolist() == ["1", "1", "01", "2.0", "1.10", "1.1", ""]
    assert unified(np.array([1.0, np.nan, 3.0]), [1, 2]).tolist() == ["1", "", "3.0"]
    assert unified(np.array(["1", "1.0"]), ["1", "1.0"]).tolist() == ["1", "1.0"]
