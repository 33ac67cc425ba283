"""Stating what one knows with clicks, the new kinds of link, and the hints of an empty graph."""

from pathlib import Path

from playwright.sync_api import expect

from tests.browser.graph import LiveGraph
from tests.browser.test_causal_graph import upload
from tests.planted import every_kind_table, planted_csv


def press(tab, name):
    tab.page.get_by_role("button", name=name).first.click()
    return tab.settle()


def test_facts_refit_the_graph_and_stay_with_the_upload(open_tab, tmp_path):
    tab, path = open_tab(), planted_csv(tmp_path, rows=1501)
    graph = upload(tab, path)
    graph.click_link(1, 2)
    expect(tab.page.locator(".st-key-evidence .calo-subhead")).to_have_text("flow → silt")
    places = graph.positions()
    press(tab, "It's the other way round")
    expect(tab.page.locator(".st-key-evidence .calo-subhead").first).to_have_text("silt → flow")
    assert ("flow", "silt") not in graph.links() and graph.links()["silt", "flow"] == ""
    expect(graph.root.locator(".legend")).to_contain_text("stated, not seen")
    assert graph.positions() == places

    graph.click_node(1)
    press(tab, "Nothing drives flow")
    expect(tab.headline).to_have_text("You stated that nothing drives flow")
    press(tab, "What you know (2)").page.get_by_role("tab", name="File").click()
    with tab.page.expect_download() as download:
        press(tab, "Save as CSV")
    saved = Path(download.value.path()).read_text()
    assert saved.splitlines()[1:] == ["forbidden,flow,silt,,", "input,flow,,,"]

    other = open_tab()
    press(other, "Open a file").upload(path)
    expect(other.page.get_by_text("You stated: flow can't drive silt; Nothing")).to_be_visible()
    press(press(other, "What you know (2)"), "Remove")
    expect(other.headline).to_have_text("flow drives silt after 5 h")
    other.page.get_by_role("tab", name="File").click()
    (tmp_path / "plan.csv").write_text("cause;effect\nRain;flow\n")
    expect(other.page.get_by_text("Load facts")).to_be_visible()
    other.page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(
        tmp_path / "plan.csv"
    )
    expect(other.headline).to_have_text("rain drives flow after 3 h")
    assert list(LiveGraph(other.refresh().page).links()) == [("rain", "flow")]


def test_lines_ghosts_and_echoes(open_tab, tmp_path):
    table = every_kind_table().eval("right = right + left / 4")  # clearly the strongest link
    table.to_csv(tmp_path / "kinds.csv", index=False)
    tab = open_tab()
    press(tab, "Open a file").upload(tmp_path / "kinds.csv")
    expect(tab.page.get_by_text("Something unmeasured moves s1")).to_be_visible()
    graph = LiveGraph(tab.settle().page)
    assert sum("unmeasured" in source for source, _ in graph.links()) == 5
    assert ("pump", "tank") not in graph.links()
    graph.root.get_by_text("Set aside (").click()
    assert any(tip.startswith("pump → tank") and "gauge" in tip for tip, _ in graph.tips())

    tab.settle()
    graph.click_link(0, 1)
    expect(tab.page.locator(".st-key-evidence .calo-subhead").first).to_have_text("left — right")
    press(tab, "right drives left")
    expect(tab.page.locator(".st-key-evidence .calo-subhead").first).to_have_text("right → left")
    expect(tab.headline).to_have_text("right drives left in the same step, given what you stated")
    assert graph.links()["right", "left"] == "<1 step"
    press(tab, "This can't be")
    expect(tab.page.get_by_text("right can't drive left").first).to_be_attached()
    assert not {("right", "left"), ("left", "right")} & graph.links().keys()


def test_an_empty_graph_offers_the_step_that_draws_its_links(open_tab, tmp_path):
    tab = open_tab()
    upload(tab, planted_csv(tmp_path, rows=1502))
    press(tab, "Settings").page.get_by_role("spinbutton", name="Maximum lag").fill("2")
    tab.page.keyboard.press("Enter")
    expect(tab.page.get_by_text("Why no links?")).to_be_visible()
    tab.page.get_by_role("heading", level=1).click()
    press(tab, "Search delays up to 25 h")
    expect(tab.headline).to_have_text("rain drives flow after 3 h")
