from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from calo_core.data.loading import load
from calo_core.evaluate.preparing import for_training
from calo_core.runs.uploads import upload_path
from calo_core.runs.workspace import Workspace

PAGE = Path(__file__).parents[2] / "pages" / "data.py"
STREAM = pd.DataFrame(
    {
        "time": pd.date_range("2024-01-01", periods=120, freq="min").delete(7),
        "x": np.sin(np.arange(119)),
        "flat": 1.5,
        "activity": np.repeat(["sit", "run"], [59, 60]),
    }
)


def opened(tab, source=None):
    workspace = Workspace(choices={"data.tab": tab})
    if isinstance(source, pd.DataFrame):
        source = [workspace.store("walk.csv", source.to_csv(index=False).encode())]
    workspace.source = source
    page = AppTest.from_file(PAGE, default_timeout=60)
    page.session_state.workspace = workspace
    return page.run(), workspace


def words(page):
    assert not page.exception
    return " ".join(element.proto.body for element in page.get("html"))


def labelled(elements, label):
    return next(element for element in elements if element.label == label)


@pytest.mark.parametrize(
    ("tab", "source", "element", "sentence"),
    [
        ("Series", None, "plotly_chart", "11 channels over 2,400 steps of 1 h"),
        ("Series", STREAM, "plotly_chart", "activity gives the label of each row"),
        ("Classes", "JapaneseVowels", "plotly_chart", "over 7 to 29 steps, in 9 classes"),
        ("Check the reading", STREAM, "dataframe", "Time comes from time, 1 min apart"),
        ("Health", STREAM, "plotly_chart", "flat is constant"),
        ("Health", None, "dataframe", "Nothing is wrong"),
        ("Catalogue", None, "dataframe", "UEA multivariate archive"),
    ],
)
def test_each_tab_shows_something(tab, source, element, sentence):
    page, _ = opened(tab, source)
    assert sentence in words(page)
    assert page.get(element) and not page.error


def test_preparation_is_applied_recorded_and_undone():
    page, workspace = opened("Prepare", STREAM)

    def press(label):
        labelled(page.button, label).click().run()
        workspace.choices["data.tab"] = "Prepare"  # AppTest forgets which tab is open.
        return words(page.run())

    labelled(page.number_input, "Cut into windows of").set_value(20)
    labelled(page.multiselect, "Channels").set_value(["x"])
    assert "6 windows, each with 1 channel" in press("Apply")
    assert workspace.options == {"channels": ["x"], "window": 20}

    labelled(page.text_input, "Resample to").set_value("often")
    assert "6 windows" in press("Apply") and "such as" in page.error[0].value
    assert "2 channels over 119" in press("Undo all")


def test_a_deleted_upload_gives_way_to_the_example():
    page, workspace = opened("Uploads", STREAM)
    path = upload_path(workspace.files[0])
    assert "River catchment" in words(labelled(page.button, "Delete for good").click().run())
    assert not path.exists()

    page, workspace = opened("Series", STREAM)
    upload_path(workspace.files[0]).unlink()
    assert "River catchment" in words(page.run()) and "deleted" in page.warning[0].value


def upload(page, name, cases):
    content = "@classLabel true a b\n@data\n" + "\n".join(cases)
    return page.file_uploader[0].set_value([(name, content.encode(), "text/plain")]).run()


HALVES = {"X_TRAIN.ts": ["1,2,4:a", "3,1,2:b", "2,2,5:a"], "X_TEST.ts": ["5,2,4:a", "0,1,7:b"]}


@pytest.mark.parametrize("order", [1, -1])
def test_the_halves_of_a_pair_are_joined_and_another_file_replaces_them(order):
    page, workspace = opened("Health")
    for name in list(HALVES)[::order]:
        upload(page, name, HALVES[name])
    assert "5 cases" in words(page) and "2 of the cases kept for testing" in words(page)

    for name in ("Y_TRAIN.ts", "X_TEST.ts", "X_TEST.ts"):
        upload(page, name, HALVES["X_TEST.ts"])
        assert [upload_path(one).name for one in workspace.source] == [name]


def test_a_half_that_does_not_match_can_be_opened_alone():
    page, _ = opened("Health")
    upload(page, "X_TRAIN.ts", HALVES["X_TRAIN.ts"])
    upload(page, "X_TEST.ts", ["1,2,4:0,3,1:a", "3,1,2:7,7,1:b"])
    assert "need the same channels" in page.error[0].value and "3 cases" in words(page)
    alone = next(button for button in page.button if button.label.endswith("alone"))
    assert "2 channels" in words(alone.click().run())


def test_a_stream_is_told_the_windows_that_train_cuts_until_it_has_its_own():
    table = pd.DataFrame({"x": np.sin(np.arange(2000)), "label": np.repeat(["a", "b"], 1000)})
    cut = for_training(load(table)).preparation
    page, workspace = opened("Health", table)
    assert f"{cut['window']} steps long and {cut['stride']} apart" in words(page)
    workspace.options = {"window": 50}
    assert "Train cuts" not in words(page.run())


def test_every_upload_of_every_tab_can_be_reached():
    for number in range(45):
        Workspace().store(f"{number}.csv", b"1,2")
    page, _ = opened("Uploads")
    assert "45 uploads" in words(page) and len(page.multiselect[0].options) == 45
    assert sum(button.label == "Open" for button in page.button) == 40
    page.session_state["uploads-2"] = 2
    assert sum(button.label == "Open" for button in page.run().button) == 5


def test_only_the_choices_that_lose_their_meaning_are_dropped():
    page, workspace = opened("Prepare", "BasicMotions")
    stays = {"graph.method": "var", "graph.channels": ["0", "1", "2"], "train.epochs": 3}
    workspace.choices |= stays | {"graph.case": 7, "run": "older"}

    def apply():
        labelled(page.button, "Apply").click().run()
        workspace.choices["data.tab"] = "Prepare"
        page.run()
        return {name: value for name, value in workspace.choices.items() if "data." not in name}

    labelled(page.text_input, "Resample to").set_value("2")
    assert apply() == stays | {"graph.case": 7}
    labelled(page.number_input, "Cut into windows of").set_value(20)
    assert apply() == stays


def test_all_corrections_can_be_cleared_and_the_preparation_stays():
    page, workspace = opened("Check the reading", STREAM)
    workspace.options = {"label": False, "header": 1, "channels": ["x"]}
    labelled(page.run().button, "Clear all corrections").click().run()
    assert workspace.options == {"channels": ["x"]}


def test_a_missing_value_marker_that_cannot_be_read_is_an_error():
    page, workspace = opened("Check the reading", STREAM)
    labelled(page.text_input, "Numbers that mean missing").set_value("-9x9")
    labelled(page.button, "Read it this way").click().run()
    assert "9x9" in page.error[0].value and workspace.options == {}


def test_a_preparation_that_no_longer_fits_is_given_up_only_when_asked_and_only_in_part():
    page, workspace = opened("Check the reading", STREAM)
    workspace.options = prepared = {"channels": ["x"], "resample": "2"}
    labelled(page.run().multiselect, "Time").set_value(["x"])
    labelled(page.button, "Read it this way").click().run()
    assert "does not fit" in page.warning[0].value and workspace.options == prepared
    next(button for button in page.button if "chosen channels" in button.label).click().run()
    assert workspace.options == {"time": ["x"], "resample": "2"}


def test_an_example_keeps_its_preparation():
    page, workspace = opened("Prepare")
    labelled(page.text_input, "Resample to").set_value("2 h")
    labelled(page.button, "Apply").click().run()
    for name in ("BasicMotions", "River catchment"):
        page.selectbox(key="data.example").select(name).run()
    assert workspace.options == {"resample": "2 h"}
