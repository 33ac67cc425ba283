"""Seconds from the click on Train to the result, for BasicMotions on a freshly started server."""

import shutil
import tempfile
import time

from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import Server, Tab

with tempfile.TemporaryDirectory() as home, Server(home) as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = Tab(browser, server.address).go("train")
    tab.page.get_by_role("button", name="Use BasicMotions").click()
    tab.page.locator(".st-key-start-training button").click()
    clicked = time.perf_counter()
    expect(tab.headline).to_contain_text("test cases right", timeout=60_000)
    print(f"{time.perf_counter() - clicked:.1f} s: {tab.headline.inner_text()}")
