import io

import pandas as pd
from playwright.sync_api import expect

from calo_core.data.reactor import reactor_with_fault
from tests.questions.root_causes.plants import line


def drag(tab, start, end):
    """Over the first channel, between two shares of the recording."""
    box = tab.page.locator(".js-plotly-plot .nsewdrag").first.bounding_box()
    height = box["y"] + box["height"] / 2
    tab.page.mouse.move(box["x"] + start * box["width"], height)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + end * box["width"], height, steps=8)
    tab.page.mouse.up()


def test_from_the_example_to_a_report_of_its_cause(open_tab):
    tab = open_tab("root_causes")
    page = tab.page
    expect(tab.headline).to_have_text("Nothing in this recording stands out from normal running")
    page.get_by_role("button", name="Open an example with a fault").click()
    expect(tab.headline).to_contain_text("It began in Cooling valve at 2024-05-14 14:05")

    drag(tab.settle(), 0.05, 0.15)
    expect(tab.headline).to_contain_text("Nothing in the incident stands out from normal running")
    drag(tab.settle(), 0.2, 0.3)  # It holds the widest swing of normal running.
    expect(tab.headline).to_contain_text("It may have begun")
    drag(tab.settle(), 0.56, 0.66)
    expect(tab.headline).to_contain_text("It began in Cooling valve")
    tab.settle().choose("Symptom", "Reactor temperature")
    expect(tab.headline).to_contain_text("and reached Reactor temperature")
    sentence, detail = tab.headline.inner_text(), page.locator(".calo-detail").first.inner_text()
    tab.refresh()
    expect(page.locator(".calo-detail").first).to_have_text(detail)

    page.get_by_role("tab", name="Order of onset").click()
    order = pd.read_csv(io.BytesIO(tab.settle().export("onsets", "CSV")))
    assert order.channel[:3].tolist() == ["Cooling valve", "Coolant flow", "Jacket temperature"]
    page.get_by_role("tab", name="Spread").click()
    assert b"likeliest cause" in tab.settle().export("spread", "SVG")

    tab.switch_to("Report")
    page.get_by_text("Root causes", exact=True).last.click()
    expect(page.get_by_text(sentence)).to_be_visible()
    expect(page.get_by_test_id("stCode")).to_contain_text("symptom='Reactor temperature'")


def test_a_few_rows_in_a_second_file(open_tab, tmp_path):
    data = reactor_with_fault(seed=1)
    rows = pd.DataFrame(data.cases[0].T, columns=data.channels)
    rows[:800].to_csv(tmp_path / "normal.csv", index=False)
    rows[843:848].to_csv(tmp_path / "five rows.csv", index=False)
    tab = open_tab("data").upload(tmp_path / "normal.csv")
    expect(tab.headline).to_contain_text("normal")
    tab.settle().switch_to("Root causes")
    expect(tab.headline).to_contain_text("Nothing in this recording")
    tab.settle().page.get_by_role("button", name="Incident").click()
    tab.page.get_by_role("textbox", name="From").fill("yesterday")
    tab.page.get_by_role("button", name="Mark the incident").click()
    expect(tab.page.get_by_text("must be a number")).to_be_visible()
    tab.page.keyboard.press("Escape")

    tab.settle().page.get_by_role("button", name="Second file").click()
    tab.upload(tmp_path / "five rows.csv")
    expect(tab.headline).to_contain_text("Cooling valve at step 2")
    expect(tab.page.locator(".calo-detail").first).to_contain_text("5 steps of incident")
    expect(tab.page.locator(".calo-detail").first).to_contain_text("five rows.csv against normal")
    assert tab.settle().clipped() == []


def test_each_episode_of_a_log_can_be_chosen(open_tab, tmp_path):
    rows = line(1, 2400, [(1, "blank", 500, 700), (2, "step", 1600, 1750)])[0]
    rows.to_csv(tmp_path / "log.csv", index=False)
    tab = open_tab("data").upload(tmp_path / "log.csv")
    expect(tab.headline).to_contain_text("log")
    tab.settle().switch_to("Root causes")
    expect(tab.headline).to_contain_text("Another episode began in")
    for option, words in (("tag 2", "began in tag 2 at"), ("tag 1", "began in tag 1 (which went")):
        tab.settle().page.get_by_role("combobox", name="Episode").click()
        tab.page.get_by_role("option", name=option).click()
        expect(tab.headline).to_contain_text(f"It {words}")
    tab.refresh()
    expect(tab.headline).to_contain_text("It began in tag 1")
    tab.settle().page.get_by_role("tab", name="Episodes").click()
    assert tab.settle().clipped() == []
