"""Install from a git URL, which builds the wheel, and use the result as a user would."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))
from tests.browser.driver import Server, Tab  # noqa: E402
from tests.browser.graph import LiveGraph  # noqa: E402
from tests.planted import planted_csv  # noqa: E402


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def check(requirement, folder, browser):
    run("uv", "venv", "--quiet", "--python", sys.executable, "env", cwd=folder)
    # Further arguments, such as where to find torch, come from the caller.
    run("uv", "pip", "install", "-q", "--python", "env", requirement, *sys.argv[1:], cwd=folder)
    calo = folder / "env" / "bin" / "calo"
    printed = run(calo, "graph", planted_csv(folder), "-o", "graph.html", cwd=folder)
    assert printed.startswith("rain drives flow after 3 h"), printed

    with Server(folder, [calo]) as server:
        tab = Tab(browser, server.address, theme="dark").go()
        assert len(LiveGraph(tab.page).links()) > 5
        expect(tab.page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(17, 21, 28)")
        expect(tab.headline).to_have_css("font-weight", "650")
        assert tab.export("graph", "PDF").startswith(b"%PDF")
        for title in ("Data", "Report"):
            expect(tab.switch_to(title).headline).to_contain_text("River catchment")
        assert tab.faults() == []
        tab.page.context.close()
    print("Installed: the dashboard and calo graph work.")


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        check(f"git+{CHECKOUT.as_uri()}", Path(name), browser)


if __name__ == "__main__":
    main()
