"""New files get the right class under the right name, or no class and the reason."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import calo_core as calo
from calo_core.data.dataset import Dataset
from calo_core.data.spreadsheets import csv_bytes
from calo_core.evaluate.predictions import predictions_summary
from calo_core.evaluate.preparing import describe, for_prediction
from calo_core.evaluate.ranges import Ranges
from calo_core.evaluate.record import Settings
from calo_core.evaluate.run import train_and_test
from calo_core.explain.casebook import open_casebook
from tests.labelled import CHANNELS, bumps, fleet, stream

QUICK = Settings(epochs=2, device="cpu", folds=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(folder):
    return train_and_test(calo.load(saved(fleet(bumps()), folder / "fleet.csv")), QUICK)


@pytest.fixture(scope="module")
def windowed(folder):
    return train_and_test(calo.load(saved(stream(6), folder / "stream.csv")), QUICK)


@settings(max_examples=25, phases=[Phase.generate])
@given(
    columns=st.permutations(["pump", "time", *CHANNELS]),
    ids=st.lists(st.integers(0, 999), min_size=8, max_size=8, unique=True),
    spelling=st.sampled_from(["{}", "{:04}", "P-{}"]),
    order=st.sampled_from(["as it is", "reversed", "by time", "shuffled"]),
    seed=st.integers(0, 99),
)
def test_each_id_keeps_its_class_in_any_order(run, folder, columns, ids, spelling, order, seed):
    new, ids = bumps(8, seed=1), [spelling.format(id) for id in ids]
    frame = fleet(new, ids)[columns]
    if order != "as it is":
        frame = frame[::-1] if order == "reversed" else frame.sample(frac=1, random_state=seed)
    if order == "by time":
        frame = frame.sort_values("time", kind="stable")
    path = saved(frame, folder / "new.csv")
    for table in (run.predict(path), run.predict(calo.load(path)), run.predict(frame)):
        table = table.set_index("case").loc[ids]
        assert table["predicted"].tolist() == new.labels.tolist()
        expected = run.model.probabilities(new.cases).max(axis=1)
        assert table["confidence"].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_a_run_without_a_precedent_still_finds_the_ids(run, tmp_path):
    old = replace(run, record=replace(run.record, source=replace(run.record.source, reading=None)))
    path = saved(fleet(bumps(3), [9, 4, 6])[["z", "y", "time", "x", "pump"]], tmp_path / "new.csv")
    assert old.predict(calo.load(path))["case"].tolist() == ["9", "4", "6"]


def test_a_misread_table_that_cannot_be_read_again_is_refused(run, tmp_path):
    frame = fleet(bumps(3))[["z", "y", "time", "x", "pump"]]
    for data in (calo.load(frame), calo.load(saved(frame, tmp_path / "a.csv")).select(cases=[0])):
        with pytest.raises(calo.CaloError, match=r"pump told the cases apart.*run\.read"):
            run.predict(data)


def test_corrections_are_repeated(tmp_path):
    first, new = fleet(bumps()), fleet(bumps(4, seed=1))
    first.loc[5, "x"] = new.loc[5, "x"] = 7
    run = train_and_test(calo.load(saved(first, tmp_path / "a.csv"), missing=[7]), QUICK)
    assert np.isnan(run.prepare(calo.load(saved(new, tmp_path / "b.csv"))).cases[0][0, 5])
    assert run.record.source.is_of(run.read(tmp_path / "a.csv"))


def test_words_keep_their_codes_and_a_new_one_is_a_reason():
    first = fleet(bumps(8)).assign(valve=np.tile(["half", "open", "wide"], 64))
    run = train_and_test(calo.load(first), QUICK)
    new = fleet(bumps(2)).assign(valve=np.repeat(["wide", "ajar"], 24))
    assert set(run.prepare(run.read(new)).cases[0][3]) == {2}
    reason = "valve is “ajar”, which it never was in training."
    assert run.predict(new)["reason"][1] == reason and run.predict(first)["reason"].eq("").all()
    for changed, message in (({"x": "fault"}, "x holds words"), ({"valve": 1}, "holds numbers")):
        with pytest.raises(calo.CaloError, match=message):
            run.predict(new.assign(**changed))


def test_every_window_is_predicted_with_or_without_a_label(windowed, tmp_path):
    frame = stream(2, seed=1)
    expected = windowed.predict(frame.drop(columns="activity"))
    frame.loc[80:, "activity"] = ""
    path = saved(frame, tmp_path / "part.csv")
    for data in (path, calo.load(path), calo.load(path, window=20, stride=10)):
        table = windowed.predict(data)
        assert table["predicted"].equals(expected["predicted"]) and len(table) == 15
        assert table["true"].tolist() == ["calm"] * 3 + ["wild"] * 4 + [""] * 8
    assert "Of the 7 with both a class and a label in the file, 7" in predictions_summary(table)


def test_the_unlabelled_part_of_the_training_file_is_predicted_too():
    frame = stream(7)
    frame.loc[480:, "activity"] = ""
    data = calo.load(frame)
    run = train_and_test(data, QUICK)
    assert run.predict(data)["last_row"].max() == 560
    assert run.prepare(data).labels[run.results.test].tolist() == run.results.truth


@pytest.mark.parametrize("way", [1, -1])
def test_a_window_says_where_it_is_in_the_file(windowed, way):
    frame = stream(3, seed=1).drop(index=[*range(28, 33), *range(100, 150), *range(157, 200)])
    frame = frame[::way].reset_index(drop=True)
    table = windowed.predict(frame)
    for window in table.itertuples():
        inside = frame.index[frame["timestamp"].between(window.start, window.end)] + 1
        assert (inside.min(), inside.max()) == (window.first_row, window.last_row)
    seconds = (table["start"] - frame["timestamp"].min()).dt.seconds
    assert seconds.tolist() == [0, 10, 20, 33, 40, 50, 60, 70, 80, 150, 200, 210, 220]
    assert table["reason"][9] == "It has 7 steps in a row, and a window needs 20."
    assert table["predicted"].isna().tolist() == (seconds == 150).tolist()


def test_a_resampled_window_spans_the_files_own_rows():
    run = train_and_test(calo.load(stream(6), resample=2), QUICK)
    table = run.predict(stream(1, seed=1))
    assert table[["first_row", "last_row"]][:2].to_numpy().tolist() == [[1, 20], [11, 30]]


def test_labels_with_and_without_a_point_are_one_class():
    data = replace(bumps(), labels=np.array(["1", "2", "1.0", "2.0"] * 10))
    run = train_and_test(data, QUICK)
    assert run.record.classes == ["1", "2"] and run.results.scores.accuracy == 1
    table = run.predict(replace(bumps(4, seed=1), labels=np.array([1.0, 2.0] * 2)))
    assert table["true"].equals(table["predicted"])
    assert predictions_summary(table).endswith("100.0% agree with the file's labels.")


def spoiled():
    data = bumps(7, seed=1)
    data.cases[0][1] = np.nan
    data.cases[1][:] = np.nan
    data.cases[2][2] *= 1000
    data.cases[3][:] /= 1000
    data.cases[4][0, 2:] = np.nan
    data.cases[5][0, :6] = np.nan
    return data


@pytest.mark.parametrize("format", [1, 2, 3])
def test_a_case_unlike_any_in_training_gets_a_reason_and_no_class(run, format):
    starts = ["It has no values of y.", "It has no values."]
    if format == 3:
        starts += ["It is unlike every training case, most of all in z", "It varies far less"]
        starts += ["It has too few values of x"]
    else:
        starts += ["z reaches", "It varies", "It has only"]
        ranges = Ranges([-4, -7, -4], [4, 7, 4], [1, 1, 1], 0.5) if format == 2 else None
        record = replace(run.record, source=replace(run.record.source, ranges=ranges))
        run = replace(run, record=record, familiar=None)
    table = run.predict(spoiled())
    refused = [0, 1, 2, 3, 4] if format > 1 else [0, 1, 2, 4]
    assert all(table["reason"][case].startswith(starts[case]) for case in refused)
    assert table.loc[refused, ["predicted", "confidence", "p(up)"]].isna().all(axis=None)
    assert table["predicted"][5:].tolist() == ["down", "up"]
    assert f"{len(refused)} get no class" in predictions_summary(table)


def test_only_cases_with_a_class_are_explained(run):
    assert open_casebook(run, spoiled()).table.index.tolist() == [5, 6]
    with pytest.raises(calo.CaloError, match=r"No case of bumps gets an answer.*no values of y"):
        open_casebook(run, spoiled().select(cases=[0, 1]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_what_training_had_is_no_reason_and_whole_classes_stay_whole():
    data = replace(bumps(), labels=np.arange(40) % 2)
    for case in data.cases:
        case[2] = 5
    for case in data.cases[::3]:
        case[0] = np.nan
    run, new = train_and_test(data, QUICK), bumps(3, seed=1)
    new.cases[0][0], new.cases[1][2], new.cases[2][1] = np.nan, 1e6, np.nan
    table = run.predict(Dataset(new.cases, CHANNELS))[["case", "predicted"]]
    assert csv_bytes(table) == b"case,predicted\n1,0\n2,1\n3,\n"


@pytest.mark.parametrize(("trained", "new"), [(0.01, 0.05), (0.01, 1), (1, 0.5), (1, 4)])
@pytest.mark.parametrize("stated", [{}, {"step": "10 ms"}, {"resample": 2}])
def test_a_clock_of_plain_numbers_at_another_rate_is_refused(run, trained, new, stated):
    data = calo.load(fleet(bumps(4), step=trained), **stated)
    record = replace(run.record, source=describe(data, data))
    same, other = (calo.load(fleet(bumps(2), step=step)) for step in (trained, new))
    assert for_prediction(same, record).step == data.step
    with pytest.raises(calo.CaloError, match="but this run was trained on a row every"):
        for_prediction(other, record)


def test_an_empty_label_column_is_no_labels(run, tmp_path):
    table = run.predict(saved(fleet(bumps(2)).assign(label=pd.NA), tmp_path / "new.csv"))
    assert predictions_summary(table) == "2 cases, predicted: 1 as “up” and 1 as “down”."
