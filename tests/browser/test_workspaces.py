"""Nothing is lost between tabs, servers and readings, and nothing is deleted unasked."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import calo_core as calo
from calo_core.runs import jobs
from calo_core.runs.saved import save_run, saved_runs
from calo_core.runs.workspace import Workspace
from tests.browser.driver import Server, Tab
from tests.planted import planted_csv
from tests.released.stored import FOLDER, RUNS


def press(tab, name, role="button"):
    tab.page.get_by_role(role, name=name, exact=True).click()
    return tab.settle()


def row_of(tab, name):
    return tab.page.get_by_test_id("stHorizontalBlock").filter(has_text=name).last


def test_a_new_server_takes_up_the_work_and_each_upload_keeps_its_reading(browser, tmp_path):
    values = np.random.default_rng(0).normal(size=(60, 3))
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame(values, columns=list("abc")).to_excel(book, sheet_name="Long", index=False)
        pd.DataFrame(values[:40, :2], columns=list("xy")).to_excel(
            book, sheet_name="Short", index=False
        )
    with Server(tmp_path) as server:
        tab = Tab(browser, server.address).go("data").upload(tmp_path / "book.xlsx")
        detail = tab.page.locator(".calo-detail").first
        expect(detail).to_contain_text("3 channels over 60")
        press(tab, "Prepare", "tab").page.get_by_role("textbox", name="Resample to").fill("2")
        press(press(tab, "Apply"), "Check the reading", "tab").choose("Sheet", "Short")
        press(tab, "Read it this way")
        expect(detail).to_contain_text("2 channels over 20")
        assert tab.faults() == []
        first = tab.leave()

    with Server(tmp_path) as server:
        first.address = server.address
        first.go("data", fresh=False)
        second = Tab(browser, server.address).go("data", fresh=False)
        detail = second.page.locator(".calo-detail").first
        expect(detail).to_contain_text("2 channels over 20")
        second.upload(planted_csv(tmp_path))
        expect(second.headline).to_have_text("river")
        expect(first.refresh().headline).to_have_text("book")

        row = row_of(press(second, "Uploads", "tab"), "book.xlsx")
        expect(row).to_contain_text("sheet Short")
        row.get_by_role("button", name="Open").click()
        expect(detail).to_contain_text("2 channels over 20")

        press(second.settle(), "Check the reading", "tab")
        second.page.get_by_test_id("stSelectbox").filter(has_text="Sheet").get_by_role(
            "button", name="Clear"
        ).click()
        press(second, "Read it this way")
        expect(detail).to_contain_text("3 channels over 30")
        for tab in (first, second):
            assert tab.faults() == []
            tab.page.context.close()


def test_preparing_keeps_the_method_the_lag_and_the_reports_ticks(open_tab):
    tab = open_tab("report")
    page = tab.page
    tab.page.get_by_role("button", name="Settings").click()
    press(tab, "Granger (VAR)", "radio")
    lag = page.get_by_role("spinbutton", name="Maximum lag")
    lag.fill("3")
    lag.press("Enter")
    tab.settle().page.keyboard.press("Escape")
    page.get_by_test_id("stCheckbox").first.locator("label").click()

    press(tab.settle().switch_to("Data"), "Prepare", "tab")
    page.get_by_role("textbox", name="Resample to").fill("2 h")
    press(tab, "Apply").switch_to("Report")
    expect(page.get_by_role("checkbox").first).to_be_checked()
    expect(page.get_by_test_id("stCode")).to_contain_text("resample='2 h'")
    expect(page.get_by_test_id("stCode")).to_contain_text("method='var', max_lag=3")


def test_delete_takes_the_run_that_it_names_and_no_other(open_tab, server, monkeypatch):
    monkeypatch.setenv("CALO_HOME", str(server.home))
    run = calo.load_run(FOLDER / "home" / "runs" / RUNS["default"]["id"], device="cpu")
    source = replace(run.record.source, digest=calo.load("BasicMotions").digest)

    def trained(days):
        created = run.record.created + timedelta(days)
        return save_run(replace(run, record=replace(run.record, source=source, created=created)))

    older, named = trained(1), trained(2)
    tab = open_tab("data").choose("Or open an example", "BasicMotions").switch_to("Train")
    press(tab, "Saved runs", "tab").page.get_by_role("button", name="Delete this run").click()
    confirm = tab.page.get_by_role("button", name="Delete for good")
    expect(confirm).to_be_visible()
    newer = trained(3)  # as another tab would
    confirm.dblclick(delay=120)
    expect(confirm).to_be_hidden()
    tab.settle()
    assert {older, named, newer} & set(saved_runs()) == {older, newer}


def test_an_earlier_servers_failed_training_is_named_until_dismissed(open_tab, server, monkeypatch):
    monkeypatch.setenv("CALO_HOME", str(server.home))
    job = jobs.start(calo.load, "absent.csv")
    job.wait()
    left = Workspace(source="BasicMotions", jobs={"train": job.id})
    left.save()
    tab = open_tab(f"train?w={left.id}")
    expect(tab.page.get_by_test_id("stAlert")).to_contain_text("absent.csv")
    expect(press(tab, "Dismiss").page.get_by_test_id("stAlert")).to_have_count(0)
