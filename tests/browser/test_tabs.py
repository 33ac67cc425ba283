"""Tabs don't overwrite each other, and a tab outlasts its server."""

from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.browser.driver import Server, Tab
from tests.browser.test_workspaces import press, row_of
from tests.planted import planted_csv

MISSING = "Numbers that mean missing"
CONNECTION = "data-test-connection-state"


def rule_out(tab, source, target):
    tab.page.get_by_role("button", name="What you know").click()
    press(tab.choose("From", source).choose("To", target), "Rule it out")
    tab.page.get_by_role("heading", level=1).click()


def resample(tab, step):
    press(tab, "Prepare", "tab").page.get_by_role("textbox", name="Resample to").fill(step)
    return press(tab, "Apply")


def detail(tab):
    return tab.page.locator(".calo-detail").first


def test_facts_from_two_tabs_add_up_and_stay_with_an_example(open_tab):
    first, second = open_tab(), open_tab()
    rule_out(first, "Turbidity", "Rain")
    rule_out(second, "Town flow", "Rain")
    second.switch_to("Data").choose("Or open an example", "BasicMotions")
    second.choose("Or open an example", "River catchment").switch_to("Causal graph")
    for tab in (second, first.refresh()):
        stated = "You stated: Turbidity can't drive Rain; Town flow can't drive Rain."
        expect(tab.page.get_by_text(stated)).to_be_visible()


def test_apply_keeps_the_correction_of_another_tab(open_tab, tmp_path):
    path = planted_csv(tmp_path, rows=300)
    first, second = open_tab("data").upload(path), open_tab("data").upload(path)
    for tab in (first, second):
        expect(detail(tab)).to_contain_text("4 channels over 300")
    press(first.settle(), "Check the reading", "tab")
    first.page.get_by_role("textbox", name=MISSING).fill("-77")
    press(first, "Read it this way")
    expect(detail(resample(second.settle(), "2"))).to_contain_text("over 150")
    row = row_of(press(second, "Uploads", "tab"), "in use")
    expect(row).to_contain_text("corrected · prepared")

    press(press(second, "Use its changes"), "Check the reading", "tab")
    expect(second.page.get_by_role("textbox", name=MISSING)).to_have_value("-77")
    expect(detail(second)).to_contain_text("over 150")
    expect(detail(press(first.refresh(), "Use its changes"))).to_contain_text("over 150")


def test_an_encoding_and_an_answer_keep_the_preparation(open_tab, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["Höhe", "Maß"])
    table["day"] = [f"01/{month:02}/2020" for month in range(1, 13)]
    table.insert(0, "time", pd.date_range("2020", periods=12, freq="h"))
    table.to_csv(tmp_path / "levels.csv", index=False, encoding="cp1252")
    tab = open_tab("data").upload(tmp_path / "levels.csv")
    expect(detail(tab)).to_contain_text("over 12")
    resample(tab.settle(), "2").page.get_by_role("combobox", name="is encoded").click()
    tab.page.get_by_role("option").last.click()
    expect(detail(tab.settle())).to_contain_text("over 6")

    press(tab, "Check the reading", "tab").choose("Time", "day").page.keyboard.press("Escape")
    press(tab, "Read it this way").page.get_by_role("button", name="month first").click()
    expect(detail(tab)).to_contain_text("over 6 steps of 2 days")


def test_the_first_click_after_a_restart_counts(browser, tmp_path):
    with Server(tmp_path) as server:
        browsing = Tab(browser, server.address).go("data").upload(planted_csv(tmp_path, rows=300))
        expect(browsing.headline).to_have_text("river")
        tabs = [Tab(browser, server.address).go(p, fresh=False) for p in ("data", "", "report")]
        preparing, exporting, reporting = tabs
        press(preparing, "Prepare", "tab").page.get_by_role("textbox", name="Resample to").fill("2")
    for tab in (browsing, *tabs):
        expect(tab.page.get_by_test_id("stApp")).not_to_have_attribute(CONNECTION, "CONNECTED")

    def connected(tab):
        expect(tab.page.get_by_test_id("stApp")).to_have_attribute(CONNECTION, "CONNECTED")
        return tab

    with Server(tmp_path, port=server.port):
        press(connected(browsing), "Uploads", "tab")
        expect(browsing.page.get_by_text("1 upload,")).to_be_visible()
        expect(detail(press(connected(preparing), "Apply"))).to_contain_text("over 150")
        assert b"rain,flow" in connected(exporting).export("graph", "CSV")
        with connected(reporting).page.expect_download() as download:
            press(reporting, "Download the report")
        assert "rain drives flow" in Path(download.value.path()).read_text()
        browsing.upload(planted_csv(tmp_path, rows=280))
        expect(detail(browsing)).to_contain_text("over 280")
        for tab in (browsing, *tabs):
            assert tab.faults() == []
            tab.page.context.close()
