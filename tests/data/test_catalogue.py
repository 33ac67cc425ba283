"""Downloads, from a stand-in for Zenodo on loopback."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from calo_core.base.errors import CaloError
from calo_core.data import catalogue
from calo_core.data.loading import load

NAME = "StandWalkJump"
HEADER = b"@classLabel true Walk\n@data\n"
FILES = {
    f"{NAME}_TRAIN.ts": HEADER + b"1,2,3:4,5,6:Walk\n" * 12,
    f"{NAME}_TEST.ts": HEADER + b"1,2,3:4,5,7:Walk\n" * 15,
    f"{NAME}_eq_TEST.ts": HEADER,
}


class Zenodo(BaseHTTPRequestHandler):
    def do_GET(self):
        name, server = self.path.rpartition("/")[2], self.server
        files = [
            {
                "key": key,
                "size": len(body),
                "checksum": f"md5:{hashlib.md5(body).hexdigest()}",
                "links": {"self": server.address + key},
            }
            for key, body in FILES.items()
        ]
        body = FILES.get(name, json.dumps({"files": files}).encode())
        server.asked.append(name)
        broken = name.endswith("TEST.ts") and server.asked.count(name) <= server.failures
        if server.fault == "down" or (server.fault == "gone" and broken):
            return self.send_error(503)
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:-17] if server.fault == "cut" and broken else body)
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def zenodo(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Zenodo) as server:
        server.address = f"http://127.0.0.1:{server.server_port}/"
        server.fault, server.failures, server.asked = None, 99, []
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(catalogue, "ZENODO", server.address)
        monkeypatch.setattr(catalogue, "_PAUSES", (0, 0))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_catalogue_is_aeons_archive_and_marks_the_papers_sets():
    from aeon.datasets.tsc_datasets import multivariate, tsc_zenodo

    assert set(catalogue.ARCHIVE) == set(multivariate) <= set(tsc_zenodo)
    assert sum(entry.in_paper for entry in catalogue.ARCHIVE.values()) == 21


def test_a_set_is_downloaded_only_on_request_and_then_stays(zenodo, calo_home):
    with pytest.raises(CaloError, match="not on this machine"):
        load(NAME)
    steps = []
    data = load(NAME, download=True, progress=lambda done, step: steps.append(step))
    assert (data.name, len(data.cases), data.splits[-1]) == (NAME, 27, "test")
    assert any(step.startswith("Downloading") for step in steps)
    zenodo.fault = "down"
    assert load(NAME).digest == data.digest
    assert [path.name for path in (calo_home / "archive").iterdir()] == [NAME]


@pytest.mark.parametrize("fault", ["down", "gone", "cut"])
def test_a_failure_is_explained_and_leaves_nothing(zenodo, calo_home, fault):
    zenodo.fault = fault
    with pytest.raises(CaloError, match="incomplete" if "cut" in fault else "503.*try again"):
        catalogue.download(NAME)
    assert list((calo_home / "archive").iterdir()) == []


@pytest.mark.parametrize("fault", ["gone", "cut"])
def test_a_passing_fault_is_retried_and_only_two_files_are_fetched(zenodo, fault):
    zenodo.fault, zenodo.failures = fault, 2
    assert len(load(NAME, download=True).cases) == 27
    assert zenodo.asked[1:] == [f"{NAME}_TRAIN.ts", *[f"{NAME}_TEST.ts"] * 3]


@pytest.mark.skipif(
    not os.environ.get("CALO_TEST_ARCHIVE"), reason="Set CALO_TEST_ARCHIVE=1 to ask Zenodo itself."
)
def test_the_real_archive(monkeypatch):
    monkeypatch.setattr(catalogue, "_PAUSES", [1])
    try:
        data = load("Libras", download=True)
    except CaloError as error:
        if "could not be downloaded" not in str(error) or re.search(
            "HTTP Error 4|incomplete", str(error)
        ):
            raise
        pytest.skip(f"Zenodo cannot be reached: {error}")
    assert (len(data.cases), data.cases[0].shape, len(set(data.labels))) == (360, (2, 45), 15)


def test_what_a_killed_download_left_is_removed(calo_home):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        (calo_home / "archive" / f".{ended.pid}-x" / NAME).mkdir(parents=True)
    catalogue.clear_unfinished()
    assert list((calo_home / "archive").iterdir()) == []
