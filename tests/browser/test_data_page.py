import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from scipy.io import savemat

from tests.instruments import WRITERS, write_edf

NAMES = ["1", "01", "T<5 & µ", "<b>x</b>", "=SUM(A1)", "cost_$_a_$", "![i](y.png) :red[r]"]


def test_upload_question_correction_refresh_and_a_bad_file(open_tab, server, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 7)).round(2), columns=NAMES)
    table[NAMES[-1]] = 1.5
    table.insert(0, "date", [f"{day:02}/01/2024" for day in range(1, 13)])
    table.to_csv(tmp_path / "odd.csv", index=False)
    (tmp_path / "letter.csv").write_text("Dear reader,\nthis is no table.\n")
    tab = open_tab("data")
    page, detail = tab.page, tab.page.locator(".calo-detail").first

    tab.upload(tmp_path / "odd.csv")
    expect(page.get_by_test_id("stAlert")).to_contain_text("In which order")
    expect(tab.headline).to_have_text("River catchment")
    page.get_by_role("button", name="day first").click()
    expect(detail).to_contain_text("7 channels over 12 steps of 1 day")

    labels = page.locator(".st-key-figure-series .annotation-text")
    expect(labels).to_contain_text(["Channel 1", "Channel 01", *NAMES[2:-1], ":red[r]"])
    expect(page.locator(".calo-notes").last).to_contain_text(f"{NAMES[-1]} is constant")
    exported = pd.read_csv(io.BytesIO(tab.settle().export("series", "CSV")))
    assert list(exported)[1:] == [name.replace("=", "'=") for name in NAMES]
    np.testing.assert_array_equal(exported.iloc[:, 1:], table[NAMES])

    page.get_by_role("tab", name="Check the reading").click()
    tab.settle().choose("Order of dates", "month first")
    page.get_by_role("button", name="Read it this way").click()
    expect(detail).to_contain_text("steps of 1 month")

    tab.refresh().upload(tmp_path / "letter.csv")
    expect(page.get_by_test_id("stAlert")).to_contain_text("letter.csv has no rows of numbers")
    expect(tab.headline).to_have_text("odd")
    expect(detail).to_contain_text("steps of 1 month")

    page.get_by_role("tab", name="Uploads").click()
    row = tab.settle().page.get_by_test_id("stHorizontalBlock").filter(has_text="odd.csv").last
    row.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("odd.csv will be gone")).to_be_visible()
    before = set(server.home.glob("uploads/*/*/*"))
    page.get_by_role("button", name="Delete for good").dblclick(delay=120)
    expect(tab.headline).to_have_text("River catchment")
    tab.settle()
    gone = before - set(server.home.glob("uploads/*/*/*"))
    assert [path.name for path in gone] == ["odd.csv"]


def test_dragging_over_a_long_series_shows_its_detail(open_tab, tmp_path):
    times = pd.date_range("2024", periods=20_000, freq="min")
    table = pd.DataFrame({"time": times, "level": np.random.default_rng(0).normal(size=20_000)})
    table.to_parquet(tmp_path / "long.parquet")
    tab = open_tab("data").upload(tmp_path / "long.parquet")
    expect(tab.page.get_by_text("20,000 steps, thinned")).to_be_visible()
    area = tab.settle().page.locator(".nsewdrag").first.bounding_box()
    tab.page.mouse.move(area["x"] + 0.5 * area["width"], area["y"] + 40)
    tab.page.mouse.down()
    tab.page.mouse.move(area["x"] + 0.6 * area["width"], area["y"] + 50, steps=4)
    tab.page.mouse.up()
    expect(tab.page.get_by_role("button", name="Zoom out")).to_be_visible()
    tab.settle().page.wait_for_selector(".js-line")
    first, last = tab.page.evaluate("document.querySelector('.js-plotly-plot').layout.xaxis.range")
    shown = times.searchsorted(
        pd.to_datetime([first, last], unit=None if isinstance(first, str) else "ms")
    )
    np.testing.assert_allclose(shown, [10_000, 12_000], atol=100)
    tab.page.mouse.dblclick(area["x"] + 100, area["y"] + 40)
    expect(tab.page.get_by_text("20,000 steps, thinned")).to_be_visible()


def test_each_instruments_format_goes_from_upload_to_a_graph(open_tab, tmp_path):
    pump, noise = np.random.default_rng(0).normal(size=(2, 300))
    tab = open_tab("data")
    for write, name in {write: name for name, write in WRITERS.items()}.items():
        path = tmp_path / f"{name.replace('.', '_')}{Path(name).suffix}"
        write(path, np.array([pump, np.roll(pump, 3) + noise / 3]).round(3))
        tab.upload(path)
        expect(tab.headline).to_have_text(path.stem)
        tab.switch_to("Causal graph")
        expect(tab.headline).to_contain_text(re.compile("(ump|0) drives .*(300 ms|3 steps)"))
        tab.switch_to("Data")
        expect(tab.headline).to_have_text(path.stem)


def test_choosing_an_encoding_a_variable_and_trials(open_tab, tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 200)).round(2)
    pd.DataFrame(values.T, columns=["気温", "湿度"]).to_csv(tmp_path / "j.csv", encoding="cp932")
    savemat(tmp_path / "two.mat", {"raw": values, "clean": values[:, :150]})
    write_edf(tmp_path / "eeg.edf", values, marks=[(n, None, "ab"[n % 2]) for n in range(1, 19)])
    tab = open_tab("data").upload(tmp_path / "j.csv")
    page, detail = tab.page, tab.page.locator(".calo-detail").first

    tab.settle().choose("Which of these reads right?", "Japanese: ,気温,湿度")
    expect(page.locator(".st-key-figure-series .annotation-text")).to_contain_text(["気温", "湿度"])

    tab.settle().upload(tmp_path / "two.mat")
    page.get_by_role("button", name="clean (2 × 150)").click()
    expect(detail).to_contain_text("2 channels over 150 steps")

    tab.settle().upload(tmp_path / "eeg.edf")
    expect(tab.headline).to_have_text("eeg")
    page.get_by_role("tab", name="Prepare").click()
    tab.settle().choose("Cut trials around the events in", "annotations")
    page.get_by_role("textbox", name="Time before").fill("200 ms")
    page.get_by_role("textbox", name="Time after").fill("1 s")
    page.get_by_role("button", name="Apply").click()
    expect(detail).to_contain_text("18 trials, each with 2 channels over 12 steps")
    opened = page.get_by_role("tab", selected=True)
    expect(opened).to_have_text("Prepare")  # though Classes now stands before it
    tab.settle().page.get_by_role("button", name="Undo all").click()
    expect(page.get_by_role("tab", name="Classes")).to_have_count(0)
    assert tab.settle() and opened.inner_text() == "Prepare"
