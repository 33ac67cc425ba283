import io
import re

import pandas as pd
from playwright.sync_api import expect

from tests.browser.graph import LiveGraph


def test_from_the_simulator_to_an_exported_lag_figure(open_tab):
    tab = open_tab("lags")
    page = tab.page
    expect(tab.headline).to_have_text("Rain drives Soil moisture after 2 h")

    page.get_by_role("button", name="Simulate").click()
    page.get_by_role("radio", name="Switching").click()
    page.get_by_role("spinbutton", name="Channels").fill("3")
    page.get_by_role("button", name="Run the simulation").click()
    expect(page.locator(".calo-detail").first).to_contain_text("switching delays")
    expect(page.locator(".calo-detail").first).to_contain_text("0 missed")
    expect(page.get_by_text("The delay switches from").first).to_be_visible()
    links, headline = LiveGraph(page, "sat").links(), tab.headline.inner_text()

    assert all(" → " in label for label in links.values())

    tab.refresh()
    expect(tab.headline).to_have_text(headline)
    assert LiveGraph(page, "sat").links() == links

    delays = pd.read_csv(io.BytesIO(tab.export("delay", "CSV")))
    assert delays.true_delay.nunique() == 2
    assert (delays.delay == delays.true_delay).mean() > 0.93
    assert b"Lost when masked" in tab.export("lags", "SVG")

    tab.switch_to("Causal graph")
    follow = page.get_by_role("button", name="Follow it on the Lags page")
    expect(follow).to_be_visible()
    assert "delay moves" in LiveGraph(tab.settle().page).links().values()
    follow.click()
    expect(page.get_by_text("The delay switches from").first).to_be_visible()


def test_a_refused_simulation_stays_typed_and_the_papers_set_up_shows_its_ranking(open_tab):
    tab = open_tab("lags")
    page = tab.page
    page.get_by_role("button", name="Simulate").click()
    page.get_by_role("radio", name="Lorenz-96").click()
    page.get_by_role("spinbutton", name="Channels").fill("3")
    page.get_by_role("spinbutton", name="Steps").fill("777")
    page.get_by_role("button", name="Run the simulation").click()
    expect(page.get_by_text("Lorenz-96 needs at least 4").first).to_be_visible()
    expect(page.get_by_role("spinbutton", name="Steps")).to_have_value("777")

    page.get_by_role("button", name="Run the paper's set-up").click()
    expect(tab.headline).to_contain_text("ranks the true links with an AUROC")
    labels = LiveGraph(tab.settle().page, "sat").links().values()
    assert any(re.fullmatch(r"\d+–\d+ steps", label) for label in labels), "a missed link's lags"
