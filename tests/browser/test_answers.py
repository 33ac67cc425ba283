"""From a file to how much, and to at which rhythm."""

import html
import io
import re
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.api as sm
from playwright.sync_api import expect

from tests.browser.graph import LiveGraph
from tests.browser.test_causal_graph import upload
from tests.planted import planted_csv, rhythmic_trials


def exported(tab, key):
    return pd.read_csv(io.BytesIO(tab.export(key, "CSV")))


def reported(tab, section):
    """The report's text with that section, and the variables that its code leaves."""
    tab.switch_to("Report").page.get_by_text(section, exact=True).last.click()
    expect(tab.page.get_by_text(f"{section} · ")).to_be_visible()
    with tab.settle().page.expect_download() as download:
        tab.page.get_by_role("button", name="Download the report").click()
    page, variables = html.unescape(Path(download.value.path()).read_text("utf-8")), {}
    exec(re.search(r'<pre id="code">(.*?)</pre>', page, re.S)[1], variables)
    return page, variables


def test_from_a_click_to_a_lasting_push_and_its_report(open_tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tab = open_tab()
    upload(tab, planted_csv(tmp_path)).click_link(1, 2)
    evidence = tab.page.locator(".st-key-evidence")
    expect(evidence).to_contain_text(re.compile(r"rise of 1 in flow lowers silt by 0\.\d+ \("))
    assert len(exported(tab.settle(), "spectrum")) == 256

    finding = tab.switch_to("Effects").headline
    expect(finding).to_contain_text(re.compile(r"in rain raises flow by .*, most after 3 h"))
    tab.page.get_by_role("spinbutton", name="By").fill("-10")
    tab.page.keyboard.press("Enter")
    tab.settle().page.get_by_text("Lasting", exact=True).click()
    tab.settle().choose("Look at", "silt")
    expect(finding).to_contain_text("A lasting fall of 10 in rain raises silt by")
    sentence, last = (
        finding.inner_text(),
        exported(tab, "responses").query("target == 'silt'").iloc[-1],
    )
    assert last.low < 3.6 < last.high and f"after {last.delay}" in sentence
    assert set(exported(tab, "paths")["path"]) - {"loops and other paths"} == {"through flow"}
    assert tab.export("responses", "PNG").startswith(b"\x89PNG") and tab.clipped() == []
    tab.page.get_by_role("radio", name="Variation").click()
    tab.settle().choose("Of", "silt")
    assert exported(tab, "shares")["share"].sum() == pytest.approx(1)
    assert len(exported(tab, "forecasts")) == 300

    page, variables = reported(tab.refresh(), "What if")
    assert sentence in page
    assert variables["effects"].effect[2, -1] == pytest.approx(last.effect)


def test_an_economist_gets_responses_without_leaving_the_page(open_tab, tmp_path):
    sm.datasets.macrodata.load_pandas().data.to_csv(tmp_path / "macro.csv", index=False)
    tab = open_tab()
    upload(tab, tmp_path / "macro.csv", re.compile("real|infl|unemp|cpi|tbilrate"))
    finding = tab.switch_to("Effects").headline
    expect(finding).to_contain_text("A rise of")
    tab.page.get_by_role("button", name="Settings").click()
    tab.page.get_by_role("radio", name="Granger (VAR)").click()
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_text("It reaches 11 other channels")).to_be_visible()
    push = tab.settle().page.get_by_role("combobox", name="Push")
    push.scroll_into_view_if_needed()  # scrolling closes an open list
    tab.settle()
    push.fill("tbilrate")
    push.press("Enter")
    expect(finding).to_contain_text("in tbilrate")
    responses = exported(tab.settle(), "responses").query("target == 'unemp' and step == 4")
    assert responses["delay"].item() == "4 quarters"
    assert responses["low"].item() < responses["effect"].item() < responses["high"].item()


def test_from_a_band_to_the_classes_that_differ_in_it(open_tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rhythmic_trials().to_csv("eeg.csv", index=False)
    tab = open_tab()
    upload(tab, tmp_path / "eeg.csv", re.compile("O1 drives Pz"))
    places = LiveGraph(tab.page).positions()
    tab.page.get_by_role("button", name="Frequency").click()
    tab.page.get_by_role("radio", name="Own range").click()
    finding, graph = tab.settle().headline, LiveGraph(tab.page, "band")
    assert tab.page.locator(".network").count() == 1
    assert set(graph.links()) == {("O1", "Pz"), ("C3", "Fz")}
    expect(finding).to_contain_text("strongest of 2 links at 0 to 64 Hz")
    tab.page.get_by_role("slider", name="Frequencies").last.press("PageDown")
    expect(finding).not_to_contain_text("at 0 to 64 Hz")
    for band, link in (("Beta", ("C3", "Fz")), ("Alpha", ("O1", "Pz"))):
        tab.settle().page.get_by_role("radio", name=band).click()
        expect(finding).to_contain_text(
            f"{' → '.join(link)} is the only link in the {band.lower()}"
        )
        tab.settle()
        assert list(graph.links()) == [link] and graph.positions() == places
    tab.page.keyboard.press("Escape")
    assert exported(tab.settle(), "band")[["source", "target"]].to_numpy().tolist() == [[*link]]
    assert set(exported(tab, "spectra")["frequency_unit"]) == {"Hz"}
    tab.page.get_by_role("tab", name="Changes").click()
    expect(
        tab.page.get_by_text("1 link differs between closed and open in the alpha")
    ).to_be_visible()
    assert exported(tab.settle(), "contrast").query("differs")["source"].tolist() == ["O1"]

    page, variables = reported(tab, "Frequency")
    assert (
        "O1 → Pz is the only link in the alpha band (8 to 13 Hz)" in page
        and len(variables["spectra"].pairs) == 2
    )


def test_from_a_date_to_what_it_did_and_on_to_a_scenario(open_tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.read_csv(planted_csv(tmp_path, rows=600))
    table.loc[480:, "wind"] += 3
    table.to_csv("river.csv", index=False)
    tab = open_tab(size=(1280, 720))
    upload(tab, tmp_path / "river.csv")
    tab.switch_to("Effects").page.get_by_role("radio", name="What a change did").click()
    expect(tab.headline).to_have_text("No change has been named")
    tab.settle().choose("Outcome", "wind").page.get_by_role("textbox", name="From").fill(
        "2024-01-21"
    )
    tab.page.keyboard.press("Enter")
    expect(tab.headline).to_contain_text(
        re.compile(r"wind was on average (2\.[789]|3\.[012]).* higher")
    )
    sentence, steps = tab.headline.inner_text(), exported(tab.settle(), "impact")[480:]
    assert (steps.actual - steps.expected).mean() == pytest.approx(3, abs=0.3)

    tab.page.get_by_role("radio", name="Forecast", exact=True).click()
    tab.settle().choose("Set", "rain").page.keyboard.press("Escape")
    tab.page.get_by_role("textbox", name="To").fill("5")
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_text("rain is set to 5.")).to_be_visible()
    flow = exported(tab.settle(), "fans").query("channel == 'flow'").forecast
    assert flow.iloc[-1] == pytest.approx(6, abs=1)
    assert sentence in reported(tab, "What a change did")[0]
