import re
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from calo_core.data.dataset import lag_text
from calo_core.runs.workspace import Workspace
from calo_core.ui.lags.controls import FIRST_SYSTEM

PAGE = str(Path(__file__).parents[2] / "pages" / "lags.py")
TABS = [
    "Delays",
    "Between channels",
    "Causation matrix",
    "Forecasts",
    "Three methods",
    "Against the truth",
]
RECIPE = {"variables": 3, "steps": 300, "delays": "switching", "strength": 1.0, "seed": 1}


def opened(workspace=None, **choices):
    if workspace is None:
        workspace = Workspace(source="Simulation", options={"simulation": RECIPE})
    workspace.choices = {f"lags.{name}": value for name, value in choices.items()}
    workspace.save()
    page = AppTest.from_file(PAGE, default_timeout=120)
    page.query_params["w"] = workspace.id
    page.run()
    assert not page.exception and not page.error
    return page


def words(page):
    return " ".join(element.proto.body for element in page.get("html"))


def uploaded(text):
    workspace = Workspace()
    workspace.source = [workspace.store("data.csv", text.encode())]
    return workspace


def table(values, header):
    return header + "\n" + "\n".join(",".join(f"{cell:.4f}" for cell in row) for row in values)


@pytest.mark.parametrize("method", ["sat", "sat-paper"])
def test_every_view_of_both_models_is_drawn(method):
    own = method == "sat"
    for tab, charts in zip(TABS, (0, 1, 2, own, 1, 2), strict=True):
        page = opened(method=method, tab=tab)
        assert len(page.get("plotly_chart")) == 2 + own + charts, tab
        assert ("no better than chance" in words(page)) != own


def test_a_simulation_is_scored_against_its_truth():
    page = opened(tab="Against the truth")
    assert "0 missed" in words(page)
    scores = page.dataframe[0].value.set_index("Method")
    assert list(scores.index) == ["SAT", "Transfer entropy", "VAR"]
    assert scores.AUROC["SAT"] == 1


def test_one_click_runs_the_papers_set_up():
    page = opened()
    next(button for button in page.button if "paper's set-up" in button.label).click().run()
    assert not page.exception
    assert "random delays" in words(page) and "ranks the true links with an AUROC" in words(page)
    assert "and VAR with 0." in words(page)
    shown = float(
        re.search(r"AUROC ([.\d]+)", page.session_state["figures"]["matrix-sat"][1].title)[1]
    )
    assert shown == pytest.approx(float(re.search(r"AUROC of ([.\d]+)", words(page))[1]), abs=0.07)


def test_every_caption_of_the_pages_own_switching_example_is_true():
    system = replace(FIRST_SYSTEM, delays="switching")
    page = opened(Workspace(source="Simulation", options={"simulation": asdict(system)}))
    assert "8 found, 0 missed, 0 false" in words(page) and "a delay that switches" in words(page)
    captions = page.dataframe[0].value.set_index(["source", "target"]).delay
    for pair, lags in zip(system.pairs.T, system.lags, strict=True):
        before, after = (lag_text(lag, None) for lag in lags[[0, -1]])
        caption = captions[tuple("abcde"[end] for end in pair)]
        when = "(?:around step (.+)|between step (.+) and step (.+))"
        around, first, last = re.fullmatch(
            f"The delay switches from {before} to {after} {when}", caption
        ).groups()
        assert int(first or around) - 12 <= 300 <= int(last or around) + 12


def test_the_top_lags_are_written_out():
    sentence = next(own.value for own in opened().markdown if "most att" in own.value)
    assert "the 3 lags with the most attention are" in sentence and "%" in sentence


def test_dated_data_are_shown_in_their_own_time():
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((200, 2)), columns=["x", "y"])
    frame["y"] += frame.x.shift(2, fill_value=0)
    frame.index = pd.date_range("2020-01-01", periods=200, freq="3h", name="time")
    workspace = uploaded(frame.to_csv())
    slider = next(own for own in opened(workspace).select_slider if own.label == "Time")
    assert slider.options[0] == "2020-01-01 03:00"
    page = opened(workspace, tab="Three methods")
    assert "give 1 of those the same lag" in words(page)
    assert page.dataframe[0].value.SAT[0] == "6 h"
    assert '["","6"]' in page.get("plotly_chart")[-1].proto.spec


def test_an_uploaded_truth_marks_links_found_and_missed():
    values = np.random.default_rng(0).standard_normal((200, 3))
    values[2:, 1] += values[:-2, 0]
    workspace = uploaded(table(values, "<b>x</b>,01,z"))
    assert "Upload the true links" in opened(workspace, tab=TABS[-1]).caption[-1].value
    truth = workspace.store("links.csv", b"cause,effect,lag\n<b>x</b>,01,2\n01,z,1\n")
    page = opened(workspace, truth=truth)
    assert "&lt;b&gt;x&lt;/b&gt; drives Channel 01 after 2 steps" in words(page)
    assert "1 found, 1 missed, 0 false" in words(page)


@pytest.mark.parametrize("tab", TABS)
def test_noise_with_a_window_of_one_still_shows_every_view(tab):
    workspace = uploaded(table(np.random.default_rng(0).standard_normal((60, 2)), "a,b"))
    page = opened(workspace, max_lag=1, tab=tab)
    assert "No channel is seen to drive another" in words(page)
