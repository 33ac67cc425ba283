"""What release 0.2.0 stored opens whole."""

import json
from pathlib import Path

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

import calo_core as calo
from calo_core.runs import saved, sources
from calo_core.runs.uploads import entries, given_name
from calo_core.runs.workspace import Workspace
from tests.released.stored import FILES, RELEASES, restore

FOLDER = RELEASES["0.2.0"]
PAGE = Path(__file__).parents[2] / "pages" / "causal_graph.py"
FIRST_TAB, SECOND_TAB, ON_AN_EXAMPLE = (f"00000000000000{end}" for end in ("a1", "a2", "e1"))


@pytest.fixture(autouse=True)
def released_home(calo_home):
    restore(calo_home, "0.2.0")


def shown(workspace):
    page = AppTest.from_file(PAGE, default_timeout=60)
    page.session_state.workspace = workspace
    assert not page.run().exception and not page.error
    return " ".join(element.proto.body for element in page.get("html"))


def test_a_run_predicts_as_it_did_and_knows_its_data():
    (then,) = json.loads((FOLDER / "runs.json").read_text("utf-8")).values()
    assert saved.import_run("run.zip", saved.zipped_run(then["id"])) == then["id"]
    run, expected = calo.load_run(then["id"], device="cpu"), pd.DataFrame(then["predictions"])
    found = run.predict(FILES / then["new"])
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-4)
    assert run.record.source.is_of(calo.load(FILES / then["trained_on"]))
    assert run.results.scores.accuracy == then["accuracy"]


def test_an_upload_keeps_its_name_its_reading_and_its_facts():
    (entry,) = entries()
    assert given_name(entry.uploads[0]) == "field: north.csv"
    assert entry.options == {"missing": ["-7.77"], "resample": "2 h"}
    fresh = Workspace(source=entry.uploads, options=entry.options)
    assert "You stated: Nothing drives well." in shown(fresh)


def test_a_workspace_keeps_its_choices_and_the_fact_that_another_tab_overwrote():
    first = Workspace.open(FIRST_TAB)
    assert first.options == {"missing": ["-7.77"], "resample": "2 h"}
    assert (first.choices["graph.focus"], first.choices["graph.max_lag"]) == ("rain", 3)
    for opened in (first, Workspace.open(SECOND_TAB)):
        assert "You stated: Nothing drives well; Nothing drives rain." in shown(opened)


def test_a_fact_that_is_taken_back_does_not_return_with_its_workspace():
    sources.change_knowledge(Workspace.open(FIRST_TAB).source, lambda facts: {})
    assert "You stated" not in shown(Workspace.open(FIRST_TAB))


def test_an_example_keeps_its_preparation_and_its_facts_as_they_counted():
    words = shown(Workspace.open(ON_AN_EXAMPLE))
    assert "Nothing drives Rain; Links run only in this order: Rain, then Town flow, then" in words
    assert sources.last_reading("River catchment") == {"resample": "2 h"}


def test_a_knowledge_file_gives_every_kind_of_fact():
    assert calo.Knowledge.read(FOLDER / "knowledge.csv") == calo.Knowledge(
        forbidden=[("well", "soil")],
        required=[("rain", "soil")],
        inputs=["rain"],
        order=[["rain"], ["soil", "well"]],
        possible=[("rain", "soil"), ("soil", "well")],
        when=[("month", 12, 3), ("rain", None, 2.5), ("gate", "open")],
        transforms={"well": "log", "soil": "change"},
    )
