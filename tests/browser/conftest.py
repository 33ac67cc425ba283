"""One real server and one Chromium for all browser tests. Each test gets a new workspace."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import FLAGS, LAPTOP, Server, Tab

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CALO_CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        reason = "no Chromium on PATH or in CALO_CHROMIUM"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def spare_tabs():
    """A new tab takes seconds to compile Streamlit's and Plotly's scripts. A used one has them."""
    return []


def still(tab):
    """Without a graphics card, every frame of a spinner or a fade is drawn by the processor."""
    tab.page.add_init_script(
        """const sheet = new CSSStyleSheet();
        sheet.replaceSync("* { animation: none !important; transition: none !important }");
        document.adoptedStyleSheets = [sheet];"""
    )
    return tab


@pytest.fixture
def open_tab(browser, server, spare_tabs):
    """Opens tabs. Afterwards, none may have shown a traceback or reached beyond the server.

    Readings and facts are common to all tabs, so they are cleared for the next test.
    """
    tabs = []

    def open_at(path="", *, fresh=True, size=LAPTOP):
        tab = spare_tabs.pop() if spare_tabs else still(Tab(browser, server.address))
        tabs.append(tab)
        return tab.resize(*size).go(path, fresh=fresh)

    yield open_at
    faults = [fault for tab in tabs for fault in tab.faults()]
    spare_tabs.extend(tab.leave() for tab in reversed(tabs))
    shutil.rmtree(server.home / "readings", ignore_errors=True)
    (server.home / "readings").mkdir()
    assert faults == []
