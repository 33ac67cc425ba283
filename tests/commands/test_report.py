import html
import io
import re
import zipfile

import pandas as pd
import pytest
from typer.testing import CliRunner

from calo_core.base.errors import CaloError
from calo_core.cli import app
from calo_core.figures import saving
from calo_core.questions.registry import QUESTIONS
from calo_core.runs.saved import saved_runs
from tests.planted import planted_csv

NAMES = ("<b>rain</b>", "it's", "=SUM(A1)", "wind")


def report(*words):
    CliRunner().invoke(app, ["report", *map(str, words)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(saving, "can_draw_images", lambda: False)
    planted_csv(tmp_path, NAMES)


def test_the_code_at_the_end_gives_the_reported_links(tmp_path, capsys):
    extras = [word for name in QUESTIONS for word in ("--add", name)]
    channels = [word for name in NAMES[:3] for word in ("--channel", name)]
    options = "--max-lag", 7, "--skip", "seasons", "--until", "2024-02-20", "--seed", 3
    report("river.csv", "-o", "all.zip", *extras, *channels, *options)
    with zipfile.ZipFile("all.zip") as archive:
        page, names = archive.read("report.html").decode(), archive.namelist()
        reported = pd.read_csv(io.BytesIO(archive.read("tables/Links.csv")))
    variables = {}
    exec(html.unescape(re.search(r'<pre id="code">(.*?)</pre>', page, re.S)[1]), variables)

    links = variables["graph"].edges()
    assert links.lag.tolist() == reported.lag.tolist() == [3, 5]
    assert links.score.tolist() == pytest.approx(reported.score.tolist(), rel=1e-12)
    assert re.search(r"Your data give 2 links.*", capsys.readouterr().out)[0] in page
    assert "&lt;b&gt;rain&lt;/b&gt; drives it&#x27;s after 3 h" in page and "<b>rain" not in page
    assert "<dt>Causal graph: seed</dt><dd>3</dd>" in page and "<dt>numpy</dt>" in page
    tables = [name for name in names if name.startswith("figures/") and name.endswith(".csv")]
    assert len(tables) == page.count("<figure>") == 20
    assert all(name.count("/") <= 1 for name in names)


def test_a_graph_without_links_is_reported(tmp_path):
    report("river.csv", "--channel", "wind", "--channel", "it's")
    assert "No channel is seen to drive another" in (tmp_path / "report.html").read_text("utf-8")


def test_the_code_repeats_a_training_and_its_maps(tmp_path):
    training = "train", "BasicMotions", "--epochs", "2", "--seed", "5", "--no-baseline"
    CliRunner().invoke(app, training, catch_exceptions=False)
    ((id, record),) = saved_runs().items()
    report("BasicMotions", "--run", id, "-o", "all.zip")
    with zipfile.ZipFile("all.zip") as archive:
        variables = {}
        exec(archive.read("reproduce.py"), variables)
    assert variables["run"].results.confidence == pytest.approx(record.results.confidence)
    assert variables["maps"].shape == (4, 6, 100)
    with pytest.raises(CaloError, match="learned from BasicMotions"):
        report("river.csv", "--run", id)


def test_no_keyword_is_spelled_out_before_the_code(tmp_path):
    table = pd.read_csv("river.csv").set_axis(["day", "°C", "b", "c", "d"], axis=1)
    table["day"] = pd.date_range("2001", periods=len(table)).strftime("%d/%m/%Y")
    table.to_csv("old.csv", index=False, encoding="cp1252")
    report("old.csv", "-o", "old.html", "--skip", "heavy_tails")
    page = (tmp_path / "old.html").read_text(encoding="utf-8")
    text = " ".join(re.findall(r"<(?:li|dt|dd)>(.*?)</", page.rpartition("</head>")[2]))
    assert "day first" in text and "Western (Windows)" in text and "method Tested" in text
    assert not re.search(r"\b(dmy|cp1252|te|max_lag|date_order|heavy_tails|alpha)\b", text)
