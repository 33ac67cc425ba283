"""Running the dashboard and using it as a person would. The benchmarks use this too."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import expect

APP = Path(__file__).parents[2] / "app.py"
LAPTOP = (1366, 768)
FLAGS = ["--disable-gpu", "--disable-software-rasterizer", "--js-flags=--no-maglev --no-turbofan"]
"""For Chromium, which would otherwise emulate a graphics card, and optimise short-lived scripts."""


class Server:
    """`streamlit run app.py` on a free port, from an empty folder that is also its CALO_HOME."""

    def __init__(self, folder, command=None, port=0, **environment):
        with socket.create_server(("127.0.0.1", port)) as probe:
            self.port = probe.getsockname()[1]
        self.address, self.home = f"http://127.0.0.1:{self.port}", Path(folder)
        self.process = subprocess.Popen(
            command or [sys.executable, "-m", "streamlit", "run", APP],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            env={
                **os.environ,
                "CALO_HOME": str(folder),
                "STREAMLIT_SERVER_PORT": str(self.port),
                "STREAMLIT_SERVER_HEADLESS": "true",
                **environment,
            },
        )

    def __enter__(self):
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.02)
        self.__exit__()
        raise RuntimeError("The server did not start.")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Tab:
    def __init__(self, browser, address, *, theme="light", size=LAPTOP, scale=1):
        self.address, self.requests, self.script_errors = address, [], []
        self.page = browser.new_context(
            viewport={"width": size[0], "height": size[1]},
            color_scheme=theme,
            device_scale_factor=scale,
        ).new_page()
        self.page.set_default_timeout(60_000)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.script_errors.append(str(error)))

    def go(self, path="", *, fresh=True):
        """Without `fresh`, a plain address takes up the latest work."""
        self.page.goto(f"{self.address}/{path}{'?w=new' * (fresh and '?' not in path)}")
        return self.settle()

    def leave(self):
        """End the visit and forget it, but stay with the site, whose scripts are compiled."""
        self.page.goto(f"{self.address}/_stcore/health")
        self.page.evaluate("localStorage.clear(); sessionStorage.clear()")
        self.page.mouse.move(0, 0)
        self.requests.clear()
        self.script_errors.clear()
        return self

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        return self

    def refresh(self):
        self.page.reload()
        return self.settle()

    def switch_to(self, title):
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title).last.click()
        return self.settle()

    def settle(self):
        """Wait until the page has been idle for a moment."""
        self.page.wait_for_selector(".calo-headline, [data-testid=stAlert], [role=progressbar]")
        self.page.evaluate("window.idleSince = undefined")
        self.page.wait_for_function(
            """() => {
                const state = document.querySelector("[data-testid=stApp]").dataset.testScriptState;
                if (state !== "notRunning" || !window.idleSince) window.idleSince = Date.now();
                return Date.now() - window.idleSince > 200;
            }""",
            polling=20,
        )
        return self

    @property
    def headline(self):
        return self.page.locator(".calo-headline").first

    def upload(self, *paths):
        self.page.locator("input[type=file]").first.set_input_files(paths)
        return self

    def choose(self, label, option):
        """Pick from a select box."""
        box = self.page.get_by_role("combobox", name=label)
        box.click()
        self.page.get_by_role("option", name=option, exact=True).click()
        return self.settle()

    def click_row(self, table, row):
        """Streamlit's tables ignore a click until they have been drawn with the pointer on them."""
        place = {"x": 40, "y": 34 * row + 18}
        table.hover(position=place)
        self.settle()
        table.click(position=place)

    def export(self, key, format_name):
        """The file that the export control of the figure `key` gives."""
        control = self.page.locator(f".st-key-export-{key}")
        control.get_by_role("button", name="Export").click()
        with self.page.expect_download() as download:
            control.get_by_role("menuitem", name=format_name).click()
        expect(control.get_by_role("alert", include_hidden=True)).to_be_empty()
        return Path(download.value.path()).read_bytes()

    def clipped(self):
        """The texts of controls that are cut off, or that would have to be scrolled."""
        return self.page.evaluate(
            """() => [...document.querySelectorAll(
                    "[data-testid=stMain] *, [data-testid=stPopoverBody] *")]
                .filter((e) => !e.closest(".js-plotly-plot, [data-testid=stDataFrame]"))
                .filter((e) => e.clientWidth > 5 && e.scrollWidth > e.clientWidth + 1)
                .filter((e) => e.checkVisibility() && getComputedStyle(e).overflowX !== "visible")
                .map((e) => e.innerText || e.value)"""
        )

    def faults(self):
        own = (self.address, "data:", "blob:")
        outside = [url for url in self.requests if not url.startswith(own)]
        tracebacks = self.page.get_by_test_id("stException").all_inner_texts()
        return outside + self.script_errors + tracebacks
