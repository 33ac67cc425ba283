import numpy as np
import pandas as pd
import pytest

import calo_core as calo
from calo_core.base.errors import CaloError
from calo_core.base.progress import silent
from calo_core.data.systems import random_network
from calo_core.evaluate.bench.entries import find_leads, read_entries
from calo_core.evaluate.bench.recipes import split_recipe


def write_system(folder, name, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    data = random_network(3, 300, seed)
    pd.DataFrame(data.cases[0].T, columns=data.channels).to_csv(folder / f"{name}.csv", index=False)
    truth = data.truth.set_axis(["cause", "effect", "lag"], axis=1)
    truth.to_csv(folder / f"{name}.truth.csv", index=False)
    return data


def write_pair(folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    head = "@problemName x\n@univariate false\n@classLabel true a b\n@data\n"
    for side in ("TRAIN", "TEST"):
        (folder / f"{name}_{side}.ts").write_text(f"{head}1,2,3:4,5,6:a\n3,2,1:6,5,4:b\n")


def names(sources):
    return [(entry.suite, entry.name) for entry in read_entries(find_leads(sources, {}), silent)]


def test_folders_are_searched_for_systems_in_the_order_of_their_numbers(tmp_path):
    made = write_system(tmp_path / "all" / "one", "run_2")
    for folder, name in (("one", "run_10"), ("two", "run_2"), (".hidden", "run_1")):
        write_system(tmp_path / "all" / folder, name, 1)
    assert names(tmp_path / "all") == [("one", "run_2"), ("one", "run_10"), ("two", "run_2")]
    table = calo.bench(tmp_path / "all", "var").table()
    assert table.loc["one/run_2", "var"] == calo.bench(made, "var").table().iloc[0, 0]


def test_a_shell_pattern_gives_each_set_once(tmp_path):
    write_system(tmp_path / "s", "a")
    write_pair(tmp_path / "s", "Moves")
    assert names(sorted((tmp_path / "s").iterdir())) == [("", "Moves"), ("s", "a")]


def test_an_archive_folder_gives_its_sets_without_their_variants(tmp_path):
    for folder, name in (("A", "A"), ("A", "A_eq"), ("A", "A_eq_nmv"), ("B", "B")):
        write_pair(tmp_path / "uea" / folder, name)
    for side in ("TRAIN", "TEST"):
        (tmp_path / "uea" / "B" / f"B_{side}.txt").write_text("another format")
    entries = read_entries(find_leads(tmp_path / "uea", {}), silent)
    assert [entry.name for entry in entries] == ["A", "B"]
    assert entries[1].data.splits.tolist() == ["train", "train", "test", "test"]


def test_the_methods_choose_among_both_kinds_of_set(tmp_path):
    write_system(tmp_path / "s", "a")
    write_pair(tmp_path / "s", "Moves")
    assert calo.bench(tmp_path / "s", "var").cells["data"].tolist() == ["a"]
    with pytest.raises(CaloError, match="both class labels and true links"):
        calo.bench(tmp_path / "s")


def test_a_set_that_cannot_be_read_fails_alone(tmp_path):
    for name in "abcd":
        write_system(tmp_path / "s", name)
    (tmp_path / "s" / "a.csv").write_text("")
    (tmp_path / "s" / "b.csv").unlink()
    (tmp_path / "s" / "c.truth.csv").write_text("cause,effect\nnobody,a\n")
    errors = calo.bench(tmp_path / "s", "var").cells["error"]
    assert "a.csv is empty" in errors[0] and "no file named b.csv" in errors[1]
    assert "no channel named 'nobody'" in errors[2]
    assert errors[3] == ""


def test_different_sets_of_one_name_stay_apart():
    first, second = random_network(3, 50, 0), random_network(3, 50, 1)
    assert names({"x": [first, second, first]}) == [("x", first.name), ("x", f"{first.name} (2)")]


def test_simulations_follow_their_recipe():
    leads = find_leads("simulated:variables=7,steps=60,count=2,seed=5", {})
    assert [lead.name for lead in leads] == ["variables=7,steps=60_5", "variables=7,steps=60_6"]
    first, second = (lead.read().cases[0] for lead in leads)
    assert first.shape == (7, 60) and not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("BasicMotion", "Did you mean 'BasicMotions'"),
        ("no/such/folder", "no file or folder"),
        ("simulated:kind=cubic", "kind must"),
        ("simulated:colour=red", "Each setting"),
        ("simulated:count=1000000", "at most"),
        ("Libras", "not on this machine"),
        (np.zeros((2, 2, 2)), "cannot be benchmarked"),
        ([], "no data set"),
    ],
)
def test_a_wrong_source_is_named(source, message):
    with pytest.raises(CaloError, match=message):
        calo.bench(source)


def test_recipes():
    keywords = {"max_lag": 3, "alpha": 0.01, "skip": ["trends", "seasons"], "estimator": None}
    typed = "te: max-lag=3, alpha=1e-2,skip=trends+seasons,estimator=None,"
    assert split_recipe(typed) == ("te", keywords)
