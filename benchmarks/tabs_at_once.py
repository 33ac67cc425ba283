"""Five tabs with data of their own work at once, one of them training. Prints the server's memory.

Each turn uploads a file that the server has not seen, so its cache fills and has to let go.
"""

import argparse
import io
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import Server, Tab
from tests.browser.graph import LiveGraph
from tests.planted import planted_csv


def explore(tab, folder, number, turn):
    names = [f"{word} {number}.{turn}" for word in ("rain", "flow", "silt", "wind")]
    tab.page.get_by_role("button", name="Open a file").click()
    tab.upload(planted_csv(folder, names, f"tab {number}.csv", rows=5000))
    expect(tab.headline).to_have_text(f"{names[0]} drives {names[1]} after 3 h")
    LiveGraph(tab.settle().page).set_slider(0.8)
    tab.page.get_by_text("1 link. Click one").wait_for(state="attached")
    links = pd.read_csv(io.BytesIO(tab.settle().export("graph", "CSV")))
    assert links[["source", "target"]].to_numpy().tolist() == [names[:2]]
    tab.page.get_by_role("tab", name="Changes").click()
    tab.settle().page.get_by_role("radio", name=("Over time", "Two periods")[turn % 2]).click()
    tab.settle().switch_to("Data").switch_to("Causal graph")


def train(tab, folder, number, turn):
    if turn == 0:
        tab.switch_to("Data").choose("Or open an example", "JapaneseVowels").switch_to("Train")
    tab.page.locator(".st-key-start-training button").click()
    expect(tab.headline).to_have_text("Training CaLoNet")
    expect(tab.headline).to_contain_text("test cases right", timeout=600_000)
    tab.page.get_by_text("Scoring MiniRocket").first.wait_for(state="hidden", timeout=600_000)


def use(server, number, until):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = Tab(browser, server.address).go()
        turn = 0
        while time.monotonic() < until:
            (explore if number else train)(tab, server.home, number, turn)
            assert tab.faults() == []
            assert tab.page.get_by_test_id("stAlertContentError").count() == 0
            turn += 1
        return turn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=5)
    start, minutes = time.monotonic(), parser.parse_args().minutes
    expect.set_options(timeout=120_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder) as server,
        ThreadPoolExecutor(5) as pool,
    ):
        tabs = [pool.submit(use, server, number, start + 60 * minutes) for number in range(5)]
        while not all(tab.done() for tab in tabs):
            time.sleep(30)
            memory = psutil.Process(server.process.pid).memory_info().rss
            print(f"{time.monotonic() - start:4.0f} s  {memory / 1e6:.0f} MB", flush=True)
        trainings, *uploads = (tab.result() for tab in tabs)
    print(f"{trainings} trainings and {sum(uploads)} uploads, with no error and no foreign data.")


if __name__ == "__main__":
    main()
