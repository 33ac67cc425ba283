import io
import zipfile
from pathlib import Path

from playwright.sync_api import expect
from pypdf import PdfReader

from tests.browser.graph import LiveGraph
from tests.planted import planted_csv


def test_the_report_follows_the_graph_and_opens_offline(open_tab, browser, tmp_path):
    tab = open_tab()
    graph = LiveGraph(tab.page)
    graph.set_slider(0.6)
    shown = graph.links()
    tab.settle().switch_to("Report")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name="Download all").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert len(archive.read("tables/Links.csv").splitlines()) == len(shown) + 1
        suffixes = [Path(name).suffix for name in archive.namelist() if name.startswith("figures/")]
    n_figures = suffixes.count(".csv")
    assert n_figures > 4
    assert all(suffixes.count(suffix) == n_figures for suffix in (".png", ".svg", ".pdf", ".html"))

    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name="Download the report").click()
    download.value.save_as(tmp_path / "report.html")
    offline, requests = browser.new_context(offline=True).new_page(), []
    offline.on("request", lambda request: requests.append(request.url))
    offline.goto((tmp_path / "report.html").as_uri())
    expect(offline.locator(".js-plotly-plot")).to_have_count(n_figures)
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []
    offline.context.close()


def test_a_download_straight_after_a_tick_has_that_section(open_tab):
    page = open_tab("report").page
    page.get_by_test_id("stCheckbox").filter(has_text="Root causes").locator("label").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    assert "calo.root_causes" in Path(download.value.path()).read_text()


def test_on_a_small_laptop_the_answer_is_on_the_first_screen_and_no_control_is_clipped(open_tab):
    tab = open_tab("data", size=(1280, 720)).choose("Or open an example", "BasicMotions")
    for title in ("Data", "Causal graph", "Effects", "Lags", "Root causes", "Train", "Report"):
        picture = tab.switch_to(title).page.locator(
            ".calo-subhead" if title == "Report" else ".network, .js-plotly-plot"
        )
        expect(picture.first).to_be_visible()
        assert tab.settle().clipped() == [], title
        assert max(each.bounding_box()["y"] for each in (tab.headline, picture.first)) < 400, title


def test_odd_names_reach_the_pdf(open_tab, tmp_path):
    tab = open_tab()
    tab.page.get_by_role("button", name="Open a file").click()
    tab.upload(planted_csv(tmp_path, ("CO2 🌱", "fl\x07ow", "silt", "wind")))
    expect(tab.headline).to_contain_text("CO2 🌱 drives")
    pdf = PdfReader(io.BytesIO(tab.settle().export("graph", "PDF")))
    assert all(name in pdf.pages[0].extract_text() for name in ("CO2 [seedling]", r"fl\x07ow"))
