"""The dashboard in Chromium: starts, upload to graph, slider steps and responses to controls."""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from tests.browser.driver import Server, Tab
from tests.browser.graph import LiveGraph

# Each step changes the links, draws them, and reads a pixel back so that drawing has finished.
SWEEP = """({live}) => {
    const context = live.root.querySelector("canvas").getContext("2d");
    const times = [];
    for (let stop = 0; stop <= live.range.max; stop++) {
        const start = performance.now();
        live.range.value = stop;
        live.range.dispatchEvent(new Event("input"));
        live.network.redraw();
        context.getImageData(0, 0, 1, 1);
        times.push(performance.now() - start);
    }
    return times;
}"""


WATCH = """() => {
    const app = document.querySelector("[data-testid=stApp]");
    let pressed;
    const press = () => (pressed = performance.now());
    addEventListener("pointerup", press, { capture: true, once: true });
    window.responded = new Promise((resolve) => {
        const watcher = new MutationObserver(() => {
            if (!pressed || app.dataset.testScriptState !== "notRunning") return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - pressed)));
        });
        watcher.observe(app, { attributeFilter: ["data-test-script-state"] });
    });
}"""


def row(name, value):
    print(f"| {name} | {value} |", flush=True)


def chain_csv(folder, n_channels, n_rows):
    values = np.random.default_rng(0).normal(size=(n_rows, n_channels))
    for channel in range(1, n_channels):
        values[2:, channel] += 0.5 * values[:-2, channel // 2]
        values[4:, channel] -= 0.3 * values[:-4, channel - 1]
    clock = pd.date_range("2024-01-01", periods=n_rows, freq="min", name="time")
    path = Path(folder) / f"{n_channels} x {n_rows}.csv"
    pd.DataFrame(values, clock).add_prefix("sensor ").round(5).to_csv(path)
    return path


def upload(tab, path):
    """Seconds from choosing the file until the canvas has its graph."""
    root = LiveGraph(tab.page).root.element_handle()
    before = root.evaluate("({live}) => live.data.id")
    tab.page.get_by_role("button", name="Open a file").click()
    tab.page.locator("input[type=file]").wait_for(state="attached")
    tab.settle()
    start = time.perf_counter()
    tab.upload(path)
    tab.page.wait_for_function("([{live}, id]) => live.data.id !== id", arg=[root, before])
    seconds = time.perf_counter() - start
    tab.settle()
    return seconds


def sweep(tab, name):
    graph = LiveGraph(tab.page)
    n_links = len(graph.links())
    times = graph.root.evaluate(SWEEP)
    figures = f"{statistics.median(times):.1f} ms; 95% within {np.quantile(times, 0.95):.1f} ms"
    row(f"Slider step, {len(graph.positions())} nodes, {n_links} links, {name}", figures)


def response(tab, name, act, times=5):
    """From the press to the frame after the page's script has ended."""
    found = []
    for turn in range(times):
        tab.page.evaluate(WATCH)
        act(turn)
        found.append(tab.page.evaluate("window.responded"))
        tab.settle()
    row(name, f"{statistics.median(found):.0f} ms")


def responses(tab):
    page = tab.page

    def pressing(role, *names):
        return lambda turn: page.get_by_role(role, name=names[turn % len(names)]).first.click()

    graph = LiveGraph(page)
    response(tab, "Causal graph: threshold released", lambda n: graph.set_slider(0.05 + n / 50))
    response(tab, "Causal graph: tab", pressing("tab", "Changes", "Links"))
    page.get_by_role("button", name="Settings").click()
    response(tab, "Causal graph: method", pressing("radio", "Granger", "Tested links"))
    page.keyboard.press("Escape")
    tab.switch_to("Data")
    response(tab, "Data: tab", pressing("tab", "Health", "Series"))
    graph = LiveGraph(tab.switch_to("Lags").page, "sat")
    tab.settle()
    response(tab, "Lags: threshold released", lambda n: graph.set_slider(0.05 + n / 50))
    response(tab, "Lags: tab", pressing("tab", "Causation matrix", "Delays"))
    tab.switch_to("Report")
    response(tab, "Report: a section", lambda n: page.get_by_text("Stability").first.click())
    tab.switch_to("Data").choose("Or open an example", "BasicMotions").switch_to("Train")
    page.locator(".st-key-start-training button").click()
    tab.headline.filter(has_text="test cases right").wait_for()
    page.get_by_text("Scoring MiniRocket").first.wait_for(state="hidden")
    tab.settle()
    response(tab, "Train: tab", pressing("tab", "Learning curves", "Classes and mistakes"))
    tab.switch_to("Explain").page.locator(".st-key-figure-comparison").wait_for()
    tab.settle()
    response(tab, "Explain: other cases", pressing("button", "Least certain", "One per class"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, nargs="*", default=[], help="more files to upload")
    files = parser.parse_args().data
    print("| In Chromium | Time |\n|---|--:|")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in ("First start, kernels not yet compiled", "Later start"):
            tab, start = Tab(browser, ""), time.perf_counter()
            with Server(folder, NUMBA_CACHE_DIR=f"{folder}/numba") as server:
                tab.page.goto(server.address)
                tab.page.locator(".st-key-live-graph canvas").wait_for()
                row(name, f"{time.perf_counter() - start:.1f} s")
                tab.settle()
            tab.page.context.close()

        with Server(folder, NUMBA_CACHE_DIR=f"{folder}/numba") as server:
            tab = Tab(browser, server.address).go()
            for path in (chain_csv(folder, 20, 10_000), *files, chain_csv(folder, 100, 1000)):
                row(f"Upload to graph, {path.name}", f"{upload(tab, path):.2f} s")
                assert tab.export("graph", "PDF").startswith(b"%PDF")
            sweep(tab, "tested")
            tab.page.get_by_role("button", name="Settings").click()
            tab.page.get_by_role("radio", name="Net transfer entropy (paper)").click()
            tab.page.keyboard.press("Escape")
            tab.page.get_by_text("None is tested").wait_for()
            sweep(tab.settle(), "net transfer entropy")
            responses(tab.go())
            row("Requests beyond the machine, and errors", len(tab.faults()))


if __name__ == "__main__":
    main()
