import io
import re
from itertools import pairwise
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import psutil
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from calo_core.figures.theme import BLUE, RED
from tests.browser.graph import LiveGraph
from tests.planted import flipping_table, planted_csv

BOTH = {("rain", "flow"): "3 h", ("flow", "silt"): "5 h"}


def upload(tab, path, finding="rain drives flow after 3 h"):
    tab.page.get_by_role("button", name="Open a file").click()
    tab.upload(path)
    expect(tab.headline).to_have_text(finding)
    expect(tab.page.get_by_text("Upload your data")).to_be_hidden()
    return LiveGraph(tab.settle().page)


def exported_links(tab, key="graph"):
    table = pd.read_csv(io.BytesIO(tab.export(key, "CSV")), dtype={"source": str, "target": str})
    return {(link.source, link.target): f"{link.lag} h" for link in table.itertuples()}


def table_cells(tab):
    return tab.page.locator(".st-key-links-table td").all_text_contents()


def has_color(png, color):
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    return (pixels == list(bytes.fromhex(color[1:]))).all(axis=2).sum() > 200


def test_from_upload_to_every_export(open_tab, tmp_path, browser):
    tab = open_tab()
    graph = upload(tab, planted_csv(tmp_path))
    assert graph.links() == BOTH == exported_links(tab)
    assert has_color(tab.export("graph", "PNG"), RED), "the link that lowers silt"

    places, seen = graph.positions(), []
    for _ in graph.drag_slider(0, 0.8):
        seen.append(set(graph.links()))
        assert graph.positions() == places
    assert all(later <= earlier for earlier, later in pairwise(seen))
    assert (len(seen[0]), len(seen[-1])) == (2, 1)
    expect(tab.page.get_by_text("1 link. Click one")).to_be_attached()
    tab.settle()

    on_screen = {("rain", "flow"): "3 h"}
    assert graph.links() == on_screen == exported_links(tab)
    assert table_cells(tab)[:3] == ["rain", "flow", "3 h"] and "silt" not in table_cells(tab)
    matrix = pd.read_csv(io.BytesIO(tab.export("matrix", "CSV")), index_col=0)
    assert list(matrix.stack().dropna().index) == [("rain", "flow")]
    network = nx.read_graphml(io.BytesIO(tab.export("graph", "GraphML")))
    assert list(network.edges(data="lag")) == [("rain", "flow", 3)]

    png = tab.export("graph", "PNG")
    assert Image.open(io.BytesIO(png)).width == 3000 and has_color(png, BLUE)
    svg = ElementTree.fromstring(tab.export("graph", "SVG"))
    pdf = PdfReader(io.BytesIO(tab.export("graph", "PDF"))).pages[0]
    assert not pdf.images
    for words in (" ".join(svg.itertext()), pdf.extract_text()):
        assert all(word in words for word in ("rain", "silt", "wind", "3 h"))
        assert "5 h" not in words and "lowers" not in words
    assert not has_color(png, RED)

    offline = browser.new_context(offline=True).new_page()
    requests = []
    offline.on("request", lambda request: requests.append(request.url))
    for key in ("graph", "matrix"):
        (tmp_path / f"{key}.html").write_bytes(tab.export(key, "HTML"))
    offline.goto((tmp_path / "graph.html").as_uri())
    saved = LiveGraph(offline, name=None)
    assert saved.links() == on_screen and saved.positions() == places
    saved.set_slider(0)
    assert saved.links() == BOTH
    offline.goto((tmp_path / "matrix.html").as_uri())
    expect(offline.locator(".heatmap-label")).to_have_count(1)
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []
    offline.context.close()


def test_choices_survive_leaving_the_page_and_a_refresh(open_tab, tmp_path):
    tab = open_tab()
    graph = upload(tab, planted_csv(tmp_path))
    graph.drag_node(0, 30, 40)
    tab.settle()
    graph.set_slider(0.8)
    tab.settle()
    before = graph.caption.inner_text(), graph.positions(), graph.links()
    assert len(before[2]) == 1
    for leave in (lambda: tab.switch_to("Data").switch_to("Causal graph"), tab.refresh):
        graph = LiveGraph(leave().page)
        assert (graph.caption.inner_text(), graph.positions(), graph.links()) == before
        assert exported_links(tab) == before[2] and "silt" not in table_cells(tab)


def test_looking_at_the_settings_or_the_report_changes_nothing(open_tab):
    tab = open_tab()
    before = tab.export("graph", "CSV")
    tab.page.get_by_role("tab", name="Changes").click()
    tab.settle().page.get_by_role("button", name="Settings").click()
    expect(tab.page.get_by_role("checkbox", name="Remove trends")).to_be_checked()
    tab.page.keyboard.press("Escape")
    tab.page.get_by_role("tab", name="Links").click()
    assert tab.settle().export("graph", "CSV") == before
    tab.switch_to("Report").switch_to("Causal graph")
    assert tab.export("graph", "CSV") == before


def test_clicks_labels_and_methods(open_tab, tmp_path):
    tab = open_tab()
    graph = upload(tab, planted_csv(tmp_path))
    graph.click_link(1, 2)
    expect(tab.page.locator(".st-key-evidence .calo-subhead")).to_have_text("flow → silt")
    expect(tab.page.get_by_text("When flow is higher, silt is lower 5 h later.")).to_be_visible()
    profile = pd.read_csv(io.BytesIO(tab.settle().export("lags", "CSV")))
    assert profile.lag[profile.score.idxmax()] == 5

    graph.root.get_by_text("Strengths").click()
    assert all(re.fullmatch(r"0\.\d+", label) for label in graph.links().values())
    graph.root.get_by_text("No labels").click()
    assert set(graph.links().values()) == {""}
    graph.root.get_by_text("Failed the test").click()
    assert len(graph.links()) > 2 and exported_links(tab.settle()) == BOTH
    graph.root.get_by_text("Failed the test").click()
    tab.settle()

    graph.click_node(2)
    expect(graph.caption).to_contain_text("1 of 1 link")
    assert list(graph.links()) == [("flow", "silt")] == list(exported_links(tab.settle()))
    tab.page.get_by_role("button", name="Settings").click()
    tab.page.get_by_role("radio", name="Net transfer entropy (paper)").click()
    expect(tab.page.get_by_text("None is tested")).to_be_visible()


def test_two_tabs_keep_apart_and_names_stay_text(open_tab, tmp_path):
    names = ("<b>x</b>", "cost_$_a_$", "=SUM(A1)", "01")
    first = open_tab()
    graph = upload(first, planted_csv(tmp_path))
    second = open_tab(first.page.url.removeprefix(f"{first.address}/"))  # a duplicated tab
    upload(
        second, planted_csv(tmp_path, names, "other.csv"), "<b>x</b> drives cost_$_a_$ after 3 h"
    )
    assert list(exported_links(second)) == [names[:2], (names[1], "'=SUM(A1)")]
    words = list(ElementTree.fromstring(second.export("matrix", "SVG")).itertext())
    assert set(names) <= set(words)
    assert exported_links(first.refresh()) == BOTH == graph.links()


def test_a_large_file_with_one_cell_changed_is_read_again(open_tab, tmp_path):
    tab, path = open_tab(), planted_csv(tmp_path, rows=60_000)
    upload(tab, path)
    before = tab.export("graph", "CSV")
    table = pd.read_csv(path)
    table.loc[31_234, "flow"] += 3
    table.to_csv(path, index=False)
    upload(tab, path)
    assert tab.export("graph", "CSV") != before


def test_the_scrubber_shows_a_link_that_stops(open_tab, tmp_path):
    values = np.random.default_rng(0).normal(size=(2000, 3))
    values[2:1000, 1] += values[:998, 0]
    pd.DataFrame(values, columns=["a", "b", "c"]).to_csv(tmp_path / "half.csv", index=False)
    tab = open_tab()
    upload(tab, tmp_path / "half.csv", "a drives b after 2 steps")
    tab.page.get_by_role("tab", name="Changes").click()
    over_time = LiveGraph(tab.page, "time")
    present = [("a", "b") in over_time.links() for _ in over_time.drag_slider(0, 1)]
    assert all(present[:4]) and not any(present[-3:])
    assert ("a", "b") not in exported_links(tab.settle(), "time")
    tab.page.get_by_role("radio", name="Two periods").click()
    expect(tab.page.get_by_text("1 link differs between")).to_be_visible()


def test_the_scrubber_and_compare_show_a_sign_that_flips(open_tab, tmp_path):
    flipping_table().to_csv(tmp_path / "flips.csv", index=False)
    tab = open_tab()
    upload(tab, tmp_path / "flips.csv", "ads drives sales after 30 min")
    tab.page.get_by_role("tab", name="Changes").click()
    over_time = LiveGraph(tab.page, "time")
    for share, effect, delay, color in [
        (1, "lowers", "75 min", RED),
        (0, "raises", "30 min", BLUE),
    ]:
        over_time.set_slider(share)
        ((tip, drawn),) = over_time.tips()
        assert drawn == color and effect in tip and delay in tip
        assert over_time.links() == {("ads", "sales"): delay}
        assert has_color(tab.settle().export("time", "PNG"), color)
    tab.page.get_by_role("radio", name="Two periods").click()
    for words in ("raises after 30 min", "lowers after 75 min"):
        expect(tab.page.locator("td", has_text=words)).to_be_attached()


def test_a_click_on_a_row_brings_its_evidence_into_view(open_tab, tmp_path):
    tab = open_tab(size=(1280, 600))
    upload(tab, planted_csv(tmp_path))
    heading, table = (
        tab.page.locator(".st-key-evidence .calo-subhead"),
        tab.page.locator(".st-key-links-table"),
    )
    for row, link in [(2, "flow → silt"), (1, "rain → flow"), (1, "rain → flow")]:
        table.evaluate("(table) => table.scrollIntoView()")
        expect(heading).not_to_be_in_viewport()
        expect(table.locator("td").first).to_be_attached()
        tab.settle().click_row(table, row)
        expect(heading).to_have_text(link)
        expect(heading).to_be_in_viewport(timeout=10_000)
        tab.settle()


def test_labels_are_legible_and_off_the_arrowheads_at_any_width(open_tab, tmp_path):
    values = np.random.default_rng(0).normal(size=(1500, 7))
    values[1:, 0] += 0.5 * values[:-1, 1:] @ [2, 1, 1, 1, 1, 1]
    names = ["Collecting reservoir", *(f"Inflow {number}" for number in range(6))]
    pd.DataFrame(values, columns=names).to_csv(tmp_path / "star.csv", index=False)
    tab = open_tab()
    graph = LiveGraph(tab.page)
    for arrows_from_all_sides in (False, True):
        if arrows_from_all_sides:
            upload(tab, tmp_path / "star.csv", "Inflow 0 drives Collecting reservoir after 1 step")
        for width, height in [(720, 900), (1280, 720), (1366, 768)]:
            tab.resize(width, height).settle()
            smallest, spoilt = graph.lettering()
            assert smallest >= 11 and spoilt == []


def test_a_long_analysis_survives_a_refresh_and_can_be_cancelled(open_tab, server, tmp_path):
    tab = open_tab()
    upload(tab, planted_csv(tmp_path, ("rain", "flow", *"abcdef"), rows=20_000))
    tab.page.get_by_role("button", name="Settings").click()
    tab.page.get_by_role("combobox", name="Estimator").click()
    tab.page.get_by_role("option", name="Nearest neighbours (KSG)").click()
    cancel = tab.page.get_by_role("button", name="Cancel")
    expect(cancel).to_be_visible()
    workers = psutil.Process(server.process.pid).children()
    tab.page.reload()
    expect(cancel).to_be_visible()
    assert psutil.Process(server.process.pid).children() == workers
    cancel.click()
    expect(tab.page.get_by_role("button", name="Start again")).to_be_visible()
    expect(tab.headline).to_have_text("The search for links was stopped")
    assert psutil.wait_procs(workers, 0.5)[0]


def test_the_server_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
