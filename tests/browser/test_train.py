import io

import pandas as pd
import psutil
from playwright.sync_api import expect

from tests.labelled import as_csv, bumps, heights


def test_train_refresh_midway_and_predict_with_the_saved_run(open_tab, server, tmp_path):
    runs_before = set(server.home.glob("runs/*/run.json"))
    tab = open_tab("data").upload(as_csv(bumps(), tmp_path / "bumps.csv"))
    page = tab.page
    expect(tab.headline).to_have_text("bumps")
    tab.switch_to("Train")
    page.get_by_role("button", name="Settings").click()
    epochs = page.get_by_role("spinbutton", name="Epochs")
    epochs.fill("40")
    epochs.press("Enter")
    tab.settle()
    page.keyboard.press("Escape")

    page.locator(".st-key-start-training button").click()
    expect(page.locator(".st-key-figure-curves-so-far")).to_contain_text("Validation")
    # Paused, so that it is still midway after the refresh on a machine of any speed.
    workers = psutil.Process(server.process.pid).children()
    for worker in workers:
        worker.suspend()
    try:
        tab.refresh().switch_to("Data").switch_to("Train")
        expect(tab.headline).to_have_text("Training CaLoNet")
        expect(page.locator(".st-key-start-training button")).to_be_disabled()
    finally:
        for worker in workers:
            worker.resume()
    expect(tab.headline).to_contain_text("40 of 40 test cases right")
    assert len(set(server.home.glob("runs/*/run.json")) - runs_before) == 1

    new = bumps(6, seed=1)
    page.get_by_role("tab", name="Predict").click()
    expect(page.get_by_text("Predict new cases")).to_be_visible()
    tab.upload(as_csv(new, tmp_path / "short.csv", ["z", "case", "x"]))
    expect(page.get_by_text("lacks the channel 'y'")).to_be_visible()
    tab.settle()
    tab.upload(as_csv(new, tmp_path / "new.csv", ["z", "y", "case", "x"]))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the predictions").click()
    assert pd.read_csv(download.value.path())["predicted"].tolist() == new.labels.tolist()
    assert b"down,down,20" in tab.export("confusion", "CSV")


def test_from_a_numeric_label_to_its_heatmap(open_tab, tmp_path):
    tab = open_tab("data").upload(as_csv(heights(130), tmp_path / "heights.csv"))
    expect(tab.headline).to_have_text("heights")
    expect(tab.page.get_by_role("combobox", name="Case")).to_have_value("Case c0 · label 8.36962")
    tab.switch_to("Train").page.locator(".st-key-start-training button").click()
    expect(tab.headline).to_contain_text("with a typical error of")
    assert tab.settle().clipped() == []
    tab.switch_to("Explain")
    expect(tab.headline).to_contain_text("is predicted at")
    maps = pd.read_csv(io.BytesIO(tab.settle().export("comparison", "CSV")))
    assert maps["channel"][maps["evidence"].abs().idxmax()] == "y"
